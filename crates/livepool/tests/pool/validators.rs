//! The code's own rule, on a pool with no registry.

use std::sync::{Arc, OnceLock};
use std::thread;

use livepool::{Limit, Pool};

use crate::support::*;

#[test]
fn a_build_and_an_update_are_refused_in_the_rules_words() {
    let rule = |it: &livepool::Settings| match it.max_size {
        ..=8 => Ok(()),
        size => Err(format!("SQLite takes 8, not {size}")),
    };
    let refusal = sized(1, 9, 4).validate(rule).build().unwrap_err();
    assert_eq!(refusal.to_string(), "SQLite takes 8, not 9");
    assert_eq!(refusal.key(), "validate");
    assert!(Limit::builder("db").validate(rule).build().is_err());

    let pool = sized(1, 2, 4).validate(rule).build().unwrap();
    let refused = pool.update(|it| (it.core_size, it.max_size) = (2, 500));
    assert_eq!(refused.unwrap_err().to_string(), "SQLite takes 8, not 500");
    let change = pool.update(|it| (it.core_size, it.max_size) = (2, 8));
    assert_eq!(
        change.unwrap().to_string(),
        "core_size 1 -> 2, max_size 2 -> 8"
    );
}

#[test]
fn a_panic_is_a_refusal_and_any_words_become_one_short_line() {
    let pool = sized(1, 1, 4).validate(|it| match it.max_size {
        2 => panic_quietly(),
        3 => Err("a \"b\"\n\u{1b}[2J".into()),
        4 => Err(" ".into()),
        5 => Err("池".repeat(10_000)),
        _ => Ok(()),
    });
    let pool = pool.build().unwrap();
    let words = |size| {
        pool.update(|it| it.max_size = size)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(words(2), "validate panicked: on purpose");
    assert_eq!(words(3), r#"a "b"\n\u{1b}[2J"#);
    assert_eq!(words(4), "validate refused these settings");
    assert_eq!(words(5), "池".repeat(500) + "...");
    pool.update(|it| it.max_size = 6).unwrap();
}

#[test]
fn two_updates_that_pass_alone_are_not_applied_together() {
    let (gate, this) = (Gate::default(), Arc::new(OnceLock::<Pool>::new()));
    let (held, own) = (gate.clone(), Arc::downgrade(&this));
    let pool = sized(1, 2, 4).validate(move |it| {
        if let Some(pool) = own.upgrade().as_deref().and_then(OnceLock::get) {
            assert_eq!((pool.settings().max_size, pool.stats().limit), (2, 2));
        }
        if it.max_size == 8 {
            held.pass();
        }
        match (it.core_size, it.max_size) {
            (2, 8) => Err("not both".into()),
            _ => Ok(()),
        }
    });
    let pool = this.get_or_init(|| pool.build().unwrap());
    thread::scope(|threads| {
        let slow = threads.spawn(|| pool.update(|it| it.max_size = 8));
        gate.await_arrivals(1);
        on_worker(pool, |pool| pool.update(|it| it.core_size = 2)).unwrap();
        gate.open();
        assert_eq!(slow.join().unwrap().unwrap_err().to_string(), "not both");
    });
    assert_eq!(pool.settings().max_size, 2);
}

#[test]
fn a_rule_that_always_changes_its_own_pool_is_refused_and_overflows_no_stack() {
    let own = Arc::new(OnceLock::<Pool>::new());
    let pool = Arc::clone(&own);
    let rule = move |_: &livepool::Settings| match pool.get() {
        Some(pool) => pool
            .update(|it| it.max_size += 1)
            .map(drop)
            .map_err(|it| it.to_string()),
        None => Ok(()),
    };
    let pool = own.get_or_init(|| sized(1, 1, 1).validate(rule).build().unwrap());
    let refusal = pool.update(|it| it.max_size = 9).unwrap_err().to_string();
    assert_eq!(refusal, "validate keeps making changes of its own");
}
