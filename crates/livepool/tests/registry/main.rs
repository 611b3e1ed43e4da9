//! The registry and its file, through the public API.

#![cfg(feature = "config")]

#[path = "../support/mod.rs"]
mod support;

mod documents;
mod following;
mod layers;
mod members;
mod shutdown;

use std::fs;
use std::path::PathBuf;

use livepool::{ConfigError, Pool, Registry};
use support::eventually;
use tempfile::TempDir;

/// A `livepool.toml` in a folder of its own.
struct File {
    folder: TempDir,
    path: PathBuf,
}

impl File {
    fn new(content: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("livepool.toml");
        fs::write(&path, content).unwrap();
        Self { folder, path }
    }

    fn open(&self) -> Registry {
        Registry::open(&self.path).unwrap()
    }

    /// Renames a new file over it.
    fn replace(&self, content: &str) {
        let next = self.folder.path().join("next");
        fs::write(&next, content).unwrap();
        fs::rename(next, &self.path).unwrap();
    }

    /// Replaces it, and waits for a new pool that the same version declares.
    fn publish(&self, registry: &Registry, content: &str) {
        let marker = format!("marker-{}", registry.pools().len());
        self.replace(&format!("{content}\n[pools.{marker}]"));
        eventually(|| registry.get(&marker).is_some());
    }

    fn publish_invalid(&self, registry: &Registry, content: &str) -> ConfigError {
        let before = registry.last_error();
        self.replace(content);
        eventually(|| registry.last_error() != before);
        registry.last_error().unwrap()
    }
}

fn sizes(pool: &Pool) -> (usize, usize) {
    let settings = pool.settings();
    (settings.core_size, settings.max_size)
}
