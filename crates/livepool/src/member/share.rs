//! A member's share of its `fleet_max_size`.
//!
//! A member knows nothing of shares: it is given settings whose `max_size` is no more than its share.
//! The settings as they were made are kept here, and readers get those.

use super::{Member, Observation};
use crate::settings::{Settings, UNKNOWN_SIZE};
use crate::sync::Mutex;

/// Asks the console's reporter for an early report. It is never user code.
pub(crate) type Ask = Box<dyn Fn() + Send + Sync>;

/// Its lock comes after that of the layers, and before any of the member's.
#[derive(Default)]
pub(crate) struct Share(Mutex<State>);

#[derive(Default)]
struct State {
    /// This is `None` while no console divides the budget.
    ask: Option<Ask>,
    /// This is `None` while the member has no budget.
    budgeted: Option<Box<Budgeted>>,
}

#[derive(Clone)]
pub(crate) struct Budgeted {
    pub(crate) settings: Settings,
    /// What the console has granted, or what the member may have until it does.
    amount: usize,
    #[cfg_attr(not(feature = "console"), allow(dead_code))]
    pub(crate) is_granted: bool,
}

impl Budgeted {
    /// The ceiling that is in force.
    pub(crate) fn share(&self) -> usize {
        let budget = self.settings.fleet_max_size.unwrap_or(usize::MAX);
        self.amount.clamp(self.settings.least_share(), budget)
    }

    fn put_in_force(&self, member: &dyn Member) -> Settings {
        let mut settings = self.settings.clone();
        // A share is only a ceiling, so it must not become the size of a pool that may be smaller.
        if settings.max_size != UNKNOWN_SIZE {
            settings.max_size = settings.max_size.min(self.share());
        }
        settings.set(settings.floor_of(settings.floor().min(settings.max_size)));
        member.apply(settings)
    }
}

impl Share {
    /// As [`Member::apply`].
    pub(super) fn apply(&self, member: &dyn Member, settings: Settings) -> Settings {
        let state = &mut *self.0.lock();
        let old = state.budgeted.take();
        let replaced = if let Some(budget) = settings.fleet_max_size {
            let (amount, is_granted) = match (&old, &state.ask) {
                (_, None) => (budget, false),
                // A larger budget must not bring back more than the console has last heard of.
                (Some(old), _) => (old.amount.min(old.share()), old.is_granted),
                // A member that is at work when it gets a budget keeps what it has for now.
                (None, Some(ask)) => {
                    ask();
                    (member.held(), false)
                }
            };
            let new = Budgeted {
                settings,
                amount,
                is_granted,
            };
            state.budgeted.insert(new.into()).put_in_force(member)
        } else {
            member.apply(settings)
        };
        old.map_or(replaced, |it| it.settings)
    }

    pub(super) fn settings(&self, member: &dyn Member) -> Settings {
        let state = self.0.lock();
        (state.budgeted.as_ref()).map_or_else(|| member.settings(), |it| it.settings.clone())
    }

    /// Returns `None` unless the member has a budget.
    pub(crate) fn budgeted(&self) -> Option<Budgeted> {
        self.0.lock().budgeted.as_deref().cloned()
    }

    pub(super) fn observe(&self, member: &dyn Member) -> Observation {
        let mut observation = member.observe();
        if observation.settings.fleet_max_size.is_some()
            && let Some(budgeted) = self.budgeted()
        {
            (observation.share, observation.settings) = (Some(budgeted.share()), budgeted.settings);
        }
        observation
    }

    #[cfg_attr(not(feature = "config"), allow(dead_code))]
    pub(super) fn warning(&self) -> Option<String> {
        let state = self.0.lock();
        let budget = state.budgeted.as_ref()?.settings.fleet_max_size?;
        state.ask.is_none().then(|| {
            format!("no console divides fleet_max_size {budget}, so it bounds only this instance")
        })
    }

    /// From now on, the member has only its floor until the console grants it more.
    #[cfg(feature = "console")]
    pub(super) fn leave_to_console(&self, member: &dyn Member, ask: Ask) {
        let state = &mut *self.0.lock();
        if let Some(budgeted) = &mut state.budgeted {
            (budgeted.amount, budgeted.is_granted) = (0, false);
            budgeted.put_in_force(member);
            ask();
        }
        state.ask = Some(ask);
    }

    /// Returns true if the ceiling has moved, and the member needs a follow-up.
    #[cfg(feature = "console")]
    pub(super) fn grant(&self, member: &dyn Member, amount: usize) -> bool {
        let Some(budgeted) = &mut self.0.lock().budgeted else {
            return false;
        };
        let before = budgeted.share();
        (budgeted.amount, budgeted.is_granted) = (amount, true);
        let has_moved = budgeted.share() != before;
        if has_moved {
            budgeted.put_in_force(member);
        }
        has_moved
    }
}
