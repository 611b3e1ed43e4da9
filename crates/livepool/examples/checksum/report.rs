//! What goes to standard error.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use livepool::{Histogram, Pool, Registry};

use crate::digest::Pools;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const LOOKS_BETWEEN_PROGRESS_LINES: u64 = 10;

#[derive(Default)]
pub struct Progress {
    files: AtomicU64,
    failures: AtomicU64,
}

impl Progress {
    pub fn succeed(&self) {
        self.files.fetch_add(1, Relaxed);
    }

    pub fn fail(&self, path: &Path, error: &io::Error) {
        self.failures.fetch_add(1, Relaxed);
        eprintln!("checksum: {path:?}: {error}");
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(Relaxed)
    }

    fn summary(&self, pools: &Pools) -> String {
        let (files, mebibytes) = (self.files.load(Relaxed), pools.bytes_read() >> 20);
        format!("{files} files, {mebibytes} MiB, {} failed", self.failures())
    }
}

/// Prints progress, changes, refused edits and warnings, until `finished` is disconnected.
pub fn follow(registry: &Registry, pools: &Pools, progress: &Progress, finished: Receiver<()>) {
    let (mut last_change, mut last_notices) = (0, Vec::new());
    for look in 1.. {
        let is_last = finished.recv_timeout(LOOK_EVERY) != Err(RecvTimeoutError::Timeout);
        for record in registry.history() {
            if record.number > last_change {
                eprintln!("changed {}: {}", record.pool.escape_debug(), record.change);
                last_change = record.number;
            }
        }
        let refusal = registry.last_error().map(|it| format!("refused {it}"));
        let warnings = registry
            .warnings()
            .into_iter()
            .map(|it| format!("warning: {it}"));
        let notices: Vec<_> = warnings.chain(refusal).collect();
        for notice in notices.iter().filter(|it| !last_notices.contains(*it)) {
            eprintln!("{notice}");
        }
        last_notices = notices;
        if is_last {
            return;
        } else if look % LOOKS_BETWEEN_PROGRESS_LINES == 0 {
            let loads: String = registry.pools().iter().map(load).collect();
            eprintln!("{}{loads}", progress.summary(pools));
        }
    }
}

fn load(pool: &Pool) -> String {
    let (name, stats) = (pool.name().escape_debug(), pool.stats());
    let (active, threads, queued) = (stats.active, stats.threads, stats.queued);
    let waiting = stats.waiting;
    format!(" | {name}: {active} of {threads} threads busy, {queued} queued, {waiting} waiting")
}

pub fn conclude(registry: &Registry, pools: &Pools, progress: &Progress) {
    eprintln!("{}\n", progress.summary(pools));
    eprintln!(
        "pool       core   max  peak  completed  rejected   wait p50   wait p99    run p50    run p99"
    );
    let times = |histogram: &Histogram| {
        let [p50, p99] = [0.5, 0.99].map(|it| histogram.quantile(it).unwrap_or_default());
        format!("{p50:>10.1?} {p99:>10.1?}")
    };
    for pool in registry.pools() {
        let (settings, stats) = (pool.settings(), pool.stats());
        eprintln!(
            "{:9} {:5} {:5} {:5} {:10} {:9} {} {}",
            pool.name().escape_debug().to_string(),
            settings.core_size,
            settings.max_size,
            stats.peak_threads,
            stats.completed,
            stats.rejected,
            times(&stats.wait_time),
            times(&stats.run_time),
        );
    }
}
