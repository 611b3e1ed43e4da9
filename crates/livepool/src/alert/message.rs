//! An alert, as text and as JSON.

use std::fmt;
use std::time::{Duration, SystemTime};

use livepool_messages::alert::{self, AlertChange, AlertStats, Relayed};
use livepool_messages::{pool, to_json};

use super::words::{Noun, Translated};
use crate::config::alerts::{AlertRule, Language};
use crate::config::{Quoted, kind_json, settings_json, task_json, timestamp};
use crate::registry::{ChangeRecord, PoolView};
use crate::settings::Kind;
use crate::stats::{Detail, RunningTask};
use crate::sync::{Nanos, now};
use crate::text::printable;

const INSTANCES_NAMED: usize = 10;

/// One message about one rule and pool. All of it was written from one snapshot.
///
/// It displays as a few lines of plain text, in which no name can start a line of its own.
///
/// ```
/// for alert in livepool::Registry::new().alerts().recent() {
///     println!("{} is {}: {}", alert.rule, alert.status, alert.to_json());
/// }
/// ```
///
/// Needs the feature `alerts`.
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
    /// What a notice that belongs to no rule is called, such as `test`.
    pub(super) notice: Option<&'static str>,
    pub(super) summaries: Translated,
    /// For how long its rule only counts after this.
    #[cfg_attr(not(feature = "console"), allow(dead_code))]
    pub(super) quiet: Duration,
    pub(super) fleet: Option<Box<Fleet>>,
    pub(super) send_to: Option<Vec<String>>,
    pub(super) mention: Option<Vec<String>>,
    pub(super) pool_summary: Option<PoolSummary>,
}

/// Whether an [`Alert`] begins or ends trouble. It displays as `firing` or `resolved`.
///
/// Needs the feature `alerts`.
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

/// Where an alert that the console sends comes from. It stands for the same alert on each instance.
#[derive(Clone, Debug)]
pub(super) struct Fleet {
    /// The alert of one of them, in the channel's language.
    pub(super) sample: Relayed,
    /// It is empty for a notice of the console's own.
    pub(super) instances: Vec<String>,
    pub(super) size: usize,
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
    fn load(&self, words: Language) -> String {
        let (stats, unit) = (self.stats, Noun::unit_of(self.kind));
        let is_bytes = self.settings.get("max_size").is_some_and(pool::is_in_bytes);
        let mut parts = vec![match (stats.in_use, stats.threads, stats.limit) {
            (Some(active), Some(threads), _) => words.threads_active(active, threads),
            (Some(in_use), _, Some(limit)) if is_bytes => {
                let [in_use, limit] = [in_use, limit].map(|it| pool::scaled(it as f64, true));
                words.in_use(in_use, limit)
            }
            (Some(in_use), _, Some(limit)) => words.in_use(in_use, words.count(limit, unit)),
            _ => words.use_unknown(),
        }];
        parts.extend(stats.queued.map(|it| words.queued(it)));
        let waiting = stats.waiting.filter(|it| *it > 0);
        parts.extend(waiting.map(|it| words.waiting_for_room(it)));
        if let Some((rate, wait)) = self.pace {
            parts.push(words.completed(rate.round()));
            parts.extend(wait.map(|it| words.p99_wait(brief(it))));
        }
        parts.join(&words.comma())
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
        summaries: Translated,
    ) -> Self {
        Self {
            rule,
            status: AlertStatus::Firing,
            pool: None,
            service: sender.service.clone(),
            instance: sender.instance.clone(),
            time,
            summary: summaries.get(Language::English).into(),
            value: 0.0,
            threshold: 0.0,
            folded: 0,
            tasks: Vec::new(),
            changes: Vec::new(),
            id: fastrand::u128(..),
            raised: now(),
            notice: None,
            summaries,
            quiet: Duration::ZERO,
            fleet: None,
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
        self.message_in(Language::English)
    }

    pub(super) fn message_in(&self, words: Language) -> alert::Alert {
        let text = format!("{}\n{}", self.body(words), self.signature(words));
        if let Some(fleet) = &self.fleet {
            let (instances, sample) = (fleet.instances.clone(), fleet.sample.alert.clone());
            return alert::Alert {
                instances,
                text,
                ..sample
            };
        }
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
            instances: Vec::new(),
            summary: self.summary_in(words).into(),
            value: self.value,
            threshold: self.threshold,
            folded: self.folded,
            settings: self.pool_summary.as_ref().map(|it| it.settings.clone()),
            stats: self.pool_summary.as_ref().map(|it| it.stats),
            tasks: self.tasks.iter().map(task_json).collect(),
            changes: changes.collect(),
            text,
        }
    }

    pub(super) fn is_trouble(&self) -> bool {
        self.status == AlertStatus::Firing && self.rule != AlertRule::Changed
    }

    pub(super) fn rule_name(&self) -> &'static str {
        self.notice.unwrap_or(self.rule.name())
    }

    fn summary_in(&self, words: Language) -> &str {
        match words {
            Language::English => &self.summary,
            _ => self.summaries.get(words),
        }
    }

    /// Returns the status and the rule, such as `[FIRING] busy`.
    pub(super) fn label(&self, words: Language) -> String {
        match self.status {
            AlertStatus::Resolved => words.resolved(self.rule_name()),
            _ if self.is_trouble() => words.firing(self.rule_name()),
            _ => words.notice(self.rule_name()),
        }
    }

    fn kind(&self) -> Kind {
        let relayed = self.fleet.as_ref().and_then(|it| it.sample.alert.stats);
        let stats = self.pool_summary.as_ref().map(|it| it.stats).or(relayed);
        let is_it = |kind: &Kind| stats.is_some_and(|it| it.kind == kind_json(*kind));
        Kind::ALL.into_iter().find(is_it).unwrap_or_default()
    }

    /// The fleet, if this stands for the alerts of its instances.
    pub(super) fn spread(&self) -> Option<&Fleet> {
        self.fleet.as_deref().filter(|it| !it.instances.is_empty())
    }

    pub(super) fn headline(&self, words: Language) -> String {
        let headline = match &self.pool {
            Some(pool) => words.about(self.label(words), words.kind(self.kind()), Quoted(pool)),
            None => self.label(words),
        };
        match self.spread() {
            Some(fleet) => words.on_fleet(headline, fleet.instances.len(), fleet.size),
            None => headline,
        }
    }

    /// Returns a message's last line. It always has `livepool`, for bots that demand a keyword.
    pub(super) fn signature(&self, words: Language) -> String {
        let time = humantime::format_rfc3339_seconds(self.time);
        match self.fleet {
            Some(_) => words.signed_by_console(Quoted(&self.service), time),
            None => words.signed(Quoted(&self.service), Quoted(&self.instance), time),
        }
    }

    pub(super) fn one_line(&self, words: Language) -> String {
        let folded = self.folded_sentence(words).map(|it| format!(" {it}"));
        let summary = printable(self.summary_in(words)) + &folded.unwrap_or_default();
        words.in_one_line(self.headline(words), summary)
    }

    /// Returns the alert's text without the signature.
    pub(super) fn body(&self, words: Language) -> String {
        let mut lines = vec![self.headline(words)];
        match self.spread() {
            Some(Fleet { instances, .. }) => {
                let (named, more) = instances.split_at(instances.len().min(INSTANCES_NAMED));
                let named = Vec::from_iter(named.iter().map(|it| Quoted(it).to_string()));
                let named = words.instances(named.join(&words.list_comma()));
                lines.push(match more.len() {
                    0 => named,
                    more => words.and_more(named, more),
                });
                lines.push(words.on_instance(Quoted(&self.instance), self.summary_in(words)));
            }
            None => lines.push(self.summary_in(words).into()),
        }
        lines.extend(self.details(words));
        Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
    }

    /// Returns the lines that follow the summary.
    pub(super) fn details(&self, words: Language) -> Vec<String> {
        if let Some(fleet) = &self.fleet {
            return fleet.sample.details.clone();
        }
        let mut lines = Vec::from_iter(self.folded_sentence(words));
        // A single change is in the summary already.
        let changes = self.changes.iter().filter(|_| self.changes.len() > 1);
        lines.extend(changes.map(|it| words.changed(words.change(it))));
        if let Some(pool) = &self.pool_summary {
            lines.extend([
                words.now(pool.load(words)),
                words.settings(&pool.settings_text),
            ]);
        }
        for task in &self.tasks {
            let name = (task.name.as_ref()).map_or(words.a_task(), |it| Quoted(it).to_string());
            lines.push(words.running(brief(task.running_for), name, task.location));
        }
        lines
    }

    fn folded_sentence(&self, words: Language) -> Option<String> {
        let noun = if self.rule.counts_events() {
            Noun::EVENT
        } else {
            Noun::RELAPSE
        };
        (self.folded > 0).then(|| words.folded_in(words.count(self.folded, noun)))
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = Language::English;
        write!(f, "{}\n{}", self.body(words), self.signature(words))
    }
}

/// Formats a duration to the precision that a person wants.
pub(super) fn brief(time: Duration) -> String {
    match time.as_millis() {
        10_000.. => humantime::format_duration(Duration::from_secs(time.as_secs())).to_string(),
        1_000.. if time.subsec_millis() >= 50 => format!("{time:.1?}"),
        _ => format!("{time:.0?}"),
    }
}
