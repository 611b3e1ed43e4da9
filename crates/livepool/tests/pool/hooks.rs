use std::sync::{Arc, OnceLock};
use std::thread;

use livepool::{Pool, State, TaskError};

use crate::support::*;

#[test]
fn hooks_run_in_order_around_threads_and_tasks() {
    let log = Log::new();
    let (before, after) = (log.clone(), log.clone());
    let pool = sized(1, 1, 4)
        .on_thread_start(log.task("start"))
        .before_task(move |_| before.add("before"))
        .after_task(move |_, panicked| after.add(if panicked { "failed" } else { "after" }))
        .on_thread_stop(log.task("stop"))
        .on_terminated(log.task("terminated"))
        .build()
        .unwrap();
    pool.submit(log.task("task")).unwrap().join().unwrap();
    assert_eq!(log.events(), ["start", "before", "task", "after"]);
    pool.execute(|| panic_quietly()).unwrap();
    finish(&pool);
    pool.shutdown();
    assert_eq!(
        log.events()[4..],
        ["before", "failed", "stop", "terminated"]
    );
}

#[test]
fn a_hook_is_told_where_the_task_was_submitted() {
    let log = Log::new();
    let seen = log.clone();
    let pool = sized(1, 1, 4).before_task(move |task| {
        let place = task.location();
        seen.add((task.pool_name().to_owned(), place.file(), place.line()));
    });
    let pool = pool.build().unwrap();
    let (_, line) = (pool.execute(|| {}), line!());
    finish(&pool);
    assert_eq!(log.events(), [("test".to_owned(), file!(), line)]);
}

#[test]
fn a_panic_before_a_task_fails_that_task() {
    let (calls, runs) = (Counter::default(), Counter::default());
    let pool = sized(1, 1, 4).before_task(move |_| assert_ne!(calls.add(), 0, "not yet"));
    let pool = pool.build().unwrap();
    let first = pool.submit(runs.task()).unwrap().join();
    assert!(matches!(first, Err(TaskError::Panicked(it)) if it.message().contains("not yet")));
    pool.execute(runs.task()).unwrap();
    let stats = finish(&pool);
    assert_eq!((runs.get(), stats.panicked, stats.peak_threads), (1, 1, 1));
}

#[test]
fn panics_in_the_other_hooks_cost_nothing() {
    let pool = sized(1, 1, 4)
        .on_thread_start(|| panic_quietly())
        .after_task(|_, _| panic_quietly())
        .on_thread_stop(|| panic_quietly())
        .on_terminated(|| panic_quietly())
        .build()
        .unwrap();
    for n in 0..2 {
        assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
    }
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn every_hook_may_use_its_pool() {
    let (own, log) = (Arc::new(OnceLock::<Pool>::new()), Log::new());
    let hook = || {
        let (own, log) = (Arc::clone(&own), log.clone());
        move || {
            let pool = own.get().unwrap();
            pool.update(|it| it.keep_alive += HOUR).unwrap();
            pool.stats();
            log.add(pool.state());
        }
    };
    let (spawn, before, after) = (hook(), hook(), hook());
    let pool = sized(1, 1, 4)
        .spawner(move |worker| {
            spawn();
            thread::Builder::new().spawn(|| worker.run()).map(drop)
        })
        .on_thread_start(hook())
        .before_task(move |_| before())
        .after_task(move |_, _| after())
        .on_thread_stop(hook())
        .on_terminated(hook());
    let pool = own.get_or_init(|| pool.build().unwrap());
    pool.submit(|| {}).unwrap().join().unwrap();
    finish(pool);
    assert_eq!(log.events()[..4], [State::Running; 4]);
    assert_eq!(log.events()[4..], [State::Shutdown, State::Tidying]);
}

#[test]
fn threads_take_their_name_and_stack_size() {
    let name_in = |builder: livepool::Builder| {
        let name = || thread::current().name().unwrap().to_owned();
        builder
            .build()
            .unwrap()
            .submit(name)
            .unwrap()
            .join()
            .unwrap()
    };
    assert_eq!(name_in(Pool::builder("почта")), "почта-1");
    assert_eq!(name_in(Pool::builder("a\0b")), "a b-1");
    assert_eq!(
        name_in(Pool::builder("a").thread_name(|n| format!("w{n}"))),
        "w1"
    );

    let pool = Pool::builder("deep").stack_size(64 << 20).build().unwrap();

    assert_eq!(
        pool.submit(needs_8_mib_of_stack).unwrap().join().unwrap(),
        1
    );
}

fn needs_8_mib_of_stack() -> usize {
    let mut frame = [0_u8; 8 << 20];
    std::hint::black_box(&mut frame)[0] = 1;
    frame[0].into()
}
