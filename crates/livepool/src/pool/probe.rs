//! Looking at a pool without owning it.

use std::cmp::Reverse;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Pool, Shared, State};
use crate::settings::Settings;
use crate::stats::{RunningTask, Stats};
use crate::sync::{Nanos, now};

const LONGEST_TASKS: usize = 3;

/// Unlike a clone of the pool, it never puts off the shutdown that the last drop brings.
pub(crate) struct Probe(Weak<Shared>);

/// A pool at one moment.
#[derive(Clone)]
pub(crate) struct Observation {
    pub(crate) at: Nanos,
    pub(crate) state: State,
    pub(crate) settings: Settings,
    pub(crate) stats: Stats,
    /// Some task waits for a worker or a key.
    pub(crate) has_work_due: bool,
    /// The few tasks that have been running the longest, the longest first.
    pub(crate) longest: Vec<RunningTask>,
    /// The run time of all tasks, those that are running included. A task that ends during the
    /// reading is missed until the next.
    pub(crate) busy: Duration,
}

impl Pool {
    pub(crate) fn probe(&self) -> Probe {
        Probe(Arc::downgrade(&self.shared))
    }
}

#[cfg(feature = "admin")]
impl Probe {
    pub(crate) fn describe(&self) -> Option<super::Description> {
        self.read(|shared| {
            let provenance = shared.provenance.lock();
            let (layers, version) = (provenance.layers.clone(), provenance.version);
            super::Description { layers, version }
        })
    }

    pub(crate) fn workers(&self) -> Vec<crate::stats::WorkerInfo> {
        self.read(|it| it.roster.workers()).unwrap_or_default()
    }
}

impl Probe {
    pub(crate) fn scheduling(&self) -> Option<crate::stats::Scheduling> {
        self.read(|it| it.roster.scheduling())
    }

    /// The reader serves many pools, so it must not be the one to drop this pool's hooks.
    fn read<T>(&self, read: impl FnOnce(&Shared) -> T) -> Option<T> {
        let shared = self.0.upgrade()?;
        let result = read(&shared);
        shared.release_elsewhere();
        Some(result)
    }

    pub(crate) fn observe(&self) -> Option<Observation> {
        self.read(Observation::of)
    }
}

impl Observation {
    fn of(shared: &Shared) -> Self {
        let (state, stats) = (shared.state(), shared.stats());
        let (mut running, at) = (shared.roster.running(), now());
        let busy = stats.run_time.sum() + running.iter().map(|it| it.running_for).sum();
        running.sort_unstable_by_key(|it| Reverse(it.running_for));
        running.truncate(LONGEST_TASKS);
        running.shrink_to_fit();

        let pool = shared.guarded.lock();
        Self {
            at,
            state,
            settings: pool.settings.clone(),
            stats,
            has_work_due: pool.backlog.has_work_due(),
            longest: running,
            busy,
        }
    }
}
