//! The arithmetic that gives each group an equal share of running time.
//!
//! A group's **standing** is the running time that it has had, plus a usual task's worth for each of
//! its tasks that is still running. The group with the lowest standing goes next. Time is counted as
//! it passes, so a long task costs its group before it has ended.
//!
//! - A group that begins to wait is brought up to the time of those that are being served. So it
//!   earns nothing by being idle.
//! - Time that was used while nobody waited was taken from nobody, and is forgotten.
//! - A group that goes while it is ahead leaves that debt in a small table of fixed size. Otherwise
//!   it could buy more by sending its long tasks one at a time.
//!
//! Amounts are nanoseconds times weight, which can outgrow a `u64`.

use crate::queue::Key;
use crate::sync::Nanos;

const DEBTS_KEPT: usize = 64;
const LEAST_COST: f64 = 100.0;

/// The tasks of one group that are running.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) tasks: usize,
    pub(crate) weight: usize,
}

impl Load {
    /// That of so many tasks on a pool, where each has one thread.
    pub(crate) fn of_threads(tasks: usize) -> Self {
        Self {
            tasks,
            weight: tasks,
        }
    }
}

/// The running time that one group has had.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    used: f64,
    /// All that it has run since one of its tasks last ended, which on average is one task's worth.
    recent: f64,
    counted_until: Nanos,
    /// An account from an earlier era counts as empty.
    era: u64,
}

pub(super) struct Shares {
    pub(super) now: Nanos,
    /// An era is a stretch of time in which some group has always been waiting.
    era: u64,
    era_began: Nanos,
    /// The time that the group has had which last got its turn.
    front: f64,
    /// What a group that begins to wait is brought up to.
    entry: f64,
    usual_cost: f64,
    debts: Vec<Option<(Key, Account)>>,
}

impl Default for Shares {
    fn default() -> Self {
        Self {
            now: 0,
            era: 1,
            era_began: 0,
            front: 0.0,
            entry: 0.0,
            usual_cost: LEAST_COST,
            debts: Vec::new(),
        }
    }
}

impl Shares {
    pub(super) fn advance(&mut self, now: Nanos, has_anyone_waited: bool) {
        self.now = now.max(self.now);
        if !has_anyone_waited {
            (self.era, self.era_began) = (self.era + 1, self.now);
            (self.front, self.entry) = (0.0, 0.0);
        }
    }

    /// Takes it that one task has been running until `now`, unseen. That pays off debts.
    pub(super) fn presume_busy(&mut self, now: Nanos) {
        self.front += now.saturating_sub(self.now) as f64;
        self.entry = self.front;
    }

    pub(super) fn is_up_to_date(&self, account: &Account) -> bool {
        account.counted_until == self.now
    }

    /// Charges an account for the `load` that it has had since it was last charged, and returns its
    /// standing.
    pub(super) fn charge(&self, account: &mut Account, load: Load) -> f64 {
        let until_now = |since| self.now.saturating_sub(since) as f64 * load.weight as f64;
        account.recent += until_now(account.counted_until);
        if account.era != self.era {
            (account.used, account.counted_until) = (0.0, self.era_began);
        }
        account.used += until_now(account.counted_until);
        (account.counted_until, account.era) = (self.now, self.era);
        self.standing(account, load)
    }

    /// An account's standing when it was last charged.
    pub(super) fn standing(&self, account: &Account, load: Load) -> f64 {
        account.used + load.tasks as f64 * self.usual_cost
    }

    /// For a group that begins to wait.
    pub(super) fn join(&self, account: &mut Account, load: Load) {
        self.charge(account, load);
        account.used = account.used.max(self.entry);
    }

    /// For a group whose futures may have slept for any time. It is not put back, as one that joins is.
    pub(super) fn catch_up(&self, account: &mut Account, load: Load) -> f64 {
        self.charge(account, load);
        account.used = account.used.max(self.front);
        self.charge(account, load)
    }

    /// Notes the account of the group that is getting its turn.
    pub(super) fn serve(&mut self, account: &Account) {
        self.front = account.used;
        self.entry = self.entry.clamp(self.front, self.front + self.usual_cost);
    }

    /// Notes that a task of this account has ended, while so many groups are `waiting`.
    pub(super) fn task_ended(&mut self, account: &mut Account, waiting: usize) {
        // One very long task moves the usual cost only a little.
        let cost = std::mem::take(&mut account.recent).clamp(LEAST_COST, 4.0 * self.usual_cost);
        self.usual_cost += (cost - self.usual_cost) / 8.0;
        // Newcomers enter a task further back with each round, so a stream of them starves nobody.
        self.entry += cost.min(self.usual_cost) / (waiting + 1) as f64;
        self.entry = self.entry.min(self.front + self.usual_cost);
    }

    /// Closes the account of a group that has no task left. Of two debts that want one place in the
    /// table, the larger stays.
    pub(super) fn close(&mut self, key: Key, account: Account) {
        if account.era == self.era && account.used > self.entry {
            self.debts.resize(DEBTS_KEPT, None);
            let place = &mut self.debts[key.place(DEBTS_KEPT)];
            if place.is_none_or(|(_, it)| it.era != self.era || it.used < account.used) {
                *place = Some((key, account));
            }
        }
    }

    /// Opens the account of a group that had no task.
    pub(super) fn open(&mut self, key: Key) -> Account {
        let place = self.debts.get_mut(key.place(DEBTS_KEPT));
        let debt = place.and_then(|it| it.take_if(|(debtor, _)| *debtor == key));
        debt.map(|(_, account)| account).unwrap_or_default()
    }
}
