//! Any number of alerts as one text of a limited size, in as much detail as fits.

use std::collections::HashSet;
use std::sync::Arc;

use crate::alert::words::Noun;
use crate::alert::{Alert, AlertStatus};
use crate::config::Quoted;
use crate::config::alerts::Language;

/// If naming every pool would take more messages than this, one message names as many as fit.
const MOST_MESSAGES: usize = 4;

pub(super) struct Digest {
    /// The most bytes that a message may have after escaping.
    pub(super) bytes: usize,
    pub(super) escape: fn(&str) -> String,
    pub(super) words: Language,
}

impl Digest {
    pub(super) fn batch_size(&self, waiting: &[Arc<Alert>]) -> usize {
        let fits = |count| {
            self.signed(waiting, &grouped(&waiting[..count], count, self.words))
                .len()
                <= self.bytes
        };
        let most = largest(waiting.len(), fits).max(1);
        match waiting.len() > MOST_MESSAGES * most {
            true => waiting.len(),
            false => most,
        }
    }

    pub(super) fn write(&self, alerts: &[Arc<Alert>]) -> String {
        let fitting =
            |text: String| Some(self.signed(alerts, &text)).filter(|it| it.len() <= self.bytes);
        let each = |write: fn(&Alert, Language) -> String, between| {
            // An alert takes at least 32 bytes, so a longer list cannot fit.
            let alerts = Some(alerts).filter(|it| it.len() <= self.bytes / 32)?;
            fitting(Vec::from_iter(alerts.iter().map(|it| write(it, self.words))).join(between))
        };
        let only = || match alerts {
            [alert] => Some(self.cut(alerts, &alert.body(self.words))),
            _ => None,
        };
        let by_rule = || {
            let named = largest(alerts.len(), |named| {
                fitting(grouped(alerts, named, self.words)).is_some()
            });
            let text = grouped(alerts, named, self.words);
            fitting(text.clone()).unwrap_or_else(|| self.cut(alerts, &text))
        };
        (each(Alert::body, "\n\n").or_else(only))
            .or_else(|| each(Alert::one_line, "\n"))
            .unwrap_or_else(by_rule)
    }

    fn signed(&self, alerts: &[Arc<Alert>], text: &str) -> String {
        let signature = alerts
            .last()
            .map(|it| it.signature(self.words))
            .unwrap_or_default();
        (self.escape)(&format!("{text}\n{signature}"))
    }

    fn cut(&self, alerts: &[Arc<Alert>], text: &str) -> String {
        let end = format!("\n{}", self.words.cut_short());
        let start = |chars| {
            self.signed(
                alerts,
                &(String::from_iter(text.chars().take(chars)) + &end),
            )
        };
        start(largest(self.bytes, |chars| {
            start(chars).len() <= self.bytes
        }))
    }
}

/// Writes a line for each rule and status, with the first `named` pools whose latest alert has them.
fn grouped(alerts: &[Arc<Alert>], named: usize, words: Language) -> String {
    let name = |alert: &&Arc<Alert>| {
        let pool = (alert.pool.as_ref()).map_or(words.no_pool(), |it| Quoted(it).to_string());
        let is_firing = alert.status == AlertStatus::Firing;
        let instances = alert.spread().map_or(0, |it| it.instances.len());
        match alert.value {
            _ if instances > 0 => format!("{pool} ×{instances}"),
            _ if alert.folded > 0 => format!("{pool} +{}", alert.folded),
            value if is_firing && alert.rule.measures_share() => format!("{pool} {value:.0}%"),
            value if is_firing && alert.rule.counts_events() => format!("{pool} {value}"),
            _ => pool,
        }
    };
    let line = |run: &[&Arc<Alert>]| {
        let mut names = Vec::from_iter(run.iter().take(named).map(name));
        names.extend((run.len() > named).then(|| words.not_named(run.len() - named)));
        let pools = words.count(run.len() as u64, Noun::POOL);
        words.by_rule(run[0].label(words), pools, names.join(&words.list_comma()))
    };
    let mut seen = HashSet::new();
    let mut latest = Vec::from_iter(
        alerts
            .iter()
            .rev()
            .filter(|it| seen.insert((&it.pool, it.rule_name()))),
    );
    latest.reverse();
    latest.sort_by_key(|it| (it.status, it.rule, it.notice));
    let runs = latest.chunk_by(|a, b| (a.status, a.rule_name()) == (b.status, b.rule_name()));
    Vec::from_iter(runs.map(line)).join("\n")
}

/// Returns the largest number up to `most` that fits, or zero.
fn largest(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    if fits(most) {
        return most;
    }
    Vec::from_iter(1..most).partition_point(|it| fits(*it))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::alert::channel::chat::digest;
    use crate::alert::message::Identity;
    use crate::alert::words::Translated;
    use crate::config::alerts::{AlertRule, Chat};

    #[test]
    fn a_long_mixed_backlog_comes_down_to_the_latest_of_each_pool_and_rule() {
        let sender = Identity {
            service: "a".into(),
            instance: "b".into(),
        };
        let alert = |n: usize| {
            Arc::new(Alert {
                pool: Some(format!("p{}", n % 3)),
                status: [AlertStatus::Firing, AlertStatus::Resolved][n % 2],
                ..Alert::new(
                    AlertRule::Stalled,
                    &sender,
                    SystemTime::now(),
                    Translated::default(),
                )
            })
        };
        let text =
            digest(Chat::WeCom, Language::English).write(&Vec::from_iter((0..600).map(alert)));
        let expected =
            "[FIRING] stalled, 1 pool: \"p1\"\n[RESOLVED] stalled, 2 pools: \"p0\", \"p2\"\n";
        assert!(text.starts_with(expected), "{text}");
    }

    #[test]
    fn any_backlog_goes_out_in_a_few_messages_that_fit() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut text = |most| {
            let length = random.usize(1..most);
            String::from_iter((0..length).map(|_| {
                random
                    .choice(['a', '池', '<', '&', '\n', '\u{10fff0}'])
                    .unwrap()
            }))
        };
        for (round, count) in [1, 1, 2, 5, 20, 60, 200, 700]
            .into_iter()
            .cycle()
            .take(32)
            .enumerate()
        {
            let sender = Identity {
                service: text(200),
                instance: text(200),
            };
            let alert = |n: usize| {
                let rule = AlertRule::ALL[n / (round + 1) % 9];
                let alert = Alert::new(
                    rule,
                    &sender,
                    SystemTime::now(),
                    Translated::by(|_| text(3000 / count + 2)),
                );
                let pool = Some(text(2 + 4 * round));
                Arc::new(Alert { pool, ..alert })
            };
            let alerts = Vec::from_iter((0..count).map(alert));
            let words = [Language::English, Language::Chinese][round / 3 % 2];
            let digest = digest([Chat::WeCom, Chat::Slack, Chat::Lark][round % 3], words);
            let (mut waiting, mut messages) = (&alerts[..], 0);
            while !waiting.is_empty() {
                let message;
                (message, waiting) = waiting.split_at(digest.batch_size(waiting));
                let text = digest.write(message);
                assert!(
                    text.len() <= digest.bytes,
                    "{} bytes in round {round}",
                    text.len()
                );
                assert!(text.starts_with('[') && !text.contains('<'), "{text}");
                messages += 1;
            }
            assert!(messages <= 2 * MOST_MESSAGES, "{messages} in round {round}");
        }
    }
}
