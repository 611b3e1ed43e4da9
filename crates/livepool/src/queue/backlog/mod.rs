//! The queue as the holder of the pool's lock sees it: the ring, the inbox's tasks and the indexed
//! queue, in one order.
//!
//! Plain tasks go to the ring. Those with one option go through the inbox, if that is open, and all
//! others to the indexed queue. Only there can a task be found or taken out of the middle, so the
//! backlog moves tasks there when it has to. A task moves at most once, and a cancelled one leaves
//! nothing behind.
//!
//! Workers stay diverted while a task outside the ring is ready, which keeps the order. They also do
//! while a named group has any task, so that the time of every task is charged to its group.

mod entrances;
mod groups;
mod line;
mod take;
mod time;
mod unindexed;

use std::sync::Arc;

use super::arrivals::Arrivals;
use super::inbox::Inbox;
use super::indexed::{IndexedQueue, Order, Way};
use super::ring::RingOwner;
use super::{Assigned, Key, Queued, Resources, TaskOptions, Ticket};
use crate::sync::Nanos;

/// Bounds how long one step through a long queue holds the pool's lock.
const TASKS_A_STEP: usize = 1024;

/// The way in that suits the task which last came to the lock. The next is probably like it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Entrance {
    Ring,
    Inbox,
    Lock,
}

pub(crate) struct Backlog {
    ring: RingOwner,
    indexed: IndexedQueue,
    pushed_under_lock: u64,
    entrance: Entrance,
    inbox: Arc<Inbox>,
    /// The queue's capacity, if the inbox is open.
    inbox_capacity: Option<usize>,
    arrivals: Arrivals,
    /// How many tasks have come out of the inbox.
    collected: u64,
    collected_at: Nanos,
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
            entrance: Entrance::Ring,
            inbox: Arc::default(),
            inbox_capacity: None,
            arrivals: Arrivals::default(),
            collected: 0,
            collected_at: 0,
            ungrouped_running: 0,
            has_woken_futures: false,
            gate_shut: true,
            diverted: false,
            limit: 0,
            more_under_lock: false,
        }
    }
}

/// Counting tasks, and adding them.
impl Backlog {
    /// The tasks that take capacity: the ready and the held.
    pub(crate) fn len(&self) -> usize {
        self.ring.len() + self.indexed.len() + self.arrivals.len()
    }

    /// The tasks that a worker could start now, and those that nobody has yet found to be held.
    pub(crate) fn ready(&self) -> usize {
        self.ring.len() + self.indexed.ready() + self.arrivals.len()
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
        self.ring.pushed() - self.pushed_under_lock + self.collected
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
        self.entrance = match options {
            _ if options.is_plain() => Entrance::Ring,
            _ if options.suits_inbox() => Entrance::Inbox,
            _ => Entrance::Lock,
        };
        if options.is_plain() {
            self.pushed_under_lock += 1;
            return Ticket::Ring(self.ring.push_past_gate(task));
        }
        self.add(task, options, Way::Lock)
    }

    /// Gives a task that [would be ready](Self::would_be_ready) straight to a worker.
    pub(crate) fn bypass(&mut self, task: Queued, options: &TaskOptions) -> Assigned {
        let has_key = options.key.is_none_or(|it| self.indexed.take_key(it));
        debug_assert!(has_key, "rule 7");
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
    fn add(&mut self, task: Queued, options: &TaskOptions, way: Way) -> Ticket {
        if options.group.is_some() && self.groups().is_empty() {
            self.advance_groups();
        }
        let order = self.next_order();
        self.indexed.add(task, options, order, way)
    }

    fn next_order(&mut self) -> Order {
        self.indexed.order_at(self.ring.pushed())
    }
}
