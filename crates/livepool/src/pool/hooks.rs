//! The user's code that a pool calls around its threads and tasks.

use std::io;
use std::panic::Location;

use super::WorkerThread;
use super::annotated::{Annotated, Capture};
use crate::task::{Contained, Ending, Job, Site, catch, contain};

/// Whichever thread lets go of the pool last drops its hooks, and must not see that panic.
type Callback<F> = Option<Contained<Box<F>>>;
type Hook = Callback<dyn Fn() + Send + Sync>;
type BeforeTask = dyn Fn(&TaskInfo<'_>) + Send + Sync;
type AfterTask = dyn Fn(&TaskInfo<'_>, bool) + Send + Sync;
type Spawner = dyn Fn(WorkerThread) -> io::Result<()> + Send + Sync;

pub(super) fn callback<F: ?Sized>(function: Box<F>) -> Callback<F> {
    Some(Contained::new(function))
}

#[derive(Default)]
pub(crate) struct Hooks {
    /// Moves to the pool itself when that is built.
    pub(super) capture: Option<Capture>,
    pub(super) before_task: Callback<BeforeTask>,
    pub(super) after_task: Callback<AfterTask>,
    pub(super) on_thread_start: Hook,
    pub(super) on_thread_stop: Hook,
    pub(super) on_terminated: Hook,
    pub(super) thread_name: Callback<dyn Fn(u64) -> String + Send + Sync>,
    pub(super) stack_size: Option<usize>,
    pub(super) spawner: Callback<Spawner>,
}

pub(super) fn call(hook: &Hook) {
    if let Some(hook) = hook {
        contain(&**hook);
    }
}

impl Hooks {
    #[inline(never)]
    pub(super) fn run_around(&self, job: Job, pool_name: &str, ended: &dyn Fn(Ending<'_>)) {
        let (site, name) = (job.site(), Annotated::name_of(&job));
        let task = TaskInfo {
            pool_name,
            name: name.as_deref(),
            site,
        };
        if let Some(Err(panic)) = self.before_task.as_ref().map(|hook| catch(|| hook(&task))) {
            return job.fail(panic, ended);
        }
        job.run(&|ending| {
            if let Some(hook) = &self.after_task {
                contain(|| hook(&task, ending.panic.is_some()));
            }
            ended(ending);
        });
    }
}

/// What a hook is told about a task.
#[derive(Debug)]
pub struct TaskInfo<'a> {
    pool_name: &'a str,
    name: Option<&'a str>,
    site: Site,
}

impl TaskInfo<'_> {
    /// The name of the pool that runs it.
    pub fn pool_name(&self) -> &str {
        self.pool_name
    }

    /// The name given with [`TaskBuilder::name`](crate::TaskBuilder::name).
    pub fn name(&self) -> Option<&str> {
        self.name
    }

    /// The place in the source where it was submitted.
    pub fn location(&self) -> &'static Location<'static> {
        self.site
    }
}
