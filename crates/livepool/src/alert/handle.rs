//! The public handle through which code configures and reads alerts.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Alert, AlertChannel, Alerter, ChannelStatus};
use crate::config::AlertSettings;
use crate::config::alerts::{AlertPolicy, CHECK_PERIODS};
use crate::registry::{Monitor, Registry};
use crate::settings::InvalidSettings;

/// A registry's alerts, from [`Registry::alerts`].
///
/// ```
/// use livepool::{Alert, AlertPolicy, Registry};
///
/// let registry = Registry::new();
/// let alerts = registry.alerts();
/// alerts.add_channel("pager", |alerts: &[Alert]| {
///     alerts.iter().for_each(|alert| println!("{alert}"));
///     Ok(())
/// });
/// alerts.set_pool_policy("batch", AlertPolicy::new().enabled(false))?;
/// # Ok::<(), livepool::InvalidSettings>(())
/// ```
///
/// Each option comes from the last of these that has it: the default, code's policy for every
/// pool, the document's `[alerts]`, code's policy for the pool, and the document's. Changes apply
/// from the next check. This handle does not keep the registry alive.
///
/// Needs the feature `alerts`.
#[derive(Clone)]
pub struct Alerts(Arc<Monitor>);

impl Registry {
    /// The registry's alerts: what is firing, and their rules and channels in code.
    ///
    /// Needs the feature `alerts`.
    pub fn alerts(&self) -> Alerts {
        Alerts(Arc::clone(self.monitor()))
    }
}

impl Alerts {
    /// Adds a channel of your own, in place of any that code has added by that name.
    ///
    /// For a document to route to it, the document declares it with `kind = "custom"`. A channel
    /// of that name and of another kind takes its place.
    pub fn add_channel(&self, name: impl Into<String>, channel: impl AlertChannel) {
        let channel: Arc<dyn AlertChannel> = Arc::new(channel);
        let mut dispatcher = self.alerter().dispatcher.lock();
        let _replaced = dispatcher.add(name.into(), channel, &self.0.alerts());
        drop(dispatcher);
    }

    /// Sets code's policy for every pool and for the source, in place of the one before.
    ///
    /// # Errors
    /// If a rule is given an option that it does not have, or a value is invalid.
    pub fn set_policy(&self, policy: AlertPolicy) -> Result<(), InvalidSettings> {
        policy.check(false)?;
        self.edit(|code| code.policy = policy);
        Ok(())
    }

    /// Sets code's policy for the pool of that name, which need not exist yet.
    ///
    /// # Errors
    /// As for [`set_policy`](Self::set_policy).
    pub fn set_pool_policy(&self, pool: &str, policy: AlertPolicy) -> Result<(), InvalidSettings> {
        policy.check(true)?;
        self.edit(|code| drop(code.pools.insert(pool.into(), policy)));
        Ok(())
    }

    /// Sets how often the rules are checked, unless the document does. Default: five seconds.
    ///
    /// # Errors
    /// If that is under 10 ms or over an hour.
    pub fn set_check_every(&self, period: Duration) -> Result<(), InvalidSettings> {
        if !CHECK_PERIODS.contains(&period) {
            let (key, problem) = ("check_every", "must be from 10ms to 1h".into());
            return Err(InvalidSettings { key, problem });
        }
        self.edit(|code| code.check_every = Some(period));
        self.0.reschedule();
        Ok(())
    }

    /// Names the service in messages, unless the document does. Default: the program's file name.
    pub fn set_service(&self, name: impl Into<String>) {
        let name = Some(name.into());
        self.edit(|code| code.service = name);
    }

    /// Names this instance in messages, unless the document does. Default: the host's name.
    pub fn set_instance(&self, name: impl Into<String>) {
        let name = Some(name.into());
        self.edit(|code| code.instance = name);
    }

    /// The rules that are firing, those in a quiet period included, in order of pool.
    pub fn firing(&self) -> Vec<Alert> {
        let firing = self.alerter().firing().into_iter();
        firing.map(Arc::unwrap_or_clone).collect()
    }

    /// The latest 256 alerts, oldest first, whether or not a channel took them.
    pub fn recent(&self) -> Vec<Alert> {
        let recent = self.alerter().recent();
        recent.into_iter().map(Arc::unwrap_or_clone).collect()
    }

    /// How each channel is doing, in order of name.
    pub fn channels(&self) -> Vec<ChannelStatus> {
        self.alerter().channels(&self.0)
    }

    fn alerter(&self) -> &Alerter {
        Alerter::of(&self.0)
    }

    fn edit(&self, edit: impl FnOnce(&mut AlertSettings)) {
        edit(Arc::make_mut(&mut self.alerter().code.lock()));
    }
}

impl fmt::Debug for Alerts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Alerts")
            .field("channels", &self.channels())
            .finish_non_exhaustive()
    }
}
