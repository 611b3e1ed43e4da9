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
    /// Null if the application has no document.
    #[serde(deserialize_with = "nullable")]
    pub document: Option<String>,
    /// Null unless the document holds a temporary override.
    #[serde(deserialize_with = "nullable")]
    pub then: Option<AfterOverride>,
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
