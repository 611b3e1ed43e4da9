//! Charging the time of tasks to their groups.

use super::Backlog;
use crate::queue::{Assigned, Groups, Key, Link, Load, Ticket, Ungrouped};
use crate::sync::{Nanos, now};

impl Backlog {
    #[inline(always)]
    pub(crate) fn groups(&self) -> &Groups {
        &self.indexed.groups
    }

    pub(crate) fn set_group_max_size(&mut self, size: Option<usize>) {
        self.indexed.groups.set_max_size(size);
    }

    /// Each hold of the pool's lock begins with this.
    #[inline(always)]
    pub(crate) fn keep_time(&mut self, has_woken_futures: impl FnOnce() -> bool) {
        if !self.groups().is_empty() {
            self.has_woken_futures = has_woken_futures();
            if self.groups().contenders() == 0 && self.inbox.has_any() {
                self.collect_as_of_arrival();
            }
            self.advance_groups();
        }
    }

    /// Of the groups that have woken futures, the one whose turn it is, unless it is a task's. That
    /// group is charged from now on. If it has a task too, the future goes first if it `has_its_turn`.
    pub(crate) fn resume_in_turn(
        &mut self,
        woken: impl Iterator<Item = Key>,
        has_its_turn: bool,
    ) -> Option<Key> {
        let (ungrouped, groups) = (self.ungrouped(), &mut self.indexed.groups);
        let standings = woken.map(|it| (it, groups.standing_of_woken(it, ungrouped)));
        let (group, standing) = standings.min_by(|one, other| one.1.total_cmp(&other.1))?;
        let goes_first = match groups.next(ungrouped) {
            Some(task) if task.group == group => has_its_turn,
            task => task.is_none_or(|it| standing <= it.standing),
        };
        goes_first.then(|| {
            groups.serve(groups.find(group).unwrap_or(Link::NONE));
            groups.resume(group);
            self.ungrouped_running += usize::from(group == Key::UNGROUPED);
            group
        })
    }

    /// Time is charged only while someone waits, and tasks have been waiting in the inbox.
    #[inline(never)]
    pub(super) fn collect_as_of_arrival(&mut self) {
        let Some(arrived) = self.inbox.first_arrival() else {
            return;
        };
        self.advance_groups_to(arrived);
        self.collect();
        self.advance_groups_to(arrived);
    }

    pub(super) fn advance_groups(&mut self) {
        self.advance_groups_to(now());
    }

    #[inline(never)]
    pub(super) fn advance_groups_to(&mut self, time: Nanos) {
        let ungrouped = self.ungrouped();
        (self.indexed.groups).advance(time, ungrouped, self.has_woken_futures);
    }

    pub(super) fn ungrouped(&self) -> Ungrouped {
        Ungrouped {
            running: Load::of_threads(self.ungrouped_running),
            is_waiting: self.arrivals.len()
                + self.indexed.ready_ungrouped()
                + self.indexed.line.ready()
                + self.ring.len()
                > 0,
        }
    }

    /// Charges a task that has no group to [`Key::UNGROUPED`], if it starts beside named ones.
    #[inline(always)]
    pub(super) fn charged(&mut self, mut task: Assigned) -> Assigned {
        if task.resources.charged.is_none() && !self.groups().is_empty() {
            self.ungrouped_running += 1;
            task.resources.charged = Some(Key::UNGROUPED);
        }
        task
    }

    pub(crate) fn is_in_named_group(&self, ticket: Ticket) -> bool {
        (self.indexed.find(ticket)).is_some_and(|slot| self.indexed.entry(slot).group != Link::NONE)
    }

    /// The group of the task at `slot`, if that group is at its maximum size.
    pub(super) fn full_group_of(&self, slot: usize) -> Option<Key> {
        let group = self.groups().key(self.indexed.entry(slot).group);
        group.filter(|&it| !self.groups().has_room_to_run(it, 1))
    }
}
