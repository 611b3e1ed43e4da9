//! The order in which a limit's waiting requests are served, and in which they expire.

use super::request::Request;
use crate::queue::{Filing, Groups, Index, Levels, Link, Load, Pair, Slots, Ungrouped, earlier};
use crate::sync::Nanos;

/// It holds the requests' slots in the ledger.
#[derive(Default)]
pub(super) struct Queue {
    len: usize,
    ungrouped: Levels,
    pub(super) groups: Groups,
    /// Those that have a priority or a group, in order of arrival. The rest are in that order already.
    by_arrival: Index<u64>,
    by_deadline: Index<Pair>,
}

impl Queue {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds the request at `slot`, or with `None` removes it.
    #[inline(never)]
    pub(super) fn set(&mut self, request: &Request, slot: Option<usize>) {
        let (priority, link) = (request.terms.priority(), request.terms.link());
        let order = Pair(0, request.number);
        self.len = slot.map_or_else(|| self.len - 1, |_| self.len + 1);
        if link == Link::NONE {
            self.ungrouped.set(priority, order, slot);
        } else {
            let filing = Filing {
                priority,
                order,
                is_ready: true,
                in_line: false,
            };
            self.groups.file(link, filing, slot);
        }
        if priority != 0 || link != Link::NONE {
            self.by_arrival.set(request.number, slot);
        }
        if let Some(deadline) = request.terms.deadline() {
            self.by_deadline.set(Pair(deadline, request.number), slot);
        }
    }

    /// The request whose turn it is. `running` is all the permits that are out.
    #[inline]
    pub(super) fn next(&mut self, requests: &Slots<Request>, running: Load) -> Option<usize> {
        while !self.groups.is_empty()
            && let Some(slot) = self.groups.next(self.ungrouped(running))?.task
        {
            let terms = &requests[slot].terms;
            if (terms.group()).is_some_and(|it| self.groups.has_room_to_run(it, terms.weight)) {
                return Some(slot);
            }
            self.groups.set_aside(terms.link());
        }
        self.ungrouped.first().map(|(_, slot)| slot)
    }

    /// Whether a request of this priority would be first, while there is no named group.
    #[inline(always)]
    pub(super) fn would_be_first(&self, priority: impl FnOnce() -> i32) -> bool {
        self.len == 0
            || (self.ungrouped.first()).is_some_and(|((first, _), _)| priority() > first.0)
    }

    /// The request that has waited longest.
    #[inline]
    pub(super) fn oldest(&self) -> Option<usize> {
        let usual = self
            .ungrouped
            .first_usual()
            .map(|(key, slot)| (key.1, slot));
        earlier(usual, self.by_arrival.first()).map(|(_, slot)| slot)
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<(Nanos, usize)> {
        self.by_deadline.first().map(|(key, slot)| (key.0, slot))
    }

    #[inline(never)]
    pub(super) fn advance_groups(&mut self, now: Nanos, running: Load) {
        self.groups.advance(now, self.ungrouped(running), false);
    }

    fn ungrouped(&self, all: Load) -> Ungrouped {
        let named = self.groups.total().running;
        let (tasks, weight) = (all.tasks - named.tasks, all.weight - named.weight);
        Ungrouped {
            running: Load { tasks, weight },
            is_waiting: self.ungrouped.len() > 0,
        }
    }
}
