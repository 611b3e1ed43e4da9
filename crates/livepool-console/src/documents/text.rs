//! Reading, comparing, hiding and editing a document's text. The library's reader decides what is valid.

use std::collections::{BTreeMap, BTreeSet};

use livepool::for_console::{Draft, Refusal, settings_json};
use livepool::{ConfigError, Document};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::audit::Difference;
use crate::call::{Failure, Outcome, refusal};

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

/// Values for each pool's keys. Null takes a key out.
pub type Edits = BTreeMap<String, BTreeMap<String, Value>>;

/// A valid document, as livepool's own TOML has it. That leaves out comments and the rest of a
/// Spring file, where there may be secrets that nobody could tell from text.
#[derive(Default)]
pub struct Outline {
    /// Where a Spring profile has another value, that is under the key and the profile's name.
    values: Values,
    pub without_secrets: String,
    /// Each pool's settings, if code adds none.
    pub pools: BTreeMap<String, Value>,
    pub warnings: Vec<String>,
}

type Values = BTreeMap<Vec<String>, Written>;

struct Written {
    text: String,
    is_secret: bool,
}

impl Outline {
    pub fn read(app: &str, text: &str) -> Outcome<Self> {
        let (mut outline, mut of_profiles) = (Self::default(), Values::new());
        Draft::read(app, text, |profile, document| -> Outcome<()> {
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

    fn of(document: &Document) -> Outcome<Self> {
        let pools = document
            .pools()
            .map(|(name, it)| (name.into(), settings_json(it)));
        let (pools, warnings) = (pools.collect(), document.warnings());
        let (values, without_secrets) = values_of(document)?;
        Ok(Self {
            values,
            without_secrets,
            pools,
            warnings,
        })
    }

    pub fn read_if_any(app: &str, text: Option<&str>) -> Outcome<Self> {
        text.map_or_else(|| Ok(Self::default()), |it| Self::read(app, it))
    }

    /// What the table at that path says itself.
    pub fn written(&self, path: &[&str]) -> BTreeMap<&str, &str> {
        let start = Vec::from_iter(path.iter().map(|it| it.to_string()));
        let under = self.values.range(start.clone()..);
        let under = under.take_while(|(held, _)| held.starts_with(&start));
        let own = under.filter(|(held, _)| held.len() == path.len() + 1);
        own.map(|(held, value)| (held[path.len()].as_str(), value.shown()))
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
            })
        });
        let pools = BTreeSet::from_iter(self.pools.keys().chain(new.pools.keys()));
        let added_or_removed = pools.into_iter().filter_map(|pool| {
            let [old, new] = [self, new].map(|it| it.pools.contains_key(pool));
            let pool = Some(pool.clone());
            Difference::of("declared", old, new).map(|it| Difference { pool, ..it })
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

/// And its TOML, with the secrets hidden.
fn values_of(document: &Document) -> Outcome<(Values, String)> {
    let (mut tree, mut values) = (parse(&document.to_toml())?, Values::new());
    take_values(tree.as_table_mut(), &mut Vec::new(), &mut values);
    Ok((values, tree.to_string()))
}

/// Also hides the secrets in `table`.
fn take_values(table: &mut Table, path: &mut Vec<String>, values: &mut Values) {
    for (key, item) in table.iter_mut() {
        // Only the names of pools and channels depend on letter case.
        let is_name = matches!(&path[..], [root] if root == "pools") || is_under_channels(path, 2);
        path.push(if is_name {
            key.get().into()
        } else {
            key.to_lowercase()
        });
        match item {
            Item::Table(inner) => take_values(inner, path, values),
            _ => {
                let text = item
                    .as_str()
                    .map_or_else(|| item.to_string().trim().into(), String::from);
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

/// Its errors quote the text, so none is shown.
fn parse(toml: &str) -> Outcome<DocumentMut> {
    toml.parse()
        .map_err(|_| refusal(422, "the console cannot edit or compare this TOML"))
}

pub struct Edited {
    pub text: String,
    /// It was not TOML, and now is.
    pub is_rewritten: bool,
}

/// The text with those values in it. TOML keeps its comments and its layout.
pub fn edit(app: &str, text: &str, edits: &Edits) -> Outcome<Edited> {
    let rewritten = if text.is_empty() {
        None
    } else {
        as_toml(app, text)?
    };
    let mut tree = parse(rewritten.as_deref().unwrap_or(text))?;
    let pools = spelling(tree.as_table(), "pools");
    let pools = child(tree.as_table_mut(), &pools, true)?;
    for (pool, settings) in edits {
        let entry = child(pools, pool, false)?;
        settings
            .iter()
            .for_each(|(key, value)| set(entry, key, value));
    }
    let edited = Edited {
        text: tree.to_string(),
        is_rewritten: rewritten.is_some(),
    };
    check(app, &edited.text).map_err(|error| {
        // The line is in a text that nobody has seen, and a form knows a setting by its last key.
        let (whole, path) = (error.to_string(), error.key().unwrap_or_default());
        let cause = whole
            .split_once(&format!("{path}: "))
            .map_or(&*whole, |(_, it)| it);
        let key = path.rsplit('.').next().unwrap_or_default();
        Failure::from(Refusal::new(422, format!("{key}: {cause}")).about(Some(key.into())))
    })?;
    Ok(edited)
}

fn check(app: &str, text: &str) -> Result<Draft, ConfigError> {
    Draft::read(app, text, |_, _| Ok(()))
}

/// `None` if it is TOML already.
fn as_toml(app: &str, text: &str) -> Outcome<Option<String>> {
    let mut toml = String::new();
    let draft = Draft::read(app, text, |profile, document| -> Outcome<()> {
        if profile.is_none() {
            toml = document.to_toml();
        }
        Ok(())
    })?;
    if draft.is_toml {
        return Ok(None);
    }
    if !check(app, &toml).is_ok_and(|it| it.variables == draft.variables) {
        let cause = "this would rewrite the document as livepool's TOML, and lose some of its \
            placeholders or profiles; edit it as text";
        return Err(refusal(422, cause));
    }
    Ok(Some(toml))
}

fn spelling(table: &dyn TableLike, key: &str) -> String {
    let held = table
        .iter()
        .find(|(held, _)| held.eq_ignore_ascii_case(key));
    held.map_or(key, |(held, _)| held).into()
}

fn child<'a>(
    table: &'a mut dyn TableLike,
    key: &str,
    is_implicit: bool,
) -> Outcome<&'a mut dyn TableLike> {
    if !table.contains_key(key) {
        let mut new = Table::new();
        new.set_implicit(is_implicit);
        table.insert(key, Item::Table(new));
    }
    let found = table.get_mut(key).and_then(Item::as_table_like_mut);
    found.ok_or_else(|| {
        refusal(
            422,
            "the console cannot edit this document; edit it as text",
        )
    })
}

fn set(entry: &mut dyn TableLike, key: &str, value: &Value) {
    let key = spelling(entry, key);
    let mut new = match value {
        Value::Null => return drop(entry.remove(&key)),
        Value::Bool(flag) => toml_edit::Value::from(*flag),
        Value::String(text) => text.into(),
        number => number
            .as_i64()
            .map_or_else(|| number.to_string().into(), Into::into),
    };
    match entry.get_mut(&key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(entry.insert(&key, new.into())),
    }
}
