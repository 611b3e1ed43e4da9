//! Thread pools as members of a registry: how one joins, and how the program gets it back.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::{Contents, Entry, Interest, Registry};
use crate::config::{MAX_POOLS, Quoted};
use crate::member::State;
use crate::pool::{Builder, Pool};
use crate::settings::{InvalidSettings, Layers, Settings};

impl Registry {
    /// The pool of that name.
    pub fn get(&self, name: &str) -> Option<Pool> {
        let mut contents = self.shared.contents.lock();
        let entry = contents.members.get_mut(name)?;
        entry.interest = entry.interest.max(Interest::Fetched);
        entry.pool()
    }

    /// Every pool, in order of name.
    pub fn pools(&self) -> Vec<Pool> {
        let contents = self.shared.contents.lock();
        contents.members.values().filter_map(Entry::pool).collect()
    }

    /// Takes a pool out of the registry. It keeps its settings, and runs for as long as a clone of
    /// it is held. Its entry in the document does not bring it back.
    pub fn remove(&self, name: &str) -> Option<Pool> {
        let mut contents = self.shared.contents.lock();
        let pool = contents.members.get(name)?.pool()?;
        contents.members.remove(name);
        pool.layered().stop_reporting();
        self.shared.monitor.forget(name);
        Some(pool)
    }

    /// Builds a pool whose values lie above the document's `[defaults]` and below its entry. The
    /// document need not declare it. If it does, this completes and returns that same pool.
    ///
    /// # Errors
    /// If code has already described a live pool of that name, the settings are invalid, or the
    /// builder has hooks and the declared pool has already been used.
    pub fn pool(&self, mut builder: Builder) -> Result<Pool, RegisterError> {
        builder.check()?;
        let name = builder.name.clone();
        let mut contents = self.shared.contents.lock();

        let members = &mut contents.members;
        if let Some(entry) = members.get_mut(&name).filter(|it| it.awaits_code())
            && let Some(pool) = entry.pool()
        {
            let revision = pool.layered().revise(|layers, _| {
                layers.code = builder.values.clone();
                Ok::<_, InvalidSettings>(())
            })?;
            if !pool.take_hooks_from(&mut builder) {
                return Err(RegisterError::AlreadyUsed(name));
            }
            entry.interest = Interest::Described;
            let committed = revision.commit(|_| {});
            drop(contents);
            committed.finish();
            return Ok(pool);
        }

        contents.check_vacancy(&name)?;
        let mut layers = contents.document.layers(&name);
        layers.code = builder.values.clone();
        let settings = layers.resolve()?;
        let pool = builder.build_with(layers, settings, Some(self.listener(&name)));
        let _replaced = self.insert(
            &mut contents,
            Entry::of_pool(pool.clone(), Interest::Described),
        );
        drop(contents);
        Ok(pool)
    }

    /// Adopts a pool, and applies the document to it. It takes the place of a terminated pool of
    /// the same name.
    ///
    /// # Errors
    /// If a live pool has that name, even one that the document declared; if the pool is in another
    /// registry; or if the document would make its settings invalid.
    pub fn register(&self, pool: Pool) -> Result<(), RegisterError> {
        let name = pool.name();
        let mut contents = self.shared.contents.lock();
        contents.check_vacancy(name)?;
        let mut revision = pool.layered().revise(|layers, _| {
            let document = contents.document.layers(name);
            (layers.defaults, layers.entry) = (document.defaults, document.entry);
            Ok::<_, InvalidSettings>(())
        })?;
        if !revision.report_to(self.listener(name)) {
            return Err(RegisterError::AlreadyRegistered(name.to_owned()));
        }
        let committed = revision.commit(|_| {});
        let _replaced = self.insert(
            &mut contents,
            Entry::of_pool(pool.clone(), Interest::Described),
        );
        drop(contents);
        committed.finish();
        Ok(())
    }

    /// Makes a pool that so far only the document knows of.
    pub(super) fn declared_pool(&self, name: &str, layers: Layers, settings: Settings) -> Entry {
        let pool = Pool::builder(name).build_with(layers, settings, Some(self.listener(name)));
        Entry::of_pool(pool, Interest::None)
    }
}

impl Entry {
    fn of_pool(pool: Pool, interest: Interest) -> Self {
        Self {
            layered: Arc::clone(pool.layered()),
            handle: Box::new(pool),
            interest,
        }
    }

    fn pool(&self) -> Option<Pool> {
        self.handle.downcast_ref().cloned()
    }

    fn awaits_code(&self) -> bool {
        self.interest != Interest::Described && self.layered.member.state() == State::Running
    }
}

impl Contents {
    fn check_vacancy(&self, name: &str) -> Result<(), RegisterError> {
        match self.members.get(name).map(|it| it.layered.member.state()) {
            Some(State::Terminated) => Ok(()),
            Some(_) => Err(RegisterError::NameTaken(name.to_owned())),
            None if self.members.len() >= MAX_POOLS => Err(RegisterError::TooManyPools),
            None => Ok(()),
        }
    }
}

/// Why a pool could not join a registry. Nothing was changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegisterError {
    /// The registry has a pool of this name that has not terminated.
    NameTaken(String),
    /// The pool of this name is in a registry already.
    AlreadyRegistered(String),
    /// The declared pool of this name has been used, so it is too late to give it hooks.
    AlreadyUsed(String),
    /// The registry holds 10,000 pools.
    TooManyPools,
    /// The pool's settings are invalid, alone or with the document's.
    Invalid(InvalidSettings),
}

impl From<InvalidSettings> for RegisterError {
    fn from(invalid: InvalidSettings) -> Self {
        Self::Invalid(invalid)
    }
}

impl fmt::Display for RegisterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NameTaken(name) => {
                write!(f, "the registry already has a live pool {}", Quoted(name))
            }
            Self::AlreadyRegistered(name) => {
                write!(f, "pool {} is already in a registry", Quoted(name))
            }
            Self::AlreadyUsed(name) => write!(
                f,
                "pool {} has already been used; give it hooks before its first task",
                Quoted(name)
            ),
            Self::TooManyPools => write!(f, "the registry is at its limit of {MAX_POOLS} pools"),
            Self::Invalid(invalid) => invalid.fmt(f),
        }
    }
}

impl Error for RegisterError {}
