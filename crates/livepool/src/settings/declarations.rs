//! Every setting, declared once. The readers, the schemas, the API, the metrics, the forms and the
//! command line all follow from the list at the end of this file.

use std::sync::Arc;
use std::time::Duration;

use super::by_cpus::ByCpus;
use super::kind::Kind;
use super::rejection::Rejection;
use super::value::{Capacity, Growth, MAX_THREADS, UNKNOWN_SIZE, Value};

/// What there is to say about a setting, besides its key and its type.
#[cfg_attr(not(feature = "admin"), allow(dead_code))]
pub(crate) struct Declaration {
    /// The kinds that have it.
    pub(crate) kinds: &'static [Kind],
    /// Its name in a form.
    pub(crate) label: &'static str,
    /// One line, without a full stop.
    pub(crate) help: &'static str,
    /// What a form suggests typing. A setting that has few values needs none.
    pub(crate) example: &'static str,
    /// The gauge of a number or a time. Any other setting is a label of `livepool_pool_info`.
    pub(crate) metric: &'static str,
    /// The gauge for a kind that has no threads, where the name of `metric` speaks of them.
    pub(crate) metric_without_threads: Option<&'static str>,
    /// The smallest value of a size.
    pub(crate) least: usize,
}

impl Declaration {
    const BLANK: Self = Self {
        kinds: &[Kind::Threads],
        label: "",
        help: "",
        example: "",
        metric: "",
        metric_without_threads: None,
        least: 0,
    };
}

const POOLS_AND_LIMITS: &[Kind] = &[Kind::Threads, Kind::Limit];

/// Makes [`Settings`] and [`Setting`] from entries of the form
/// `Variant = key: Type as ValueVariant, default EXPRESSION, { fields of a Declaration }`.
macro_rules! settings {
    ($(
        $(#[$doc:meta])*
        $variant:ident = $key:ident: $kind:ty as $value:ident, default $default:expr,
        { $($part:ident: $text:expr,)* }
    )*) => {
        /// Everything about a pool or a limit that can be changed while it runs, with
        /// [`Pool::update`](crate::Pool::update) or [`Limit::update`](crate::Limit::update).
        ///
        /// A field is a pool's alone unless it speaks of limits. An update that changes a field of
        /// the other kind is refused.
        ///
        /// ```
        /// # let pool = livepool::Pool::builder("query").build()?;
        /// pool.update(|it| {
        ///     (it.core_size, it.max_size) = (4, 32);
        ///     it.queue_timeout = Some(std::time::Duration::from_secs(1));
        /// })?;
        /// assert_eq!(pool.settings().max_size, 32);
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Settings {
            $($(#[$doc])* pub $key: $kind,)*
            pub(crate) kind: Kind,
        }

        /// One field of [`Settings`] with its value, for code that treats all fields alike.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub(crate) enum Setting {
            $($variant($kind),)*
            /// Any size or capacity, before it has been worked out.
            #[cfg_attr(not(feature = "config"), allow(dead_code))]
            ByCpus(Arc<ByCpus>),
        }

        impl Setting {
            pub(crate) const KEYS: &[&str] = &[$(stringify!($key),)*];

            pub(crate) fn key(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($key),)*
                    Self::ByCpus(size) => size.key,
                }
            }

            #[allow(clippy::needless_update, reason = "most entries leave a part out")]
            pub(crate) fn declaration(&self) -> &'static Declaration {
                match self {
                    $(Self::$variant(_) => &Declaration { $($part: $text,)* ..Declaration::BLANK },)*
                    Self::ByCpus(size) => Self::default_for(size).declaration(),
                }
            }

            pub(crate) fn value(&self) -> Value {
                match self {
                    $(Self::$variant(value) => Value::$value(value.clone()),)*
                    Self::ByCpus(size) => Value::ByCpus(Arc::clone(size)),
                }
            }

            /// The built-in default of the setting with this key.
            pub(crate) fn default_of(key: &str) -> Option<Self> {
                match key {
                    $(stringify!($key) => Some(Self::$variant($default)),)*
                    _ => None,
                }
            }

            /// The same setting with another value, which must be of the same type.
            pub(crate) fn with_value(&self, value: Value) -> Self {
                match (self, value) {
                    $((Self::$variant(_), Value::$value(value)) => Self::$variant(value),)*
                    (_, value) => unreachable!("{value} is of the wrong type for {}", self.key()),
                }
            }
        }

        impl Settings {
            fn declared_defaults() -> Self {
                Self { $($key: $default,)* kind: Kind::Threads }
            }

            /// Every field, also those that its kind does not have.
            pub(crate) fn all_fields(&self) -> [Setting; Setting::KEYS.len()] {
                let Self { $($key,)* kind: _ } = self.clone();
                [$(Setting::$variant($key),)*]
            }

            pub(crate) fn set(&mut self, setting: Setting) {
                match setting {
                    $(Setting::$variant(value) => self.$key = value,)*
                    Setting::ByCpus(_) => self.set(setting.on(cpus(), self.kind)),
                }
            }
        }
    };
}

impl Setting {
    fn default_for(size: &ByCpus) -> Self {
        Self::default_of(size.key).expect("the key is known")
    }

    pub(crate) fn is_by_cpus(&self) -> bool {
        matches!(self, Self::ByCpus(_))
    }

    /// The setting as a member of that kind has it on that many CPUs.
    pub(super) fn on(&self, cpus: usize, kind: Kind) -> Self {
        let Self::ByCpus(size) = self else {
            return self.clone();
        };
        let default = Self::default_for(size);
        default.with_value(default.value().resized(size.size_on(cpus), kind))
    }

    pub(crate) fn applies_to(&self, kind: Kind) -> bool {
        self.declaration().kinds.contains(&kind)
    }

    /// The value as a document spells it.
    pub(crate) fn text(&self) -> String {
        self.value().to_string()
    }

    /// Whether it is a bound or a switch that is off, and that is off unless someone sets it.
    #[cfg(feature = "alerts")]
    pub(crate) fn is_unused(&self) -> bool {
        let is_off = matches!(
            self.value(),
            Value::Timeout(None)
                | Value::OptionalSize(None)
                | Value::Nice(None)
                | Value::Flag(false)
                | Value::Capacity(Capacity::Unbounded)
        );
        is_off && Self::default_of(self.key()).as_ref() == Some(self)
    }
}

impl Kind {
    /// The keys of the settings that it has.
    #[cfg(feature = "config")]
    pub(crate) fn keys(self) -> Vec<&'static str> {
        Vec::from_iter(Settings::built_in(self).fields().iter().map(Setting::key))
    }
}

impl Settings {
    pub(crate) fn built_in(kind: Kind) -> Self {
        let mut settings = Self::declared_defaults();
        settings.kind = kind;
        (settings.max_size, settings.queue_capacity) = match kind {
            Kind::Threads => return settings,
            Kind::Limit => (100, settings.queue_capacity),
            Kind::External => (UNKNOWN_SIZE, Capacity::Unbounded),
        };
        (settings.core_size, settings.growth) = (0, Growth::Eager);
        settings
    }

    /// What they are the settings of.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The settings that its kind has.
    pub(crate) fn fields(&self) -> Vec<Setting> {
        let all = self.all_fields().into_iter();
        all.filter(|it| it.applies_to(self.kind)).collect()
    }

    /// The size that must not be above the maximum: a pool's core size, or a limit's minimum.
    pub(crate) fn floor(&self) -> usize {
        match self.kind {
            Kind::Limit => self.min_size,
            _ => self.core_size,
        }
    }

    /// The setting that would make [`floor`](Self::floor) this size.
    pub(crate) fn floor_of(&self, size: usize) -> Setting {
        match self.kind {
            Kind::Limit => Setting::MinSize(size),
            _ => Setting::CoreSize(size),
        }
    }

    /// The fields that differ, as this value has them and as `other` does.
    pub(crate) fn differences(
        &self,
        other: &Self,
    ) -> impl Iterator<Item = (Setting, Setting)> + use<> {
        let pairs = self.all_fields().into_iter().zip(other.all_fields());
        pairs.filter(|(ours, theirs)| ours != theirs)
    }
}

pub(super) fn cpus() -> usize {
    crate::sync::cpus().min(MAX_THREADS)
}

settings! {
    /// Below this many threads, each new task gets a new one. Default: the CPUs available.
    ///
    /// Raising it starts a thread for each queued task. After lowering it, the surplus threads
    /// leave once they have been idle for a keep-alive.
    CoreSize = core_size: usize as Size, default cpus(), {
        label: "Core size",
        help: "Below this many threads, each new task gets a new one",
        example: "4 or cpus",
        metric: "livepool_core_threads",
    }
    /// For a limit alone: the lowest that it may choose under [`Growth::Auto`]. Default: 1.
    MinSize = min_size: usize as Size, default 1, {
        kinds: &[Kind::Limit],
        label: "Min size",
        help: "The lowest size that an automatic limit may choose",
        example: "1",
        metric: "livepool_min_size",
        least: 1,
    }
    /// The most threads that the pool may have, from 1 to 65,535. Default: the CPUs available.
    /// After lowering it, surplus threads finish their current task and take no other.
    ///
    /// For a limit, the most weight that its permits may have together. Default: 100. Lowering it
    /// takes no permit back.
    MaxSize = max_size: usize as Size, default cpus(), {
        kinds: &Kind::ALL,
        label: "Max size",
        help: "The most threads, permits or connections that may be in use",
        example: "16 or 2 * cpus",
        metric: "livepool_max_threads",
        metric_without_threads: Some("livepool_max_size"),
        least: 1,
    }
    /// How long a thread above the core size may be idle before it leaves. Default: 60 s.
    KeepAlive = keep_alive: Duration as Duration, default Duration::from_secs(60), {
        label: "Keep-alive",
        help: "How long a thread above the core size may be idle",
        example: "60s",
        metric: "livepool_keep_alive_seconds",
    }
    /// Whether the keep-alive applies to core threads too. Default: false.
    AllowCoreTimeout = allow_core_timeout: bool as Flag, default false, {
        label: "Core timeout",
        help: "Whether idle core threads leave too",
    }
    /// How many tasks may wait for a thread, or for a limit's permit. Default: 1,024.
    ///
    /// Lowering it drops nothing. Raising it lets waiting submitters in.
    QueueCapacity = queue_capacity: Capacity as Capacity, default Capacity::Bounded(1024), {
        kinds: POOLS_AND_LIMITS,
        label: "Queue capacity",
        help: "How many tasks may wait for their turn; 0 is a hand-off",
        example: "1024 or unbounded",
        metric: "livepool_queue_capacity",
    }
    /// What happens to a task that does not fit. A change applies from the next such task.
    Rejection = rejection: Rejection as Rejection, default Rejection::Abort, {
        label: "Rejection",
        help: "What happens to a task that does not fit",
    }
    /// Whether the pool queues or grows first, and whether a pool or a limit chooses its own size.
    Growth = growth: Growth as Growth, default Growth::QueueFirst, {
        kinds: POOLS_AND_LIMITS,
        label: "Growth",
        help: "Whether the pool queues first, grows first, or finds its own size",
    }
    /// A task that has been in the queue for longer than this expires and never runs. A delay, and
    /// the wait for room, do not count. A change applies to tasks that are queued. Limits have it too.
    /// Default: none.
    QueueTimeout = queue_timeout: Option<Duration> as Timeout, default None, {
        kinds: POOLS_AND_LIMITS,
        label: "Queue timeout",
        help: "A task that is queued for longer never runs",
        example: "5s or none",
        metric: "livepool_queue_timeout_seconds",
    }
    /// A task that runs for longer than this is counted and reported, once. A change applies to
    /// tasks that are running. For a limit, it is the time that a permit is held. Default: none.
    RunTimeout = run_timeout: Option<Duration> as Timeout, default None, {
        kinds: POOLS_AND_LIMITS,
        label: "Run timeout",
        help: "A task that runs for longer is reported",
        example: "30s or none",
        metric: "livepool_run_timeout_seconds",
    }
    /// Whether such a task is also [asked to stop](crate::stop_requested). A limit
    /// [drops the future](crate::Limit::run) instead. Default: false.
    StopOnRunTimeout = stop_on_run_timeout: bool as Flag, default false, {
        kinds: POOLS_AND_LIMITS,
        label: "Stop on timeout",
        help: "Whether such a task is also asked to stop",
    }
    /// Under [`Growth::Auto`], the pool gives threads back while its tasks' mean run time is above
    /// this, and does not grow while its running tasks are older. It keeps a frozen downstream from
    /// taking the pool to its maximum. Limits have it too.
    /// Default: none.
    TargetRunTime = target_run_time: Option<Duration> as Timeout, default None, {
        kinds: POOLS_AND_LIMITS,
        label: "Target run time",
        help: "An automatic pool shrinks while its mean run time is above this",
        example: "200ms or none",
        metric: "livepool_target_run_time_seconds",
    }
    /// How many submitters and [`run`](crate::Pool::run) calls may wait for room in the queue. The
    /// next one gets [`Saturated`](crate::Reason::Saturated). Default: unbounded.
    ///
    /// Lowering it turns away nobody who is already waiting.
    MaxWaiting = max_waiting: Capacity as Capacity, default Capacity::Unbounded, {
        label: "Max waiting",
        help: "How many submitters may wait for room in the queue",
        example: "100 or unbounded",
        metric: "livepool_max_waiting_submitters",
    }
    /// The most tasks that one [named group](crate::TaskBuilder::group) may run at once. For a limit,
    /// the most weight that one may hold. Default: none.
    ///
    /// Lowering it stops no task that has started.
    GroupMaxSize = group_max_size: Option<usize> as OptionalSize, default None, {
        kinds: POOLS_AND_LIMITS,
        label: "Max per group",
        help: "The most that one named group may run at once",
        example: "4 or none",
        metric: "livepool_group_max_size",
        least: 1,
    }
    /// The most that all of an application's instances may have together. The fleet console divides
    /// it among them by their demand, and each one's share is a ceiling beside `max_size`. With no
    /// console, it is a ceiling on this instance alone. Limits have it too. Default: none.
    ///
    /// An instance always has its core size or minimum size, and at least 1. A share changes no
    /// setting, and shows in [`Stats::limit`](crate::Stats::limit).
    FleetMaxSize = fleet_max_size: Option<usize> as OptionalSize, default None, {
        kinds: &Kind::ALL,
        label: "Fleet budget",
        help: "The most that all of an application's instances may have together",
        example: "200 or none",
        metric: "livepool_fleet_max_size",
        least: 1,
    }
    /// On Linux, the workers' priority, from -20 (first) to 19 (last). Default: none, which leaves
    /// them the value of the thread that built the pool.
    ///
    /// A change applies at once, also to workers that are busy. Lowering a thread's value takes a
    /// privilege; without it, or on another system, the pool runs on and has a warning.
    Nice = nice: Option<i32> as Nice, default None, {
        label: "Nice",
        help: "On Linux, the workers' priority, from -20 (first) to 19 (last)",
        example: "5 or none",
        metric: "livepool_nice",
    }
}
