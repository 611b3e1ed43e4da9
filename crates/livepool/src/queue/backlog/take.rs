//! Taking tasks out, to be run or not.

use std::cmp::Reverse;

use super::{Backlog, Position, TASKS_A_STEP};
use crate::queue::indexed::{Entry, Hold, Way, order_in_ring};
use crate::queue::{Answer, Assigned, Key, Link, Load, Queued, Resources, TaskOptions, Ticket};
use crate::sync::Nanos;

impl Backlog {
    /// The next task to run.
    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Assigned> {
        if self.inbox_capacity.is_some() {
            self.collect_if_due();
        }
        match self.groups().is_empty() {
            true => self.pop_ungrouped(),
            false => self.pop_in_turn(),
        }
    }

    /// The group's next task, unless it may not run on a submitter.
    pub(crate) fn pop_for_caller(&mut self, group: Option<Key>) -> Option<Queued> {
        let Some(group) = group else {
            return self.pop_indexed(true).map(|it| it.task);
        };
        let (slot, _) = self.groups().first_and_least_urgent(group)?;
        (self.is_for_anyone(self.indexed.entry(slot))).then(|| self.indexed.remove(slot).task)
    }

    #[inline(never)]
    pub(super) fn pop_in_turn(&mut self) -> Option<Assigned> {
        let mut ungrouped = self.ungrouped();
        loop {
            let turn = self.indexed.groups.next(ungrouped)?;
            if turn.link != Link::NONE {
                self.indexed.groups.serve(turn.link);
                if let Some(slot) = turn.task {
                    return Some(self.indexed.assign(slot));
                }
                let task = self.indexed.groups.start_arrival(turn.link)?.task;
                let resources = Resources {
                    group: Some(turn.group),
                    ..Resources::charging(turn.group)
                };
                return Some(Assigned { task, resources });
            } else if let Some(task) = self.pop_ungrouped() {
                self.indexed.groups.serve(turn.link);
                return Some(self.charged(task));
            }
            // It was the turn of tasks that are still in line.
            ungrouped.is_waiting = false;
        }
    }

    #[inline(always)]
    pub(super) fn pop_ungrouped(&mut self) -> Option<Assigned> {
        let arrival = (self.arrivals.len() > 0).then(|| self.pop_arrival());
        arrival.flatten().or_else(|| {
            let has_given_up = self.arrivals.highest_priority() > self.highest_indexed();
            (!has_given_up).then(|| self.pop_indexed(false))?
        })
    }

    /// The next task with no group that is in the ring or the indexed queue.
    pub(super) fn pop_indexed(&mut self, for_caller: bool) -> Option<Assigned> {
        let indexed = self.indexed.next_ready();
        let ring_rank = || (Reverse(0), order_in_ring(self.ring.taken()));
        if indexed.is_none_or(|(rank, _)| rank > ring_rank())
            && let Some((index, task)) = self.ring.take_past_diversion()
        {
            if for_caller && task.job.properties().needs_worker {
                self.freeze();
                (self.indexed).add(task, &TaskOptions::PLAIN, order_in_ring(index), Way::Lock);
                return None;
            }
            return Some(task.into());
        }
        let (_, slot) = indexed?;
        (!for_caller || self.indexed.entry(slot).may_run_on_caller)
            .then(|| self.indexed.assign(slot))
    }

    /// Passes on what a task had that has ended.
    #[inline(always)]
    pub(crate) fn release(
        &mut self,
        Resources {
            key,
            group,
            charged,
        }: Resources,
    ) {
        let named = charged.filter(|&it| it != Key::UNGROUPED);
        self.ungrouped_running -= usize::from(charged != named);
        if let Some(either) = group.or(named) {
            let load = Load::of_threads(named.is_some().into());
            self.indexed
                .groups
                .end(either, group.is_some().into(), load);
        }
        if let Some(key) = key {
            self.indexed.release(key);
        }
    }

    pub(crate) fn is_awaited(&self, key: Key) -> bool {
        (self.indexed.lane(key)).is_some_and(|lane| lane.first != Link::NONE)
    }

    /// Takes a step towards the task with this ticket. True once [`Backlog::remove`] and
    /// [`Backlog::take_towards`] can reach it.
    pub(crate) fn reach(&mut self, ticket: Ticket) -> bool {
        let Ticket::Ring(index) = ticket else {
            return true;
        };
        (0..TASKS_A_STEP).any(|_| self.ring.taken() > index || self.index_oldest().is_none())
    }

    /// Takes out the task with this ticket, if it is still queued or in line.
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Queued> {
        let slot = self.indexed.find(ticket)?;
        Some(self.indexed.remove(slot).task)
    }

    pub(crate) fn position(&self, ticket: Ticket) -> Position {
        let Some(slot) = self.indexed.find(ticket) else {
            return match ticket {
                Ticket::Ring(index) if index >= self.ring.taken() => Position::Ready {
                    may_run_on_caller: true,
                },
                _ => Position::Gone,
            };
        };
        let entry = self.indexed.entry(slot);
        let may_run_on_caller = self.is_for_anyone(entry);
        match (self.runnable_for(slot), entry.hold, entry.key) {
            (Some(first), ..) => match self.full_group_of(first) {
                Some(group) => {
                    let running = self.groups().counts(group).in_use;
                    Position::Capped { group, running }
                }
                None => Position::Ready { may_run_on_caller },
            },
            (None, Hold::Behind { .. }, Some(key)) => Position::Behind(key),
            _ => Position::Delayed,
        }
    }

    /// Takes the task with this ticket to be run, or the first of those ahead of it with its key,
    /// even if its group is full. If that task's submitter is blocked, it has to be given its answer.
    pub(crate) fn take_towards(&mut self, ticket: Ticket) -> Option<(Assigned, Option<Answer>)> {
        let slot = self.runnable_for(self.indexed.find(ticket)?)?;
        let answer = self.indexed.take_answer(slot);
        let task = self.indexed.assign(slot);
        Some((self.charged(task), answer))
    }

    pub(super) fn is_for_anyone(&self, entry: &Entry) -> bool {
        entry.may_run_on_caller && (entry.group == Link::NONE || self.groups().max_size().is_none())
    }

    pub(super) fn runnable_for(&self, slot: usize) -> Option<usize> {
        let entry = self.indexed.entry(slot);
        match entry.hold {
            Hold::None => Some(slot),
            Hold::Delayed | Hold::Due => None,
            Hold::Behind { .. } => self.indexed.lane(entry.key?)?.head.slot(),
        }
    }

    /// How many of the queue's places stay taken until these are released. The tasks that a full
    /// group runs each count for a part of its queue.
    pub(crate) fn queued_behind(&self, Resources { key, group, .. }: Resources) -> usize {
        let behind_group = |key| {
            let (link, counts) = (self.groups().find(key)?, self.groups().counts(key));
            let is_full = !self.groups().has_room_to_run(key, 1);
            is_full.then(|| {
                (counts.capped + self.indexed.queued_behind_group(link)).div_ceil(counts.in_use)
            })
        };
        key.map_or(0, |it| self.indexed.queued_behind(it))
            + group.and_then(behind_group).unwrap_or(0)
    }

    /// Takes out a task to make room for one with these options: the oldest of the lowest priority in
    /// one group. That is the new task's own if it is named and has any queued, and otherwise the
    /// fullest. Within its own group, a task evicts none of a higher priority.
    ///
    /// Pass `even_ready` as false if idle workers are about to take the ready tasks, because
    /// evicting one of those would free no slot.
    pub(crate) fn evict(&mut self, options: &TaskOptions, even_ready: bool) -> Option<Queued> {
        let (groups, own) = (self.groups(), options.resources().group);
        let ungrouped = self.len() - groups.total().queued;
        let fullest = || {
            groups
                .fullest()
                .filter(|it| it.1 > ungrouped)
                .map(|it| it.0)
        };
        let victim = own
            .filter(|&it| groups.counts(it).queued > 0)
            .or_else(fullest);
        let priority = if victim == own {
            options.priority
        } else {
            i32::MAX
        };
        let slot = match victim {
            Some(group) => groups.first_and_least_urgent(group)?.1,
            None if self.indexed.len() == 0 && priority >= 0 => {
                return self.ring.take_past_diversion().map(|(_, task)| task);
            }
            None => {
                self.index_oldest();
                self.indexed.least_urgent()?
            }
        };
        let entry = self.indexed.entry(slot);
        let is_held = entry.hold != Hold::None || self.full_group_of(slot).is_some();
        ((even_ready || is_held) && entry.priority <= priority)
            .then(|| self.indexed.remove(slot).task)
    }

    /// Empties the queue, oldest first. Nobody may be in line.
    pub(crate) fn drain(&mut self) -> Vec<Queued> {
        self.freeze();
        let indexed = self.indexed.clear().map(|entry| (entry.order, entry.task));
        let in_ring = std::iter::from_fn(|| self.ring.take_past_diversion());
        let in_ring = in_ring.map(|(index, task)| (order_in_ring(index), task));
        let mut tasks: Vec<_> = indexed.chain(in_ring).collect();
        tasks.sort_unstable_by_key(|(order, _)| *order);
        tasks.into_iter().map(|(_, task)| task).collect()
    }

    /// Moves the ring's oldest task to the indexed queue, and returns the latest time at which it
    /// can have arrived.
    pub(super) fn index_oldest(&mut self) -> Option<Nanos> {
        self.freeze();
        let (index, task) = self.ring.take_past_diversion()?;
        let arrived = task.stamp.latest();
        (self.indexed).add(task, &TaskOptions::PLAIN, order_in_ring(index), Way::Lock);
        Some(arrived)
    }
}
