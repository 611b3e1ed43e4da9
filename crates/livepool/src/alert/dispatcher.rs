//! Keeps a registry's channels by name, and routes each alert to their outboxes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::channel::Route;
use super::outbox::Outbox;
use super::{Alert, AlertChannel, AlertStatus, ChannelStatus};
use crate::config::AlertSettings;
use crate::config::alerts::{ChannelSpec, Destination, Language};

#[derive(Default)]
pub(super) struct Dispatcher {
    /// The document's settings from which the outboxes were made.
    document: Arc<AlertSettings>,
    custom: BTreeMap<String, Arc<dyn AlertChannel>>,
    outboxes: BTreeMap<String, Arc<Outbox>>,
    #[cfg(feature = "console")]
    pub(super) relay: Arc<super::relay::Relay>,
}

impl Dispatcher {
    pub(super) fn follow(&mut self, document: &Arc<AlertSettings>) {
        if !Arc::ptr_eq(&self.document, document) {
            self.document = Arc::clone(document);
            self.reroute();
        }
    }

    /// Adds a custom channel. Returns the one that it replaces, for the caller to drop under no lock.
    pub(super) fn add(
        &mut self,
        name: String,
        channel: Arc<dyn AlertChannel>,
        document: &Arc<AlertSettings>,
    ) -> Option<Arc<dyn AlertChannel>> {
        let replaced = self.custom.insert(name, channel);
        self.document = Arc::clone(document);
        self.reroute();
        replaced
    }

    /// Queues each alert in its channels' outboxes. `is_urgent` means that the process is about to end.
    pub(super) fn deliver(&mut self, alerts: &[Arc<Alert>], is_urgent: bool) {
        // A channel that code's policy names and never added gets an outbox, whose failures say so.
        let news = alerts.iter().filter(|it| it.status == AlertStatus::Firing);
        for name in news.flat_map(|it| it.send_to.iter().flatten()) {
            if !self.outboxes.contains_key(name) && !self.document.channels.contains_key(name) {
                (self.outboxes).insert(name.clone(), Outbox::new(name, self.route(name)));
            }
        }
        for (name, outbox) in &self.outboxes {
            let is_known =
                self.custom.contains_key(name) || self.document.channels.contains_key(name);
            let is_for_it =
                |it: &&Arc<Alert>| it.send_to.as_ref().map_or(is_known, |it| it.contains(name));
            outbox.add(alerts.iter().filter(is_for_it).cloned(), is_urgent);
        }
    }

    pub(super) fn statuses(&self) -> Vec<ChannelStatus> {
        self.outboxes.values().map(|it| it.status()).collect()
    }

    pub(super) fn outboxes(&self) -> Vec<Arc<Outbox>> {
        self.outboxes.values().cloned().collect()
    }

    /// Rebuilds the outboxes. A channel that keeps its name keeps its queue, counts and rate limit.
    fn reroute(&mut self) {
        let mut former = std::mem::take(&mut self.outboxes);
        for name in self.document.channels.keys().chain(self.custom.keys()) {
            let route = self.route(name);
            if route.spec.destination == Destination::Off || self.outboxes.contains_key(name) {
                continue;
            }
            let outbox = match former.remove(name) {
                Some(outbox) => outbox.rerouted(route),
                None => Outbox::new(name, route),
            };
            self.outboxes.insert(name.clone(), outbox);
        }
        former.values().for_each(|outbox| outbox.abandon());
    }

    fn route(&self, name: &str) -> Route {
        let spec = self.document.channels.get(name).cloned();
        let spec = spec.unwrap_or(ChannelSpec {
            destination: Destination::Custom,
            gap: Duration::ZERO,
            language: Language::English,
        });
        let custom = self
            .custom
            .get(name)
            .filter(|_| spec.destination == Destination::Custom);
        Route {
            custom: custom.cloned(),
            #[cfg(feature = "console")]
            relay: Some((name.into(), Arc::clone(&self.relay))),
            ..Route::to(spec)
        }
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.outboxes.values().for_each(|outbox| outbox.close());
    }
}
