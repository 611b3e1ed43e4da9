//! One request to a limit, as its ledger keeps it.

use std::task::Waker;
use std::time::Duration;

use crate::queue::{Group, Key, Link};
use crate::stats::{RunningTask, Stamp};
use crate::sync::{Nanos, now};
use crate::task::{Reason, Site, TaskError};

/// What a request asks for, and who asks.
pub(super) struct Terms {
    pub(super) weight: usize,
    pub(super) site: Site,
    /// Most requests have none of these, and are the cheaper to move for it.
    extras: Option<Box<Extras>>,
}

#[derive(Default)]
pub(super) struct Extras {
    pub(super) priority: i32,
    pub(super) name: Option<Box<str>>,
    pub(super) group: Option<Group>,
    /// Finds the group for as long as the request is queued.
    pub(super) link: Link,
    pub(super) deadline: Option<Nanos>,
}

impl Terms {
    #[inline]
    pub(super) fn plain(site: Site) -> Self {
        Self {
            weight: 1,
            site,
            extras: None,
        }
    }

    /// Moves the terms out of a future that has no more use for them.
    #[inline]
    pub(super) fn take(&mut self) -> Self {
        let extras = self.extras.take();
        Self { extras, ..*self }
    }

    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    #[inline]
    pub(super) fn priority(&self) -> i32 {
        self.extras.as_ref().map_or(0, |it| it.priority)
    }

    #[inline]
    pub(super) fn group(&self) -> Option<Key> {
        Some(self.extras.as_ref()?.group.as_ref()?.key)
    }

    #[inline(always)]
    pub(super) fn has_group_or_deadline(&self) -> bool {
        (self.extras.as_ref()).is_some_and(|it| it.group.is_some() || it.deadline.is_some())
    }

    #[inline]
    pub(super) fn link(&self) -> Link {
        self.extras.as_ref().map_or(Link::NONE, |it| it.link)
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Nanos> {
        self.extras.as_ref()?.deadline
    }

    #[inline]
    pub(super) fn is_past_deadline(&self) -> bool {
        self.deadline().is_some_and(|it| it <= now())
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.extras.as_ref()?.name.as_deref()
    }
}

pub(super) struct Request {
    pub(super) terms: Terms,
    /// Its place in the order of arrival.
    pub(super) number: u64,
    /// When it arrived, or once it is held, when its holder got it.
    pub(super) since: Stamp,
    pub(super) stage: Stage,
    pub(super) outcome: Outcome,
    pub(super) waker: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Waiting,
    /// Its weight is in use, but its future has not been polled since.
    Granted,
    Held,
    /// It is held, and has been counted as past the run timeout.
    Overdue,
    /// It is overdue, and has been told to stop.
    Stopped,
    Expired,
    Cancelled,
}

impl Stage {
    #[inline]
    pub(super) fn is_held(self) -> bool {
        matches!(self, Self::Held | Self::Overdue | Self::Stopped)
    }
}

/// Why a new request got no slot.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Rejected(Reason),
    Expired,
}

impl From<Refusal> for TaskError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Rejected(reason) => Self::Rejected(reason),
            Refusal::Expired => Self::Expired,
        }
    }
}

/// How a holder's work ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    Failed,
    Panicked,
}

impl Request {
    #[cold]
    pub(super) fn describe(&self, now: Nanos) -> RunningTask {
        RunningTask {
            name: self.terms.name().map(String::from),
            location: self.terms.site,
            running_for: Duration::from_nanos(now.saturating_sub(self.since.time())),
            weight: self.terms.weight,
        }
    }
}
