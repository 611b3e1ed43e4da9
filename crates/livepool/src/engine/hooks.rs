//! The user's code that a pool calls around its threads and tasks.

use std::panic::Location;

use super::Shared;
use crate::events;
use crate::task::{Contained, Ending, Job, Name, NoUserCode, Panic, Site, catch, dispose};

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

impl Shared {
    pub(super) fn call_hook(&self, name: &'static str, hook: &Hook) {
        if let Some(hook) = hook {
            self.contain_hook(name, &**hook);
        }
    }

    /// Runs user code that belongs to no task, so that only the pool can tell of its panic.
    pub(super) fn contain_hook(&self, name: &'static str, hook: impl FnOnce()) {
        NoUserCode::assert_not_now();
        if let Err(panic) = catch(hook) {
            self.note_hook_panic(name, &panic);
            dispose(panic);
        }
    }

    #[cold]
    pub(super) fn note_hook_panic(&self, name: &'static str, panic: &Panic) {
        let mut pool = self.guarded.lock();
        pool.counters.hook_panics += 1;
        pool.faulty_hook = Some(name);
        drop(pool);
        events::hook_panicked(&self.name, name, panic);
    }

    pub(super) fn hook_warning(&self) -> Option<String> {
        let pool = self.guarded.lock();
        Some(match (pool.faulty_hook?, pool.counters.hook_panics) {
            (name, 1) => format!("{name} has panicked"),
            (name, count) => format!("hooks have panicked {count} times, the last in {name}"),
        })
    }
}

impl Hooks {
    #[inline(never)]
    pub(super) fn run_around(&self, job: Job, pool: &Shared, ended: &dyn Fn(Ending<'_>)) {
        let name = job.name();
        let task = TaskInfo {
            pool_name: &pool.name,
            name: name.as_ref().map(Name::as_str),
            site: job.site(),
        };
        if let Some(Err(panic)) = self.before_task.as_ref().map(|hook| catch(|| hook(&task))) {
            pool.note_hook_panic("before_task", &panic);
            return job.fail(panic, ended);
        }
        job.run(&|ending| {
            if let Some(hook) = &self.after_task {
                pool.contain_hook("after_task", || hook(&task, ending.panic.is_some()));
            }
            ended(ending);
        });
    }
}

/// What a hook is told about a task.
///
/// ```
/// let pool = livepool::Pool::builder("query")
///     .before_task(|task| println!("{:?} from {} starts", task.name(), task.location()))
///     .build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
