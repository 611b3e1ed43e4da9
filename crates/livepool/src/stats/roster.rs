//! The counters of a pool's workers, past and present.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Stats;
use super::histogram::{Counter, LiveHistogram};
use crate::sync::Mutex;

#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tally {
    pub(super) completed: Counter,
    pub(super) panicked: Counter,
    pub(super) wait_time: LiveHistogram,
    pub(super) run_time: LiveHistogram,
}

impl Tally {
    fn add_to(&self, stats: &mut Stats) {
        // In the reverse of the order written, so that neither gets ahead of `completed`.
        self.wait_time.add_to(&mut stats.wait_time);
        self.run_time.add_to(&mut stats.run_time);
        stats.panicked += self.panicked.get();
        stats.completed += self.completed.get();
    }
}

/// A worker takes this lock only to start and to leave, and a reader only to copy the list.
#[derive(Default)]
pub(crate) struct Roster(Mutex<Members>);

#[derive(Default)]
struct Members {
    present: BTreeMap<u64, Arc<Tally>>,
    past: Stats,
}

impl Roster {
    pub(crate) fn join(&self, worker: u64) -> Arc<Tally> {
        let tally = Arc::<Tally>::default();
        self.0.lock().present.insert(worker, Arc::clone(&tally));
        tally
    }

    pub(crate) fn leave(&self, worker: u64) {
        let mut members = self.0.lock();
        if let Some(tally) = members.present.remove(&worker) {
            tally.add_to(&mut members.past);
        }
    }

    /// Statistics with only the workers' part filled in.
    pub(crate) fn total(&self) -> Stats {
        let (mut stats, present) = {
            let members = self.0.lock();
            let present: Vec<_> = members.present.values().cloned().collect();
            (members.past.clone(), present)
        };
        present.iter().for_each(|tally| tally.add_to(&mut stats));
        stats
    }
}
