//! Gates and conditions for tests to wait on.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use livepool::{Builder, Capacity, Handle, Pool, Rejection, Stats, TaskError};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const BRIEF: Duration = Duration::from_millis(5);
pub const HOUR: Duration = Duration::from_secs(3600);

/// Polls until `read` gives `expected`.
#[track_caller]
pub fn becomes<T: PartialEq + Debug>(expected: T, mut read: impl FnMut() -> T) {
    let started = Instant::now();
    loop {
        let actual = read();
        if actual == expected || started.elapsed() > PATIENCE {
            return assert_eq!(actual, expected, "it never became what was expected");
        }
        thread::park_timeout(started.elapsed().min(Duration::from_millis(5)));
    }
}

#[track_caller]
pub fn eventually(condition: impl FnMut() -> bool) {
    becomes(true, condition);
}

/// Holds threads until it is opened, and counts them.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar, Counter)>);

impl Gate {
    pub fn pass(&self) {
        let (open, opened, arrivals) = &*self.0;
        arrivals.add();
        let waited = opened.wait_timeout_while(open.lock().unwrap(), PATIENCE, |open| !*open);
        assert!(!waited.unwrap().1.timed_out(), "the gate was never opened");
    }

    /// A task that waits here.
    pub fn task(&self) -> impl FnOnce() + Send + 'static + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn arrivals(&self) -> usize {
        self.0.2.get()
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        becomes(count, || self.arrivals());
    }
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Returns the count before.
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A task or hook that counts its calls.
    pub fn task(&self) -> impl Fn() + Send + Sync + 'static + use<> {
        let counter = self.clone();
        move || {
            counter.add();
        }
    }
}

/// What happened, in order.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send + Sync + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn add(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    pub fn events(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    /// A task or hook that logs `event`.
    pub fn task(&self, event: T) -> impl Fn() + Send + Sync + 'static + use<T> {
        let log = self.clone();
        move || log.add(event.clone())
    }
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// A panic that the panic hook does not print.
pub fn panic_quietly() -> ! {
    std::panic::resume_unwind(Box::new("on purpose"))
}

pub fn sized(core: usize, max: usize, capacity: impl Into<Capacity>) -> Builder {
    Pool::builder("test")
        .core_size(core)
        .max_size(max)
        .queue_capacity(capacity)
        .keep_alive(HOUR)
}

/// Holds `workers` of the pool's threads until the gate is opened.
#[track_caller]
pub fn occupy(pool: &Pool, workers: usize) -> Gate {
    let gate = Gate::default();
    for _ in 0..workers {
        pool.execute(gate.task()).unwrap();
    }
    gate.await_arrivals(workers);
    gate
}

/// Has `count` calls wait for room in a full pool, for as long as their handles are kept.
#[track_caller]
pub fn line_up(pool: &Pool, count: usize) -> Vec<Handle<()>> {
    let calls = Vec::from_iter((0..count).map(|_| pool.run(|| ())));
    assert_eq!(pool.stats().waiting, count);
    calls
}

/// Shuts the pool down, and checks that its books balance.
#[track_caller]
pub fn finish(pool: &Pool) -> Stats {
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE), "{:?}", pool.stats());
    let stats = pool.stats();
    let gauges = (stats.threads, stats.active, stats.queued, stats.waiting);
    assert_eq!(gauges, (0, 0, 0, 0));
    let outcomes = stats.completed + stats.rejected + stats.cancelled + stats.expired;
    assert_eq!(stats.submitted, outcomes, "{stats:?}");
    assert_eq!(stats.wait_time.count(), stats.completed);
    assert_eq!(stats.run_time.count(), stats.completed);
    stats
}

/// Every policy that a file can name.
pub const POLICIES: [Rejection; 6] = [
    Rejection::Abort,
    Rejection::CallerRuns,
    Rejection::Discard,
    Rejection::DiscardOldest,
    Rejection::RunOldest,
    Rejection::Block,
];

pub fn here() -> thread::ThreadId {
    thread::current().id()
}

/// Joins, but fails where a plain join would hang.
#[track_caller]
pub fn outcome<T>(handle: Handle<T>) -> Result<T, TaskError> {
    assert!(handle.wait(PATIENCE), "the handle never resolved");
    handle.join()
}

/// Runs `task` on one of the pool's workers, with the pool.
#[track_caller]
pub fn on_worker<T: Send + 'static>(
    pool: &Pool,
    task: impl FnOnce(Pool) -> T + Send + 'static,
) -> T {
    let inner = pool.clone();
    outcome(pool.submit(|| task(inner)).unwrap()).unwrap()
}
