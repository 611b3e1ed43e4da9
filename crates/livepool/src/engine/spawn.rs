//! Starting a worker, and undoing that when its thread is refused or lost.
//!
//! A worker is *reserved* under the lock and its thread is spawned outside it. It is *live* once
//! the spawner returns `Ok` or the thread reports in, whichever comes first.

use std::cell::Cell;
use std::sync::Arc;
use std::{fmt, io};

use super::hooks::Callback;
use super::shutdown::TerminationGuard;
use super::sleep::Role;
use super::{Locked, Shared, stack, worker};
use crate::events;
use crate::member::State;
use crate::os;
use crate::queue::{Assigned, Queued};
use crate::settings::Growth;
use crate::sync::thread_local;
use crate::task::{NoUserCode, Reason, TaskError, contain};

/// A spawner that has lost this many workers in a row is not asked for another replacement.
const MAX_LOST_IN_A_ROW: u32 = 3;

thread_local! {
    static IN_SPAWNER: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_in_spawner() -> bool {
    IN_SPAWNER.with(Cell::get)
}

/// How the user wants a pool's workers started.
#[derive(Default)]
pub(crate) struct ThreadFactory {
    pub(crate) name: Callback<dyn Fn(u64) -> String + Send + Sync>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) spawner: Callback<dyn Fn(WorkerThread) -> io::Result<()> + Send + Sync>,
}

/// A worker whose thread has yet to report in.
pub(super) struct Launch {
    first_task: Option<Assigned>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Reserved,
    Live,
    /// The spawner dropped the worker, and has yet to return.
    Dropped,
}

/// A worker that needs a thread, as a [custom spawner](crate::Builder::spawner) gets it.
///
/// If it is dropped without being run, the pool starts another in its place. If that keeps
/// failing, tasks that are left with no worker resolve as `Rejected(NoThread)`.
///
/// ```
/// let pool = livepool::Pool::builder("query")
///     .spawner(|worker| {
///         let thread = std::thread::Builder::new().name(worker.name().into());
///         thread.spawn(|| worker.run()).map(drop)
///     })
///     .build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorkerThread {
    /// `None` once it has been run.
    shared: Option<Arc<Shared>>,
    number: u64,
    name: String,
    stack_size: Option<usize>,
}

impl WorkerThread {
    /// The name that the pool would give the thread.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The stack size given to the builder.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works on this thread until the worker leaves the pool.
    pub fn run(self) {
        let presumed = self.stack_size.unwrap_or_else(default_stack_size);
        stack::as_worker(presumed, false, || drop(self.work()));
    }

    fn work(mut self) -> Option<TerminationGuard> {
        let shared = self.shared.take()?;
        let mut pool = shared.lock();
        pool.make_live(self.number);
        // No launch is left if the spawner reported a failure all the same.
        let Some(Launch { first_task, .. }) = pool.launches.remove(&self.number) else {
            pool.unlock();
            return None;
        };
        pool.threads.lost_in_a_row = 0;
        let guard = TerminationGuard::new(&shared, &mut pool);
        let callbacks = Arc::clone(&pool.callbacks);
        pool.unlock();
        let name = std::thread::current()
            .name()
            .unwrap_or(&self.name)
            .to_owned();
        if std::thread::current().name() == Some(&self.name) {
            os::show_name(&name);
        }
        let _listed = shared.follow_nice(self.number);
        worker::run(shared, callbacks, self.number, name, first_task);
        Some(guard)
    }

    fn spawn(self, shared: &Shared) -> io::Result<()> {
        std::thread_local! {
            // Used first and so destroyed last, after the thread-locals of the user's tasks.
            static UNTIL_EXIT: Cell<Option<TerminationGuard>> = const { Cell::new(None) };
        }
        // What the guard on the stack keeps free is not taken out of what the user asked for.
        let size = self.stack_size.unwrap_or_else(default_stack_size);
        let size = size.saturating_add(stack::RESERVE);
        let thread = std::thread::Builder::new().name(self.name.clone());
        shared.spawn_thread(thread.stack_size(size), move || {
            UNTIL_EXIT.with(|guard| stack::as_worker(size, true, || guard.set(self.work())));
        })
    }
}

/// The size that `std::thread` documents for a thread that is given none.
fn default_stack_size() -> usize {
    let chosen = std::env::var("RUST_MIN_STACK").ok();
    chosen.and_then(|it| it.parse().ok()).unwrap_or(2 << 20)
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.take() {
            shared.replace_lost_worker(self.number);
        }
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl Shared {
    pub(crate) fn prestart(self: &Arc<Self>) -> usize {
        self.start_idle_workers(usize::MAX, |pool| {
            pool.state() == State::Running && pool.workers() < pool.settings.core_size
        })
    }

    /// Unlocks, and starts a worker. If no thread could be started, it gives the first task back,
    /// without its resources.
    pub(super) fn start_worker(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        first_task: Option<Assigned>,
    ) -> Result<(), Option<Queued>> {
        self.control.add_worker();
        pool.threads.numbered += 1;
        let (number, phase) = (pool.threads.numbered, Phase::Reserved);
        pool.launches.insert(number, Launch { first_task, phase });
        let callbacks = Arc::clone(&pool.callbacks);
        pool.unlock();

        let spawned = self.spawn_worker(&callbacks.threads, number);

        let mut pool = self.lock();
        match pool.launches.get(&number).map(|launch| launch.phase) {
            None | Some(Phase::Live) => {}
            Some(Phase::Reserved) if spawned.is_ok() => pool.make_live(number),
            Some(Phase::Reserved | Phase::Dropped) => {
                let first_task = pool
                    .forget_launch(number)
                    .map(|it| pool.take_resources_from(it));
                self.after_failed_launch(pool, None);
                let dropped = || io::Error::other("the spawner dropped the worker");
                events::thread_refused(&self.name, &spawned.err().unwrap_or_else(dropped));
                return Err(first_task);
            }
        }
        pool.unlock();
        Ok(())
    }

    /// Starts a thread that is scheduled like the one that built the pool, whoever calls this.
    pub(super) fn spawn_thread(
        &self,
        thread: std::thread::Builder,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let scheduling = self.scheduling;
        self.timer.spawn(thread, move || {
            scheduling.apply();
            body();
        })
    }

    fn spawn_worker(self: &Arc<Self>, factory: &ThreadFactory, number: u64) -> io::Result<()> {
        NoUserCode::assert_not_now();
        let mut spawned = None;
        let was_in_spawner = IN_SPAWNER.with(|flag| flag.replace(true));
        contain(|| {
            let name = match &factory.name {
                Some(name) => name(number),
                None => format!("{}-{number}", self.name),
            };
            let worker = WorkerThread {
                shared: Some(Arc::clone(self)),
                number,
                // The operating system takes a C string.
                name: name.replace('\0', " "),
                stack_size: factory.stack_size,
            };
            spawned = Some(match &factory.spawner {
                Some(spawner) => spawner(worker),
                None => worker.spawn(self),
            });
        });
        IN_SPAWNER.with(|flag| flag.set(was_in_spawner));
        spawned.unwrap_or_else(|| Err(io::Error::other("the spawner panicked")))
    }

    /// Starts the workers that queued tasks and waiting submitters would get if they came now.
    pub(super) fn start_workers_for_backlog(self: &Arc<Self>) {
        let wanted = self.with_lock(|pool| {
            pool.threads.will_grow = false;
            pool.workers_wanted()
        });
        self.start_idle_workers(wanted, |pool| pool.may_grow_for_backlog());
    }

    fn start_idle_workers(
        self: &Arc<Self>,
        most: usize,
        allowed: fn(&Locked<'_>) -> bool,
    ) -> usize {
        let start_one = |_: &usize| {
            let pool = self.lock();
            if allowed(&pool) {
                return self.start_worker(pool, None).is_ok();
            }
            pool.unlock();
            false
        };
        (0..most).take_while(start_one).count()
    }

    fn replace_lost_worker(self: &Arc<Self>, number: u64) {
        let mut pool = self.lock();
        let Some(launch) = pool.launches.get_mut(&number) else {
            return pool.unlock();
        };
        if launch.phase != Phase::Live {
            // `start_worker` finds this when the spawner returns.
            launch.phase = Phase::Dropped;
            return pool.unlock();
        }
        pool.threads.live -= 1;
        pool.threads.lost_in_a_row += 1;
        // A first task has no ticket, so in the queue nobody could cancel it or join it in place.
        let first_task = pool.forget_launch(number);
        if first_task.is_none() {
            self.idle.shift(Role::Returning, Role::Busy);
        }
        let has_work = match pool.state() {
            State::Running => true,
            State::Shutdown => pool.backlog.len() > 0 || self.futures.are_under_way(),
            _ => false,
        };
        let is_needed = first_task.is_some() || (has_work && pool.workers() < pool.limit());
        if !is_needed || pool.threads.lost_in_a_row > MAX_LOST_IN_A_ROW {
            let orphan = first_task.map(|it| pool.take_resources_from(it));
            self.after_failed_launch(pool, orphan);
        } else if let Err(first_task @ Some(_)) = self.start_worker(pool, first_task) {
            self.after_failed_launch(self.lock(), first_task);
        }
    }

    /// Rule 3: refuses whatever no worker will get to.
    fn after_failed_launch(self: &Arc<Self>, mut pool: Locked<'_>, orphan: Option<Queued>) {
        let mut stranded = Vec::from_iter(orphan);
        if pool.workers() == 0 {
            pool.refuse_waiters(Reason::NoThread);
            stranded.extend(pool.backlog.drain());
            pool.drop_futures_if_stranded();
        }
        pool.counters.refused += stranded.len() as u64;
        for task in stranded {
            pool.abandon_later(task.job, TaskError::Rejected(Reason::NoThread));
        }
        self.changed.notify_all();
        pool.unlock();
        self.terminate_if_done();
    }
}

impl Locked<'_> {
    /// For the timer and for wakers, which may not call a spawner themselves.
    pub(super) fn start_workers_for_backlog_later(&mut self) {
        if !self.threads.will_grow && self.may_grow_for_backlog() && self.workers_wanted() > 0 {
            self.threads.will_grow = true;
            self.maintain(Shared::start_workers_for_backlog);
        }
    }

    /// How many tasks could start now, and have no idle worker to take them.
    fn workers_wanted(&mut self) -> usize {
        self.admit_waiters();
        let (ready, idle) = self.ready_and_idle();
        ready.saturating_sub(idle) + self.backlog.ready_in_line()
    }

    pub(super) fn may_grow_for_backlog(&self) -> bool {
        let limit = match self.settings.growth {
            Growth::QueueFirst if self.backlog.ready_in_line() == 0 => {
                self.settings.core_size.max(1)
            }
            _ => self.limit(),
        };
        self.state() <= State::Shutdown && self.workers() < limit
    }

    fn make_live(&mut self, number: u64) {
        let launch = self.launches.get_mut(&number);
        let Some(launch) = launch.filter(|launch| launch.phase == Phase::Reserved) else {
            return;
        };
        launch.phase = Phase::Live;
        if launch.first_task.is_none() {
            self.shared.idle.shift(Role::Busy, Role::Returning);
        }
        self.threads.live += 1;
        self.threads.peak = self.threads.peak.max(self.threads.live);
        if self.threads.live == 1 {
            self.shared.changed.notify_all();
        }
        if self.threads.live == self.settings.core_size + 1 {
            // Until now the keep-alive applied to no worker, so they slept with no timeout.
            self.sleepers.recheck_keep_alive();
        }
    }

    fn take_resources_from(&mut self, Assigned { task, resources }: Assigned) -> Queued {
        self.backlog.release(resources);
        task
    }

    fn forget_launch(&mut self, number: u64) -> Option<Assigned> {
        self.shared.control.remove_worker();
        self.counters.thread_failures += 1;
        self.launches.remove(&number)?.first_task
    }
}
