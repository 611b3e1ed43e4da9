//! Tasks with options take a quicker way while they keep coming. It must not show.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use livepool::{Capacity, Pool, TaskBuilder};

use crate::support::*;

const OPTIONS: [fn(&Pool, usize) -> TaskBuilder<'_>; 3] = [
    |pool, n| pool.task().key(n % 7),
    |pool, n| pool.task().priority(n as i32 % 5 - 2),
    |pool, n| pool.task().group(n % 7),
];

#[test]
fn the_capacity_is_exact_and_follows_a_change() {
    for options in &OPTIONS[..2] {
        let pool = sized(1, 1, 3000).build().unwrap();
        let gate = occupy(&pool, 1);
        let fill = |most| {
            (0..most)
                .take_while(|&n| options(&pool, n).execute(|| ()).is_ok())
                .count()
        };
        assert_eq!(fill(1000), 1000);
        pool.update(|it| it.queue_capacity = 2500.into()).unwrap();
        assert_eq!((fill(9000), pool.stats().queued), (1500, 2500));
        gate.open();
        assert_eq!(finish(&pool).completed, 2501);
    }
}

#[test]
fn any_of_them_is_counted_at_once_and_can_be_cancelled_joined_or_drained_in_order() {
    for options in OPTIONS {
        let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
        let (gate, log) = (occupy(&pool, 1), Log::new());
        let submit = |n| options(&pool, n).submit(log.task(n)).unwrap();
        let mut handles = Vec::from_iter((0..3000).map(submit));
        assert_eq!((pool.stats().queued, pool.stats().submitted), (3000, 3001));
        assert!(handles[2999].cancel() && handles[1].cancel());
        handles.extend((3000..4000).map(submit));
        pool.shutdown_now()
            .into_iter()
            .for_each(livepool::Task::run);
        assert_eq!(
            log.events(),
            Vec::from_iter((0..4000).filter(|n| ![1, 2999].contains(n)))
        );
        gate.open();

        let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
        let sum = on_worker(&pool, move |pool| {
            let handles =
                Vec::from_iter((0..100).map(|n| options(&pool, n).submit(move || n).unwrap()));
            handles
                .into_iter()
                .rev()
                .map(|it| it.join().unwrap())
                .sum::<usize>()
        });
        assert_eq!((sum, finish(&pool).completed), (4950, 101));
    }
}

#[test]
fn a_priority_that_comes_in_the_middle_of_a_backlog_goes_next() {
    for has_group in [false, true] {
        let (pool, log) = (
            sized(1, 1, Capacity::Unbounded).build().unwrap(),
            Log::new(),
        );
        let gate = occupy(&pool, 1);
        let delayed = has_group.then(|| pool.task().group("a").after(HOUR).submit(|| ()).unwrap());
        for n in 0..2000 {
            let (inner, ran, urgent) = (pool.clone(), log.task((n, 0)), log.task((n, 1)));
            let task = move || {
                ran();
                if n % 100 == 50 {
                    inner.task().priority(1).execute(urgent).unwrap();
                }
            };
            pool.task().key(n).execute(task).unwrap();
        }
        gate.open();
        becomes(2020, || log.events().len());
        assert!(log.events().is_sorted());
        delayed.map(|it| it.cancel());
        finish(&pool);
    }
}

#[test]
fn tasks_that_wait_for_their_key_hide_no_higher_priority() {
    for held in [1, 1100] {
        let (pool, log) = (
            sized(2, 2, Capacity::Unbounded).build().unwrap(),
            Log::new(),
        );
        let holder = Gate::default();
        pool.task().key(1).execute(holder.task()).unwrap();
        let gate = occupy(&pool, 1);
        let submit = |priority| {
            pool.task()
                .priority(priority)
                .execute(log.task(priority))
                .unwrap()
        };
        submit(-9);
        (0..held).for_each(|_| pool.task().key(1).execute(|| ()).unwrap());
        assert_eq!(pool.stats().queued, held + 1);
        [-1, 0].into_iter().for_each(submit);
        gate.open();
        becomes(3, || log.events().len());
        assert_eq!(log.events(), [0, -1, -9]);
        holder.open();
        finish(&pool);
    }
}

#[test]
fn plain_keyed_and_prioritised_tasks_keep_one_order_however_they_mix() {
    let mut random = fastrand::Rng::with_seed(1);
    let (pool, log) = (
        sized(1, 1, Capacity::Unbounded).build().unwrap(),
        Log::new(),
    );
    let gate = occupy(&pool, 1);
    let mut n = 0;
    for _ in 0..300 {
        let kind = random.u8(..4);
        for _ in 0..random.usize(1..40) {
            let priority = if kind < 2 { 0 } else { random.i32(-2..=2) };
            let task = pool.task().priority(priority);
            // Every key is new, so none holds a task back.
            let task = if kind % 2 == 1 { task.key(n) } else { task };
            task.execute(log.task((Reverse(priority), n))).unwrap();
            n += 1;
        }
    }
    gate.open();
    assert_eq!(finish(&pool).completed, n + 1);
    assert!(log.events().is_sorted());
}

#[test]
fn a_queue_timeout_and_a_deadline_reach_them_while_every_worker_is_stuck() {
    for options in OPTIONS {
        let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
        let gate = occupy(&pool, 1);
        let deadline = |n| Instant::now() + if n == 1999 { BRIEF } else { HOUR };
        (0..2000).for_each(|n| {
            options(&pool, n)
                .deadline(deadline(n))
                .execute(|| ())
                .unwrap()
        });
        becomes(1, || pool.stats().expired);
        pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
        (0..2000).for_each(|n| options(&pool, n).execute(|| ()).unwrap());
        becomes(4000, || pool.stats().expired);
        gate.open();
        finish(&pool);
    }
}

#[test]
fn old_tasks_keep_their_long_waits_among_a_flood_of_urgent_ones() {
    const EACH: u64 = 5000;
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    // This makes the pool take its tasks for short ones, which share readings of the clock.
    (0..EACH).for_each(|_| pool.execute(|| ()).unwrap());
    becomes(EACH, || pool.stats().completed);
    let gate = occupy(&pool, 1);
    let each_priority = |first: i32| {
        (0..EACH as i32).for_each(|n| pool.task().priority(first + 2 * n).execute(|| ()).unwrap())
    };
    each_priority(1);
    let (began, wait) = (Instant::now(), Duration::from_millis(300));
    eventually(|| began.elapsed() > wait);
    each_priority(2);
    gate.open();
    assert!(finish(&pool).wait_time.sum() >= wait * EACH as u32);
}

#[test]
fn a_name_of_any_length_shows_beside_a_closure_of_any_size() {
    let pool = sized(1, 1, 4).build().unwrap();
    on_worker(&pool, |_| ());
    for name in [
        "",
        "short",
        "just-fifteen-15",
        "sixteen-bytes-16",
        &"长".repeat(99),
    ] {
        let shown = |pool: Pool| pool.workers().remove(0).task.unwrap().name;
        let (small, large, ballast) = (pool.clone(), pool.clone(), [0_u8; 99]);
        let small = pool.task().name(name).submit(move || shown(small));
        let large = pool
            .task()
            .name(name)
            .submit(move || (shown(large), ballast).0);
        for task in [small.unwrap(), large.unwrap()] {
            assert_eq!(outcome(task).unwrap().as_deref(), Some(name));
        }
        assert_eq!(on_worker(&pool, shown), None);
    }
}
