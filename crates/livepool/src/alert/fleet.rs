//! The channels of an application's document, for the console to send a whole fleet's alerts through.

// Only the console sees these types, and a channel holds secrets.
#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::missing_errors_doc
)]

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use livepool_messages::alert::Relayed;

use super::channel::{Patience, Route, Transport};
use super::message::{Fleet, Identity};
use super::outbox::{BRIEF_RETRIES, GIVE_UP_AFTER};
use super::words::Translated;
use super::{Alert, AlertStatus, relay};
use crate::config::ConfigError;
use crate::config::alerts::{AlertRule, ChannelSpec, Destination, mention};
use crate::config::draft::Draft;

/// A channel over the network, all of whose placeholders the console could fill.
pub struct Channel {
    spec: ChannelSpec,
    /// An instance shows the same digest if its own channel of this name leads to the same place.
    pub destination: String,
    pub takes_notices: bool,
}

/// The same alert on several instances, or with no instances a notice of the console's.
pub struct Merged {
    /// A retry must have the same.
    pub id: u128,
    pub sample: Relayed,
    pub instances: Vec<String>,
    pub fleet_size: usize,
}

pub struct Failure {
    pub cause: String,
    /// For how long the message is worth trying, and the least pause that its service asks for.
    pub patience: Duration,
    pub pause: Duration,
    /// True if some of a mail's recipients got it.
    pub is_partial: bool,
}

/// The rules that a webhook gets for the console's own notices.
const NOTICES: [&str; 3] = ["proposed", "held", "rolled_back"];

impl Channel {
    /// Returns `None` for each channel that is off, as one is whose variable is not among these.
    pub fn all_of(
        app: &str,
        text: &str,
        variables: HashMap<String, String>,
    ) -> Result<BTreeMap<String, Option<Self>>, ConfigError> {
        let alerts = Draft::read_knowing(app, text, variables)?.alerts;
        let channels = (alerts.channels.iter())
            .filter(|(_, it)| !matches!(it.destination, Destination::Log | Destination::Custom));
        let usable = |(name, spec): (&String, &ChannelSpec)| {
            let channel = relay::destination(spec).map(|destination| Self {
                spec: spec.clone(),
                destination,
                takes_notices: alerts.policy.notifies(name),
            });
            (name.clone(), channel)
        };
        Ok(channels.map(usable).collect())
    }

    /// The least time from one message to the next.
    pub fn gap(&self) -> Duration {
        self.spec.gap
    }

    /// How long one attempt may take. A mail has a timeout for each step.
    pub fn longest_attempt(&self) -> Duration {
        match &self.spec.destination {
            Destination::Chat { web, .. } | Destination::Webhook { web, .. } => web.timeout,
            Destination::Mail(mail) => 8 * mail.timeout,
            _ => Duration::ZERO,
        }
    }

    /// Writes the notice that a version is in one of the states of [`NOTICES`].
    pub fn notice(
        &self,
        app: &str,
        state: &str,
        version: i64,
        author: &str,
        why: &str,
        changes: &[String],
    ) -> Relayed {
        let (words, notice) = (
            self.spec.language,
            NOTICES.into_iter().find(|it| *it == state),
        );
        let summary = Translated::by(|it| match state {
            "proposed" => it.proposed(version, author),
            "held" => it.held(version, author),
            _ => it.rolled_back(version, author),
        });
        let (service, instance) = (app.into(), "console".into());
        let sender = Identity { service, instance };
        let alert = Alert::new(AlertRule::Changed, &sender, SystemTime::now(), summary);
        let why = (!why.is_empty()).then(|| words.because(why));
        Relayed {
            details: why
                .into_iter()
                .chain(changes.iter().map(|it| words.changed(it)))
                .collect(),
            ..relay::relayed(&Alert { notice, ..alert }, words)
        }
    }

    /// Turns an alert that fired into the message that it is over, for when no instance has said so.
    pub fn resolution_of(&self, mut fired: Relayed) -> Relayed {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let alert = &mut fired.alert;
        (alert.status, alert.time) = ("resolved".into(), time);
        (alert.value, alert.folded, alert.stats, alert.tasks) = Default::default();
        alert.summary = self.spec.language.no_longer_reported();
        Relayed {
            details: Vec::new(),
            ..fired
        }
    }

    /// Makes one attempt with as many of the first alerts as go into a message, and returns their number.
    pub fn send(&self, waiting: Vec<Merged>) -> (usize, Result<(), Failure>) {
        let (route, alerts) = (
            Route::to(self.spec.clone()),
            Vec::from_iter(waiting.into_iter().map(alert)),
        );
        let count = route.batch_size(&alerts);
        let sent = Transport::default().send(route, &alerts[..count]);
        let failure = |error: super::DeliveryError| {
            let (patience, pause) = match error.patience {
                Patience::Full if error.is_temporary() => {
                    (GIVE_UP_AFTER, error.wait().min(GIVE_UP_AFTER))
                }
                Patience::Brief => (BRIEF_RETRIES.0 * BRIEF_RETRIES.1, BRIEF_RETRIES.1),
                // Another replica would not know which recipients have the mail.
                _ => Default::default(),
            };
            let cause = error.to_string();
            Failure {
                cause,
                patience,
                pause,
                is_partial: matches!(error.patience, Patience::WhileIdle),
            }
        };
        (count, sent.map(drop).map_err(failure))
    }
}

fn alert(merged: Merged) -> Arc<Alert> {
    let (sent, people) = (&merged.sample.alert, &merged.sample.mention);
    let rule = AlertRule::ALL.into_iter().find(|it| it.name() == sent.rule);
    let (service, instance) = (sent.service.clone(), sent.instance.clone());
    let time = humantime::parse_rfc3339(&sent.time).unwrap_or_else(|_| SystemTime::now());
    let summary = Translated::by(|_| sent.summary.clone());
    let plain = Alert::new(
        rule.unwrap_or(AlertRule::Changed),
        &Identity { service, instance },
        time,
        summary,
    );
    Arc::new(Alert {
        id: merged.id,
        status: if sent.status == "resolved" {
            AlertStatus::Resolved
        } else {
            AlertStatus::Firing
        },
        pool: sent.pool.clone(),
        notice: NOTICES.into_iter().find(|it| *it == sent.rule),
        // An instance's word is checked as a document's is, since a mention becomes markup.
        mention: (people.as_ref()).map(|it| it.iter().filter_map(|it| mention(it).ok()).collect()),
        fleet: Some(Box::new(Fleet {
            size: merged.fleet_size.max(merged.instances.len()),
            instances: merged.instances,
            sample: merged.sample,
        })),
        ..plain
    })
}
