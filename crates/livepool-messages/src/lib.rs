//! The JSON messages that livepool's library, command and console exchange, declared once for both ends.
//!
//! **This is an internal crate with no stable API.** Any of it may change in any release, so the other
//! crates pin its exact version, and none of its types appears in the library's public signatures.
//! The JSON itself is stable, because processes of different releases talk to each other:
//!
//! - A field that the first release always sent is required, so that a renamed field is an error and
//!   never a zero. If it may be null it has `deserialize_with = "nullable"`, since serde would
//!   otherwise take its absence for null.
//! - A field that was added later has `#[serde(default)]`.
//! - A reader ignores the fields that it does not know.
//!
//! With the feature `schema`, the doc comments of the messages become descriptions in OpenAPI files.

pub mod admin;
pub mod alert;
pub mod cache;
pub mod console;
pub mod error;
pub mod feed;
pub mod lines;
pub mod pool;
pub mod report;

use serde::{Deserialize, Deserializer, Serialize};

/// Writes a message as JSON text.
pub fn to_json(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("every map in a message has text for keys")
}

/// Reads a field that may be null but must be present.
fn nullable<'de, D, T>(field: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Option::deserialize(field)
}
