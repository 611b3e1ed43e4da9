use futures_lite::future::{block_on, poll_once};
use livepool::{Pool, Registry, State, TaskError, stop_requested};

use crate::File;
use crate::support::*;

#[test]
fn pools_that_drain_in_time_leave_nothing() {
    let (registry, runs) = (File::new("[pools.a]\n[pools.b]").open(), Counter::default());
    for pool in registry.pools() {
        pool.task().after(BRIEF).execute(runs.task()).unwrap();
    }
    assert!(registry.shutdown(PATIENCE).is_empty());
    assert_eq!(runs.get(), 2);
    assert!(
        registry
            .pools()
            .iter()
            .all(|pool| pool.state() == State::Terminated)
    );
}

#[test]
fn what_is_left_at_the_deadline_is_stopped_and_reported() {
    let registry = Registry::new();
    registry.pool(Pool::builder("idle")).unwrap();
    let pool = registry.pool(sized(1, 1, 4)).unwrap();
    let stuck = pool
        .task()
        .name("crawl")
        .submit(|| eventually(stop_requested))
        .unwrap();
    let queued = pool.submit(|| {}).unwrap();
    eventually(|| {
        pool.workers()
            .iter()
            .any(|it| it.task.as_ref().is_some_and(|it| it.name.is_some()))
    });

    let leftovers = registry.shutdown(BRIEF);
    let report = Vec::from_iter(leftovers.iter().map(ToString::to_string)).join("\n");
    let expected = format!(
        "pool \"test\": 1 queued, 1 running (\"crawl\" from {}:",
        file!()
    );
    assert!(
        report.starts_with(&expected) && leftovers.len() == 1,
        "{report}"
    );
    drop(leftovers);
    assert!(matches!(queued.join(), Err(TaskError::Cancelled)));
    stuck.join().unwrap();
}

#[test]
fn the_async_form_does_not_block_its_caller() {
    let registry = Registry::new();
    let pool = registry.pool(sized(1, 1, 4)).unwrap();
    let gate = occupy(&pool, 1);
    let mut shutdown = Box::pin(registry.shutdown_async(PATIENCE));
    assert!(block_on(poll_once(&mut shutdown)).is_none());
    assert_eq!(pool.state(), State::Shutdown);
    gate.open();
    assert!(block_on(shutdown).is_empty());
}

#[test]
fn after_a_shutdown_the_document_creates_no_pool() {
    let file = File::new("[pools.a]");
    let registry = file.open();
    assert!(registry.shutdown(PATIENCE).is_empty());
    file.replace("[pools.a]\nmax_size = 777\n[pools.b]");
    becomes(777, || registry.get("a").unwrap().settings().max_size);
    assert!(registry.get("b").is_none());
}

#[test]
fn a_shutdown_from_a_worker_gives_its_own_pool_time() {
    let registry = Registry::new();
    let pool = registry.pool(sized(2, 2, 4)).unwrap();
    on_worker(&pool, move |pool| {
        let delayed = pool.task().after(BRIEF).submit(|| {}).unwrap();
        drop(registry.shutdown(PATIENCE));
        delayed.join().unwrap();
    });
}

#[test]
fn futures_that_are_pending_at_the_deadline_are_reported() {
    let registry = Registry::new();
    let pool = registry.pool(sized(1, 1, 4)).unwrap();
    let (_sender, never) = tokio::sync::oneshot::channel::<()>();
    pool.spawn(never).unwrap();
    eventually(|| (pool.stats().futures, pool.stats().active) == (1, 0));
    assert_eq!(
        registry.shutdown(BRIEF)[0].to_string(),
        "pool \"test\": 0 queued, 0 running, 1 pending as futures"
    );
}
