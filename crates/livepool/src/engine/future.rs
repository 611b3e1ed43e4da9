//! A future's life on a pool (rule 10).
//!
//! Until its first poll it is a task like any other, and one that is ready then costs little more.
//! One that is pending is registered, and from then on rests in a [`Slot`] between polls.
//!
//! ```text
//! queued --> polled --ready--> completed
//!            |    ^
//!      pending    +-- woken <--waker-- idle
//!            +--------------------------^
//! ```
//!
//! Whoever takes it out of its slot owns it (rule 2): a worker, a canceller or `shutdown_now`.
//!
//! The waker is the standard library's. async-task tells of a future's last waker only once nothing
//! else can reach that future, and `cancel` and `shutdown_now` have to reach it.

use std::sync::Arc;
use std::task::Waker;

use super::annotated::{self, Annotated, Annotations, CapturedContext};
use super::context::{self, Context};
use super::stack::{self, Code};
use super::started::{Extras, Started};
use super::wake::{PutBack, Slot, Woken};
use super::{Locked, Shared, WhenFull, in_place};
use crate::member::State;
use crate::queue::{Admission, Assigned, Queued, TaskOptions};
use crate::stats::Polls;
use crate::task::{
    Ending, Job, Promise, Promised, Properties, Reason, Runtime, Site, TaskError, TaskId, Work,
};

/// A future that has not been polled. It fits in a slot of the ring.
pub(crate) struct Spawned<F: Future> {
    pub(crate) future: Box<F>,
    promise: Promise<Result<F::Output, TaskError>>,
    site: Site,
    surroundings: Surroundings,
}

/// Most futures have at most a runtime, which takes no allocation this way.
enum Surroundings {
    Runtime(Option<Runtime>),
    All(Box<Extras>),
}

impl Shared {
    /// A job that is refused holds a `Spawned<F>`.
    #[inline]
    pub(crate) fn offer_future<F: Future<Output: Send> + Send + 'static>(
        self: &Arc<Self>,
        future: F,
        promise: Promise<Result<F::Output, TaskError>>,
        site: Site,
        (annotations, options): (Annotations, &TaskOptions),
        when_full: WhenFull,
    ) -> Admission {
        let (resources, runtime) = (options.resources(), Runtime::current());
        let is_plain = annotations.is_empty() && resources.is_empty();
        let surroundings = if !is_plain || annotated::may_need_context(self) {
            Surroundings::All(Box::new(Extras {
                annotations: annotations.clone(),
                resources,
                captured: CapturedContext::capture(self),
                runtime,
            }))
        } else {
            Surroundings::Runtime(runtime)
        };
        let work = Spawned {
            future: Box::new(future),
            promise,
            site,
            surroundings,
        };
        let job = Job::new(work, site);
        self.offer_job(
            job,
            annotations,
            CapturedContext::default(),
            options,
            when_full,
        )
    }

    /// Drops a future whose stop flag is raised. False unless it was between two polls.
    pub(crate) fn cancel_future(&self, id: TaskId) -> bool {
        let future = self.futures.take(id);
        future.map(|it| self.drop_future(it, None)).is_some()
    }

    /// Drops the futures that are between two polls, as cancelled or else as refused.
    pub(super) fn drop_futures(&self, refusal: Option<Reason>) {
        // They are all taken first, since one's destructor may wake another.
        let futures = Vec::from_iter(self.futures.take_all());
        if !futures.is_empty() {
            self.with_lock(|pool| {
                (futures.into_iter()).for_each(|it| pool.drop_future(it, refusal))
            });
        }
    }

    fn drop_future(&self, future: Box<Started>, refusal: Option<Reason>) {
        self.with_lock(|pool| pool.drop_future(future, refusal));
    }
}

impl Locked<'_> {
    fn drop_future(&mut self, mut future: Box<Started>, refusal: Option<Reason>) {
        // The caller has a reference too, so this is not the pool's last.
        future.unregister();
        let pool = self
            .shared
            .this
            .upgrade()
            .filter(|_| !future.resources().is_empty());
        match refusal {
            Some(_) => self.counters.refused += 1,
            None => self.counters.cancelled += 1,
        }
        let why = refusal.map_or(TaskError::Cancelled, TaskError::Rejected);
        let site = future.site;
        self.abandon_later(Job::new(Stopped(future, pool), site), why);
    }

    /// Rule 10: the last worker stays for futures, so only a spawner that loses it can strand them.
    pub(super) fn drop_futures_if_stranded(&mut self) {
        if self.workers() == 0 && self.shared.futures.are_under_way() {
            self.maintain(|pool| {
                if pool.control.workers() == 0 {
                    pool.drop_futures(Some(Reason::NoThread));
                }
            });
        }
    }
}

impl<F: Future<Output: Send> + Send + 'static> Spawned<F> {
    fn start(self) -> NextPoll {
        let (runtime, extras) = match self.surroundings {
            Surroundings::Runtime(runtime) => (runtime, None),
            Surroundings::All(mut extras) => (extras.runtime.take(), Some(extras)),
        };
        let future = Box::new(Started {
            pool: None,
            woken_at: None,
            site: self.site,
            polls: Polls::default(),
            extras,
            future: Promised::new(self.future, self.promise, runtime),
        });
        NextPoll(future, None)
    }
}

impl<F: Future<Output: Send> + Send + 'static> Work for Spawned<F> {
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        self.start().run(ended);
    }

    fn abandon(self, why: TaskError) {
        self.start().abandon(why);
    }

    fn is_withdrawn(&self) -> bool {
        self.promise.is_withdrawn()
    }

    fn id(&self) -> Option<TaskId> {
        Some(TaskId::of(self.promise.stop_flag()))
    }

    fn properties(&self) -> Properties {
        Properties {
            must_stay_in_pool: true,
            needs_worker: true,
            is_future: true,
            deadline: None,
        }
    }
}

/// One poll as a task, so that hooks and timeouts apply to it. Before the first there is no slot.
struct NextPoll(Box<Started>, Option<Arc<Slot>>);

impl Work for NextPoll {
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let worker = context::current().expect("only a worker polls");
        let Self(mut future, slot) = self;
        let slot = slot.unwrap_or_else(|| Slot::empty(future.resources().group));
        if future.poll(&worker, &Waker::from(Arc::clone(&slot)), ended) {
            future.resolve();
        } else {
            worker.suspend(future, slot);
        }
    }

    fn abandon(self, why: TaskError) {
        let mut future = self.0;
        future.future.fail(why);
        future.resolve();
    }

    fn id(&self) -> Option<TaskId> {
        Some(self.0.id())
    }
}

/// A future that is only to be dropped, with the pool that it has resources of, if it has any.
struct Stopped(Box<Started>, Option<Arc<Shared>>);

impl Work for Stopped {
    fn run(self, _: &dyn Fn(Ending<'_>)) {
        unreachable!("it is never queued");
    }

    fn abandon(self, why: TaskError) {
        let Self(mut future, Some(pool)) = self else {
            return NextPoll(self.0, None).abandon(why);
        };
        // Rule 7: a started future may have guards, so it keeps its key until it has been dropped.
        let resources = future.resources();
        let occupant = in_place::occupant(&pool, Code::Destructor, resources);
        stack::enter(occupant, || future.future.fail(why));
        pool.with_lock(|pool| pool.backlog.release(resources));
        future.resolve();
    }

    fn id(&self) -> Option<TaskId> {
        Some(self.0.id())
    }
}

impl Context {
    /// Makes a task of a woken future's next poll, or drops the future if nothing can wake it.
    pub(super) fn next_poll(&self, Woken { future, slot }: Woken) -> Option<Assigned> {
        let Some(stamp) = future.woken_at else {
            self.shared.drop_future(future, None);
            return None;
        };
        let annotations = future.extras.as_ref().map(|it| it.annotations.clone());
        let (resources, site) = (future.resources(), future.site);
        let job = Job::new(NextPoll(future, Some(slot)), site);
        let job = Annotated::wrap(
            job,
            annotations.unwrap_or_default(),
            CapturedContext::default(),
        );
        let task = Queued { job, stamp };
        Some(Assigned { task, resources })
    }

    /// Puts a pending future back in its slot.
    fn suspend(&self, mut future: Box<Started>, slot: Arc<Slot>) {
        let shared = &self.shared;
        if future.pool.is_none() {
            future.pool = Some(Arc::clone(shared));
            shared.futures.register(future.id(), &slot);
        }
        let must_stop =
            |it: &Started| it.future.is_cancelled() || shared.control.state() >= State::Stop;
        match slot.put_back(future, must_stop) {
            PutBack::Idle => {}
            PutBack::Stopped(future) => shared.drop_future(future, None),
            PutBack::Woken if self.is_nested.get() => shared.schedule(slot),
            // Rule 4: this worker is about to take as much work as it adds, so it wakes no other.
            PutBack::Woken => shared.futures.push(slot),
        }
        if self.has_left.get() {
            shared.with_lock(|pool| pool.drop_futures_if_stranded());
        }
    }
}
