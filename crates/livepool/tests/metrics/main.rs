//! Each exporter, through the public API.

#![cfg(feature = "config")]
#![cfg_attr(
    not(feature = "full"),
    allow(
        dead_code,
        unused_imports,
        unused_macros,
        reason = "each feature's tests use a part"
    )
)]

#[path = "../support/file.rs"]
mod file;
#[path = "../support/process.rs"]
mod process;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/web.rs"]
mod web;

#[cfg(any(feature = "metrics", feature = "opentelemetry"))]
mod bridges;
mod json_lines;
#[cfg(all(feature = "alerts", feature = "prometheus"))]
mod real_prometheus;
#[cfg(feature = "prometheus")]
mod text;

use std::collections::BTreeMap;

use livepool::{Pool, Registry, Rejection};
use support::*;

/// Each series, as the text spells it, and its value.
#[cfg(feature = "prometheus")]
fn scrape(registry: &Registry) -> BTreeMap<String, f64> {
    parse(&registry.prometheus_text())
}

#[cfg(feature = "prometheus")]
fn parse(text: &str) -> BTreeMap<String, f64> {
    let lines = text
        .split_terminator('\n')
        .filter(|line| !line.starts_with('#'));
    let pairs = lines.map(|line| line.rsplit_once(' ').unwrap());
    pairs
        .map(|(series, value)| (series.into(), value.parse().unwrap()))
        .collect()
}

/// A pool `test` that has ended, after a different number of tasks with each outcome: 7 completed,
/// of which 1 panicked, and 2 refused, 3 run by the caller, 4 discarded, 5 cancelled and 6 expired.
fn with_every_outcome(registry: &Registry) -> Pool {
    let pool = registry.pool(sized(1, 1, 6)).unwrap();
    let gate = occupy(&pool, 1);
    (0..5).for_each(|_| assert!(pool.submit(|| ()).unwrap().cancel()));
    (0..6).for_each(|_| pool.execute(|| ()).unwrap());
    for (policy, tasks) in [
        (Rejection::Abort, 2),
        (Rejection::CallerRuns, 3),
        (Rejection::Discard, 4),
    ] {
        pool.update(|it| it.rejection = policy).unwrap();
        (0..tasks).for_each(|_| drop(pool.execute(|| ())));
    }
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    becomes(6, || pool.stats().expired);
    pool.update(|it| it.queue_timeout = None).unwrap();
    gate.open();
    outcome(pool.submit(panic_quietly).unwrap()).unwrap_err();
    (0..5).for_each(|_| outcome(pool.submit(|| ()).unwrap()).unwrap());
    finish(&pool);
    pool
}
