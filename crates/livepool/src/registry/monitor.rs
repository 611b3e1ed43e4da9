//! The facts about a registry that its readers share. It owns no pool, so a reader's thread may
//! hold it without keeping the registry alive.
//!
//! Its locks come after the registry's, and none is held while a pool is read.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use super::history::History;
use super::{Sample, Totals};
use crate::config::{AlertSettings, ConfigError, Document};
use crate::member::{Layered, Observation, Probe};
use crate::settings::Kind;
use crate::stats::Scheduling;
use crate::sync::{Condvar, Mutex, Nanos, now};

const SAMPLES_KEPT: usize = 300;
/// How many samples the recent peak looks back over.
const RECENT: usize = 60;

/// The alerts, as the registry sees them.
pub(crate) trait Observer: Any + Send + Sync {
    /// How often the observer wants a snapshot.
    fn period(&self, monitor: &Monitor) -> Duration;
    /// Returns false, and ignores the snapshot, if the observer has already seen a later one.
    fn observe(&self, monitor: &Monitor, snapshot: &Snapshot, stage: Stage) -> bool;
    /// Waits until the observer has sent what it has queued.
    fn flush(&self, timeout: Duration);
}

/// Why a snapshot was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Routine,
    /// The registry is about to shut its pools down.
    Closing,
    /// The pools have finished their tasks, or their time is nearly up.
    Drained,
}

pub(crate) struct Monitor {
    /// The name of the document's source, if there is one.
    pub(crate) source: Option<String>,
    pub(crate) history: Arc<History>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    #[cfg(feature = "console")]
    pub(crate) reporting: Arc<super::reporting::Reporting>,
    /// Why nothing is being sampled.
    pub(super) failure: OnceLock<String>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    pools: BTreeMap<String, Arc<Tracked>>,
    health: Health,
    alerts: Arc<AlertSettings>,
    /// The sampler's next wait ends at once.
    is_rescheduled: bool,
    is_closed: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Health {
    pub(crate) error: Option<ConfigError>,
    /// When the document in force was applied.
    pub(crate) loaded: Option<SystemTime>,
    /// Versions that were refused, and outages.
    pub(crate) failures: u64,
    /// The digest of the document in force.
    #[cfg(feature = "console")]
    pub(crate) digest: Option<String>,
    /// The digest of a later document that was refused.
    #[cfg(feature = "console")]
    pub(crate) refused: Option<String>,
}

/// A pool, for as long as it is in the registry.
pub(crate) struct Tracked {
    pub(crate) name: String,
    #[cfg_attr(not(any(feature = "admin", feature = "alerts")), allow(dead_code))]
    pub(crate) kind: Kind,
    /// The pool's totals when it joined, so that earlier work raises no alert. `None` if it had
    /// done nothing.
    before_joining: Option<Totals>,
    joined_at: Nanos,
    pub(crate) probe: Probe,
    past: Mutex<Past>,
}

#[derive(Default)]
struct Past {
    latest: Option<Totals>,
    scheduling: Scheduling,
    samples: VecDeque<Sample>,
}

/// Every pool, at about one moment.
pub(crate) struct Snapshot {
    pub(crate) at: Nanos,
    pub(crate) time: SystemTime,
    /// The pools, in order of name.
    pub(crate) pools: Vec<PoolView>,
    pub(crate) health: Health,
    /// The snapshot reflects every change up to the one with this number.
    #[cfg_attr(not(feature = "alerts"), allow(dead_code))]
    pub(crate) last_change: u64,
}

pub(crate) struct PoolView {
    pub(crate) tracked: Arc<Tracked>,
    pub(crate) now: Observation,
}

impl Monitor {
    pub(super) fn new(source: Option<String>, observer: Option<Arc<dyn Observer>>) -> Arc<Self> {
        Arc::new(Self {
            source,
            history: Arc::default(),
            observer,
            #[cfg(feature = "console")]
            reporting: Arc::default(),
            failure: OnceLock::new(),
            state: Mutex::default(),
            changed: Condvar::default(),
        })
    }

    pub(super) fn track(&self, member: &Arc<Layered>) {
        let (tracked, name) = (Arc::new(Tracked::new(member)), member.member.name());
        let replaced = self.state.lock().pools.insert(name.to_owned(), tracked);
        if replaced.is_some() {
            self.history.seal(name);
        }
    }

    pub(super) fn forget(&self, pool: &str) {
        self.state.lock().pools.remove(pool);
        self.history.seal(pool);
    }

    pub(super) fn note_load(&self, outcome: Result<&Document, &ConfigError>) {
        let health = &mut self.state.lock().health;
        health.error = outcome.err().cloned();
        match outcome {
            Ok(_) => health.loaded = Some(SystemTime::now()),
            Err(_) => health.failures += 1,
        }
        #[cfg(feature = "console")]
        if let Ok(document) = outcome {
            (health.digest, health.refused) = (document.digest.clone(), None);
            self.reporting.note_news();
        }
    }

    #[cfg(feature = "console")]
    pub(crate) fn note_refusal(&self, document: &str) {
        let digest = crate::config::digest(document);
        self.state.lock().health.refused = Some(digest);
        self.reporting.note_news();
    }

    pub(super) fn set_alerts(&self, alerts: &Arc<AlertSettings>) {
        self.state.lock().alerts = Arc::clone(alerts);
        self.reschedule();
    }

    /// Has the sampler work out afresh when it is next due.
    pub(crate) fn reschedule(&self) {
        self.state.lock().is_rescheduled = true;
        self.changed.notify_all();
    }

    pub(super) fn close(&self) {
        #[cfg(feature = "console")]
        self.reporting.end(Duration::ZERO, false);
        self.state.lock().is_closed = true;
        self.changed.notify_all();
    }

    /// The sampler sleeps with this. It returns false if the registry is gone.
    pub(super) fn sleep_unless_rescheduled(&self, time: Duration) -> bool {
        let is_over = |it: &mut State| it.is_closed || std::mem::take(&mut it.is_rescheduled);
        let state = (self.changed).wait_until(self.state.lock(), Some(time), is_over);
        !state.is_closed
    }

    /// Sleeps for `time`, or returns false as soon as the registry is gone.
    pub(crate) fn sleep(&self, time: Duration) -> bool {
        let state = (self.changed).wait_until(self.state.lock(), Some(time), |it| it.is_closed);
        !state.is_closed
    }

    #[cfg(feature = "opentelemetry")]
    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(crate) fn health(&self) -> Health {
        self.state.lock().health.clone()
    }

    /// What the document in force says about alerts.
    #[cfg(feature = "alerts")]
    pub(crate) fn alerts(&self) -> Arc<AlertSettings> {
        Arc::clone(&self.state.lock().alerts)
    }

    pub(crate) fn tracked(&self, pool: &str) -> Option<Arc<Tracked>> {
        self.state.lock().pools.get(pool).cloned()
    }

    #[cfg(feature = "admin")]
    pub(crate) fn names(&self) -> Vec<String> {
        self.state.lock().pools.keys().cloned().collect()
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let last_change = self.history.last_number();
        let state = self.state.lock();
        let (at, health) = (now(), state.health.clone());
        let pools = Vec::from_iter(state.pools.values().cloned());
        drop(state);
        Snapshot {
            at,
            time: SystemTime::now(),
            pools: pools.into_iter().filter_map(PoolView::of).collect(),
            health,
            last_change,
        }
    }

    pub(super) fn report(&self, stage: Stage) {
        if let Some(observer) = &self.observer {
            while !observer.observe(self, &self.snapshot(), stage) {}
        }
    }

    pub(super) fn flush(&self, timeout: Duration) {
        if let Some(observer) = &self.observer {
            observer.flush(timeout);
        }
    }
}

impl Tracked {
    pub(crate) fn new(layered: &Arc<Layered>) -> Self {
        let now = layered.observe();
        let totals = Totals::of(&now);
        Self {
            name: layered.member.name().to_owned(),
            kind: now.settings.kind(),
            joined_at: totals.at,
            before_joining: (totals.stats.submitted > 0 || totals.busy > 0.0).then_some(totals),
            probe: Probe::of(layered),
            past: Mutex::default(),
        }
    }

    /// Where a reader starts to measure from.
    pub(crate) fn at_joining(&self) -> Totals {
        self.before_joining.clone().unwrap_or_else(|| Totals {
            at: self.joined_at,
            ..Totals::default()
        })
    }

    pub(super) fn record(&self, pool: &Observation, time: SystemTime) {
        let scheduling = pool.has_work_due.then(|| self.probe.scheduling()).flatten();
        let mut past = self.past.lock();
        let lap = scheduling.map(|it| it.since(std::mem::replace(&mut past.scheduling, it)));
        let before = past.latest.replace(Totals::of(pool));
        let before = before.unwrap_or_else(|| self.at_joining());
        match past.samples.len() {
            0 => past.samples.reserve_exact(SAMPLES_KEPT),
            SAMPLES_KEPT => drop(past.samples.pop_front()),
            _ => {}
        }
        let mut sample = Sample::between(&before, pool, time);
        sample.cpu_share = lap
            .and_then(Scheduling::cpu_share)
            .map_or(f32::NAN, |it| it as f32);
        past.samples.push_back(sample);
    }

    /// Returns at most that many of the latest samples, oldest first.
    pub(crate) fn samples(&self, most: usize) -> Vec<Sample> {
        let samples = &self.past.lock().samples;
        samples
            .range(samples.len().saturating_sub(most)..)
            .copied()
            .collect()
    }
}

impl PoolView {
    /// `None` if the pool is gone.
    pub(crate) fn of(tracked: Arc<Tracked>) -> Option<Self> {
        let now = tracked.probe.observe()?;
        Some(Self { tracked, now })
    }

    /// The most threads that any sample of the last minute saw.
    pub(crate) fn recent_peak_threads(&self) -> usize {
        let recent = self.tracked.samples(RECENT);
        recent
            .iter()
            .map(Sample::threads)
            .fold(self.now.stats.threads, usize::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_past_is_bounded_and_the_recent_peak_forgets() {
        let pool = crate::pool::Pool::builder("a").build().unwrap();
        let mut view = PoolView {
            tracked: Arc::new(Tracked::new(pool.layered())),
            now: pool.layered().member.observe(),
        };
        for threads in (1..=1000).rev() {
            view.now.stats.threads = threads;
            view.tracked.record(&view.now, SystemTime::now());
        }
        assert_eq!(view.recent_peak_threads(), RECENT);
        let samples = &view.tracked.past.lock().samples;
        assert_eq!((samples.len(), samples.capacity()), (300, 300));
        assert_eq!(samples[0].threads(), 300);
    }
}
