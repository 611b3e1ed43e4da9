//! What travels with a task from its submitter to its worker: a name, a deadline, a span, the user's context.

use super::hooks::Callback;
use super::{Shared, context};
use crate::sync::Nanos;
use crate::task::{
    Ending, Job, Name, Panic, Properties, ShortName, TaskError, TaskId, Work, catch, contain,
    current,
};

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

/// The options of a task that do not decide its turn.
#[derive(Clone, Debug, Default)]
pub(crate) struct Annotations {
    pub(crate) name: Option<Name>,
    pub(crate) deadline: Option<Nanos>,
}

impl Annotations {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.name.is_none() && self.deadline.is_none()
    }
}

pub(super) struct Annotated {
    job: Job,
    annotations: Annotations,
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
    pub(super) fn wrap(job: Job, annotations: Annotations, captured: CapturedContext) -> Job {
        if annotations.is_empty() && captured.around.is_none() && captured.span.is_none() {
            return job;
        }
        let site = job.site();
        Job::new(
            Self {
                job,
                annotations,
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
}

/// Counts a panic in the user's wrapper, if this thread is a worker.
pub(super) fn note_wrapper_panic(outcome: &Result<(), Panic>) {
    if let Err(panic) = outcome
        && let Some(worker) = context::current()
    {
        worker.shared.note_hook_panic("wrap_tasks", panic);
    }
}

pub(super) fn never_called() -> Panic {
    Panic::new(Box::new("the pool's wrapper did not call the task"))
}

impl Work for Annotated {
    const IS_ANNOTATED: bool = true;

    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let Self {
            job,
            annotations: Annotations { deadline, .. },
            mut captured,
        } = self;
        let mut job = Some(job);
        let mut run = || job.take().into_iter().for_each(|job| job.run(ended));
        let surrounded = || current::with_deadline(deadline, || captured.surround(&mut run));
        let outcome = catch(surrounded);
        // Dropped while the wrapper's panic unwound, a context that panicked too would abort.
        contain(|| drop(captured));
        note_wrapper_panic(&outcome);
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

    fn properties(&self) -> Properties {
        Properties {
            deadline: self.annotations.deadline,
            ..self.job.properties()
        }
    }

    fn name(&self) -> Option<Name> {
        self.annotations.name.clone()
    }
}

/// Work with one annotation, which is small enough to lie beside it in a slot of the ring.
pub(super) struct Inline<W, A>(pub(super) W, pub(super) A);

pub(super) trait Annotation: Copy + Send + 'static {
    fn into_all(self) -> Annotations;
}

impl Annotation for ShortName {
    #[inline(always)]
    fn into_all(self) -> Annotations {
        let (name, deadline) = (Some(Name::Short(self)), None);
        Annotations { name, deadline }
    }
}

/// A time is a deadline.
impl Annotation for Nanos {
    #[inline(always)]
    fn into_all(self) -> Annotations {
        let (name, deadline) = (None, Some(self));
        Annotations { name, deadline }
    }
}

impl<W: Work, A: Annotation> Work for Inline<W, A> {
    const IS_ANNOTATED: bool = true;

    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        current::with_deadline(self.1.into_all().deadline, || self.0.run(ended));
    }

    fn abandon(self, why: TaskError) {
        self.0.abandon(why);
    }

    fn is_withdrawn(&self) -> bool {
        self.0.is_withdrawn()
    }

    fn id(&self) -> Option<TaskId> {
        self.0.id()
    }

    fn properties(&self) -> Properties {
        let deadline = self.1.into_all().deadline;
        Properties {
            deadline,
            ..self.0.properties()
        }
    }

    fn name(&self) -> Option<Name> {
        self.1.into_all().name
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
