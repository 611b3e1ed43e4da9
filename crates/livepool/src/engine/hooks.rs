//! The user's code that a pool calls around its threads and tasks.

use std::panic::Location;

use crate::task::{Contained, Ending, Job, NoUserCode, Site, catch, contain};

/// Whichever thread lets go of the pool last drops its hooks, and must not see that panic.
pub(crate) type Callback<F> = Option<Contained<Box<F>>>;
type Hook = Callback<dyn Fn() + Send + Sync>;
type BeforeTask = dyn Fn(&TaskInfo<'_>) + Send + Sync;
type AfterTask = dyn Fn(&TaskInfo<'_>, bool) + Send + Sync;

pub(crate) fn callback<F: ?Sized>(function: Box<F>) -> Callback<F> {
    Some(Contained::new(function))
}

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) before_task: Callback<BeforeTask>,
    pub(crate) after_task: Callback<AfterTask>,
    pub(crate) on_thread_start: Hook,
    pub(crate) on_thread_stop: Hook,
    pub(crate) on_terminated: Hook,
}

pub(super) fn call(hook: &Hook) {
    if let Some(hook) = hook {
        NoUserCode::assert_not_now();
        contain(&**hook);
    }
}

impl Hooks {
    #[inline(never)]
    pub(super) fn run_around(
        &self,
        job: Job,
        pool_name: &str,
        name: Option<&str>,
        ended: &dyn Fn(Ending<'_>),
    ) {
        let task = TaskInfo {
            pool_name,
            name,
            site: job.site(),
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
