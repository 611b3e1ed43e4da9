//! Other libraries' pools. The manual's recipes are tested against the real crates.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use livepool::{External, Registry, Usage};

use crate::File;
use crate::support::{Counter, Gate, Log, OnDrop, PATIENCE, becomes, eventually, panic_quietly};

/// The use and the size in the member's latest sample.
fn sampled(registry: &Registry, name: &str) -> Option<(Option<usize>, Option<usize>)> {
    registry
        .samples(name)
        .pop()
        .map(|it| (it.in_use(), it.limit()))
}

#[track_caller]
fn warns(registry: &Registry, words: &str) {
    eventually(|| registry.warnings().iter().any(|it| it.contains(words)));
}

#[test]
fn a_document_resizes_a_pool_and_then_gives_it_its_own_size_back() {
    let (file, size, given) = (
        File::new("[external.db]"),
        Arc::new(AtomicUsize::new(16)),
        Log::new(),
    );
    let registry = file.open();
    warns(
        &registry,
        r#"external pool "db" is declared but the program has not attached it"#,
    );
    let (read, written, log) = (size.clone(), size.clone(), given.clone());
    let db = External::new(move || Usage::new(read.load(SeqCst), 3)).on_resize(move |max| {
        written.store(max, SeqCst);
        log.add(max);
    });
    registry.attach("db", db).unwrap();

    // The program's own resize is no change of livepool's, but is what a document gives way to.
    size.store(20, SeqCst);
    becomes(Some((Some(3), Some(20))), || sampled(&registry, "db"));
    assert_eq!(
        (registry.warnings().len(), registry.history().len()),
        (0, 0)
    );
    file.replace("[external.db]\nmax_size = 4");
    becomes(Some((Some(3), Some(4))), || sampled(&registry, "db"));
    file.replace("[pools]");
    becomes(vec![4, 20], || given.events());
    assert_eq!(registry.history()[0].change.to_string(), "max_size 20 -> 4");
}

#[test]
fn a_size_that_cannot_change_is_refused_with_the_reason() {
    let file = File::new("[external.a]\nmax_size = 4");
    let (registry, fixed) = (file.open(), || External::new(|| Usage::new(2, 0)));
    let refusal = registry.attach("a", fixed()).unwrap_err().to_string();
    assert!(refusal.starts_with("max_size cannot change: this external pool has no on_resize"));
    registry.attach("b", fixed()).unwrap();
    let error = file
        .publish_invalid(&registry, "[external.b]\nmax_size = 4")
        .to_string();
    assert!(
        error.contains(":2: external.b.max_size: cannot change"),
        "{error}"
    );
}

#[test]
fn a_callback_that_hangs_or_panics_costs_only_its_own_figures() {
    let (registry, gate, calls) = (Registry::new(), Gate::default(), Counter::default());
    let (held, counted) = (gate.clone(), calls.clone());
    let troubled = move || {
        if counted.add() > 0 {
            held.pass();
        }
        Usage::new(8, 1)
    };
    registry.attach("slow", External::new(troubled)).unwrap();
    registry
        .attach("broken", External::new(|| panic_quietly()))
        .unwrap();
    registry
        .attach("sound", External::new(|| Usage::new(8, 2)))
        .unwrap();

    warns(
        &registry,
        r#"pool "broken": its figures are unknown: its callback panicked"#,
    );
    warns(
        &registry,
        r#"pool "slow": its figures are unknown: its callback has not returned for"#,
    );
    becomes(Some((None, None)), || sampled(&registry, "slow"));
    assert_eq!(sampled(&registry, "broken"), Some((None, None)));
    becomes(Some((Some(2), Some(8))), || sampled(&registry, "sound"));
    assert_eq!(calls.get(), 2);

    gate.open();
    becomes(Some((Some(1), Some(8))), || sampled(&registry, "slow"));
    becomes(1, || registry.warnings().len());
}

#[test]
fn a_resize_that_hangs_holds_up_no_document_and_ends_at_the_latest_size() {
    let (file, gate, given) = (
        File::new("[external.db]\nmax_size = 1"),
        Gate::default(),
        Log::new(),
    );
    let (registry, held, log) = (file.open(), gate.clone(), given.clone());
    let resize = move |max| {
        log.add(max);
        held.pass();
        if max == 3 {
            panic_quietly();
        }
    };
    registry
        .attach("db", External::new(|| Usage::new(8, 0)).on_resize(resize))
        .unwrap();
    gate.await_arrivals(1);
    file.publish(&registry, "[external.db]\nmax_size = 2");
    file.publish(&registry, "[external.db]\nmax_size = 3");
    warns(&registry, "on_resize has not returned");
    gate.open();
    warns(&registry, "its size may not be 3: on_resize panicked");
    assert_eq!(given.events(), [1, 3]);
}

#[test]
fn the_callbacks_are_dropped_when_the_watching_ends() {
    let ends: [fn(Registry) -> Option<Registry>; 3] = [
        |it| it.detach("db").then_some(it),
        |it| it.shutdown(PATIENCE).is_empty().then_some(it),
        |_| None,
    ];
    for end in ends {
        let (registry, drops) = (Registry::new(), Counter::default());
        let pool = OnDrop(drops.task());
        let usage = move || {
            let _held = &pool;
            Usage::new(1, 1)
        };
        registry.attach("db", External::new(usage)).unwrap();
        let _kept = end(registry);
        becomes(1, || drops.get());
    }
}

#[cfg(feature = "tokio")]
#[test]
fn a_tokio_worker_that_is_stuck_shows_as_in_use() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .build()
        .unwrap();
    let (registry, gate) = (Registry::new(), Gate::default());
    registry
        .attach("io", External::tokio(runtime.handle().clone()))
        .unwrap();
    let seen = || {
        registry
            .samples("io")
            .pop()
            .map(|it| (it.in_use(), it.queued()))
    };
    becomes(Some((Some(0), 0)), seen);
    for arrivals in [1, 2, 2, 2] {
        let stuck = gate.task();
        runtime.spawn(async { stuck() });
        gate.await_arrivals(arrivals);
    }
    becomes(Some((Some(2), 2)), seen);
    gate.open();
}
