//! Declares [`Stats`] and each of its figures. The JSON, the metrics and the OpenAPI schema follow from it.

use super::{Histogram, SizeMove};

/// One whole-number field of [`Stats`], for readers that treat all of them alike.
#[cfg(feature = "config")]
#[cfg_attr(not(feature = "prometheus"), allow(dead_code))]
pub(crate) struct Figure {
    /// The field's name, which is also its key in JSON.
    pub(crate) key: &'static str,
    /// A member has the figure if it gives at least this much detail.
    detail: Detail,
    pub(crate) metric: Metric,
    pub(crate) help: &'static str,
    read: fn(&Stats) -> u64,
}

#[cfg(feature = "config")]
impl Figure {
    /// Its value in the statistics of a member that gives that much detail.
    pub(crate) fn of(&self, stats: &Stats, detail: Detail) -> Option<u64> {
        detail.shows(self.detail, (self.read)(stats))
    }
}

/// How much a member can say about itself. Each level includes those before it, and what lies
/// beyond a member's level is unknown, and not zero.
#[cfg_attr(not(feature = "config"), allow(dead_code))]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    Nothing,
    /// How much capacity it has, and how much of that is in use.
    Use,
    /// How much work waits.
    Queue,
    /// What became of each task, and how long it took.
    Tasks,
    Threads,
}

#[cfg(feature = "config")]
impl Detail {
    /// Returns a value of that `level`, if it is known at this one.
    pub(crate) fn shows<T>(self, level: Self, value: T) -> Option<T> {
        (self >= level).then_some(value)
    }
}

/// How a figure is exported.
#[cfg(feature = "config")]
#[cfg_attr(not(feature = "prometheus"), allow(dead_code))]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Metric {
    Gauge(&'static str),
    Counter(&'static str),
    /// The figure is a series of `livepool_tasks_total`, and its key is the label `outcome`.
    Outcome,
    /// The figure has no metric, because it is the sum of others.
    Sum,
}

/// Takes `field: type;`, or for a figure `field: type => detail, metric, help;`.
macro_rules! stats {
    ($($(#[$doc:meta])* $field:ident: $kind:ty $(=> $detail:ident, $metric:expr, $help:literal)?;)*) => {
        /// A snapshot of a pool or a limit, from [`Pool::stats`](crate::Pool::stats) or
        /// [`Limit::stats`](crate::Limit::stats).
        ///
        /// To a limit, a task is a request for a permit, and it runs while the permit is held. The
        /// figures that speak of threads are zero there.
        ///
        /// The counters are exact and only grow. When no task is queued or running, `submitted` equals
        /// `completed + rejected + cancelled + expired`. A task is counted before its handle resolves.
        ///
        /// ```
        /// # let pool = livepool::Pool::builder("query").build()?;
        /// pool.submit(|| ())?.join()?;
        /// let stats = pool.stats();
        /// assert_eq!((stats.submitted, stats.completed, stats.rejected), (1, 1, 0));
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        #[derive(Clone, Debug, Default)]
        #[non_exhaustive]
        pub struct Stats {
            $($(#[$doc])* pub $field: $kind,)*
        }

        #[cfg(feature = "config")]
        pub(crate) const FIGURES: &[Figure] = {
            use Metric::*;
            &[$($(Figure {
                key: stringify!($field),
                detail: Detail::$detail,
                metric: $metric,
                help: $help,
                read: |stats| stats.$field as u64,
            },)?)*]
        };
    };
}

stats! {
    /// How much of the capacity is in use: the workers that have a task, or the weight of the
    /// permits that are out.
    in_use: usize => Use, Gauge("livepool_concurrency_in_use"), "Threads, permits or connections in use.";
    /// How much can be in use now: the maximum size, or less if [`Growth::Auto`](crate::Growth::Auto)
    /// has chosen less, or if a pool's settings keep it from growing.
    limit: usize => Use, Gauge("livepool_concurrency_limit"), "The most threads, permits or connections that can be in use now.";
    /// Worker threads.
    threads: usize => Threads, Gauge("livepool_threads"), "Worker threads.";
    /// Workers that have a task.
    active: usize => Threads, Gauge("livepool_active_threads"), "Workers that have a task.";
    /// The most workers that the pool has had in its lifetime, whatever its maximum is now.
    peak_threads: usize => Threads, Gauge("livepool_lifetime_peak_threads"), "The most workers that the pool has ever had.";
    /// The most workers that it may have now: the maximum size, or under
    /// [`Growth::Auto`](crate::Growth::Auto) the limit that it has chosen.
    thread_limit: usize => Threads, Gauge("livepool_thread_limit"), "The maximum size, or the limit that an automatic pool has chosen.";
    /// Under `Growth::Auto`, its latest decision about that limit.
    last_move: Option<SizeMove>;
    /// Tasks in the queue, those that wait for their time, their key or their group included.
    queued: usize => Queue, Gauge("livepool_queued_tasks"), "Tasks in the queue.";
    /// Submitters that are waiting for room in the queue, blocked or awaiting.
    waiting: usize => Tasks, Gauge("livepool_waiting_submitters"), "Submitters that wait for room in the queue.";
    /// [Spawned](crate::Pool::spawn) futures that have had to wait for something, and have not ended.
    /// The queue's capacity does not bound them.
    futures: usize => Threads, Gauge("livepool_pending_futures"), "Spawned futures that have been pending, and have not ended.";
    /// Attempts to submit a task, whatever came of them, and ticks of periodic jobs.
    submitted: u64 => Tasks, Counter("livepool_submitted_tasks_total"), "Attempts to submit a task.";
    /// Tasks that ended on a worker, or permits that were given back. It includes those that failed
    /// or panicked.
    completed: u64 => Tasks, Outcome, "Tasks that ended on a worker.";
    /// Completed tasks that were reported as failures: by `try_run`, [`report_failure`](crate::report_failure)
    /// or [`Permit::fail`](crate::Permit::fail), or for want of a worker's state. One that also
    /// panicked counts only as that.
    failed: u64 => Tasks, Counter("livepool_failed_tasks_total"), "Tasks that reported a failure; each also has an outcome.";
    /// Tasks that panicked, on a worker or on a submitter's thread.
    panicked: u64 => Tasks, Counter("livepool_panicked_tasks_total"), "Tasks that panicked; each also has an outcome.";
    /// Tasks that were returned in an error.
    refused: u64 => Tasks, Outcome, "Tasks that were returned in an error.";
    /// Tasks that the rejection policy ran on a submitter's thread.
    caller_ran: u64 => Tasks, Outcome, "Tasks that ran on a submitter's thread.";
    /// Tasks that the rejection policy dropped.
    discarded: u64 => Tasks, Outcome, "Tasks that the rejection policy dropped.";
    /// The sum of `refused`, `caller_ran` and `discarded`.
    rejected: u64 => Tasks, Sum, "The sum of refused, caller_ran and discarded.";
    /// Tasks that were cancelled in the queue, or drained by `shutdown_now`.
    cancelled: u64 => Tasks, Outcome, "Tasks that were cancelled in the queue.";
    /// Tasks that waited past the queue timeout or their deadline, and never ran.
    expired: u64 => Tasks, Outcome, "Tasks that waited past the queue timeout.";
    /// Tasks that passed the run timeout. They also count as completed, once they end.
    run_timeouts: u64 => Tasks, Counter("livepool_run_timeouts_total"), "Tasks that passed the run timeout; each also has an outcome.";
    /// Threads that could not be started, or that the spawner dropped.
    thread_failures: u64 => Threads, Counter("livepool_thread_failures_total"), "Threads that could not be started.";
    /// Panics in the pool's hooks, its wrapper, its rejection handler and the destructors of its
    /// workers' states.
    hook_panics: u64 => Threads, Counter("livepool_hook_panics_total"), "Panics in hooks, and in the destructors of workers' states.";
    /// How long completed tasks waited, from the call that submitted them to their start. That
    /// includes the wait for room, and leaves out a delay that was asked for.
    wait_time: Histogram;
    /// How long completed tasks ran, their hooks included.
    run_time: Histogram;
}
