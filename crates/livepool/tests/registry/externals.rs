//! Other libraries' pools, and the manual's recipes against the real crates.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use livepool::{External, Limit, Registry, Usage};

use crate::File;
use crate::support::{
    Counter, Gate, Log, OnDrop, PATIENCE, becomes, eventually, here, panic_quietly,
};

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

/// A pool whose size is `size`, and whose every reading first does `before`.
fn resizable(size: &Arc<AtomicUsize>, before: impl Fn() + Send + 'static) -> External {
    let (read, written) = (Arc::clone(size), Arc::clone(size));
    let usage = move || {
        before();
        Usage::new(read.load(SeqCst), 0)
    };
    External::new(usage).on_resize(move |max| written.store(max, SeqCst))
}

#[test]
fn a_pool_that_has_its_own_size_back_is_followed_again() {
    let (file, size) = (
        File::new("[external.db]\nmax_size = 16"),
        Arc::new(8.into()),
    );
    let registry = file.open();
    registry.attach("db", resizable(&size, || ())).unwrap();
    becomes(16, || size.load(SeqCst));
    size.store(50, SeqCst);
    warns(&registry, "its library reports the size 50, and not 16");

    file.replace("[external.db]");
    becomes(8, || size.load(SeqCst));
    size.store(32, SeqCst);
    becomes(Some(32), || {
        registry.samples("db").pop().map(|it| it.max_size())
    });
    for (text, expected) in [("max_size = 8", 8), ("", 32)] {
        file.replace(&format!("[external.db]\n{text}"));
        becomes(expected, || size.load(SeqCst));
    }
    becomes(0, || registry.warnings().len());
}

#[test]
fn a_pool_whose_own_size_was_never_known_says_that_it_keeps_the_last() {
    let (file, size) = (
        File::new("[external.db]\nmax_size = 16"),
        Arc::new(8.into()),
    );
    let (registry, gate) = (file.open(), Gate::default());
    let held = gate.clone();
    registry
        .attach("db", resizable(&size, move || held.pass()))
        .unwrap();
    becomes(16, || size.load(SeqCst));
    gate.open();
    file.replace("[external.db]");
    warns(&registry, "it keeps the size 16: its own was never known");
}

#[test]
fn a_size_that_cannot_change_is_refused_with_the_reason() {
    let file = File::new("[external.a]\nmax_size = 4");
    let (registry, fixed) = (file.open(), || External::new(|| Usage::new(2, 0)));
    let refusal = registry.attach("a", fixed()).unwrap_err().to_string();
    let reason = ":2: external.a.max_size: cannot change: this external pool has no on_resize";
    assert!(refusal.contains(reason), "{refusal}");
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
    eventually(|| given.events().starts_with(&[1, 3, 3]));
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
        let (count, caller) = (drops.task(), here());
        let pool = OnDrop(move || {
            assert_ne!(here(), caller);
            count();
        });
        let external = External::new(usage).on_resize(move |_| {
            let _held = &pool;
        });
        registry.attach("db", external).unwrap();
        let _kept = end(registry);
        becomes(2, || drops.get());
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

/// The use, the size and the waiting callers in the member's latest sample.
fn figures(registry: &Registry, name: &str) -> Option<(usize, usize, usize)> {
    let sample = registry.samples(name).pop()?;
    Some((sample.in_use()?, sample.limit()?, sample.queued()))
}

#[test]
fn a_deadpool_is_watched_and_resized_and_shrinks_lazily() {
    use deadpool::managed::{Manager, Metrics, Pool, RecycleResult};
    use futures_lite::future::{block_on, poll_once};

    struct Connector;

    impl Manager for Connector {
        type Type = ();
        type Error = ();

        async fn create(&self) -> Result<(), ()> {
            Ok(())
        }

        async fn recycle(&self, (): &mut (), _: &Metrics) -> RecycleResult<()> {
            Ok(())
        }
    }

    let db: Pool<Connector> = Pool::builder(Connector).max_size(4).build().unwrap();
    let (watched, resized, file) = (db.clone(), db.clone(), File::new("[external.db]"));
    let usage = move || {
        let status = watched.status();
        Usage::new(status.max_size, status.size - status.available).waiting(status.waiting)
    };
    let external = External::new(usage).on_resize(move |max| resized.resize(max));
    let registry = file.open();
    registry.attach("db", external).unwrap();
    let take_all = || Vec::from_iter(std::iter::from_fn(|| block_on(poll_once(db.get()))));

    file.replace("[external.db]\nmax_size = 2");
    becomes(Some((0, 2, 0)), || figures(&registry, "db"));
    let first_burst = take_all();
    becomes(Some((4, 2, 0)), || figures(&registry, "db"));
    drop(first_burst);

    let (_held, mut third) = (take_all(), Box::pin(db.get()));
    assert!(block_on(poll_once(&mut third)).is_none());
    becomes(Some((2, 2, 1)), || figures(&registry, "db"));
    file.replace("[external.db]\nmax_size = 3");
    let _third = block_on(third).unwrap();
    becomes(Some((3, 3, 0)), || figures(&registry, "db"));
}

#[test]
fn an_sqlx_pool_is_watched_and_a_limit_in_front_bounds_it() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let options = sqlx::sqlite::SqlitePoolOptions::new().max_connections(8);
    let db = runtime
        .block_on(options.connect("sqlite::memory:"))
        .unwrap();
    let (registry, watched) = (Registry::new(), db.clone());
    let external = External::new(move || {
        let size = watched.options().get_max_connections() as usize;
        let in_use = (watched.size() as usize).saturating_sub(watched.num_idle());
        Usage::new(size, in_use)
    });
    registry.attach("connections", external).unwrap();
    let queries = registry.limit(Limit::builder("queries").max_size(2));
    let (queries, gate) = (queries.unwrap(), Arc::new(tokio::sync::Semaphore::new(0)));
    for _ in 0..5 {
        let (db, gate) = (db.clone(), Arc::clone(&gate));
        runtime.spawn(queries.run(async move {
            let _connection = db.acquire().await.unwrap();
            gate.acquire().await.is_ok()
        }));
    }

    let figures = || (sampled(&registry, "connections"), queries.stats().queued);
    becomes((Some((Some(2), Some(8))), 3), figures);
    queries.update(|it| it.max_size = 4).unwrap();
    becomes((Some((Some(4), Some(8))), 1), figures);
    gate.close();
    becomes((Some((Some(0), Some(8))), 0), figures);
}

#[test]
fn a_rayon_pool_is_watched_through_the_limit_in_front_of_it() {
    let rayon = rayon::ThreadPoolBuilder::new().num_threads(2).build();
    let (rayon, registry, gate) = (rayon.unwrap(), Registry::new(), Gate::default());
    let jobs = registry.limit(Limit::builder("jobs").max_size(3)).unwrap();
    let (threads, watched) = (rayon.current_num_threads(), jobs.clone());
    let external = External::new(move || {
        let jobs = watched.stats().in_use;
        Usage::new(threads, jobs.min(threads)).waiting(jobs.saturating_sub(threads))
    });
    registry.attach("rayon", external).unwrap();

    while let Some(permit) = jobs.try_acquire() {
        let job = gate.task();
        rayon.spawn(move || {
            job();
            drop(permit);
        });
    }
    gate.await_arrivals(2);
    becomes(Some((2, 2, 1)), || figures(&registry, "rayon"));
    gate.open();
    becomes(Some((0, 2, 0)), || figures(&registry, "rayon"));
    assert_eq!(jobs.stats().completed, 3);
}
