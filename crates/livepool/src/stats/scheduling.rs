//! What the operating system's scheduler says of a pool's threads. Only Linux says anything.

use std::fs::read_to_string;
use std::time::Duration;

use crate::sync::Mutex;

/// A thread that has not been read for long counts for only this many seconds, so that its past
/// does not outweigh what the others do now.
const LONGEST_LAP: f64 = 0.03;

/// The time on a CPU of a thread that is running lags by up to this.
const TICK: f64 = 0.004;

/// Seconds that some of the workers have spent in tasks. A wait for a CPU is in neither figure, so
/// their ratio is the tasks' own, however busy the machine is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scheduling {
    pub(crate) on_cpu: f64,
    pub(crate) asleep: f64,
}

impl Scheduling {
    pub(crate) fn add(&mut self, more: Self) {
        self.on_cpu += more.on_cpu;
        self.asleep += more.asleep;
    }

    #[cfg(feature = "config")]
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            on_cpu: self.on_cpu - earlier.on_cpu,
            asleep: self.asleep - earlier.asleep,
        }
    }

    /// The share of a CPU that a task would take if it never had to wait for one.
    #[cfg(feature = "config")]
    pub(crate) fn cpu_share(self) -> Option<f64> {
        let all = self.on_cpu + self.asleep;
        (all > 0.0).then(|| (self.on_cpu / all).max(1e-9))
    }
}

/// A thread's totals in seconds, as far as the scheduler has counted them.
#[derive(Clone, Copy, Default)]
struct Totals {
    busy: f64,
    on_cpu: f64,
    waiting: f64,
    /// How many times it has been given a CPU.
    turns: f64,
}

/// What had been read of a thread last time.
#[derive(Default)]
struct Account {
    totals: Totals,
    /// Time in tasks that the scheduler has not counted. It counts a wait for a CPU only when the
    /// wait is over, so this is either sleep or a wait that is under way.
    unexplained: f64,
}

impl Account {
    fn lap(&mut self, totals: Totals, is_asleep: bool) -> Option<Scheduling> {
        let before = std::mem::replace(&mut self.totals, totals);
        let busy = Some(totals.busy - before.busy).filter(|it| *it > 0.0)?;
        // A thread also runs and waits outside its tasks.
        let on_cpu = (totals.on_cpu - before.on_cpu).min(busy);
        let waited = totals.waiting - before.waiting;
        self.unexplained = (self.unexplained + busy - on_cpu - waited).max(0.0);
        let turns = totals.turns - before.turns;
        let asleep = match is_asleep {
            // A wait outside a task may have hidden the sleep, which is plain to see.
            true => self.unexplained.max((busy - on_cpu) / 4.0),
            // The wait that is under way is seldom far longer than the others were.
            false if turns >= 3.0 => (self.unexplained - TICK - 4.0 * waited / turns).max(0.0),
            false => 0.0,
        };
        self.unexplained = (self.unexplained - asleep).max(0.0);
        // Even a thread that has had no CPU at all shows that it wants one.
        let on_cpu = on_cpu.max(1e-6);
        let weight = (LONGEST_LAP / busy).min(1.0);
        Some(Scheduling {
            on_cpu: weight * on_cpu,
            asleep: weight * asleep,
        })
    }
}

/// One worker's thread.
#[derive(Default)]
pub(super) struct ThreadClock {
    thread: Option<i32>,
    account: Mutex<Account>,
}

impl ThreadClock {
    pub(super) fn of_this_thread() -> Self {
        #[cfg(all(target_os = "linux", not(any(livepool_loom, livepool_portable))))]
        let thread = Some(rustix::thread::gettid().as_raw_nonzero().get());
        #[cfg(any(not(target_os = "linux"), livepool_loom, livepool_portable))]
        let thread = None;
        let account = Mutex::default();
        Self { thread, account }
    }

    /// Returns what the thread has done since the last call. `busy` is its tasks' total run time so
    /// far.
    pub(super) fn lap(&self, busy: Duration) -> Option<Scheduling> {
        let read = |file| read_to_string(format!("/proc/self/task/{}/{file}", self.thread?)).ok();
        let counts = read("schedstat")?;
        let mut counts = counts.split_whitespace().map(|it| it.parse::<u64>().ok());
        let (on_cpu, waiting) = (counts.next()?? as f64 / 1e9, counts.next()?? as f64 / 1e9);
        // Some kernels report only zeros.
        let turns = counts.next()?.filter(|it| *it > 0)? as f64;
        // The state follows the thread's name, which is in brackets and may hold any character.
        let is_asleep = !read("stat")?.rsplit_once(") ")?.1.starts_with('R');
        let totals = Totals {
            busy: busy.as_secs_f64(),
            on_cpu,
            waiting,
            turns,
        };
        self.account.lock().lap(totals, is_asleep)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reading has the totals in milliseconds, the turns, and whether the thread is asleep.
    fn share_after(readings: &[([f64; 3], f64, bool)]) -> f64 {
        let (mut account, mut all) = (Account::default(), Scheduling::default());
        for &(times, turns, is_asleep) in readings {
            let [busy, on_cpu, waiting] = times.map(|it| it / 1e3);
            all.add(
                account
                    .lap(
                        Totals {
                            busy,
                            on_cpu,
                            waiting,
                            turns,
                        },
                        is_asleep,
                    )
                    .unwrap(),
            );
        }
        all.on_cpu / (all.on_cpu + all.asleep)
    }

    #[test]
    fn a_long_wait_for_a_cpu_is_not_taken_for_sleep() {
        let starved = [
            ([20.0, 0.0, 0.0], 1.0, false),
            ([40.0, 0.0, 0.0], 1.0, false),
            ([400.0, 16.0, 300.0], 5.0, false),
        ];
        assert_eq!(
            (share_after(&starved[..1]), share_after(&starved)),
            (1.0, 1.0)
        );
    }

    #[test]
    fn a_thread_that_sleeps_between_its_turns_need_not_be_caught_asleep() {
        for is_asleep in [true, false] {
            let share = share_after(&[([120.0, 6.0, 6.0], 12.0, is_asleep)]);
            assert!((0.05..0.06).contains(&share), "{share}");
        }
    }
}
