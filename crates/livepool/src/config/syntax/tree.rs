//! A parsed document, before its keys mean anything.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::config::Problem;
use crate::config::budget::{Budget, map_entry};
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

impl Field {
    /// The length of every key and text in it, with aliases written out.
    pub(in crate::config) fn text_bytes(&self) -> usize {
        let value = match &self.value {
            Node::Null => 0,
            Node::Text(text) => text.len(),
            Node::List(inner) | Node::Table(inner) => inner.iter().map(Self::text_bytes).sum(),
        };
        self.key.len() + value
    }
}

/// For the parsers that let a key be repeated.
pub(super) fn refuse_duplicates(fields: &[Field], budget: &Budget) -> Result<(), Problem> {
    budget.afford(fields.len() * map_entry::<(&Rc<str>, usize)>())?;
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
        let segment;
        (segment, rest) = first_segment(rest?);
        Some(segment)
    })
}

/// The first part of a key, and the rest if there is any.
pub(in crate::config) fn first_segment(key: &str) -> (&str, Option<&str>) {
    let (segment, after) = match key.strip_prefix('[') {
        Some(inside) => inside.split_once(']').unwrap_or((key, "")),
        None => key.split_at(key.find(['.', '[']).unwrap_or(key.len())),
    };
    let rest = (!after.is_empty()).then(|| after.strip_prefix('.').unwrap_or(after));
    (segment, rest)
}

/// Finds lines by counting from the offset that it was last asked about, which is usually near.
pub(super) struct Lines<'a> {
    text: &'a [u8],
    /// An offset, and its line.
    last: Cell<(usize, usize)>,
}

impl<'a> Lines<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let (text, last) = (text.as_bytes(), Cell::new((0, 1)));
        Self { text, last }
    }

    /// The line, counting from 1, that has the byte at `offset`.
    pub(super) fn at(&self, offset: usize) -> usize {
        let ends = |bytes: &[u8]| bytes.iter().filter(|it| **it == b'\n').count();
        let line = match self.last.get() {
            (last, line) if last <= offset => line + ends(&self.text[last..offset]),
            (last, line) => line - ends(&self.text[offset..last]),
        };
        self.last.set((offset, line));
        line
    }
}
