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
        self.read(|it| it.member.observe())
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
