//! A limit that sizes itself. The controller has its own simulation, so this checks the wiring.

use livepool::Growth;

use crate::support::{becomes, eventually};
use crate::{Polled, sized};

#[test]
fn an_automatic_limit_comes_down_when_calm_and_goes_back_for_a_burst() {
    for weight in [1, 1 << 20] {
        let limit = sized(64 * weight, 100)
            .min_size(4 * weight)
            .growth(Growth::Auto);
        let limit = limit.build().unwrap();
        assert_eq!(limit.stats().limit, 64 * weight);
        drop(limit.task().weight(weight).try_acquire());
        becomes(4 * weight, || limit.stats().limit);
        let last = limit.stats().last_move.unwrap();
        assert_eq!((last.from, last.reason()), (64 * weight, "load"));
        assert!(last.to_string().contains("permits"), "{last}");

        let mut burst = [(); 40].map(|()| Polled::new(limit.task().weight(weight).acquire()));
        let _first = burst.each_mut().map(Polled::poll);
        eventually(|| limit.stats().in_use == 40 * weight);
        assert_eq!(limit.settings().max_size, 64 * weight);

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
fn a_rejected_weight_does_not_size_the_limit() {
    let limit = sized(64, 0)
        .min_size(4)
        .growth(Growth::Auto)
        .build()
        .unwrap();
    let held = limit.try_acquire();
    assert!(limit.task().weight(usize::MAX).try_acquire().is_none());
    drop(held);
    becomes(4, || limit.stats().limit);
}
