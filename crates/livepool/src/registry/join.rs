//! How a member of any kind joins a registry, and how the program gets it back.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::{Contents, Entry, Interest, Registry};
use crate::config::{ConfigError, MAX_POOLS, Quoted};
use crate::member::{Committed, Layered, Listener, State, Validator, Verdicts};
use crate::settings::{InvalidSettings, Kind, Layer, Layers, Settings};

/// A builder of a kind that a document can make without the program.
pub(super) trait Blueprint {
    type Handle: Any + Clone + Send + Sync;

    /// Returns the member's name, and its layers as the builder alone has them.
    fn describe(&self) -> Result<(String, Layers), InvalidSettings>;

    fn validator(&self) -> Option<&Validator>;

    /// Gives a member that the document has made the builder's hooks. False if it is too late for that.
    fn complete(&mut self, _: &Self::Handle) -> bool {
        true
    }

    fn build(self, layers: Layers, settings: Settings, listener: Listener) -> Entry;
}

impl Registry {
    /// Takes a member of any kind out of the registry, and returns whether there was one. A pool or
    /// a limit goes on as after [`remove`](Self::remove), and an external pool is no longer watched.
    pub fn detach(&self, name: &str) -> bool {
        self.take_out(name, |_| true).is_some()
    }

    pub(super) fn take_out(&self, name: &str, is_meant: fn(&Entry) -> bool) -> Option<Entry> {
        let mut contents = self.shared.contents.lock();
        contents.members.get(name).filter(|it| is_meant(it))?;
        self.evict(&mut contents, name)
    }

    /// Returns the entry, to be dropped once the lock is released.
    pub(super) fn evict(&self, contents: &mut Contents, name: &str) -> Option<Entry> {
        let entry = contents.members.remove(name)?;
        entry.layered.stop_reporting();
        self.shared.monitor.forget(name);
        Some(entry)
    }

    pub(super) fn fetch<H: Any + Clone>(&self, name: &str) -> Option<H> {
        let mut contents = self.shared.contents.lock();
        let entry = contents.members.get_mut(name)?;
        let handle = entry.handle()?;
        entry.interest = entry.interest.max(Interest::Fetched);
        Some(handle)
    }

    /// Builds a member, or completes and returns the one that the document has declared.
    pub(super) fn build<B: Blueprint>(&self, builder: B) -> Result<B::Handle, RegisterError> {
        let (name, own) = builder.describe()?;
        let mut builder = Some(builder);
        let attempt = |it: &mut Verdicts| self.try_to_build(&name, &own, &mut builder, it);
        let (handle, committed) = Verdicts::settle(None, attempt)?;
        committed.map(Committed::finish);
        Ok(handle)
    }

    /// Takes the builder only if it makes a new member. `own` is what the builder describes.
    fn try_to_build<B: Blueprint>(
        &self,
        name: &str,
        own: &Layers,
        unused: &mut Option<B>,
        verdicts: &mut Verdicts,
    ) -> Result<(B::Handle, Option<Committed>), RegisterError> {
        const UNUSED: &str = "no attempt follows one that has built the member";
        let builder = unused.as_mut().expect(UNUSED);
        let mut contents = self.shared.contents.lock();

        let members = &mut contents.members;
        if let Some(entry) = members.get_mut(name).filter(|it| it.awaits_code())
            && let Some(handle) = entry.handle()
        {
            let layered = Arc::clone(&entry.layered);
            let mut revision = layered.revise(verdicts, |layers, _| {
                layers.code = own.code.clone();
                Ok::<_, InvalidSettings>(())
            })?;
            if let Some(validator) = builder.validator() {
                revision.check_with(validator, verdicts)?;
            }
            if !builder.complete(&handle) {
                return Err(RegisterError::AlreadyUsed(name.to_owned()));
            }
            revision.validate_with(builder.validator().cloned());
            entry.interest = Interest::Described;
            return Ok((handle, Some(revision.commit(|_| {}))));
        }

        let layers = contents.layers_of_newcomer(name, own.kind, &own.code)?;
        let settings = layers.resolve()?;
        if let Some(validator) = builder.validator() {
            verdicts.on_newcomer(validator, &settings)?;
        }
        let builder = unused.take().expect(UNUSED);
        let entry = builder.build(layers, settings, self.listener(name));
        let handle = entry.handle().expect("a builder makes its own kind");
        let _replaced = self.insert(&mut contents, entry);
        drop(contents);
        Ok((handle, None))
    }
}

impl Entry {
    /// An entry that the program has described.
    pub(super) fn new(kind: Kind, layered: Arc<Layered>, handle: impl Any + Send + Sync) -> Self {
        Self {
            kind,
            layered,
            handle: Box::new(handle),
            interest: Interest::Described,
        }
    }

    pub(super) fn handle<H: Any + Clone>(&self) -> Option<H> {
        self.handle.downcast_ref().cloned()
    }

    fn awaits_code(&self) -> bool {
        self.interest != Interest::Described && self.layered.member.state() == State::Running
    }
}

impl Contents {
    /// Checks that a member may join under that name, and returns the layers that it would have.
    pub(super) fn layers_of_newcomer(
        &self,
        name: &str,
        kind: Kind,
        code: &Layer,
    ) -> Result<Layers, RegisterError> {
        if let Some(other) = self.document.kind_of(name).filter(|it| *it != kind) {
            return Err(RegisterError::OtherKind(name.to_owned(), other));
        }
        match self.members.get(name).map(|it| it.layered.member.state()) {
            Some(State::Terminated) => {}
            Some(_) => return Err(RegisterError::NameTaken(name.to_owned())),
            None if self.members.len() >= MAX_POOLS => return Err(RegisterError::TooManyPools),
            None => {}
        }
        Ok(Layers {
            code: code.clone(),
            ..self.document.layers(name, kind)
        })
    }
}

/// Why a pool or a limit could not join a registry. Nothing was changed.
///
/// Needs the feature `config`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegisterError {
    /// The registry has something of this name, of any kind, that has not terminated.
    NameTaken(String),
    /// The pool of this name is in a registry already.
    AlreadyRegistered(String),
    /// The declared pool of this name has been used, so it is too late to give it hooks.
    AlreadyUsed(String),
    /// The document declares this name as another kind, which is given.
    OtherKind(String, Kind),
    /// The registry holds 10,000 pools.
    TooManyPools,
    /// The pool's settings are invalid, alone or with the document's.
    Invalid(InvalidSettings),
    /// The document gives an external pool a size that it cannot have.
    Document(ConfigError),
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
                write!(
                    f,
                    "the name {} is in use in the registry already",
                    Quoted(name)
                )
            }
            Self::AlreadyRegistered(name) => {
                write!(f, "pool {} is already in a registry", Quoted(name))
            }
            Self::AlreadyUsed(name) => write!(
                f,
                "pool {} has already been used; give it hooks before its first task",
                Quoted(name)
            ),
            Self::OtherKind(name, kind) => write!(
                f,
                "the document declares {} under {}, as {}",
                Quoted(name),
                kind.table(),
                kind.any()
            ),
            Self::TooManyPools => write!(f, "the registry is at its limit of {MAX_POOLS} pools"),
            Self::Invalid(invalid) => invalid.fmt(f),
            Self::Document(error) => error.fmt(f),
        }
    }
}

impl Error for RegisterError {}
