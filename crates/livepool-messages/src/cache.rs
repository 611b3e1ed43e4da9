//! The file in which a process leaves its last good document for the next process.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct CacheFile {
    pub format: u64,
    pub source: String,
    pub document: String,
    /// If this is set, `document` is only that section of the source's, as livepool's own TOML.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
}

/// The one field that the file has in every format.
#[derive(Deserialize)]
pub struct CacheHeader {
    pub format: u64,
}
