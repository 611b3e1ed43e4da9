//! What a document or code says about alerts. Acting on it is the `alert` module's job.

mod channel;
mod policy;
mod read;
mod rule;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

pub(crate) use channel::mention;
pub(crate) use channel::{ChannelSpec, Chat, Destination, Language, MAX_MENTIONS, Web};
pub(in crate::config) use channel::{KINDS, keys_of, read_channel};
#[cfg(feature = "email")]
pub(crate) use channel::{Mail, MailSecurity};
pub use policy::{AlertPolicy, RuleOptions};
pub(crate) use policy::{EffectiveOptions, Policies};
pub(in crate::config) use read::{POLICY_KEYS, ROOT_KEYS, read_pool, read_root};
pub use rule::AlertRule;
pub(crate) use rule::{FAILING_PERCENT, FEWEST_FAILURES};

pub(crate) const MAX_CHANNELS: usize = 100;
pub(crate) const DEFAULT_CHECK_PERIOD: Duration = Duration::from_secs(5);
pub(crate) const CHECK_PERIODS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(3600);

/// The alert settings of a document or of code. They have no `Debug`, since they hold secrets.
#[derive(Clone, Default)]
pub(crate) struct AlertSettings {
    pub(crate) check_every: Option<Duration>,
    pub(crate) service: Option<String>,
    pub(crate) instance: Option<String>,
    pub(crate) channels: BTreeMap<String, ChannelSpec>,
    /// The policy for every pool, and for the source.
    pub(crate) policy: AlertPolicy,
    pub(crate) pools: HashMap<String, AlertPolicy>,
}
