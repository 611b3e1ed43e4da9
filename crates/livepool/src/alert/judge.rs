//! Evaluates the rules on a snapshot. Nothing here reads a clock or a pool, or sends anything.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::changes::Changes;
use super::episode::{Episode, Notice, Timing};
use super::measure::{Gauge, Measure, Subject};
use super::message::{Scene, Sender};
use super::{Alert, AlertStatus};
use crate::config::AlertSettings;
use crate::config::alerts::{AlertRule, Policies, Resolved};
use crate::registry::{ChangeRecord, PoolView, Snapshot, Stage, Totals, Tracked};
use crate::sync::Nanos;

/// The inputs of one evaluation: a snapshot, and the settings of the rules.
pub(super) struct Check<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) stage: Stage,
    pub(super) code: &'a AlertSettings,
    pub(super) document: &'a AlertSettings,
    pub(super) period: Duration,
    pub(super) sender: &'a Sender,
}

pub(super) struct Judge {
    pools: BTreeMap<String, Watched>,
    source: Watch,
    changes: Changes,
    checked_at: Nanos,
    is_closed: bool,
}

struct Watched {
    tracked: Arc<Tracked>,
    watches: Vec<Watch>,
}

/// The state of one rule, for one pool or for the source.
struct Watch {
    rule: AlertRule,
    gauge: Gauge,
    episode: Episode,
    /// The alert that describes the trouble while the rule fires, even if it was never sent.
    firing: Option<Arc<Alert>>,
    /// The last firing alert that was sent. The recovery goes to the same channels.
    announced: Option<Arc<Alert>>,
}

impl<'a> Check<'a> {
    pub(super) fn options(&self, pool: Option<&str>, rule: AlertRule) -> Option<Resolved<'a>> {
        Policies::of(pool, self.code, self.document).resolve(rule, self.period)
    }

    pub(super) fn pool(&self, name: &str) -> Option<&'a PoolView> {
        let pools = &self.snapshot.pools;
        let found = pools.binary_search_by(|it| it.tracked.name.as_str().cmp(name));
        Some(&pools[found.ok()?])
    }

    pub(super) fn alert(
        &self,
        rule: AlertRule,
        pool: Option<&str>,
        options: &Resolved<'_>,
        summary: String,
    ) -> Alert {
        Alert {
            pool: pool.map(String::from),
            scene: pool.and_then(|name| self.pool(name)).map(Scene::of),
            send_to: options.send_to.map(Vec::from),
            mention: options.mention.map(Vec::from),
            ..Alert::new(rule, self.sender, self.snapshot.time, summary)
        }
    }
}

impl Default for Judge {
    fn default() -> Self {
        Self {
            pools: BTreeMap::new(),
            source: Watch::new(AlertRule::SourceFailing, &Totals::default()),
            changes: Changes::default(),
            checked_at: 0,
            is_closed: false,
        }
    }
}

impl Judge {
    /// Returns the alerts that are due, the gravest first. `history` gives the changes after a number.
    pub(super) fn check(
        &mut self,
        check: &Check<'_>,
        history: impl FnOnce(u64) -> Vec<ChangeRecord>,
    ) -> Vec<Arc<Alert>> {
        // The alerts of a pool that has left come first, since a new pool may have its name.
        let (mut farewells, mut alerts) = (Vec::new(), Vec::new());
        self.checked_at = check.snapshot.at;
        // Routine checks end at a shutdown, or they would report a stopped service as recovered.
        self.is_closed |= check.stage != Stage::Routine;
        if self.is_closed && check.stage == Stage::Routine {
            return alerts;
        }
        self.pools.retain(|name, watched| {
            let stays =
                (check.pool(name)).is_some_and(|it| Arc::ptr_eq(&it.tracked, &watched.tracked));
            let watches = watched.watches.iter_mut().filter(|_| !stays);
            farewells.extend(watches.filter_map(|watch| watch.leave(check, name)));
            stays
        });
        for pool in &check.snapshot.pools {
            let name = &pool.tracked.name;
            let watched = (self.pools.entry(name.clone())).or_insert_with(|| Watched::new(pool));
            for watch in &mut watched.watches {
                alerts.extend(watch.check(check, Subject::Pool(pool)));
                // A pool that is shutting down refuses tasks, and that is no trouble.
                watch.gauge.is_deaf |=
                    check.stage != Stage::Routine && watch.rule == AlertRule::Rejected;
            }
        }
        alerts.extend((self.source).check(check, Subject::Source(&check.snapshot.health)));
        alerts.extend(self.changes.check(check, history).into_iter().map(Arc::new));
        alerts.sort_by_key(|it| (it.status, it.rule));
        [farewells, alerts].concat()
    }

    /// Whether the snapshot is older than the last one, as one from a shutdown's thread may be.
    pub(super) fn is_past(&self, snapshot: &Snapshot) -> bool {
        snapshot.at < self.checked_at
    }

    pub(super) fn firing(&self) -> Vec<Arc<Alert>> {
        let watches = self.pools.values().flat_map(|it| &it.watches);
        let firing = watches.chain([&self.source]).map(|it| it.firing.clone());
        firing.flatten().collect()
    }
}

impl Watched {
    fn new(pool: &PoolView) -> Self {
        let start = pool.tracked.at_joining();
        let rules = AlertRule::ALL.into_iter();
        let rules = rules.filter(|it| !matches!(it, AlertRule::SourceFailing | AlertRule::Changed));
        Self {
            tracked: Arc::clone(&pool.tracked),
            watches: rules.map(|rule| Watch::new(rule, &start)).collect(),
        }
    }
}

impl Watch {
    fn new(rule: AlertRule, start: &Totals) -> Self {
        Self {
            rule,
            gauge: Gauge::new(rule, start),
            episode: Episode::default(),
            firing: None,
            announced: None,
        }
    }

    fn check(&mut self, check: &Check<'_>, subject: Subject<'_>) -> Option<Arc<Alert>> {
        let (rule, now, is_last) = (self.rule, check.snapshot.at, check.stage != Stage::Routine);
        // A shutdown's check skips levels, since too little time has passed to measure one.
        if is_last && !rule.counts_events() {
            return None;
        }
        let options = check.options(subject.name(), rule);
        let measure = match subject {
            Subject::Pool(pool) => self.gauge.read(rule, options.as_ref(), &pool.now, now),
            Subject::Source(health) => self.gauge.read_source(options.as_ref(), health, now),
        };
        let (Some(options), Some(measure)) = (options, measure) else {
            (self.episode, self.firing, self.announced) = Default::default();
            return None;
        };

        let is_timed = matches!(rule, AlertRule::Stalled | AlertRule::SourceFailing);
        let timing = Timing {
            lasting: if is_timed {
                Duration::ZERO
            } else {
                options.lasting
            },
            resolve_after: if is_last {
                Duration::MAX
            } else {
                options.resolve_after
            },
            quiet: options.quiet,
        };
        let mut notice = (self.episode).step(now, measure.is_wrong, measure.events, timing);
        if is_last {
            notice = notice.or_else(|| self.episode.flush(now));
        }
        let write = |notice| Arc::new(self.write(check, subject, &options, &measure, notice));
        let alert = notice.map(write);
        self.firing = match (self.episode.is_firing(), &alert, &self.firing) {
            (false, ..) => None,
            (true, Some(latest), _) | (true, None, Some(latest)) => Some(Arc::clone(latest)),
            (true, None, None) => Some(write(Notice {
                status: AlertStatus::Firing,
                folded: 0,
            })),
        };
        if let Some(alert) = &alert {
            self.announced = alert.is_trouble().then(|| Arc::clone(alert));
        }
        alert
    }

    fn write(
        &self,
        check: &Check<'_>,
        subject: Subject<'_>,
        options: &Resolved<'_>,
        measure: &Measure,
        Notice { status, folded }: Notice,
    ) -> Alert {
        let (rule, mut tasks) = (self.rule, Vec::new());
        let summary = match self.episode.began() {
            Some(began) => {
                if let (Subject::Pool(pool), false) = (subject, rule == AlertRule::Panicked) {
                    tasks.clone_from(&pool.now.longest);
                }
                let lasted = Duration::from_nanos(check.snapshot.at - began);
                measure.trouble(rule, subject, options, lasted)
            }
            None => measure.recovery(rule),
        };
        // A rule with no threshold resolves while old events are still in the window.
        let has_stopped =
            status == AlertStatus::Resolved && rule.counts_events() && options.count == 0;
        self.addressed(Alert {
            status,
            value: if has_stopped { 0.0 } else { measure.value },
            threshold: measure.threshold,
            folded,
            tasks,
            ..check.alert(rule, subject.name(), options, summary)
        })
    }

    fn addressed(&self, mut alert: Alert) -> Alert {
        if let Some(announced) = self.announced.as_ref().filter(|_| !alert.is_trouble()) {
            alert.send_to.clone_from(&announced.send_to);
        }
        alert
    }

    fn leave(&mut self, check: &Check<'_>, pool: &str) -> Option<Arc<Alert>> {
        let Notice { status, folded } = self.episode.end(check.snapshot.at)?;
        let options = check.options(Some(pool), self.rule)?;
        let summary = "The pool has left the registry.".into();
        Some(Arc::new(self.addressed(Alert {
            status,
            folded,
            scene: None,
            ..check.alert(self.rule, Some(pool), &options, summary)
        })))
    }
}

#[cfg(test)]
mod tests;
