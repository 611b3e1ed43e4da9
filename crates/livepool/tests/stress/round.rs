//! Submitters, updaters and a shutdown race on one pool, and every task must end in exactly one way.
//!
//! A seed fixes what each thread does, and the scheduler picks the interleaving.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use fastrand::Rng;
use livepool::{
    Capacity, Growth, Handle, Pool, Rejection, Settings, State, Stats, Task, TaskError, WithState,
};

use crate::support::*;

const SUBMITTERS: usize = 4;

pub struct Round {
    pub tasks: usize,
    /// Whether tasks have keys, delays and so on, which keep workers off the lock-free path.
    pub has_options: bool,
    /// Between changes of the settings.
    pub pause: Duration,
    /// After that many of its tasks have been submitted.
    pub shut_down_at: Option<u64>,
}

/// A short round, on a pool of its own. Returns how many tasks it had.
pub fn whole_life(random: &mut Rng) -> usize {
    const TASKS: usize = 6000;
    let round = Round {
        tasks: TASKS,
        has_options: random.u8(..3) > 0,
        pause: Duration::ZERO,
        shut_down_at: Some(random.u64(..2 * TASKS as u64)),
    };
    round.run(&build(random), random)
}

/// What happened to one task. Relaxed, so that the test adds no ordering to the pool's own.
#[derive(Default)]
struct Line {
    runs: AtomicU8,
    drops: AtomicU8,
}

struct Ledger {
    lines: Vec<Line>,
    has_options: bool,
    /// For each key, one more than the last task that had it; `RUNNING` while one has it.
    keys: [AtomicUsize; 2 * SUBMITTERS],
    keys_out_of_turn: AtomicUsize,
    /// To a thread that calls most of these wakers, and drops the rest.
    relay: mpsc::Sender<Waker>,
}

const RUNNING: usize = usize::MAX;

fn is_future(id: usize) -> bool {
    id.is_multiple_of(5)
}

fn start_relay() -> mpsc::Sender<Waker> {
    let (relay, wakers) = mpsc::channel::<Waker>();
    let called = wakers.into_iter().enumerate().filter(|(n, _)| n % 16 > 0);
    thread::spawn(|| called.for_each(|(_, waker)| waker.wake()));
    relay
}

impl Ledger {
    /// Each submitter has keys of its own, so that their order is known.
    fn key_of(&self, id: usize) -> Option<usize> {
        (self.has_options && id % 8 < 2).then_some(id * SUBMITTERS / self.lines.len() * 2 + id % 2)
    }
}

/// What a task holds.
struct Cargo {
    ledger: Arc<Ledger>,
    id: usize,
}

impl Cargo {
    /// It is pending a few times first, and is woken by itself or from the relay.
    fn into_future(self, panics: bool, mut random: Rng) -> impl Future<Output = Box<usize>> {
        let mut cargo = Some(self);
        std::future::poll_fn(move |context| {
            let relay = &cargo.as_ref().expect("polled after its end").ledger.relay;
            match random.u8(..3) {
                0 => context.waker().wake_by_ref(),
                1 => relay.send(context.waker().clone()).unwrap(),
                _ => return Poll::Ready(cargo.take().unwrap().run(panics)),
            }
            Poll::Pending
        })
    }

    fn run(self, panics: bool) -> Box<usize> {
        let Self { ledger, id } = &self;
        ledger.lines[*id].runs.fetch_add(1, Relaxed);
        let key = ledger.key_of(*id).map(|key| &ledger.keys[key]);
        if key.is_some_and(|key| key.swap(RUNNING, Relaxed) > *id) {
            ledger.keys_out_of_turn.fetch_add(1, Relaxed);
        }
        if id % 64 == 0 {
            thread::yield_now();
        }
        key.inspect(|key| key.store(id + 1, Relaxed));
        if panics {
            panic_quietly()
        } else {
            Box::new(*id)
        }
    }
}

impl Drop for Cargo {
    fn drop(&mut self) {
        self.ledger.lines[self.id].drops.fetch_add(1, Relaxed);
    }
}

/// What a submitter was told.
enum Receipt {
    Ran,
    Refused,
    Cancelled,
    /// Discarded, expired or drained.
    NeverRan,
    Detached,
    /// From `run` or `spawn`, so it may have been refused or cancelled unseen.
    Dropped,
    Handle(Handle<Box<usize>>),
}

impl Receipt {
    fn of(outcome: Result<(), TaskError>) -> Self {
        match outcome {
            Ok(()) | Err(TaskError::Panicked(_)) => Self::Ran,
            Err(TaskError::Rejected(_)) => Self::Refused,
            Err(_) => Self::NeverRan,
        }
    }
}

impl Round {
    /// Returns how many tasks it had. It leaves the pool at rest, or terminated.
    pub fn run(&self, pool: &Pool, random: &mut Rng) -> usize {
        let ledger = Arc::new(Ledger {
            lines: (0..self.tasks).map(|_| Line::default()).collect(),
            has_options: self.has_options,
            keys: Default::default(),
            keys_out_of_turn: AtomicUsize::new(0),
            relay: start_relay(),
        });
        let before = pool.stats();
        let (receipts, drained) = self.race(pool, &ledger, random);
        // Before the shutdown, which would wake every worker and so hide a lost wake-up.
        becomes(0, || pool.stats().queued + pool.stats().waiting);
        if self.shut_down_at.is_some() {
            finish(pool);
        } else {
            becomes(1, || Arc::strong_count(&ledger));
            // That count is relaxed.
            std::sync::atomic::fence(Acquire);
            let outcomes = |it: Stats| it.completed + it.rejected + it.cancelled + it.expired;
            becomes(pool.stats().submitted, || outcomes(pool.stats()));
        }
        audit(pool, &ledger, receipts, drained, &before);
        self.tasks
    }

    /// Also returns how many tasks a shutdown drained.
    fn race(&self, pool: &Pool, ledger: &Arc<Ledger>, random: &mut Rng) -> (Vec<Receipt>, u64) {
        let (each, view) = (self.tasks / SUBMITTERS, &pool.with_state(new_state));
        thread::scope(|scope| {
            let start = |first: usize| {
                let mut random = random.fork();
                let submit_one = move |id| {
                    let ledger = Arc::clone(ledger);
                    submit(view, Cargo { ledger, id }, &mut random)
                };
                scope.spawn(move || Vec::from_iter((first..first + each).map(submit_one)))
            };
            let submitters: Vec<_> = (0..self.tasks).step_by(each).map(start).collect();
            let mut drained = 0;
            while !submitters.iter().all(|it| it.is_finished()) {
                if self
                    .shut_down_at
                    .is_some_and(|it| pool.stats().submitted >= it)
                {
                    drained += shut_down(pool, random);
                }
                pool.update(|settings| scramble(settings, random)).unwrap();
                if !self.pause.is_zero() {
                    thread::park_timeout(self.pause);
                }
                thread::yield_now();
            }
            let receipts = submitters.into_iter().flat_map(|it| it.join().unwrap());
            (receipts.collect(), drained)
        })
    }
}

fn audit(pool: &Pool, ledger: &Ledger, receipts: Vec<Receipt>, drained: u64, before: &Stats) {
    let (after, is_over) = (pool.stats(), pool.state() == State::Terminated);
    let added = |count: fn(&Stats) -> u64| count(&after) - count(before);
    let (mut ran, mut refused, mut cancelled, mut unknown) = (0, 0, drained, 0);
    for (id, (mut receipt, line)) in receipts.into_iter().zip(&ledger.lines).enumerate() {
        if let Receipt::Handle(handle) = receipt {
            // A terminated pool has resolved every handle. One at rest may be about to.
            let patience = if is_over { Duration::ZERO } else { PATIENCE };
            assert!(handle.wait(patience), "task {id}");
            receipt = Receipt::of(handle.join().map(|value| assert_eq!(*value, id)));
        }
        let runs = line.runs.load(Relaxed);
        let allowed = match receipt {
            Receipt::Ran => 1..=1,
            Receipt::Detached | Receipt::Dropped => 0..=1,
            _ => 0..=0,
        };
        assert!(allowed.contains(&runs), "task {id} ran {runs} times");
        assert_eq!(line.drops.load(Relaxed), 1, "task {id}");
        ran += u64::from(runs);
        match receipt {
            Receipt::Refused => refused += 1,
            Receipt::Cancelled => cancelled += 1,
            Receipt::Dropped | Receipt::NeverRan
                if runs == 0 && (ledger.has_options || is_future(id)) =>
            {
                unknown += 1
            }
            _ => {}
        }
    }
    assert_eq!(ledger.keys_out_of_turn.load(Relaxed), 0);
    assert_eq!(
        (
            added(|it| it.submitted),
            added(|it| it.completed + it.caller_ran)
        ),
        (ledger.lines.len() as u64, ran)
    );
    assert!((refused..=refused + unknown).contains(&added(|it| it.refused)));
    assert!((cancelled..=cancelled + unknown).contains(&added(|it| it.cancelled)));
}

pub fn build(random: &mut Rng) -> Pool {
    let mut builder = Pool::builder("stress");
    if random.bool() {
        builder = builder.before_task(|_| {}).after_task(|_, _| {});
    }
    if random.u8(..4) == 0 {
        builder = builder.wrap_tasks(|| Box::new(0), |_, task| task());
    }
    if random.u8(..3) == 0 {
        let luck = Mutex::new(random.fork());
        builder = builder.spawner(move |worker| {
            if luck.lock().unwrap().u8(..4) == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            thread::Builder::new().spawn(|| worker.run()).map(drop)
        });
    }
    let pool = builder.build().unwrap();
    pool.update(|it| (0..20).for_each(|_| scramble(it, random)))
        .unwrap();
    pool
}

pub fn scramble(settings: &mut Settings, random: &mut Rng) {
    match random.u8(..10) {
        8 => settings.group_max_size = random.bool().then(|| random.usize(1..=2)),
        0 => {
            settings.max_size = random.usize(1..=6);
            settings.core_size = random.usize(0..=settings.max_size);
        }
        1 => {
            let bounds = [0, 1, 2, 16, 300].map(Capacity::Bounded);
            let bound = bounds.get(random.usize(..7));
            settings.queue_capacity = bound.copied().unwrap_or(Capacity::Unbounded);
        }
        2 => settings.keep_alive = random.choice([Duration::from_micros(20), HOUR]).unwrap(),
        3 => settings.allow_core_timeout = random.bool(),
        4 => {
            settings.growth = random
                .choice([Growth::QueueFirst, Growth::Eager, Growth::Auto])
                .unwrap()
        }
        5 => settings.queue_timeout = (random.u8(..3) == 0).then_some(Duration::from_micros(200)),
        6 => settings.run_timeout = random.bool().then_some(Duration::from_micros(20)),
        7 => {
            let bound = [0, 3]
                .map(Capacity::Bounded)
                .get(random.usize(..6))
                .copied();
            settings.max_waiting = bound.unwrap_or(Capacity::Unbounded);
        }
        _ => {
            let policies = [
                Rejection::Abort,
                Rejection::CallerRuns,
                Rejection::Discard,
                Rejection::DiscardOldest,
                Rejection::RunOldest,
                Rejection::Block,
                Rejection::custom(|overflow| overflow.into_task().run()),
                Rejection::custom(|overflow| drop(overflow.into_task())),
                Rejection::custom(|_| {}),
            ];
            settings.rejection = random.choice(policies).unwrap();
        }
    }
}

fn new_state() -> io::Result<Box<u8>> {
    Ok(Box::new(0))
}

fn submit(view: &WithState<Box<u8>>, cargo: Cargo, random: &mut Rng) -> Receipt {
    let pool = view.pool();
    let panics = random.u8(..100) == 0;
    let mut options = pool.task();
    if let Some(key) = cargo.ledger.key_of(cargo.id) {
        options = options.key(key);
    } else if random.u8(..8) == 0 {
        options = options.after(Duration::from_micros(random.u64(..300)));
    }
    match random.u8(..8) {
        0 => options = options.priority(random.i32(-2..=2)),
        1 => options = options.name("named"),
        2 => options = options.wait_for_room(Duration::from_micros(random.u64(..100))),
        _ => {}
    }
    if random.u8(..6) == 0 {
        options = options.group(random.u8(..3));
    }
    if random.u8(..12) == 0 {
        options = options.deadline(Instant::now() + Duration::from_micros(random.u64(..300)));
    }
    if is_future(cargo.id) {
        let options = if cargo.ledger.has_options {
            options
        } else {
            pool.task()
        };
        let spawned = options.spawn(cargo.into_future(panics, random.fork()));
        return receipt_for(spawned.ok(), Receipt::Dropped, random);
    }
    let way = match cargo.ledger.key_of(cargo.id) {
        None if !cargo.ledger.has_options => random.u8(..3),
        None => random.u8(..10),
        Some(_) => random.u8(3..6),
    };
    let task = move || cargo.run(panics);
    let detached = |accepted| {
        if accepted {
            Receipt::Detached
        } else {
            Receipt::Refused
        }
    };
    let submitted = match way {
        0 => return detached(pool.execute(|| drop(task())).is_ok()),
        // One small enough for a queue slot, and one that is boxed.
        1 => pool.submit(task).ok(),
        2 => {
            let ballast = [0_u8; 100];
            pool.submit(move || (task(), ballast).0).ok()
        }
        3 => return detached(options.execute(|| drop(task())).is_ok()),
        4 => options.submit(task).ok(),
        5 => Some(options.run(task)),
        6 => Some(pool.run(task)),
        7 => return Receipt::of(pool.try_scope(|scope| scope.execute(|| drop(task())))),
        8 => {
            // Most share a view, and some have one that goes with them.
            let own = (random.u8(..8) == 0).then(|| pool.with_state(new_state));
            Some(own.as_ref().unwrap_or(view).run(|_| task()))
        }
        _ => return Receipt::of(pool.map([task], |task| drop(task())).next().unwrap()),
    };
    let if_dropped = if way >= 5 {
        Receipt::Dropped
    } else {
        Receipt::Detached
    };
    receipt_for(submitted, if_dropped, random)
}

/// Cancels, drops, awaits or keeps a task's handle.
fn receipt_for(
    submitted: Option<Handle<Box<usize>>>,
    if_dropped: Receipt,
    random: &mut Rng,
) -> Receipt {
    let Some(handle) = submitted else {
        return Receipt::Refused;
    };
    match random.u8(..32) {
        0..4 if handle.cancel() => return Receipt::Cancelled,
        4..8 => return if_dropped,
        8 => assert!(handle.wait(PATIENCE)),
        _ => {}
    }
    Receipt::Handle(handle)
}

/// Returns how many tasks it drained.
fn shut_down(pool: &Pool, random: &mut Rng) -> u64 {
    let drained: Vec<Task> = if random.u8(..3) == 0 {
        pool.shutdown_now()
    } else {
        pool.shutdown();
        Vec::new()
    };
    drained.len() as u64
}
