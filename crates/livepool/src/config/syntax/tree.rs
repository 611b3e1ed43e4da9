//! A parsed document, before its keys mean anything.

use std::collections::HashMap;
use std::rc::Rc;

use crate::config::Problem;
use crate::config::error::Place;

pub(in crate::config) const MAX_DEPTH: usize = 64;

pub(in crate::config) fn too_deep() -> Problem {
    Problem::new(format!("nesting is over the limit of {MAX_DEPTH} levels"))
}

/// Shared, so that a YAML alias costs nothing until it is read.
pub(in crate::config) type Fields = Rc<[Field]>;

#[derive(Clone)]
pub(in crate::config) enum Node {
    Null,
    /// Any other scalar, so that a quoted number reads like a bare one.
    Text(Rc<str>),
    /// Its items have empty keys.
    List(Fields),
    Table(Fields),
}

#[derive(Clone)]
pub(in crate::config) struct Field {
    pub(in crate::config) key: Rc<str>,
    pub(in crate::config) line: usize,
    pub(in crate::config) value: Node,
}

/// For the parsers that let a key be repeated.
pub(super) fn refuse_duplicates(fields: &[Field]) -> Result<(), Problem> {
    let mut lines = HashMap::with_capacity(fields.len());
    for field in fields {
        if let Some(first) = lines.insert(&field.key, field.line) {
            let place = Place::default().child(&field.key, field.line);
            return Err(place.problem(format!("duplicate key; the first is on line {first}")));
        }
    }
    Ok(())
}

/// The parts of a key such as `executors[0].name` or `pools[mail.bulk].max_size`.
pub(in crate::config) fn segments(key: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(key);
    std::iter::from_fn(move || {
        let key = rest?;
        let (segment, after) = match key.strip_prefix('[') {
            Some(inside) => inside.split_once(']').unwrap_or((key, "")),
            None => key.split_at(key.find(['.', '[']).unwrap_or(key.len())),
        };
        rest = (!after.is_empty()).then(|| after.strip_prefix('.').unwrap_or(after));
        Some(segment)
    })
}

/// Where a text's lines end.
pub(in crate::config) struct Lines(Vec<usize>);

impl Lines {
    pub(in crate::config) fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(end, _)| end).collect())
    }

    /// The line, counting from 1, that has the byte at `offset`.
    pub(in crate::config) fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}
