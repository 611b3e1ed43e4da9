//! What travels with a task from its submitter to its worker: a name, a span, the user's context.

use std::sync::Arc;

use super::context;
use super::shared::Shared;
use crate::task::{Ending, Job, Panic, TaskError, Work, catch, contain};

/// Calls the task inside a context that was captured on the submitter.
pub(super) type Around = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;
pub(super) type Capture = Box<dyn Fn() -> Around + Send + Sync>;

pub(super) struct Annotated {
    job: Job,
    name: Option<Arc<str>>,
    around: Option<Around>,
    span: Option<span::Captured>,
}

impl Shared {
    /// Two loads, so that a feature or a hook that is not in use costs a task next to nothing.
    #[inline(always)]
    pub(super) fn may_need_context(&self) -> bool {
        self.capture.get().is_some() || span::is_active()
    }
}

impl Annotated {
    /// Leaves a job as it is if there is nothing to add.
    pub(super) fn wrap(pool: &Shared, job: Job, name: Option<Arc<str>>) -> Job {
        let (around, span) = (pool.capture.get().map(|capture| capture()), span::capture());
        if name.is_none() && around.is_none() && span.is_none() {
            return job;
        }
        let site = job.site();
        Job::new(
            Self {
                job,
                name,
                around,
                span,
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
        job.peek::<Self>()?.name.clone()
    }
}

impl Work for Annotated {
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let Self {
            job,
            name,
            around,
            span,
        } = self;
        let label = name.map(|name| (name, job.site()));
        let mut job = Some(job);
        let outcome = context::with_label(label, || {
            catch(|| {
                let mut run = || job.take().into_iter().for_each(|job| job.run(ended));
                span::within(span, || match around {
                    Some(around) => around(&mut run),
                    None => run(),
                });
            })
        });
        let never_called = || Panic::new(Box::new("the pool's wrapper did not call the task"));
        match job {
            Some(job) => job.fail(outcome.err().unwrap_or_else(never_called), ended),
            None => drop(contain(|| drop(outcome))),
        }
    }

    fn abandon(self, why: TaskError) {
        contain(|| drop(self.around));
        contain(|| drop(self.span));
        self.job.abandon(why);
    }

    fn is_withdrawn(&self) -> bool {
        self.job.is_withdrawn()
    }

    fn must_stay_in_pool(&self) -> bool {
        self.job.must_stay_in_pool()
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
    pub(super) fn within(span: Option<Span>, task: impl FnOnce()) {
        let Some(span) = span else { return task() };
        let _subscriber = span.with_subscriber(|(_, it)| dispatcher::set_default(it));
        let _entered = span.entered();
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

    pub(super) fn within(_: Option<Captured>, task: impl FnOnce()) {
        task();
    }
}
