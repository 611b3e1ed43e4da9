//! An instance's reports to the fleet console, from a thread that nothing else waits for.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use livepool_messages::report::{
    DOCUMENT_FORMAT, IntervalCounts, Leaving, MAX_POOLS, PoolReport, Posted, Report, Sequence,
    Times,
};

use super::intervals::Intervals;
use super::{claim, messages};
use crate::config::{kind_json, settings_json, task_json};
use crate::registry::{Monitor, PoolView, Totals};
use crate::source::Uplink;
use crate::stats::{Histogram, RunningTask, Stats};
use crate::task::contain;
use crate::text::printable;

/// An instance reports this often until the console gives it a period.
const DEFAULT_PERIOD: Duration = Duration::from_secs(5);
/// The console's period is clamped to this range of seconds.
const PERIODS: (f64, f64) = (0.05, 300.0);
/// A new document is reported at once, but rates over less than this would be noise.
const MIN_INTERVAL: Duration = Duration::from_millis(500);
const MAX_TASK_NAME_CHARS: usize = 200;

struct Reporter {
    uplink: Uplink,
    /// True if the instance takes its document from this console.
    follows: bool,
    /// True if this console divides the pools' budgets.
    divides: bool,
    /// True if the last report claimed a share of some budget.
    has_claims: bool,
    /// These begin at the last report that the console confirmed, which `sequence` numbers.
    intervals: Intervals,
    sequence: Sequence,
    /// The digest of the document that was in force at the last report.
    digest: Option<String>,
    /// False if the document has changed since the intervals began.
    is_settled: bool,
    period: Duration,
}

pub(crate) fn start(
    monitor: &Arc<Monitor>,
    uplink: Uplink,
    follows: bool,
    divides: bool,
) -> io::Result<()> {
    let mut reporter = Reporter {
        uplink,
        follows,
        divides,
        has_claims: false,
        intervals: Intervals::default(),
        sequence: Sequence {
            run: fastrand::u32(..),
            number: 0,
            since: 0,
        },
        digest: None,
        is_settled: true,
        period: DEFAULT_PERIOD,
    };
    let (monitor, handle) = (Arc::clone(monitor), monitor.reporting.add_reporter());
    let run = move || {
        loop {
            let news = monitor.reporting.news();
            contain(|| handle.note(reporter.report(&monitor).err()));
            // The period is cut by up to a tenth, so that instances which started together drift apart.
            let period = reporter.period.mul_f64(1.0 - fastrand::f64() / 10.0);
            let least = period.min(MIN_INTERVAL);
            if !handle.sleep(least, None) || !handle.sleep(period - least, Some(news)) {
                break;
            }
        }
        // The console gives the shares of an instance that has left away at once, so they must be unused.
        if handle.last_report_arrived() && (handle.has_drained() || !reporter.has_claims) {
            let (leaving, run) = (true, Some(reporter.sequence.run));
            let _ = reporter
                .uplink
                .send(&Posted::Leaving(Leaving { leaving, run }));
        }
    };
    let thread = thread::Builder::new().name("livepool-report".into());
    thread.spawn(run).map(drop)
}

impl Reporter {
    fn report(&mut self, monitor: &Monitor) -> Result<(), String> {
        let (snapshot, mut firing) = (monitor.snapshot(), messages::firing_by_pool(monitor));
        let pools = &snapshot.pools[..snapshot.pools.len().min(MAX_POOLS)];
        let mut next_intervals = self.intervals.clone();
        let reports = next_intervals.advance(pools).into_iter().zip(pools);
        let reports = reports.map(|(before, pool)| {
            let firing = firing.remove(&pool.tracked.name).unwrap_or_default();
            let report = pool_report(pool, &before, &firing);
            let claim = self.divides.then(|| claim::claim(pool, &report.interval));
            PoolReport {
                claim: claim.flatten(),
                ..report
            }
        });
        let health = &snapshot.health;
        let digest = health.digest.clone().filter(|_| self.follows);
        self.is_settled &= digest == self.digest;
        self.sequence.number += 1;
        let report = Report {
            livepool: env!("CARGO_PKG_VERSION").into(),
            follows: self.follows,
            source: monitor.source.clone(),
            digest: digest.clone(),
            settled: self.is_settled,
            error: health.error.as_ref().map(ToString::to_string),
            refused: health.refused.clone(),
            pools: reports.collect(),
            more_pools: (snapshot.pools.len() - pools.len()) as u64,
            reads: DOCUMENT_FORMAT,
            sequence: Some(self.sequence),
        };
        self.digest = digest;
        self.has_claims = report.pools.iter().any(|it| it.claim.is_some());
        let answer = self.uplink.send(&Posted::Report(report));
        #[cfg(feature = "alerts")]
        crate::alert::Alerter::of(monitor).relay_through(
            &self.uplink,
            matches!(&answer, Ok(Some(it)) if it.takes_alerts),
        );
        let answer = answer.map_err(|error| {
            printable(&format!("cannot report to {}: {error}", self.uplink.name))
        })?;
        (self.intervals, self.is_settled) = (next_intervals, true);
        self.sequence.since = self.sequence.number;
        let Some(answer) = answer else {
            return Ok(());
        };
        let seconds = answer.report_every_seconds.clamp(PERIODS.0, PERIODS.1);
        self.period = Duration::from_secs_f64(seconds);
        for PoolView { tracked, .. } in pools {
            if let Some(share) = answer.shares.get(&tracked.name) {
                contain(|| {
                    tracked
                        .probe
                        .grant((*share).try_into().unwrap_or(usize::MAX))
                });
            }
        }
        Ok(())
    }
}

fn pool_report(pool: &PoolView, before: &Totals, firing: &[&str]) -> PoolReport {
    let (now, old) = (&pool.now, &before.stats);
    let added = |count: fn(&Stats) -> u64| count(&now.stats).saturating_sub(count(old));
    let times = |of: fn(&Stats) -> &Histogram| {
        let added = of(&now.stats).since(of(old));
        Times {
            sum: added.sum().as_secs_f64(),
            buckets: added.buckets().to_vec(),
        }
    };
    let task = |task: &RunningTask| {
        let mut task = task.clone();
        task.name = task
            .name
            .map(|it| it.chars().take(MAX_TASK_NAME_CHARS).collect());
        task_json(&task)
    };
    PoolReport {
        name: pool.tracked.name.clone(),
        kind: kind_json(now.settings.kind()),
        settings: settings_json(&now.settings),
        has_fixed_size: (pool.tracked.probe.describe()).is_some_and(|it| it.layers.has_fixed_size),
        warnings: pool.tracked.probe.warnings(),
        stats: messages::stats(pool),
        health: messages::health(pool, firing),
        firing: firing.iter().copied().map(String::from).collect(),
        running: now.longest.iter().map(task).collect(),
        interval: IntervalCounts {
            seconds: now.at.saturating_sub(before.at) as f64 / 1e9,
            busy_threads: messages::rounded(now.mean_use_since(before.at, before.busy)),
            reachable_threads: now.reachable_size() as u64,
            submitted: added(|it| it.submitted),
            completed: added(|it| it.completed),
            failed: Some(added(|it| it.failed)),
            panicked: added(|it| it.panicked),
            rejected: added(|it| it.rejected),
            expired: added(|it| it.expired),
            run_timeouts: added(|it| it.run_timeouts),
            wait: times(|it| &it.wait_time),
            run: times(|it| &it.run_time),
        },
        claim: None,
    }
}
