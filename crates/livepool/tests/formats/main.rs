//! Every syntax and dialect of the document, through the public API.
//!
//! What needs an environment variable is tested through the command line, in a process of its own.

#![cfg(feature = "config")]

#[cfg(feature = "email")]
mod alarms;
#[cfg(feature = "email")]
mod alerts;
mod by_cpus;
mod dynamic_tp;
mod generated;
mod hippo4j;
mod limits;
mod native;
mod spring;
mod typos;

use livepool::Document;

#[track_caller]
fn parse(name: &str, content: impl AsRef<[u8]>) -> Document {
    Document::parse(name, content).unwrap_or_else(|error| panic!("{error:#}"))
}

/// Each pool as `name core..max queue keep-alive rejection`.
#[track_caller]
fn pools(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let line = |(name, it): (&str, &livepool::Settings)| {
        let (core, max, queue) = (it.core_size, it.max_size, it.queue_capacity);
        format!(
            "{name} {core}..{max} {queue} {:?} {}",
            it.keep_alive, it.rejection
        )
    };
    parse(name, content).pools().map(line).collect()
}

#[track_caller]
fn assert_refused(name: &str, content: &str, part: &str) {
    let error = Document::parse(name, content).expect_err(part).to_string();
    assert!(error.contains(part), "expected {part}\n     got {error}");
}

/// Asserts that there are just these warnings, in this order.
#[track_caller]
fn assert_warns(name: &str, content: &str, parts: &[&str]) {
    let warnings = parse(name, content).warnings();
    let all_match = warnings
        .iter()
        .zip(parts)
        .all(|(warning, part)| warning.contains(part));
    assert!(all_match && warnings.len() == parts.len(), "{warnings:#?}");
}
