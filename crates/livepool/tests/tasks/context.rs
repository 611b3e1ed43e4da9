use std::cell::Cell;
use std::time::Instant;

use livepool::{Rejection, TaskError};

use crate::support::*;

thread_local! {
    static TENANT: Cell<u32> = const { Cell::new(0) };
}

#[test]
fn a_wrapper_carries_context_on_every_path() {
    let around = |&tenant: &u32, task: &mut dyn FnMut()| {
        let outer = TENANT.replace(tenant);
        task();
        TENANT.set(outer);
    };
    let pool = sized(1, 1, 8)
        .wrap_tasks(|| TENANT.get(), around)
        .build()
        .unwrap();
    let (log, tenant) = (Log::new(), || TENANT.get());
    TENANT.set(1);
    log.add(pool.submit(tenant).unwrap().join().unwrap());
    TENANT.set(2);
    log.add(pool.task().key(1).after(BRIEF).run(tenant).join().unwrap());
    TENANT.set(3);
    pool.scope(|scope| scope.execute(|| log.add(tenant())));
    TENANT.set(4);
    log.add(pool.map([()], move |()| tenant()).next().unwrap().unwrap());
    assert_eq!(log.events(), [1, 2, 3, 4]);
    let ticks = log.clone();
    pool.every(BRIEF, move || ticks.add(tenant())).unwrap();
    eventually(|| log.events().starts_with(&[1, 2, 3, 4, 4, 4]));
    pool.shutdown();
    assert_eq!(pool.submit(|| 5).unwrap_err().into_task()(), 5);
}

#[test]
fn a_wrapper_that_misbehaves_still_leaves_the_task_accounted_for_once() {
    let calls = Counter::default();
    let around = |call: &usize, task: &mut dyn FnMut()| match call {
        0 => {}
        1 => panic_quietly(),
        _ => {
            task();
            task();
            panic_quietly();
        }
    };
    let pool = sized(1, 1, 8)
        .wrap_tasks(move || calls.add(), around)
        .build()
        .unwrap();
    let runs = Counter::default();
    let failures = [(); 3].map(|()| match outcome(pool.submit(runs.task()).unwrap()) {
        Err(TaskError::Panicked(panic)) => Some(panic.message().to_owned()),
        other => other.map(|()| None).unwrap(),
    });
    let expected = [
        Some("the pool's wrapper did not call the task"),
        Some("on purpose"),
        None,
    ];
    assert_eq!(failures.each_ref().map(Option::as_deref), expected);
    assert_eq!((finish(&pool).completed, runs.get()), (3, 1));
}

#[test]
fn workers_show_what_they_are_running() {
    let (pool, gate) = (sized(3, 3, 8).build().unwrap(), Gate::default());
    let began = Instant::now();
    let (task, other) = (pool.task().name("invoice"), gate.task());
    let (named, named_at) = (task.submit(gate.task()), line!());
    let (_, plain_at) = (pool.execute(other), line!());
    pool.prestart();
    gate.await_arrivals(2);
    becomes(3, || pool.workers().len());
    assert!(!named.unwrap().wait(BRIEF));

    let seen = pool.workers().into_iter().map(|worker| {
        let task = worker.task.map(|task| {
            assert!((BRIEF..=began.elapsed()).contains(&task.running_for));
            assert_eq!(task.location.file(), file!());
            (task.name, task.location.line())
        });
        (worker.thread_name, task)
    });
    let expected = [
        (
            "test-1".to_owned(),
            Some((Some("invoice".to_owned()), named_at)),
        ),
        ("test-2".to_owned(), Some((None, plain_at))),
        ("test-3".to_owned(), None),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
    gate.open();
    eventually(|| pool.workers().iter().all(|worker| worker.task.is_none()));
}

#[test]
fn a_name_reaches_the_hooks_and_does_not_outlast_its_task() {
    let names = Log::new();
    let log = names.clone();
    let pool = sized(1, 1, 8).rejection(Rejection::Block);
    let pool = pool.before_task(move |task| log.add(task.name().map(str::to_owned)));
    let pool = pool.build().unwrap();
    pool.task().name("first").execute(|| {}).unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(pool.workers()[0].task.as_ref().unwrap().name, None);
    gate.open();
    assert_eq!(names.events(), [Some("first".to_owned()), None]);
}

#[test]
fn a_wrapper_and_its_context_may_both_panic() {
    let pool = sized(1, 1, 1).wrap_tasks(|| OnDrop(|| panic_quietly()), |_, _| panic_quietly());
    let pool = pool.build().unwrap();
    assert!(outcome(pool.submit(|| {}).unwrap()).is_err());
    assert_eq!(finish(&pool).panicked, 1);
}
