use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use livepool::{Builder, Pool, Reason, Rejection, TaskError, WorkerThread};

use crate::support::*;

/// A pool whose threads are refused while the flag is set.
fn with_refusals(builder: Builder) -> (Pool, Arc<AtomicBool>) {
    let refusing = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&refusing);
    let builder = builder.spawner(move |worker| {
        if flag.load(SeqCst) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    (builder.build().unwrap(), refusing)
}

/// A pool whose workers the test runs or drops.
fn with_workers_sent(builder: Builder) -> (Pool, mpsc::Receiver<WorkerThread>) {
    let (sender, workers) = mpsc::channel();
    let builder =
        builder.spawner(move |worker| sender.send(worker).map_err(|_| io::Error::other("gone")));
    (builder.build().unwrap(), workers)
}

#[test]
fn with_no_worker_a_refused_thread_refuses_the_task() {
    for core in [0, 2] {
        let (pool, refusing) = with_refusals(sized(core, 2, 4).rejection(Rejection::Block));
        let runs = Counter::default();
        refusing.store(true, SeqCst);
        assert_eq!(
            pool.execute(runs.task()).unwrap_err().reason(),
            Reason::NoThread
        );
        assert_eq!((pool.prestart(), pool.stats().queued), (0, 0));
        refusing.store(false, SeqCst);
        pool.execute(|| {}).unwrap();
        assert_eq!((finish(&pool).completed, runs.get()), (1, 0));
    }
}

#[test]
fn with_a_worker_a_refused_thread_leaves_the_task_to_the_queue() {
    let (pool, refusing) = with_refusals(sized(2, 3, 1));
    let gate = occupy(&pool, 1);
    refusing.store(true, SeqCst);
    pool.execute(|| {}).unwrap();
    assert_eq!(pool.execute(|| {}).unwrap_err().reason(), Reason::NoThread);
    let stats = pool.stats();
    assert_eq!(
        (stats.threads, stats.queued, stats.thread_failures),
        (1, 1, 2)
    );

    refusing.store(false, SeqCst);
    occupy(&pool, 1).open();
    gate.open();
    assert_eq!(finish(&pool).peak_threads, 2);
}

#[test]
fn the_operating_system_may_refuse_a_thread() {
    let pool = sized(1, 1, 4).stack_size(usize::MAX / 4).build().unwrap();
    assert_eq!(pool.execute(|| {}).unwrap_err().reason(), Reason::NoThread);
    assert_eq!(finish(&pool).peak_threads, 0);
}

#[test]
fn a_spawner_that_panics_or_drops_the_worker_has_refused_it() {
    let builders = [
        sized(1, 1, 4).spawner(|_| panic_quietly()),
        sized(1, 1, 4).spawner(|_| Ok(())),
        sized(1, 1, 4).thread_name(|_| panic_quietly()),
    ];
    for pool in builders.map(|builder| builder.build().unwrap()) {
        assert_eq!(pool.execute(|| {}).unwrap_err().reason(), Reason::NoThread);
        finish(&pool);
    }
}

#[test]
fn a_lost_worker_is_replaced_and_its_task_keeps_its_place() {
    let ((pool, workers), log) = (with_workers_sent(sized(1, 1, 4)), Log::new());
    pool.execute(log.task(1)).unwrap();
    pool.execute(log.task(2)).unwrap();
    drop(workers.recv().unwrap());
    let replacement = workers.recv().unwrap();
    assert_eq!(replacement.name(), "test-2");
    thread::spawn(|| replacement.run());
    assert_eq!(finish(&pool).thread_failures, 1);
    assert_eq!(log.events(), [1, 2]);
}

#[test]
fn when_every_replacement_is_lost_the_handles_resolve() {
    let (pool, workers) = with_workers_sent(sized(1, 1, 4));
    let handles = [(); 2].map(|()| pool.submit(|| {}).unwrap());
    assert_eq!(workers.try_iter().count(), 4);
    for handle in handles {
        assert!(matches!(
            handle.join(),
            Err(TaskError::Rejected(Reason::NoThread))
        ));
    }
    finish(&pool);
}

#[test]
fn joining_the_task_of_a_lost_worker_does_not_hang() {
    let (pool, workers) = with_workers_sent(sized(2, 2, 4));
    let inner = pool.clone();
    let parent = pool.submit(move || inner.submit(|| {}).unwrap().join());
    let first = workers.recv().unwrap();
    thread::spawn(|| first.run());
    let childs = workers.recv().unwrap();
    becomes(2, || pool.stats().threads);
    drop(workers);
    drop(childs);
    let child = parent.unwrap().join().unwrap();
    assert!(matches!(child, Err(TaskError::Rejected(Reason::NoThread))));
    finish(&pool);
}

#[test]
fn a_worker_with_a_small_stack_can_grow_the_queue() {
    let pool = sized(1, 1, 2000).stack_size(1).build().unwrap();
    let inner = pool.clone();
    let fill = move || (0..1000).all(|_| inner.execute(|| {}).is_ok());
    assert!(pool.submit(fill).unwrap().join().unwrap());
}

#[test]
fn surplus_threads_retire_with_no_submit_to_prompt_them() {
    let pool = sized(2, 64, 0).keep_alive(BRIEF).build().unwrap();
    occupy(&pool, 64).open();
    becomes(2, || pool.stats().threads);
    pool.update(|it| it.allow_core_timeout = true).unwrap();
    becomes(0, || pool.stats().threads);
    assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
    assert_eq!(finish(&pool).peak_threads, 64);
}

#[test]
fn a_trickle_of_tasks_does_not_keep_surplus_threads_alive() {
    let pool = sized(1, 64, 0)
        .keep_alive(Duration::from_millis(200))
        .build()
        .unwrap();
    occupy(&pool, 64).open();
    becomes(0, || pool.stats().active);
    eventually(|| {
        pool.submit(|| {}).unwrap().join().unwrap();
        pool.stats().threads <= 2
    });
}

#[test]
fn a_task_that_meets_the_last_worker_retiring_still_runs() {
    let pool = sized(0, 1, 4).keep_alive(Duration::ZERO).build().unwrap();
    for _ in 0..3000 {
        assert!(pool.submit(|| {}).unwrap().wait(PATIENCE));
    }
    becomes(0, || pool.stats().threads);
}
