//! Channels: how a message reaches each kind of service.

mod chat;
mod digest;
#[cfg(feature = "email")]
mod mail;
mod proxied;
mod web;
mod webhook;

use std::error::Error;
use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use web::Client;

use super::Alert;
use crate::config::alerts::{ChannelSpec, Destination, Language};
use crate::text::printable;

/// A channel of your own, for [`Alerts::add_channel`](crate::Alerts::add_channel). A closure of
/// the same shape is one.
///
/// It is called on a thread that serves it alone, so it may block.
///
/// ```
/// use livepool::{Alert, Registry};
///
/// Registry::new().alerts().add_channel("terminal", |alerts: &[Alert]| {
///     alerts.iter().for_each(|alert| println!("{alert}"));
///     Ok(())
/// });
/// ```
///
/// Needs the feature `alerts`.
pub trait AlertChannel: Send + Sync + 'static {
    /// Delivers the alerts that have been raised since the last call, oldest first.
    ///
    /// # Errors
    /// After a [temporary](DeliveryError::temporary) error it gets the same alerts again, after
    /// pauses that grow to a minute, until they are 15 minutes old. A panic counts as permanent.
    fn send(&self, alerts: &[Alert]) -> Result<(), DeliveryError>;
}

impl<F> AlertChannel for F
where
    F: Fn(&[Alert]) -> Result<(), DeliveryError> + Send + Sync + 'static,
{
    fn send(&self, alerts: &[Alert]) -> Result<(), DeliveryError> {
        self(alerts)
    }
}

/// Why a message was not delivered. Its text is logged and shown, so it must hold no secret.
///
/// ```
/// use std::time::Duration;
/// use livepool::DeliveryError;
///
/// let busy = DeliveryError::temporary("HTTP 429").retry_after(Duration::from_secs(30));
/// assert!(busy.is_temporary());
/// ```
///
/// Needs the feature `alerts`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeliveryError {
    cause: String,
    /// The least wait before the next attempt. `None` means that the failure is permanent.
    retry: Option<Duration>,
    pub(super) patience: Patience,
}

/// For how long a temporary failure is retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Patience {
    Full,
    /// It may be permanent, so it gets only a few attempts.
    Brief,
    /// Most recipients have the message, so the rest must not hold up the next one.
    #[cfg_attr(not(feature = "email"), allow(dead_code))]
    WhileIdle,
}

impl DeliveryError {
    /// Makes an error after which another attempt may succeed.
    pub fn temporary(cause: impl fmt::Display) -> Self {
        Self::permanent(cause).retry_after(Duration::ZERO)
    }

    /// Makes an error with which another attempt would fail too.
    pub fn permanent(cause: impl fmt::Display) -> Self {
        Self {
            cause: printable(&cause.to_string()),
            retry: None,
            patience: Patience::Full,
        }
    }

    /// Asks for another attempt, no sooner than this.
    #[must_use]
    pub fn retry_after(self, wait: Duration) -> Self {
        let retry = Some(wait);
        Self { retry, ..self }
    }

    /// Whether another attempt may succeed.
    pub fn is_temporary(&self) -> bool {
        self.retry.is_some()
    }

    pub(super) fn with(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    pub(super) fn wait(&self) -> Duration {
        self.retry.unwrap_or_default()
    }
}

impl fmt::Display for DeliveryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.cause)
    }
}

impl Error for DeliveryError {}

/// Where a channel's messages go.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) spec: ChannelSpec,
    pub(super) custom: Option<Arc<dyn AlertChannel>>,
    /// The channel's name, and the console that may send its alerts instead.
    #[cfg(feature = "console")]
    pub(super) relay: Option<(String, Arc<super::relay::Relay>)>,
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        let address = |route: &Self| route.custom.as_ref().map(|it| Arc::as_ptr(it).addr());
        self.spec == other.spec && address(self) == address(other)
    }
}

impl Route {
    pub(super) fn to(spec: ChannelSpec) -> Self {
        Self {
            spec,
            custom: None,
            #[cfg(feature = "console")]
            relay: None,
        }
    }

    /// Returns how many of the waiting alerts go into the next message, which is at least one.
    pub(super) fn batch_size(&self, waiting: &[Arc<Alert>]) -> usize {
        match &self.spec.destination {
            Destination::Chat { service, .. } => {
                chat::digest(*service, self.spec.language).batch_size(waiting)
            }
            Destination::Webhook { .. } => 1,
            _ => waiting.len(),
        }
    }
}

/// Keeps one route's connections open. It holds no user's channel, which could keep the registry alive.
#[derive(Default)]
pub(super) struct Transport {
    client: Option<Client>,
    #[cfg(feature = "email")]
    reached: mail::Reached,
}

impl Transport {
    /// Makes one attempt, and returns the service's answer.
    pub(super) fn send(
        &mut self,
        route: Route,
        alerts: &[Arc<Alert>],
    ) -> Result<String, DeliveryError> {
        #[cfg(feature = "console")]
        if let Some((name, relay)) = &route.relay
            && relay.hand_over(name, &route.spec, alerts)
        {
            return Ok("handed to the console".into());
        }
        let words = route.spec.language;
        match (&route.spec.destination, route.custom) {
            (
                Destination::Chat {
                    service,
                    web,
                    secret,
                    mention,
                },
                _,
            ) => {
                let client = Client::get_or_make(&mut self.client, web, secret.as_deref())?;
                chat::send(*service, client, secret.as_deref(), mention, alerts, words)
            }
            (Destination::Webhook { web, key }, _) => {
                let client = Client::get_or_make(&mut self.client, web, None)?;
                // A webhook's batch has several alerts only if the channel has just changed its kind.
                let send =
                    |_, alert: &Arc<Alert>| webhook::send(client, key.as_deref(), alert, words);
                alerts.iter().try_fold(String::new(), send)
            }
            #[cfg(feature = "email")]
            (Destination::Mail(server), _) => mail::send(server, alerts, words, &mut self.reached),
            #[cfg(not(feature = "email"))]
            (Destination::Mail(_), _) => Err(DeliveryError::permanent(
                "livepool was built without its \"email\" feature",
            )),
            (Destination::Log, _) => log(alerts, words).map_err(DeliveryError::permanent),
            (_, Some(custom)) => {
                custom.send(&Vec::from_iter(alerts.iter().map(|it| Alert::clone(it))))?;
                Ok(String::new())
            }
            (_, None) => Err(DeliveryError::permanent(
                "code has added no channel of this name",
            )),
        }
    }
}

fn log(alerts: &[Arc<Alert>], words: Language) -> io::Result<String> {
    for alert in alerts {
        let line = format!(
            "{}: {}\n",
            alert.signature(words),
            alert.body(words).replace('\n', " | ")
        );
        io::stderr().write_all(line.as_bytes())?;
    }
    Ok("written to standard error".into())
}

fn read_authorities(path: Option<&Path>) -> Result<Option<Vec<u8>>, DeliveryError> {
    let read = |path: &Path| {
        let unread = |error| format!("cannot read {}: {error}", path.display());
        std::fs::read(path).map_err(|error| DeliveryError::permanent(unread(error)))
    };
    path.map(read).transpose()
}

/// Returns an id that a retry shares, and that no other message has.
fn message_id(alerts: &[Arc<Alert>]) -> u128 {
    alerts.iter().fold(0, |id, alert| id ^ alert.id)
}
