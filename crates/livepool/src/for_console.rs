//! What `livepool-console` shares with the library: the document reader, the buckets of a histogram,
//! alert channels and the page's modules. It is **no public API**: any of it may change in any release, and the
//! console depends on exactly one.

#![allow(missing_docs, clippy::missing_errors_doc)]

use std::ops::RangeInclusive;
use std::time::Duration;

use livepool_messages::console::SettingEdits;
use livepool_messages::error::ErrorDetail;
use livepool_messages::pool;

use crate::admin::query::Query;
pub use crate::config::draft::Draft;
use crate::config::edits::BadEdit;
use crate::config::{self, Document, Quoted};
use crate::settings::{Kind, Setting, Settings};
use crate::stats::Histogram;

pub const MAX_DOCUMENT_BYTES: usize = config::MAX_BYTES;

/// Reads a JSON object of that kind's settings. Each value is spelled as in a document, and null clears it.
pub fn read_edits(body: &[u8], kind: pool::Kind) -> Result<SettingEdits, ErrorDetail> {
    let kind = Kind::ALL
        .into_iter()
        .find(|it| config::kind_json(*it) == kind);
    let edits = config::edits::read(body, kind.unwrap_or_default());
    let edits = edits.map_err(|BadEdit { key, message }| ErrorDetail { message, key })?;
    let edit = |(key, new): (&str, Option<_>)| (key.into(), new.as_ref().map(config::setting_json));
    Ok(edits.into_iter().map(edit).collect())
}

pub fn read_duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    config::read_duration(text, &range)
}

/// A member's settings if code adds none. A size by CPUs stays an expression, for each instance to work out.
pub fn settings(document: &Document, name: &str) -> pool::Settings {
    let field = |it: &Setting| (it.key().into(), config::setting_json(it));
    document.spelled(name).iter().map(field).collect()
}

pub fn kind(settings: &Settings) -> pool::Kind {
    config::kind_json(settings.kind())
}

pub fn digest(document: &str) -> String {
    config::digest(document)
}

pub fn quoted(text: &str) -> String {
    Quoted(text).to_string()
}

/// Builds a histogram from the buckets that instances report.
pub fn histogram(buckets: impl IntoIterator<Item = (u8, u64)>) -> Histogram {
    Histogram::of_buckets(buckets)
}

/// The channels of an application's document.
pub mod alerts {
    pub use crate::alert::fleet::{Channel, Failure, Merged};
}

/// The files that the console's page has in common with the admin page.
pub mod page {
    pub const SECURITY_POLICY: &str = crate::admin::reply::POLICY;

    /// Returns the media type and the content of one of the admin page's files, or of one of `more`.
    pub fn asset_among(
        more: &[(&'static str, &'static str)],
        name: &str,
    ) -> Option<(&'static str, &'static str)> {
        crate::admin::page::asset_among(more, name)
    }
}

/// Lets the fuzzer read a change's query as the admin server does. Returns its parameter `for`.
pub fn fuzz_query(
    head: &http::request::Parts,
    allowed: RangeInclusive<Duration>,
) -> Option<Duration> {
    let query = Query::of(head, &["dry_run", "version", "for"]).ok()?;
    let _ = (query.flag("dry_run"), query.number("version"));
    query.get("for", |it| read_duration(it, allowed)).ok()?
}

/// Lets the fuzzer read a section without a file.
pub fn fuzz_section(
    name: &str,
    section: &str,
    bytes: &[u8],
) -> Result<Option<Document>, config::ConfigError> {
    Document::parse_section(name, section, bytes)
}
