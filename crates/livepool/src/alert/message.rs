//! An alert, as text and as JSON.

use std::fmt;
use std::time::{Duration, SystemTime};

use livepool_messages::alert::{self, AlertChange, AlertStats};
use livepool_messages::{pool, to_json};

use crate::config::alerts::AlertRule;
use crate::config::{Quoted, kind_json, settings_json, task_json, timestamp};
use crate::registry::{ChangeRecord, PoolView};
use crate::settings::Kind;
use crate::stats::{Detail, RunningTask};
use crate::sync::{Nanos, now};
use crate::text::printable;

/// One message about one rule and pool. All of it was written from one snapshot.
///
/// It displays as a few lines of plain text, in which no name can start a line of its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alert {
    /// The rule that it is about.
    pub rule: AlertRule,
    /// Whether the trouble is on or over.
    pub status: AlertStatus,
    /// The pool's name. `None` if it is about the registry as a whole.
    pub pool: Option<String>,
    /// The service's name.
    pub service: String,
    /// This instance's name.
    pub instance: String,
    /// When it was raised.
    pub time: SystemTime,
    /// A sentence on what was measured, against which threshold.
    pub summary: String,
    /// What was measured: a percentage, a number of events or changes, or seconds.
    pub value: f64,
    /// The rule's threshold, in the same unit.
    pub threshold: f64,
    /// How many events, or rises over the threshold, have had no message since the last one.
    pub folded: u64,
    /// The pool's longest-running tasks, if they may be the cause.
    pub tasks: Vec<RunningTask>,
    /// For `changed`, the latest changes since the last notice.
    pub changes: Vec<ChangeRecord>,
    pub(super) id: u128,
    pub(super) raised: Nanos,
    pub(super) is_test: bool,
    pub(super) send_to: Option<Vec<String>>,
    pub(super) mention: Option<Vec<String>>,
    pub(super) pool_summary: Option<PoolSummary>,
}

/// Whether an [`Alert`] begins or ends trouble. It displays as `firing` or `resolved`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AlertStatus {
    /// The trouble is on. A `changed` notice has this status too.
    Firing,
    /// It is over.
    Resolved,
}

impl fmt::Display for AlertStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Firing => "firing",
            Self::Resolved => "resolved",
        })
    }
}

/// A pool's figures when an alert was raised. It holds no `Settings`, which would keep a rejection
/// handler alive.
#[derive(Clone, Debug)]
pub(super) struct PoolSummary {
    kind: Kind,
    stats: AlertStats,
    /// The latest sample's completed tasks a second, and their p99 wait.
    pace: Option<(f64, Option<Duration>)>,
    settings_text: String,
    settings: pool::Settings,
}

impl PoolSummary {
    pub(super) fn of(pool: &PoolView) -> Self {
        let (stats, settings) = (&pool.now.stats, &pool.now.settings);
        let said = settings.fields().into_iter().filter(|it| !it.is_unused());
        let said = Vec::from_iter(said.map(|it| {
            let (key, text) = (it.key(), it.text());
            format!("{key} {}", pool::in_bytes(key, &text).unwrap_or(text))
        }));
        let latest = pool.tracked.samples(1).pop();
        let latest = latest.filter(|it| it.detail >= Detail::Tasks);
        let known = |level, count: usize| pool.now.detail.shows(level, count as u64);
        Self {
            kind: settings.kind(),
            stats: AlertStats {
                kind: kind_json(settings.kind()),
                in_use: known(Detail::Use, stats.in_use),
                limit: known(Detail::Use, stats.limit),
                threads: known(Detail::Threads, stats.threads),
                active: known(Detail::Threads, stats.active),
                queued: known(Detail::Queue, stats.queued),
                waiting: known(Detail::Tasks, stats.waiting),
            },
            pace: latest.map(|it| (it.completed_rate(), it.wait_time().map(|it| it.p99))),
            settings_text: said.join(", "),
            settings: settings_json(settings),
        }
    }

    /// Says what the pool was doing, and leaves out what is not known.
    fn load(&self) -> String {
        let (stats, unit) = (self.stats, self.kind.unit());
        let is_bytes = self.settings.get("max_size").is_some_and(pool::is_in_bytes);
        let mut parts = vec![match (stats.in_use, stats.threads, stats.limit) {
            (Some(active), Some(threads), _) => format!("{active} of {threads} threads active"),
            (Some(in_use), _, Some(limit)) if is_bytes => {
                let [in_use, limit] = [in_use, limit].map(|it| pool::scaled(it as f64, true));
                format!("{in_use} of {limit} in use")
            }
            (Some(in_use), _, Some(limit)) => format!("{in_use} of {limit} {unit}s in use"),
            _ => "its use is unknown".into(),
        }];
        parts.extend(stats.queued.map(|it| format!("{it} queued")));
        let waiting = stats.waiting.filter(|it| *it > 0);
        parts.extend(waiting.map(|it| format!("{it} waiting for room")));
        if let Some((rate, wait)) = self.pace {
            parts.push(format!("{rate:.0} completed a second"));
            parts.extend(wait.map(|it| format!("p99 wait {}", brief(it))));
        }
        parts.join(", ")
    }
}

/// The service and the instance that an alert names as its sender.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) service: String,
    pub(super) instance: String,
}

impl Alert {
    pub(super) fn new(
        rule: AlertRule,
        sender: &Identity,
        time: SystemTime,
        summary: String,
    ) -> Self {
        Self {
            rule,
            status: AlertStatus::Firing,
            pool: None,
            service: sender.service.clone(),
            instance: sender.instance.clone(),
            time,
            summary,
            value: 0.0,
            threshold: 0.0,
            folded: 0,
            tasks: Vec::new(),
            changes: Vec::new(),
            id: fastrand::u128(..),
            raised: now(),
            is_test: false,
            send_to: None,
            mention: None,
            pool_summary: None,
        }
    }

    /// The JSON object that a webhook gets.
    pub fn to_json(&self) -> String {
        to_json(&self.message())
    }

    pub(crate) fn message(&self) -> alert::Alert {
        let changes = self.changes.iter().flat_map(|record| {
            record.change.settings().iter().map(|it| AlertChange {
                key: it.key.into(),
                old: it.old.clone(),
                new: it.new.clone(),
                origin: record.origin.to_string(),
            })
        });
        alert::Alert {
            rule: self.rule_name().into(),
            status: self.status.to_string(),
            pool: self.pool.clone(),
            service: self.service.clone(),
            instance: self.instance.clone(),
            time: timestamp(self.time),
            summary: self.summary.clone(),
            value: self.value,
            threshold: self.threshold,
            folded: self.folded,
            settings: self.pool_summary.as_ref().map(|it| it.settings.clone()),
            stats: self.pool_summary.as_ref().map(|it| it.stats),
            tasks: self.tasks.iter().map(task_json).collect(),
            changes: changes.collect(),
            text: self.to_string(),
        }
    }

    pub(super) fn is_trouble(&self) -> bool {
        self.status == AlertStatus::Firing && self.rule != AlertRule::Changed
    }

    pub(super) fn rule_name(&self) -> &'static str {
        if self.is_test {
            "test"
        } else {
            self.rule.name()
        }
    }

    /// Returns the status and the rule, such as `[FIRING] busy`.
    pub(super) fn label(&self) -> String {
        let status = match self.status {
            AlertStatus::Resolved => "RESOLVED",
            _ if self.is_trouble() => "FIRING",
            _ => "NOTICE",
        };
        format!("[{status}] {}", self.rule_name())
    }

    pub(super) fn headline(&self) -> String {
        let kind = self
            .pool_summary
            .as_ref()
            .map(|it| it.kind)
            .unwrap_or_default();
        match &self.pool {
            Some(pool) => format!("{}: {} {}", self.label(), kind.noun(), Quoted(pool)),
            None => self.label(),
        }
    }

    /// Returns a message's last line. It always has `livepool`, for bots that demand a keyword.
    pub(super) fn signature(&self) -> String {
        let (service, instance) = (Quoted(&self.service), Quoted(&self.instance));
        let time = humantime::format_rfc3339_seconds(self.time);
        format!("livepool in {service} on {instance}, {time}")
    }

    pub(super) fn one_line(&self) -> String {
        let folded = self.folded_sentence().map(|it| format!(" {it}"));
        let (summary, folded) = (printable(&self.summary), folded.unwrap_or_default());
        format!("{}. {summary}{folded}", self.headline())
    }

    /// Returns the alert's text without the signature.
    pub(super) fn body(&self) -> String {
        let mut lines = vec![self.headline(), self.summary.clone()];
        lines.extend(self.folded_sentence());
        // A single change is in the summary already.
        for record in self.changes.iter().filter(|_| self.changes.len() > 1) {
            lines.push(format!(
                "Changed: {} (from {})",
                record.change, record.origin
            ));
        }
        if let Some(pool_summary) = &self.pool_summary {
            let now = format!("Now: {}", pool_summary.load());
            lines.extend([now, format!("Settings: {}", pool_summary.settings_text)]);
        }
        for task in &self.tasks {
            let name = (task.name.as_ref()).map_or("a task".into(), |it| Quoted(it).to_string());
            let (time, place) = (brief(task.running_for), task.location);
            lines.push(format!("Running for {time}: {name} from {place}"));
        }
        Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
    }

    fn folded_sentence(&self) -> Option<String> {
        let what = match self.rule.counts_events() {
            true => plural(self.folded, "event"),
            false => plural(self.folded, "relapse"),
        };
        (self.folded > 0).then(|| format!("Folded in: {what} since the last message."))
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.body(), self.signature())
    }
}

pub(super) fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats a duration to the precision that a person wants.
pub(super) fn brief(time: Duration) -> String {
    match time.as_millis() {
        10_000.. => humantime::format_duration(Duration::from_secs(time.as_secs())).to_string(),
        1_000.. if time.subsec_millis() >= 50 => format!("{time:.1?}"),
        _ => format!("{time:.0?}"),
    }
}
