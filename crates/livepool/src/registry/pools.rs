//! Thread pools as members of a registry.

use std::sync::Arc;

use super::join::{Blueprint, RegisterError};
use super::{Entry, Registry};
use crate::member::{Committed, Listener, Validator, Verdicts};
use crate::pool::{Builder, Pool};
use crate::settings::{InvalidSettings, Kind, Layer, Layers, Settings};

impl Registry {
    /// The thread pool of that name.
    pub fn get(&self, name: &str) -> Option<Pool> {
        self.fetch(name)
    }

    /// Every thread pool, in order of name.
    pub fn pools(&self) -> Vec<Pool> {
        let contents = self.shared.contents.lock();
        contents
            .members
            .values()
            .filter_map(Entry::handle)
            .collect()
    }

    /// Takes a pool out of the registry. It keeps its settings, and runs for as long as a clone of
    /// it is held. Its entry in the document does not bring it back.
    pub fn remove(&self, name: &str) -> Option<Pool> {
        self.take_out(name, |it| it.kind == Kind::Threads)?.handle()
    }

    /// Builds a pool whose values lie above the document's `[defaults]` and below its entry. The
    /// document need not declare it. If it does, this completes and returns that same pool.
    ///
    /// ```no_run
    /// use livepool::{Pool, Registry};
    ///
    /// let registry = Registry::open("livepool.toml")?;
    /// let reports = registry.pool(Pool::builder("reports").core_size(4).max_size(4))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If code has already described a live pool of that name, the settings are invalid, or the
    /// builder has hooks and the declared pool has already been used.
    pub fn pool(&self, builder: Builder) -> Result<Pool, RegisterError> {
        self.build(builder)
    }

    /// Adopts a pool, and applies the document to it. It takes the place of a terminated pool of
    /// the same name.
    ///
    /// # Errors
    /// If a live pool has that name, even one that the document declared; if the pool is in another
    /// registry; or if the document would make its settings invalid.
    pub fn register(&self, pool: Pool) -> Result<(), RegisterError> {
        Verdicts::settle(None, |it| self.try_to_register(&pool, it))?.finish();
        Ok(())
    }

    fn try_to_register(
        &self,
        pool: &Pool,
        verdicts: &mut Verdicts,
    ) -> Result<Committed, RegisterError> {
        let name = pool.name();
        let mut contents = self.shared.contents.lock();
        let document = contents.layers_of_newcomer(name, Kind::Threads, &Layer::default())?;
        let mut revision = pool.layered().revise(verdicts, |layers, _| {
            (layers.defaults, layers.entry) = (document.defaults, document.entry);
            Ok::<_, InvalidSettings>(())
        })?;
        if !revision.report_to(self.listener(name)) {
            return Err(RegisterError::AlreadyRegistered(name.to_owned()));
        }
        let committed = revision.commit(|_| {});
        let _replaced = self.insert(&mut contents, entry(pool.clone()));
        drop(contents);
        Ok(committed)
    }
}

fn entry(pool: Pool) -> Entry {
    Entry::new(Kind::Threads, Arc::clone(pool.layered()), pool)
}

impl Blueprint for Builder {
    type Handle = Pool;

    fn describe(&self) -> Result<(String, Layers), InvalidSettings> {
        Ok((self.name.clone(), self.check()?.0))
    }

    fn validator(&self) -> Option<&Validator> {
        self.validator.as_ref()
    }

    fn complete(&mut self, pool: &Pool) -> bool {
        pool.take_hooks_from(self)
    }

    fn build(self, layers: Layers, settings: Settings, listener: Listener) -> Entry {
        entry(self.build_with(layers, settings, Some(listener)))
    }
}
