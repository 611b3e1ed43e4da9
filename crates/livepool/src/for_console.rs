//! What `livepool-console` shares with the library. It is **no public API**: any of it may change
//! in any release, and the console depends on exactly one.

#![allow(missing_docs, clippy::missing_errors_doc)]

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use serde_json::Value;

pub use crate::admin::page::asset_among;
pub use crate::admin::query::{Query, decode as decode_segment};
pub use crate::admin::reply::{Refusal, Reply};
pub use crate::admin::server::read_body;
pub use crate::config::draft::Draft;
use crate::config::{self, Quoted};
use crate::settings::Settings;
use crate::stats::Histogram;

pub const MAX_DOCUMENT_BYTES: usize = config::MAX_BYTES;

/// A JSON object of settings. Each value is spelled as in a document, and null clears it.
pub fn read_edits(body: &[u8]) -> Result<Vec<(&'static str, Value)>, Refusal> {
    let edits = config::edits::read(body)?.into_iter();
    let json = |setting: Option<_>| to_value(setting.as_ref().map(config::setting_json));
    Ok(edits.map(|(key, setting)| (key, json(setting))).collect())
}

pub fn read_duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    config::read_duration(text, &range)
}

pub fn settings_json(settings: &Settings) -> Value {
    to_value(config::settings_json(settings))
}

fn to_value(message: impl serde_core::Serialize) -> Value {
    serde_json::to_value(message).expect("every map in a message has text for keys")
}

/// Of the buckets that instances report.
pub fn histogram(buckets: impl IntoIterator<Item = (u8, u64)>) -> Histogram {
    Histogram::of_buckets(buckets)
}

pub fn digest(document: &str) -> String {
    config::digest(document)
}

pub fn time(time: SystemTime) -> String {
    config::timestamp(time)
}

pub fn quoted(text: &str) -> String {
    Quoted(text).to_string()
}
