//! What each rule measures, and the sentence that says so.

use std::time::Duration;

use livepool_messages::pool::in_bytes;

use super::incident::Window;
use super::message::brief;
use super::words::Noun;
use crate::config::alerts::{AlertRule, EffectiveOptions, FEWEST_FAILURES, Language};
use crate::member::Observation;
use crate::registry::{Health, PoolView, Totals};
use crate::settings::{Capacity, Kind};
use crate::stats::Stats;
use crate::sync::{Nanos, nanos};

pub(super) struct Measurement {
    pub(super) is_breaching: bool,
    /// The events since the last check. It is `None` for a rule that measures a level.
    pub(super) events: Option<u64>,
    pub(super) value: f64,
    pub(super) threshold: f64,
    /// For `failing`, how many tasks the value is a share of.
    out_of: u64,
}

/// Keeps one rule's counters of one pool from check to check. It is read while the rule is off too,
/// so that turning the rule on reports nothing old.
#[derive(Default)]
pub(super) struct Meter {
    at: Nanos,
    busy: f64,
    count: u64,
    /// The rule's `longer_than`, and how many tasks had waited that long at the last check.
    slow_starts: Option<(Duration, u64)>,
    window: Window,
    failed: u64,
    /// When the pool last made progress, or had nothing to do.
    healthy_at: Nanos,
    had_work_due: bool,
    is_unused: bool,
    /// True once a shutdown has begun, for a rule whose events are then expected.
    pub(super) ignores_events: bool,
}

/// Returns the counter that the rule follows.
fn count(rule: AlertRule, stats: &Stats) -> u64 {
    match rule {
        AlertRule::Rejected => stats.rejected,
        AlertRule::RunTimeout => stats.run_timeouts,
        AlertRule::QueueTimeout => stats.expired,
        AlertRule::Panicked => stats.panicked,
        _ => stats.completed,
    }
}

impl Meter {
    pub(super) fn new(rule: AlertRule, start: &Totals) -> Self {
        Self {
            at: start.at,
            busy: start.busy,
            count: count(rule, &start.stats),
            failed: start.stats.failed,
            healthy_at: start.at,
            is_unused: start.stats.completed == 0,
            ..Self::default()
        }
    }

    /// Measures the pool. Returns `None` if the rule is off.
    pub(super) fn read(
        &mut self,
        rule: AlertRule,
        options: Option<&EffectiveOptions<'_>>,
        pool: &Observation,
        now: Nanos,
    ) -> Option<Measurement> {
        let mean_use = pool.mean_use_since(self.at, self.busy);
        let total = count(rule, &pool.stats);
        let added = total.saturating_sub(std::mem::replace(&mut self.count, total));
        let failed = pool.stats.failed;
        let failed = failed.saturating_sub(std::mem::replace(&mut self.failed, failed));
        let slow_starts = self.slow_starts(options.and_then(|it| it.longer_than), &pool.stats);
        (self.at, self.busy, self.is_unused) = (pool.at, pool.busy, pool.stats.completed == 0);
        let had_work_due = std::mem::replace(&mut self.had_work_due, pool.has_work_due);
        if added > 0 || !had_work_due || !pool.has_work_due {
            self.healthy_at = now;
        }

        let options = options?;
        Some(match rule {
            AlertRule::Busy => share(pool.utilisation_of(mean_use), options),
            AlertRule::QueueFull => match pool.settings.queue_capacity {
                Capacity::Bounded(room @ 1..) => {
                    share(pool.stats.queued as f64 / room as f64, options)
                }
                // A hand-off has no places to fill, so it is full while a submitter waits.
                _ if pool.stats.waiting > 0 => share(1.0, options),
                _ => share(0.0, options),
            },
            AlertRule::Failing => {
                let [ended, failed] = self.window.add_both(now, [added, failed], options.within);
                let share = share(failed as f64 / ended.max(failed).max(1) as f64, options);
                let is_telling = failed >= FEWEST_FAILURES || options.percent == 0.0;
                Measurement {
                    is_breaching: share.is_breaching && is_telling,
                    out_of: ended,
                    ..share
                }
            }
            AlertRule::Stalled => {
                let is_stuck = pool.has_work_due && added == 0;
                lasted(is_stuck, now.saturating_sub(self.healthy_at), options)
            }
            _ => {
                let events = if self.ignores_events {
                    0
                } else {
                    added + slow_starts
                };
                let recent = self.window.add(now, events, options.within);
                Measurement {
                    is_breaching: if options.count == 0 {
                        events > 0
                    } else {
                        recent > options.count
                    },
                    events: Some(events),
                    value: recent as f64,
                    threshold: options.count as f64,
                    out_of: 0,
                }
            }
        })
    }

    pub(super) fn read_source(
        &mut self,
        options: Option<&EffectiveOptions<'_>>,
        health: &Health,
        now: Nanos,
    ) -> Option<Measurement> {
        let was_failing = std::mem::replace(&mut self.count, health.error.is_some().into()) > 0;
        if !was_failing || health.error.is_none() {
            self.healthy_at = now;
        }
        Some(lasted(
            health.error.is_some(),
            now - self.healthy_at,
            options?,
        ))
    }

    /// Returns how many tasks that waited for `limit` or longer have ended since the last check.
    fn slow_starts(&mut self, limit: Option<Duration>, stats: &Stats) -> u64 {
        let latest = limit.map(|it| (it, stats.wait_time.count_from(nanos(it))));
        match (std::mem::replace(&mut self.slow_starts, latest), latest) {
            (Some((was, before)), Some((is, total))) if was == is => total.saturating_sub(before),
            (_, Some((_, total))) if self.is_unused => total,
            _ => 0,
        }
    }
}

fn share(fraction: f64, options: &EffectiveOptions<'_>) -> Measurement {
    let value = (fraction * 1e4).round() / 1e2;
    Measurement {
        // A mean never quite reaches 100%, so that threshold counts as breached from 99.5%.
        is_breaching: value > options.percent || options.percent == 100.0 && value >= 99.5,
        events: None,
        value,
        threshold: options.percent,
        out_of: 0,
    }
}

/// Measures a rule whose value is how long the trouble has lasted.
fn lasted(is_breaching: bool, time: Nanos, options: &EffectiveOptions<'_>) -> Measurement {
    Measurement {
        is_breaching: is_breaching && time >= nanos(options.lasting),
        events: None,
        value: time as f64 / 1e9,
        threshold: options.lasting.as_secs_f64(),
        out_of: 0,
    }
}

/// What a rule is about.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Pool(&'a PoolView),
    Source(&'a Health),
}

impl<'a> Subject<'a> {
    fn kind(self) -> Kind {
        match self {
            Self::Pool(pool) => pool.tracked.kind,
            Self::Source(_) => Kind::default(),
        }
    }

    pub(super) fn name(self) -> Option<&'a str> {
        match self {
            Self::Pool(pool) => Some(&pool.tracked.name),
            Self::Source(_) => None,
        }
    }
}

impl Measurement {
    /// Returns the summary of a firing alert. `lasted` is how long the threshold has been breached.
    pub(super) fn trouble(
        &self,
        rule: AlertRule,
        subject: Subject<'_>,
        options: &EffectiveOptions<'_>,
        lasted: Duration,
        words: Language,
    ) -> String {
        let time = brief(Duration::from_secs_f64(self.value));
        let (limit, within) = (brief(options.lasting), brief(options.within));
        let pool = match subject {
            Subject::Pool(pool) => &pool.now,
            Subject::Source(health) => {
                let error = health.error.as_ref().map(ToString::to_string);
                return words.source_failing(time, limit, error.unwrap_or_default());
            }
        };
        let (value, threshold, settings) = (self.value, self.threshold, &pool.settings);
        let since = (!lasted.is_zero()).then(|| words.lasting(brief(lasted)));
        let since = since.unwrap_or_default();
        let above = words.above(threshold, &since);
        let waiting = match pool.stats.waiting {
            0 => String::new(),
            1 => words.one_waits(),
            count => words.several_wait(count),
        };
        let fate = match rule {
            AlertRule::Busy => {
                let size = pool.reachable_size() as u64;
                let size = in_bytes("max_size", &size.to_string())
                    .unwrap_or_else(|| words.count(size, Noun::unit_of(settings.kind())));
                return words.busy(size, value.round(), above);
            }
            AlertRule::QueueFull => {
                let full = match settings.queue_capacity {
                    Capacity::Bounded(0) => words.hand_off_full(since),
                    room => words.queue_full(value.floor(), pool.stats.queued, room, above),
                };
                return full + &waiting;
            }
            AlertRule::Failing => {
                return words.failing(value, words.count(self.out_of, Noun::TASK), within, above);
            }
            AlertRule::Stalled => {
                let work = match (pool.stats.queued, pool.stats.waiting) {
                    (0, 1..) => words.work_waiting(),
                    _ => words.work_queued(),
                };
                return words.stalled(work, time, limit) + &waiting;
            }
            AlertRule::Rejected if settings.kind() != Kind::Threads => words.got_rejected(),
            AlertRule::Rejected => words.got_rejected_by(&settings.rejection),
            AlertRule::RunTimeout => match settings.run_timeout {
                Some(timeout) => words.ran_for_over(brief(timeout)),
                None => words.passed_run_timeout(),
            },
            AlertRule::QueueTimeout => match options.longer_than {
                Some(wait) => words.waited_for_over(brief(wait)),
                None => words.expired(),
            },
            _ => words.panicked(),
        };
        words.counted(
            words.count(value as u64, Noun::TASK),
            fate,
            within,
            threshold,
        )
    }

    pub(super) fn recovery(
        &self,
        rule: AlertRule,
        subject: Subject<'_>,
        words: Language,
    ) -> String {
        let (share, threshold) = (self.value.round(), self.threshold);
        match rule {
            AlertRule::Busy => words.less_busy(
                words.plural(Noun::unit_of(subject.kind())),
                share,
                threshold,
            ),
            AlertRule::QueueFull => words.queue_less_full(share, threshold),
            AlertRule::Failing => words.not_failing(threshold),
            AlertRule::Stalled => words.not_stalled(),
            AlertRule::SourceFailing => words.source_mended(),
            _ if threshold > 0.0 => words.not_above(threshold),
            AlertRule::Rejected => words.not_rejecting(),
            AlertRule::Panicked => words.not_panicking(),
            _ => words.not_timing_out(),
        }
    }
}
