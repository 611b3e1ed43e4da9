//! From a document's bytes to each pool's settings. Nothing here touches a pool or a file.

mod error;
mod native;
mod spelling;
mod toml;
mod tree;
mod value;

use std::collections::HashMap;

pub use error::ConfigError;
pub(crate) use error::{Problem, Quoted};
pub(crate) use spelling::closest;

use crate::settings::{InvalidSettings, Layer, Layers};

pub(crate) const MAX_BYTES: usize = 4 << 20;
pub(crate) const MAX_POOLS: usize = 10_000;

/// A document that is valid on its own, whatever code and overrides add to it.
#[derive(Default)]
pub(crate) struct Document {
    pub(crate) defaults: Section,
    pub(crate) entries: HashMap<String, Section>,
}

/// The settings under one heading, and where they were written.
#[derive(Default)]
pub(crate) struct Section {
    pub(crate) values: Layer,
    heading: Place,
    places: Vec<(&'static str, Place)>,
}

/// A key, by its dotted path and its line.
#[derive(Clone, Default)]
struct Place {
    path: String,
    line: Option<usize>,
}

impl Document {
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(Problem::new(format!(
                "the document is over the limit of {limit} MiB"
            )));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let line = tree::Lines::of(&text).at(offset);
            return Err(Problem::new("the text is not UTF-8; save it as UTF-8").on_line(line));
        }
        native::read(&toml::parse(&text)?)
    }

    /// The layers of a pool that has no values from code.
    pub(crate) fn layers(&self, pool: &str) -> Layers {
        Layers {
            defaults: self.defaults.values.clone(),
            entry: (self.entries.get(pool)).map_or_else(Layer::default, |it| it.values.clone()),
            ..Layers::default()
        }
    }

    /// Points at the line that makes a pool's settings invalid.
    pub(crate) fn blame(&self, pool: &str, invalid: &InvalidSettings) -> Problem {
        let entry = self.entries.get(pool);
        let section = entry
            .filter(|entry| entry.place(invalid.key).is_some())
            .or(Some(&self.defaults).filter(|it| it.place(invalid.key).is_some()))
            .or(entry)
            .unwrap_or(&self.defaults);
        let mut problem = section.blame(invalid);
        if std::ptr::eq(section, &self.defaults) {
            problem.cause += &format!(", in pool {}", Quoted(pool));
        }
        problem
    }
}

impl Section {
    fn place(&self, key: &str) -> Option<&Place> {
        let found = self.places.iter().find(|(held, _)| *held == key);
        found.map(|(_, place)| place)
    }

    fn blame(&self, invalid: &InvalidSettings) -> Problem {
        match self.place(invalid.key) {
            Some(place) => place.problem(&invalid.problem),
            None => self.heading.problem(invalid),
        }
    }
}

impl Place {
    fn problem(&self, cause: impl ToString) -> Problem {
        Problem {
            line: self.line,
            key: Some(self.path.clone()).filter(|path| !path.is_empty()),
            cause: cause.to_string(),
        }
    }

    fn child(&self, key: &str, line: usize) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let path = if error::is_bare(key) {
            format!("{}{dot}{key}", self.path)
        } else {
            format!("{}{dot}{}", self.path, Quoted(key))
        };
        let line = Some(line);
        Self { path, line }
    }
}
