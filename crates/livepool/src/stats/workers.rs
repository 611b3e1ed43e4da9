//! The counters of a pool's workers, past and present.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::histogram::{Counter, LiveHistogram};
use super::scheduling::ThreadClock;
use super::{Activity, Scheduling, Stats, WorkerInfo};
use crate::sync::{Mutex, Nanos, now};

/// Reading a thread's scheduler statistics takes microseconds, so only this many threads are
/// sampled.
const THREADS_CLOCKED: usize = 4;

#[derive(Default)]
#[repr(align(128))]
pub(crate) struct WorkerStats {
    thread_name: String,
    pub(crate) activity: Activity,
    pub(super) completed: Counter,
    pub(super) failed: Counter,
    pub(super) panicked: Counter,
    pub(super) wait_time: LiveHistogram,
    pub(super) run_time: LiveHistogram,
    /// The nanoseconds spent in tasks and polls. A future's polls show in `run_time` only at its end.
    pub(super) busy: Counter,
    clock: ThreadClock,
}

/// The few totals that sizing needs, which are far cheaper to read than all the statistics.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) at: Nanos,
    pub(crate) completed: u64,
    /// Those of them that failed or panicked.
    pub(crate) unsuccessful: u64,
    pub(crate) run_time: Duration,
    /// The time spent in tasks, those that have not ended included.
    pub(crate) busy_time: Duration,
    /// Running tasks that have submitted to their own pool.
    pub(crate) parents: usize,
    /// For how many seconds each running task has run.
    pub(crate) ages: Vec<f64>,
}

impl WorkerStats {
    /// Returns the run time of the worker's completed tasks, and all the time that it has been busy.
    fn times(&self, now: Nanos) -> (Duration, Duration) {
        // Read again if a task ended in between, which would otherwise be missed.
        let mut times = Default::default();
        for _ in 0..3 {
            let (began, ended) = (self.activity.began(), self.run_time.sum());
            let running = began.map_or(0, |it| now.saturating_sub(it.time()));
            times = (ended, Duration::from_nanos(self.busy.get() + running));
            if self.activity.began() == began {
                break;
            }
        }
        times
    }

    fn add_to(&self, stats: &mut Stats) {
        // These are read in the reverse of the order in which they are written, so none gets ahead
        // of `completed`.
        self.wait_time.add_to(&mut stats.wait_time);
        self.run_time.add_to(&mut stats.run_time);
        stats.run_timeouts += self.activity.overruns();
        stats.panicked += self.panicked.get();
        stats.failed += self.failed.get();
        stats.completed += self.completed.get();
    }
}

/// A worker takes this lock only to start and to leave, and a reader only to copy the list.
#[derive(Default)]
pub(crate) struct WorkerSet(Mutex<Members>);

#[derive(Default)]
struct Members {
    present: BTreeMap<u64, Arc<WorkerStats>>,
    past: Stats,
    past_busy: Duration,
    scheduling: Scheduling,
}

impl WorkerSet {
    pub(crate) fn join(&self, worker: u64, thread_name: String) -> Arc<WorkerStats> {
        let mut counters = Arc::<WorkerStats>::default();
        let own = Arc::get_mut(&mut counters).expect("just made");
        (own.thread_name, own.clock) = (thread_name, ThreadClock::of_this_thread());
        self.0.lock().present.insert(worker, Arc::clone(&counters));
        counters
    }

    pub(crate) fn leave(&self, worker: u64) {
        let mut members = self.0.lock();
        if let Some(counters) = members.present.remove(&worker) {
            counters.add_to(&mut members.past);
            members.past_busy += Duration::from_nanos(counters.busy.get());
        }
    }

    pub(crate) fn present(&self) -> Vec<Arc<WorkerStats>> {
        self.0.lock().present.values().cloned().collect()
    }

    pub(crate) fn workers(&self) -> Vec<WorkerInfo> {
        let describe = |counters: Arc<WorkerStats>| WorkerInfo {
            thread_name: counters.thread_name.clone(),
            task: counters.activity.task(),
        };
        self.present().into_iter().map(describe).collect()
    }

    pub(crate) fn running(&self) -> Vec<super::RunningTask> {
        let present = self.present().into_iter();
        present
            .filter_map(|counters| counters.activity.task())
            .collect()
    }

    pub(crate) fn progress(&self) -> Progress {
        let members = self.0.lock();
        let (past, present) = (
            &members.past,
            Vec::from_iter(members.present.values().cloned()),
        );
        let mut progress = Progress {
            completed: past.completed,
            unsuccessful: past.panicked + past.failed,
            run_time: past.run_time.sum(),
            busy_time: members.past_busy,
            ..Progress::default()
        };
        drop(members);
        let now = now();
        progress.at = now;
        for counters in present {
            let age = counters
                .activity
                .began()
                .map(|it| now.saturating_sub(it.time()));
            progress.ages.extend(age.map(|it| it as f64 / 1e9));
            progress.unsuccessful += counters.panicked.get() + counters.failed.get();
            progress.completed += counters.completed.get();
            let (run_time, busy_time) = counters.times(now);
            progress.run_time += run_time;
            progress.busy_time += busy_time;
            progress.parents += usize::from(counters.activity.is_parent());
        }
        progress
    }

    /// Adds what a few busy workers have done since they were last asked, and returns the totals.
    pub(crate) fn scheduling(&self) -> Scheduling {
        let mut busy = self.present();
        busy.retain(|it| it.activity.began().is_some());
        // The oldest workers may be the ones that are stuck, so the sample is spread over all.
        let sample = busy
            .iter()
            .rev()
            .step_by(busy.len().div_ceil(THREADS_CLOCKED).max(1));
        let laps = sample.filter_map(|it| it.clock.lap(it.times(now()).1));
        let laps = Vec::from_iter(laps);
        let mut members = self.0.lock();
        laps.into_iter().for_each(|lap| members.scheduling.add(lap));
        members.scheduling
    }

    /// Statistics with only the workers' part filled in.
    pub(crate) fn total(&self) -> Stats {
        let (mut stats, present) = {
            let members = self.0.lock();
            let present: Vec<_> = members.present.values().cloned().collect();
            (members.past.clone(), present)
        };
        present
            .iter()
            .for_each(|counters| counters.add_to(&mut stats));
        stats
    }
}
