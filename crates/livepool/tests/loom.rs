//! Every interleaving of a few races, on the real queue and wake-up code. The rules are those of
//! `src/engine/mod.rs`. A lost wake-up shows as a deadlock.
//!
//! `RUSTFLAGS="--cfg livepool_loom" cargo test -p livepool --release --test loom`

#![cfg(livepool_loom)]

#[path = "limit/models.rs"]
mod limit;

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};
use std::time::Duration;

use livepool::{Builder, Growth, Handle, Pool, Rejection, State, TaskError};
use loom::thread;

/// In a model, a timeout under a second fires at once.
const BRIEF: Duration = Duration::from_millis(1);
const NEVER: Duration = Duration::from_secs(60);

/// Explores with up to `preemptions` forced switches, or as many as `LOOM_MAX_PREEMPTIONS` says.
fn model(preemptions: usize, race: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.max_branches = 20_000;
    model.check(race);
}

fn sized(core: usize, max: usize, capacity: usize) -> Builder {
    Pool::builder("model")
        .core_size(core)
        .max_size(max)
        .queue_capacity(capacity)
}

/// A pool on loom's threads. loom cannot see the pool's `Arc`, so they are joined before it drops.
struct Modelled {
    pool: Pool,
    threads: mpsc::Receiver<thread::JoinHandle<()>>,
    runs: Arc<AtomicUsize>,
}

impl Modelled {
    fn new(builder: Builder) -> Self {
        Self::refusing(builder, 0)
    }

    /// The first `refusals` threads are refused.
    fn refusing(builder: Builder, refusals: usize) -> Self {
        let (started, threads) = mpsc::channel();
        let attempts = AtomicUsize::new(0);
        let pool = builder.spawner(move |worker| {
            if attempts.fetch_add(1, Relaxed) < refusals {
                return Err(std::io::ErrorKind::WouldBlock.into());
            }
            let thread = thread::Builder::new();
            started.send(thread.spawn(|| worker.run())?).unwrap();
            Ok(())
        });
        Self {
            pool: pool.build().unwrap(),
            threads,
            runs: Arc::default(),
        }
    }

    fn counter(&self) -> impl FnOnce() + Send + 'static + use<> {
        let runs = Arc::clone(&self.runs);
        move || {
            runs.fetch_add(1, Relaxed);
        }
    }

    fn counted(&self) -> Handle<()> {
        self.submit(self.counter()).unwrap()
    }

    /// Returns once a worker is inside a task, which the returned function ends.
    fn hold_a_worker(&self) -> impl FnOnce() + use<> {
        let ((await_start, start), (wait, release)) = (latch(), latch());
        let task = || {
            start();
            wait();
        };
        self.execute(task).unwrap();
        await_start();
        release
    }

    fn beside<T: 'static>(&self, act: impl FnOnce(Pool) -> T + 'static) -> thread::JoinHandle<T> {
        let pool = self.pool.clone();
        thread::spawn(|| act(pool))
    }

    /// For a race that is over. Only one order of the shutdown is tried.
    fn tidy_up(self) -> usize {
        loom::skip_branch();
        self.finish()
    }

    /// As `finish`, for a pool that has threads besides its workers.
    fn finish_with_timer(self) -> usize {
        // One of those may be the last to let go of the pool, which loom cannot see.
        std::mem::forget(self.pool.clone());
        loom::skip_branch();
        self.shutdown();
        assert!(loom::future::block_on(self.terminated()));
        self.finish()
    }

    /// Shuts down, checks the books, and returns how many counted tasks ran.
    fn finish(self) -> usize {
        self.shutdown();
        self.threads.try_iter().for_each(|it| it.join().unwrap());
        loom::skip_branch();
        assert_eq!(self.state(), State::Terminated);
        let stats = self.stats();
        assert_eq!((stats.threads, stats.active, stats.queued), (0, 0, 0));
        let outcomes = stats.completed + stats.rejected + stats.cancelled + stats.expired;
        assert_eq!(stats.submitted, outcomes);
        self.runs.load(Relaxed)
    }
}

impl Deref for Modelled {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.pool
    }
}

fn shrink_to_one(pool: &Pool) {
    pool.update(|it| (it.core_size, it.max_size) = (1, 1))
        .unwrap();
}

/// A task that waits, and the function that lets it go.
fn latch() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let (release, released) = loom::sync::mpsc::channel();
    (
        move || released.recv().unwrap(),
        move || release.send(()).unwrap(),
    )
}

/// A function that waits for a worker to stop, and the hook that tells it.
fn first_stop() -> (impl FnOnce(), impl Fn() + Send + Sync) {
    let (wait, release) = latch();
    let release = Mutex::new(Some(release));
    (wait, move || {
        let first = release.lock().unwrap().take();
        first.into_iter().for_each(|release| release());
    })
}

#[test]
fn submit_against_park_wakes_the_worker() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        pool.counted().join().unwrap();
        pool.counted().join().unwrap();
        assert_eq!(pool.tidy_up(), 2);
    });
}

#[test]
fn two_tasks_that_need_each_other_wake_two_workers() {
    model(2, || {
        let pool = Modelled::new(sized(2, 2, 4));
        pool.prestart();
        let (wait, release) = latch();
        let first = pool.submit(wait).unwrap();
        pool.execute(release).unwrap();
        first.join().unwrap();
        pool.tidy_up();
    });
}

#[test]
fn submit_against_the_last_worker_retiring_strands_nothing() {
    model(3, || {
        let pool = Modelled::new(sized(0, 1, 4).keep_alive(BRIEF));
        pool.execute(pool.counter()).unwrap();
        pool.counted().join().unwrap();
        assert_eq!(pool.tidy_up(), 2);
    });
}

#[test]
fn submit_against_shrink_loses_nothing() {
    model(1, || {
        let pool = Modelled::new(sized(2, 2, 4));
        pool.prestart();
        let shrink = pool.beside(|pool| shrink_to_one(&pool));
        pool.counted().join().unwrap();
        shrink.join().unwrap();
        assert_eq!(pool.tidy_up(), 1);
    });
}

#[test]
fn submit_against_a_surplus_worker_leaving_loses_nothing() {
    model(2, || {
        let pool = Modelled::new(sized(2, 2, 4));
        pool.prestart();
        shrink_to_one(&pool);
        pool.counted().join().unwrap();
        assert_eq!(pool.tidy_up(), 1);
    });
}

#[test]
fn a_shrink_reaches_a_sleeping_worker() {
    model(2, || {
        let (await_stop, on_stop) = first_stop();
        let pool = Modelled::new(sized(2, 2, 4).on_thread_stop(on_stop));
        pool.prestart();
        shrink_to_one(&pool);
        await_stop();
        assert_eq!(pool.stats().threads, 1);
        pool.tidy_up();
    });
}

#[test]
fn a_shrink_reaches_a_busy_worker_before_its_next_task() {
    model(2, || {
        loom::stop_exploring();
        let pool = Modelled::new(sized(2, 2, 4));
        let releases = [pool.hold_a_worker(), pool.hold_a_worker()];
        let same = pool.clone();
        let threads_seen = pool.submit(move || same.stats().threads).unwrap();
        loom::explore();
        shrink_to_one(&pool);
        releases.into_iter().for_each(|release| release());
        assert_eq!(threads_seen.join().unwrap(), 1);
        pool.tidy_up();
    });
}

#[test]
fn a_worker_kept_for_a_delayed_task_retires_when_that_is_cancelled() {
    model(3, || {
        let (await_stop, on_stop) = first_stop();
        let pool = Modelled::new(sized(0, 1, 4).keep_alive(BRIEF).on_thread_stop(on_stop));
        let delayed = pool.task().after(NEVER).submit(pool.counter()).unwrap();
        assert!(delayed.cancel());
        await_stop();
        assert_eq!(pool.tidy_up(), 0);
    });
}

#[test]
fn submit_against_shutdown_is_run_or_refused() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        let shutdown = pool.beside(|pool| pool.shutdown());
        let accepted = pool.execute(pool.counter()).is_ok();
        shutdown.join().unwrap();
        assert_eq!(pool.finish(), usize::from(accepted));
    });
}

#[test]
fn submit_against_shutdown_now_is_run_drained_or_refused() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        let shutdown = pool.beside(|pool| pool.shutdown_now().len());
        let accepted = pool.execute(pool.counter()).is_ok();
        let drained = shutdown.join().unwrap();
        assert_eq!(pool.finish() + drained, usize::from(accepted));
    });
}

#[test]
fn cancel_against_take_has_one_winner() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        let (ahead, target) = (pool.counted(), pool.counted());
        let cancelled = target.cancel();
        assert_eq!(
            matches!(target.join(), Err(TaskError::Cancelled)),
            cancelled
        );
        ahead.join().unwrap();
        assert_eq!(pool.tidy_up(), 2 - usize::from(cancelled));
    });
}

#[test]
fn two_submitters_never_share_the_last_slot() {
    model(2, || {
        let pool = Modelled::new(sized(1, 1, 1));
        let (wait, release) = latch();
        pool.execute(wait).unwrap();
        let task = pool.counter();
        let rival = pool.beside(|pool| pool.execute(task).is_ok());
        assert_ne!(pool.execute(pool.counter()).is_ok(), rival.join().unwrap());
        release();
        assert_eq!(pool.finish(), 1);
    });
}

#[test]
fn a_worker_that_is_taking_a_task_makes_no_room() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 1));
        pool.prestart();
        let (wait, release) = latch();
        pool.execute(wait).unwrap();
        let accepted = (0..2).filter(|_| pool.execute(pool.counter()).is_ok());
        let accepted = accepted.count();
        assert!(accepted <= 1);
        loom::skip_branch();
        release();
        assert_eq!(pool.finish(), accepted);
    });
}

#[test]
fn an_idle_worker_is_promised_to_one_task() {
    for (capacity, growth) in [(0, Growth::QueueFirst), (4, Growth::Eager)] {
        model(2, move || {
            let pool = Modelled::new(sized(1, 2, capacity).growth(growth));
            pool.prestart();
            let (wait, release) = latch();
            let first = pool.submit(wait).unwrap();
            pool.execute(release).unwrap();
            first.join().unwrap();
            pool.tidy_up();
        });
    }
}

#[test]
fn a_submitter_that_waits_for_room_hears_of_it() {
    for capacity in [0, 1] {
        model(3, move || {
            let pool = Modelled::new(sized(1, 1, capacity).rejection(Rejection::Block));
            (0..3).for_each(|_| pool.execute(pool.counter()).unwrap());
            assert_eq!(pool.tidy_up(), 3);
        });
    }
}

#[test]
fn a_waiting_submitter_gets_the_slot_of_a_task_that_is_still_running() {
    model(2, || {
        let pool = Modelled::new(sized(1, 1, 1).rejection(Rejection::Block));
        let (release_first, (wait, release_second)) = (pool.hold_a_worker(), latch());
        pool.execute(wait).unwrap();
        let releaser = thread::spawn(release_first);
        pool.execute(pool.counter()).unwrap();
        release_second();
        releaser.join().unwrap();
        assert_eq!(pool.tidy_up(), 1);
    });
}

#[test]
fn submit_against_a_refused_first_thread_strands_nothing() {
    model(2, || {
        let pool = Modelled::refusing(sized(1, 1, 4), 1);
        let task = pool.counter();
        let rival = pool.beside(|pool| pool.submit(task).map(Handle::join).is_ok());
        let accepted = pool.submit(pool.counter()).map(Handle::join).is_ok();
        let accepted = usize::from(accepted) + usize::from(rival.join().unwrap());
        assert_eq!(pool.tidy_up(), accepted);
    });
}

// A block has two slots in a model, so these cross, release and reuse blocks.

#[test]
fn two_submitters_cross_blocks() {
    model(3, || {
        loom::stop_exploring();
        let pool = Modelled::new(sized(1, 1, 8));
        let release = pool.hold_a_worker();
        loom::explore();
        let tasks = [pool.counter(), pool.counter()];
        let rival = pool.beside(|pool| tasks.map(|task| pool.execute(task).unwrap()));
        pool.execute(pool.counter()).unwrap();
        rival.join().unwrap();
        loom::skip_branch();
        release();
        assert_eq!(pool.finish(), 3);
    });
}

#[test]
fn two_workers_cross_blocks() {
    model(2, || {
        loom::stop_exploring();
        let pool = Modelled::new(sized(2, 2, 8));
        let releases = [pool.hold_a_worker(), pool.hold_a_worker()];
        let handles = [(); 3].map(|()| pool.counted());
        loom::explore();
        releases.into_iter().for_each(|release| release());
        handles.into_iter().rev().for_each(|it| it.join().unwrap());
        assert_eq!(pool.tidy_up(), 3);
    });
}

#[test]
fn a_submitter_reuses_the_block_that_a_worker_has_left() {
    model(2, || {
        let pool = Modelled::new(sized(1, 1, 8));
        pool.prestart();
        (0..6).for_each(|_| pool.execute(pool.counter()).unwrap());
        pool.counted().join().unwrap();
        assert_eq!(pool.tidy_up(), 7);
    });
}

#[test]
fn submit_against_releasing_the_queues_memory() {
    model(2, || {
        let pool = Modelled::new(sized(1, 1, 4).allow_core_timeout(true).keep_alive(BRIEF));
        (0..2).for_each(|_| pool.execute(pool.counter()).unwrap());
        pool.counted().join().unwrap();
        assert_eq!(pool.finish(), 3);
    });
}

#[test]
fn a_result_is_awaited_or_dropped_exactly_once() {
    for awaits in [false, true] {
        model(3, move || {
            let pool = Modelled::new(sized(1, 1, 4));
            let value = loom::sync::Arc::new(());
            let handle = pool.submit(|| value).unwrap();
            if awaits {
                loom::future::block_on(handle).unwrap();
            } else {
                drop(handle);
            }
            // loom fails the model if the value leaks or is dropped twice.
            pool.finish();
        });
    }
}

#[test]
fn a_key_is_passed_from_one_task_to_the_next() {
    model(2, || {
        let pool = Modelled::new(sized(2, 2, 4));
        // Relaxed, so the second task sees the first's store only if the key orders them.
        let turn = Arc::new(loom::sync::atomic::AtomicU8::new(0));
        let task = |n| {
            let turn = Arc::clone(&turn);
            move || {
                assert_eq!(turn.load(Relaxed), n);
                turn.store(n + 1, Relaxed);
            }
        };
        let handles = [0, 1].map(|n| pool.task().key(1).submit(task(n)).unwrap());
        handles.into_iter().rev().for_each(|it| it.join().unwrap());
        pool.tidy_up();
    });
}

#[test]
fn cancelling_the_first_of_a_key_against_its_take_lets_the_second_run() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        let [first, second] = [(); 2].map(|()| pool.task().key(1).submit(pool.counter()).unwrap());
        let cancelled = first.cancel();
        second.join().unwrap();
        assert_eq!(pool.tidy_up(), 2 - usize::from(cancelled));
    });
}

/// A pool whose inbox is open, since a task with a key has come to its lock.
fn with_open_inbox(builder: Builder) -> Modelled {
    let pool = Modelled::new(builder);
    pool.prestart();
    pool.task().key(0).submit(|| ()).unwrap().join().unwrap();
    pool
}

#[test]
fn a_task_in_the_inbox_against_park_wakes_the_worker() {
    model(2, || {
        let pool = with_open_inbox(sized(1, 1, 4));
        pool.task().key(1).execute(pool.counter()).unwrap();
        pool.task()
            .priority(-1)
            .submit(|| ())
            .unwrap()
            .join()
            .unwrap();
        assert_eq!(pool.tidy_up(), 1);
    });
}

#[test]
fn two_tasks_in_the_inbox_that_need_each_other_wake_two_workers() {
    model(1, || {
        let (pool, (wait, open)) = (with_open_inbox(sized(2, 2, 4)), latch());
        let first = pool.task().key(1).submit(wait).unwrap();
        pool.task().key(2).execute(open).unwrap();
        first.join().unwrap();
        pool.tidy_up();
    });
}

#[test]
fn a_task_for_the_inbox_against_one_that_grows_the_pool_shares_no_key() {
    model(1, || {
        let pool = with_open_inbox(sized(1, 2, 1));
        let release = pool.hold_a_worker();
        let (await_end, end) = latch();
        let is_running = Arc::new(std::sync::atomic::AtomicBool::new(false));
        let seen = Arc::clone(&is_running);
        let quick = move || assert!(!seen.load(Relaxed), "two tasks have one key");
        let other = pool.beside(|it| it.task().key(1).submit(quick).ok());
        let slow = pool.task().key(1).priority(1).execute(move || {
            is_running.store(true, Relaxed);
            await_end();
            is_running.store(false, Relaxed);
        });
        let quick = other.join().unwrap();
        release();
        thread::yield_now();
        end();
        assert!(quick.is_some() || slow.is_ok());
        quick.into_iter().for_each(|it| it.join().unwrap());
        pool.tidy_up();
    });
}

#[test]
fn a_task_for_the_inbox_against_shutdown_is_run_or_refused() {
    model(2, || {
        let pool = with_open_inbox(sized(1, 1, 4));
        let closer = pool.beside(|it| it.shutdown());
        let is_accepted = pool.task().key(1).execute(pool.counter()).is_ok();
        closer.join().unwrap();
        assert_eq!(pool.finish(), usize::from(is_accepted));
    });
}

#[test]
fn a_task_for_the_inbox_against_the_last_worker_retiring_strands_nothing() {
    model(2, || {
        let pool = Modelled::new(sized(0, 1, 4).keep_alive(BRIEF));
        let release = pool.hold_a_worker();
        pool.task().key(1).execute(|| ()).unwrap();
        release();
        pool.task().key(2).submit(|| ()).unwrap().join().unwrap();
        pool.tidy_up();
    });
}

#[test]
fn a_place_in_a_group_is_passed_on_against_a_submit_and_a_shutdown() {
    model(2, || {
        let pool = Modelled::new(sized(2, 2, 4).group_max_size(1));
        let place = Arc::new(loom::sync::Mutex::new(()));
        for _ in 0..2 {
            let (place, count) = (Arc::clone(&place), pool.counter());
            let task = move || (place.try_lock().expect("one at a time"), count()).1;
            pool.task().group("a").execute(task).unwrap();
        }
        assert_eq!(pool.finish(), 2);
    });
}

#[test]
fn a_dropped_view_reaches_a_worker_that_is_falling_asleep() {
    struct State<F: FnOnce()>(Option<F>);

    impl<F: FnOnce()> Drop for State<F> {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|it| it());
        }
    }

    model(3, || {
        let (pool, (await_drop, on_drop)) = (Modelled::new(sized(1, 1, 1)), latch());
        let on_drop = Mutex::new(Some(on_drop));
        let view = pool.with_state(move || Ok::<_, String>(State(on_drop.lock().unwrap().take())));
        view.submit(|_| ()).unwrap().join().unwrap();
        drop(view);
        await_drop();
        pool.tidy_up();
    });
}

#[test]
fn a_prioritised_task_against_park_wakes_the_worker() {
    model(2, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        pool.execute(pool.counter()).unwrap();
        let last = pool.task().priority(-1).submit(pool.counter()).unwrap();
        last.join().unwrap();
        assert_eq!(pool.runs.load(Relaxed), 2);
        pool.tidy_up();
    });
}

#[test]
fn dropping_an_awaiting_submitter_against_its_admission_loses_no_slot() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 0).rejection(Rejection::Block));
        pool.execute(|| {}).unwrap();
        let (gone, stays) = (pool.run(|| {}), pool.run(pool.counter()));
        drop(gone);
        loom::future::block_on(stays).unwrap();
        assert_eq!(pool.tidy_up(), 1);
    });
}

#[test]
fn a_delay_that_ends_against_retirement_and_shutdown_strands_nothing() {
    for keep_alive in [Duration::from_nanos(1), NEVER] {
        model(2, move || {
            let pool = Modelled::new(sized(0, 1, 4).keep_alive(keep_alive));
            let delayed = pool.task().after(BRIEF).submit(pool.counter()).unwrap();
            pool.shutdown();
            delayed.join().unwrap();
            assert_eq!(pool.finish_with_timer(), 1);
        });
    }
}

#[test]
fn a_scope_ends_after_its_task_whether_that_runs_or_is_drained() {
    model(2, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        let shutdown = pool.beside(|pool| assert!(pool.shutdown_now().is_empty()));
        // Relaxed, so the load sees the store only if the scope orders them.
        let borrowed = loom::sync::atomic::AtomicU8::new(0);
        let ran = pool.try_scope(|scope| scope.execute(|| borrowed.store(1, Relaxed)));
        assert_eq!(borrowed.load(Relaxed), u8::from(ran.is_ok()));
        shutdown.join().unwrap();
        pool.tidy_up();
    });
}

#[test]
fn awaiting_termination_against_the_last_worker_leaving_wakes() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 4));
        pool.prestart();
        pool.shutdown();
        assert!(loom::future::block_on(pool.terminated()));
        pool.tidy_up();
    });
}

#[test]
fn of_two_tasks_that_join_each_others_keys_exactly_one_gives_way() {
    model(1, || {
        loom::stop_exploring();
        let pool = Modelled::new(sized(2, 2, 4));
        let member = |own: u8, other: u8| {
            let (inner, (await_start, start), (wait, release)) = (pool.clone(), latch(), latch());
            let task = move || {
                start();
                wait();
                inner.task().key(other).submit(|| {}).unwrap().join()
            };
            let handle = pool.task().key(own).submit(task).unwrap();
            await_start();
            (handle, release)
        };
        let members = [member(1, 2), member(2, 1)];
        loom::explore();
        let handles = members.map(|(handle, release)| (handle, release()).0);
        let failures = handles.map(|it| it.join().unwrap().is_err());
        assert_ne!(failures[0], failures[1]);
        pool.tidy_up();
    });
}

#[test]
fn a_worker_that_waits_for_room_against_another_ending_is_never_refused() {
    model(2, || {
        let pool = Modelled::new(sized(2, 2, 0).rejection(Rejection::Block));
        let (release, inner, task) = (pool.hold_a_worker(), pool.clone(), pool.counter());
        let parent = move || inner.task().key(2).execute(task).is_ok();
        let parent = pool.task().key(1).submit(parent).unwrap();
        release();
        assert!(parent.join().unwrap());
        assert_eq!(pool.tidy_up(), 1);
    });
}

#[test]
fn an_eviction_against_a_take_has_one_winner() {
    model(3, || {
        loom::stop_exploring();
        let pool = Modelled::new(sized(1, 1, 1).rejection(Rejection::DiscardOldest));
        let (release, oldest) = (pool.hold_a_worker(), pool.counted());
        loom::explore();
        release();
        let newest = pool.counted();
        let was_evicted = matches!(oldest.join(), Err(TaskError::Discarded));
        newest.join().unwrap();
        assert_eq!(pool.tidy_up(), 2 - usize::from(was_evicted));
    });
}

#[test]
fn a_queue_timeout_against_a_take_has_one_winner() {
    static OUTCOMES: AtomicUsize = AtomicUsize::new(0);
    model(1, || {
        let pool = Modelled::new(sized(1, 1, 4).queue_timeout(Duration::from_millis(600)));
        let (wait, release) = latch();
        pool.execute(wait).unwrap();
        let handle = pool.counted();
        release();
        let has_expired = matches!(handle.join(), Err(TaskError::Expired));
        OUTCOMES.fetch_or(1 << u8::from(has_expired), Relaxed);
        assert_eq!(pool.finish_with_timer(), usize::from(!has_expired));
    });
    assert_eq!(
        OUTCOMES.load(Relaxed),
        0b11,
        "each side should win some races"
    );
}

#[test]
fn the_end_of_a_wait_for_room_against_its_admission_has_one_winner() {
    static OUTCOMES: AtomicUsize = AtomicUsize::new(0);
    model(1, || {
        let pool = Modelled::new(sized(1, 1, 0));
        let release = pool.hold_a_worker();
        let handle = pool.task().wait_for_room(BRIEF).run(pool.counter());
        release();
        let has_run = handle.join().is_ok();
        OUTCOMES.fetch_or(1 << u8::from(has_run), Relaxed);
        assert_eq!(pool.finish_with_timer(), usize::from(has_run));
    });
    assert_eq!(
        OUTCOMES.load(Relaxed),
        0b11,
        "each side should win some races"
    );
}

#[test]
fn an_automatic_limit_that_falls_against_a_submit_loses_nothing() {
    model(1, || {
        loom::stop_exploring();
        let (await_stop, on_stop) = first_stop();
        let pool = Modelled::new(sized(3, 3, 4).on_thread_stop(on_stop));
        let releases = [(); 2].map(|()| pool.hold_a_worker());
        pool.counted().join().unwrap();
        // The controller starts at three threads, and finds that the load needs two.
        pool.update(|it| (it.core_size, it.growth) = (0, Growth::Auto))
            .unwrap();
        releases.into_iter().for_each(|release| release());
        pool.counted().join().unwrap();
        loom::explore();
        pool.counted().join().unwrap();
        await_stop();
        assert_eq!(pool.stats().thread_limit, 2);
        assert_eq!(pool.finish_with_timer(), 3);
    });
}

/// Spawns a future that is pending once, and returns its waker while that poll may be under way.
fn spawn_pending(pool: &Modelled) -> (Handle<()>, Waker) {
    let (sender, wakers) = loom::sync::mpsc::channel();
    let (mut sender, mut count) = (Some(sender), Some(pool.counter()));
    let future = std::future::poll_fn(move |context| match sender.take() {
        Some(sender) => {
            sender.send(context.waker().clone()).unwrap();
            Poll::Pending
        }
        None => {
            count.take().expect("polled after its end")();
            Poll::Ready(())
        }
    });
    (pool.spawn(future).unwrap(), wakers.recv().unwrap())
}

#[test]
fn a_wake_against_the_end_of_a_poll_and_park_is_not_lost() {
    model(3, || {
        let pool = Modelled::new(sized(1, 1, 4));
        let (future, waker) = spawn_pending(&pool);
        waker.wake();
        future.join().unwrap();
        assert_eq!(pool.tidy_up(), 1);
    });
}

#[test]
fn a_wake_against_the_last_worker_retiring_or_a_shutdown_strands_nothing() {
    for is_shut_down in [false, true] {
        model(3, move || {
            let pool = Modelled::new(sized(0, 1, 4).keep_alive(BRIEF));
            let (future, waker) = spawn_pending(&pool);
            if is_shut_down {
                pool.shutdown();
            }
            waker.wake();
            future.join().unwrap();
            assert_eq!(pool.finish(), 1);
        });
    }
}

#[test]
fn a_future_that_yields_to_a_task_that_needs_it_gets_another_worker() {
    model(1, || {
        let pool = Modelled::new(sized(2, 2, 4));
        pool.prestart();
        let (wait, release) = latch();
        let future = async {
            futures_lite::future::yield_now().await;
            release();
        };
        pool.spawn(future).unwrap();
        pool.submit(wait).unwrap().join().unwrap();
        pool.tidy_up();
    });
}

#[test]
fn stopping_a_future_against_its_poll_drops_it_once() {
    let stops: [fn(&Pool, &Handle<()>); 2] = [
        |_, future| _ = future.cancel(),
        |pool, _| assert!(pool.shutdown_now().is_empty()),
    ];
    for stop in stops {
        model(3, move || {
            let pool = Modelled::new(sized(1, 1, 4));
            let (future, _waker) = spawn_pending(&pool);
            stop(&pool, &future);
            assert!(matches!(future.join(), Err(TaskError::Cancelled)));
            assert_eq!(pool.finish(), 0);
        });
        model(2, move || {
            let pool = Modelled::new(sized(1, 1, 4));
            let (future, waker) = spawn_pending(&pool);
            let waking = thread::spawn(|| waker.wake());
            stop(&pool, &future);
            let has_run = future.join().is_ok();
            waking.join().unwrap();
            assert_eq!(pool.finish(), usize::from(has_run));
        });
    }
}

#[test]
fn dropping_the_last_waker_against_shutdown_now_resolves_the_handle() {
    model(2, || {
        let pool = Modelled::new(sized(1, 1, 4));
        let (future, waker) = spawn_pending(&pool);
        let dropping = thread::spawn(|| drop(waker));
        pool.shutdown_now();
        assert!(matches!(future.join(), Err(TaskError::Cancelled)));
        dropping.join().unwrap();
        assert_eq!(pool.finish(), 0);
    });
}
