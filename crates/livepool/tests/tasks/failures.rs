use futures_lite::future::{block_on, yield_now};
use livepool::{Limit, Pool, Rejection, report_failure};

use crate::support::*;

fn counts(pool: &Pool) -> (u64, u64, u64) {
    let stats = pool.stats();
    (stats.completed, stats.failed, stats.panicked)
}

#[test]
fn an_err_from_try_run_is_a_completed_task_that_failed_and_from_run_it_is_not() {
    let pool = sized(1, 1, 4).build().unwrap();
    assert_eq!(outcome(pool.try_run(|| Err::<(), _>(7))).unwrap(), Err(7));
    assert_eq!(counts(&pool), (1, 1, 0));
    outcome(pool.task().key(1).try_run(|| Err::<(), _>(7)))
        .unwrap()
        .unwrap_err();
    outcome(pool.try_run(|| Ok::<_, ()>(7))).unwrap().unwrap();
    outcome(pool.run(|| Err::<(), _>(7))).unwrap().unwrap_err();
    assert_eq!(counts(&pool), (4, 2, 0));
}

#[test]
fn any_kind_of_task_can_report_a_failure_and_it_counts_once() {
    let pool = sized(1, 1, 4000).build().unwrap();
    let twice = || (report_failure(), report_failure()).0;
    (0..3000).for_each(|n| pool.execute(move || _ = (n % 3 == 0).then(twice)).unwrap());
    pool.scope(|scope| scope.execute(twice));
    let future = async {
        report_failure();
        yield_now().await;
    };
    outcome(pool.spawn(future).unwrap()).unwrap();
    outcome(
        pool.submit(|| {
            report_failure();
            panic_quietly()
        })
        .unwrap(),
    )
    .unwrap_err();
    finish(&pool);
    assert_eq!(counts(&pool), (3003, 1002, 1));
}

#[test]
fn a_failure_belongs_to_the_innermost_task() {
    let pool = sized(1, 1, 1).rejection(Rejection::CallerRuns);
    let pool = pool.on_thread_start(report_failure).build().unwrap();
    on_worker(&pool, |pool| {
        let joined = pool.submit(report_failure).unwrap();
        // This one runs here for the policy, and so is not completed.
        pool.execute(report_failure).unwrap();
        joined.join().unwrap();
    });
    assert_eq!(counts(&pool), (2, 1, 0));
    on_worker(&pool, |pool| {
        report_failure();
        pool.submit(|| ()).unwrap().join().unwrap();
    });
    assert_eq!(counts(&pool), (4, 2, 0));

    let limit = Limit::builder("inner").build().unwrap();
    let work = limit.run(async {
        report_failure();
        yield_now().await;
    });
    on_worker(&pool, |_| block_on(work)).unwrap();
    assert_eq!((counts(&pool), limit.stats().failed), ((5, 2, 0), 1));
}

#[test]
fn every_hook_that_panics_is_counted() {
    fn fail() {
        panic_quietly()
    }

    let pool = sized(1, 1, 0)
        .on_thread_start(fail)
        .before_task(|task| _ = task.name().map(|_| fail()))
        .after_task(|_, _| fail())
        .wrap_tasks(|| (), |(), task| (task(), fail()).0)
        .rejection(Rejection::custom(|_| fail()))
        .on_thread_stop(fail)
        .on_terminated(fail);
    let pool = pool.build().unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(pool.stats().hook_panics, 1);
    pool.execute(|| ()).unwrap_err();
    assert_eq!(pool.stats().hook_panics, 2);
    gate.open();
    becomes(4, || pool.stats().hook_panics);
    let named = pool.task().name("refused").wait_for_room(PATIENCE);
    outcome(named.submit(|| ()).unwrap()).unwrap_err();
    assert_eq!(finish(&pool).hook_panics, 7);
}
