//! Builds a table of a native document from the keys of a Java one.

use std::rc::Rc;
use std::time::Duration;

use super::entry::{Bound, Entry};
use super::property::Key;
use crate::config::syntax::{Field, Node};
use crate::config::{Problem, alerts};

#[derive(Clone, Default)]
pub(super) struct TableBuilder(Vec<Field>);

impl TableBuilder {
    pub(super) fn set(&mut self, name: &str, from: &Key<'_>, value: impl ToString) {
        self.add(name, from, Node::Text(value.to_string().into()));
    }

    pub(super) fn set_list(
        &mut self,
        name: &str,
        from: &Key<'_>,
        items: impl IntoIterator<Item = impl Into<Rc<str>>>,
    ) {
        let mut list = Self::default();
        for item in items {
            list.add("", from, Node::Text(item.into()));
        }
        self.add(name, from, Node::List(list.0.into()));
    }

    pub(super) fn set_table(&mut self, name: &str, from: &Key<'_>, table: Self) {
        if let Some(table) = table.finish() {
            self.add(name, from, table);
        }
    }

    pub(super) fn set_time(&mut self, name: &str, time: &Bound<'_, Duration>) {
        self.set(name, &time.key, humantime::format_duration(time.value));
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.0.iter().map(Field::text_bytes).sum()
    }

    /// Returns the table, or `None` if it is empty.
    pub(super) fn finish(self) -> Option<Node> {
        (!self.0.is_empty()).then(|| Node::Table(self.0.into()))
    }

    fn add(&mut self, name: &str, from: &Key<'_>, value: Node) {
        let (key, line) = (name.into(), from.property.line());
        self.0.push(Field { key, line, value });
    }

    /// Sets `mention` from the entry's key `name`, which lists people.
    pub(super) fn set_mention(&mut self, entry: &Entry<'_>, name: &str) -> Result<(), Problem> {
        let Some(Bound { value, key }) = entry.list(name)? else {
            return Ok(());
        };
        let id = |person: &String| alerts::mention(&person.replace("所有人", "all")).ok();
        let people = Vec::from_iter(value.iter().filter_map(id).take(alerts::MAX_MENTIONS));
        if people.len() < value.len() {
            let cause = "only the first 20 that are an id, a phone number or \"all\" are mentioned";
            entry.warn(&key, cause);
        }
        self.set_list("mention", &key, people);
        Ok(())
    }
}
