//! The seam between a registry and what it manages.
//!
//! Below it, a [`Member`] has settings, takes new ones, and can be observed. It knows no document,
//! layer or JSON. Above it, [`Layered`] works out which settings a member should have, and readers
//! see each member as an [`Observation`]. Neither knows what kind of member it is.

mod layered;
#[cfg(feature = "config")]
mod probe;
mod share;
mod turn;
mod validator;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "admin")]
pub(crate) use layered::Description;
#[cfg(feature = "config")]
pub(crate) use layered::{Cause, Committed};
pub(crate) use layered::{Layered, Listener};
#[cfg(feature = "config")]
pub(crate) use probe::Probe;
#[cfg(feature = "console")]
pub(crate) use share::Budgeted;
pub(crate) use validator::Validator;
#[cfg(feature = "config")]
pub(crate) use validator::Verdicts;

use crate::queue::GroupUse;
use crate::settings::Settings;
use crate::stats::{Detail, RunningTask, Scheduling, Stats, WorkerInfo};
use crate::sync::Nanos;
use crate::task::Task;

/// Something whose concurrency is bounded: a thread pool, a limit, or an external pool.
#[cfg_attr(not(feature = "config"), allow(dead_code))]
pub(crate) trait Member: Send + Sync {
    fn name(&self) -> &str;

    fn state(&self) -> State;

    /// The settings in force, in which a fleet's budget may have lowered the sizes.
    fn settings(&self) -> Settings;

    /// Puts valid settings in force, and returns those that were. It is called under locks, so it
    /// must run no user code.
    fn apply(&self, settings: Settings) -> Settings;

    /// Does what a change of settings calls for and may run user code, such as starting workers.
    fn follow_up(self: Arc<Self>);

    /// Waits a moment, counted from `began`, for a follow-up that goes on in another thread.
    fn await_follow_up(&self, _began: Nanos) {}

    fn observe(&self) -> Observation;

    /// How much of its capacity it has taken, which includes threads or connections that are idle.
    fn held(&self) -> usize;

    /// What is wrong with the member itself, a sentence each.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Who holds its capacity, and with what task.
    fn workers(&self) -> Vec<WorkerInfo>;

    /// How much CPU its work has had. It costs system calls, so it is no part of an observation.
    fn scheduling(&self) -> Scheduling {
        Scheduling::default()
    }

    /// The nice value that its threads have while the setting `nice` is none.
    #[cfg_attr(not(feature = "prometheus"), allow(dead_code))]
    fn usual_nice(&self) -> i32 {
        0
    }

    /// Stops accepting work. To `State::Stop`, it also gives up and returns what is queued.
    fn close(self: Arc<Self>, state: State) -> Vec<Task>;

    /// Waits at most `timeout` for the work to end after a close, and returns whether it has.
    fn await_termination(&self, timeout: Duration) -> bool;
}

/// A member at one moment.
#[derive(Clone)]
#[cfg_attr(not(feature = "config"), allow(dead_code))]
pub(crate) struct Observation {
    pub(crate) at: Nanos,
    pub(crate) state: State,
    pub(crate) settings: Settings,
    /// Its share of its `fleet_max_size`. The member itself leaves this out.
    pub(crate) share: Option<usize>,
    pub(crate) stats: Stats,
    /// Which of `stats` are known.
    pub(crate) detail: Detail,
    /// Some task waits for a worker, a key or its group.
    pub(crate) has_work_due: bool,
    /// The few tasks that have been running the longest, the longest first.
    pub(crate) longest: Vec<RunningTask>,
    /// The few named groups that are busiest, the busiest first.
    #[cfg_attr(not(feature = "admin"), allow(dead_code))]
    pub(crate) groups: Vec<GroupUse>,
    /// The capacity in use, integrated over time in seconds. For a pool, that is the run time of all
    /// tasks, those that are running included; one that ends during the reading is missed until the next.
    pub(crate) busy: f64,
}

/// How many tasks an observation lists as running the longest.
pub(crate) const LONGEST_TASKS: usize = 3;
/// How many groups an observation lists.
pub(crate) const BUSIEST_GROUPS: usize = 5;

/// Where a pool or a limit is in its life. It only moves forward, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum State {
    /// Accepts tasks and runs them.
    Running,
    /// Accepts no task, and runs those that are queued.
    Shutdown,
    /// Accepts no task, has given up its queue, and has asked running tasks to stop.
    Stop,
    /// Has no task or worker left. The terminated hook is running, or threads are still exiting.
    Tidying,
    /// Has ended.
    Terminated,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Shutdown => "shutdown",
            Self::Stop => "stop",
            Self::Tidying => "tidying",
            Self::Terminated => "terminated",
        })
    }
}
