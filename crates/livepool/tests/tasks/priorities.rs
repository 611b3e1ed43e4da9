use std::cmp::Reverse;

use livepool::{Capacity, Reason, Rejection};

use crate::support::*;

#[test]
fn higher_priorities_run_first_and_equals_in_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let (pool, log) = (
        sized(1, 1, Capacity::Unbounded).build().unwrap(),
        Log::new(),
    );
    let (gate, mut queued) = (occupy(&pool, 1), Vec::new());
    for n in 0..3000 {
        let priority = random.choice([i32::MIN, -1, 0, 0, 0, 7, i32::MAX]).unwrap();
        let rank = (Reverse(priority), n);
        queued.push((
            rank,
            pool.task()
                .priority(priority)
                .submit(log.task(rank))
                .unwrap(),
        ));
        if random.u8(..8) == 0 {
            assert!(queued.swap_remove(random.usize(..queued.len())).1.cancel());
        }
    }
    gate.open();
    finish(&pool);
    queued.sort_by_key(|(rank, _)| *rank);
    assert_eq!(
        log.events(),
        Vec::from_iter(queued.iter().map(|(rank, _)| *rank))
    );
}

#[test]
fn all_priorities_share_one_capacity() {
    let pool = sized(1, 1, 3).build().unwrap();
    let gate = occupy(&pool, 1);
    for priority in [5, 0, -5] {
        pool.task().priority(priority).execute(|| {}).unwrap();
    }
    for priority in [9, 0] {
        let refused = pool.task().priority(priority).execute(|| {}).unwrap_err();
        assert_eq!(refused.reason(), Reason::Saturated);
    }
    gate.open();
    assert_eq!(finish(&pool).completed, 4);
}

#[test]
fn discard_oldest_evicts_the_oldest_of_the_lowest_priority() {
    let (pool, log) = (
        sized(1, 1, 4)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap(),
        Log::new(),
    );
    let gate = occupy(&pool, 1);
    for (priority, name) in [
        (9, "high"),
        (0, "plain, evicted third"),
        (-1, "low, evicted first"),
        (-1, "low, evicted second"),
        (0, "plain 2"),
        (5, "middle"),
        (-1, "lower than all, so discarded itself"),
        (0, "plain 3"),
    ] {
        pool.task()
            .priority(priority)
            .execute(log.task(name))
            .unwrap();
    }
    gate.open();
    assert_eq!(finish(&pool).discarded, 4);
    assert_eq!(log.events(), ["high", "middle", "plain 2", "plain 3"]);
}
