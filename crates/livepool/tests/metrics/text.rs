//! Prometheus's text.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use livepool::{Capacity, Limit, Pool, Registry};

use crate::file::File;
use crate::support::*;
use crate::{scrape, with_every_outcome};

#[test]
fn every_metric_is_there_from_the_start_and_is_in_the_manual() {
    let file =
        File::new("[pools.a]\ncore_size = 2\nmax_size = 3\n[alerts.channels.ops]\nkind = 'log'");
    let registry = file.open();
    registry.limit(Limit::builder("b")).unwrap();
    // An automatic pool has one more, once it has decided something.
    let auto = registry
        .pool(sized(1, 9, 9).growth(livepool::Growth::Auto))
        .unwrap();
    let gate = occupy(&auto, 9);
    gate.open();
    eventually(|| auto.stats().last_move.is_some());
    let names = |text: &str, before: &str, after: char| -> BTreeSet<String> {
        let starts = text.split(before).skip(1);
        starts
            .map(|it| it.split(after).next().unwrap().into())
            .collect()
    };
    let manual = include_str!("../../../../docs/metrics.md");
    let exported = names(&registry.prometheus_text(), "# TYPE livepool_", ' ');
    let mut described = names(manual, "`livepool_", '`');
    described.retain(|it| cfg!(feature = "alerts") || !it.contains("alert"));
    assert_eq!(exported, described);

    let series = scrape(&registry);
    for (name, value) in [
        ("livepool_core_threads{pool=\"a\"}", 2.0),
        ("livepool_max_threads{pool=\"a\"}", 3.0),
        ("livepool_queue_capacity{pool=\"a\"}", 1024.0),
        ("livepool_max_waiting_submitters{pool=\"a\"}", f64::INFINITY),
        ("livepool_run_timeout_seconds{pool=\"a\"}", f64::INFINITY),
        (
            "livepool_task_run_seconds_bucket{pool=\"a\",le=\"+Inf\"}",
            0.0,
        ),
        #[cfg(feature = "alerts")]
        (
            "livepool_alerts_total{channel=\"ops\",outcome=\"dropped\"}",
            0.0,
        ),
    ] {
        assert_eq!(series[name], value, "{name}");
    }
}

#[test]
fn outcomes_add_up_and_gauges_end_at_zero() {
    let registry = Registry::new();
    with_every_outcome(&registry);
    let series = scrape(&registry);
    let tasks = |it| series[&format!("livepool_tasks_total{{pool=\"test\",outcome=\"{it}\"}}")];
    let outcomes = [
        "refused",
        "caller_ran",
        "discarded",
        "cancelled",
        "expired",
        "completed",
    ];
    assert_eq!(outcomes.map(tasks), [2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let value = |name| series[&format!("livepool_{name}{{pool=\"test\"}}")];
    let counters = [
        "submitted_tasks_total",
        "panicked_tasks_total",
        "task_wait_seconds_count",
    ];
    assert_eq!(counters.map(value), [27.0, 1.0, 7.0]);
    let gauges = [
        "threads",
        "active_threads",
        "queued_tasks",
        "longest_running_task_seconds",
    ];
    assert_eq!(gauges.map(value), [0.0; 4]);
    assert_eq!(value("lifetime_peak_threads"), 1.0);
}

#[test]
fn a_task_lands_in_the_bucket_of_its_time() {
    let registry = Registry::new();
    let (pool, began) = (registry.pool(sized(1, 1, 1)).unwrap(), Instant::now());
    let gate = occupy(&pool, 1);
    let longest = "livepool_longest_running_task_seconds{pool=\"test\"}";
    eventually(|| scrape(&registry)[longest] > 0.04);
    gate.open();
    finish(&pool);

    let (series, at_most) = (scrape(&registry), began.elapsed().as_secs_f64());
    let took = series["livepool_task_run_seconds_sum{pool=\"test\"}"];
    assert!((0.04..at_most + 1e-5).contains(&took), "{took}");
    let buckets = series.iter().filter_map(|(name, count)| {
        let bound = name.strip_prefix("livepool_task_run_seconds_bucket{pool=\"test\",le=\"")?;
        Some((
            bound.trim_end_matches("\"}").parse::<f64>().unwrap(),
            *count,
        ))
    });
    let buckets = Vec::from_iter(buckets);
    assert_eq!(buckets.len(), 25);
    // The sum is rounded up to a microsecond.
    for (bound, count) in buckets
        .into_iter()
        .filter(|(bound, _)| (took - bound).abs() > 2e-6)
    {
        assert_eq!(count, f64::from(took < bound), "{took} against {bound}");
    }
}

#[test]
fn a_name_stays_inside_its_label() {
    let registry = Registry::new();
    let pool = Pool::builder("订单\"} 1\nfake{a=\"\\").queue_capacity(Capacity::Unbounded);
    registry
        .pool(pool.keep_alive(Duration::from_millis(1500)))
        .unwrap();
    let series = scrape(&registry);
    assert_eq!(
        series[r#"livepool_keep_alive_seconds{pool="订单\"} 1\nfake{a=\"\\"}"#],
        1.5
    );
    assert!(series.keys().all(|name| name.starts_with("livepool_")));
}

#[test]
fn the_health_of_the_source_shows() {
    let file = File::new("[pools.a]");
    let registry = file.open();
    let health = || {
        let (series, path) = (scrape(&registry), file.path.display());
        ["healthy", "failures_total"]
            .map(|it| series[&format!("livepool_source_{it}{{source=\"{path}\"}}")])
    };
    assert_eq!(health(), [1.0, 0.0]);
    file.publish_invalid(&registry, "[pools.a]\nmax_size = 0");
    assert_eq!(health(), [0.0, 1.0]);
    file.replace("[pools.a]");
    becomes([1.0, 1.0], health);
}
