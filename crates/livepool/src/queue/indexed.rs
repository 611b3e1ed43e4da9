//! The tasks that are not in the ring, and the indexes that find them.
//!
//! A task here may be **held**, by its delay or by an earlier task with its key. Independently, it
//! may be **in line**, which means that it waits for room in the queue. A task that is neither is
//! ready. [`IndexedQueue::file`] derives every index from those two facts, so each change takes the
//! entry out of the indexes, edits it, and puts it back. A task of a named group is in that group's
//! indexes, and the group's maximum size may hold it back as well.

use std::cmp::Reverse;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use super::groups::{Filing, Groups};
use super::index::{Index, Pair, earlier};
use super::lanes::{self, Key, KeyMap, Lane, Link};
use super::levels::{Buckets, Levels};
use super::slots::Slots;
use super::waiting::{Line, Patience};
use super::{Answer, Assigned, Queued, Resources, TaskOptions, Ticket};
use crate::stats::Stamp;
use crate::sync::Nanos;
use crate::task::{Detached, Job};

/// A place in the order of arrival. The first number is how many tasks had entered the ring by
/// then. The second orders the tasks that bypassed the ring, and puts them ahead of the ring's next
/// task.
pub(super) type Order = Pair;

const RINGS_TURN: u64 = u64::MAX;

pub(super) fn order_in_ring(index: u64) -> Order {
    Pair(index, RINGS_TURN)
}

/// Delays share a bucket for about a quarter of a millisecond, which keeps each heap in the cache.
const DUE_BUCKET: Nanos = 1 << 18;

/// The task with the lowest rank runs first.
pub(super) type Rank = (Reverse<i32>, Order);

/// Marks the id of a task that is listed by its turn.
const FROM_INBOX: u64 = 1 << 63;

/// How a task comes in.
pub(super) enum Way {
    Lock,
    Inbox,
    /// It waits for room, and its submitter too if that has an answer.
    Line(Option<Answer>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hold {
    None,
    /// The task's stamp is the time at which it is due.
    Delayed,
    /// The task's delay is being ended at this moment.
    Due,
    /// The task is in its key's lane. For the first task there, `before` is left stale to save a
    /// cache miss.
    Behind {
        before: Link,
        after: Link,
    },
}

/// An entry fills two cache lines, so one more field would cost a third.
pub(super) struct Entry {
    pub(super) task: Queued,
    pub(super) priority: i32,
    pub(super) key: Option<Key>,
    pub(super) group: Link,
    pub(super) has_deadline: bool,
    pub(super) may_run_on_caller: bool,
    pub(super) forgets_ticket: bool,
    pub(super) hold: Hold,
    pub(super) in_line: bool,
    /// It is set only while the task is in line and its submitter is blocked.
    pub(super) answer: Option<Answer>,
    pub(super) order: Order,
    id: u64,
}

#[cfg(all(target_pointer_width = "64", not(livepool_loom)))]
const _: () = assert!(size_of::<Option<Entry>>() == 128);

#[derive(Default)]
pub(super) struct IndexedQueue {
    entries: Slots<Entry>,
    /// The last turn that has been given. An open inbox gives the next ones.
    pub(super) turns: u64,
    lanes: KeyMap<Lane>,
    /// The ready tasks that have no group are in one of these two.
    from_ring: Index<u64>,
    ready: Levels,
    delayed: Buckets<Nanos>,
    behind: usize,
    /// The tasks in line that have no group.
    pub(super) line: Line,
    pub(super) patience: Patience,
    pub(super) groups: Groups,
    by_deadline: Index<Pair>,
    /// The tasks from the inbox that someone may look for, by their turn.
    by_turn: KeyMap<usize>,
    // These two indexes are built when first needed, and dropped when no task is left.
    by_age: Option<Index<(Nanos, u64)>>,
    by_priority: Option<Index<(i32, Order)>>,
}

impl IndexedQueue {
    /// How many tasks take capacity, which those in line do not.
    pub(super) fn len(&self) -> usize {
        self.entries.len() - self.in_line() + self.groups.total().arrivals
    }

    pub(super) fn has_entries(&self) -> bool {
        self.entries.len() > 0
    }

    pub(super) fn in_line(&self) -> usize {
        self.line.len() + self.groups.total().in_line
    }

    pub(super) fn ready(&self) -> usize {
        self.ready_ungrouped() + self.groups.total().ready
    }

    pub(super) fn ready_ungrouped(&self) -> usize {
        self.from_ring.len() + self.ready.len()
    }

    /// How many tasks wait for their key.
    pub(super) fn behind(&self) -> usize {
        self.behind
    }

    #[inline]
    pub(super) fn is_sparse(&self) -> bool {
        self.entries.is_sparse()
    }

    pub(super) fn compact(&mut self) {
        self.entries.compact();
    }

    pub(super) fn entry(&self, slot: usize) -> &Entry {
        &self.entries[slot]
    }

    pub(super) fn find(&self, ticket: Ticket) -> Option<usize> {
        match ticket {
            Ticket::Ring(index) => self.from_ring.get(index),
            Ticket::Inbox(turn) => self.by_turn.get(&Key::of_number(turn)).copied(),
            Ticket::Indexed { slot, id } => (self.entries.get(slot)?.id == id).then_some(slot),
        }
    }

    pub(super) fn lane(&self, key: Key) -> Option<&Lane> {
        self.lanes.get(&key)
    }

    /// The first of the ready tasks that have no group.
    pub(super) fn next_ready(&self) -> Option<(Rank, usize)> {
        let rank = |(index, slot)| ((Reverse(0), order_in_ring(index)), slot);
        earlier(self.ready.first(), self.from_ring.first().map(rank))
    }

    pub(super) fn next_due(&self) -> Option<(Nanos, usize)> {
        self.delayed
            .first()
            .map(|((_, Pair(due, _)), slot)| (due, slot))
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<(Nanos, usize)> {
        self.by_deadline.first().map(|(key, slot)| (key.0, slot))
    }

    pub(super) fn ticket(&self, slot: usize) -> Ticket {
        let id = self.entries[slot].id;
        Ticket::Indexed { slot, id }
    }

    /// How many tasks take a place in the queue while they wait for this key.
    pub(super) fn queued_behind(&self, key: Key) -> usize {
        let entry = |link: Link| link.slot().map(|slot| &self.entries[slot]);
        let next = |it: &&Entry| match it.hold {
            Hold::Behind { after, .. } => entry(after),
            _ => None,
        };
        let first = self.lane(key).and_then(|lane| entry(lane.first));
        let behind = std::iter::successors(first, next);
        behind.filter(|entry| !entry.in_line).count()
    }

    /// How many wait for the keys of this group's queued tasks.
    pub(super) fn queued_behind_group(&self, group: Link) -> usize {
        let is_in_group = |it: &Lane| {
            it.head
                .slot()
                .is_some_and(|it| self.entries[it].group == group)
        };
        let lanes = self.lanes.iter().filter(|(_, lane)| is_in_group(lane));
        lanes.map(|(&key, _)| self.queued_behind(key)).sum()
    }

    /// The task that has been waiting for a worker the longest, and since when.
    pub(super) fn oldest(&mut self) -> Option<(Nanos, usize)> {
        let index = || index_of(&self.entries, Entry::age);
        self.by_age
            .get_or_insert_with(index)
            .first()
            .map(|((since, _), slot)| (since, slot))
    }

    /// Of the tasks that have no group, the oldest of the lowest priority.
    pub(super) fn least_urgent(&mut self) -> Option<usize> {
        let index = || index_of(&self.entries, Entry::urgency);
        self.by_priority
            .get_or_insert_with(index)
            .first()
            .map(|(_, slot)| slot)
    }

    /// The order of a task that arrives when `pushed` have entered the ring.
    pub(super) fn order_at(&mut self, pushed: u64) -> Order {
        Pair(pushed, self.next_turn())
    }

    #[inline(always)]
    pub(super) fn add(
        &mut self,
        mut task: Queued,
        options: &TaskOptions,
        order: Order,
        way: Way,
    ) -> Ticket {
        let slot = self.entries.vacancy();
        let (id, line) = match way {
            Way::Inbox if task.job.id().is_some() => {
                self.by_turn.insert(Key::of_number(order.1), slot);
                (order.1 | FROM_INBOX, None)
            }
            Way::Inbox => (order.1, None),
            Way::Line(answer) => (self.next_turn(), Some(answer)),
            Way::Lock => (self.next_turn(), None),
        };
        let hold = match options.delay {
            Some(delay @ 1..) => {
                let due = task.stamp.time().saturating_add(delay);
                task.stamp = Stamp::at(due.min(Stamp::LATEST));
                Hold::Delayed
            }
            _ => self.ask_for_key(options.key, Link::to(slot)),
        };
        let deadline = task.job.deadline();
        deadline.inspect(|&it| self.by_deadline.set(Pair(it, id), Some(slot)));
        self.entries.insert(Entry {
            may_run_on_caller: task.may_run_on_caller(options),
            has_deadline: deadline.is_some(),
            group: (options.group.as_ref()).map_or(Link::NONE, |it| self.groups.enter(it)),
            task,
            priority: options.priority,
            key: options.key,
            forgets_ticket: options.forgets_ticket,
            hold,
            in_line: line.is_some(),
            answer: line.flatten(),
            order,
            id,
        });
        self.file(slot, true);
        Ticket::Indexed { slot, id }
    }

    /// Lets a task in from the line. Its wait for a worker starts now, or when its delay ends.
    pub(super) fn admit(&mut self, slot: usize, order: Order) -> Ticket {
        self.patience.clear(slot);
        self.edit(slot, |entry| {
            (entry.in_line, entry.order) = (false, order);
            if entry.hold != Hold::Delayed {
                let job = Job::new(Detached(|| ()), entry.task.job.site());
                let stamp = entry.task.stamp;
                entry.task = std::mem::replace(&mut entry.task, Queued { job, stamp }).admitted();
            }
        });
        self.ticket(slot)
    }

    pub(super) fn take_answer(&mut self, slot: usize) -> Option<Answer> {
        self.entries[slot].answer.take()
    }

    /// Returns up to `most` tasks that are due. The caller must remove each or end its delay. They
    /// are scattered in memory, so finding them all first lets their cache misses overlap.
    pub(super) fn take_due(&mut self, now: Nanos, most: usize) -> Vec<usize> {
        let mut taken = Vec::new();
        while taken.len() < most
            && let Some(((bucket, key), slot)) = self.delayed.first()
            && key.0 <= now
        {
            self.delayed.set(bucket, key, None);
            self.entries.prefetch(slot);
            taken.push(slot);
        }
        for &slot in &taken {
            self.entries[slot].hold = Hold::Due;
        }
        taken
    }

    /// Ends a delay. The task goes on as if it had been submitted when it was due.
    pub(super) fn end_delay(&mut self, slot: usize, order: Order) {
        let hold = self.ask_for_key(self.entries[slot].key, Link::to(slot));
        self.edit(slot, |entry| (entry.hold, entry.order) = (hold, order));
    }

    /// Takes a task that is not held, to be run. Its key and its place in its group stay in use.
    #[inline(always)]
    pub(super) fn assign(&mut self, slot: usize) -> Assigned {
        debug_assert!(self.entries[slot].hold == Hold::None, "rule 7");
        let Entry {
            task,
            key,
            group: link,
            in_line,
            ..
        } = self.take(slot);
        let group = self.groups.key(link);
        if group.is_some() {
            self.groups.start(link, 1);
            self.groups.leave(link);
        }
        let task = if in_line { task.admitted() } else { task };
        if let Some(lane) = key.and_then(|key| self.lanes.get_mut(&key)) {
            debug_assert!(lane.head == Link::to(slot), "rule 7");
            lane.head = Link::NONE;
            lane.first
                .slot()
                .inspect(|&next| self.entries.prefetch(next));
        }
        (self.ready.first()).inspect(|&(_, next)| self.entries.prefetch(next));
        let resources = Resources {
            key,
            group,
            charged: group,
        };
        Assigned { task, resources }
    }

    /// Takes a task that will not run.
    pub(super) fn remove(&mut self, slot: usize) -> Entry {
        let entry = self.take(slot);
        self.groups.leave(entry.group);
        match (entry.key, entry.hold) {
            (Some(key), Hold::None) => self.release(key),
            (Some(key), Hold::Behind { before, after }) => self.unlink(key, slot, before, after),
            _ => {}
        }
        entry
    }

    /// Takes every task, and forgets every key and group.
    pub(super) fn clear(&mut self) -> impl Iterator<Item = Entry> + use<> {
        let old = std::mem::take(self);
        self.turns = old.turns;
        self.groups.set_max_size(old.groups.max_size());
        old.entries.into_values()
    }

    /// Gives the key to `task` if it is free, and otherwise puts the task at the end of the key's
    /// lane.
    fn ask_for_key(&mut self, key: Option<Key>, task: Link) -> Hold {
        let Some(key) = key else { return Hold::None };
        let lane = match self.lanes.entry(key) {
            Occupied(lane) => lane.into_mut(),
            Vacant(free) => {
                free.insert(Lane::default()).head = task;
                return Hold::None;
            }
        };
        let before = std::mem::replace(&mut lane.last, task);
        match before.slot() {
            Some(last) => *self.entries[last].links().1 = task,
            None => lane.first = task,
        }
        Hold::Behind {
            before,
            after: Link::NONE,
        }
    }

    /// Gives the key to a task that goes straight to a worker, unless it is in use.
    #[inline(always)]
    pub(super) fn take_key(&mut self, key: Key) -> bool {
        let Vacant(free) = self.lanes.entry(key) else {
            return false;
        };
        free.insert(Lane::default());
        true
    }

    /// Passes the key to the next task that has it.
    #[inline]
    pub(super) fn release(&mut self, key: Key) {
        let Occupied(mut place) = self.lanes.entry(key) else {
            return;
        };
        let lane = place.get_mut();
        let Some(next) = lane.first.slot() else {
            place.remove();
            return lanes::shrink(&mut self.lanes);
        };
        lane.head = lane.first;
        lane.first = *self.entries[next].links().1;
        if lane.first == Link::NONE {
            lane.last = Link::NONE;
        }
        self.edit(next, |entry| entry.hold = Hold::None);
    }

    fn unlink(&mut self, key: Key, slot: usize, before: Link, after: Link) {
        let lane = self.lanes.get_mut(&key).expect("a task is behind another");
        let before = if lane.first == Link::to(slot) {
            Link::NONE
        } else {
            before
        };
        match before.slot() {
            Some(before) => *self.entries[before].links().1 = after,
            None => lane.first = after,
        }
        match after.slot() {
            Some(after) => *self.entries[after].links().0 = before,
            None => lane.last = before,
        }
    }

    fn next_turn(&mut self) -> u64 {
        self.turns += 1;
        self.turns
    }

    #[inline(always)]
    fn take(&mut self, slot: usize) -> Entry {
        self.file(slot, false);
        let entry = self.entries.remove(slot);
        if entry.in_line {
            self.patience.clear(slot);
        } else if entry.id & FROM_INBOX != 0 {
            lanes::forget(&mut self.by_turn, Key::of_number(entry.id & !FROM_INBOX));
        }
        if let Some(deadline) = entry
            .has_deadline
            .then(|| entry.task.job.deadline())
            .flatten()
        {
            self.by_deadline.set(Pair(deadline, entry.id), None);
        }
        if self.entries.len() == 0 {
            (self.by_age, self.by_priority) = (None, None);
        }
        entry
    }

    fn edit<T>(&mut self, slot: usize, edit: impl FnOnce(&mut Entry) -> T) -> T {
        self.file(slot, false);
        let result = edit(&mut self.entries[slot]);
        self.file(slot, true);
        result
    }

    /// Puts the entry into each index that it belongs in, or takes it out of them.
    #[inline(always)]
    fn file(&mut self, slot: usize, filed: bool) {
        let entry = &self.entries[slot];
        let slot = filed.then_some(slot);
        match entry.hold {
            Hold::None if entry.in_line || entry.group != Link::NONE => {}
            Hold::None if entry.order.1 == RINGS_TURN => self.from_ring.set(entry.order.0, slot),
            Hold::None => self.ready.set(entry.priority, entry.order, slot),
            Hold::Delayed => {
                let due = entry.task.stamp.time();
                self.delayed
                    .set(due / DUE_BUCKET, Pair(due, entry.id), slot);
            }
            Hold::Behind { .. } if filed => self.behind += 1,
            Hold::Behind { .. } => self.behind -= 1,
            Hold::Due => {}
        }
        if entry.group != Link::NONE {
            self.groups.file(entry.group, entry.filing(), slot);
        } else if entry.in_line {
            let filing = entry.filing();
            (self.line).set(filing.priority, filing.order, filing.is_ready, slot);
        }
        if let Some(index) = &mut self.by_age
            && let Some(age) = entry.age()
        {
            index.set(age, slot);
        }
        if let Some(index) = &mut self.by_priority
            && let Some(urgency) = entry.urgency()
        {
            index.set(urgency, slot);
        }
    }
}

impl Entry {
    fn links(&mut self) -> (&mut Link, &mut Link) {
        match &mut self.hold {
            Hold::Behind { before, after } => (before, after),
            _ => unreachable!("only a task that is behind another is linked"),
        }
    }

    /// Whether it needs none of the indexes, once it is neither delayed nor in line.
    pub(super) fn is_plain(&self) -> bool {
        self.priority == 0 && self.key.is_none() && self.group == Link::NONE && !self.has_deadline
    }

    fn filing(&self) -> Filing {
        Filing {
            priority: self.priority,
            // The end of a delay changes a task's order, but not its place in line.
            order: if self.in_line {
                Pair(0, self.id)
            } else {
                self.order
            },
            is_ready: self.hold == Hold::None,
            in_line: self.in_line,
        }
    }

    fn age(&self) -> Option<(Nanos, u64)> {
        let is_waiting = !self.in_line && !matches!(self.hold, Hold::Delayed | Hold::Due);
        is_waiting.then(|| (self.task.stamp.latest(), self.id))
    }

    fn urgency(&self) -> Option<(i32, Order)> {
        (!self.in_line && self.group == Link::NONE).then_some((self.priority, self.order))
    }
}

fn index_of<K: Ord>(entries: &Slots<Entry>, key: fn(&Entry) -> Option<K>) -> Index<K> {
    let keyed = entries
        .iter()
        .filter_map(|(slot, entry)| Some((key(entry)?, slot)));
    keyed.collect()
}
