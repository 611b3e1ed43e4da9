//! The code's own rule, against documents and registration.

use std::sync::{Arc, OnceLock};
use std::thread;

use livepool::{Limit, Pool, RegisterError, Registry, Settings};

use crate::support::*;
use crate::{File, sizes};

fn at_most_eight(settings: &Settings) -> Result<(), String> {
    match settings.max_size {
        ..=8 => Ok(()),
        _ => Err("SQLite takes 8".into()),
    }
}

#[test]
fn a_document_that_breaks_the_rule_is_refused_whole() {
    let file = File::new("[pools.a]\nmax_size = 1\n[limits.db]\nmax_size = 4");
    let registry = file.open();
    // The builder's own size is 100, which is never in force.
    let db = Limit::builder("db").validate(at_most_eight);
    let (db, a) = (registry.limit(db).unwrap(), registry.get("a").unwrap());

    let error = file.publish_invalid(
        &registry,
        "[pools.a]\nmax_size = 2\n[limits.db]\nmax_size = 500\n[pools.new]",
    );
    let error = error.to_string();
    assert!(error.ends_with(":3: limits.db: SQLite takes 8"), "{error}");
    let error = file.publish_invalid(&registry, "[pools.a]\nmax_size = 2");
    assert!(error.to_string().ends_with("takes 8, in pool \"db\""));
    assert_eq!((a.settings().max_size, db.settings().max_size), (1, 4));
    assert!(registry.get("new").is_none() && registry.history().is_empty());

    file.publish(&registry, "[limits.db]\nmax_size = 8");
    assert_eq!((db.settings().max_size, registry.last_error()), (8, None));
}

#[test]
fn no_way_of_joining_gets_past_it() {
    let file = File::new("[pools.db]\nmax_size = 500");
    let registry = file.open();
    let db = || Pool::builder("db").max_size(2).validate(at_most_eight);
    let assert_refused = |error: Option<RegisterError>| {
        assert_eq!(error.unwrap().to_string(), "SQLite takes 8");
    };
    assert_refused(registry.pool(db()).err());
    // The refused builder has left no rule behind.
    let declared = registry.remove("db").unwrap();
    declared.update(|it| it.max_size = 600).unwrap();

    assert_refused(registry.pool(db()).err());
    let built = db().build().unwrap();
    assert_refused(registry.register(built.clone()).err());
    assert!(registry.pools().is_empty());
    assert_eq!(built.settings().max_size, 2);
}

#[test]
fn a_slow_rule_holds_up_nothing_and_is_asked_again_after_a_race() {
    let file = File::new("[pools.db]\ncore_size = 1\nmax_size = 2");
    let (registry, gate) = (file.open(), Gate::default());
    let (held, seen) = (gate.clone(), registry.clone());
    let db = Pool::builder("db").validate(move |it| {
        seen.get("db").unwrap().stats();
        if it.max_size == 8 {
            held.pass();
        }
        match (it.max_size, it.stop_on_run_timeout) {
            (8, true) => Err("not both".into()),
            _ => Ok(()),
        }
    });
    let db = registry.pool(db).unwrap();
    file.replace("[pools.db]\ncore_size = 1\nmax_size = 8");
    gate.await_arrivals(1);

    on_worker(&db, |db| db.update(|it| it.stop_on_run_timeout = true)).unwrap();
    registry.pool(Pool::builder("other")).unwrap();
    assert_eq!(registry.last_error(), None);
    gate.open();
    eventually(|| (registry.last_error()).is_some_and(|it| it.to_string().ends_with("not both")));
    assert_eq!(sizes(&db), (1, 2));
    registry.remove("db");
}

#[test]
fn a_document_that_loses_a_race_to_updates_is_still_applied() {
    let file = File::new("[limits.db]\nmax_size = 2");
    let (registry, updates) = (file.open(), Counter::default());
    let (counted, has_lost) = (updates.clone(), OnceLock::new());
    // The document's first verdict comes only after an update has made it stale.
    let db = Limit::builder("db").validate(move |it| {
        if it.max_size == 3 && has_lost.set(()).is_ok() {
            let before = counted.get();
            eventually(|| counted.get() > before + 1);
        }
        Ok(())
    });
    let db = registry.limit(db).unwrap();
    file.replace("[limits.db]\nmax_size = 3");
    while db.settings().max_size != 3 {
        let capacity = updates.add().into();
        db.update(|it| it.queue_capacity = capacity).unwrap();
        assert_eq!(registry.last_error(), None);
    }
}

#[test]
fn its_destructor_may_use_the_registry() {
    let (registry, drops) = (Registry::new(), Arc::new(Counter::default()));
    let builder = |size| {
        let (seen, counted) = (registry.clone(), Arc::clone(&drops));
        let guard = OnDrop(move || {
            seen.pools();
            counted.add();
            if !thread::panicking() {
                panic_quietly();
            }
        });
        Pool::builder("db").max_size(size).validate(move |it| {
            let _ = &guard;
            at_most_eight(it)
        })
    };
    assert!(registry.pool(builder(9)).is_err());
    registry.pool(builder(8)).unwrap();
    assert!(registry.pool(builder(8)).is_err());
    assert!(registry.detach("db"));
    becomes(3, || drops.get());
}
