//! A worker's life: take a task, run it, search, sleep, leave.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::context::{self, Context};
use super::hooks::{self, Hooks};
use super::idle::{Role, Sleeper};
use super::locked::Locked;
use super::shared::Shared;
use super::{State, in_place, maintenance};
use crate::queue::{Assigned, DEEP_BACKLOG, Miss, Queued, Taker};
use crate::stats::Recorder;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Backoff, Nanos, Parker, Spinner, nanos, now, pause, thread};
use crate::task::TaskError;

/// After a longer sleep than this, work is too sparse to spin for.
const SHORT_SLEEP: Nanos = 100_000;
/// A worker that has caught up with a flood would otherwise fight the submitter for every slot.
const CATCH_UP_PAUSE: Nanos = 3_500;
const LOCK_ATTEMPTS: u32 = 8;
const LOCK_PAUSE: Duration = Duration::from_micros(50);
/// A flood leaves the queue empty for less than this, and would have to fault its memory in again.
const RELEASE_DELAY: Nanos = 5_000_000;

pub(super) fn run(
    shared: Arc<Shared>,
    hooks: Arc<Hooks>,
    number: u64,
    thread_name: String,
    first_task: Option<Assigned>,
) {
    let role = if first_task.is_some() {
        Role::Busy
    } else {
        Role::Returning
    };
    let recorder = Recorder::new(shared.roster.join(number, thread_name));
    let context = Rc::new(Context::new(shared, hooks, recorder, role));
    let outer = context::replace(Some(Rc::clone(&context)));
    let Context { shared, hooks, .. } = &*context;

    hooks::call(&hooks.on_thread_start);
    match first_task {
        // It had no ticket to be cancelled by while this thread was starting.
        Some(Assigned { task, key }) if task.job.is_withdrawn() => {
            context.key.set(key);
            shared.guarded.lock().ledger.cancelled += 1;
            in_place::abandon(shared.address(), task.job, TaskError::Cancelled);
        }
        Some(task) => context.run(task),
        None => {}
    }
    Worker::new(&context).work();
    context.has_left.set(true);
    hooks::call(&hooks.on_thread_stop);

    shared.roster.leave(number);
    shared.guarded.lock().threads.leaving -= 1;
    shared.terminate_if_done();
    context::replace(outer);
}

struct Worker<'a> {
    context: &'a Context,
    shared: &'a Shared,
    taker: Taker<'a>,
    sleeper: Arc<Sleeper>,
    spinner: Spinner,
    last_sleep: Nanos,
    /// Its last task came from a long queue under the lock, after a short one.
    is_in_backlog: bool,
    /// Since when the keep-alive has been running for this worker.
    expendable_since: Option<Nanos>,
}

#[must_use]
enum Next {
    Run(Assigned),
    Maintain(maintenance::Work),
    Spin,
    Sleep(Option<Nanos>),
    Leave,
}

impl<'a> Worker<'a> {
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            shared: &context.shared,
            taker: Taker::new(&context.shared.ring),
            sleeper: Arc::new(Sleeper {
                parker: Parker::for_this_thread(),
                called: AtomicBool::new(false),
            }),
            spinner: Spinner::new(),
            last_sleep: 0,
            is_in_backlog: false,
            expendable_since: None,
        }
    }

    fn work(&mut self) {
        let context = self.context;
        loop {
            // A key is passed on under the lock, in the same hold that takes the next task.
            let has_key = context.key.get().is_some();
            let mut miss = if has_key { Miss::Diverted } else { Miss::Empty };
            while !has_key && context.role() == Role::Busy {
                match self.taker.take(|| context.pause_clock()) {
                    Ok(task) => context.run_in_place(task),
                    Err(reason) => {
                        miss = reason;
                        break;
                    }
                }
            }
            let Some(task) = self.search(miss) else {
                return;
            };
            context.run(task);
        }
    }

    /// Finds the next task however long it takes; `None` if the worker has left the pool.
    #[inline(never)]
    fn search(&mut self, miss: Miss) -> Option<Assigned> {
        self.is_in_backlog &= miss == Miss::Diverted;
        if miss == Miss::Contended {
            self.give_way(&mut Backoff::default());
        } else if miss == Miss::Empty && self.context.recorder.is_in_flood() && self.may_spin() {
            self.context.pause_clock();
            self.context.set_role(Role::Searching);
            pause(CATCH_UP_PAUSE);
        }
        self.expendable_since = None;
        let mut spun_in_vain = false;
        loop {
            let next = match self.take_from_ring() {
                Ok(task) => return Some(task.into()),
                Err(miss) => {
                    if !self.is_in_backlog {
                        self.context.pause_clock();
                        self.shared.wake_nappers();
                    }
                    let may_spin = !spun_in_vain && self.may_spin();
                    if miss == Miss::Empty && may_spin {
                        self.context.set_role(Role::Searching);
                        Next::Spin
                    } else {
                        self.decide(may_spin)
                    }
                }
            };
            match next {
                Next::Run(task) => return Some(task),
                Next::Leave => return None,
                Next::Maintain(work) => work(),
                Next::Spin => spun_in_vain = !self.spin(),
                Next::Sleep(timeout) => self.sleep(timeout),
            }
        }
    }

    /// Reads the clock while it waits, so that the task that it finds can start without doing so.
    fn spin(&self) -> bool {
        self.spinner.spin(|| {
            self.shared.ring.has_work() || {
                self.context.recorder.resume();
                self.shared.ring.has_work()
            }
        })
    }

    /// One spinner is enough.
    fn may_spin(&self) -> bool {
        let own = usize::from(self.context.role() == Role::Searching);
        self.last_sleep < SHORT_SLEEP
            && self.shared.idle.census().of(Role::Searching) == own
            && self.spinner.is_worthwhile()
    }

    /// Takes a task without the lock. Fails only with `Empty` or `Diverted`.
    fn take_from_ring(&mut self) -> Result<Queued, Miss> {
        let (context, ring) = (self.context, &self.shared.ring);
        let was_searching = context.role() == Role::Searching;
        if context.key.get().is_some() {
            return Err(Miss::Diverted);
        } else if context.role() != Role::Busy {
            if ring.is_diverted() || ring.has_more_under_lock() {
                return Err(Miss::Diverted);
            } else if ring.len() == 0 {
                return Err(Miss::Empty);
            }
            // Rule 5: no longer idle, before the take.
            context.set_role(Role::Busy);
        }
        let mut backoff = Backoff::default();
        let task = loop {
            match self.taker.take(|| context.pause_clock()) {
                Err(Miss::Contended) => self.give_way(&mut backoff),
                taken => break taken?.into_queued(),
            }
        };
        // Rule 4: submitters have been relying on this worker for whatever else is queued.
        if was_searching && ring.has_work() {
            context.pause_clock();
            self.shared.announce_work();
        }
        Ok(task)
    }

    /// Two workers on one head are slower than one, and the core may be a submitter's next.
    fn give_way(&self, backoff: &mut Backoff) {
        self.context.pause_clock();
        if self.shared.ring.len() >= DEEP_BACKLOG {
            thread::yield_now();
        } else {
            backoff.wait();
        }
    }

    /// As at the ring's head, two workers that take turns at the lock for short tasks are slower
    /// than one that has it in its cache.
    fn lock(&self) -> Locked<'a> {
        for _ in 0..if self.is_in_backlog { LOCK_ATTEMPTS } else { 0 } {
            if let Some(pool) = self.shared.try_lock() {
                return pool;
            }
            self.context.pause_clock();
            std::thread::sleep(LOCK_PAUSE);
        }
        self.shared.lock()
    }

    fn decide(&mut self, may_spin: bool) -> Next {
        let mut pool = self.lock();
        if let Some(key) = self.context.key.take() {
            pool.backlog.release(key);
        }
        if pool.state() >= State::Stop || pool.surplus() > 0 {
            return self.leave(&mut pool);
        }
        let mut task = pool.backlog.pop();
        let mut timeout = None;
        self.is_in_backlog = task.is_some()
            && self.context.recorder.was_short()
            && pool.backlog.len() >= DEEP_BACKLOG;
        if task.is_none() {
            self.context.pause_clock();
            if let Some(work) = pool.maintenance.take_if_refused() {
                self.context.set_role(Role::Busy);
                return Next::Maintain(work);
            }
            timeout = self.keep_alive_left(&pool);
            let is_needed = pool.keeps_last_worker() || pool.backlog.ready_in_line() > 0;
            if (pool.state() == State::Shutdown || timeout == Some(0)) && !is_needed {
                // Rule 3: shut the gate, then look once more.
                pool.backlog.shut_gate();
                task = pool.backlog.pop();
                if task.is_none() {
                    return self.leave(&mut pool);
                }
            }
        }
        // Rule 4: the lock settles after this change of role.
        let (role, next) = match task {
            Some(task) => (Role::Busy, Next::Run(task)),
            None if may_spin => (Role::Searching, Next::Spin),
            None => {
                pool.sleepers.push_back(Arc::clone(&self.sleeper));
                (Role::Sleeping, Next::Sleep(timeout))
            }
        };
        self.context.set_role(role);
        next
    }

    /// `None` if the keep-alive does not apply.
    fn keep_alive_left(&mut self, pool: &Locked<'_>) -> Option<Nanos> {
        let is_core = pool.threads.live <= pool.settings.core_size;
        if (is_core && !pool.settings.allow_core_timeout) || pool.keeps_last_worker() {
            self.expendable_since = None;
            return None;
        }
        let now = now();
        let idle_for = now.saturating_sub(*self.expendable_since.get_or_insert(now));
        Some(nanos(pool.settings.keep_alive).saturating_sub(idle_for))
    }

    fn leave(&self, pool: &mut Locked<'_>) -> Next {
        self.context.pause_clock();
        self.context.set_role(Role::Busy);
        self.shared.control.remove_worker();
        pool.threads.live -= 1;
        pool.threads.leaving += 1;
        if pool.threads.live == 0 || self.shared.ring.has_swollen() {
            pool.backlog.release_memory();
        }
        Next::Leave
    }

    /// Sleeps until called, or until the keep-alive is over. Either way it ends up searching.
    fn sleep(&mut self, mut timeout: Option<Nanos>) {
        self.taker.report();
        self.shared.stamper.end_flood();
        let fell_asleep = now();
        let mut must_release = self.shared.ring.has_swollen();
        if must_release {
            timeout = Some(timeout.unwrap_or(Nanos::MAX).min(RELEASE_DELAY));
        }
        loop {
            // On macOS, waiting for a `LazyLock` since the call would have used up its unpark.
            if !self.sleeper.called.load(Ordering::Relaxed) {
                self.sleeper.parker.park(timeout.map(Duration::from_nanos));
            }
            if self.sleeper.called.load(Ordering::Acquire) {
                break;
            }
            let mut pool = self.shared.lock();
            if std::mem::take(&mut must_release) {
                pool.backlog.release_memory();
            }
            timeout = self.keep_alive_left(&pool);
            if self.sleeper.called.load(Ordering::Relaxed) {
                break;
            } else if timeout == Some(0) {
                // From the bottom, where those that time out are.
                let own = pool
                    .sleepers
                    .iter()
                    .position(|it| Arc::ptr_eq(it, &self.sleeper));
                pool.sleepers
                    .remove(own.expect("not called, so still on the stack"));
                self.shared.idle.shift(Role::Sleeping, Role::Searching);
                break;
            }
        }
        self.sleeper.called.store(false, Ordering::Relaxed);
        self.context.note_role(Role::Searching);
        self.last_sleep = now().saturating_sub(fell_asleep);
    }
}
