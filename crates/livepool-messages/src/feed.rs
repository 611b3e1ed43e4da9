//! What the console answers to an instance's long poll.

use serde::{Deserialize, Serialize};

use crate::nullable;

/// The document that one instance should run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Feed {
    /// The tag differs whenever the feed does. The instance sends it back as `seen`.
    pub tag: String,
    /// The version that the document is based on.
    #[serde(deserialize_with = "nullable")]
    pub version: Option<i64>,
    /// Null if the application has no document. For the first release, which knows no `layers`, any
    /// override is written into it where that can be done.
    #[serde(deserialize_with = "nullable")]
    pub document: Option<String>,
    /// Null unless the instance has an override.
    #[serde(deserialize_with = "nullable")]
    pub then: Option<AfterOverride>,
    /// The override as it is now, and as it will be each time that some of its values end. Each goes
    /// over the document in `then`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<OverrideLayer>,
    /// The instance sends this back as `stamp`, by which a console that has lost changes notices it.
    #[serde(default)]
    pub stamp: Option<i64>,
}

/// What the instance should run once its override ends, even if the console is down by then.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AfterOverride {
    pub in_seconds: f64,
    #[serde(deserialize_with = "nullable")]
    pub document: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OverrideLayer {
    /// When the next layer takes its place.
    pub in_seconds: f64,
    /// A JSON list of `[kind, name, key, value]`. It is text because the instance reports its digest.
    pub text: String,
}

/// No document has this byte.
const SEPARATOR: u8 = 0;

/// Makes one text of a document and an override's layer, so that one digest says what an instance runs.
pub fn join_layer(document: &str, layer: &str) -> String {
    format!("{document}{}{layer}", char::from(SEPARATOR))
}

/// Returns the document, and the layer if there is one.
pub fn split_layer(bytes: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut parts = bytes.splitn(2, |it| *it == SEPARATOR);
    (parts.next().unwrap_or_default(), parts.next())
}
