//! What a limit counts and shows of the work under its permits.

use std::future::pending;
use std::panic::catch_unwind;
use std::time::Instant;

use livepool::{Acquire, Limit, LimitTask, Permit, TaskError};

use crate::support::{BRIEF, Log, OnDrop, eventually, panic_quietly};
use crate::{Polled, at_once, at_rest, sized};

#[test]
fn failures_are_a_part_of_what_completed() {
    let limit = sized(1, 0).build().unwrap();
    limit.try_acquire().unwrap().fail();
    assert_eq!(
        at_once(limit.try_run(async { Err::<(), _>(7) })).unwrap(),
        Err(7)
    );
    assert_eq!(
        at_once(limit.try_run(async { Ok::<_, ()>(7) })).unwrap(),
        Ok(7)
    );
    assert_eq!(
        at_once(limit.run(async { Err::<(), _>(7) })).unwrap(),
        Err(7)
    );
    let stats = at_rest(&limit);
    assert_eq!((stats.completed, stats.failed), (4, 2));
}

#[test]
fn a_panic_gives_the_permit_back_and_is_counted() {
    let limit = sized(1, 0).build().unwrap();
    let result = at_once(limit.run(async { panic_quietly() }));
    assert!(matches!(result, Err(TaskError::Panicked(it)) if it.message() == "on purpose"));
    let holding = || {
        let _permit = limit.try_acquire().unwrap();
        panic_quietly()
    };
    assert!(catch_unwind(holding).is_err());
    assert_eq!(at_rest(&limit).panicked, 2);
}

#[test]
fn work_that_gets_no_permit_is_never_polled() {
    let limit = sized(1, 0).build().unwrap();
    let _held = limit.try_acquire().unwrap();
    assert!(matches!(
        at_once(limit.run(async { unreachable!() })),
        Err(TaskError::Rejected(_))
    ));
}

#[test]
fn dropped_work_has_ended_before_its_permit_is_back() {
    let (limit, in_use) = (sized(1, 0).build().unwrap(), Log::new());
    let (inner, log) = (limit.clone(), in_use.clone());
    let resource = OnDrop(move || log.add(inner.stats().in_use));
    drop(Polled::pending(limit.run(async move {
        let _resource = resource;
        pending::<()>().await;
    })));
    assert_eq!((in_use.events(), at_rest(&limit).completed), (vec![1], 1));
}

#[test]
fn holders_are_listed_with_their_name_weight_and_place() {
    let limit = sized(10, 1).build().unwrap();
    let (_named, line) = (limit.task().name("export").weight(9).try_acquire(), line!());
    let _running = Polled::pending(limit.run(pending::<()>()));
    let _waiting = Polled::pending(limit.acquire());
    let holders = limit.holders();
    let seen = holders
        .iter()
        .map(|it| (it.name.as_deref(), it.weight, it.location.line()));
    assert_eq!(
        Vec::from_iter(seen),
        [(Some("export"), 9, line), (None, 1, line + 1)]
    );
    assert_eq!(holders[1].location.file(), file!());
}

fn pass_time() {
    // The coarse clock, which ends a flood's shared readings, ticks at least every 10 ms.
    let began = Instant::now();
    eventually(|| began.elapsed() > 4 * BRIEF);
}

#[test]
fn a_wait_lasts_until_the_caller_has_the_permit() {
    let limit = sized(1, 1).build().unwrap();
    let (held, waiting) = (limit.try_acquire(), Polled::pending(limit.acquire()));
    drop(held);
    pass_time();
    drop(waiting.woken());
    assert!(at_rest(&limit).wait_time.sum() >= 4 * BRIEF);
}

#[test]
fn a_long_hold_shows_straight_after_a_flood() {
    let limit = sized(1, 0).build().unwrap();
    for flood in 1000..1004 {
        (0..flood).for_each(|_| drop(limit.try_acquire()));
        let (before, held) = (limit.stats().run_time.sum(), limit.try_acquire());
        pass_time();
        drop(held);
        assert!(limit.stats().run_time.sum() - before >= 4 * BRIEF);
    }
}

#[test]
fn its_types_can_go_anywhere() {
    fn is_portable<T: Send + Sync + Unpin + 'static>() {}
    is_portable::<(Limit, LimitTask, Acquire, Permit)>();
    let (limit, borrowed) = (sized(1, 0).build().unwrap(), std::rc::Rc::new(5));
    assert_eq!(at_once(limit.run(async { *borrowed })).unwrap(), 5);
}
