//! What a caller says about any change, be it a new version or an override.

use crate::error::{Error, Result};
use crate::store::apps::App;

pub struct ChangeOptions {
    /// Only show what the change would do.
    pub dry_run: bool,
    /// The version that the caller believes to be released.
    pub version: Option<u64>,
    pub reason: String,
}

impl ChangeOptions {
    pub(super) fn check_not_stale(&self, App { version, .. }: &App) -> Result {
        match self.version {
            Some(seen) if seen != *version as u64 => Err(Error::Conflict(format!(
                "the document has changed meanwhile, and is at version {version}; look again"
            ))),
            _ => Ok(()),
        }
    }
}
