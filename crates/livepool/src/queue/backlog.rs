//! The queue as the holder of the pool's lock sees it: the ring and the indexed queue, in one
//! order.
//!
//! Plain tasks go to the ring, and all others to the indexed queue. To take a task out of the
//! middle of the ring, the backlog first moves the tasks ahead of it to the indexed queue. A task
//! moves at most once, and a cancelled one leaves nothing behind. Workers stay diverted while the
//! indexed queue has a ready task, which keeps the order. They also do while a named group has any
//! task, so that the time of every task is charged to its group.

use std::cmp::Reverse;
use std::sync::Arc;

use super::indexed::{Entry, Hold, IndexedQueue, Order, order_in_ring};
use super::ring::RingOwner;
use super::{
    Answer, Assigned, Groups, Key, Link, Load, Queued, Resources, Ring, TaskOptions, Ticket,
    Ungrouped,
};
use crate::sync::{Nanos, now};

/// Bounds how long one step through a long queue holds the pool's lock.
const TASKS_A_STEP: usize = 1024;

pub(crate) struct Backlog {
    ring: RingOwner,
    indexed: IndexedQueue,
    pushed_under_lock: u64,
    last_was_plain: bool,
    /// The running tasks that are charged to [`Key::UNGROUPED`].
    ungrouped_running: usize,
    has_woken_futures: bool,
    // These are copies of what the ring was last told, so that reading them touches no contended
    // cache line.
    gate_shut: bool,
    diverted: bool,
    limit: usize,
    more_under_lock: bool,
}

/// Where a task is that someone waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    /// It has left the queue, or was never in it.
    Gone,
    /// It needs only a thread, or an earlier task with its key does.
    Ready {
        may_run_on_caller: bool,
    },
    Delayed,
    /// A task that has this key has started, and has to end first.
    Behind(Key),
    /// This group is at its maximum size, with so many tasks running.
    Capped {
        group: Key,
        running: usize,
    },
}

impl Default for Backlog {
    fn default() -> Self {
        let mut ring = RingOwner::new();
        ring.set_gate_shut(true);
        Self {
            ring,
            indexed: IndexedQueue::default(),
            pushed_under_lock: 0,
            last_was_plain: true,
            ungrouped_running: 0,
            has_woken_futures: false,
            gate_shut: true,
            diverted: false,
            limit: 0,
            more_under_lock: false,
        }
    }
}

/// The ring and its two switches.
impl Backlog {
    pub(crate) fn ring(&self) -> Arc<Ring> {
        self.ring.share()
    }

    /// From now until [`Backlog::reopen`], the queue grows only under the lock.
    pub(crate) fn shut_gate(&mut self) {
        if !std::mem::replace(&mut self.gate_shut, true) {
            self.ring.set_gate_shut(true);
        }
    }

    /// Lets submitters fill the queue up to `capacity` without the lock.
    pub(crate) fn reopen(&mut self, capacity: usize) {
        // After a task with options, the next task would probably only shut the gate again.
        if self.gate_shut && !self.last_was_plain {
            return;
        }
        let limit = capacity.saturating_sub(self.indexed.len());
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.ring.set_limit(limit);
        }
        // A submitter that checked for room before the gate was shut may still win its CAS. Only
        // one can, so the gate opens only when there is room for one.
        if self.gate_shut && self.len() < capacity {
            self.gate_shut = false;
            self.ring.set_gate_shut(false);
        }
    }

    /// While workers are diverted, the queue shrinks only under the lock.
    pub(crate) fn divert(&mut self, wanted: bool) {
        let indexed = self.indexed.ready() > 0;
        if std::mem::replace(&mut self.more_under_lock, indexed) != indexed {
            self.ring.set_more_under_lock(indexed);
        }
        let diverted = wanted || indexed || !self.groups().is_empty();
        if std::mem::replace(&mut self.diverted, diverted) != diverted {
            self.ring.set_diverted(diverted);
        }
    }

    /// Frees an empty ring's blocks.
    pub(crate) fn release_memory(&mut self) {
        self.freeze();
        self.pushed_under_lock += self.ring.release_blocks();
    }

    /// Whether a burst has left the indexed queue with far more memory than its tasks need.
    #[inline]
    pub(crate) fn is_sparse(&self) -> bool {
        self.indexed.is_sparse()
    }

    /// Frees that memory, if the queue is still sparse.
    pub(crate) fn compact(&mut self) {
        if self.is_sparse() {
            self.indexed.compact();
        }
    }

    fn freeze(&mut self) {
        self.shut_gate();
        self.divert(true);
    }
}

/// Counting tasks, and adding them.
impl Backlog {
    /// The tasks that take capacity: the ready and the held.
    pub(crate) fn len(&self) -> usize {
        self.ring.len() + self.indexed.len()
    }

    /// The tasks that a worker could start now.
    pub(crate) fn ready(&self) -> usize {
        self.ring.len() + self.indexed.ready()
    }

    /// The tasks that wait for their time, their key or room in their group.
    pub(crate) fn held(&self) -> usize {
        self.indexed.len() - self.indexed.ready()
    }

    /// The tasks that wait for room.
    pub(crate) fn in_line(&self) -> usize {
        self.indexed.in_line()
    }

    /// The tasks that wait for room, and that nothing else holds back.
    pub(crate) fn ready_in_line(&self) -> usize {
        self.indexed.line.ready() + self.groups().total().ready_in_line
    }

    /// Whether any task waits for a worker, a key or its group, and not just for its time.
    pub(crate) fn has_work_due(&self) -> bool {
        let capped = self.groups().total().capped;
        self.ready() + self.ready_in_line() + self.indexed.behind() + capped > 0
    }

    /// How many tasks went in without the lock.
    pub(crate) fn pushed_freely(&self) -> u64 {
        self.ring.pushed() - self.pushed_under_lock
    }

    /// Whether a worker could start this task now.
    pub(crate) fn would_be_ready(&self, options: &TaskOptions) -> bool {
        let has_room_in = |group| {
            let counts = self.groups().counts(group);
            (self.groups().max_size()).is_none_or(|max| counts.in_use + counts.ready < max)
        };
        let Resources { key, group, .. } = options.resources();
        options.delay.unwrap_or(0) == 0
            && key.is_none_or(|key| self.indexed.lane(key).is_none())
            && group.is_none_or(has_room_in)
    }

    /// Whether a submitter may run this task. With a maximum size for groups, only workers run theirs.
    pub(crate) fn may_run_on_caller(&self, task: &Queued, options: &TaskOptions) -> bool {
        task.may_run_on_caller(options)
            && (options.group.is_none() || self.groups().max_size().is_none())
    }

    pub(crate) fn push(&mut self, task: Queued, options: &TaskOptions) -> Ticket {
        self.last_was_plain = *options == TaskOptions::PLAIN;
        if self.last_was_plain {
            self.pushed_under_lock += 1;
            return Ticket::Ring(self.ring.push_past_gate(task));
        }
        self.add(task, options, None)
    }

    /// Gives a task that [would be ready](Self::would_be_ready) straight to a worker.
    pub(crate) fn bypass(&mut self, task: Queued, options: &TaskOptions) -> Assigned {
        let hold = self.indexed.ask_for_key(options.key, Link::NONE);
        debug_assert!(hold == Hold::None, "rule 7");
        if let Some(group) = &options.group {
            self.advance_groups();
            let groups = &mut self.indexed.groups;
            let group = groups.enter(group);
            groups.start(group, 1);
            groups.leave(group);
        }
        let mut resources = options.resources();
        resources.charged = resources.group;
        self.charged(Assigned { task, resources })
    }

    #[inline(always)]
    fn add(&mut self, task: Queued, options: &TaskOptions, line: Option<Option<Answer>>) -> Ticket {
        if options.group.is_some() && self.groups().is_empty() {
            self.advance_groups();
        }
        let order = self.next_order();
        self.indexed.add(task, options, order, line)
    }

    fn next_order(&mut self) -> Order {
        self.indexed.order_at(self.ring.pushed())
    }
}

/// Named groups.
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
            groups.serve(group);
            groups.resume(group);
            self.ungrouped_running += usize::from(group == Key::UNGROUPED);
            group
        })
    }

    #[inline(never)]
    fn advance_groups(&mut self) {
        let ungrouped = self.ungrouped();
        self.indexed
            .groups
            .advance(now(), ungrouped, self.has_woken_futures);
    }

    fn ungrouped(&self) -> Ungrouped {
        Ungrouped {
            running: Load::of_threads(self.ungrouped_running),
            is_waiting: self.indexed.ready_ungrouped()
                + self.indexed.line.ready()
                + self.ring.len()
                > 0,
        }
    }

    /// Charges a task that has no group to [`Key::UNGROUPED`], if it starts beside named ones.
    #[inline(always)]
    fn charged(&mut self, mut task: Assigned) -> Assigned {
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
    fn full_group_of(&self, slot: usize) -> Option<Key> {
        let group = self.groups().key(self.indexed.entry(slot).group);
        group.filter(|&it| !self.groups().has_room_to_run(it, 1))
    }
}

/// The line of tasks that wait for room.
impl Backlog {
    /// Puts a task in line. A submitter that blocks is given an `answer`, and watches its own
    /// patience. Any other task shows as [overdue](Self::next_overdue) from `gives_up_at` on.
    pub(crate) fn join_line(
        &mut self,
        task: Queued,
        options: &TaskOptions,
        answer: Option<Answer>,
        gives_up_at: Option<Nanos>,
    ) -> Ticket {
        let ticket = self.add(task, options, Some(answer));
        if let (Some(time), Some(slot)) = (gives_up_at, self.indexed.find(ticket)) {
            self.indexed.patience.set(slot, time);
        }
        ticket
    }

    /// The task in line that gives up first, and when.
    #[inline]
    pub(crate) fn next_overdue(&self) -> Option<(Nanos, Ticket)> {
        let (time, slot) = self.indexed.patience.next_end()?;
        Some((time, self.indexed.ticket(slot)))
    }

    pub(crate) fn is_in_line(&self, ticket: Ticket) -> bool {
        (self.indexed.find(ticket)).is_some_and(|slot| self.indexed.entry(slot).in_line)
    }

    /// The task in line whose turn it is, or that of those that are ready. A named group's task is
    /// passed over unless its group `may_queue`, which is asked with how many it has queued.
    pub(crate) fn next_in_line(
        &mut self,
        ready_only: bool,
        may_queue: impl FnOnce(usize) -> bool,
    ) -> Option<Ticket> {
        let mut slot = self.indexed.line.first(ready_only);
        if self.groups().total().in_line > 0 {
            let queued = self.len() - self.groups().total().queued;
            let rival = slot.map(|_| (queued, self.ungrouped()));
            let named = self.indexed.groups.next_in_line(ready_only, rival);
            slot = named.filter(|it| may_queue(it.1)).map(|it| it.0).or(slot);
        }
        slot.map(|slot| self.indexed.ticket(slot))
    }

    /// Queues the task with this ticket, which must be in line.
    pub(crate) fn admit(&mut self, ticket: Ticket) -> (Option<Answer>, Ticket) {
        let slot = self.indexed.find(ticket).expect("it is in line");
        let answer = self.indexed.take_answer(slot);
        let entry = self.indexed.entry(slot);
        // The ring is faster, since a ready task in the indexed queue diverts the workers. Moving
        // there changes the task's ticket, though, and only a blocked submitter can be told of
        // that.
        if answer.is_some() && entry.is_plain() && entry.may_run_on_caller {
            let task = self.indexed.remove(slot).task.admitted();
            return (answer, self.push(task, &TaskOptions::PLAIN));
        }
        let order = self.next_order();
        (answer, self.indexed.admit(slot, order))
    }

    /// Takes out the task with this ticket, or else the first, if it is in line.
    pub(crate) fn leave_line(
        &mut self,
        ticket: Option<Ticket>,
    ) -> Option<(Queued, Option<Answer>)> {
        let ticket = ticket.or_else(|| self.next_in_line(false, |_| true));
        let slot = self.indexed.find(ticket.filter(|&it| self.is_in_line(it))?);
        let entry = self.indexed.remove(slot?);
        Some((entry.task, entry.answer))
    }
}

/// Taking tasks out.
impl Backlog {
    /// The next task to run.
    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Assigned> {
        match self.groups().is_empty() {
            true => self.pop_ungrouped(false),
            false => self.pop_in_turn(),
        }
    }

    /// The group's next task, unless it may not run on a submitter.
    pub(crate) fn pop_for_caller(&mut self, group: Option<Key>) -> Option<Queued> {
        let Some(group) = group else {
            return self.pop_ungrouped(true).map(|it| it.task);
        };
        let (slot, _) = self.groups().first_and_least_urgent(group)?;
        (self.is_for_anyone(self.indexed.entry(slot))).then(|| self.indexed.remove(slot).task)
    }

    #[inline(never)]
    fn pop_in_turn(&mut self) -> Option<Assigned> {
        let mut ungrouped = self.ungrouped();
        loop {
            let turn = self.indexed.groups.next(ungrouped)?;
            let task = match turn.task {
                Some(slot) => {
                    self.indexed.groups.serve(turn.group);
                    return Some(self.indexed.assign(slot));
                }
                None => self.pop_ungrouped(false),
            };
            if let Some(task) = task {
                self.indexed.groups.serve(turn.group);
                return Some(self.charged(task));
            }
            // It was the turn of tasks that are still in line.
            ungrouped.is_waiting = false;
        }
    }

    fn pop_ungrouped(&mut self, for_caller: bool) -> Option<Assigned> {
        let indexed = self.indexed.next_ready();
        let ring_rank = || (Reverse(0), order_in_ring(self.ring.taken()));
        if indexed.is_none_or(|(rank, _)| rank > ring_rank())
            && let Some((index, task)) = self.ring.take_past_diversion()
        {
            if for_caller && task.job.properties().needs_worker {
                self.freeze();
                (self.indexed).add(task, &TaskOptions::PLAIN, order_in_ring(index), None);
                return None;
            }
            return Some(task.into());
        }
        let (_, slot) = indexed?;
        (!for_caller || self.indexed.entry(slot).may_run_on_caller)
            .then(|| self.indexed.assign(slot))
    }

    /// Passes on what a task had that has ended.
    #[inline]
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

    fn is_for_anyone(&self, entry: &Entry) -> bool {
        entry.may_run_on_caller && (entry.group == Link::NONE || self.groups().max_size().is_none())
    }

    fn runnable_for(&self, slot: usize) -> Option<usize> {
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
    fn index_oldest(&mut self) -> Option<Nanos> {
        self.freeze();
        let (index, task) = self.ring.take_past_diversion()?;
        let arrived = task.stamp.latest();
        (self.indexed).add(task, &TaskOptions::PLAIN, order_in_ring(index), None);
        Some(arrived)
    }
}

/// Delays, deadlines and timeouts. Each method does a bounded amount of work, and leaves the rest still due.
impl Backlog {
    pub(crate) fn next_due(&self) -> Option<Nanos> {
        self.indexed.next_due().map(|(due, _)| due)
    }

    /// Makes due tasks ready. Under `RunOldest`, pass `may_use_ring` as false: a submitter may run
    /// any task in the ring, and must not run a delayed one.
    pub(crate) fn end_delays(&mut self, now: Nanos, may_use_ring: bool) {
        for slot in self.indexed.take_due(now, TASKS_A_STEP) {
            let entry = self.indexed.entry(slot);
            if may_use_ring && entry.forgets_ticket && !entry.in_line && entry.is_plain() {
                // Both parts of the queue count towards one capacity.
                self.shut_gate();
                let task = self.indexed.remove(slot).task;
                self.push(task, &TaskOptions::PLAIN);
            } else {
                let order = self.next_order();
                self.indexed.end_delay(slot, order);
            }
        }
    }

    /// The earliest deadline outside the ring.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<Nanos> {
        self.indexed.next_deadline().map(|(deadline, _)| deadline)
    }

    /// Takes out tasks whose deadline has come, with the answers of those that block in line. It does
    /// not see the tasks in the ring.
    pub(crate) fn take_past_deadline(&mut self, now: Nanos) -> Vec<(Queued, Option<Answer>)> {
        let next = || {
            let (_, slot) = self.indexed.next_deadline().filter(|it| it.0 <= now)?;
            let entry = self.indexed.remove(slot);
            Some((entry.task, entry.answer))
        };
        std::iter::from_fn(next).take(TASKS_A_STEP).collect()
    }

    /// Takes out tasks that arrived before `cutoff`, and says when the oldest remaining task
    /// arrived.
    pub(crate) fn expire(&mut self, cutoff: Nanos) -> (Vec<Queued>, Option<Nanos>) {
        // A task's age shows only once it is out of the ring, so one that has not expired comes out
        // too.
        let _ = (0..=TASKS_A_STEP).all(|_| self.index_oldest().is_some_and(|it| it < cutoff));
        let mut expired = Vec::new();
        loop {
            match self.indexed.oldest() {
                Some((arrived, slot)) if arrived < cutoff && expired.len() < TASKS_A_STEP => {
                    expired.push(self.indexed.remove(slot).task);
                }
                oldest => return (expired, oldest.map(|(arrived, _)| arrived)),
            }
        }
    }
}
