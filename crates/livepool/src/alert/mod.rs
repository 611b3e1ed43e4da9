//! Alerts. The sampler's thread checks the rules (`evaluator`) and leaves each alert in the
//! outboxes of its channels (`dispatcher`), and each outbox sends on a thread of its own.
//!
//! No user code runs under a lock here: a channel is called, and dropped, with none held.

mod changes;
mod channel;
mod check;
mod dispatcher;
mod evaluator;
#[cfg(feature = "__console_server")]
pub(crate) mod fleet;
mod handle;
mod incident;
mod measure;
mod message;
mod outbox;
#[cfg(feature = "console")]
mod relay;
mod test_message;
mod words;

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub use channel::{AlertChannel, DeliveryError};
use check::Check;
use dispatcher::Dispatcher;
use evaluator::Evaluator;
pub use handle::Alerts;
use message::Identity;
pub use message::{Alert, AlertStatus};
pub use outbox::ChannelStatus;

use crate::config::AlertSettings;
use crate::config::alerts::{DEFAULT_CHECK_PERIOD, Language};
use crate::events;
use crate::registry::{Monitor, Observer, Snapshot, Stage};
use crate::sync::Mutex;

const ALERTS_KEPT: usize = 256;

pub(crate) fn observer() -> Arc<dyn Observer> {
    Arc::<Alerter>::default()
}

/// A registry's alerting state. Its locks may be nested in the order of the fields.
#[derive(Default)]
pub(crate) struct Alerter {
    evaluator: Mutex<Evaluator>,
    dispatcher: Mutex<Dispatcher>,
    recent: Mutex<VecDeque<Arc<Alert>>>,
    /// The settings that code has given. Code's channels are in the dispatcher.
    code: Mutex<Arc<AlertSettings>>,
}

impl Alerter {
    pub(crate) fn of(monitor: &Monitor) -> &Self {
        let observer = monitor.observer.as_deref().map(|it| it as &dyn Any);
        (observer.and_then(|it| it.downcast_ref())).expect("`open` gives every registry one")
    }

    pub(crate) fn firing(&self) -> Vec<Arc<Alert>> {
        self.evaluator.lock().firing()
    }

    pub(crate) fn recent(&self) -> VecDeque<Arc<Alert>> {
        self.recent.lock().clone()
    }

    /// Returns the names of the service and the instance.
    #[cfg(feature = "admin")]
    pub(crate) fn identity(&self, monitor: &Monitor) -> (String, String) {
        let Identity { service, instance } = sender(&self.code(), &monitor.alerts());
        (service, instance)
    }

    pub(crate) fn channels(&self, monitor: &Monitor) -> Vec<ChannelStatus> {
        let mut dispatcher = self.dispatcher.lock();
        dispatcher.follow(&monitor.alerts());
        dispatcher.statuses()
    }

    /// Says whether that console takes this registry's alerts now.
    #[cfg(feature = "console")]
    pub(crate) fn relay_through(&self, console: &crate::source::Uplink, is_taking: bool) {
        self.dispatcher.lock().relay.note(console, is_taking);
    }

    fn code(&self) -> Arc<AlertSettings> {
        Arc::clone(&self.code.lock())
    }
}

impl Observer for Alerter {
    fn period(&self, monitor: &Monitor) -> Duration {
        period(&self.code(), &monitor.alerts())
    }

    fn observe(&self, monitor: &Monitor, snapshot: &Snapshot, stage: Stage) -> bool {
        let mut evaluator = self.evaluator.lock();
        if evaluator.is_stale(snapshot) {
            return false;
        }
        // The document is read under the lock, so that the outboxes never go back to an older one.
        let mut dispatcher = self.dispatcher.lock();
        let (code, document) = (self.code(), monitor.alerts());
        dispatcher.follow(&document);
        let check = Check {
            snapshot,
            stage,
            code: &code,
            document: &document,
            period: period(&code, &document),
            sender: &sender(&code, &document),
        };
        let alerts = evaluator.check(&check, |number| monitor.history.since(number));
        dispatcher.deliver(&alerts, stage != Stage::Routine);
        let mut recent = self.recent.lock();
        for alert in alerts.iter().take(ALERTS_KEPT) {
            if recent.len() == ALERTS_KEPT {
                recent.pop_front();
            }
            recent.push_back(Arc::clone(alert));
        }
        drop((recent, dispatcher, evaluator));

        for alert in alerts {
            let (rule, pool) = (alert.rule_name(), alert.pool.as_deref());
            events::alerted(
                alert.is_trouble(),
                rule,
                pool,
                &alert.one_line(Language::English),
            );
        }
        true
    }

    fn flush(&self, timeout: Duration) {
        let (began, outboxes) = (Instant::now(), self.dispatcher.lock().outboxes());
        for outbox in outboxes {
            outbox.flush(timeout.saturating_sub(began.elapsed()));
        }
    }
}

fn period(code: &AlertSettings, document: &AlertSettings) -> Duration {
    (document.check_every.or(code.check_every)).unwrap_or(DEFAULT_CHECK_PERIOD)
}

fn sender(code: &AlertSettings, document: &AlertSettings) -> Identity {
    static PROCESS: LazyLock<Identity> = LazyLock::new(|| {
        let program = std::env::current_exe().unwrap_or_default();
        let text = |name: Option<&std::ffi::OsStr>| {
            name.map_or("unknown".into(), |it| it.to_string_lossy().into())
        };
        Identity {
            service: text(program.file_stem()),
            instance: text(hostname::get().ok().as_deref()),
        }
    });
    let chosen = |ours: &Option<String>, theirs: &Option<String>, default| {
        (ours.as_ref().or(theirs.as_ref()).unwrap_or(default)).clone()
    };
    Identity {
        service: chosen(&document.service, &code.service, &PROCESS.service),
        instance: chosen(&document.instance, &code.instance, &PROCESS.instance),
    }
}
