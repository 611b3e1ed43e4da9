//! The tables that a later line of TOML may still add to, and the rules for doing so.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::invalid;
use crate::config::Problem;
use crate::config::budget::{Budget, allocation, buffer, map_entry};
use crate::config::syntax::{Field, Fields, MAX_DEPTH, Node, too_deep};

/// A table finds this many of its keys by looking at each, and any later ones through its index.
const UNINDEXED: usize = 16;
const INDEX_ENTRY: usize = map_entry::<(Rc<str>, usize)>();

/// One part of a dotted key.
#[derive(Clone)]
pub(super) struct Key {
    pub(super) name: Rc<str>,
    pub(super) line: usize,
}

/// The way from the root to the table that the latest heading opened.
#[derive(Default)]
pub(super) struct Heading {
    positions: Vec<usize>,
    pub(super) depth: usize,
}

#[derive(Default)]
pub(super) struct Table {
    entries: Vec<(Key, Item)>,
    index: BTreeMap<Rc<str>, usize>,
}

enum Item {
    /// Nothing can be added to it, even if it is a list or an inline table.
    Value(Node),
    Table(Box<Table>, MadeBy),
    /// The tables of `[[key]]`, each with its line. Only the last can be added to.
    Tables(Vec<(Table, usize)>),
}

/// A table is defined once: by its own heading, or by dotted keys.
#[derive(Clone, Copy, PartialEq)]
enum MadeBy {
    OwnHeading,
    DottedKey,
    /// `[a.b]` makes `a` and leaves it to be defined.
    LongerHeading,
}

impl Table {
    /// Follows the heading `[key]`, or `[[key]]` if `is_item`.
    pub(super) fn open(
        &mut self,
        key: &[Key],
        is_item: bool,
        budget: &Budget,
    ) -> Result<Heading, Problem> {
        let (mut table, mut heading) = (self, Heading::default());
        for (number, part) in (1..).zip(key) {
            let is_last = number == key.len();
            let at = match table.position(part) {
                Some(at) => at,
                None if is_last && is_item => table.push(part, Item::Tables(Vec::new()), budget)?,
                None => table.push_table(part, budget)?,
            };
            let (held, item) = &mut table.entries[at];
            match item {
                _ if !is_last => {}
                Item::Tables(tables) if is_item => {
                    budget.push(tables, (Self::default(), part.line))?;
                }
                Item::Table(_, made_by @ MadeBy::LongerHeading) if !is_item => {
                    (*made_by, held.line) = (MadeBy::OwnHeading, part.line);
                }
                _ => return Err(duplicate(part)),
            }
            heading.positions.push(at);
            heading.depth += 1 + usize::from(matches!(item, Item::Tables(_)));
            if heading.depth > MAX_DEPTH {
                return Err(too_deep());
            }
            table = item.table().ok_or_else(|| closed(part))?;
        }
        Ok(heading)
    }

    pub(super) fn under(&mut self, heading: &Heading) -> &mut Self {
        heading.positions.iter().fold(self, |table, &at| {
            (table.entries[at].1.table()).expect("a heading leads through tables")
        })
    }

    /// Follows `key = value`.
    pub(super) fn assign(
        &mut self,
        key: &[Key],
        value: Node,
        budget: &Budget,
    ) -> Result<(), Problem> {
        let (last, parents) = key.split_last().ok_or_else(|| invalid("missing key"))?;
        let mut table = self;
        for (number, part) in (1..).zip(parents) {
            let at = (table.position(part)).map_or_else(|| table.push_table(part, budget), Ok)?;
            let item = &mut table.entries[at].1;
            match item {
                Item::Table(_, MadeBy::OwnHeading) => return Err(duplicate(part)),
                Item::Table(_, made_by) => *made_by = MadeBy::DottedKey,
                // A key may pass through the last `[[table]]`, but only its heading adds values.
                Item::Tables(_) if number == parents.len() => return Err(duplicate(part)),
                Item::Tables(_) | Item::Value(_) => {}
            }
            table = item.table().ok_or_else(|| closed(part))?;
        }
        match table.position(last) {
            Some(_) => Err(duplicate(last)),
            None => table.push(last, Item::Value(value), budget).map(drop),
        }
    }

    pub(super) fn finish(self, budget: &Budget) -> Result<Fields, Problem> {
        let Self { mut entries, index } = self;
        budget.refund(index.len() * INDEX_ENTRY);
        drop(index);
        // A table whose own heading came after a longer one takes its place from its own.
        if !entries.is_sorted_by_key(|(key, _)| key.line) {
            entries.sort_unstable_by_key(|(key, _)| key.line);
        }
        finish_each(entries, budget, |(Key { name: key, line }, item)| {
            let value = item
                .finish(budget)
                .map_err(|it| it.on_line_if_unknown(line))?;
            Ok(Field { key, line, value })
        })
    }

    fn position(&self, key: &Key) -> Option<usize> {
        let mut unindexed = self.entries.iter().take(UNINDEXED);
        (unindexed.position(|(held, _)| held.name == key.name))
            .or_else(|| self.index.get(&key.name).copied())
    }

    /// Returns the position of the new entry.
    fn push(&mut self, key: &Key, item: Item, budget: &Budget) -> Result<usize, Problem> {
        let at = self.entries.len();
        if at >= UNINDEXED {
            budget.spend(INDEX_ENTRY)?;
            self.index.insert(Rc::clone(&key.name), at);
        }
        budget.push(&mut self.entries, (key.clone(), item))?;
        Ok(at)
    }

    fn push_table(&mut self, key: &Key, budget: &Budget) -> Result<usize, Problem> {
        budget.spend(allocation(size_of::<Self>()))?;
        self.push(
            key,
            Item::Table(Box::default(), MadeBy::LongerHeading),
            budget,
        )
    }
}

impl Item {
    fn table(&mut self) -> Option<&mut Table> {
        match self {
            Self::Value(_) => None,
            Self::Table(table, _) => Some(table),
            Self::Tables(tables) => tables.last_mut().map(|(table, _)| table),
        }
    }

    fn finish(self, budget: &Budget) -> Result<Node, Problem> {
        match self {
            Self::Value(node) => Ok(node),
            Self::Table(table, _) => {
                budget.refund(allocation(size_of::<Table>()));
                table.finish(budget).map(Node::Table)
            }
            Self::Tables(tables) => {
                let items = finish_each(tables, budget, |(table, line)| {
                    let (key, value) = (budget.text("")?, Node::Table(table.finish(budget)?));
                    Ok(Field { key, line, value })
                });
                items.map(Node::List)
            }
        }
    }
}

fn finish_each<T>(
    items: Vec<T>,
    budget: &Budget,
    finish: impl Fn(T) -> Result<Field, Problem>,
) -> Result<Fields, Problem> {
    let (mut fields, freed) = (Vec::new(), buffer(&items));
    budget.reserve(&mut fields, items.len())?;
    for item in items {
        fields.push(finish(item)?);
    }
    budget.refund(freed);
    budget.share(fields)
}

fn duplicate(key: &Key) -> Problem {
    invalid("duplicate key").on_line(key.line)
}

fn closed(key: &Key) -> Problem {
    invalid("a key cannot be added to a value or an inline table").on_line(key.line)
}
