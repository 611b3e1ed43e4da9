//! Where submitters leave tasks that have a key, a priority or a group, without the pool's lock.
//!
//! A submitter only appends here, and a worker takes all that has come in one exchange. So the two
//! seldom touch the same memory. The pool's lock gives the inbox its room in advance, which keeps the
//! capacity exact.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Group, Key, Queued, TaskOptions};
use crate::stats::Stamp;
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::{Mutex, Nanos, Padded, SeqCstU64};
use crate::task::Job;

/// After this many tasks in a row with no options, the next asks for the ring, which is faster.
const LONGEST_PLAIN_RUN: usize = 16;

/// A task that came through the inbox. It has at most one of a key, a priority and a group.
pub(crate) struct Arrival {
    pub(super) task: Queued,
    pub(super) key: Option<Key>,
    pub(super) priority: i32,
    /// Its group is the next in its batch's list.
    pub(super) has_group: bool,
    /// It counts on from the turns that the indexed queue has given.
    pub(super) turn: u64,
}

/// The tasks that have come since the last exchange, in order.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) arrivals: VecDeque<Arrival>,
    pub(super) groups: Vec<Group>,
    pub(super) has_priorities: bool,
}

/// How many tasks a batch may have. A named group's task has less room than others.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    any: usize,
    named: usize,
}

impl Room {
    pub(super) fn in_queue(capacity: usize, queued: usize) -> Self {
        // While the queue is under half full, no group can have as many queued as it has free.
        let (any, named) = (capacity, capacity.div_ceil(2));
        Self { any, named }.less(queued)
    }

    fn less(self, tasks: usize) -> Self {
        let [any, named] = [self.any, self.named].map(|it| it.saturating_sub(tasks));
        Self { any, named }
    }
}

#[derive(Default)]
struct Contents {
    batch: Batch,
    last_turn: u64,
    plain_run: usize,
    room: Room,
}

/// These change a few times for each exchange, so workers can read them for each task.
#[derive(Default)]
struct Signals {
    /// Zero if the inbox is empty, and else the rank of its highest priority. It changes only under
    /// the inbox's lock.
    highest: SeqCstU64,
    /// Whether any of its tasks has a group. Nothing is ordered by it.
    has_groups: AtomicBool,
    /// A hint that spares submitters the lock of an inbox that is closed.
    is_open: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Inbox {
    contents: Padded<Mutex<Contents>>,
    signals: Padded<Signals>,
}

/// Orders priorities above none at all.
#[inline(always)]
fn rank(priority: Option<i32>) -> u64 {
    priority.map_or(0, |it| u64::from(it.abs_diff(i32::MIN)) + 1)
}

/// What submitters and workers use without the pool's lock.
impl Inbox {
    #[inline(always)]
    pub(crate) fn may_take(&self, options: &TaskOptions) -> bool {
        options.suits_inbox() && self.is_open()
    }

    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.signals.is_open.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn has_any(&self) -> bool {
        self.has_any_above(None)
    }

    #[inline(always)]
    pub(super) fn has_any_above(&self, priority: Option<i32>) -> bool {
        self.signals.highest.load(SeqCst) > rank(priority)
    }

    #[inline(always)]
    pub(super) fn has_groups(&self) -> bool {
        self.signals.has_groups.load(Relaxed)
    }

    /// Takes a task that it [may take](Self::may_take) and returns its turn, or else gives it back.
    /// `stamp` is told that turn too.
    #[inline(always)]
    pub(crate) fn push(
        &self,
        job: Job,
        options: &TaskOptions,
        stamp: impl FnOnce(u64) -> Stamp,
    ) -> Result<u64, Job> {
        let contents = &mut *self.contents.lock_with_backoff();
        let (key, priority, turn) = (options.key, options.priority, contents.last_turn + 1);
        let plain_run = if options.is_plain() {
            contents.plain_run + 1
        } else {
            0
        };
        let (batch, has_group) = (&mut contents.batch, options.group.is_some());
        let room = if has_group {
            contents.room.named
        } else {
            contents.room.any
        };
        if batch.arrivals.len() >= room || plain_run > LONGEST_PLAIN_RUN {
            return Err(job);
        }
        (contents.last_turn, contents.plain_run) = (turn, plain_run);
        batch.has_priorities |= priority != 0;
        if let Some(group) = options.group {
            batch
                .groups
                .is_empty()
                .then(|| self.signals.has_groups.store(true, Relaxed));
            batch.groups.push(group);
        }
        let task = Queued {
            stamp: stamp(turn),
            job,
        };
        batch.arrivals.push_back(Arrival {
            has_group,
            task,
            key,
            priority,
            turn,
        });
        if self.signals.highest.load(SeqCst) < rank(Some(priority)) {
            self.signals.highest.store(rank(Some(priority)), SeqCst);
        }
        Ok(turn)
    }
}

/// What the holder of the pool's lock uses.
impl Inbox {
    /// Lets that many tasks into an inbox that is closed. Their turns come after `last_turn`.
    pub(super) fn open(&self, last_turn: u64, room: Room) {
        let contents = &mut *self.contents.lock();
        (contents.last_turn, contents.room, contents.plain_run) = (last_turn, room, 0);
        self.signals.is_open.store(true, Relaxed);
    }

    /// Swaps an empty batch for the one that has come. With those tasks, the inbox has that `room`
    /// from now on. With `None` it closes.
    #[inline]
    pub(super) fn exchange(&self, batch: &mut Batch, room: Option<Room>) {
        let contents = &mut *self.contents.lock_with_backoff();
        std::mem::swap(&mut contents.batch, batch);
        if !batch.arrivals.is_empty() {
            self.signals.has_groups.store(false, Relaxed);
            self.signals.highest.store(rank(None), SeqCst);
        }
        if room.is_none() {
            self.signals.is_open.store(false, Relaxed);
        }
        contents.room = room.unwrap_or_default().less(batch.arrivals.len());
    }

    /// When its oldest task came.
    pub(super) fn first_arrival(&self) -> Option<Nanos> {
        let contents = self.contents.lock_with_backoff();
        Some(contents.batch.arrivals.front()?.task.stamp.time())
    }

    pub(super) fn compact(&self) {
        self.contents.lock().batch.compact();
    }
}

impl Batch {
    pub(super) fn compact(&mut self) {
        self.arrivals.shrink_to_fit();
        self.groups.shrink_to_fit();
    }
}
