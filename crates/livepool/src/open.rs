//! Wires a source to a registry.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

use crate::config::{ConfigError, Document, MAX_BYTES, Problem};
use crate::events;
use crate::registry::Registry;
use crate::source::FileSource;

impl Registry {
    /// Loads a TOML file, creates the pools that it declares, and applies each later edit of it
    /// within a second, until the last clone of the registry is dropped.
    ///
    /// An edit that is invalid changes nothing, and shows in [`last_error`](Self::last_error).
    ///
    /// # Errors
    /// If the file cannot be read or is invalid now.
    pub fn open(location: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = location.as_ref();
        let location = path.display().to_string();
        // The rest of a URL may hold a password.
        if let Some((scheme, _)) = location.split_once("://") {
            let problem = Problem::new("this kind of source is not supported; give a file's path");
            return Err(problem.at(&format!("{scheme}://")));
        }

        let mut source = FileSource::open(path, MAX_BYTES);
        let (watching, stop) = mpsc::channel();
        let registry = Self::with_source(location.clone(), Some(watching));
        registry.load(document(&source))?;

        let weak = registry.downgrade();
        let follow = move || {
            while source.await_change(&stop) {
                let document = document(&source);
                if let Some(registry) = weak.upgrade() {
                    (registry.load(document)).unwrap_or_else(|it| events::document_refused(&it));
                }
            }
        };
        let watcher = thread::Builder::new().name("livepool-watch".into());
        watcher.spawn(follow).map_err(|error| {
            Problem::new(format!("cannot start a thread to follow it: {error}")).at(&location)
        })?;
        Ok(registry)
    }
}

fn document(source: &FileSource) -> Result<Document, Problem> {
    Document::read(source.latest.as_ref().map_err(Problem::new)?)
}
