//! Who gets a permit, and when.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};

use livepool::{Capacity, Growth, Kind, Limit, Pool, Reason, Rejection, State, TaskError};

use crate::support::{Counter, PATIENCE, becomes, panic_quietly};
use crate::{Polled, at_once, at_rest, sized, waker};

#[test]
fn the_defaults_are_a_limits_own() {
    let settings = Limit::builder("a").build().unwrap().settings();
    assert_eq!(
        (settings.kind(), settings.growth),
        (Kind::Limit, Growth::Eager)
    );
    assert_eq!((settings.min_size, settings.max_size), (1, 100));
    assert_eq!(settings.queue_capacity, Capacity::Bounded(1024));
}

#[test]
fn settings_that_a_limit_cannot_have_are_refused() {
    let limit = sized(8, 1).min_size(4).build().unwrap();
    let refusal = |edit: fn(&mut livepool::Settings)| limit.update(edit).unwrap_err().to_string();
    assert_eq!(
        refusal(|it| it.core_size = 2),
        "core_size is not a setting of a limit"
    );
    assert_eq!(
        refusal(|it| it.rejection = Rejection::Block),
        "rejection is not a setting of a limit"
    );
    assert_eq!(
        refusal(|it| it.growth = Growth::QueueFirst),
        r#"growth of a limit must be "eager" or "auto""#
    );
    assert_eq!(refusal(|it| it.max_size = 0), "max_size must be at least 1");
    assert_eq!(
        refusal(|it| it.max_size = 3),
        "min_size is 4, above max_size 3"
    );
    assert!(refusal(|it| it.max_size = usize::MAX).contains("over the largest size"));
    assert_eq!(Limit::builder("").build().unwrap_err().key(), "name");

    let pool = Pool::builder("a").build().unwrap();
    let refusal = pool.update(|it| it.min_size = 2).unwrap_err().to_string();
    assert_eq!(refusal, "min_size is not a setting of a thread pool");
}

#[test]
fn requests_are_served_in_the_order_of_their_first_poll() {
    let limit = sized(1, 2).build().unwrap();
    let held = limit.try_acquire().unwrap();
    let made_first = limit.acquire();
    assert_eq!(limit.stats().submitted, 1);
    let (first, second) = (
        Polled::pending(limit.acquire()),
        Polled::pending(made_first),
    );
    let refused = at_once(limit.acquire());
    assert!(matches!(
        refused,
        Err(TaskError::Rejected(Reason::Saturated))
    ));

    drop(held);
    assert!(!second.is_woken() && limit.try_acquire().is_none());
    drop(first.woken().unwrap());
    drop(second.woken().unwrap());
    let stats = at_rest(&limit);
    assert_eq!((stats.completed, stats.rejected), (3, 2));
}

#[test]
fn a_higher_priority_goes_first_and_need_not_queue_if_it_fits() {
    let limit = sized(3, 3).build().unwrap();
    let held = limit.task().weight(2).try_acquire().unwrap();
    let [low, usual, high] = [-1, 0, 1].map(|it| limit.task().priority(it).weight(3));
    let [low, usual, high] = [low, usual, high].map(|it| Polled::pending(it.acquire()));
    assert!(limit.task().priority(1).try_acquire().is_none());
    drop(at_once(limit.task().priority(2).acquire()).unwrap());

    drop(held);
    for next in [high, usual, low] {
        drop(next.woken().unwrap());
    }
    at_rest(&limit);
}

#[test]
fn light_requests_wait_behind_a_heavy_one_until_it_is_served_or_gone() {
    let limit = sized(10, 9).build().unwrap();
    let held = limit.task().weight(4).try_acquire().unwrap();
    let heavy = Polled::pending(limit.task().weight(8).acquire());
    let light = [(); 3].map(|()| Polled::pending(limit.task().weight(3).acquire()));
    drop(heavy);
    assert_eq!(light.each_ref().map(Polled::is_woken), [true, true, false]);
    assert_eq!(limit.stats().in_use, 10);
    drop((held, light));
    assert_eq!(at_rest(&limit).cancelled, 4);
}

#[test]
fn a_request_that_is_heavier_than_the_limit_runs_alone() {
    let limit = sized(10, 9).build().unwrap();
    let held = limit.try_acquire().unwrap();
    let huge = Polled::pending(limit.task().weight(usize::MAX).acquire());
    let weightless = Polled::pending(limit.task().weight(0).acquire());
    drop(held);
    let huge = huge.woken().unwrap();
    assert_eq!(
        (limit.stats().in_use, weightless.is_woken()),
        (usize::MAX, false)
    );
    drop(huge);
    drop(weightless.woken().unwrap());
    at_rest(&limit);
}

#[test]
fn a_grant_that_is_never_claimed_passes_to_the_next() {
    let limit = sized(1, 2).build().unwrap();
    let held = limit.try_acquire().unwrap();
    let [first, second] = [(); 2].map(|()| Polled::pending(limit.acquire()));
    drop(held);
    assert!(first.is_woken());
    drop(first);
    drop(second.woken().unwrap());
    let stats = at_rest(&limit);
    assert_eq!((stats.completed, stats.cancelled), (2, 1));
}

#[test]
fn growing_serves_the_queue_and_shrinking_takes_nothing_back() {
    let limit = sized(1, 9).build().unwrap();
    let mut held = vec![limit.try_acquire().unwrap()];
    let [first, second, last] = [(); 3].map(|()| Polled::pending(limit.acquire()));
    limit.update(|it| it.max_size = 3).unwrap();
    held.extend([first, second].map(|it| it.woken().unwrap()));

    limit
        .update(|it| (it.max_size, it.queue_capacity) = (2, 0.into()))
        .unwrap();
    held.pop();
    let stats = limit.stats();
    assert_eq!((stats.limit, stats.in_use, stats.queued), (2, 2, 1));
    held.pop();
    drop((last.woken().unwrap(), held));
    at_rest(&limit);
}

#[test]
fn only_the_latest_waker_is_woken() {
    let limit = sized(1, 1).build().unwrap();
    let held = limit.try_acquire().unwrap();
    let (mut waiting, moved) = (Polled::pending(limit.acquire()), Counter::default());
    waiting.waker = waker(moved.task());
    assert!(waiting.poll().is_pending());
    drop(held);
    assert_eq!((waiting.wakes.get(), moved.get()), (0, 1));
}

#[test]
fn a_waker_may_use_the_limit_or_panic() {
    let limit = sized(2, 2).build().unwrap();
    let held = limit.task().weight(2).try_acquire().unwrap();
    let (mut first, inner) = (Polled::new(limit.acquire()), limit.clone());
    first.waker = waker(move || {
        assert_eq!(inner.stats().in_use, 2);
        panic_quietly()
    });
    assert!(first.poll().is_pending());
    let second = Polled::pending(limit.acquire());
    drop(held);
    drop((second.woken().unwrap(), first));
    at_rest(&limit);
}

#[test]
fn a_thread_can_block_for_a_permit() {
    let limit = sized(1, 1).build().unwrap();
    let held = limit.acquire_blocking().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| drop(limit.acquire_blocking().unwrap()));
        becomes(1, || limit.stats().queued);
        drop(held);
    });
    assert_eq!(at_rest(&limit).completed, 2);
}

#[test]
fn requests_and_permits_outlive_the_last_clone() {
    let limit = sized(1, 1).build().unwrap();
    let (held, waiting) = (
        limit.try_acquire().unwrap(),
        Polled::pending(limit.acquire()),
    );
    drop(limit);
    drop(held);
    assert!(waiting.woken().is_ok());
}

#[test]
fn shutdown_serves_the_queue_and_ends_with_the_last_permit() {
    let limit = sized(1, 2).build().unwrap();
    let (held, waiting) = (
        limit.try_acquire().unwrap(),
        Polled::pending(limit.acquire()),
    );
    limit.shutdown();
    let refused = at_once(limit.acquire());
    assert!(matches!(
        refused,
        Err(TaskError::Rejected(Reason::ShutDown))
    ));
    assert!(!held.stop_requested());
    drop(held);
    let last = waiting.woken().unwrap();
    assert_eq!(limit.state(), State::Shutdown);
    std::thread::spawn(|| drop(last));
    assert!(limit.await_termination(PATIENCE));
    limit.shutdown_now();
    assert_eq!(limit.state(), State::Terminated);
    at_rest(&limit);
}

#[test]
fn shutdown_now_cancels_the_queue_and_asks_holders_to_stop() {
    let limit = sized(1, 2).build().unwrap();
    let (held, waiting) = (
        limit.try_acquire().unwrap(),
        Polled::pending(limit.acquire()),
    );
    limit.shutdown_now();
    assert!(matches!(waiting.woken(), Err(TaskError::Cancelled)));
    assert!(held.stop_requested() && limit.state() == State::Stop);
    drop(held);
    assert_eq!(
        (at_rest(&limit).cancelled, limit.state()),
        (1, State::Terminated)
    );
}

#[test]
fn a_burst_that_is_withdrawn_in_any_order_leaves_the_rest_in_theirs() {
    let limit = sized(1, Capacity::Unbounded).build().unwrap();
    let (held, mut random) = (limit.try_acquire().unwrap(), fastrand::Rng::with_seed(1));
    let mut burst = Vec::from_iter((0..20_000).map(|number| {
        let mut acquire = Box::pin(limit.acquire());
        assert!(
            acquire
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        );
        (number, acquire)
    }));
    random.shuffle(&mut burst);
    burst.truncate(50);
    burst.sort_by_key(|(number, _)| *number);
    drop(held);
    burst
        .into_iter()
        .for_each(|(_, it)| drop(at_once(it).unwrap()));
    assert_eq!(at_rest(&limit).completed, 51);
}

#[test]
fn wakers_that_drop_their_requests_do_not_overflow_the_stack() {
    const REQUESTS: usize = 20_000;
    let limit = sized(1, REQUESTS).build().unwrap();
    let held = limit.try_acquire();
    for _ in 0..REQUESTS {
        let (mut request, task) = (limit.acquire(), Arc::new(Mutex::new(None)));
        let dropped = Arc::clone(&task);
        let waker = waker(move || drop(dropped.lock().unwrap().take()));
        assert!((Pin::new(&mut request).poll(&mut Context::from_waker(&waker))).is_pending());
        *task.lock().unwrap() = Some(request);
    }
    drop(held);
    assert_eq!(at_rest(&limit).cancelled, REQUESTS as u64);
}
