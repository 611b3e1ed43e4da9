//! A document as native TOML.

use std::fmt::{self, Write};

use toml_writer::{ToTomlKey, ToTomlValue, TomlWrite};

use super::budget::Budget;
use super::document::{Section, Written};
use super::syntax::{Field, Node};
use super::{Document, Problem};
use crate::settings::{Capacity, Setting, Value};

impl Document {
    /// The document as livepool's own TOML, which reads back to the same settings.
    ///
    /// A placeholder is kept if it means the same there, and otherwise replaced by its value, with
    /// a comment. The original's comments, and the keys that [`warnings`](Self::warnings) names,
    /// are left out. **A channel's secrets are in it** as the original wrote them.
    pub fn to_toml(&self) -> String {
        let mut tables = Vec::new();
        if !self.defaults.values.is_empty() || !self.defaults.deferred.is_empty() {
            tables.push(table("defaults", &self.defaults));
        }
        for entry in &self.entries {
            let heading = format!("pools.{}", entry.name.to_toml_key());
            tables.push(table(&heading, &entry.section));
            tables.push(entry.alerts_toml.clone());
        }
        if tables.is_empty() {
            tables.push(table("pools", &Section::default()));
        }
        tables.push(self.alerts_toml.clone());
        tables.retain(|table| !table.is_empty());
        tables.join("\n")
    }
}

/// A table that has been read without error, and the tables in it, with values as they were written.
pub(super) fn tree(keys: &[&str], table: &Node, budget: &Budget) -> Result<String, Problem> {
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

/// Text that grows within a budget. Escapes and repeated headings can make it far longer than the
/// document.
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
    /// `keys` lead from the root to the table.
    fn table<'f>(&mut self, keys: &mut Vec<&'f str>, fields: &'f [Field]) -> fmt::Result {
        let is_value = |it: &&Field| matches!(it.value, Node::Text(_) | Node::List(_));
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
        for field in fields {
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
            Node::List(items) => {
                let texts = items.iter().filter_map(|item| match &item.value {
                    Node::Text(text) => Some(&**text),
                    _ => None,
                });
                self.value(Vec::from_iter(texts))?;
            }
            Node::Null | Node::Table(_) => {}
        }
        self.newline()
    }
}

fn is_bare(text: &str) -> bool {
    matches!(text, "true" | "false") || text.parse::<u16>().is_ok_and(|it| it.to_string() == text)
}

fn table(heading: &str, section: &Section) -> String {
    let mut table = format!("[{heading}]\n");
    for written in Setting::KEYS.iter().filter_map(|key| section.get(key)) {
        let note = if written.is_frozen {
            " # was a placeholder; this is its value here"
        } else {
            ""
        };
        let _ = writeln!(
            table,
            "{} = {}{note}",
            written.setting.key(),
            value(written)
        );
    }
    for (key, template) in &section.deferred {
        let _ = writeln!(table, "{key} = {}", template.to_toml_value());
    }
    table
}

fn value(written: &Written) -> String {
    let text = written.setting.text();
    match (&written.template, written.setting.value()) {
        (Some(template), _) => template.to_toml_value(),
        (
            None,
            Value::Size(_) | Value::Flag(_) | Value::Capacity(Capacity::Bounded(..=0xffff_ffff)),
        ) => text,
        (None, _) => text.to_toml_value(),
    }
}
