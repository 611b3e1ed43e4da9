//! A pool's settings: their values, the layers that they come from, and changes to them.

mod change;
mod layers;
#[cfg(feature = "admin")]
mod operate;
mod rejection;
mod setting;

use std::error::Error;
use std::fmt;
use std::time::Duration;

pub use change::{Change, ChangedSetting};
pub(crate) use layers::{Expiry, Layer, Layers};
#[cfg(feature = "admin")]
pub(crate) use operate::Former;
pub use rejection::{Rejection, RejectionHandler};
pub(crate) use setting::Setting;

pub(crate) const MAX_THREADS: usize = 65_535;

/// Everything about a pool that can be changed while it runs, with
/// [`Pool::update`](crate::Pool::update).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Below this many threads, each new task gets a new one. Default: the CPUs available.
    ///
    /// Raising it starts a thread for each queued task. After lowering it, the surplus threads
    /// leave once they have been idle for a keep-alive.
    pub core_size: usize,
    /// The most threads that the pool may have, from 1 to 65,535. Default: the CPUs available.
    ///
    /// After lowering it, surplus threads finish their current task and take no other.
    pub max_size: usize,
    /// How long a thread above the core size may be idle before it leaves. Default: 60 s.
    pub keep_alive: Duration,
    /// Whether the keep-alive applies to core threads too. Default: false.
    pub allow_core_timeout: bool,
    /// How many tasks may wait for a thread. Default: 1,024.
    ///
    /// Lowering it drops nothing. Raising it lets waiting submitters in.
    pub queue_capacity: Capacity,
    /// What happens to a task that does not fit. A change applies from the next such task.
    pub rejection: Rejection,
    /// Whether the pool queues or grows first.
    pub growth: Growth,
    /// A task that has been in the queue for longer than this expires and never runs. A delay, and
    /// the wait for room, do not count. A change applies to tasks that are queued. Default: none.
    pub queue_timeout: Option<Duration>,
    /// A task that runs for longer than this is counted and reported, once. A change applies to
    /// tasks that are running. Default: none.
    pub run_timeout: Option<Duration>,
    /// Whether such a task is also [asked to stop](crate::stop_requested). Default: false.
    pub stop_on_run_timeout: bool,
    /// Under [`Growth::Auto`], the pool gives threads back while its tasks' mean run time is above
    /// this. It keeps many pools from crowding a downstream that they share. Default: none.
    pub target_run_time: Option<Duration>,
    /// How many submitters and [`run`](crate::Pool::run) calls may wait for room in the queue. The
    /// next one gets [`Saturated`](crate::Reason::Saturated). Default: unbounded.
    ///
    /// Lowering it turns away nobody who is already waiting.
    pub max_waiting: Capacity,
}

impl Settings {
    pub(crate) fn built_in() -> Self {
        let cpus = crate::sync::cpus().min(MAX_THREADS);
        Self {
            core_size: cpus,
            max_size: cpus,
            keep_alive: Duration::from_secs(60),
            allow_core_timeout: false,
            queue_capacity: Capacity::Bounded(1024),
            rejection: Rejection::Abort,
            growth: Growth::QueueFirst,
            queue_timeout: None,
            run_timeout: None,
            stop_on_run_timeout: false,
            target_run_time: None,
            max_waiting: Capacity::Unbounded,
        }
    }

    /// Says, a sentence each, which of these settings are valid but cannot have any effect.
    pub fn warnings(&self) -> Vec<String> {
        let reachable = self.reachable_size();
        let mut warnings = Vec::new();
        if self.max_size > reachable {
            warnings.push(format!(
                "max_size {} is never reached: an unbounded queue never fills, so the pool stops \
                 at {reachable}; bound queue_capacity or set growth to \"eager\"",
                self.max_size
            ));
        }
        if self.stop_on_run_timeout && self.run_timeout.is_none() {
            warnings.push("stop_on_run_timeout has no effect without a run_timeout".into());
        }
        if self.target_run_time.is_some() && self.growth != Growth::Auto {
            warnings.push("target_run_time has no effect unless growth is \"auto\"".into());
        }
        if self.growth == Growth::Auto && self.core_size == self.max_size {
            warnings
                .push("growth \"auto\" has nothing to choose: core_size equals max_size".into());
        }
        warnings
    }

    /// The most threads that the pool will start.
    pub(crate) fn reachable_size(&self) -> usize {
        match (self.queue_capacity, self.growth) {
            (Capacity::Unbounded, Growth::QueueFirst) => self.core_size.max(1),
            _ => self.max_size,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSettings> {
        let Self {
            core_size: core,
            max_size: max,
            ..
        } = *self;
        let invalid = |key, problem| Err(InvalidSettings { key, problem });
        for (key, size) in [("core_size", core), ("max_size", max)] {
            if size > MAX_THREADS {
                let limit = format!("is {size}, over the limit of {MAX_THREADS} threads a pool");
                return invalid(key, limit);
            }
        }
        for (key, timeout) in [
            ("queue_timeout", self.queue_timeout),
            ("run_timeout", self.run_timeout),
            ("target_run_time", self.target_run_time),
        ] {
            if timeout == Some(Duration::ZERO) {
                return invalid(key, "must be above zero, or \"none\"".into());
            }
        }
        if max == 0 {
            invalid("max_size", "must be at least 1".into())
        } else if core > max {
            invalid("core_size", format!("is {core}, above max_size {max}"))
        } else if self.allow_core_timeout && self.keep_alive.is_zero() {
            let problem = "must be above zero when allow_core_timeout is true";
            invalid("keep_alive", problem.into())
        } else {
            Ok(())
        }
    }
}

/// How many tasks a pool's queue holds, or how many may wait for room in it. A `usize` converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capacity {
    /// At most this many. A queue of zero is a hand-off: a task is accepted only if a thread can
    /// take it.
    Bounded(usize),
    /// As many as memory allows.
    Unbounded,
}

impl Capacity {
    pub(crate) fn limit(self) -> usize {
        match self {
            Self::Bounded(limit) => limit,
            Self::Unbounded => usize::MAX,
        }
    }
}

impl From<usize> for Capacity {
    fn from(limit: usize) -> Self {
        Self::Bounded(limit)
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bounded(limit) => limit.fmt(f),
            Self::Unbounded => f.pad("unbounded"),
        }
    }
}

/// What a pool at or above its core size does with a task when no thread is idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Growth {
    /// Queue it, and grow only when the queue is full. This is the JDK's order, and the default.
    QueueFirst,
    /// Grow, and queue only at the maximum size.
    Eager,
    /// Grow, up to a limit that the pool chooses between the core and maximum sizes, and then queue.
    ///
    /// It raises the limit while more threads add throughput, and lowers it when they do not or the
    /// load falls. The settings are never rewritten; [`Stats`](crate::Stats) has the limit.
    Auto,
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::QueueFirst => "queue_first",
            Self::Eager => "eager",
            Self::Auto => "auto",
        })
    }
}

/// Settings that a pool cannot have. Nothing was built or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSettings {
    pub(crate) key: &'static str,
    pub(crate) problem: String,
}

impl InvalidSettings {
    /// The name of the setting at fault.
    pub fn key(&self) -> &str {
        self.key
    }
}

impl fmt::Display for InvalidSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.key, self.problem)
    }
}

impl Error for InvalidSettings {}
