//! The types that a setting can have. Readers, forms and schemas go by these, and never by a key.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::by_cpus::ByCpus;
use super::kind::Kind;
use super::rejection::Rejection;

pub(crate) const MAX_THREADS: usize = 65_535;
/// The largest size of anything else. JSON's readers hold a whole number exactly up to here.
pub(crate) const MAX_WEIGHT: usize = usize::MAX >> if usize::BITS == 64 { 11 } else { 1 };
/// The size of an external pool that has not reported one.
pub(crate) const UNKNOWN_SIZE: usize = usize::MAX;

pub(crate) const NICE_VALUES: RangeInclusive<i32> = -20..=19;

/// The value of any setting. It displays as a document spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    /// A number of threads or permits.
    Size(usize),
    /// Such a number, or none.
    OptionalSize(Option<usize>),
    Capacity(Capacity),
    Rejection(Rejection),
    Growth(Growth),
    Duration(Duration),
    /// A time above zero, or none.
    Timeout(Option<Duration>),
    Flag(bool),
    /// A thread's priority, or none.
    Nice(Option<i32>),
    /// What a layer may have in place of a size or a capacity. Settings in force never do.
    ByCpus(Arc<ByCpus>),
}

impl Value {
    /// Every value of the same type that a document can give to that kind, if they are few.
    /// Otherwise none.
    #[cfg(feature = "config")]
    pub(crate) fn choices(&self, kind: Kind) -> Vec<Self> {
        use Rejection::{Abort, Block, CallerRuns, Discard, DiscardOldest, RunOldest};
        match self {
            Self::Rejection(_) => [Abort, CallerRuns, Discard, DiscardOldest, RunOldest, Block]
                .map(Self::Rejection)
                .into(),
            Self::Growth(_) => [Growth::QueueFirst, Growth::Eager, Growth::Auto]
                .into_iter()
                .map(Self::Growth)
                .filter(|it| it.problem(kind).is_none())
                .collect(),
            Self::Flag(_) => vec![Self::Flag(false), Self::Flag(true)],
            _ => Vec::new(),
        }
    }

    /// The largest size or capacity of this type that a member of that kind can have.
    pub(crate) fn largest(&self, kind: Kind) -> usize {
        match (self, kind) {
            (Self::Size(_) | Self::OptionalSize(_), Kind::Threads) => MAX_THREADS,
            _ => MAX_WEIGHT,
        }
    }

    /// A size or capacity of the same type. It stops at the largest, since a machine's CPUs must not
    /// make a document invalid.
    pub(super) fn resized(&self, size: usize, kind: Kind) -> Self {
        let size = size.min(self.largest(kind));
        match self {
            Self::Capacity(_) => Self::Capacity(Capacity::Bounded(size)),
            Self::OptionalSize(_) => Self::OptionalSize(Some(size)),
            _ => Self::Size(size),
        }
    }

    /// What is wrong with it whatever its setting, as the end of a sentence about that setting.
    pub(super) fn problem(&self, kind: Kind) -> Option<String> {
        match *self {
            Self::OptionalSize(Some(0)) => Some("must be at least 1, or \"none\"".into()),
            Self::OptionalSize(Some(size)) => Self::Size(size).problem(kind),
            Self::Size(size) if kind == Kind::Threads && size > MAX_THREADS => Some(format!(
                "is {size}, over the limit of {MAX_THREADS} threads a pool"
            )),
            Self::Size(UNKNOWN_SIZE) if kind == Kind::External => None,
            Self::Size(size) if size > MAX_WEIGHT => {
                Some(format!("is {size}, over the largest size, {MAX_WEIGHT}"))
            }
            Self::Growth(Growth::QueueFirst) if kind != Kind::Threads => {
                Some("of a limit must be \"eager\" or \"auto\"".into())
            }
            Self::Timeout(Some(Duration::ZERO)) => Some("must be above zero, or \"none\"".into()),
            Self::Nice(Some(nice)) if !NICE_VALUES.contains(&nice) => {
                Some(format!("is {nice}, not from -20 to 19"))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(UNKNOWN_SIZE) => f.pad("unknown"),
            Self::Size(size) | Self::OptionalSize(Some(size)) => size.fmt(f),
            Self::Capacity(capacity) => capacity.fmt(f),
            Self::Rejection(policy) => policy.fmt(f),
            Self::Growth(growth) => growth.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::ByCpus(size) => f.pad(&size.text),
            Self::Nice(Some(nice)) => nice.fmt(f),
            Self::Timeout(None) | Self::OptionalSize(None) | Self::Nice(None) => f.pad("none"),
            // A whole number of the largest unit, up to seconds, that holds the time exactly.
            Self::Duration(time) | Self::Timeout(Some(time)) => {
                let nanos = time.as_nanos();
                let (size, unit) = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")]
                    .into_iter()
                    .find(|&(size, _)| nanos.is_multiple_of(size))
                    .unwrap_or((1, "ns"));
                write!(f, "{}{unit}", nanos / size)
            }
        }
    }
}

/// How many tasks a pool's queue holds, or how many may wait for room in it. A `usize` converts into it.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// pool.update(|it| it.queue_capacity = 100.into())?;
/// pool.update(|it| it.queue_capacity = livepool::Capacity::Unbounded)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
///
/// A [`Limit`](crate::Limit) is `Eager`, and gives out permits up to its maximum size, or `Auto`.
///
/// ```
/// use livepool::{Growth, Pool};
///
/// let pool = Pool::builder("query").core_size(1).max_size(64).growth(Growth::Auto).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Growth {
    /// Queue it, and grow only when the queue is full. This is the JDK's order, and the default.
    QueueFirst,
    /// Grow, and queue only at the maximum size.
    Eager,
    /// Grow, up to a limit that the pool chooses between the core and maximum sizes, and then queue.
    ///
    /// It raises the limit while tasks wait, unless it has measured that more threads do not help, and
    /// lowers it when the load falls. The settings are never rewritten; [`Stats`](crate::Stats) has the limit.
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
