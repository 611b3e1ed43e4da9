//! A member together with the layers that its settings come from.
//!
//! Code, documents, operators and the end of an override all change a member in the same three
//! steps: [`Layered::revise`] edits the layers and validates them, [`Revision::commit`] applies the
//! result, and [`Committed::finish`] runs user code once every lock is released. The
//! program's validator is user code too, so `revise` only looks up what it has said (`validator.rs`).
//!
//! The layers go with the member and not with its registry, because a pool can be updated before it
//! is registered and after it is removed. Their lock comes before any of the member's.

use std::sync::{Arc, Weak};

use super::share::Share;
use super::turn::Updaters;
use super::validator::{Validator, Verdicts};
use super::{Member, Observation};
use crate::events;
use crate::settings::{Change, InvalidSettings, Layers, Setting, Settings};
use crate::sync::{Mutex, MutexGuard, now};

/// Hears of each change that is made without the registry, in order. It is never user code.
pub(crate) type Listener = Box<dyn Fn(&Change, Cause) + Send + Sync>;

pub(crate) enum Cause {
    Update,
    #[cfg(feature = "admin")]
    Expiry,
}

pub(crate) struct Layered {
    pub(crate) member: Arc<dyn Member>,
    #[cfg_attr(not(feature = "admin"), allow(dead_code))]
    this: Weak<Self>,
    updaters: Arc<Updaters>,
    current: Mutex<Current>,
    pub(super) share: Share,
}

struct Current {
    description: Description,
    listener: Option<Listener>,
    /// It has accepted the settings in force.
    validator: Option<Validator>,
    /// Why a temporary override has stayed past its end. The next change clears it.
    #[cfg_attr(not(feature = "config"), allow(dead_code))]
    overstay: Option<InvalidSettings>,
}

/// Where each of a member's settings comes from.
#[derive(Clone)]
pub(crate) struct Description {
    pub(crate) layers: Layers,
    /// Counts, from 1, the changes to the settings or the overrides.
    pub(crate) version: u64,
    /// A random number, since another member of this name, as after a restart, counts from 1 too.
    #[cfg(feature = "admin")]
    pub(crate) incarnation: u32,
}

impl Layered {
    /// `member` must have the settings that `layers` resolve to, and `validator` have accepted them.
    pub(crate) fn new(
        member: Arc<dyn Member>,
        layers: Layers,
        listener: Option<Listener>,
        validator: Option<Validator>,
    ) -> Arc<Self> {
        let description = Description {
            layers,
            version: 1,
            #[cfg(feature = "admin")]
            incarnation: std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
                as u32,
        };
        let (settings, share) = (member.settings(), Share::default());
        if settings.fleet_max_size.is_some() {
            share.apply(&*member, settings);
        }
        Arc::new_cyclic(|this| Self {
            member,
            this: Weak::clone(this),
            updaters: Arc::default(),
            current: Mutex::new(Current {
                description,
                listener,
                validator,
                overstay: None,
            }),
            share,
        })
    }

    /// The settings as they were made, whatever share of a fleet's budget the member has.
    pub(crate) fn settings(&self) -> Settings {
        self.share.settings(&*self.member)
    }

    #[cfg_attr(not(feature = "config"), allow(dead_code))]
    pub(crate) fn observe(&self) -> Observation {
        self.share.observe(&*self.member)
    }

    /// The caller gives the member a follow-up, once it holds no lock.
    #[cfg(feature = "console")]
    pub(crate) fn leave_budget_to_console(&self, ask: super::share::Ask) {
        self.share.leave_to_console(&*self.member, ask);
    }

    /// Overrides the settings that `edit` changes. See [`Pool::update`](crate::Pool::update).
    pub(crate) fn update(
        &self,
        edit: impl FnOnce(&mut Settings),
    ) -> Result<Change, InvalidSettings> {
        let turn = self.updaters.take_turn();
        let before = self.settings();
        let mut edited = before.clone();
        edit(&mut edited);
        edited.validate()?;

        let committed = Verdicts::settle(None, |verdicts| {
            let revision = self.revise(verdicts, |layers, _| {
                let edits = before.differences(&edited).map(|(_, new)| new);
                let yielding = size_that_yields(&before, &edited, &layers.merge());
                layers.override_with(edits.chain(yielding), None)
            });
            revision.map(|it| it.commit_and_tell(Cause::Update))
        })?;
        drop(turn);
        Ok(committed.finish())
    }

    /// Prepares a change to the layers, and keeps other changes out until it is committed or
    /// dropped. `edit` also gets the member as it is.
    pub(crate) fn revise<E: From<InvalidSettings>>(
        &self,
        verdicts: &mut Verdicts,
        edit: impl FnOnce(&mut Layers, &Description) -> Result<(), E>,
    ) -> Result<Revision<'_>, E> {
        let current = self.current.lock();
        let mut layers = current.description.layers.clone();
        edit(&mut layers, &current.description)?;
        Ok(Revision {
            target: self,
            settings: self.resolve(&current, &layers, verdicts)?,
            current,
            layers,
            overstay: None,
        })
    }

    /// Returns the settings that `layers` come to, if they are valid and the validator accepts them.
    fn resolve(
        &self,
        current: &Current,
        layers: &Layers,
        verdicts: &mut Verdicts,
    ) -> Result<Settings, InvalidSettings> {
        let settings = layers.resolve()?;
        if let Some(validator) = &current.validator
            && settings != current.description.layers.merge()
        {
            verdicts.on(validator, &settings, Some(&self.updaters))?;
        }
        Ok(settings)
    }

    #[cfg(feature = "config")]
    pub(crate) fn warnings(&self) -> Vec<String> {
        let overstay = self.current.lock().overstay.clone();
        let mut warnings = self.settings().warnings();
        warnings.extend(self.member.warnings());
        warnings.extend(self.share.warning());
        warnings.extend(overstay.map(|it| {
            format!("a temporary override has stayed for good, since its end was refused: {it}")
        }));
        warnings
    }

    /// Drops the listener, as the member leaves its registry.
    #[cfg(feature = "config")]
    pub(crate) fn stop_reporting(&self) {
        self.current.lock().listener = None;
    }

    #[cfg(any(feature = "admin", feature = "console"))]
    pub(super) fn describe(&self) -> Description {
        self.current.lock().description.clone()
    }
}

/// A reload during a valid edit of one size may have moved the other into its way.
fn size_that_yields(before: &Settings, edited: &Settings, now: &Settings) -> Option<Setting> {
    let (floor, max) = (edited.floor(), edited.max_size);
    match (floor != before.floor(), max != before.max_size) {
        (true, false) if now.max_size < floor => Some(Setting::MaxSize(floor)),
        (false, true) if now.floor() > max => Some(now.floor_of(max)),
        _ => None,
    }
}

/// Valid settings that are ready to be applied.
pub(crate) struct Revision<'a> {
    target: &'a Layered,
    current: MutexGuard<'a, Current>,
    layers: Layers,
    settings: Settings,
    overstay: Option<InvalidSettings>,
}

impl Revision<'_> {
    #[cfg(feature = "admin")]
    pub(crate) fn change(&self) -> Change {
        let before = &self.current.description.layers;
        Change::between((&before.merge(), before), (&self.settings, &self.layers))
    }

    /// The layers as they would be, with the version as it is.
    #[cfg(feature = "admin")]
    pub(crate) fn description(&self) -> Description {
        Description {
            layers: self.layers.clone(),
            ..self.current.description
        }
    }

    /// Gives the member to a registry. False if it has one already.
    #[cfg(feature = "config")]
    pub(crate) fn report_to(&mut self, listener: Listener) -> bool {
        let is_free = self.current.listener.is_none();
        self.current.listener.get_or_insert(listener);
        is_free
    }

    /// Checks the settings with a validator that the member is about to get.
    #[cfg(feature = "config")]
    pub(crate) fn check_with(
        &self,
        validator: &Validator,
        verdicts: &mut Verdicts,
    ) -> Result<(), InvalidSettings> {
        verdicts.on(validator, &self.settings, Some(&self.target.updaters))
    }

    /// Gives a member that a document has made its validator, which has accepted these settings.
    #[cfg(feature = "config")]
    pub(crate) fn validate_with(&mut self, validator: Option<Validator>) {
        self.current.validator = validator;
    }

    fn commit_and_tell(self, cause: Cause) -> Committed {
        self.commit_with(|current, change| {
            if let Some(listener) = &current.listener {
                listener(change, cause);
            }
        })
    }

    /// Applies the settings, and calls `record` before any later change, unless nothing changed.
    #[cfg(feature = "config")]
    pub(crate) fn commit(self, record: impl FnOnce(&Change)) -> Committed {
        self.commit_with(|_, change| record(change))
    }

    fn commit_with(mut self, record: impl FnOnce(&Current, &Change)) -> Committed {
        self.current.overstay = self.overstay;
        let Description {
            layers, version, ..
        } = &mut self.current.description;
        let old_layers = std::mem::replace(layers, self.layers);
        let old = (self.target.share).apply(&*self.target.member, self.settings.clone());
        let change = Change::between((&old, &old_layers), (&self.settings, layers));
        if !change.is_empty() || old_layers.overrides != layers.overrides {
            *version += 1;
        }
        #[cfg(feature = "admin")]
        if let Some(time) = layers.overrides.first_expiry() {
            self.target.expire_at(time);
        }
        if !change.is_empty() {
            record(&self.current, &change);
        }
        Committed {
            member: Arc::clone(&self.target.member),
            change,
            #[cfg(feature = "admin")]
            version: self.current.description.version,
            _replaced: (old_layers, old),
        }
    }
}

/// The part of a change that runs user code, and so waits until every lock is released.
#[must_use]
pub(crate) struct Committed {
    member: Arc<dyn Member>,
    change: Change,
    #[cfg(feature = "admin")]
    pub(crate) version: u64,
    /// May hold the last reference to a rejection handler.
    _replaced: (Layers, Settings),
}

impl Committed {
    pub(crate) fn finish(self) -> Change {
        Self::finish_all(std::slice::from_ref(&self));
        self.change
    }

    /// Every follow-up starts before any is waited for, so that a slow one holds up no other.
    pub(crate) fn finish_all(commits: &[Self]) {
        let changed = commits.iter().filter(|it| !it.change.is_empty());
        for it in changed.clone() {
            events::changed(it.member.name(), &it.change);
            Arc::clone(&it.member).follow_up();
        }
        let began = now();
        changed.for_each(|it| it.member.await_follow_up(began));
    }
}

/// Temporary overrides end even after the member has left its registry.
#[cfg(feature = "admin")]
mod expiry {
    use std::sync::{Arc, Weak};
    use std::thread;

    use super::{Cause, Committed, Layered, Revision, Verdicts};
    use crate::events;
    use crate::member::State;
    use crate::settings::InvalidSettings;
    use crate::sync::{Nanos, now};
    use crate::task::drop_elsewhere;
    use crate::timer::{Client, Timer};

    const RETRY_AFTER: Nanos = 100_000_000;

    impl Layered {
        /// The timer keeps only a client's earliest request, and each commit makes the next.
        pub(super) fn expire_at(&self, time: Nanos) {
            Timer::of_process().request(Weak::clone(&self.this) as _, time);
        }

        /// False if the operating system refuses the thread that ends overrides.
        pub(crate) fn can_expire() -> bool {
            Timer::of_process().start()
        }

        fn expire_overrides(&self) {
            let (committed, outcome) = Verdicts::settle(None, |it| self.try_to_expire(it));
            committed.map(Committed::finish);
            if let Err(invalid) = outcome {
                events::override_kept(self.member.name(), &invalid);
            }
        }

        /// Also returns why an override has stayed, if one has.
        fn try_to_expire(
            &self,
            verdicts: &mut Verdicts,
        ) -> (Option<Committed>, Result<(), InvalidSettings>) {
            let current = self.current.lock();
            let mut layers = current.description.layers.clone();
            let outcome = layers.expire(now(), |it| self.resolve(&current, it, verdicts));
            let settings = self.resolve(&current, &layers, verdicts).ok();
            let revision = settings.filter(|_| !verdicts.are_pending());
            let revision = revision.map(|settings| Revision {
                target: self,
                current,
                layers,
                settings,
                overstay: outcome.clone().err(),
            });
            (
                revision.map(|it| it.commit_and_tell(Cause::Expiry)),
                outcome,
            )
        }
    }

    impl Client for Layered {
        /// A change runs user code, so it gets a thread of its own.
        fn on_time(self: Arc<Self>) {
            if self.member.state() == State::Running {
                let (this, thread) = (Arc::clone(&self), thread::Builder::new());
                let thread = thread.name("livepool-maint".into());
                if thread.spawn(move || this.expire_overrides()).is_err() {
                    self.expire_at(now() + RETRY_AFTER);
                }
            }
            drop_elsewhere(self);
        }
    }
}
