//! Alerts from end to end, through the public API. The rules' timing is tested beside them, on a
//! clock of its own. No test reaches beyond loopback.

#![cfg(feature = "alerts")]

#[path = "../support/authority.rs"]
mod authority;
#[path = "../support/file.rs"]
mod file;
#[path = "../support/process.rs"]
mod process;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/web.rs"]
mod web;

mod bots;
mod chat;
mod delivery;
mod kinds;
#[cfg(feature = "email")]
mod mail;
#[cfg(feature = "email")]
mod recipients;
mod routing;
mod rules;
mod webhook;

use std::sync::mpsc::{self, Receiver};

use file::File;
use livepool::{
    Alert, AlertRule, AlertStatus, ChannelStatus, DeliveryError, Document, Pool, Registry,
};
use support::*;

/// A document starts with this.
const OFTEN: &str = "[alerts]\ncheck_every = '10ms'\nservice = 'orders'\ninstance = 'web-1'\n";
/// Nothing is checked before a shutdown.
const SELDOM: &str = "[alerts]\ncheck_every = '1h'\n";

fn open(document: &str) -> (File, Registry) {
    let file = File::new(document);
    let registry = file.open();
    (file, registry)
}

/// A channel of the test's own.
struct Inbox(Receiver<Alert>);

impl Inbox {
    fn of(registry: &Registry, name: &str) -> Self {
        let (sender, alerts) = mpsc::channel();
        registry
            .alerts()
            .add_channel(name, move |alerts: &[Alert]| {
                alerts.iter().for_each(|it| drop(sender.send(it.clone())));
                Ok(())
            });
        Self(alerts)
    }

    #[track_caller]
    fn next(&self) -> Alert {
        self.0.recv_timeout(PATIENCE).expect("an alert")
    }

    /// The next alert, which has to be this one.
    #[track_caller]
    fn expect(&self, status: AlertStatus, rule: AlertRule) -> Alert {
        let alert = self.next();
        assert_eq!((alert.status, alert.rule), (status, rule), "{alert}");
        alert
    }
}

/// A pool that refuses every task.
fn closed_pool(registry: &Registry, name: &str) -> Pool {
    let pool = registry.pool(Pool::builder(name)).unwrap();
    pool.shutdown();
    pool
}

fn reject(pool: &Pool, tasks: usize) {
    (0..tasks).for_each(|_| assert!(pool.execute(|| ()).is_err()));
}

#[track_caller]
fn status(registry: &Registry, channel: &str) -> ChannelStatus {
    let channels = registry.alerts().channels();
    channels.into_iter().find(|it| it.name == channel).unwrap()
}

/// The answer of a channel with these keys to a test message.
#[track_caller]
fn try_channel(keys: &str) -> Result<String, DeliveryError> {
    let document = Document::parse("a.toml", format!("[alerts.channels.ops]\n{keys}"));
    document.unwrap().send_test_alert().remove(0).1
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
