//! A parsed document, before its keys mean anything.

use super::Problem;

pub(super) const MAX_DEPTH: usize = 64;

pub(super) fn too_deep() -> Problem {
    Problem::new(format!("nesting is over the limit of {MAX_DEPTH} levels"))
}

pub(super) enum Node {
    /// Any scalar, so that a quoted number reads like a bare one.
    Text(String),
    List,
    Table(Vec<Field>),
}

pub(super) struct Field {
    pub(super) key: String,
    pub(super) line: usize,
    pub(super) value: Node,
}

/// Where a text's lines end.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub(super) fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(end, _)| end).collect())
    }

    /// The line, counting from 1, that has the byte at `offset`.
    pub(super) fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}
