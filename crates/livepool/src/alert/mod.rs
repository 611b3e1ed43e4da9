//! Alerts. The sampler's thread checks the rules (`evaluator`) and leaves each alert in the
//! outboxes of its channels (`dispatcher`), and each outbox sends on a thread of its own.
//!
//! No user code runs under a lock here: a channel is called, and dropped, with none held.

mod changes;
mod channel;
mod episode;
mod handle;
mod judge;
mod measure;
mod message;
mod outbox;
mod post;
mod trial;

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub use channel::{AlertChannel, DeliveryError};
pub use handle::Alerts;
use judge::{Check, Judge};
use message::Sender;
pub use message::{Alert, AlertStatus};
pub use outbox::ChannelStatus;
use post::Post;

use crate::config::AlertSettings;
use crate::config::alerts::DEFAULT_CHECK_PERIOD;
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
    judge: Mutex<Judge>,
    post: Mutex<Post>,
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
        self.judge.lock().firing()
    }

    pub(crate) fn recent(&self) -> VecDeque<Arc<Alert>> {
        self.recent.lock().clone()
    }

    /// Returns the names of the service and the instance.
    #[cfg(feature = "admin")]
    pub(crate) fn identity(&self, monitor: &Monitor) -> (String, String) {
        let Sender { service, instance } = sender(&self.code(), &monitor.alerts());
        (service, instance)
    }

    pub(crate) fn channels(&self, monitor: &Monitor) -> Vec<ChannelStatus> {
        let mut post = self.post.lock();
        post.follow(&monitor.alerts());
        post.statuses()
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
        let mut judge = self.judge.lock();
        if judge.is_past(snapshot) {
            return false;
        }
        // The document is read under the lock, so that the outboxes never go back to an older one.
        let mut post = self.post.lock();
        let (code, document) = (self.code(), monitor.alerts());
        post.follow(&document);
        let check = Check {
            snapshot,
            stage,
            code: &code,
            document: &document,
            period: period(&code, &document),
            sender: &sender(&code, &document),
        };
        let alerts = judge.check(&check, |number| monitor.history.since(number));
        post.deliver(&alerts, stage != Stage::Routine);
        let mut recent = self.recent.lock();
        for alert in alerts.iter().take(ALERTS_KEPT) {
            if recent.len() == ALERTS_KEPT {
                recent.pop_front();
            }
            recent.push_back(Arc::clone(alert));
        }
        drop((recent, post, judge));

        for alert in alerts {
            let (rule, pool) = (alert.rule_name(), alert.pool.as_deref());
            events::alerted(alert.is_trouble(), rule, pool, &alert.one_line());
        }
        true
    }

    fn flush(&self, timeout: Duration) {
        let (began, outboxes) = (Instant::now(), self.post.lock().outboxes());
        for outbox in outboxes {
            outbox.flush(timeout.saturating_sub(began.elapsed()));
        }
    }
}

fn period(code: &AlertSettings, document: &AlertSettings) -> Duration {
    (document.check_every.or(code.check_every)).unwrap_or(DEFAULT_CHECK_PERIOD)
}

fn sender(code: &AlertSettings, document: &AlertSettings) -> Sender {
    static PROCESS: LazyLock<Sender> = LazyLock::new(|| {
        let program = std::env::current_exe().unwrap_or_default();
        let text = |name: Option<&std::ffi::OsStr>| {
            name.map_or("unknown".into(), |it| it.to_string_lossy().into())
        };
        Sender {
            service: text(program.file_stem()),
            instance: text(hostname::get().ok().as_deref()),
        }
    });
    let chosen = |ours: &Option<String>, theirs: &Option<String>, default| {
        (ours.as_ref().or(theirs.as_ref()).unwrap_or(default)).clone()
    };
    Sender {
        service: chosen(&document.service, &code.service, &PROCESS.service),
        instance: chosen(&document.instance, &code.instance, &PROCESS.instance),
    }
}
