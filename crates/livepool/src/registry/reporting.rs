//! What a registry shares with the threads that report it to a console.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Registry;
use crate::member::{Layered, Member};
use crate::sync::{Condvar, Mutex};

/// A shutdown waits at most this long for the console to be told of it.
const LONGEST_GOODBYE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Reporting {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// How many things have happened that should be reported at once: a document was applied or
    /// refused, or a member came to need a share of a budget.
    news: u64,
    is_over: bool,
    /// True if it is over because of a shutdown in which all work has ended.
    has_drained: bool,
    reporters_added: u64,
    /// Why each reporter's last report failed.
    failures: BTreeMap<u64, Option<String>>,
}

/// One reporter's link to the registry. A shutdown waits a moment for it to be dropped.
pub(crate) struct ReporterHandle(Arc<Reporting>, u64);

impl Registry {
    /// Puts each member that has a budget at its floor. Returns false if a console has them already.
    pub(crate) fn leave_budgets_to_console(&self) -> bool {
        let mut contents = self.shared.contents.lock();
        if std::mem::replace(&mut contents.has_console, true) {
            return false;
        }
        (contents.members.values()).for_each(|it| self.leave_budget_to_console(&it.layered));
        drop(contents);
        let mut members = self.members();
        members.retain(|it| it.settings().fleet_max_size.is_some());
        members.into_iter().for_each(Member::follow_up);
        true
    }

    pub(super) fn leave_budget_to_console(&self, member: &Layered) {
        let reporting = Arc::clone(&self.monitor().reporting);
        member.leave_budget_to_console(Box::new(move || reporting.note_news()));
    }
}

impl Reporting {
    pub(crate) fn add_reporter(self: &Arc<Self>) -> ReporterHandle {
        let mut state = self.state.lock();
        state.reporters_added += 1;
        let number = state.reporters_added;
        state.failures.insert(number, None);
        ReporterHandle(Arc::clone(self), number)
    }

    pub(crate) fn news(&self) -> u64 {
        self.state.lock().news
    }

    pub(super) fn note_news(&self) {
        self.state.lock().news += 1;
        self.changed.notify_all();
    }

    pub(super) fn failures(&self) -> Vec<String> {
        let state = self.state.lock();
        state.failures.values().flatten().cloned().collect()
    }

    /// Waits a little of `timeout` for the reporters to sign off.
    pub(super) fn end(&self, timeout: Duration, has_drained: bool) {
        let mut state = self.state.lock();
        state.is_over = true;
        state.has_drained |= has_drained;
        self.changed.notify_all();
        let have_left = |it: &mut State| it.failures.values().all(Option::is_some);
        drop((self.changed).wait_until(state, Some(timeout.min(LONGEST_GOODBYE)), have_left));
    }
}

impl ReporterHandle {
    pub(crate) fn note(&self, failure: Option<String>) {
        self.0.state.lock().failures.insert(self.1, failure);
    }

    pub(crate) fn last_report_arrived(&self) -> bool {
        self.0.state.lock().failures[&self.1].is_none()
    }

    pub(crate) fn has_drained(&self) -> bool {
        self.0.state.lock().has_drained
    }

    /// The sleep ends early if there has been more `news` than that.
    /// Returns false once reporting is over.
    pub(crate) fn sleep(&self, time: Duration, news: Option<u64>) -> bool {
        let is_due = |it: &mut State| it.is_over || news.is_some_and(|seen| it.news > seen);
        let state = (self.0.changed).wait_until(self.0.state.lock(), Some(time), is_due);
        !state.is_over
    }
}

impl Drop for ReporterHandle {
    fn drop(&mut self) {
        self.0.state.lock().failures.remove(&self.1);
        self.0.changed.notify_all();
    }
}
