//! Hands a channel's alerts to the fleet console, which merges them with those of the other instances.
//!
//! Unless the console confirms that it has stored them, the channel sends them itself. So an alert
//! may arrive twice, and none is lost.

use std::sync::Arc;

use livepool_messages::alert::{Handover, Relayed};

use super::Alert;
use crate::config::alerts::{ChannelSpec, Destination, Language};
use crate::config::digest;
use crate::source::Uplink;
use crate::sync::Mutex;

/// The console whose answer to the last report said that it takes alerts.
#[derive(Default)]
pub(super) struct Relay(Mutex<Option<Uplink>>);

impl Relay {
    pub(super) fn note(&self, console: &Uplink, is_taking: bool) {
        let mut known = self.0.lock();
        if known.as_ref().is_none_or(|it| it.name == console.name) {
            *known = is_taking.then(|| console.clone());
        }
    }

    /// Returns true if the console has taken the alerts.
    pub(super) fn hand_over(
        &self,
        channel: &str,
        spec: &ChannelSpec,
        alerts: &[Arc<Alert>],
    ) -> bool {
        let console = self.0.lock().clone();
        let (Some(console), Some(destination)) = (console, destination(spec)) else {
            return false;
        };
        console.hand_over(&Handover {
            channel: channel.into(),
            destination,
            alerts: alerts.iter().map(|it| relayed(it, spec.language)).collect(),
        })
    }
}

pub(super) fn relayed(alert: &Alert, words: Language) -> Relayed {
    Relayed {
        alert: alert.message_in(words),
        details: alert.details(words),
        mention: alert.mention.clone(),
        quiet_seconds: alert.quiet.as_secs_f64(),
    }
}

/// A digest of where a channel's messages go and how they are signed, since a placeholder may have another value on the
/// console. A channel that stays inside the process has none.
pub(super) fn destination(spec: &ChannelSpec) -> Option<String> {
    let place = match &spec.destination {
        Destination::Chat { web, secret, .. } => format!("{} {secret:?}", web.url),
        Destination::Webhook { web, key } => format!("{} {key:?}", web.url),
        // A digest of a password would let the console test guesses at it.
        Destination::Mail(mail) => {
            let login = (mail.login.as_ref()).map(|(user, password)| (user, password.is_empty()));
            format!("{} {} {login:?} {:?}", mail.host, mail.port, mail.to)
        }
        Destination::Log | Destination::Custom | Destination::Off => return None,
    };
    Some(digest(&format!("{} {place}", spec.language as u8)))
}
