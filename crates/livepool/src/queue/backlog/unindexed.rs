//! Tasks that come through the inbox: collecting them, taking them, and indexing them.

use super::{Backlog, Entrance, TASKS_A_STEP};
use crate::queue::inbox::{Arrival, Room};
use crate::queue::indexed::Way;
use crate::queue::{Assigned, Group, Groups, Pair, Queued, Resources, TaskOptions};
use crate::sync::{Nanos, now};

/// A group's task may lie in the inbox this long while others start. Only far shorter tasks notice.
const LONGEST_IN_INBOX: Nanos = 20_000;

impl Backlog {
    /// How many have been collected from there, and are not in the indexed queue.
    #[inline(always)]
    pub(crate) fn unindexed(&self) -> usize {
        self.arrivals.len() + self.groups().total().arrivals
    }

    /// Takes a step towards having them all indexed. True once those that came before this call are.
    #[inline(always)]
    pub(crate) fn index_arrivals(&mut self) -> bool {
        self.collect_if_any();
        self.unindexed() == 0 || self.index_some_arrivals()
    }

    #[inline(always)]
    pub(crate) fn collect_if_any(&mut self) {
        if self.inbox_capacity.is_some() && self.inbox.has_any() {
            self.collect();
        }
    }

    /// Releases a worker's resources and takes its next task, if that needs no settling. `resources`
    /// is left with what the worker then has.
    #[inline(always)]
    pub(crate) fn pop_steadily(&mut self, resources: &mut Resources) -> Option<Queued> {
        // Rule 4: the release must make no task ready.
        let is_key_awaited =
            self.indexed.behind() > 0 && resources.key.is_some_and(|it| self.is_awaited(it));
        if self.inbox_capacity.is_none() || is_key_awaited || self.groups().total().capped > 0 {
            return None;
        }
        self.keep_time(|| false);
        self.release(std::mem::take(resources));
        let next = self.pop()?;
        *resources = next.resources;
        Some(next.task)
    }

    /// Empties the inbox if it may hold the task whose turn it is.
    #[inline(always)]
    pub(super) fn collect_if_due(&mut self) {
        let is_due = if self.groups().is_empty() {
            let next = self.highest_indexed().max(self.arrivals.highest_priority());
            self.inbox.has_groups() || self.inbox.has_any_above(next)
        } else {
            let is_late = self.groups().time() >= self.collected_at + LONGEST_IN_INBOX;
            let has_no_priorities = !self.indexed.has_entries() && self.arrivals.len() == 0;
            let may_wait = !is_late && has_no_priorities && self.indexed.ready() > 0;
            self.inbox.has_any_above(may_wait.then_some(0))
        };
        if is_due {
            self.collect();
        }
    }

    /// The priority of the next task with no group that is in the ring or the indexed queue.
    #[inline(always)]
    pub(super) fn highest_indexed(&self) -> Option<i32> {
        let indexed = (self.indexed.ready_ungrouped() > 0).then(|| self.indexed.next_ready());
        let indexed = indexed.flatten().map(|((priority, _), _)| priority.0);
        indexed.max((self.ring.len() > 0).then_some(0))
    }

    /// The next arrival with no group, if it goes ahead of the other such tasks. Those whose key is in
    /// use are indexed on the way, and after many of them this gives up for now.
    #[inline(always)]
    pub(super) fn pop_arrival(&mut self) -> Option<Assigned> {
        let rival = self.highest_indexed();
        for _ in 0..TASKS_A_STEP {
            let goes_ahead = rival.is_none() || self.arrivals.highest_priority() > rival;
            let arrival = goes_ahead.then(|| self.arrivals.pop())??;
            if arrival.key.is_none_or(|it| self.indexed.take_key(it)) {
                let resources = Resources {
                    key: arrival.key,
                    ..Resources::default()
                };
                return Some(Assigned {
                    task: arrival.task,
                    resources,
                });
            }
            self.index(arrival, None);
            // The inbox was left alone only because this task seemed to be next.
            self.collect_if_any();
        }
        None
    }

    #[inline(always)]
    pub(super) fn close_inbox(&mut self) {
        if self.inbox_capacity.take().is_some() {
            self.collect();
        }
    }

    /// Empties the inbox, and gives it new room unless it is to close.
    #[inline(never)]
    pub(super) fn collect(&mut self) {
        let room = self.inbox_capacity.map(|it| Room::in_queue(it, self.len()));
        let (ungrouped, groups) = (self.ungrouped(), &mut self.indexed.groups);
        let keep_time = |it: &mut Groups| it.advance(now(), ungrouped, false);
        if let Some((tasks, last_turn)) =
            self.arrivals.collect(&self.inbox, room, groups, keep_time)
        {
            (self.indexed.turns, self.collected_at) = (last_turn, self.groups().time());
            self.collected += tasks as u64;
            // Searchers now have to see these tasks here.
            self.divert(true);
        }
    }

    #[inline(never)]
    pub(super) fn index_some_arrivals(&mut self) -> bool {
        let before = self.unindexed();
        while before - self.unindexed() < TASKS_A_STEP
            && let Some(arrival) = self.arrivals.pop()
        {
            self.index(arrival, None);
        }
        for (link, group, arrival) in self.indexed.groups.take_arrivals(TASKS_A_STEP) {
            self.index(arrival, Some(group));
            self.indexed.groups.leave(link);
        }
        if self.unindexed() > 0 {
            // Submitters could otherwise keep ahead of the steps for ever.
            self.entrance = Entrance::Lock;
        }
        self.unindexed() == 0
    }

    #[inline(never)]
    pub(super) fn index(&mut self, arrival: Arrival, group: Option<Group>) {
        let options = TaskOptions {
            key: arrival.key,
            priority: arrival.priority,
            group,
            ..TaskOptions::PLAIN
        };
        let order = Pair(self.ring.pushed(), arrival.turn);
        (self.indexed).add(arrival.task, &options, order, Way::Inbox);
    }
}
