//! A document as native TOML.

use std::fmt::Write;

use toml_writer::{ToTomlKey, ToTomlValue};

use super::Document;
use super::document::{Entry, Section, Written};
use super::syntax::{Field, Node};
use crate::settings::{Capacity, Setting};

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
            tables.push(table(&entry.heading(), &entry.section));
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

impl Entry {
    pub(super) fn heading(&self) -> String {
        format!("pools.{}", self.name.to_toml_key())
    }
}

/// A table that has been read without error, and the tables in it, with values as they were written.
pub(super) fn tree(heading: &str, table: &Node) -> String {
    let Node::Table(fields) = table else {
        return String::new();
    };
    let line = |field: &Field| {
        let value = match &field.value {
            Node::Text(text) if is_bare(text) => text.to_string(),
            Node::Text(text) => text.to_toml_value(),
            Node::List(items) => {
                let texts = items.iter().filter_map(|item| match &item.value {
                    Node::Text(text) => Some(text.to_toml_value()),
                    _ => None,
                });
                format!("[{}]", Vec::from_iter(texts).join(", "))
            }
            Node::Null | Node::Table(_) => return None,
        };
        Some(format!("{} = {value}\n", field.key.to_toml_key()))
    };
    let lines = String::from_iter(fields.iter().filter_map(line));
    let own = (!lines.is_empty()).then(|| format!("[{heading}]\n{lines}"));
    let inner = |it: &Field| tree(&format!("{heading}.{}", it.key.to_toml_key()), &it.value);
    let tables = own.into_iter().chain(fields.iter().map(inner));
    Vec::from_iter(tables.filter(|it| !it.is_empty())).join("\n")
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
    match (&written.template, &written.setting) {
        (Some(template), _) => template.to_toml_value(),
        (
            None,
            Setting::CoreSize(_)
            | Setting::MaxSize(_)
            | Setting::AllowCoreTimeout(_)
            | Setting::StopOnRunTimeout(_)
            | Setting::QueueCapacity(Capacity::Bounded(..=0xffff_ffff))
            | Setting::MaxWaiting(Capacity::Bounded(..=0xffff_ffff)),
        ) => text,
        (None, _) => text.to_toml_value(),
    }
}
