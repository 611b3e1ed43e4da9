//! A limit that sizes itself. The controller has its own simulation, so this checks the wiring.

use livepool::Growth;

use crate::support::{becomes, eventually};
use crate::{Polled, sized};

#[test]
fn an_automatic_limit_starts_small_and_grows_for_requests_that_wait() {
    for weight in [1, 1 << 20] {
        let limit = sized(64 * weight, 100)
            .min_size(4 * weight)
            .growth(Growth::Auto);
        let limit = limit.build().unwrap();
        assert_eq!(limit.stats().limit, 8.max(4 * weight));

        let mut burst = [(); 40].map(|()| Polled::new(limit.task().weight(weight).acquire()));
        let _first = burst.each_mut().map(Polled::poll);
        becomes((40 * weight, 40 * weight), || {
            (limit.stats().in_use, limit.stats().limit)
        });
        let last = limit.stats().last_move.unwrap();
        assert_eq!((last.to, last.reason()), (40 * weight, "stall"));

        limit.update(|it| it.max_size = 8 * weight).unwrap();
        assert_eq!(limit.stats().limit, 8 * weight);
        limit
            .update(|it| (it.max_size, it.growth) = (99 * weight, Growth::Eager))
            .unwrap();
        assert_eq!(
            (limit.stats().limit, limit.stats().last_move.is_none()),
            (99 * weight, true)
        );
    }
}

#[test]
fn turning_it_on_leaves_room_beside_the_permits_in_use() {
    let limit = sized(100, 0).build().unwrap();
    let _held = [(); 30].map(|()| limit.try_acquire().unwrap());
    limit.update(|it| it.growth = Growth::Auto).unwrap();
    assert_eq!(limit.stats().limit, 60);
}

#[test]
fn with_no_queue_it_grows_for_the_requests_that_it_turns_away() {
    let (limit, mut held) = (
        sized(40, 0).growth(Growth::Auto).build().unwrap(),
        Vec::new(),
    );
    eventually(|| {
        held.extend(limit.try_acquire());
        held.len() == 40
    });
}

#[test]
fn requests_that_fail_beyond_a_number_of_holders_bring_it_down_to_that() {
    let limit = sized(64, 0).growth(Growth::Auto).build().unwrap();
    let last_move = || limit.stats().last_move.map(|it| (it.reason(), it.to));
    eventually(|| {
        let held = Vec::from_iter(std::iter::from_fn(|| limit.try_acquire()));
        let is_too_many = held.len() > 5;
        held.into_iter()
            .filter(|_| is_too_many)
            .for_each(|it| it.fail());
        matches!(last_move(), Some(("failing", ..=5)))
    });
}

#[test]
fn a_rejected_weight_does_not_size_the_limit() {
    let limit = sized(64, 0).growth(Growth::Auto).build().unwrap();
    let _held = limit.try_acquire();
    eventually(|| {
        limit.task().weight(usize::MAX).try_acquire().is_none() && limit.stats().last_move.is_some()
    });
    assert!(limit.stats().limit <= 20, "{:?}", limit.stats().last_move);
}
