//! A document as native TOML.

use std::fmt::Write;

use livepool_messages::pool::in_bytes;
use toml_writer::{ToTomlKey, ToTomlValue};

use super::Document;
use super::document::{Section, Written};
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
            let heading = format!(
                "{}.{}",
                entry.settings.kind().table(),
                entry.name.to_toml_key()
            );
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
    let bytes = in_bytes(written.setting.key(), &text);
    match (
        written.template.as_ref().or(bytes.as_ref()),
        written.setting.value(),
    ) {
        (Some(spelled), _) => spelled.to_toml_value(),
        (
            None,
            Value::Size(_)
            | Value::OptionalSize(Some(_))
            | Value::Nice(Some(_))
            | Value::Flag(_)
            | Value::Capacity(Capacity::Bounded(..=0xffff_ffff)),
        ) => text,
        (None, _) => text.to_toml_value(),
    }
}
