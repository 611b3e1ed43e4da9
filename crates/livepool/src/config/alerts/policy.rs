//! The options of rules, and the layers that they come from.

use std::sync::Arc;
use std::time::Duration;

use super::channel::{MAX_MENTIONS, mention};
use super::{AlertRule, AlertSettings, FAILING_PERCENT};
use crate::config::Quoted;
use crate::config::budget::buffer;
use crate::settings::InvalidSettings;

/// Rules, routing and muting, as under `[alerts]` or `[pools.NAME.alerts]` in a document. What it
/// leaves out comes from the layer below.
///
/// ```
/// use std::time::Duration;
/// use livepool::{AlertPolicy, AlertRule, RuleOptions};
///
/// let early = RuleOptions::new().above_percent(50.0).lasting(Duration::from_secs(5));
/// let policy = AlertPolicy::new()
///     .send_to(["pager"])
///     .rule(AlertRule::QueueFull, early)
///     .rule(AlertRule::Changed, RuleOptions::new().enabled(false));
/// ```
///
/// Needs the feature `alerts`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AlertPolicy {
    pub(super) general: RuleOptions,
    rules: Vec<(AlertRule, RuleOptions)>,
}

/// The options of one rule, for [`AlertPolicy::rule`].
///
/// ```
/// use std::time::Duration;
/// use livepool::{AlertPolicy, AlertRule, RuleOptions};
///
/// let tolerant = RuleOptions::new().above_count(100).within(Duration::from_secs(60));
/// let policy = AlertPolicy::new().rule(AlertRule::Rejected, tolerant);
/// ```
///
/// Needs the feature `alerts`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RuleOptions {
    pub(super) enabled: Option<bool>,
    pub(super) send_to: Option<Arc<[String]>>,
    pub(super) mention: Option<Arc<[String]>>,
    pub(super) quiet: Option<Duration>,
    pub(super) lasting: Option<Duration>,
    pub(super) resolve_after: Option<Duration>,
    pub(super) percent: Option<f64>,
    pub(super) count: Option<u64>,
    pub(super) within: Option<Duration>,
    pub(super) longer_than: Option<Duration>,
}

impl AlertPolicy {
    /// Makes a policy that leaves every option to the layer below.
    pub fn new() -> Self {
        Self::default()
    }

    /// False mutes every rule. True unmutes them, except those that are turned off one by one.
    pub fn enabled(mut self, enabled: bool) -> Self {
        self.general = self.general.enabled(enabled);
        self
    }

    /// Sets [`RuleOptions::send_to`] for every rule.
    pub fn send_to(mut self, channels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.general = self.general.send_to(channels);
        self
    }

    /// Sets [`RuleOptions::mention`] for every rule.
    pub fn mention(mut self, people: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.general = self.general.mention(people);
        self
    }

    /// Sets [`RuleOptions::quiet`] for every rule but `changed`.
    pub fn quiet(mut self, period: Duration) -> Self {
        self.general = self.general.quiet(period);
        self
    }

    /// Gives one rule options, in place of any that this policy had for it.
    pub fn rule(mut self, rule: AlertRule, options: RuleOptions) -> Self {
        self.rules.retain(|(held, _)| *held != rule);
        // A document may have thousands of policies, so none keeps spare room.
        self.rules.reserve_exact(1);
        self.rules.push((rule, options));
        self
    }

    /// Whether a notice that belongs to no rule goes to that channel.
    #[cfg(feature = "__console_server")]
    pub(crate) fn notifies(&self, channel: &str) -> bool {
        let RuleOptions {
            enabled, send_to, ..
        } = &self.general;
        *enabled != Some(false)
            && send_to
                .as_ref()
                .is_none_or(|it| it.iter().any(|it| it == channel))
    }

    /// Returns the policy's heap memory, without the lists that it shares with other policies.
    pub(in crate::config) fn bytes(&self) -> usize {
        buffer(&self.rules)
    }

    pub(in crate::config) fn options(&self, rule: AlertRule) -> Option<&RuleOptions> {
        let found = self.rules.iter().find(|(held, _)| *held == rule);
        found.map(|(_, options)| options)
    }

    /// Validates a policy from code, by the rules that apply to a document's.
    pub(crate) fn check(&self, is_for_pool: bool) -> Result<(), InvalidSettings> {
        if is_for_pool && self.options(AlertRule::SourceFailing).is_some() {
            let (key, problem) = (AlertRule::SourceFailing.name(), NO_POOLS_RULE.into());
            return Err(InvalidSettings { key, problem });
        }
        self.general.check_mentions()?;
        (self.rules.iter()).try_for_each(|(rule, options)| options.check(*rule))
    }
}

pub(super) const NO_POOLS_RULE: &str = "is about the document's source, and not about one pool";

impl RuleOptions {
    /// Makes options that leave everything to the layer below.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the rule is checked. Default: true.
    pub fn enabled(mut self, enabled: bool) -> Self {
        self.enabled = Some(enabled);
        self
    }

    /// The names of the channels that get the rule's messages. Default: all.
    pub fn send_to(mut self, channels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.send_to = Some(channels.into_iter().map(Into::into).collect());
        self
    }

    /// Whom a chat message mentions when the rule fires, in place of the channel's own list.
    pub fn mention(mut self, people: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.mention = Some(people.into_iter().map(Into::into).collect());
        self
    }

    /// For how long after firing for a pool the rule only counts what happens. Default: five
    /// minutes, and zero for `changed`.
    pub fn quiet(mut self, period: Duration) -> Self {
        self.quiet = Some(period);
        self
    }

    /// How long the trouble must last before the rule fires. In a document this is `for`.
    pub fn lasting(mut self, time: Duration) -> Self {
        self.lasting = Some(time);
        self
    }

    /// How long the trouble must be gone before the alert is resolved. Default: six checks.
    pub fn resolve_after(mut self, time: Duration) -> Self {
        self.resolve_after = Some(time);
        self
    }

    /// The threshold of `busy`, `queue_full` or `failing`, from 0 to 100.
    pub fn above_percent(mut self, percent: f64) -> Self {
        self.percent = Some(percent);
        self
    }

    /// For a rule that counts events, how many it lets pass [`within`](Self::within) a time.
    /// Default: none.
    pub fn above_count(mut self, events: u64) -> Self {
        self.count = Some(events);
        self
    }

    /// How far back events are counted. Default: one minute.
    pub fn within(mut self, time: Duration) -> Self {
        self.within = Some(time);
        self
    }

    /// Has `queue_timeout` also count the tasks that ran after waiting longer than this.
    pub fn longer_than(mut self, wait: Duration) -> Self {
        self.longer_than = Some(wait);
        self
    }

    fn check(&self, rule: AlertRule) -> Result<(), InvalidSettings> {
        let keys = rule.keys();
        let has = |key| keys.contains(&key);
        for (key, is_set, applies) in [
            ("mention", self.mention.is_some(), has("mention")),
            ("lasting", self.lasting.is_some(), has("for")),
            (
                "resolve_after",
                self.resolve_after.is_some(),
                has("resolve_after"),
            ),
            (
                "above_percent",
                self.percent.is_some(),
                rule.measures_share(),
            ),
            ("above_count", self.count.is_some(), rule.counts_events()),
            ("within", self.within.is_some(), has("within")),
            (
                "longer_than",
                self.longer_than.is_some(),
                has("longer_than"),
            ),
        ] {
            if is_set && !applies {
                let problem = format!("is no option of the rule {rule}");
                return Err(InvalidSettings { key, problem });
            }
        }
        if let Some(percent) = self.percent.filter(|it| !(0.0..=100.0).contains(it)) {
            let (key, problem) = ("above_percent", format!("is {percent}, not 0 to 100"));
            return Err(InvalidSettings { key, problem });
        }
        self.check_mentions()
    }

    fn check_mentions(&self) -> Result<(), InvalidSettings> {
        let (key, people) = ("mention", self.mention.as_deref().unwrap_or_default());
        if people.len() > MAX_MENTIONS {
            let problem = format!("has over the limit of {MAX_MENTIONS} people");
            return Err(InvalidSettings { key, problem });
        }
        people.iter().try_for_each(|person| {
            let problem = |cause| format!("{} {cause}", Quoted(person));
            let checked = mention(person).map(drop).map_err(problem);
            checked.map_err(|problem| InvalidSettings { key, problem })
        })
    }
}

/// The policies that apply to one pool or to the source, the one with most precedence first.
#[derive(Clone, Copy)]
pub(crate) struct Policies<'a>([Option<&'a AlertPolicy>; 4]);

/// One rule's options, with the defaults filled in.
pub(crate) struct EffectiveOptions<'a> {
    pub(crate) send_to: Option<&'a [String]>,
    pub(crate) mention: Option<&'a [String]>,
    pub(crate) quiet: Duration,
    pub(crate) lasting: Duration,
    pub(crate) resolve_after: Duration,
    pub(crate) percent: f64,
    pub(crate) count: u64,
    pub(crate) within: Duration,
    pub(crate) longer_than: Option<Duration>,
}

impl<'a> Policies<'a> {
    pub(crate) fn of(
        pool: Option<&str>,
        code: &'a AlertSettings,
        document: &'a AlertSettings,
    ) -> Self {
        let own = |settings: &'a AlertSettings| settings.pools.get(pool?);
        Self([
            own(document),
            own(code),
            Some(&document.policy),
            Some(&code.policy),
        ])
    }

    /// Returns the rule's options, or `None` if the rule is off.
    pub(crate) fn resolve(
        self,
        rule: AlertRule,
        check_every: Duration,
    ) -> Option<EffectiveOptions<'a>> {
        let policies = || self.0.into_iter().flatten();
        let own = || policies().filter_map(|it| it.options(rule));
        let all = || policies().flat_map(|it| it.options(rule).into_iter().chain([&it.general]));
        let is_muted = policies().find_map(|it| it.general.enabled) == Some(false);
        if is_muted || own().find_map(|it| it.enabled) == Some(false) {
            return None;
        }
        let (percent, seconds) = match rule {
            AlertRule::Busy => (90.0, 60),
            AlertRule::QueueFull => (80.0, 10),
            AlertRule::Failing => (FAILING_PERCENT, 0),
            AlertRule::Stalled => (0.0, 30),
            AlertRule::SourceFailing => (0.0, 10),
            _ => (0.0, 0),
        };
        let quiet = match rule {
            AlertRule::Changed => own().find_map(|it| it.quiet).unwrap_or_default(),
            _ => (all().find_map(|it| it.quiet)).unwrap_or(Duration::from_secs(300)),
        };
        Some(EffectiveOptions {
            send_to: all().find_map(|it| it.send_to.as_deref()),
            mention: all().find_map(|it| it.mention.as_deref()),
            quiet,
            lasting: (own().find_map(|it| it.lasting)).unwrap_or(Duration::from_secs(seconds)),
            resolve_after: (own().find_map(|it| it.resolve_after)).unwrap_or(6 * check_every),
            percent: own().find_map(|it| it.percent).unwrap_or(percent),
            count: own().find_map(|it| it.count).unwrap_or(0),
            within: (own().find_map(|it| it.within))
                .unwrap_or(Duration::from_secs(60))
                .max(check_every),
            longer_than: own().find_map(|it| it.longer_than),
        })
    }
}
