//! From bytes to a tree, in any of four syntaxes.

mod json;
mod properties;
mod toml;
mod tree;
mod yaml;

use std::borrow::Cow;

pub(super) use properties::nest;
pub(super) use toml::write::to_toml;
pub(super) use tree::{Field, Fields, MAX_DEPTH, Node, first_segment, segments, too_deep};

use super::budget::Budget;
use super::{MAX_BYTES, Problem, native};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    Toml,
    Yaml,
    Json,
    Properties,
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    if bytes.len() > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(Problem::new(format!(
            "the document is over the limit of {limit} MiB"
        )));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // A NUL is the mark of UTF-16 with no byte order mark, or of a write that was cut off.
    // Comments in Latin-1 or GBK are common in Java's files, and lose nothing by being misread.
    let is_comment = |line: &str| line.trim_start().starts_with(['#', '!']) && !line.contains('\r');
    let is_misread = |line: &str| is_malformed && line.contains(char::REPLACEMENT_CHARACTER);
    let is_odd = |line: &str| line.contains('\0') || is_misread(line) && !is_comment(line);
    match text.lines().position(is_odd) {
        Some(at) => Err(Problem::new("the text is not UTF-8; save it as UTF-8").on_line(at + 1)),
        None => Ok(text),
    }
}

impl Syntax {
    /// Picks the syntax by the extension in `location`, or by the text if there is none.
    pub(super) fn of(location: &str, text: &str) -> Self {
        let path = location.split_once('?').map_or(location, |(path, _)| path);
        let extension = path.rsplit_once('.').map_or("", |(_, it)| it);
        match extension.to_ascii_lowercase().as_str() {
            "toml" => Self::Toml,
            "yaml" | "yml" => Self::Yaml,
            "json" => Self::Json,
            "properties" => Self::Properties,
            _ => Self::of_first_line(text),
        }
    }

    fn of_first_line(text: &str) -> Self {
        let mut lines = text.lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        let first = first.unwrap_or("[");
        match (first.as_bytes()[0], first.find([':', '='])) {
            (b'{', _) => Self::Json,
            (b'[', _) => Self::Toml,
            (b'!', _) => Self::Properties,
            (_, Some(at)) if first[at..].starts_with('=') => {
                let is_native = native::is_root_key(first[..at].trim_end());
                if is_native || lines.any(|line| line.starts_with('[')) {
                    Self::Toml
                } else {
                    Self::Properties
                }
            }
            _ => Self::Yaml,
        }
    }

    /// Returns the root table of each document that is not empty. YAML and `.properties` can hold
    /// several.
    pub(super) fn parse(self, text: &str, budget: &Budget) -> Result<Vec<Fields>, Problem> {
        self.parse_for(&[], text, budget)
    }

    /// Works as [`parse`](Self::parse) does, for a reader of only the table at the path `section`.
    /// Elsewhere the trees may be incomplete, and whatever the syntax allows is let through.
    pub(super) fn parse_for(
        self,
        section: &[&str],
        text: &str,
        budget: &Budget,
    ) -> Result<Vec<Fields>, Problem> {
        let mut documents = match self {
            Self::Toml => vec![toml::parse(text, budget)?],
            Self::Yaml => yaml::parse(text, section.is_empty(), budget)?,
            Self::Json => vec![json::parse(text, section, budget)?],
            Self::Properties if section.is_empty() => properties::parse(text, section, budget)?,
            Self::Properties => {
                let documents = properties::parse(text, section, budget)?;
                let nested = documents.iter().map(|flat| nest(flat, budget));
                nested.collect::<Result<_, _>>()?
            }
        };
        documents.retain(|fields| !fields.is_empty());
        Ok(documents)
    }
}
