//! The body of every refusal, from a service's admin API or from the console.

use serde::{Deserialize, Serialize};

use crate::nullable;

/// Why a request was refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Error"))]
pub struct ErrorReply {
    pub error: ErrorDetail,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ErrorDetail {
    pub message: String,
    /// The setting at fault.
    #[serde(deserialize_with = "nullable")]
    pub key: Option<String>,
}
