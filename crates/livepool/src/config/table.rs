//! One table of a native document.

use super::error::Place;
use super::placeholder::Filler;
use super::syntax::{Field, Node};
use super::{Problem, spelling};

/// Its keys match in any letter case, and all are known.
pub(super) struct Table<'a> {
    pub(super) heading: Place,
    pub(super) filler: &'a Filler<'a>,
    /// Each under its proper spelling.
    pub(super) fields: Vec<(&'static str, Place, &'a Node)>,
}

/// The fields of what has to be a table. One with nothing under it has none.
pub(super) fn fields_of<'a>(node: &'a Node, place: &Place) -> Result<&'a [Field], Problem> {
    match node {
        Node::Table(fields) => Ok(fields),
        Node::Null => Ok(&[]),
        Node::Text(_) => Err(place.problem("expected a table of keys and values")),
        Node::List(_) => Err(place.problem("expected a table of keys and values, not a list")),
    }
}

pub(super) fn text_of<'a>(node: &'a Node, place: &Place) -> Result<&'a str, Problem> {
    match node {
        Node::Text(text) => Ok(text),
        Node::Null => Err(place.problem("has no value")),
        _ => Err(place.problem("expected a single value")),
    }
}

/// Whether any of it is left to another process to fill in.
pub(super) fn is_deferred(node: &Node, filler: &Filler<'_>) -> bool {
    match node {
        Node::Null => false,
        Node::Text(text) => filler.defers(text),
        // No deeper, since YAML's aliases can make a small text a vast tree.
        Node::List(items) | Node::Table(items) => {
            (items.iter()).any(|it| matches!(&it.value, Node::Text(text) if filler.defers(text)))
        }
    }
}

/// `advise` may have something better to say about an unknown key than how to spell it.
pub(super) fn known_fields<'a>(
    fields: &'a [Field],
    heading: &Place,
    known: &[&'static str],
    advise: impl Fn(&Field) -> Option<&'static str>,
) -> Result<Vec<(&'static str, Place, &'a Node)>, Problem> {
    let mut found: Vec<(&str, Place, &Node)> = Vec::new();
    for field in fields {
        let place = heading.child(&field.key, field.line);
        let Some(&key) = known.iter().find(|it| it.eq_ignore_ascii_case(&field.key)) else {
            let advice = advise(field).map(String::from);
            let advice = advice.unwrap_or_else(|| spelling::advice(&field.key, known));
            return Err(place.problem(format!("unknown key; {advice}")));
        };
        if let Some((_, first, _)) = found.iter().find(|(held, ..)| *held == key) {
            let line = first.line.unwrap_or_default();
            return Err(place.problem(format!("duplicate of {} on line {line}", first.path)));
        }
        found.push((key, place, &field.value));
    }
    Ok(found)
}

impl<'a> Table<'a> {
    pub(super) fn new(
        fields: &'a [Field],
        heading: Place,
        filler: &'a Filler<'a>,
        known: &[&'static str],
        advise: impl Fn(&Field) -> Option<&'static str>,
    ) -> Result<Self, Problem> {
        let fields = known_fields(fields, &heading, known, advise)?;
        Ok(Self {
            heading,
            filler,
            fields,
        })
    }

    pub(super) fn node(&self, key: &str) -> Option<(&Place, &'a Node)> {
        let found = self.fields.iter().find(|(held, ..)| *held == key);
        found.map(|(_, place, node)| (place, *node))
    }

    pub(super) fn get<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        self.with_text(key, |written| self.filler.read(written, parse))
    }

    /// As [`get`](Self::get), but no error shows the value.
    pub(super) fn secret<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        self.with_text(key, |written| self.filler.read_secret(written, parse))
    }

    /// A list, or one text with commas.
    pub(super) fn list(
        &self,
        key: &str,
        most: usize,
        parse: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Option<Vec<String>>, Problem> {
        let Some((place, node)) = self.node(key) else {
            return Ok(None);
        };
        let is_index = |field: &Field| field.key.parse::<usize>().is_ok();
        let (items, single) = match node {
            Node::List(items) => (&**items, None),
            // As `.properties` gives a list.
            Node::Table(items) if items.iter().all(is_index) => (&**items, None),
            Node::Table(_) => return Err(place.problem("expected a list")),
            _ => (&[][..], Some(node)),
        };
        let mut values = Vec::new();
        for text in items.iter().map(|it| &it.value).chain(single) {
            let split = |text: &str| {
                let parts = text.split(',').map(str::trim).filter(|it| !it.is_empty());
                parts.take(most + 1).map(&parse).collect()
            };
            let text = text_of(text, place)?;
            if self.filler.defers(text) {
                continue;
            }
            let parts: Result<Vec<_>, _> = self.filler.read(text, split);
            values.extend(parts.map_err(|cause| place.problem(cause))?);
            if values.len() > most {
                return Err(place.problem(format!("has over the limit of {most} items")));
            }
        }
        Ok(Some(values))
    }

    pub(super) fn missing(&self, key: &str) -> Problem {
        self.heading.problem(format!("needs the key \"{key}\""))
    }

    fn with_text<T>(
        &self,
        key: &str,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        let read = |(place, node)| read(text_of(node, place)?).map_err(|it| place.problem(it));
        let node = self
            .node(key)
            .filter(|(_, node)| !is_deferred(node, self.filler));
        node.map(read).transpose()
    }
}
