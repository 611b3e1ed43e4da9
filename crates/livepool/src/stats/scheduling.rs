//! What the operating system's scheduler says of a pool's threads. Only Linux says anything.

use std::time::Duration;

use crate::sync::Mutex;

/// Under this many seconds of busy time, the scheduler's ticks are too coarse.
const LEAST_EVIDENCE: f64 = 0.05;

/// Seconds that some of the workers have spent with a task, on a CPU, and waiting for one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scheduling {
    pub(crate) busy: f64,
    pub(crate) on_cpu: f64,
    pub(crate) waiting: f64,
}

impl Scheduling {
    pub(crate) fn add(&mut self, more: Self) {
        self.busy += more.busy;
        self.on_cpu += more.on_cpu;
        self.waiting += more.waiting;
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            busy: self.busy - earlier.busy,
            on_cpu: self.on_cpu - earlier.on_cpu,
            waiting: self.waiting - earlier.waiting,
        }
    }

    /// The share of busy time that went on waiting for a CPU. Zero if it is not known.
    pub(crate) fn waiting_share(self) -> f64 {
        (self.waiting / self.busy.max(LEAST_EVIDENCE)).min(1.0)
    }

    /// The share of a CPU that a task would take if it never had to wait for one.
    pub(crate) fn cpu_share(self) -> Option<f64> {
        let share = self.on_cpu / (self.busy - self.waiting).max(self.on_cpu).max(1e-9);
        (self.busy >= LEAST_EVIDENCE).then_some(share.max(1e-9))
    }
}

/// One worker's thread, and what had been read of it last time.
#[derive(Default)]
pub(super) struct ThreadClock {
    thread: Option<i32>,
    last: Mutex<Option<Scheduling>>,
}

impl ThreadClock {
    pub(super) fn of_this_thread() -> Self {
        #[cfg(all(target_os = "linux", not(any(livepool_loom, livepool_portable))))]
        let thread = Some(rustix::thread::gettid().as_raw_nonzero().get());
        #[cfg(any(not(target_os = "linux"), livepool_loom, livepool_portable))]
        let thread = None;
        let last = Mutex::default();
        Self { thread, last }
    }

    /// Returns what the thread has done since the last call. `busy` is its tasks' total run time so
    /// far.
    pub(super) fn lap(&self, busy: Duration) -> Option<Scheduling> {
        let text =
            std::fs::read_to_string(format!("/proc/self/task/{}/schedstat", self.thread?)).ok()?;
        let mut seconds = text
            .split(' ')
            .map(|it| Some(it.parse::<u64>().ok()? as f64 / 1e9));
        let totals = Scheduling {
            busy: busy.as_secs_f64(),
            on_cpu: seconds.next()??,
            waiting: seconds.next()??,
        };
        // The first reading is only a baseline, since a custom spawner's thread may have done other
        // work before. Some kernels report only zeros.
        let lap = totals.since(self.last.lock().replace(totals)?);
        (lap.busy > 0.0 && totals.on_cpu > 0.0).then_some(lap)
    }
}
