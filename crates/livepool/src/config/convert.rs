//! A document as native TOML.

use std::fmt::Write;

use toml_writer::{ToTomlKey, ToTomlValue};

use super::Document;
use super::document::{Section, Written};
use crate::settings::{Capacity, Setting};

impl Document {
    /// The document as livepool's own TOML, which reads back to the same settings.
    ///
    /// A placeholder is kept if it means the same there, and otherwise replaced by its value, with
    /// a comment. The original's comments, and the keys that [`warnings`](Self::warnings) names,
    /// are left out.
    pub fn to_toml(&self) -> String {
        let mut tables = Vec::new();
        if !self.defaults.values.is_empty() {
            tables.push(table("defaults", &self.defaults));
        }
        for entry in &self.entries {
            let heading = format!("pools.{}", entry.name.to_toml_key());
            tables.push(table(&heading, &entry.section));
        }
        if tables.is_empty() {
            tables.push(table("pools", &Section::default()));
        }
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
            | Setting::QueueCapacity(Capacity::Bounded(..=0xffff_ffff)),
        ) => text,
        (None, _) => text.to_toml_value(),
    }
}
