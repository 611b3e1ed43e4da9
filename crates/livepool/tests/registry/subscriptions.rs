//! `Registry::on_change`.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use livepool::{Origin, Pool, Registry, Subscription};

use crate::File;
use crate::support::*;

fn registry() -> (Registry, Pool) {
    let registry = Registry::new();
    let pool = registry.pool(sized(1, 1, 10)).unwrap();
    (registry, pool)
}

fn resize(pool: &Pool, max_size: usize) {
    pool.update(|it| it.max_size = max_size).unwrap();
}

/// Logs each change's number, and then calls `then`. The receiver closes when the callback is dropped.
fn numbers(
    registry: &Registry,
    mut then: impl FnMut() + Send + 'static,
) -> (Subscription, mpsc::Receiver<u64>) {
    let (sender, numbers) = mpsc::channel();
    let subscription = registry.on_change(move |record| {
        sender.send(record.number).unwrap();
        then();
    });
    (subscription, numbers)
}

fn take(numbers: &mpsc::Receiver<u64>, count: usize) -> Vec<u64> {
    Vec::from_iter((0..count).map(|_| numbers.recv_timeout(PATIENCE).unwrap()))
}

#[track_caller]
fn assert_ends(numbers: &mpsc::Receiver<u64>) {
    let next = numbers.recv_timeout(PATIENCE);
    assert_eq!(next, Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn it_hears_of_later_changes_from_code_and_the_document() {
    let file = File::new("[pools.a]\ncore_size = 1\nmax_size = 2");
    let (registry, log) = (file.open(), Log::new());
    let (pool, heard) = (registry.get("a").unwrap(), log.clone());
    resize(&pool, 3);
    let _subscription =
        registry.on_change(move |it| heard.add((it.origin.clone(), it.change.to_string())));
    resize(&pool, 4);
    file.publish(&registry, "[pools.a]\ncore_size = 1\nmax_size = 5");
    let document = Origin::Document(file.path.display().to_string());
    let expected = vec![
        (Origin::Code, "max_size 3 -> 4".to_owned()),
        (document, "max_size 4 -> 5".to_owned()),
    ];
    becomes(expected, || log.events());
}

#[test]
fn a_stuck_callback_holds_up_nobody_and_misses_nothing() {
    let (registry, gate) = (Registry::new(), Gate::default());
    let held = gate.clone();
    let (_stuck, late) = numbers(&registry, move || held.pass());
    let (_quick, prompt) = numbers(&registry, || ());
    // Together these make more changes than the history keeps.
    thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let pool = Pool::builder(name).core_size(1).max_size(1);
            let pool = registry.pool(pool).unwrap();
            scope.spawn(move || (2..502).for_each(|size| resize(&pool, size)));
        }
    });
    assert_eq!(take(&prompt, 1500), Vec::from_iter(1..=1500));
    gate.open();
    assert_eq!(take(&late, 1500), Vec::from_iter(1..=1500));
}

#[test]
fn a_callback_that_panics_gets_the_next_change() {
    let (registry, pool) = registry();
    let (_subscription, numbers) = numbers(&registry, || panic_quietly());
    (2..5).for_each(|size| resize(&pool, size));
    assert_eq!(take(&numbers, 3), [1, 2, 3]);
}

#[test]
fn a_callback_may_change_a_pool_and_use_the_registry() {
    let (registry, pool) = registry();
    let (inner, name) = (registry.clone(), pool.name().to_owned());
    let (_subscription, numbers) =
        numbers(&registry, move || resize(&inner.get(&name).unwrap(), 9));
    resize(&pool, 2);
    assert_eq!(
        (take(&numbers, 2), pool.settings().max_size),
        (vec![1, 2], 9)
    );
}

#[test]
fn dropping_it_ends_the_calls_and_does_not_wait_for_one() {
    let ((registry, pool), gate) = (registry(), Gate::default());
    let held = gate.clone();
    let (subscription, numbers) = numbers(&registry, move || held.pass());
    (2..5).for_each(|size| resize(&pool, size));
    assert_eq!(take(&numbers, 1), [1]);
    drop(subscription);
    gate.open();
    assert_ends(&numbers);
}

#[test]
fn a_callback_may_drop_its_own_subscription() {
    let ((registry, pool), slot) = (registry(), Arc::new(Mutex::new(None)));
    let own = Arc::clone(&slot);
    let (subscription, numbers) = numbers(&registry, move || *own.lock().unwrap() = None);
    *slot.lock().unwrap() = Some(subscription);
    (2..5).for_each(|size| resize(&pool, size));
    assert_eq!(take(&numbers, 1), [1]);
    assert_ends(&numbers);
}
