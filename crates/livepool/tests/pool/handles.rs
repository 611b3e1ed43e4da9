use std::error::Error;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use futures_lite::future::block_on;
use livepool::{Capacity, Handle, Pool, Rejection, Stats, TaskError, stop_requested};

use crate::support::*;

#[test]
fn the_public_types_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn error<T: Error + Send + Sync + 'static>() {}
    shared::<(Pool, Handle<std::cell::Cell<u8>>, Stats, livepool::Settings)>();
    error::<TaskError>();
    error::<livepool::InvalidSettings>();
}

#[test]
fn a_handle_can_be_waited_for_joined_or_awaited() {
    let (pool, gate) = (sized(1, 1, 4).build().unwrap(), Gate::default());
    let first = pool.submit(gate.task()).unwrap();
    let second = pool.submit(|| "second").unwrap();
    assert!(!first.wait(Duration::from_millis(1)) && !first.is_finished());
    gate.open();
    assert_eq!(block_on(second).unwrap(), "second");
    assert!(first.wait(Duration::ZERO) && first.is_finished());
    first.join().unwrap();
}

struct Counting(Counter);

impl Wake for Counting {
    fn wake(self: Arc<Self>) {
        self.0.add();
    }
}

#[test]
fn only_the_latest_waker_is_woken() {
    let (pool, gate) = (sized(1, 1, 4).build().unwrap(), Gate::default());
    let mut handle = pin!(pool.submit(gate.task()).unwrap());
    let wakes = [Counter::default(), Counter::default()];
    for counter in &wakes {
        let waker = Waker::from(Arc::new(Counting(counter.clone())));
        assert!(
            handle
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
    }
    gate.open();
    finish(&pool);
    assert_eq!(wakes.map(|it| it.get()), [0, 1]);
}

#[test]
fn a_dropped_handle_lets_go_of_its_waker() {
    let (pool, gate) = (sized(1, 1, 4).build().unwrap(), Gate::default());
    let (mut handle, waker) = (
        pool.submit(gate.task()).unwrap(),
        Arc::new(Counting(Counter::default())),
    );
    let polled = Pin::new(&mut handle).poll(&mut Context::from_waker(&Arc::clone(&waker).into()));
    assert!(polled.is_pending());
    drop(handle);
    assert_eq!(Arc::strong_count(&waker), 1);
    gate.open();
}

#[test]
fn a_panic_reaches_the_handle_and_costs_no_thread() {
    let pool = sized(1, 1, 8).build().unwrap();
    let worker = || {
        pool.submit(|| thread::current().id())
            .unwrap()
            .join()
            .unwrap()
    };
    let panic_of = |task: fn()| match pool.submit(task).unwrap().join() {
        Err(TaskError::Panicked(panic)) => panic,
        other => panic!("{other:?}"),
    };
    let before = worker();
    assert_eq!(panic_of(|| panic!("plain")).message(), "plain");
    assert_eq!(
        panic_of(|| panic!("row {}", std::hint::black_box(7))).message(),
        "row 7"
    );
    let payload = panic_of(|| std::panic::panic_any(7_u8)).into_payload();
    assert_eq!(payload.downcast_ref(), Some(&7_u8));
    pool.execute(|| panic_quietly()).unwrap();
    assert_eq!(worker(), before);
    assert_eq!(finish(&pool).panicked, 4);
}

#[test]
fn destructors_that_panic_cost_no_thread() {
    let bomb = || OnDrop(|| panic_quietly());
    let pool = sized(1, 1, 8).build().unwrap();
    let gate = occupy(&pool, 1);
    drop(pool.submit(bomb).unwrap());
    pool.execute(move || std::panic::resume_unwind(Box::new(bomb())))
        .unwrap();
    let held = bomb();
    let cancelled = pool.submit(|| drop(held)).unwrap();
    assert!(cancelled.cancel());
    assert!(matches!(cancelled.join(), Err(TaskError::Cancelled)));
    gate.open();
    assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
    assert_eq!(finish(&pool).peak_threads, 1);
}

#[test]
fn cancel_frees_the_slot_and_the_closure() {
    let (pool, drops) = (sized(1, 1, 2).build().unwrap(), Counter::default());
    let gate = occupy(&pool, 1);
    pool.execute(|| {}).unwrap();
    let held = OnDrop(drops.task());
    let handle = pool.submit(|| drop(held)).unwrap();
    assert!(handle.cancel() && !handle.cancel());
    assert_eq!((drops.get(), pool.stats().queued), (1, 1));
    assert!(matches!(handle.join(), Err(TaskError::Cancelled)));
    pool.execute(|| {}).unwrap();
    assert!(pool.execute(|| {}).is_err());
    gate.open();
    assert_eq!(finish(&pool).cancelled, 1);
}

#[test]
fn cancel_lets_a_waiting_submitter_in() {
    let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    let queued = pool.submit(|| {}).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| pool.execute(|| {}).unwrap());
        becomes(1, || pool.stats().waiting);
        assert!(queued.cancel());
    });
    gate.open();
    assert_eq!(finish(&pool).completed, 2);
}

#[test]
fn cancels_anywhere_keep_the_order_of_the_rest() {
    let mut random = fastrand::Rng::with_seed(1);
    let (pool, log) = (
        sized(1, 1, Capacity::Unbounded).build().unwrap(),
        Log::new(),
    );
    let gate = occupy(&pool, 1);
    let mut queued = Vec::new();
    for n in 0..3000 {
        queued.push((n, pool.submit(log.task(n)).unwrap()));
        if random.u8(..3) == 0 {
            assert!(queued.remove(random.usize(..queued.len())).1.cancel());
        }
    }
    gate.open();
    finish(&pool);
    assert_eq!(log.events(), Vec::from_iter(queued.iter().map(|(n, _)| *n)));
}

#[test]
fn cancel_asks_a_running_task_to_stop_and_no_other() {
    let (pool, started) = (sized(1, 1, 2).build().unwrap(), Counter::default());
    let start = started.task();
    let running = pool.submit(move || {
        start();
        eventually(stop_requested);
        "kept"
    });
    let (running, next) = (running.unwrap(), pool.submit(stop_requested).unwrap());
    becomes(1, || started.get());
    assert!(!running.cancel());
    assert_eq!(running.join().unwrap(), "kept");
    assert!(!next.join().unwrap() && !stop_requested());
}

#[test]
fn a_plain_drop_detaches_and_cancel_on_drop_cancels() {
    let (pool, log) = (sized(1, 1, 50).build().unwrap(), Log::new());
    let gate = occupy(&pool, 1);
    drop(pool.submit(log.task("detached")).unwrap());
    for _ in 0..40 {
        drop(pool.submit(log.task("stale")).unwrap().cancel_on_drop());
    }
    gate.open();
    assert_eq!(finish(&pool).cancelled, 40);
    assert_eq!(log.events(), ["detached"]);
}

#[test]
fn nested_joins_run_in_place_on_one_worker() {
    fn fibonacci(pool: &Pool, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let child = |n, inner: Pool| pool.submit(move || fibonacci(&inner, n)).unwrap();
        let children = [n - 1, n - 2].map(|n| child(n, pool.clone()));
        children.map(|child| child.join().unwrap()).iter().sum()
    }

    for workers in [1, 3] {
        let pool = sized(workers, workers, 1000).build().unwrap();
        let inner = pool.clone();
        let root = pool.submit(move || fibonacci(&inner, 15)).unwrap();
        assert_eq!(root.join().unwrap(), 610);
        assert_eq!(finish(&pool).completed, 1973);
    }
}

#[test]
fn a_nested_task_has_its_own_stop_flag() {
    let (pool, started) = (sized(1, 1, 2).build().unwrap(), Counter::default());
    let (inner, start) = (pool.clone(), started.task());
    let outer = pool.submit(move || {
        start();
        eventually(stop_requested);
        let child = inner.submit(stop_requested).unwrap().join().unwrap();
        (child, stop_requested())
    });
    let outer = outer.unwrap();
    becomes(1, || started.get());
    outer.cancel();
    assert_eq!(outer.join().unwrap(), (false, true));
}

#[test]
fn a_join_from_another_pool_does_not_take_the_task() {
    let other = Pool::builder("other").build().unwrap();
    let pool = sized(1, 1, 2).build().unwrap();
    let (gate, joining) = (occupy(&pool, 1), Counter::default());
    let name = pool
        .submit(|| thread::current().name().map(str::to_owned))
        .unwrap();
    let announce = joining.task();
    let joined = other.submit(move || {
        announce();
        name.join().unwrap()
    });
    becomes(1, || joining.get());
    gate.open();
    assert_eq!(joined.unwrap().join().unwrap().unwrap(), "test-1");
}

#[test]
fn dropping_a_handle_never_panics_whatever_its_result_does() {
    let pool = sized(1, 1, 4).build().unwrap();
    let finished = || {
        let handle = pool.submit(|| OnDrop(|| panic_quietly())).unwrap();
        // The worker has then let go of the result, so it is the handle that drops it.
        outcome(pool.submit(|| {}).unwrap()).unwrap();
        handle
    };
    drop(finished());

    // A second panic that left a destructor during this one would abort the process.
    let handle = finished();
    let unwound = std::panic::catch_unwind(move || {
        let _handle = handle;
        panic_quietly()
    });
    assert!(unwound.is_err());
}

#[test]
fn the_last_handle_of_a_pool_drops_its_hooks_without_a_panic() {
    let dropped = Counter::default();
    let [hook, handler] = [dropped.task(), dropped.task()].map(|count| {
        OnDrop(move || {
            count();
            panic_quietly()
        })
    });
    let pool = sized(1, 1, 4).on_terminated(move || _ = &hook);
    let pool = pool.rejection(livepool::Rejection::custom(move |_| _ = &handler));
    let pool = pool.build().unwrap();
    let handle = pool.submit(|| {}).unwrap();
    finish(&pool);
    drop((pool, handle));
    becomes(2, || dropped.get());
}
