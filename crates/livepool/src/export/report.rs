//! An instance's reports to the fleet console, from a thread that nothing else waits for.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use serde_json::{Value, json};

use super::intervals::Intervals;
use super::values;
use crate::config::{settings_json, task_json};
use crate::registry::{Monitor, PoolView, Totals};
use crate::source::{Uplink, printable};
use crate::stats::{Histogram, RunningTask, Stats};
use crate::task::contain;

/// Until the console says how often it wants them.
const USUAL_PERIOD: Duration = Duration::from_secs(5);
const PERIODS: (f64, f64) = (0.05, 300.0);
/// A new document is reported at once, but rates over less than this would be noise.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(500);
const MOST_POOLS: usize = 1000;
const LONGEST_TEXT: usize = 200;

struct Reporter {
    uplink: Uplink,
    /// Its document comes from this console.
    follows: bool,
    intervals: Intervals,
    /// Of the document that was in force at the last report.
    digest: Option<String>,
    period: Duration,
}

pub(crate) fn start(monitor: &Arc<Monitor>, uplink: Uplink, follows: bool) -> io::Result<()> {
    let mut reporter = Reporter {
        uplink,
        follows,
        intervals: Intervals::default(),
        digest: None,
        period: USUAL_PERIOD,
    };
    let (monitor, handle) = (Arc::clone(monitor), monitor.reporting.add_reporter());
    let run = move || {
        loop {
            let loads = monitor.reporting.loads();
            contain(|| handle.note(reporter.report(&monitor).err()));
            // Cut by up to a tenth, so that instances which started together drift apart.
            let period = reporter.period.mul_f64(1.0 - fastrand::f64() / 10.0);
            let least = period.min(SHORTEST_INTERVAL);
            if !handle.sleep(least, None) || !handle.sleep(period - least, Some(loads)) {
                break;
            }
        }
        if handle.last_report_arrived() {
            let _ = reporter.uplink.send(r#"{"leaving":true}"#);
        }
    };
    let thread = thread::Builder::new().name("livepool-report".into());
    thread.spawn(run).map(drop)
}

impl Reporter {
    fn report(&mut self, monitor: &Monitor) -> Result<(), String> {
        let (snapshot, mut firing) = (monitor.snapshot(), values::firing_by_pool(monitor));
        let pools = &snapshot.pools[..snapshot.pools.len().min(MOST_POOLS)];
        let views = self.intervals.advance(pools).into_iter().zip(pools);
        let views = views.map(|(before, pool)| {
            let firing = firing.remove(&pool.tracked.name).unwrap_or_default();
            view(pool, &before, &firing)
        });
        let health = &snapshot.health;
        let digest = health.digest.clone().filter(|_| self.follows);
        let report = json!({
            "livepool": env!("CARGO_PKG_VERSION"),
            "follows": self.follows,
            "source": monitor.source,
            "digest": digest,
            "settled": digest == self.digest,
            "error": health.error.as_ref().map(ToString::to_string),
            "refused": health.refused,
            "pools": Value::from_iter(views),
            "more_pools": snapshot.pools.len() - pools.len(),
        });
        self.digest = digest;
        let answer = self.uplink.send(&report.to_string()).map_err(|error| {
            printable(&format!("cannot report to {}: {error}", self.uplink.name))
        })?;
        if let Some(seconds) = answer["report_every_seconds"].as_f64() {
            self.period = Duration::from_secs_f64(seconds.clamp(PERIODS.0, PERIODS.1));
        }
        Ok(())
    }
}

fn view(pool: &PoolView, before: &Totals, firing: &[&str]) -> Value {
    let (now, old) = (&pool.now, &before.stats);
    let added = |count: fn(&Stats) -> u64| count(&now.stats).saturating_sub(count(old));
    let times = |of: fn(&Stats) -> &Histogram| {
        let added = of(&now.stats).since(of(old));
        json!({"sum": added.sum().as_secs_f64(), "buckets": added.buckets()})
    };
    let task = |task: &RunningTask| {
        let mut task = task.clone();
        task.name = task.name.map(|it| it.chars().take(LONGEST_TEXT).collect());
        task_json(&task)
    };
    json!({
        "name": pool.tracked.name,
        "settings": settings_json(&now.settings),
        "stats": values::stats(pool),
        "health": values::health(pool, firing),
        "running": Value::from_iter(now.longest.iter().map(task)),
        "interval": {
            "seconds": now.at.saturating_sub(before.at) as f64 / 1e9,
            "busy_threads": values::rounded(now.busy_threads_since(before.at, before.busy)),
            "reachable_threads": now.settings.reachable_size(),
            "submitted": added(|it| it.submitted),
            "completed": added(|it| it.completed),
            "rejected": added(|it| it.rejected),
            "expired": added(|it| it.expired),
            "run_timeouts": added(|it| it.run_timeouts),
            "wait": times(|it| &it.wait_time),
            "run": times(|it| &it.run_time),
        },
    })
}
