//! A task enters its group and is filed there. It is unfiled, perhaps starts, and leaves. One that has
//! started ends.
//!
//! Every change to a group ends in [`Groups::refile`], which derives the totals and the group's
//! places in the three orders from its fields.

use std::collections::VecDeque;

use super::{Counts, Filing, Groups, Tasks};
use crate::queue::inbox::Arrival;
use crate::queue::index::is_oversized;
use crate::queue::lanes;
use crate::queue::{Group, Key, Levels, Link, Load, Pair};
use crate::sync::prefetch;

/// Groups whose standings differ by less than this take turns in order, which is cheaper to keep.
const GRAIN: f64 = 4096.0;

impl Groups {
    pub(crate) fn enter(&mut self, group: &Group) -> Link {
        let (tasks, shares) = (&mut self.tasks, &mut self.shares);
        let link = *self.by_key.entry(group.key).or_insert_with(|| {
            Link::to(tasks.insert_with(|| Tasks {
                group: *group,
                entered: 0,
                queued: 0,
                unheld: Levels::default(),
                arrivals: VecDeque::new(),
                line: None,
                in_use: 0,
                running: Load::default(),
                is_set_aside: false,
                account: shares.open(group.key),
                rank: Pair(0, 0),
            }))
        });
        link.slot().inspect(|&it| self.tasks[it].entered += 1);
        link
    }

    /// Files the task at `slot`, or with `None` unfiles it.
    #[inline(never)]
    pub(crate) fn file(&mut self, group: Link, filing: Filing, slot: Option<usize>) {
        let Some(group) = group.slot() else { return };
        self.edit(group, |it, _| {
            if filing.in_line {
                let line = it.line.get_or_insert_default();
                return line.set(filing.priority, filing.order, filing.is_ready, slot);
            } else if filing.is_ready {
                it.unheld.set(filing.priority, filing.order, slot);
            }
            it.queued = slot.map_or_else(|| it.queued - 1, |_| it.queued + 1);
            it.is_set_aside = false;
        });
    }

    /// Queues a task that has come through the inbox.
    #[inline]
    pub(crate) fn push_arrival(&mut self, group: &Group, arrival: Arrival) {
        let slot = self.enter(group).slot().expect("it is a named group");
        self.edit(slot, |it, _| {
            it.arrivals.push_back(arrival);
            it.queued += 1;
        });
    }

    /// Starts the first of a group's arrivals, which leaves the group.
    #[inline]
    pub(crate) fn start_arrival(&mut self, group: Link) -> Option<Arrival> {
        let mut first = None;
        self.rerank(group.slot()?, |it| {
            first = it.arrivals.pop_front();
            if is_oversized(it.arrivals.capacity(), it.arrivals.len()) {
                it.arrivals.shrink_to(2 * it.arrivals.len());
            }
            (it.queued, it.entered) = (it.queued - 1, it.entered - 1);
            it.start(1);
        });
        let next = self
            .turns
            .first()
            .and_then(|(_, it)| self.tasks[it].arrivals.front());
        next.inspect(|&it| prefetch(it));
        first
    }

    /// Unqueues up to that many arrivals. Each has yet to leave its group.
    pub(crate) fn take_arrivals(&mut self, most: usize) -> Vec<(Link, Group, Arrival)> {
        let mut taken = Vec::new();
        let with_any = self.tasks.iter().filter(|(_, it)| !it.arrivals.is_empty());
        let with_any = with_any
            .take(most.min(self.total.arrivals))
            .map(|(slot, _)| slot);
        for slot in Vec::from_iter(with_any) {
            self.edit(slot, |it, _| {
                let count = it.arrivals.len().min(most - taken.len());
                taken.extend(
                    (it.arrivals.drain(..count)).map(|task| (Link::to(slot), it.group, task)),
                );
                it.queued -= count;
                it.arrivals.is_empty().then(|| it.arrivals.shrink_to_fit());
            });
        }
        taken
    }

    #[inline]
    pub(crate) fn start(&mut self, group: Link, weight: usize) {
        let Some(slot) = group.slot() else { return };
        self.rerank(slot, |it| it.start(weight));
    }

    #[inline]
    pub(crate) fn leave(&mut self, group: Link) {
        let Some(slot) = group.slot() else { return };
        self.tasks[slot].entered -= 1;
        self.forget_if_unused(slot);
    }

    /// Charges a group for one more poll of a future that has its place already.
    pub(crate) fn resume(&mut self, key: Key) {
        if let Some(slot) = self.find(key).and_then(Link::slot) {
            self.rerank(slot, |it| {
                it.running.tasks += 1;
                it.running.weight += 1;
            });
        }
    }

    /// Frees that much of a group's maximum size, and stops charging it for that load. A pool that
    /// has given up its queue has forgotten its groups, so there may be less to end than this says.
    pub(crate) fn end(&mut self, key: Key, in_use: usize, load: Load) {
        let Some(slot) = self.find(key).and_then(Link::slot) else {
            return;
        };
        self.rerank(slot, |it| {
            it.in_use = it.in_use.saturating_sub(in_use);
            it.running.tasks = it.running.tasks.saturating_sub(load.tasks);
            it.running.weight = it.running.weight.saturating_sub(load.weight);
            it.is_set_aside = false;
        });
        if load.tasks > 0 {
            let waiting = self.contenders();
            (self.shares).task_ended(&mut self.tasks[slot].account, waiting);
        }
        self.forget_if_unused(slot);
    }

    /// Passes over a group until one of its tasks ends or its queue changes.
    pub(crate) fn set_aside(&mut self, group: Link) {
        let Some(slot) = group.slot() else { return };
        self.edit(slot, |it, _| it.is_set_aside = true);
    }

    pub(crate) fn set_max_size(&mut self, max_size: Option<usize>) {
        let (old, new) = (self.max_size, max_size.unwrap_or(usize::MAX));
        if old != new {
            for slot in Vec::from_iter(self.tasks.iter().map(|(slot, _)| slot)) {
                self.max_size = old;
                self.edit(slot, |it, max_size| {
                    (it.is_set_aside, *max_size) = (false, new)
                });
            }
            self.max_size = new;
        }
    }

    fn forget_if_unused(&mut self, slot: usize) {
        let tasks = &self.tasks[slot];
        if tasks.entered + tasks.in_use + tasks.running.tasks == 0 {
            self.shares.close(tasks.group.key, tasks.account);
            lanes::forget(&mut self.by_key, tasks.group.key);
            self.tasks.discard(slot);
            if self.tasks.is_sparse() {
                self.tasks.compact();
            }
        }
    }

    /// Charges a group, changes what it runs, and gives it its new rank.
    pub(super) fn rerank(&mut self, slot: usize, change: impl FnOnce(&mut Tasks)) {
        let tasks = &mut self.tasks[slot];
        let before = (tasks.counts(self.max_size), tasks.rank);
        self.shares.charge(&mut tasks.account, tasks.running);
        change(tasks);
        let has_started = tasks.running.tasks > before.0.running.tasks;
        self.rank(slot, has_started);
        self.refile(slot, before);
    }

    /// `change` gets the group, and the maximum size.
    fn edit(&mut self, slot: usize, change: impl FnOnce(&mut Tasks, &mut usize)) {
        let tasks = &mut self.tasks[slot];
        let before = (tasks.counts(self.max_size), tasks.rank);
        change(tasks, &mut self.max_size);
        self.refile(slot, before);
    }

    /// A group keeps its place among its equals, unless it `goes_last`.
    fn rank(&mut self, slot: usize, goes_last: bool) {
        let tasks = &mut self.tasks[slot];
        let standing = self.shares.charge(&mut tasks.account, tasks.running);
        // A standing is never negative, so its bits are in the same order as it is.
        let grains = (standing / GRAIN).floor().to_bits();
        if goes_last || grains != tasks.rank.0 {
            self.ranks_given += 1;
            tasks.rank = Pair(grains, self.ranks_given);
        }
    }

    #[inline(always)]
    fn refile(&mut self, slot: usize, (old, old_rank): (Counts, Pair)) {
        let tasks = &mut self.tasks[slot];
        let new = tasks.counts(self.max_size);
        let contends = |it: &Counts| it.ready + it.ready_in_line > 0;
        let joins = contends(&new) && !contends(&old);
        if joins {
            self.shares.join(&mut tasks.account, tasks.running);
        }
        if joins || (new.in_line > 0 && old.in_line == 0) {
            self.rank(slot, true);
        }
        let rank = self.tasks[slot].rank;
        let turns = ((old.ready, old_rank), (new.ready, rank));
        move_in(turns, slot, |rank, slot| self.turns.set(rank.0, rank, slot));
        self.waiting_for_turn = self.waiting_for_turn + new.ready.min(1) - old.ready.min(1);
        if old.in_line + new.in_line > 0 {
            let (before, after) = ((old.queued, old_rank), (new.queued, rank));
            let line = ((old.in_line, before), (new.in_line, after));
            move_in(line, slot, |rank, slot| self.line.set(rank, slot));
            let line = ((old.ready_in_line, before), (new.ready_in_line, after));
            move_in(line, slot, |rank, slot| self.ready_line.set(rank, slot));
        }
        self.total.replace(&old, &new);
    }
}

/// Moves a group from its old place in an order to its new one. It has a place only while the count
/// that comes with that is above zero.
#[inline(always)]
fn move_in<K: Ord + Copy>(
    places: ((usize, K), (usize, K)),
    slot: usize,
    mut set: impl FnMut(K, Option<usize>),
) {
    let [old, new] = [places.0, places.1].map(|(count, key)| (count > 0).then_some(key));
    if old != new {
        old.inspect(|&key| set(key, None));
        new.inspect(|&key| set(key, Some(slot)));
    }
}
