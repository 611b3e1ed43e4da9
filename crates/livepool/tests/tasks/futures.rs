use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, yield_now};
use livepool::{Growth, Handle, Pool, Reason, Rejection, TaskError, stop_requested};

use crate::support::*;

/// Keeps one future pending until it is opened, and lends the test that future's waker.
#[derive(Clone, Default)]
struct Door(Arc<Mutex<(bool, Option<Waker>)>>);

impl Door {
    fn pass(&self) -> impl Future<Output = ()> + Send + use<> {
        let door = self.clone();
        poll_fn(move |context| match &mut *door.0.lock().unwrap() {
            (true, _) => Poll::Ready(()),
            (false, waker) => {
                *waker = Some(context.waker().clone());
                Poll::Pending
            }
        })
    }

    /// Returns once the future has come to the door.
    fn await_arrival(&self) {
        eventually(|| self.0.lock().unwrap().1.is_some());
    }

    fn take_waker(&self) -> Waker {
        self.await_arrival();
        self.0.lock().unwrap().1.take().unwrap()
    }

    fn open(&self) {
        let waker = self.take_waker();
        self.0.lock().unwrap().0 = true;
        waker.wake();
    }
}

/// Returns once the future is idle at its door. It goes on with `rest` when that is opened.
fn idle<T: Send + 'static>(
    pool: &Pool,
    rest: impl FnOnce() -> T + Send + 'static,
) -> (Door, Handle<T>) {
    let door = Door::default();
    let passed = door.pass();
    let future = async {
        passed.await;
        rest()
    };
    let handle = pool.spawn(future).unwrap();
    door.await_arrival();
    becomes(0, || pool.stats().active);
    (door, handle)
}

async fn yield_until(done: Arc<AtomicBool>) {
    while !done.load(SeqCst) {
        yield_now().await;
    }
}

fn work_for(time: Duration) {
    let began = Instant::now();
    eventually(|| began.elapsed() > time);
}

#[track_caller]
fn assert_cancelled<T: std::fmt::Debug>(handle: Handle<T>) {
    let result = outcome(handle);
    assert!(matches!(result, Err(TaskError::Cancelled)), "{result:?}");
}

#[test]
fn a_future_is_polled_on_workers_and_counted_once() {
    let (pool, caller) = (sized(2, 2, 4).build().unwrap(), here());
    let future = async move {
        for _ in 0..100 {
            assert_ne!(here(), caller);
            yield_now().await;
        }
        42
    };
    assert_eq!(block_on(pool.spawn(future).unwrap()).unwrap(), 42);
    assert_eq!(pool.stats().completed, 1);
    assert_eq!(finish(&pool).submitted, 1);
}

#[test]
fn a_refused_future_is_given_back_unpolled() {
    for policy in [
        Rejection::Abort,
        Rejection::custom(|it| it.into_task().run()),
    ] {
        let pool = sized(1, 1, 0).rejection(policy).build().unwrap();
        let gate = occupy(&pool, 1);
        let refused = pool.task().name("late").spawn(async { 7 }).unwrap_err();
        assert_eq!(refused.reason(), Reason::Saturated);
        assert_eq!(block_on(refused.into_task()), 7);
        gate.open();
        assert_eq!(finish(&pool).refused, 1);
        assert_eq!(pool.spawn(async {}).unwrap_err().reason(), Reason::ShutDown);
    }
}

#[test]
fn a_policy_that_uses_the_caller_makes_it_wait_for_room() {
    for policy in [
        Rejection::CallerRuns,
        Rejection::RunOldest,
        Rejection::Block,
    ] {
        let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
        let gate = occupy(&pool, 1);
        let first = pool.spawn(async { here() }).unwrap();
        let second = thread::scope(|scope| {
            let submitter = scope.spawn(|| pool.spawn(async { here() }).unwrap());
            becomes(1, || pool.stats().waiting);
            gate.open();
            submitter.join().unwrap()
        });
        assert_eq!(outcome(first).unwrap(), outcome(second).unwrap());
        assert_eq!(finish(&pool).rejected, 0);
    }
}

#[test]
fn run_oldest_leaves_a_queued_future_to_a_worker() {
    let pool = sized(1, 1, 1)
        .rejection(Rejection::RunOldest)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let future = pool.spawn(async { here() }).unwrap();
    assert_eq!(outcome(pool.submit(here).unwrap()).unwrap(), here());
    gate.open();
    assert_ne!(outcome(future).unwrap(), here());
    assert_eq!(finish(&pool).caller_ran, 1);
}

#[test]
fn a_submitter_that_joins_a_future_never_polls_it() {
    let elsewhere = Rejection::custom(|overflow| {
        let task = overflow.into_task();
        thread::spawn(|| task.run());
    });
    let pool = sized(1, 1, 1).rejection(elsewhere).build().unwrap();
    let (send, receive) = mpsc::channel::<Handle<()>>();
    // The only worker waits for a task that the policy gave to another thread.
    let joiner = pool.submit(move || receive.recv().unwrap().join());
    let future = pool.spawn(async {}).unwrap();
    let on_submitter = pool.submit(move || {
        assert!(matches!(future.join(), Err(TaskError::WouldDeadlock)));
    });
    send.send(on_submitter.unwrap()).unwrap();
    outcome(joiner.unwrap()).unwrap().unwrap();
    assert_eq!(finish(&pool).cancelled, 1);
}

#[test]
fn a_woken_future_takes_no_slot_and_no_policy_touches_it() {
    for policy in POLICIES {
        let pool = sized(1, 1, 1).rejection(policy.clone()).build().unwrap();
        let [(early, first), (late, second)] = [(); 2].map(|()| idle(&pool, here));
        let gate = occupy(&pool, 1);
        early.open();
        pool.execute(|| {}).unwrap();
        assert_eq!((pool.stats().queued, pool.stats().rejected), (1, 0));
        late.open();
        if policy != Rejection::Block {
            (0..3).for_each(|_| drop(pool.execute(|| {})));
            assert_eq!(pool.stats().rejected, 3);
        }
        gate.open();
        assert_ne!(outcome(first).unwrap(), here());
        assert_ne!(outcome(second).unwrap(), here());
        finish(&pool);
    }
}

#[test]
fn a_future_that_has_not_started_is_discarded_like_any_task() {
    let pool = sized(1, 1, 1)
        .rejection(Rejection::DiscardOldest)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let [old, new] = [(); 2].map(|()| pool.spawn(async {}).unwrap());
    assert!(matches!(outcome(old), Err(TaskError::Discarded)));
    gate.open();
    outcome(new).unwrap();
    assert_eq!(finish(&pool).discarded, 1);
}

#[test]
fn the_queue_timeout_applies_until_the_first_poll() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (door, started) = idle(&pool, || ());
    let gate = occupy(&pool, 1);
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    door.open();
    let queued = pool.spawn(async {}).unwrap();
    assert!(matches!(outcome(queued), Err(TaskError::Expired)));
    gate.open();
    outcome(started).unwrap();
    let stats = finish(&pool);
    assert_eq!(stats.expired, 1);
    assert!(
        stats.wait_time.sum() > BRIEF,
        "the wait after a wake-up counts"
    );
}

#[test]
fn run_time_is_the_sum_of_the_polls() {
    let (pool, door, began) = (
        sized(1, 1, 4).build().unwrap(),
        Door::default(),
        Instant::now(),
    );
    let passed = door.pass();
    let future = pool.spawn(async {
        work_for(BRIEF);
        passed.await;
        work_for(BRIEF);
    });
    door.await_arrival();
    becomes(0, || pool.stats().active);
    assert_eq!(
        (pool.stats().completed, pool.stats().run_time.count()),
        (0, 0)
    );
    work_for(10 * BRIEF);
    door.open();
    outcome(future.unwrap()).unwrap();
    let run_time = finish(&pool).run_time.sum();
    assert!((2 * BRIEF..began.elapsed() - 10 * BRIEF).contains(&run_time));
}

#[test]
fn the_run_timeout_applies_to_one_poll() {
    let pool = sized(1, 1, 4)
        .run_timeout(BRIEF)
        .stop_on_run_timeout(true)
        .build()
        .unwrap();
    let door = Door::default();
    let passed = door.pass();
    let future = pool.spawn(async {
        eventually(stop_requested);
        passed.await;
        stop_requested()
    });
    door.await_arrival();
    becomes(0, || pool.stats().active);
    pool.update(|it| it.run_timeout = Some(HOUR)).unwrap();
    door.open();
    assert!(!outcome(future.unwrap()).unwrap());
    assert_eq!(finish(&pool).run_timeouts, 1);
}

#[test]
fn cancel_drops_a_future_that_is_queued_idle_or_woken() {
    let (pool, drops) = (sized(1, 1, 4).build().unwrap(), Counter::default());
    let cargo = || {
        let held = OnDrop(drops.task());
        move || drop(held)
    };
    let [(_shut, asleep), (door, woken)] = [(); 2].map(|()| idle(&pool, cargo()));
    let gate = occupy(&pool, 1);
    door.open();
    let held = cargo();
    let queued = pool.spawn(async { held() }).unwrap();
    for (before, handle) in [asleep, woken, queued].into_iter().enumerate() {
        assert!(handle.cancel() && handle.is_finished() && !handle.cancel());
        assert_eq!(drops.get(), before + 1);
        assert_cancelled(handle);
    }
    gate.open();
    let stats = finish(&pool);
    assert_eq!((stats.cancelled, stats.completed), (3, 1));
}

#[test]
fn a_future_that_is_stopped_during_a_poll_is_dropped_after_it() {
    let stops: [fn(&Pool, &Handle<()>); 2] = [
        |_, handle| assert!(!handle.cancel()),
        |pool, _| assert!(pool.shutdown_now().is_empty()),
    ];
    for stop in stops {
        let (pool, gate, log) = (sized(1, 1, 4).build().unwrap(), Gate::default(), Log::new());
        let (pass, seen) = (gate.task(), log.clone());
        let future = pool.spawn(async move {
            pass();
            seen.add(stop_requested());
            yield_now().await;
            seen.add(false);
        });
        gate.await_arrivals(1);
        stop(&pool, future.as_ref().unwrap());
        gate.open();
        assert_cancelled(future.unwrap());
        assert_eq!((log.events(), finish(&pool).cancelled), (vec![true], 1));
    }
}

#[test]
fn shutdown_now_drops_every_future_and_returns_none() {
    let pool = sized(1, 1, 4).build().unwrap();
    let [(shut, asleep), (door, woken)] = [(); 2].map(|()| idle(&pool, || ()));
    let gate = occupy(&pool, 1);
    door.open();
    let queued = pool.spawn(async {}).unwrap();
    assert!(pool.shutdown_now().is_empty());
    [asleep, woken, queued]
        .into_iter()
        .for_each(assert_cancelled);
    gate.open();
    assert_eq!(finish(&pool).cancelled, 3);
    shut.open();
}

#[test]
fn shutdown_waits_for_an_idle_future_and_keeps_its_workers() {
    let (pool, gate) = (sized(2, 2, 4).build().unwrap(), Gate::default());
    let [(first, _), (second, _)] = [(); 2].map(|()| idle(&pool, gate.task()));
    pool.shutdown();
    assert!(!pool.await_termination(BRIEF));
    first.open();
    second.open();
    gate.await_arrivals(2);
    gate.open();
    assert_eq!(finish(&pool).completed, 2);
}

#[test]
fn the_last_worker_stays_for_an_idle_future_and_no_longer() {
    for is_cancelled in [false, true] {
        let pool = sized(0, 3, 0).keep_alive(BRIEF).build().unwrap();
        let (door, future) = idle(&pool, || ());
        occupy(&pool, 3).open();
        becomes(1, || pool.stats().threads);
        work_for(3 * BRIEF);
        assert_eq!(pool.stats().threads, 1);
        match is_cancelled {
            true => assert!(future.cancel()),
            false => door.open(),
        }
        becomes(0, || pool.stats().threads);
        assert_eq!(outcome(future).is_err(), is_cancelled);
    }
}

#[test]
fn a_future_that_nothing_can_wake_is_dropped_by_a_worker() {
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    assert_cancelled(pool.spawn(pending::<()>()).unwrap());
    let dropped_on = log.clone();
    let held = OnDrop(move || dropped_on.add(here()));
    let (door, future) = idle(&pool, || drop(held));
    let worker = on_worker(&pool, |_| here());
    pool.shutdown();
    drop(door.take_waker());
    assert_cancelled(future);
    assert_eq!((log.events(), finish(&pool).cancelled), (vec![worker], 2));
}

#[test]
fn a_panic_in_a_poll_or_a_destructor_resolves_the_handle() {
    /// Its destructor always panics, and its second poll does if it is told to.
    struct Bomb(usize, bool);

    impl Future for Bomb {
        type Output = ();

        fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
            self.0 += 1;
            context.waker().wake_by_ref();
            match *self {
                Self(2, true) => std::panic::resume_unwind(Box::new("in a poll")),
                Self(2, false) => Poll::Ready(()),
                _ => Poll::Pending,
            }
        }
    }

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic_quietly();
        }
    }

    let pool = sized(1, 1, 4).build().unwrap();
    for (in_poll, message) in [(true, "in a poll"), (false, "on purpose")] {
        let result = outcome(pool.spawn(Bomb(0, in_poll)).unwrap());
        assert!(matches!(result, Err(TaskError::Panicked(it)) if it.message() == message));
    }
    let endless = pool.spawn(Bomb(2, false)).unwrap();
    endless.cancel();
    assert_cancelled(endless);
    let stats = finish(&pool);
    assert_eq!(
        (stats.panicked, stats.completed, stats.cancelled),
        (2, 2, 1)
    );
}

#[test]
fn a_future_that_wakes_itself_for_ever_starves_nobody() {
    for capacity in [0, 4] {
        let pool = sized(1, 1, capacity)
            .rejection(Rejection::Block)
            .build()
            .unwrap();
        let (door, other) = idle(&pool, || ());
        let done = Arc::new(AtomicBool::new(false));
        let endless = pool.spawn(yield_until(done.clone())).unwrap();
        outcome(pool.run(|| ())).unwrap();
        outcome(pool.task().priority(-1).run(|| ())).unwrap();
        outcome(pool.spawn(yield_now()).unwrap()).unwrap();
        door.open();
        outcome(other).unwrap();
        done.store(true, SeqCst);
        outcome(endless).unwrap();
        finish(&pool);
    }
}

#[test]
fn a_queue_that_never_empties_starves_no_future() {
    fn keep_busy(pool: Pool, priority: i32) {
        let again = pool.clone();
        let task = pool.task().priority(priority);
        drop(task.execute(move || keep_busy(again, priority)));
    }

    for priority in [0, 1] {
        let pool = sized(1, 1, 4).build().unwrap();
        let (door, future) = idle(&pool, || ());
        keep_busy(pool.clone(), priority);
        door.open();
        outcome(future).unwrap();
        finish(&pool);
    }
}

#[test]
fn wake_ups_grow_a_pool_without_calling_the_spawner_on_the_waker() {
    let (spawned_on, gate) = (Log::new(), Gate::default());
    let log = spawned_on.clone();
    let pool = sized(0, 3, 4).growth(Growth::Eager).spawner(move |worker| {
        log.add(here());
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    let pool = pool.build().unwrap();
    let futures = [(); 3].map(|()| idle(&pool, gate.task()));
    assert_eq!(spawned_on.events(), [here()]);
    futures.iter().for_each(|(door, _)| door.open());
    gate.await_arrivals(3);
    gate.open();
    assert!(!spawned_on.events()[1..].contains(&here()));
    assert_eq!(finish(&pool).completed, 3);
}

#[test]
fn futures_under_way_follow_a_resize() {
    let (pool, gate) = (sized(1, 1, 4).build().unwrap(), Gate::default());
    let futures = [(); 3].map(|()| idle(&pool, gate.task()));
    futures.iter().for_each(|(door, _)| door.open());
    pool.update(|it| (it.core_size, it.max_size) = (3, 3))
        .unwrap();
    gate.await_arrivals(3);
    let done = Arc::new(AtomicBool::new(false));
    (0..4).for_each(|_| drop(pool.spawn(yield_until(done.clone())).unwrap()));
    gate.open();
    becomes(0, || pool.stats().queued);
    pool.update(|it| (it.core_size, it.max_size) = (1, 1))
        .unwrap();
    becomes(1, || pool.stats().threads);
    done.store(true, SeqCst);
    assert_eq!(finish(&pool).completed, 7);
}

#[test]
fn futures_are_refused_if_the_spawner_loses_the_last_worker() {
    let (sender, workers) = mpsc::channel();
    let pool = sized(0, 2, 0).spawner(move |worker| {
        sender
            .send(worker)
            .map_err(|_| std::io::ErrorKind::Other.into())
    });
    let (pool, door) = (pool.build().unwrap(), Door::default());
    let future = pool.spawn(door.pass()).unwrap();
    // This task's worker counts as live, so the one that has a thread is free to leave.
    pool.execute(|| {}).unwrap();
    pool.update(|it| it.keep_alive = BRIEF).unwrap();
    workers.recv().unwrap().run();
    drop(workers);
    assert!(matches!(
        outcome(future),
        Err(TaskError::Rejected(Reason::NoThread))
    ));
    assert_eq!(finish(&pool).refused, 2);
}

#[test]
fn a_future_holds_its_key_until_it_ends() {
    for is_cancelled in [false, true] {
        let (pool, door) = (sized(2, 2, 4).build().unwrap(), Door::default());
        let passed = door.pass();
        let first = pool.task().key(1).spawn(async {
            yield_now().await;
            passed.await;
        });
        let (first, second) = (first.unwrap(), pool.task().key(1).submit(|| ()).unwrap());
        door.await_arrival();
        becomes(0, || pool.stats().active);
        assert_eq!((pool.stats().queued, second.is_finished()), (1, false));
        match is_cancelled {
            true => assert!(first.cancel()),
            false => door.open(),
        }
        outcome(second).unwrap();
        finish(&pool);
    }
}

#[test]
fn the_only_worker_polls_the_futures_that_its_join_needs() {
    let (pool, door, log) = (sized(1, 1, 4).build().unwrap(), Door::default(), Log::new());
    let (passed, first, second) = (door.pass(), log.task(1), log.task(2));
    let inner = pool.clone();
    let joiner = pool.submit(move || {
        inner.spawn(yield_now()).unwrap().join().unwrap();
        let keyed = inner.task().key(1).spawn(async move {
            passed.await;
            first();
        });
        inner.task().key(1).submit(second).unwrap().join().unwrap();
        keyed.unwrap().join()
    });
    door.open();
    outcome(joiner.unwrap()).unwrap().unwrap();
    assert_eq!((log.events(), finish(&pool).completed), (vec![1, 2], 4));
}

#[test]
fn hooks_and_the_wrapper_surround_each_poll() {
    let log = Log::new();
    let (before, after, around) = (log.clone(), log.task("after"), log.task("wrapped"));
    let pool = sized(1, 1, 4)
        .before_task(move |task| {
            before.add(if task.name() == Some("two") {
                "before"
            } else {
                "?"
            })
        })
        .after_task(move |_, _| after())
        .wrap_tasks(log.task("captured"), move |(), task| {
            around();
            task();
        });
    let pool = pool.build().unwrap();
    let inner = pool.clone();
    let future = pool.task().name("two").spawn(async move {
        yield_now().await;
        inner.workers().remove(0).task.unwrap()
    });
    let shown = outcome(future.unwrap()).unwrap();
    assert_eq!(
        (shown.name.as_deref(), shown.location.file()),
        (Some("two"), file!())
    );
    let poll = ["before", "wrapped", "after"];
    assert_eq!(log.events(), [&["captured"][..], &poll, &poll].concat());
}

#[test]
fn a_hook_or_wrapper_that_fails_a_later_poll_ends_the_future() {
    let (hooked, wrapped) = (Counter::default(), Counter::default());
    let builders = [
        sized(1, 1, 4).before_task(move |_| {
            if hooked.add() == 1 {
                panic_quietly()
            }
        }),
        sized(1, 1, 4).wrap_tasks(
            || (),
            move |(), task| {
                if wrapped.add() != 1 {
                    task()
                }
            },
        ),
    ];
    for pool in builders.map(|it| it.build().unwrap()) {
        let result = outcome(pool.task().key(1).spawn(yield_now()).unwrap());
        assert!(matches!(result, Err(TaskError::Panicked(_))));
        outcome(pool.task().key(1).run(|| ())).unwrap();
        assert_eq!(finish(&pool).panicked, 1);
    }
}

#[test]
fn a_woken_future_gets_a_worker_when_the_idle_one_is_promised_to_a_task() {
    for _ in 0..20 {
        let pool = sized(1, 8, 4).growth(Growth::Eager).build().unwrap();
        let gate = Gate::default();
        let opener = gate.clone();
        let (door, _future) = idle(&pool, move || opener.open());
        assert_eq!(pool.stats().futures, 1);
        let task = pool.submit(gate.task()).unwrap();
        door.open();
        outcome(task).unwrap();
        assert_eq!(finish(&pool).futures, 0);
    }
}

#[test]
fn a_cancelled_future_keeps_its_key_until_it_has_been_dropped() {
    let (pool, door, log) = (sized(2, 2, 4).build().unwrap(), Door::default(), Log::new());
    let (passed, inner, dropped) = (door.pass(), pool.clone(), log.task("dropped"));
    let future = pool.task().key(1).spawn(async move {
        let _guard = OnDrop(move || {
            // A task that had been let go would be ahead of this one in the queue.
            outcome(inner.submit(|| ()).unwrap()).unwrap();
            becomes(0, || inner.stats().active);
            dropped();
        });
        passed.await;
    });
    door.await_arrival();
    let next = pool.task().key(1).submit(log.task("next")).unwrap();
    becomes(0, || pool.stats().active);
    assert!(future.unwrap().cancel());
    outcome(next).unwrap();
    assert_eq!(log.events(), ["dropped", "next"]);
}

#[test]
fn a_join_of_a_plain_task_polls_no_future() {
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let (door, future) = idle(&pool, log.task("future"));
    let (inner, joined) = (pool.clone(), log.task("joined"));
    let joiner = move || {
        door.open();
        let delayed = inner.task().after(BRIEF).submit(|| ());
        delayed.unwrap().join().unwrap();
        joined();
    };
    pool.execute(joiner).unwrap();
    outcome(future).unwrap();
    assert_eq!(log.events(), ["joined", "future"]);
}

#[test]
fn more_joining_futures_than_a_stack_holds_all_end() {
    let pool = sized(1, 1, 4).stack_size(512 << 10).build().unwrap();
    let pair = |_| {
        let (child_door, child) = idle(&pool, || ());
        (idle(&pool, || child.join()), child_door)
    };
    let pairs = Vec::from_iter((0..200).map(pair));
    pairs.iter().for_each(|((door, _), _)| door.open());
    pairs.iter().for_each(|(_, door)| door.open());
    for ((_, parent), _) in pairs {
        outcome(parent).unwrap().unwrap();
    }

    // In a chain, each needs the next on top of it, so one has to give up.
    let (mut doors, mut last) = (Vec::new(), pool.submit(|| 0).unwrap());
    for _ in 0..600 {
        let (door, next) = idle(&pool, move || match last.join() {
            Err(TaskError::WouldDeadlock) => 0,
            joined => joined.unwrap() + 1,
        });
        last = next;
        doors.push(door);
    }
    let gate = occupy(&pool, 1);
    doors.iter().rev().for_each(Door::open);
    gate.open();
    assert!(outcome(last).unwrap() < 600);
    assert_eq!(finish(&pool).panicked, 0);
}
