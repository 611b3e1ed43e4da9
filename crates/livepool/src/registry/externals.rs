//! Other libraries' pools as members of a registry.

use std::sync::Arc;

use super::join::RegisterError;
use super::{Entry, Registry};
use crate::external::{External, Watcher};
use crate::member::{Layered, Member};
use crate::settings::{InvalidSettings, Kind, Layer};
use crate::sync::now;

/// Ends the watching when the registry lets go of the pool.
struct Attached(Arc<Watcher>);

impl Drop for Attached {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Registry {
    /// Watches another library's pool under that name, until it is [detached](Self::detach) or the
    /// registry ends. If the document's `external` gives it a `max_size`, it is resized now.
    ///
    /// It waits up to a quarter of a second for each callback's first call.
    ///
    /// # Errors
    /// If something live has that name, the document declares the name as another kind, or the
    /// document gives another size to a pool that cannot be resized.
    pub fn attach(&self, name: impl AsRef<str>, external: External) -> Result<(), RegisterError> {
        let name = name.as_ref();
        InvalidSettings::check_name(name)?;
        let watcher = Watcher::start(name, external);
        let attached = Attached(Arc::clone(&watcher));

        let mut contents = self.shared.contents.lock();
        let mut layers = contents.layers_of_newcomer(name, Kind::External, &Layer::default())?;
        watcher.describe(&mut layers);
        let blame = |invalid| (contents.document.blame(name, &invalid)).at(&self.shared.location);
        watcher.apply(
            layers
                .resolve()
                .map_err(blame)
                .map_err(RegisterError::Document)?,
        );
        let listener = Some(self.listener(name));
        let layered = Layered::new(Arc::clone(&watcher) as _, layers, listener, None);
        watcher.belong_to(&layered);
        let _replaced = self.insert(&mut contents, Entry::new(Kind::External, layered, attached));
        drop(contents);
        Arc::clone(&watcher).follow_up();
        watcher.await_follow_up(now());
        Ok(())
    }
}
