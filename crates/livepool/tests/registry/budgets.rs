//! `fleet_max_size` where no console divides it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use livepool::{External, Growth, Limit, Pool, Registry, Usage};

use crate::file::File;
use crate::support::{Gate, becomes};

#[test]
fn it_is_a_ceiling_that_changes_no_setting_and_has_a_warning() {
    for growth in [Growth::Eager, Growth::Auto] {
        let (registry, gate) = (Registry::new(), Gate::default());
        let builder = Pool::builder("a").core_size(1).max_size(8).growth(growth);
        let pool = registry.pool(builder.fleet_max_size(3)).unwrap();
        (0..20).for_each(|_| pool.execute(gate.task()).unwrap());
        becomes((3, 3), || (pool.stats().active, pool.stats().limit));
        assert_eq!(pool.settings().max_size, 8);
        let warning =
            "pool \"a\": no console divides fleet_max_size 3, so it bounds only this instance";
        assert_eq!(registry.warnings(), [warning]);

        let change = pool.update(|it| it.fleet_max_size = None).unwrap();
        assert_eq!(change.to_string(), "fleet_max_size 3 -> none");
        becomes(8, || pool.stats().active);
        assert_eq!(registry.warnings(), [""; 0]);
        gate.open();
    }
}

#[test]
fn a_floor_above_the_whole_budget_yields_to_it() {
    let limit = Limit::builder("a")
        .min_size(5)
        .fleet_max_size(2)
        .build()
        .unwrap();
    let permits = [(); 3].map(|()| limit.try_acquire());
    assert_eq!(permits.each_ref().map(Option::is_some), [true, true, false]);
    let warning = "min_size 5 is never reached: it is above fleet_max_size 2";
    assert_eq!(limit.settings().warnings(), [warning]);
}

#[test]
fn an_external_pool_is_kept_within_it_or_refuses_it() {
    let file = File::new("[external.db]\nfleet_max_size = 6");
    let registry = file.open();
    let refusal = registry
        .attach("db", External::new(|| Usage::new(4, 0)))
        .unwrap_err();
    assert!(refusal.to_string().contains("no on_resize"), "{refusal}");

    let size = Arc::new(AtomicUsize::new(4));
    let (read, set) = (Arc::clone(&size), Arc::clone(&size));
    let db = External::new(move || Usage::new(read.load(SeqCst), 0));
    registry
        .attach("db", db.on_resize(move |it| set.store(it, SeqCst)))
        .unwrap();
    assert_eq!(size.swap(30, SeqCst), 4);
    becomes(6, || size.load(SeqCst));
    file.replace("[external.db]");
    becomes(30, || size.load(SeqCst));
}
