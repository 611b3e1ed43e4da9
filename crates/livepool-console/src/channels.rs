//! The alert channels that the console can send through.

use std::collections::BTreeMap;
use std::sync::Arc;

pub use livepool::for_console::alerts::{Channel, Failure, Merged};

/// A document can name any variable, so it gets only those with this prefix, and not the console's own secrets.
pub const PREFIX: &str = "LIVEPOOL_ALERT_";

/// By name. A channel is `None` if it is off, or needs a variable that the console lacks.
pub type Channels = BTreeMap<String, Option<Arc<Channel>>>;

pub fn read(app: &str, text: &str) -> Result<Channels, String> {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        Some((
            name.to_str()?.strip_prefix(PREFIX)?.into(),
            value.into_string().ok()?,
        ))
    });
    let channels = Channel::all_of(app, text, variables.collect()).map_err(|it| it.to_string())?;
    Ok(channels
        .into_iter()
        .map(|(name, it)| (name, it.map(Arc::new)))
        .collect())
}
