//! What travels with a task from its submitter to its worker: a name, a span, the user's context.

use std::sync::Arc;

use super::hooks::Callback;
use super::{Shared, context};
use crate::task::{Ending, Job, Panic, TaskError, TaskId, Waited, Work, catch, contain};

/// Calls a task inside a context that was captured on its submitter.
pub(crate) type Around = Box<dyn FnMut(&mut dyn FnMut()) + Send>;
pub(crate) type Capture = Callback<dyn Fn() -> Around + Send + Sync>;

/// What a task takes along from the thread that submits it.
#[derive(Default)]
pub(crate) struct CapturedContext {
    around: Option<Around>,
    span: Option<span::Captured>,
}

impl CapturedContext {
    /// Captures the calling thread's span, and whatever `pool`'s wrapper asks for.
    #[inline]
    pub(crate) fn capture(pool: &Shared) -> Self {
        Self {
            around: (pool.capturing.get()).and_then(|it| Some(it.capture.as_ref()?())),
            span: span::capture(),
        }
    }

    /// Calls `task` inside the context. The user's wrapper may call it any number of times.
    pub(crate) fn surround(&mut self, task: &mut dyn FnMut()) {
        span::within(self.span.as_ref(), || match &mut self.around {
            Some(around) => around(task),
            None => task(),
        });
    }
}

pub(super) struct Annotated {
    job: Job,
    name: Option<Arc<str>>,
    captured: CapturedContext,
}

/// Whether a task submitted now may have a context to carry. It takes two loads, so a feature or a
/// hook that is not in use costs a task next to nothing.
#[inline(always)]
pub(super) fn may_need_context(pool: &Shared) -> bool {
    pool.capturing.get().is_some() || span::is_active()
}

impl Annotated {
    /// Leaves a job as it is if there is nothing to add.
    #[inline]
    pub(super) fn wrap(job: Job, name: Option<Arc<str>>, captured: CapturedContext) -> Job {
        if name.is_none() && captured.around.is_none() && captured.span.is_none() {
            return job;
        }
        let site = job.site();
        Job::new(
            Self {
                job,
                name,
                captured,
            },
            site,
        )
    }

    pub(super) fn unwrap(job: Job) -> Job {
        match job.peek::<Self>() {
            Some(_) => job.into_work::<Self>().job,
            None => job,
        }
    }

    pub(super) fn name_of(job: &Job) -> Option<Arc<str>> {
        let job = job.peek::<Waited>().map_or(job, |it| &it.job);
        job.peek::<Self>()?.name.clone()
    }
}

pub(super) fn never_called() -> Panic {
    Panic::new(Box::new("the pool's wrapper did not call the task"))
}

impl Work for Annotated {
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let Self {
            job,
            name,
            mut captured,
        } = self;
        let label = name.map(|name| (name, job.site()));
        let mut job = Some(job);
        let mut run = || job.take().into_iter().for_each(|job| job.run(ended));
        let outcome = context::with_label(label, || catch(|| captured.surround(&mut run)));
        // Dropped while the wrapper's panic unwound, a context that panicked too would abort.
        contain(|| drop(captured));
        match job {
            Some(job) => job.fail(outcome.err().unwrap_or_else(never_called), ended),
            None => drop(contain(|| drop(outcome))),
        }
    }

    fn abandon(self, why: TaskError) {
        contain(|| drop(self.captured));
        self.job.abandon(why);
    }

    fn is_withdrawn(&self) -> bool {
        self.job.is_withdrawn()
    }

    fn id(&self) -> Option<TaskId> {
        self.job.id()
    }

    fn must_stay_in_pool(&self) -> bool {
        self.job.must_stay_in_pool()
    }

    fn is_future(&self) -> bool {
        self.job.is_future()
    }
}

#[cfg(feature = "tracing")]
mod span {
    use tracing::level_filters::LevelFilter;
    use tracing::{Span, dispatcher};

    pub(super) type Captured = Span;

    #[inline(always)]
    pub(super) fn is_active() -> bool {
        LevelFilter::current() != LevelFilter::OFF && has_current_span()
    }

    #[inline(never)]
    fn has_current_span() -> bool {
        dispatcher::get_default(|subscriber| subscriber.current_span().id().is_some())
    }

    pub(super) fn capture() -> Option<Span> {
        is_active().then(Span::current)
    }

    /// The span's subscriber comes too, as it may be the submitter's own and not the process's.
    pub(super) fn within(span: Option<&Span>, task: impl FnOnce()) {
        let Some(span) = span else { return task() };
        let _subscriber = span.with_subscriber(|(_, it)| dispatcher::set_default(it));
        let _entered = span.enter();
        task();
    }
}

#[cfg(not(feature = "tracing"))]
mod span {
    pub(super) struct Captured;

    pub(super) fn is_active() -> bool {
        false
    }

    pub(super) fn capture() -> Option<Captured> {
        None
    }

    pub(super) fn within(_: Option<&Captured>, task: impl FnOnce()) {
        task();
    }
}
