//! The thread that looks at a registry's pools: each second for their history, and as often as the
//! alerts ask. Each reader measures from totals of its own, so none disturbs another.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::{Monitor, Stage};
use crate::sync::{Nanos, nanos, now};
use crate::task::contain;

const SAMPLE_EVERY: Nanos = 1_000_000_000;
/// A sample is taken this early if that lets it share a snapshot with a check.
const LEEWAY: Nanos = 20_000_000;

pub(super) fn start(monitor: &Arc<Monitor>) {
    let (thread, ours) = (thread::Builder::new(), Arc::clone(monitor));
    let spawned = thread
        .name("livepool-sample".into())
        .spawn(move || run(&ours));
    if let Err(error) = spawned {
        let failure = format!("there are no samples or alerts: cannot start a thread: {error}");
        monitor.failure.get_or_init(|| failure);
    }
}

fn run(monitor: &Monitor) {
    let (mut sampled, mut checked) = (now(), now());
    loop {
        let period = monitor.observer.as_ref().map(|it| it.period(monitor));
        let next_check = period.map_or(Nanos::MAX, |it| checked.saturating_add(nanos(it)));
        let next_sample = sampled + SAMPLE_EVERY;
        let due = next_check.min(next_sample);
        if !monitor.sleep_unless_rescheduled(Duration::from_nanos(due.saturating_sub(now()))) {
            return;
        }
        let began = now();
        let is_check = began >= next_check;
        let is_sample = began + if is_check { LEEWAY } else { 0 } >= next_sample;
        if !is_check && !is_sample {
            continue;
        }
        sampled = if is_sample { began } else { sampled };
        checked = if is_check { began } else { checked };
        // A snapshot may be the last to hold a rejection handler, and the observer may panic.
        contain(|| {
            let snapshot = monitor.snapshot();
            if is_sample {
                for pool in &snapshot.pools {
                    pool.tracked.record(&pool.now, snapshot.time);
                }
            }
            if let Some(observer) = monitor.observer.as_ref().filter(|_| is_check) {
                // Rules go by the snapshot's clock, and expect checks to be at least a period
                // apart.
                checked = snapshot.at;
                observer.observe(monitor, &snapshot, Stage::Routine);
            }
        });
    }
}
