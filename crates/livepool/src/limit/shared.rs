//! A limit's lock, each step that is taken under it, and the limit as a registry sees it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use super::auto::Sizing;
use super::ledger::{Effects, Ledger};
use super::request::{Outcome, Refusal, Stage, Terms};
use super::wake::wake;
use crate::events;
use crate::member::{BUSIEST_GROUPS, LONGEST_TASKS, Member, Observation, State};
use crate::settings::{Growth, Settings};
use crate::stats::{Detail, RunningTask, Stamp, Stats, WorkerInfo};
use crate::sync::{Condvar, Mutex, MutexGuard, Nanos, now};
use crate::task::{NoUserCode, Task, contain};
use crate::timer::Timer;

pub(super) struct Shared {
    name: String,
    pub(super) this: Weak<Self>,
    pub(super) timer: Timer,
    /// A hint that the next request will have to wait, so that it comes with its waker.
    is_full: AtomicBool,
    /// False for as long as no holder can have been told to stop at the run timeout.
    pub(super) may_stop: AtomicBool,
    pub(super) guarded: Mutex<Guarded>,
    /// Tells of termination, and of work for the maintenance thread.
    pub(super) changed: Condvar,
}

pub(super) struct Guarded {
    pub(super) ledger: Ledger,
    pub(super) timing: Timing,
    pub(super) sizing: Option<Box<Sizing>>,
    pub(super) settings: Settings,
}

/// What `timeouts.rs` keeps between visits of the timer.
#[derive(Default)]
pub(super) struct Timing {
    /// False if the settings call for no timer.
    pub(super) is_needed: bool,
    pub(super) appointment: Option<Nanos>,
    /// No holder can newly pass the run timeout before this time.
    pub(super) next_overrun: Option<Nanos>,
    /// What the timer has left for the maintenance thread.
    pub(super) undone: Vec<Effects>,
    pub(super) has_thread: bool,
}

impl Timing {
    fn follow(&mut self, settings: &Settings) {
        let timeouts = settings.queue_timeout.or(settings.run_timeout);
        self.is_needed = timeouts.is_some() || settings.growth == Growth::Auto;
        self.next_overrun = settings.run_timeout.map(|_| 0);
    }
}

impl Shared {
    pub(super) fn new(name: String, settings: Settings) -> Arc<Self> {
        let shared = Arc::new_cyclic(|this| Self {
            name,
            this: Weak::clone(this),
            timer: Timer::for_new_pool(crate::os::nice()),
            is_full: AtomicBool::new(false),
            may_stop: AtomicBool::new(false),
            guarded: Mutex::new(Guarded {
                ledger: Ledger::new(),
                timing: Timing::default(),
                sizing: None,
                settings: settings.clone(),
            }),
            changed: Condvar::default(),
        });
        shared.apply(settings);
        shared
    }

    /// Takes a new request. If it has to wait, it may have been given a clone of `waker`.
    #[inline(always)]
    pub(super) fn arrive(
        &self,
        terms: &mut Terms,
        waker: Option<&Waker>,
    ) -> Result<(usize, Arrival), Refusal> {
        let mut clone = waker.filter(|_| self.is_full.load(Relaxed)).cloned();
        let mut guarded = self.guarded.lock_with_backoff();
        if !guarded.ledger.is_simple(terms) {
            return self.arrive_in_turn(guarded, terms, waker.is_some());
        }
        let now = guarded.ledger.stamp();
        let arrived = guarded.ledger.arrive(terms, waker.is_some(), now);
        let arrival = match arrived? {
            (slot, Stage::Held) => (slot, Arrival::Held),
            (slot, _) if clone.is_some() => {
                *guarded.ledger.waker(slot) = clone.take();
                (slot, Arrival::WillBeWoken)
            }
            (slot, _) => (slot, Arrival::NeedsWaker),
        };
        self.settle(&mut guarded, now);
        drop(guarded);
        Ok(arrival)
    }

    #[cold]
    fn arrive_in_turn(
        &self,
        mut guarded: MutexGuard<'_, Guarded>,
        terms: &mut Terms,
        may_wait: bool,
    ) -> Result<(usize, Arrival), Refusal> {
        let (mut effects, now) = (Effects::default(), guarded.ledger.stamp());
        let arrived = (guarded.ledger).arrive_in_turn(terms, may_wait, now, &mut effects);
        self.publish(&mut guarded.ledger);
        self.watch(&mut guarded, now);
        drop(guarded);
        self.carry_out(effects);
        Ok(match arrived? {
            (slot, Stage::Held) => (slot, Arrival::Held),
            (slot, _) => (slot, Arrival::NeedsWaker),
        })
    }

    /// Returns a request's stage, and claims its permit if that has been granted. `waker` is woken
    /// when a waiting request leaves the queue, or a holder is told to stop.
    #[inline]
    pub(super) fn poll(&self, slot: usize, waker: &Waker) -> Stage {
        let mut spare = None;
        loop {
            let mut guarded = self.guarded.lock_with_backoff();
            let stage = guarded.ledger.stage(slot);
            if stage == Stage::Granted && guarded.ledger.is_past_deadline(slot) {
                // Its future frees the slot next, which passes the permit on.
                return Stage::Expired;
            } else if stage == Stage::Granted {
                let now = guarded.ledger.stamp();
                guarded.ledger.claim(slot, now);
                self.settle(&mut guarded, now);
                return Stage::Held;
            }
            let held = guarded.ledger.waker(slot);
            let may_change = matches!(stage, Stage::Waiting | Stage::Held | Stage::Overdue);
            if !may_change || held.as_ref().is_some_and(|it| it.will_wake(waker)) {
                return stage;
            } else if spare.is_some() {
                // The waker that this replaces is dropped after the guard (rule 3).
                std::mem::swap(held, &mut spare);
                return stage;
            }
            drop(guarded);
            spare = Some(waker.clone());
        }
    }

    /// Frees a request's slot, at whatever stage it is (rule 1).
    #[inline]
    pub(super) fn leave(&self, slot: usize) {
        let mut effects = Effects::default();
        let mut guarded = self.guarded.lock_with_backoff();
        let now = guarded.ledger.stamp();
        let waker = guarded.ledger.leave(slot, now, &mut effects);
        self.publish(&mut guarded.ledger);
        drop(guarded);
        if !effects.is_empty() {
            self.carry_out(effects);
        }
        contain(|| drop(waker));
    }

    /// The outcome is kept here and not in the permit, which then fits in two registers.
    #[cold]
    pub(super) fn set_outcome(&self, slot: usize, outcome: Outcome) {
        self.guarded.lock().ledger.set_outcome(slot, outcome);
    }

    pub(super) fn is_told_to_stop(&self, slot: usize) -> bool {
        let ledger = &self.guarded.lock().ledger;
        ledger.state == State::Stop
            || ledger.stage(slot) == Stage::Stopped
            || ledger.is_past_deadline(slot)
    }

    pub(super) fn shut_down(&self, state: State) {
        let (mut effects, mut guarded) = (Effects::default(), self.guarded.lock());
        let ledger = &mut guarded.ledger;
        ledger.state = ledger.state.max(state);
        if state == State::Stop {
            ledger.cancel_queue(&mut effects);
        }
        self.publish(ledger);
        drop(guarded);
        self.carry_out(effects);
    }

    pub(super) fn stats(&self) -> Stats {
        self.guarded.lock().stats()
    }

    pub(super) fn holders(&self, most: usize) -> Vec<RunningTask> {
        self.guarded.lock().ledger.holders(most, now())
    }

    /// Runs the user code that a step has called for.
    #[inline(never)]
    pub(super) fn carry_out(&self, effects: Effects) {
        NoUserCode::assert_not_now();
        effects.first_waker.into_iter().for_each(wake);
        if let Some(more) = effects.more {
            more.wakers.into_iter().for_each(wake);
            for task in &more.overruns {
                events::overran(&self.name, task);
            }
        }
    }

    /// Ends a step that has given a request a new time to count from.
    #[inline(always)]
    fn settle(&self, guarded: &mut Guarded, now: Stamp) {
        self.publish(&mut guarded.ledger);
        if guarded.timing.is_needed {
            self.watch(guarded, now);
        }
    }

    /// Ends any step that has changed what is in use or queued.
    #[inline(always)]
    pub(super) fn publish(&self, ledger: &mut Ledger) {
        if self.is_full.load(Relaxed) != ledger.is_full() {
            self.is_full.store(ledger.is_full(), Relaxed);
        }
        if ledger.state != State::Running && ledger.permits + ledger.queued() == 0 {
            ledger.state = State::Terminated;
            self.changed.notify_all();
        }
    }
}

/// What a new request is to do next.
#[derive(PartialEq, Eq)]
pub(super) enum Arrival {
    Held,
    WillBeWoken,
    /// It is in the queue, and has to [poll](Shared::poll) to be woken.
    NeedsWaker,
}

impl Guarded {
    fn stats(&self) -> Stats {
        Stats {
            last_move: self.sizing.as_ref().and_then(|it| it.last_move),
            ..self.ledger.stats()
        }
    }
}

impl Member for Shared {
    fn name(&self) -> &str {
        &self.name
    }

    fn state(&self) -> State {
        self.guarded.lock().ledger.state
    }

    fn settings(&self) -> Settings {
        self.guarded.lock().settings.clone()
    }

    fn apply(&self, settings: Settings) -> Settings {
        let guarded = &mut *self.guarded.lock();
        let limit = Sizing::follow(&mut guarded.sizing, &settings, guarded.ledger.in_use);
        guarded.ledger.configure(&settings, limit);
        guarded.timing.follow(&settings);
        self.may_stop
            .fetch_or(settings.stop_on_run_timeout, Relaxed);
        std::mem::replace(&mut guarded.settings, settings)
    }

    fn follow_up(self: Arc<Self>) {
        let effects = self.sweep(&mut self.guarded.lock());
        self.carry_out(effects);
    }

    fn observe(&self) -> Observation {
        let guarded = self.guarded.lock();
        let (ledger, at) = (&guarded.ledger, now());
        Observation {
            at,
            state: ledger.state,
            settings: guarded.settings.clone(),
            share: None,
            stats: guarded.stats(),
            detail: Detail::Tasks,
            has_work_due: ledger.queued() > 0,
            longest: ledger.holders(LONGEST_TASKS, at),
            groups: ledger.busiest_groups(BUSIEST_GROUPS),
            busy: ledger.busy(at),
        }
    }

    fn held(&self) -> usize {
        self.guarded.lock().ledger.in_use
    }

    fn workers(&self) -> Vec<WorkerInfo> {
        let holder = |task| WorkerInfo {
            thread_name: String::new(),
            task: Some(task),
        };
        self.holders(usize::MAX).into_iter().map(holder).collect()
    }

    fn close(self: Arc<Self>, state: State) -> Vec<Task> {
        self.shut_down(state);
        Vec::new()
    }

    fn await_termination(&self, timeout: Duration) -> bool {
        let has_ended = |it: &mut Guarded| it.ledger.state == State::Terminated;
        has_ended(&mut (self.changed).wait_until(self.guarded.lock(), Some(timeout), has_ended))
    }
}
