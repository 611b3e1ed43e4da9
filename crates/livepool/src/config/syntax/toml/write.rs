//! A tree to TOML text.

use std::fmt::{self, Write};

use toml_writer::TomlWrite;

use crate::config::Problem;
use crate::config::budget::Budget;
use crate::config::syntax::{Field, Node};

/// Writes a valid table and the tables in it as TOML, with each value as the document wrote it.
pub(in crate::config) fn to_toml(
    keys: &[&str],
    table: &Node,
    budget: &Budget,
) -> Result<String, Problem> {
    let bytes = Vec::new();
    let mut toml = Toml { bytes, budget };
    if let Node::Table(fields) = table {
        (toml.table(&mut keys.to_vec(), fields)).map_err(|_| Budget::exceeded())?;
    }
    let spare = toml.bytes.capacity() - toml.bytes.len();
    budget.afford(toml.bytes.len())?;
    toml.bytes.shrink_to_fit();
    budget.refund(spare);
    Ok(String::from_utf8(toml.bytes).expect("only text was written"))
}

/// TOML text that grows within a budget. Escapes and repeated headings can make it far longer than
/// the document.
struct Toml<'a> {
    bytes: Vec<u8>,
    budget: &'a Budget,
}

impl Write for Toml<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.budget.reserve(&mut self.bytes, text.len())).map_err(|_| fmt::Error)?;
        self.bytes.extend(text.as_bytes());
        Ok(())
    }
}

impl Toml<'_> {
    /// Writes a table. `keys` is its path from the root.
    fn table<'f>(&mut self, keys: &mut Vec<&'f str>, fields: &'f [Field]) -> fmt::Result {
        // No key of a channel takes a table, but one that is off may hold anything, unchecked.
        let is_channel =
            matches!(keys[..], ["alerts", it, _] if it.eq_ignore_ascii_case("channels"));
        let is_value = |it: &&Field| match &it.value {
            Node::Null => false,
            Node::Text(_) | Node::List(_) => true,
            Node::Table(items) => is_channel || is_indexed_list(items),
        };
        for (index, field) in fields.iter().filter(is_value).enumerate() {
            if index == 0 {
                self.write_str(if self.bytes.is_empty() { "[" } else { "\n[" })?;
                for (depth, key) in keys.iter().enumerate() {
                    self.write_str(if depth == 0 { "" } else { "." })?;
                    self.key(*key)?;
                }
                self.write_str("]\n")?;
            }
            self.line(field)?;
        }
        for field in fields.iter().filter(|it| !is_value(it)) {
            if let Node::Table(inner) = &field.value {
                keys.push(&field.key);
                self.table(keys, inner)?;
                keys.pop();
            }
        }
        Ok(())
    }

    fn line(&mut self, field: &Field) -> fmt::Result {
        self.key(&*field.key)?;
        self.write_str(" = ")?;
        match &field.value {
            Node::Text(text) if is_bare(text) => self.write_str(text)?,
            Node::Text(text) => self.value(&**text)?,
            Node::List(items) | Node::Table(items) => {
                let texts = items.iter().filter_map(|item| match &item.value {
                    Node::Text(text) => Some(&**text),
                    _ => None,
                });
                self.value(Vec::from_iter(texts))?;
            }
            Node::Null => {}
        }
        self.newline()
    }
}

/// In `.properties`, a list is a table whose keys are indices. They may repeat, as TOML's keys may not.
fn is_indexed_list(items: &[Field]) -> bool {
    let is_item = |it: &Field| it.key.parse::<usize>().is_ok() && matches!(it.value, Node::Text(_));
    !items.is_empty() && items.iter().all(is_item)
}

fn is_bare(text: &str) -> bool {
    matches!(text, "true" | "false") || text.parse::<u16>().is_ok_and(|it| it.to_string() == text)
}
