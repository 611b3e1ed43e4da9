//! User code that comes due on the timer holds up no deadline, of its own pool or of another.

use std::thread;

use livepool::{Builder, Growth, Pool, Rejection, TaskError};

use crate::support::*;

/// Waits until some user code is stuck at the gate, and checks that delays still end meanwhile.
#[track_caller]
fn assert_timer_goes_on(stuck: &Gate) {
    eventually(|| stuck.arrivals() > 0);
    let other = sized(1, 1, 1).build().unwrap();
    let delayed = other.task().after(BRIEF).submit(|| {}).unwrap();
    assert!(delayed.wait(PATIENCE / 2));
    stuck.open();
}

/// Dropping the result waits at the gate.
fn slow_to_drop(stuck: &Gate) -> OnDrop<impl FnMut() + Send + Sync + use<>> {
    let stuck = stuck.clone();
    OnDrop(move || stuck.pass())
}

/// Every thread after the first waits at the gate before it is started.
fn with_slow_spawner(builder: Builder, stuck: &Gate) -> Pool {
    let (stuck, calls) = (stuck.clone(), Counter::default());
    let pool = builder.spawner(move |worker| {
        (calls.add() > 0).then(|| stuck.pass());
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    pool.build().unwrap()
}

#[test]
fn the_slow_destructor_of_an_expired_task_holds_up_no_delay_and_no_other_handle() {
    let (pool, stuck) = (sized(1, 1, 4).build().unwrap(), Gate::default());
    let (gate, cargo) = (occupy(&pool, 1), slow_to_drop(&stuck));
    let (slow, next) = (pool.run(|| drop(cargo)), pool.run(|| {}));
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    assert!(matches!(outcome(next), Err(TaskError::Expired)));
    assert_timer_goes_on(&stuck);
    assert!(matches!(outcome(slow), Err(TaskError::Expired)));
    gate.open();
    finish(&pool);
}

#[test]
fn the_destructor_of_an_expired_task_can_join_a_delayed_task() {
    let (pool, other) = (
        sized(1, 1, 4).build().unwrap(),
        sized(1, 1, 4).build().unwrap(),
    );
    let cleanup = OnDrop(move || other.task().after(BRIEF).run(|| {}).join().unwrap());
    let (gate, handle) = (occupy(&pool, 1), pool.run(|| drop(cleanup)));
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    assert!(matches!(outcome(handle), Err(TaskError::Expired)));
    gate.open();
    finish(&pool);
}

#[test]
fn nor_does_the_destructor_of_a_task_that_gave_up_on_room_or_that_a_tick_evicted() {
    let pool = sized(1, 1, 1).rejection(Rejection::DiscardOldest);
    let (pool, evicted, refused) = (pool.build().unwrap(), Gate::default(), Gate::default());
    let (gate, first, second) = (
        occupy(&pool, 1),
        slow_to_drop(&evicted),
        slow_to_drop(&refused),
    );
    pool.execute(|| drop(first)).unwrap();
    let _handle = pool.task().wait_for_room(20 * BRIEF).run(|| drop(second));
    assert_timer_goes_on(&refused);
    pool.every(BRIEF, || {}).unwrap();
    assert_timer_goes_on(&evicted);
    gate.open();
    finish(&pool);
}

#[test]
fn nor_does_a_spawner_that_is_called_for_a_delayed_task_a_tick_or_a_higher_limit() {
    let eager = || sized(1, 2, 4).growth(Growth::Eager);
    let delayed = |pool: &Pool| pool.task().after(BRIEF).execute(|| {}).unwrap();
    let periodic = |pool: &Pool| drop(pool.every(BRIEF, || {}).unwrap());
    for submit in [delayed, periodic] {
        let stuck = Gate::default();
        let pool = with_slow_spawner(eager(), &stuck);
        let gate = occupy(&pool, 1);
        submit(&pool);
        assert_timer_goes_on(&stuck);
        gate.open();
        finish(&pool);
    }

    let (stuck, busy, test) = (Gate::default(), Gate::default(), here());
    let held = stuck.clone();
    let pool = sized(1, 4096, 4096)
        .growth(Growth::Auto)
        .spawner(move |worker| {
            (here() != test).then(|| held.pass());
            thread::Builder::new().spawn(|| worker.run()).map(drop)
        });
    let pool = pool.build().unwrap();
    (0..4 * pool.stats().thread_limit).for_each(|_| pool.execute(busy.task()).unwrap());
    assert_timer_goes_on(&stuck);
    busy.open();
    finish(&pool);
}

#[test]
fn a_task_that_an_expired_tasks_destructor_submits_outlives_a_shutdown() {
    let full = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let (pool, runs) = (sized(1, 1, 4).build().unwrap(), Counter::default());
    let (gates, inner, counter) = (
        [&full, &pool].map(|it| occupy(it, 1)),
        full.clone(),
        runs.clone(),
    );
    let cleanup = OnDrop(move || inner.execute(counter.task()).unwrap());
    let handle = pool.run(|| drop(cleanup));
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    assert!(matches!(outcome(handle), Err(TaskError::Expired)));
    full.shutdown();
    gates.iter().for_each(Gate::open);
    assert_eq!((finish(&full).refused, runs.get()), (0, 1));
}
