//! The races of a limit, as part of the loom tests. The rules are those of `src/limit/mod.rs`.

use std::pin::Pin;
use std::task::{Context, Waker};

use livepool::{Acquire, Limit, Permit, State, TaskError};
use loom::future::block_on;
use loom::thread::{self, JoinHandle};

use crate::{BRIEF, model};

/// A limit of that size, with a permit of that weight out.
fn held(size: usize, weight: usize) -> (Limit, Permit) {
    let limit = Limit::builder("model").max_size(size).build().unwrap();
    let permit = limit.task().weight(weight).try_acquire().unwrap();
    (limit, permit)
}

fn queued(limit: &Limit, weight: usize) -> Acquire {
    let mut acquire = limit.task().weight(weight).acquire();
    let context = &mut Context::from_waker(Waker::noop());
    assert!(Pin::new(&mut acquire).poll(context).is_pending());
    acquire
}

fn resize(limit: &Limit, size: usize) -> JoinHandle<()> {
    let limit = limit.clone();
    thread::spawn(move || drop(limit.update(|it| it.max_size = size).unwrap()))
}

/// Joins the threads, checks the books, and returns how many requests completed.
fn finish<const N: usize>(limit: &Limit, threads: [JoinHandle<()>; N]) -> u64 {
    threads.into_iter().for_each(|it| it.join().unwrap());
    let stats = limit.stats();
    assert_eq!((stats.in_use, stats.queued), (0, 0));
    let outcomes = stats.completed + stats.rejected + stats.cancelled + stats.expired;
    assert_eq!(stats.submitted, outcomes);
    stats.completed
}

#[test]
fn a_release_against_an_arrival_loses_no_wake_up() {
    model(3, || {
        let (limit, permit) = held(1, 1);
        let release = thread::spawn(|| drop(permit));
        drop(block_on(limit.acquire()).unwrap());
        assert_eq!(finish(&limit, [release]), 2);
    });
}

#[test]
fn a_cancellation_against_its_grant_passes_the_permit_on() {
    model(3, || {
        let (limit, permit) = held(1, 1);
        let (first, second) = (queued(&limit, 1), queued(&limit, 1));
        let threads = [
            thread::spawn(|| drop(permit)),
            thread::spawn(|| drop(first)),
        ];
        drop(block_on(second).unwrap());
        assert_eq!(finish(&limit, threads), 2);
    });
}

#[test]
fn a_heavy_cancellation_against_a_release_serves_those_behind() {
    model(3, || {
        let (limit, kept) = held(3, 1);
        let released = limit.try_acquire().unwrap();
        let (heavy, light) = (queued(&limit, 3), queued(&limit, 2));
        let threads = [
            thread::spawn(|| drop(released)),
            thread::spawn(|| drop(heavy)),
        ];
        drop((block_on(light).unwrap(), kept));
        assert_eq!(finish(&limit, threads), 3);
    });
}

#[test]
fn a_cancellation_against_a_larger_size_passes_the_permit_on() {
    model(3, || {
        let (limit, kept) = held(1, 1);
        let (first, second) = (queued(&limit, 1), queued(&limit, 1));
        let threads = [resize(&limit, 2), thread::spawn(|| drop(first))];
        drop((block_on(second).unwrap(), kept));
        assert_eq!(finish(&limit, threads), 2);
    });
}

#[test]
fn a_cancellation_and_a_release_against_a_smaller_size_keep_within_it() {
    model(3, || {
        let (limit, kept) = held(2, 1);
        let (released, first) = (limit.try_acquire().unwrap(), queued(&limit, 1));
        let threads = [
            thread::spawn(|| drop(released)),
            thread::spawn(|| drop(first)),
        ];
        limit.update(|it| it.max_size = 1).unwrap();
        assert!(limit.try_acquire().is_none());
        drop(kept);
        assert_eq!(finish(&limit, threads), 2);
    });
}

#[test]
fn shutdown_now_against_a_grant_ends_the_request_and_the_limit() {
    model(3, || {
        let (limit, permit) = held(1, 1);
        let (waiting, stopping) = (queued(&limit, 1), limit.clone());
        let stop = thread::spawn(move || stopping.shutdown_now());
        let threads = [thread::spawn(|| drop(permit)), stop];
        let was_served = block_on(waiting).is_ok();
        assert_eq!(finish(&limit, threads), 1 + u64::from(was_served));
        assert_eq!(limit.state(), State::Terminated);
    });
}

#[test]
fn an_expiry_against_a_grant_has_one_winner() {
    model(2, || {
        let limit = Limit::builder("model").max_size(1).queue_timeout(BRIEF);
        let limit = limit.build().unwrap();
        // The timer's thread may be the last to let go of the limit, which loom cannot see.
        std::mem::forget(limit.clone());
        let permit = limit.try_acquire().unwrap();
        let release = thread::spawn(|| drop(permit));
        let result = block_on(limit.acquire()).map(drop);
        assert!(matches!(result, Ok(()) | Err(TaskError::Expired)));
        assert_eq!(finish(&limit, [release]), 1 + u64::from(result.is_ok()));
    });
}
