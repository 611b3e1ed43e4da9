//! Timeouts, with no runtime.

use std::future::pending;
use std::time::{Duration, Instant};

use livepool::TaskError;

use crate::support::{BRIEF, Gate, HOUR, becomes, eventually};
use crate::{Polled, at_rest, sized, waker};

#[test]
fn a_request_expires_by_itself_and_not_early() {
    let limit = sized(1, 1).queue_timeout(BRIEF).build().unwrap();
    let held = limit.try_acquire().unwrap();
    for _ in 0..3 {
        let began = Instant::now();
        assert!(matches!(limit.acquire_blocking(), Err(TaskError::Expired)));
        assert!(began.elapsed() >= BRIEF);
    }
    drop(held);
    assert_eq!(at_rest(&limit).expired, 3);
}

#[test]
fn a_new_timeout_applies_to_the_queue_whatever_the_priorities() {
    let limit = sized(1, 3).queue_timeout(HOUR).build().unwrap();
    let _held = limit.try_acquire().unwrap();
    let waiting = [-1, 5, 0].map(|it| Polled::pending(limit.task().priority(it).acquire()));
    limit.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    eventually(|| waiting.iter().all(Polled::is_woken));
    assert_eq!(limit.stats().queued, 0);
    assert!(
        waiting
            .into_iter()
            .all(|it| matches!(it.woken(), Err(TaskError::Expired)))
    );
}

#[test]
fn a_waker_that_blocks_delays_no_other_limits_timeouts() {
    let [stuck, other] = [(); 2].map(|()| sized(1, 1).queue_timeout(BRIEF).build().unwrap());
    let _held = [stuck.try_acquire(), other.try_acquire()];
    let (mut waiting, gate) = (Polled::new(stuck.acquire()), Gate::default());
    let inner = gate.clone();
    waiting.waker = waker(move || inner.pass());
    // It may expire before it has left its waker.
    while waiting.poll().is_ready() {
        waiting.future = Box::pin(stuck.acquire());
    }
    gate.await_arrivals(1);
    assert!(matches!(other.acquire_blocking(), Err(TaskError::Expired)));
    gate.open();
}

#[test]
fn a_holder_past_the_run_timeout_is_counted_once_and_keeps_its_permit() {
    let limit = sized(2, 0).run_timeout(BRIEF).build().unwrap();
    let held = limit.try_acquire().unwrap();
    let mut running = Polled::pending(limit.run(pending::<()>()));
    becomes(2, || limit.stats().run_timeouts);
    assert!(running.poll().is_pending() && !held.stop_requested());
    limit.update(|it| it.stop_on_run_timeout = true).unwrap();
    assert!(held.stop_requested() && running.is_woken());
    assert_eq!(limit.stats().in_use, 2);
    assert!(matches!(running.woken(), Err(TaskError::TimedOut)));
    drop(held);
    assert_eq!(at_rest(&limit).run_timeouts, 2);
}

#[test]
fn stop_on_run_timeout_wakes_and_drops_a_future() {
    let limit = sized(1, 1)
        .run_timeout(HOUR)
        .stop_on_run_timeout(true)
        .build()
        .unwrap();
    let running = Polled::pending(limit.run(pending::<()>()));
    let next = Polled::pending(limit.acquire());
    limit.update(|it| it.run_timeout = Some(BRIEF)).unwrap();
    eventually(|| running.is_woken());
    assert!(matches!(running.woken(), Err(TaskError::TimedOut)));
    assert!(next.is_woken());
    drop(next);
    let stats = at_rest(&limit);
    assert_eq!(
        (stats.completed, stats.failed, stats.run_timeouts),
        (1, 1, 1)
    );
}

#[test]
fn the_longest_timeouts_never_come() {
    let limit = sized(1, 1)
        .queue_timeout(Duration::MAX)
        .run_timeout(Duration::MAX);
    let limit = limit.build().unwrap();
    let (held, waiting) = (limit.try_acquire(), Polled::pending(limit.acquire()));
    drop(held);
    drop(waiting.woken().unwrap());
    assert_eq!(at_rest(&limit).run_timeouts, 0);
}
