//! Evaluates the rules on a snapshot. Nothing here reads a clock or a pool, or sends anything.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::changes::Changes;
use super::check::Check;
use super::incident::{Incident, Notice, Timing};
use super::measure::{Measurement, Meter, Subject};
use super::words::Translated;
use super::{Alert, AlertStatus};
use crate::config::alerts::{AlertRule, EffectiveOptions, Language};
use crate::registry::{ChangeRecord, PoolView, Snapshot, Stage, Totals, Tracked};
use crate::stats::Detail;
use crate::sync::Nanos;

pub(super) struct Evaluator {
    pools: BTreeMap<String, PoolRules>,
    source: RuleState,
    changes: Changes,
    checked_at: Nanos,
    is_closed: bool,
}

struct PoolRules {
    tracked: Arc<Tracked>,
    states: Vec<RuleState>,
}

/// The state of one rule, for one pool or for the source.
struct RuleState {
    rule: AlertRule,
    meter: Meter,
    incident: Incident,
    /// The alert that describes the trouble while the rule fires, even if it was never sent.
    firing: Option<Arc<Alert>>,
    /// The last firing alert that was sent. The recovery goes to the same channels.
    announced: Option<Arc<Alert>>,
}

impl Default for Evaluator {
    fn default() -> Self {
        Self {
            pools: BTreeMap::new(),
            source: RuleState::new(AlertRule::SourceFailing, &Totals::default()),
            changes: Changes::default(),
            checked_at: 0,
            is_closed: false,
        }
    }
}

impl Evaluator {
    /// Returns the alerts that are due, the gravest first. `history` gives the changes after a number.
    pub(super) fn check(
        &mut self,
        check: &Check<'_>,
        history: impl FnOnce(u64) -> Vec<ChangeRecord>,
    ) -> Vec<Arc<Alert>> {
        // The alerts of a pool that has left come first, since a new pool may have its name.
        let (mut departures, mut alerts) = (Vec::new(), Vec::new());
        self.checked_at = check.snapshot.at;
        // Routine checks end at a shutdown, or they would report a stopped service as recovered.
        self.is_closed |= check.stage != Stage::Routine;
        if self.is_closed && check.stage == Stage::Routine {
            return alerts;
        }
        self.pools.retain(|name, pool_rules| {
            let stays =
                (check.pool(name)).is_some_and(|it| Arc::ptr_eq(&it.tracked, &pool_rules.tracked));
            let states = pool_rules.states.iter_mut().filter(|_| !stays);
            departures.extend(states.filter_map(|state| state.leave(check, name)));
            stays
        });
        for pool in &check.snapshot.pools {
            let name = &pool.tracked.name;
            let pool_rules =
                (self.pools.entry(name.clone())).or_insert_with(|| PoolRules::new(pool));
            for state in &mut pool_rules.states {
                alerts.extend(state.check(check, Subject::Pool(pool)));
                // A pool that is shutting down refuses tasks, and that is no trouble.
                state.meter.ignores_events |=
                    check.stage != Stage::Routine && state.rule == AlertRule::Rejected;
            }
        }
        alerts.extend((self.source).check(check, Subject::Source(&check.snapshot.health)));
        alerts.extend(self.changes.check(check, history).into_iter().map(Arc::new));
        alerts.sort_by_key(|it| (it.status, it.rule));
        [departures, alerts].concat()
    }

    /// Whether the snapshot is older than the last one, as one from a shutdown's thread may be.
    pub(super) fn is_stale(&self, snapshot: &Snapshot) -> bool {
        snapshot.at < self.checked_at
    }

    pub(super) fn firing(&self) -> Vec<Arc<Alert>> {
        let states = self.pools.values().flat_map(|it| &it.states);
        let firing = states.chain([&self.source]).map(|it| it.firing.clone());
        firing.flatten().collect()
    }
}

impl PoolRules {
    fn new(pool: &PoolView) -> Self {
        let start = pool.tracked.at_joining();
        let rules = AlertRule::ALL.into_iter();
        let rules = rules.filter(|it| !matches!(it, AlertRule::SourceFailing | AlertRule::Changed));
        Self {
            tracked: Arc::clone(&pool.tracked),
            states: rules.map(|rule| RuleState::new(rule, &start)).collect(),
        }
    }
}

impl RuleState {
    fn new(rule: AlertRule, start: &Totals) -> Self {
        Self {
            rule,
            meter: Meter::new(rule, start),
            incident: Incident::default(),
            firing: None,
            announced: None,
        }
    }

    fn check(&mut self, check: &Check<'_>, subject: Subject<'_>) -> Option<Arc<Alert>> {
        let (rule, now, is_last) = (self.rule, check.snapshot.at, check.stage != Stage::Routine);
        // A shutdown's check skips levels, since too little time has passed to measure one.
        if is_last && !rule.counts_events() && rule != AlertRule::Failing {
            return None;
        }
        // Figures that are unknown neither start trouble nor end it.
        if matches!(subject, Subject::Pool(pool) if pool.now.detail == Detail::Nothing) {
            return None;
        }
        let options = check.options(subject.name(), rule);
        let measure = match subject {
            Subject::Pool(pool) => self.meter.read(rule, options.as_ref(), &pool.now, now),
            Subject::Source(health) => self.meter.read_source(options.as_ref(), health, now),
        };
        let (Some(options), Some(measure)) = (options, measure) else {
            (self.incident, self.firing, self.announced) = Default::default();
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
        let mut notice = (self.incident).step(now, measure.is_breaching, measure.events, timing);
        if is_last {
            notice = notice.or_else(|| self.incident.flush(now));
        }
        let write = |notice| Arc::new(self.write(check, subject, &options, &measure, notice));
        let alert = notice.map(write);
        self.firing = match (self.incident.is_firing(), &alert, &self.firing) {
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
        options: &EffectiveOptions<'_>,
        measure: &Measurement,
        Notice { status, folded }: Notice,
    ) -> Alert {
        let (rule, mut tasks) = (self.rule, Vec::new());
        let summary = match self.incident.began() {
            Some(began) => {
                let is_about_ended = matches!(rule, AlertRule::Panicked | AlertRule::Failing);
                if let (Subject::Pool(pool), false) = (subject, is_about_ended) {
                    tasks.clone_from(&pool.now.longest);
                }
                let lasted = Duration::from_nanos(check.snapshot.at - began);
                Translated::by(|it| measure.trouble(rule, subject, options, lasted, it))
            }
            None => Translated::by(|it| measure.recovery(rule, subject, it)),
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
        let Notice { status, folded } = self.incident.end(check.snapshot.at)?;
        let options = check.options(Some(pool), self.rule)?;
        let summary = Translated::by(Language::pool_left);
        Some(Arc::new(self.addressed(Alert {
            status,
            folded,
            pool_summary: None,
            ..check.alert(self.rule, Some(pool), &options, summary)
        })))
    }
}

#[cfg(test)]
mod tests;
