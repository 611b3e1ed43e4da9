use std::task::Poll;
use std::time::Instant;

use futures_lite::future::{block_on, yield_now};
use livepool::TaskError;

use crate::support::*;
use crate::{Polled, at_once, at_rest, sized};

#[test]
fn a_waiting_request_expires_at_its_deadline_with_no_runtime() {
    let limit = sized(1, 10).build().unwrap();
    let permit = limit.try_acquire().unwrap();
    let patient = Polled::pending(limit.task().deadline(Instant::now() + HOUR).acquire());
    for task in [limit.task(), limit.task().group("a")] {
        let deadline = Instant::now() + BRIEF;
        let outcome = task.deadline(deadline).acquire_blocking();
        assert!(matches!(outcome, Err(TaskError::Expired)) && Instant::now() >= deadline);
    }
    drop(permit);
    drop(patient.woken().unwrap());
    assert_eq!(at_rest(&limit).expired, 2);
}

#[test]
fn a_request_whose_deadline_has_passed_gets_no_permit_even_if_one_is_free() {
    let limit = sized(1, 0).build().unwrap();
    let late = || limit.task().deadline(Instant::now());
    assert!(late().try_acquire().is_none());
    assert!(matches!(
        at_once(late().run(async { panic!() })),
        Err(TaskError::Expired)
    ));
    assert_eq!(at_rest(&limit).expired, 2);
}

#[test]
fn a_permit_that_is_claimed_too_late_passes_to_the_next_request() {
    let limit = sized(1, 10).build().unwrap();
    let (permit, deadline) = (limit.try_acquire().unwrap(), Instant::now() + 20 * BRIEF);
    let mut late = Polled::new(limit.task().deadline(deadline).acquire());
    let has_waited = late.poll().is_pending();
    let next = Polled::pending(limit.acquire());
    drop(permit);
    eventually(|| Instant::now() > deadline);
    assert!(!has_waited || matches!(late.poll(), Poll::Ready(Err(TaskError::Expired))));
    drop(next.woken().unwrap());
    assert_eq!(at_rest(&limit).expired, 1);
}

#[test]
fn a_holder_is_asked_to_stop_at_its_deadline() {
    let limit = sized(1, 10).build().unwrap();
    let deadlines = || (0..14).map(|doublings| Instant::now() + BRIEF * 2_u32.pow(doublings));
    let acquire = |it| Some((it, limit.task().deadline(it).try_acquire()?));
    let (deadline, permit) = deadlines().find_map(acquire).unwrap();
    eventually(|| permit.stop_requested());
    assert!(Instant::now() >= deadline);
    drop(permit);

    let work = |deadline| async move {
        while !livepool::stop_requested() {
            yield_now().await;
        }
        Instant::now() >= deadline
    };
    let run = |it| block_on(limit.task().deadline(it).run(work(it))).ok();
    assert_eq!(deadlines().find_map(run), Some(true));
    assert!(!livepool::stop_requested());
}
