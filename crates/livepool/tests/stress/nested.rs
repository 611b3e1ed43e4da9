//! Trees of tasks that join, scope, map and submit to their own pool, under every policy.
//!
//! Every wait has to end. If keys are taken in one order, none may end with `WouldDeadlock`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use livepool::{Pool, Rejection, Settings, TaskError};

use crate::round::{build, scramble};
use crate::support::*;

const SUBMITTERS: usize = 3;
const TREES: usize = 12;
const DEPTH: usize = 4;
const KEYS_A_LEVEL: usize = 2;

#[derive(Default)]
struct Ledger {
    /// A task may take any key, and so may wait for one that its own ancestor has.
    has_cycles: bool,
    made: AtomicU64,
    ran: AtomicU64,
    dropped: AtomicU64,
    deadlocks: AtomicU64,
    keys: [AtomicBool; (DEPTH + 1) * KEYS_A_LEVEL],
    keys_shared: AtomicU64,
}

struct Node {
    pool: Pool,
    ledger: Arc<Ledger>,
    random: Rng,
    depth: usize,
    key: Option<usize>,
}

impl Drop for Node {
    fn drop(&mut self) {
        self.ledger.dropped.fetch_add(1, Relaxed);
    }
}

impl Node {
    fn child(&mut self) -> Self {
        self.ledger.made.fetch_add(1, Relaxed);
        Self {
            pool: self.pool.clone(),
            ledger: Arc::clone(&self.ledger),
            random: self.random.fork(),
            depth: self.depth + 1,
            key: None,
        }
    }

    fn run(mut self) {
        let ledger = Arc::clone(&self.ledger);
        ledger.ran.fetch_add(1, Relaxed);
        let key = self.key.map(|key| &ledger.keys[key]);
        if key.is_some_and(|key| key.swap(true, Relaxed)) {
            ledger.keys_shared.fetch_add(1, Relaxed);
        }
        if self.random.u8(..4) == 0 {
            thread::yield_now();
        }
        if self.depth < DEPTH {
            self.branch();
        }
        key.inspect(|key| key.store(false, Relaxed));
    }

    fn branch(&mut self) {
        let children = Vec::from_iter((0..self.random.usize(1..4)).map(|_| self.child()));
        let pool = self.pool.clone();
        let outcomes = match self.random.u8(..5) {
            0 => vec![pool.try_scope(|scope| {
                (children.into_iter()).for_each(|child| scope.execute(|| child.run()));
            })],
            1 => pool.map(children, Self::run).collect(),
            _ => {
                let handles = children.into_iter().filter_map(|it| self.submit(it));
                let mut handles = Vec::from_iter(handles);
                self.random.shuffle(&mut handles);
                handles.into_iter().map(livepool::Handle::join).collect()
            }
        };
        for outcome in outcomes {
            if let Err(TaskError::WouldDeadlock) = outcome {
                self.ledger.deadlocks.fetch_add(1, Relaxed);
            }
        }
    }

    fn submit(&mut self, mut child: Self) -> Option<livepool::Handle<()>> {
        let (random, mut task) = (&mut self.random, self.pool.task());
        match random.u8(..8) {
            0..3 => {
                let level = if self.ledger.has_cycles {
                    0
                } else {
                    child.depth
                };
                let key = level * KEYS_A_LEVEL + random.usize(..KEYS_A_LEVEL);
                (child.key, task) = (Some(key), task.key(key));
            }
            3 => task = task.after(Duration::from_micros(random.u64(..200))),
            4 => task = task.priority(random.i32(-1..=1)),
            _ => {}
        }
        if random.u8(..3) == 0 {
            task = task.group(random.u8(..2));
        }
        match random.u8(..4) {
            0 => task.execute(|| child.run()).ok().and(None),
            1 => Some(task.run(|| child.run())),
            _ => task.submit(|| child.run()).ok(),
        }
    }
}

pub fn whole_life(random: &mut Rng) {
    let (pool, has_cycles, is_changed_live) = (build(random), random.bool(), random.bool());
    let ledger = Arc::new(Ledger {
        has_cycles,
        ..Ledger::default()
    });

    let start = |_| {
        let mut root = Node {
            pool: pool.clone(),
            ledger: Arc::clone(&ledger),
            random: random.fork(),
            depth: 0,
            key: None,
        };
        thread::spawn(move || (0..TREES).for_each(|_| root.branch()))
    };
    // Running the oldest task on top of a keyed one takes keys in any order.
    let mut is_in_order = !has_cycles;
    let mut note = |it: &Settings| is_in_order &= it.rejection != Rejection::RunOldest;
    note(&pool.settings());
    let submitters = Vec::from_iter((0..SUBMITTERS).map(start));
    let is_done = || {
        let (dropped, made) = (ledger.dropped.load(Relaxed), ledger.made.load(Relaxed));
        submitters.iter().all(|it| it.is_finished()) && dropped == made + SUBMITTERS as u64
    };
    let began = Instant::now();
    while !is_done() {
        assert!(
            began.elapsed() < PATIENCE,
            "{pool:?} hangs: {:?}",
            pool.stats()
        );
        if is_changed_live {
            pool.update(|settings| scramble(settings, random)).unwrap();
            note(&pool.settings());
        }
        thread::park_timeout(Duration::from_micros(200));
    }
    submitters.into_iter().for_each(|it| it.join().unwrap());

    let stats = finish(&pool);
    let ran = stats.completed + stats.caller_ran;
    assert_eq!(
        (stats.submitted, ran),
        (ledger.made.load(Relaxed), ledger.ran.load(Relaxed))
    );
    assert_eq!((stats.panicked, ledger.keys_shared.load(Relaxed)), (0, 0));
    if is_in_order {
        assert_eq!(ledger.deadlocks.load(Relaxed), 0, "{pool:?}");
    }
}
