//! Reading, comparing and hiding a document's text. The library's reader decides what is valid.

mod edit;

use std::collections::{BTreeMap, BTreeSet};

pub use edit::{check_edited, edit, is_editable, redo};
use livepool::Document;
use livepool::for_console::{self, Draft};
use livepool_messages::console::{Difference, SettingEdits};
use livepool_messages::error::ErrorDetail;
use livepool_messages::pool::{Kind, Settings};
use toml_edit::{DocumentMut, Item, Table};

use crate::error::{Error, Result};
use crate::first_release;

pub const MAX_BYTES: usize = for_console::MAX_DOCUMENT_BYTES;
const HIDDEN: &str = "(hidden)";
/// Any other key of a channel may hold a secret.
const OPEN_CHANNEL_KEYS: [&str; 9] = [
    "kind",
    "enabled",
    "timeout",
    "per_minute",
    "mention",
    "port",
    "tls",
    "from",
    "to",
];

/// The edits to each pool's settings.
pub type Edits = BTreeMap<String, SettingEdits>;

/// The kind of each name. A name that is not there is a thread pool's.
pub type Kinds = BTreeMap<String, Kind>;

/// What an instance reports to say which text it runs.
pub fn digest(text: &str) -> String {
    for_console::digest(text)
}

/// The text that a document's bytes stand for.
pub fn decode(app: &str, bytes: &[u8]) -> Result<String> {
    // An instance would drop a second byte order mark, and so compute another digest.
    let text = Draft::decode(app, bytes)?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Reads a JSON object of that kind's settings, each spelled as in a document.
pub fn read_edits(json: &[u8], kind: Kind) -> Result<SettingEdits> {
    let edits = for_console::read_edits(json, kind);
    edits.map_err(|ErrorDetail { key, message }| Error::InvalidSetting { key, message })
}

/// A valid document, as livepool's own TOML has it. That leaves out comments and the rest of a
/// Spring file, where there may be secrets that nobody could tell from text.
#[derive(Default)]
pub struct Outline {
    /// Each value by its path. A value that differs in a Spring profile also appears as `key (profile)`.
    /// All kinds share one set of names, so the paths of all begin with `pools`.
    values: Values,
    pub without_secrets: String,
    /// The settings of each pool, limit and external pool, if code adds none. A size by CPUs is its expression.
    pub pools: BTreeMap<String, Settings>,
    pub kinds: Kinds,
    pub warnings: Vec<String>,
}

type Values = BTreeMap<Vec<String>, Written>;

struct Written {
    text: String,
    is_secret: bool,
}

impl Outline {
    pub fn read(app: &str, text: &str) -> Result<Self> {
        let (mut outline, mut of_profiles) = (Self::default(), Values::new());
        Draft::read(app, text, |profile, document| -> Result {
            let Some(profile) = profile else {
                return Self::of(&document).map(|usual| outline = usual);
            };
            let values = &outline.values;
            let mut own = values_of(&document)?.0;
            for path in values.keys() {
                own.entry(path.clone()).or_insert_with(Written::unset);
            }
            own.retain(|path, it| values.get(path).is_none_or(|usual| usual.text != it.text));
            for (mut path, value) in own {
                path.last_mut()
                    .expect("it has a key")
                    .push_str(&format!(" ({profile})"));
                of_profiles.insert(path, value);
            }
            Ok(())
        })?;
        outline.values.append(&mut of_profiles);
        Ok(outline)
    }

    fn of(document: &Document) -> Result<Self> {
        let pools = document
            .members()
            .map(|(name, _)| (name.into(), for_console::settings(document, name)));
        let kinds = (document.members()).map(|(name, it)| (name.into(), for_console::kind(it)));
        let (pools, warnings) = (pools.collect(), document.warnings());
        let (values, without_secrets) = values_of(document)?;
        Ok(Self {
            values,
            without_secrets,
            pools,
            kinds: kinds.collect(),
            warnings,
        })
    }

    /// The values that are written directly in the table at that path.
    pub fn written(&self, path: &[&str]) -> BTreeMap<String, String> {
        let start = Vec::from_iter(path.iter().map(|it| it.to_string()));
        let under = self.values.range(start.clone()..);
        let under = under.take_while(|(found, _)| found.starts_with(&start));
        let own = under.filter(|(found, _)| found.len() == path.len() + 1);
        own.map(|(found, value)| (found[path.len()].clone(), value.shown().into()))
            .collect()
    }

    /// Names each part for which an instance of the first release would refuse the whole document.
    pub fn unknown_to_first_release(&self) -> Vec<String> {
        let of_other_kinds = self.kinds.iter().filter(|(_, it)| **it != Kind::Threads);
        let tables = of_other_kinds.map(|(name, kind)| format!("{}.{name}", kind.table()));
        let is_of_threads = |path: &[String]| {
            path[0] != "pools"
                || self
                    .kinds
                    .get(&path[1])
                    .is_none_or(|it| *it == Kind::Threads)
        };
        let values = self
            .values
            .iter()
            .filter(|(path, it)| is_of_threads(path) && !first_release::reads(path, &it.text));
        tables
            .chain(values.map(|(path, _)| path.join(".")))
            .collect()
    }

    pub fn differences(&self, new: &Self) -> Vec<Difference> {
        let paths = BTreeSet::from_iter(self.values.keys().chain(new.values.keys()));
        let changed = paths.into_iter().filter_map(|path| {
            let (old, new) = (self.values.get(path), new.values.get(path));
            let (pool, key) = match &path[..] {
                [root, pool, key @ ..] if root == "pools" => (Some(pool.clone()), key),
                key => (None, key),
            };
            let shown = |it: Option<&Written>| it.map_or(Difference::UNSET, Written::shown).into();
            let is_changed = old.map(|it| &it.text) != new.map(|it| &it.text);
            is_changed.then(|| Difference {
                pool,
                key: key.join("."),
                old: shown(old),
                new: shown(new),
                expires: None,
            })
        });
        let pools = BTreeSet::from_iter(self.pools.keys().chain(new.pools.keys()));
        let added_or_removed =
            pools
                .into_iter()
                .filter_map(|pool| match [self, new].map(|it| it.kinds.get(pool)) {
                    [Some(old), Some(new)] => Difference::of(Some(pool), "kind", old, new),
                    [old, new] => {
                        Difference::of(Some(pool), "declared", old.is_some(), new.is_some())
                    }
                });
        let mut differences = Vec::from_iter(added_or_removed.chain(changed));
        differences.sort_by(|a, b| a.pool.cmp(&b.pool));
        differences
    }
}

impl Written {
    fn unset() -> Self {
        let (text, is_secret) = (Difference::UNSET.into(), false);
        Self { text, is_secret }
    }

    fn shown(&self) -> &str {
        if self.is_secret { HIDDEN } else { &self.text }
    }
}

/// Returns the document's values, and its TOML with the secrets hidden.
fn values_of(document: &Document) -> Result<(Values, String)> {
    let (mut tree, mut values) = (parse(&document.to_toml())?, Values::new());
    take_values(tree.as_table_mut(), &mut Vec::new(), &mut values);
    Ok((values, tree.to_string()))
}

/// Copies the table's values into `values`, and hides the secrets in the table.
fn take_values(table: &mut Table, path: &mut Vec<String>, values: &mut Values) {
    for (key, item) in table.iter_mut() {
        // Only the names of pools and channels depend on letter case.
        let is_name = matches!(&path[..], [root] if root == "pools") || is_under_channels(path, 2);
        path.push(if is_name {
            key.get().into()
        } else if path.is_empty() && Kind::ALL.iter().any(|it| it.table() == key.get()) {
            "pools".into()
        } else {
            key.to_lowercase()
        });
        match item {
            Item::Table(inner) => take_values(inner, path, values),
            _ => {
                let text = item.as_str().map(String::from).or_else(|| bare(item));
                let text = text.unwrap_or_else(|| item.to_string().trim().into());
                let is_secret = is_under_channels(path, path.len())
                    && !path
                        .get(3)
                        .is_some_and(|it| OPEN_CHANNEL_KEYS.contains(&it.as_str()))
                    && !only_names_a_variable(&text);
                if is_secret {
                    *item = toml_edit::value(HIDDEN);
                }
                values.insert(path.clone(), Written { text, is_secret });
            }
        }
        path.pop();
    }
}

/// A value as it is written, without the spaces and the comment around it.
fn bare(item: &Item) -> Option<String> {
    Some(item.as_value()?.clone().decorated("", "").to_string())
}

fn is_under_channels(path: &[String], depth: usize) -> bool {
    path.len() == depth
        && matches!(path, [root, table, ..] if root == "alerts" && table == "channels")
}

fn only_names_a_variable(text: &str) -> bool {
    let name = text.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
    // An instance that lacks the variable reports its name, so that is no secret.
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
    name.is_some_and(|it| it.trim_end_matches(':').chars().all(is_plain))
}

/// The parser's error is not shown, because it quotes the text, which may hold secrets.
fn parse(toml: &str) -> Result<DocumentMut> {
    toml.parse()
        .map_err(|_| Error::Invalid("the console cannot edit or compare this TOML".into()))
}
