//! The options of one task.

use std::fmt::Display;
use std::hash::Hash;
use std::panic::Location;
use std::time::{Duration, Instant};

use crate::engine::{Annotations, WhenFull};
use crate::pool::{Handle, Pool, executed};
use crate::queue::{Admission, Group, Key, TaskOptions};
use crate::sync::{Nanos, nanos, now, time_of};
use crate::task::{Body, Detached, Name, Rejected, Runtime, Site, Work, current};

impl Pool {
    /// Starts to describe a task that has options, such as a name, a key, a group or a deadline.
    ///
    /// ```
    /// # let pool = livepool::Pool::builder("billing").build()?;
    /// # let customer_id = 7;
    /// let invoice = pool.task().name("invoice").key(customer_id).submit(|| "sent")?;
    /// assert_eq!(invoice.join()?, "sent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder {
            pool: self,
            annotations: Annotations::default(),
            options: TaskOptions::PLAIN,
            patience: None,
        }
    }
}

/// Describes one task. Made by [`Pool::task`].
///
/// Whatever its options, a task is under the pool's one capacity, rejection policy and statistics.
/// A keyed or delayed task never runs on its submitter: under `CallerRuns` and `RunOldest` it waits
/// for room, and under a custom policy it is refused.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
/// pool.task().name("invoice").group("acme").deadline(deadline).submit(|| ())?.join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TaskBuilder<'a> {
    pub(super) pool: &'a Pool,
    pub(super) annotations: Annotations,
    pub(super) options: TaskOptions,
    pub(super) patience: Option<Duration>,
}

impl TaskBuilder<'_> {
    /// Names the task, for [`Pool::workers`], hooks and reports.
    #[inline]
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.annotations.name = Some(Name::new(name.as_ref()));
        self
    }

    /// Tasks with the same key run one at a time, in the order submitted, whatever their
    /// priorities. Other keys are not held up, and a key that has no task takes no memory.
    ///
    /// Keys are told apart by their hash, so use one type for them: `7_u32` is not `7_u64`.
    #[inline]
    pub fn key(mut self, key: impl Hash) -> Self {
        self.options.key = Some(Key::of(key));
        self
    }

    /// Puts the task in a group, such as its tenant's. Groups that have work take turns, so that each
    /// gets an equal share of running time. The tasks that have no group are one group.
    ///
    /// A named group may queue a task only while it has fewer queued than the queue has free, and may
    /// run at most [`group_max_size`](crate::Settings::group_max_size) at once. Groups are told apart
    /// by their hash, as keys are. Their text names them on the page.
    #[inline]
    pub fn group(mut self, group: impl Hash + Display) -> Self {
        self.options.group = Some(Group::new(group));
        self
    }

    /// A task that has not started by then never does, and is [`Expired`](crate::TaskError::Expired).
    /// That includes its wait for room and its delay. In one that is running then,
    /// [`stop_requested`](crate::stop_requested) becomes true. A periodic job ends then.
    #[inline]
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.annotations.deadline = Some(time_of(deadline));
        self
    }

    /// Of a group's queued tasks, those of a higher priority run first, and equals in order. The
    /// default is 0.
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.priority = priority;
        self
    }

    /// Holds the task in the queue for `delay`. It then takes its turn, and its key, as if it had
    /// just been submitted.
    #[inline]
    pub fn after(mut self, delay: Duration) -> Self {
        self.options.delay = Some(nanos(delay));
        self
    }

    /// Has the task wait up to `timeout` for room, in place of the rejection policy, and then be
    /// refused as [`Saturated`](crate::Reason::Saturated).
    ///
    /// [`execute`](Self::execute), [`submit`](Self::submit) and [`spawn`](Self::spawn) block
    /// meanwhile, and give the task back. [`run`](Self::run) does not block, and its handle resolves
    /// with the refusal. A periodic job skips that tick.
    #[inline]
    pub fn wait_for_room(mut self, timeout: Duration) -> Self {
        self.patience = Some(timeout);
        self
    }

    /// [`Pool::execute`] with these options. Like that, it may block while the pool is saturated.
    ///
    /// # Errors
    /// As for [`Pool::execute`].
    #[track_caller]
    #[inline]
    pub fn execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_body(task)
    }

    /// [`Pool::submit`] with these options. Like that, it may block while the pool is saturated.
    ///
    /// # Errors
    /// As for [`Pool::execute`].
    #[track_caller]
    #[inline]
    pub fn submit<F, T>(self, task: F) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_body(task)
    }

    /// [`Pool::run`] with these options.
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    #[inline]
    pub fn run<F, T>(self, task: F) -> Handle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        match Runtime::current() {
            Some(runtime) => self.run_body(move || runtime.enter(task)),
            None => self.run_body(task),
        }
    }

    /// [`Pool::try_run`] with these options.
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    #[inline]
    pub fn try_run<F, T, E>(self, task: F) -> Handle<Result<T, E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.run(|| current::reported(task()))
    }

    #[track_caller]
    #[inline]
    pub(super) fn execute_body<B: Body<Output = ()>>(mut self, body: B) -> Result<(), Rejected<B>> {
        let when_full = self.blocking();
        self.options.forgets_ticket = true;
        executed(self.offer(Detached(body), Location::caller(), when_full))
    }

    #[track_caller]
    #[inline]
    pub(super) fn submit_body<B: Body>(self, body: B) -> Result<Handle<B::Output>, Rejected<B>> {
        let (pool, site, when_full) = (self.pool, Location::caller(), self.blocking());
        pool.submit_with(body, |work| self.offer(work, site, when_full))
    }

    #[track_caller]
    #[inline]
    pub(super) fn run_body<B: Body>(self, body: B) -> Handle<B::Output> {
        let (pool, site) = (self.pool, Location::caller());
        let when_full = not_blocking(self.patience, WhenFull::Await);
        pool.run_with(body, |work| self.offer(work, site, when_full))
    }

    #[inline]
    pub(super) fn blocking(&self) -> WhenFull {
        (self.patience.map(end_of)).map_or(WhenFull::Policy, WhenFull::WaitUntil)
    }

    #[inline(always)]
    fn offer(self, work: impl Work, site: Site, when_full: WhenFull) -> Admission {
        (self.pool.shared).offer_with(work, site, (self.annotations, &self.options), when_full)
    }
}

/// What becomes of a task that does not fit, if its submitter cannot block.
pub(super) fn not_blocking(patience: Option<Duration>, by_default: WhenFull) -> WhenFull {
    patience.map_or(by_default, |it| WhenFull::Line(Some(end_of(it))))
}

fn end_of(patience: Duration) -> Nanos {
    now().saturating_add(nanos(patience))
}
