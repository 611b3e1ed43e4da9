//! A worker's life: take a task, run it, search, sleep, leave.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::context::{self, Context};
use super::sleep::{self, Role};
use super::wake::Woken;
use super::{Callbacks, Locked, Shared, in_place, maintenance, throttle};
use crate::member::State;
use crate::queue::{Assigned, DEEP_BACKLOG, Miss, Queued, Resources, Taker};
use crate::stats::Recorder;
use crate::sync::{Backoff, Nanos, Spinner, nanos, now, pause, thread};
use crate::task::TaskError;

/// After a longer sleep than this, work is too sparse to spin for.
const SHORT_SLEEP: Nanos = 100_000;
/// A worker that has caught up with a flood would otherwise fight the submitter for every slot.
const CATCH_UP_PAUSE: Nanos = 3_500;
const LOCK_ATTEMPTS: u32 = 8;
const LOCK_PAUSE: Duration = Duration::from_micros(50);
/// A flood leaves the queue empty for less than this, and would have to fault its memory in again.
const RELEASE_DELAY: Nanos = 5_000_000;

#[inline(never)]
pub(super) fn run(
    shared: Arc<Shared>,
    callbacks: Arc<Callbacks>,
    number: u64,
    thread_name: String,
    first_task: Option<Assigned>,
) {
    let role = if first_task.is_some() {
        Role::Busy
    } else {
        Role::Returning
    };
    let recorder = Recorder::new(shared.worker_set.join(number, thread_name));
    let context = Rc::new(Context::new(shared, callbacks, recorder, role));
    let outer = context::replace(Some(Rc::clone(&context)));
    let (shared, hooks) = (&context.shared, &context.callbacks.hooks);

    // The worker holds its first task's key already, and the hook may wait for that key.
    (first_task.as_ref()).inspect(|it| context.resources.set(it.resources));
    shared.call_hook("on_thread_start", &hooks.on_thread_start);
    match first_task {
        // The task was never queued, so dropping its handle could only mark it as withdrawn.
        Some(Assigned { task, .. }) if task.job.is_withdrawn() => {
            shared.guarded.lock().counters.cancelled += 1;
            in_place::abandon(shared, task.job, TaskError::Cancelled);
        }
        Some(task) => context.run(task),
        None => {}
    }
    Worker::new(&context).work();
    context.has_left.set(true);
    context.states.drop_all(shared);
    shared.call_hook("on_thread_stop", &hooks.on_thread_stop);
    // The hook may have joined a task that made a state anew.
    context.states.drop_all(shared);

    shared.worker_set.leave(number);
    shared.guarded.lock().threads.leaving -= 1;
    shared.terminate_if_done();
    context::replace(outer);
}

struct Worker<'a> {
    context: &'a Context,
    shared: &'a Shared,
    taker: Taker<'a>,
    spinner: Spinner,
    last_sleep: Nanos,
    /// The worker is taking short tasks from a long queue, under the lock.
    is_in_backlog: bool,
    /// Since when the keep-alive has been running for this worker.
    expendable_since: Option<Nanos>,
    /// A woken future goes ahead of the next task, because a task was last (rule 10).
    is_futures_turn: bool,
}

enum Found {
    Task(Assigned),
    Future(Woken),
}

#[must_use]
enum Next {
    Run(Found),
    Maintain(maintenance::Work),
    DropStates,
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
            spinner: Spinner::new(),
            last_sleep: 0,
            is_in_backlog: false,
            expendable_since: None,
            is_futures_turn: false,
        }
    }

    fn work(&mut self) {
        let context = self.context;
        loop {
            // Resources are passed on under the lock, in the same hold that takes the next task.
            while self.shared.inbox.is_open()
                && context.role() == Role::Busy
                && let Some(task) = self.take_steadily()
            {
                context.run_queued(task);
            }
            let must_release = !context.resources.get().is_empty();
            let mut miss = if must_release {
                Miss::Diverted
            } else {
                Miss::Empty
            };
            while !must_release && context.role() == Role::Busy {
                if self.shared.futures.woken() > 0 {
                    miss = Miss::Diverted;
                    break;
                }
                match self.taker.take(|| context.pause_clock()) {
                    Ok(task) => context.run_from_ring(task),
                    Err(reason) => {
                        miss = reason;
                        break;
                    }
                }
            }
            let Some(found) = self.search(miss) else {
                return;
            };
            self.is_futures_turn = matches!(found, Found::Task(_));
            match found {
                Found::Task(task) => context.run(task),
                Found::Future(future) => context.resume(future),
            }
        }
    }

    /// Takes a task that has come through the inbox, if nothing has to be decided for that.
    // Unoptimised, it would only make the frame larger that lies beneath every task.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_steadily(&mut self) -> Option<Queued> {
        let mut resources = self.context.resources.get();
        let mut pool =
            (self.shared.futures.woken() == 0).then(|| self.shared.guarded.try_lock())??;
        let task = pool.backlog.pop_steadily(&mut resources);
        self.context.resources.set(resources);
        task
    }

    /// Finds the next task however long it takes; `None` if the worker has left the pool.
    #[inline(never)]
    fn search(&mut self, miss: Miss) -> Option<Found> {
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
            let next = match self.take_without_lock() {
                Ok(found) => return Some(found),
                Err(miss) => {
                    if !self.is_in_backlog {
                        self.context.pause_clock();
                        throttle::release_submitters(self.shared);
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
                Next::Run(found) => return Some(found),
                Next::Leave => return None,
                Next::Maintain(work) => work(),
                Next::DropStates => self.context.states.drop_unwanted(self.shared),
                Next::Spin => spun_in_vain = !self.spin(),
                Next::Sleep(timeout) => self.sleep(timeout),
            }
            // Rule 5: an idle worker may have been promised to a task.
            self.is_futures_turn = false;
        }
    }

    /// Reads the clock while it waits, so that the task that it finds can start without doing so.
    fn spin(&self) -> bool {
        self.spinner.spin(|| {
            self.shared.has_work() || {
                self.context.recorder.resume();
                self.shared.has_work()
            }
        })
    }

    /// A worker spins only if no other is searching, and spinning has lately paid off.
    fn may_spin(&self) -> bool {
        let own = usize::from(self.context.role() == Role::Searching);
        self.last_sleep < SHORT_SLEEP
            && self.shared.idle.snapshot().of(Role::Searching) == own
            && self.spinner.is_worthwhile()
    }

    /// Fails only with `Empty` or `Diverted`.
    fn take_without_lock(&mut self) -> Result<Found, Miss> {
        let (context, ring, futures) = (self.context, &self.shared.ring, &self.shared.futures);
        let was_searching = context.role() == Role::Searching;
        if !context.resources.get().is_empty() {
            return Err(Miss::Diverted);
        } else if context.role() != Role::Busy {
            if ring.is_diverted() || ring.has_more_under_lock() {
                return Err(Miss::Diverted);
            } else if ring.len() + futures.woken() == 0 {
                return Err(Miss::Empty);
            }
            // Rule 5: no longer idle, before the take.
            context.set_role(Role::Busy);
        }
        let mut backoff = Backoff::default();
        let found = loop {
            if self.is_futures_turn
                && futures.woken() > 0
                && !ring.is_diverted()
                && let Some(future) = futures.next()
            {
                break Found::Future(future);
            }
            match self.taker.take(|| context.pause_clock()) {
                Err(Miss::Contended) => self.give_way(&mut backoff),
                Err(Miss::Empty) => break Found::Future(futures.next().ok_or(Miss::Empty)?),
                taken => break Found::Task(taken?.into_queued().into()),
            }
        };
        if was_searching {
            sleep::hand_over_search(self.shared, || context.pause_clock());
        }
        Ok(found)
    }

    /// Takes a task or a woken future, whichever has its turn.
    fn pop(&self, pool: &mut Locked<'_>) -> Option<Found> {
        let futures = &self.shared.futures;
        if futures.woken() > 0 && !pool.backlog.groups().is_empty() {
            pool.admit_for_busy_worker();
            if let Some((future, group)) = futures.next_in_turn(pool, self.is_futures_turn) {
                self.context.resources.set(Resources::charging(group));
                return Some(Found::Future(future));
            }
        } else if futures.woken() > 0 {
            if self.is_futures_turn
                && let Some(future) = futures.next()
            {
                return Some(Found::Future(future));
            }
            pool.admit_for_busy_worker();
        }
        let task = pool.backlog.pop().map(Found::Task);
        task.or_else(|| futures.next().map(Found::Future))
    }

    /// Steps back after losing a race for the ring's head, since one worker there is faster than two.
    /// With a long queue it also gives up its core, which a submitter may need.
    fn give_way(&self, backoff: &mut Backoff) {
        self.context.pause_clock();
        if self.shared.ring.len() >= DEEP_BACKLOG {
            thread::yield_now();
        } else {
            backoff.wait();
        }
    }

    /// With a backlog of short tasks, a worker that finds the lock taken stays away for a moment. Two
    /// that take turns at it are slower than one that has it in its cache.
    fn lock(&self) -> Locked<'a> {
        for _ in 0..if self.is_in_backlog { LOCK_ATTEMPTS } else { 0 } {
            if let Some(pool) = self.shared.try_lock_unindexed() {
                return pool;
            }
            self.context.pause_clock();
            std::thread::sleep(LOCK_PAUSE);
        }
        self.shared.lock_unindexed()
    }

    /// Decides under the lock what the worker does next.
    fn decide(&mut self, may_spin: bool) -> Next {
        let mut pool = self.lock();
        pool.backlog.release(self.context.resources.take());
        if (pool.state() >= State::Stop && pool.is_winding_down()) || pool.surplus() > 0 {
            return self.leave(pool);
        }
        if pool.states.tell(&self.context.states) {
            self.context.pause_clock();
            // A destructor may take long, so queued tasks must not count on this worker.
            self.context.set_role(Role::Busy);
            pool.start_workers_for_backlog_later();
            pool.unlock();
            return Next::DropStates;
        }
        let mut task = self.pop(&mut pool);
        let mut timeout = None;
        self.is_in_backlog = task.is_some()
            && self.context.recorder.was_short()
            && (self.context.recorder.is_in_flood() || pool.backlog.len() >= DEEP_BACKLOG);
        if task.is_none() {
            self.context.pause_clock();
            if let Some(work) = pool.maintenance.take_if_refused() {
                self.context.set_role(Role::Busy);
                pool.unlock();
                return Next::Maintain(work);
            }
            timeout = self.keep_alive_left(&pool);
            let is_needed = pool.keeps_last_worker() || pool.backlog.ready_in_line() > 0;
            if (pool.is_winding_down() || timeout == Some(0)) && !is_needed {
                // Rule 3: shut the gate, then look once more.
                pool.backlog.shut_gate_and_index();
                task = self.pop(&mut pool);
                if task.is_none() {
                    return self.leave(pool);
                }
            }
        }
        let (role, next) = match task {
            Some(task) => (Role::Busy, Next::Run(task)),
            None if may_spin => (Role::Searching, Next::Spin),
            None => {
                self.context.idler.fall_asleep(pool);
                return Next::Sleep(timeout);
            }
        };
        // Rule 4: unlocking wakes another worker if this one has stopped searching and work is left.
        self.context.set_role(role);
        pool.unlock();
        next
    }

    /// How much longer the worker may be idle, or `None` if the keep-alive does not apply to it.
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

    fn leave(&self, mut pool: Locked<'_>) -> Next {
        self.context.pause_clock();
        self.context.set_role(Role::Busy);
        self.shared.control.remove_worker();
        pool.threads.live -= 1;
        pool.threads.leaving += 1;
        pool.states.remove(&self.context.states);
        if pool.threads.live == 0 || self.shared.ring.has_swollen() {
            pool.backlog.release_memory();
        }
        pool.unlock();
        Next::Leave
    }

    /// Sleeps until it is woken, or until the keep-alive is over.
    fn sleep(&mut self, mut timeout: Option<Nanos>) {
        self.taker.report();
        self.shared.stamper.end_flood();
        let fell_asleep = now();
        let mut must_release = self.shared.ring.has_swollen();
        if must_release {
            timeout = Some(timeout.unwrap_or(Nanos::MAX).min(RELEASE_DELAY));
        }
        let context = self.context;
        context.idler.sleep(self.shared, timeout, |pool| {
            if std::mem::take(&mut must_release) {
                pool.backlog.release_memory();
            }
            self.keep_alive_left(pool)
        });
        self.last_sleep = now().saturating_sub(fell_asleep);
    }
}
