//! A pool's one queue.
//!
//! The [`Ring`] is what submitters and workers use without a lock. The [`Backlog`] lives under the
//! pool's lock and does all that the ring cannot: priorities, keys, groups, delays, and taking a task out
//! of the middle. It has two switches on the ring, each a bit in a word that the lock-free side has
//! to CAS anyway:
//!
//! - it can **shut the gate**, and submitters have to come to the lock;
//! - it can **divert** workers, and they have to come to the lock.
//!
//! With both set, the ring is an ordinary data structure behind a mutex. While tasks with a key,
//! a priority or a group keep coming, both stay set, and submitters use the [`Inbox`] in place of the ring.

mod arrivals;
mod backlog;
mod groups;
mod inbox;
mod index;
mod indexed;
mod lanes;
mod levels;
#[allow(unsafe_code, reason = "the fastest safe queue is half as fast")]
mod ring;
mod slots;
mod waiting;

pub(crate) use backlog::{Backlog, Position};
pub(crate) use groups::{Filing, Group, GroupUse, Groups, Load, Ungrouped};
pub(crate) use inbox::Inbox;
pub(crate) use index::{Index, Pair, earlier};
pub(crate) use lanes::{Key, Link};
pub(crate) use levels::Levels;
pub(crate) use ring::{Miss, Ring, Taken, Taker};
pub(crate) use slots::Slots;

use crate::stats::Stamp;
use crate::sync::Nanos;
use crate::task::{Job, Promise, Reason, Waited};

/// With this many tasks queued, the other workers stay busy while one thread yields.
pub(crate) const DEEP_BACKLOG: usize = 256;

/// A task in the queue.
pub(crate) struct Queued {
    pub(crate) job: Job,
    pub(crate) stamp: Stamp,
}

impl Queued {
    pub(crate) fn may_run_on_caller(&self, options: &TaskOptions) -> bool {
        options.key.is_none() && options.delay.is_none() && !self.job.properties().needs_worker
    }

    /// The same task as it leaves the line, which ends its wait for room.
    fn admitted(self) -> Self {
        let (stamp, site) = (Stamp::now(), self.job.site());
        let (job, for_room) = (self.job, stamp.time().saturating_sub(self.stamp.time()));
        let job = Job::new(Waited { job, for_room }, site);
        Self { job, stamp }
    }
}

/// What a task has while it runs, and other tasks may be waiting for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Resources {
    pub(crate) key: Option<Key>,
    /// The named group that it has a place in.
    pub(crate) group: Option<Key>,
    /// The group that is charged for the worker's time. It is [`Key::UNGROUPED`] for a task with no
    /// group that starts beside named ones.
    pub(crate) charged: Option<Key>,
}

impl Resources {
    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.key.is_none() && self.group.is_none() && self.charged.is_none()
    }

    pub(crate) fn charging(group: Key) -> Self {
        Self {
            charged: Some(group),
            ..Self::default()
        }
    }

    /// What is left for the worker to release when a pending future has taken its key and its place.
    pub(crate) fn left_by_future(self) -> Self {
        Self {
            key: None,
            group: None,
            ..self
        }
    }
}

/// A task on its way to a worker, who has its resources until it calls [`Backlog::release`].
pub(crate) struct Assigned {
    pub(crate) task: Queued,
    pub(crate) resources: Resources,
}

impl From<Queued> for Assigned {
    fn from(task: Queued) -> Self {
        let resources = Resources::default();
        Self { task, resources }
    }
}

/// What decides a task's turn, besides its arrival.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskOptions {
    pub(crate) priority: i32,
    pub(crate) key: Option<Key>,
    pub(crate) group: Option<Group>,
    /// The delay counts from the task's stamp.
    pub(crate) delay: Option<Nanos>,
    /// Nobody will look for this task, so if it is delayed, it is free to move to the ring when it is due.
    pub(crate) forgets_ticket: bool,
}

impl TaskOptions {
    pub(crate) const PLAIN: Self = Self {
        priority: 0,
        key: None,
        group: None,
        delay: None,
        forgets_ticket: false,
    };

    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.priority == 0 && self.key.is_none() && self.group.is_none() && self.delay.is_none()
    }

    /// A key's tasks keep their order whatever their priorities, which only the indexed queue can do.
    /// It alone also gives a group's tasks any order but that of arrival.
    #[inline(always)]
    fn suits_inbox(&self) -> bool {
        let given = [self.key.is_some(), self.priority != 0, self.group.is_some()];
        self.delay.is_none() && given.into_iter().filter(|&it| it).count() <= 1
    }

    pub(crate) fn resources(&self) -> Resources {
        let (key, group) = (self.key, self.group.as_ref().map(|it| it.key));
        Resources {
            key,
            group,
            charged: None,
        }
    }
}

/// Finds a task for as long as it is queued or in line. Afterwards it finds nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ticket {
    /// The number is how many tasks entered the ring before this one.
    Ring(u64),
    /// The number is the task's turn.
    Inbox(u64),
    Indexed {
        slot: usize,
        id: u64,
    },
}

/// Tells a blocked submitter how its wait for room has ended.
pub(crate) type Answer = Promise<Admission>;

/// The task's ticket if it was queued, or the task back if it was refused.
pub(crate) type Admission = Result<Option<Ticket>, (Reason, Job)>;
