//! What a pool has done. Each worker writes its own counters, and a reader adds them up.

mod activity;
mod histogram;
mod recorder;
mod scheduling;
mod size_move;
mod stamp;
mod workers;

pub(crate) use activity::{Activity, Label};
pub use activity::{RunningTask, WorkerInfo};
pub use histogram::Histogram;
pub(crate) use recorder::Recorder;
pub(crate) use scheduling::Scheduling;
pub use size_move::SizeMove;
pub(crate) use size_move::Why;
pub(crate) use stamp::{Stamp, Stamper};
pub(crate) use workers::WorkerSet;

/// A snapshot of a pool, from [`Pool::stats`](crate::Pool::stats).
///
/// The counters are exact and only grow. When no task is queued or running, `submitted` equals
/// `completed + rejected + cancelled + expired`. A task is counted before its handle resolves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Worker threads.
    pub threads: usize,
    /// Workers that have a task.
    pub active: usize,
    /// The most workers that the pool has had in its lifetime, whatever its maximum is now.
    pub peak_threads: usize,
    /// The most workers that it may have now: the maximum size, or under
    /// [`Growth::Auto`](crate::Growth::Auto) the limit that it has chosen.
    pub thread_limit: usize,
    /// Under `Growth::Auto`, its latest decision about that limit.
    pub last_move: Option<SizeMove>,
    /// Tasks in the queue, those that wait for their time or their key included.
    pub queued: usize,
    /// Submitters that are waiting for room in the queue, blocked or awaiting.
    pub waiting: usize,
    /// Attempts to submit a task, whatever came of them, and ticks of periodic jobs.
    pub submitted: u64,
    /// Tasks that ended on a worker, those that panicked included.
    pub completed: u64,
    /// Tasks that panicked, on a worker or on a submitter's thread.
    pub panicked: u64,
    /// Tasks that were returned in an error.
    pub refused: u64,
    /// Tasks that the rejection policy ran on a submitter's thread.
    pub caller_ran: u64,
    /// Tasks that the rejection policy dropped.
    pub discarded: u64,
    /// The sum of `refused`, `caller_ran` and `discarded`.
    pub rejected: u64,
    /// Tasks that were cancelled in the queue, or drained by `shutdown_now`.
    pub cancelled: u64,
    /// Tasks that waited past the queue timeout, and never ran.
    pub expired: u64,
    /// Tasks that passed the run timeout. They also count as completed, once they end.
    pub run_timeouts: u64,
    /// Threads that could not be started, or that the spawner dropped.
    pub thread_failures: u64,
    /// How long completed tasks waited, from the call that submitted them to their start. That
    /// includes the wait for room, and leaves out a delay that was asked for.
    pub wait_time: Histogram,
    /// How long completed tasks ran, their hooks included.
    pub run_time: Histogram,
}
