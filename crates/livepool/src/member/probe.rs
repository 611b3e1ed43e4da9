//! Looking at a member without owning it.

use std::sync::{Arc, Weak};

use super::Observation;
use super::layered::Layered;
use crate::stats::Scheduling;
use crate::task::drop_elsewhere;

/// Unlike a clone of a pool, it never puts off the shutdown that the last drop brings. Each method
/// gives `None` once the member is gone.
pub(crate) struct Probe(Weak<Layered>);

impl Probe {
    pub(crate) fn of(member: &Arc<Layered>) -> Self {
        Self(Arc::downgrade(member))
    }

    pub(crate) fn observe(&self) -> Option<Observation> {
        self.read(Layered::observe)
    }

    pub(crate) fn scheduling(&self) -> Option<Scheduling> {
        self.read(|it| it.member.scheduling())
    }

    #[cfg(any(feature = "admin", feature = "console"))]
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.read(Layered::warnings).unwrap_or_default()
    }

    #[cfg(any(feature = "admin", feature = "console"))]
    pub(crate) fn describe(&self) -> Option<super::layered::Description> {
        self.read(Layered::describe)
    }

    #[cfg(any(feature = "metrics", feature = "opentelemetry", feature = "prometheus"))]
    pub(crate) fn usual_nice(&self) -> Option<i32> {
        self.read(|it| it.member.usual_nice())
    }

    #[cfg(any(feature = "admin", feature = "console"))]
    pub(crate) fn is_in_trouble(&self) -> bool {
        self.read(|it| !it.member.warnings().is_empty()) == Some(true)
    }

    /// The member's share of its budget, and how much it holds. `None` unless it has a budget.
    #[cfg(feature = "console")]
    pub(crate) fn budgeted(&self) -> Option<(super::Budgeted, usize)> {
        self.read(|it| Some((it.share.budgeted()?, it.member.held())))?
    }

    #[cfg(feature = "console")]
    pub(crate) fn grant(&self, share: usize) {
        self.read(|it| {
            if it.share.grant(&*it.member, share) {
                Arc::clone(&it.member).follow_up();
            }
        });
    }

    #[cfg(feature = "admin")]
    pub(crate) fn workers(&self) -> Vec<crate::stats::WorkerInfo> {
        self.read(|it| it.member.workers()).unwrap_or_default()
    }

    fn read<T>(&self, read: impl FnOnce(&Layered) -> T) -> Option<T> {
        let layered = self.0.upgrade()?;
        let result = read(&layered);
        drop_elsewhere(layered);
        Some(result)
    }
}
