//! The facts about a pool that several messages share.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::nullable;

/// What a bound is on. A kind that the reader does not know is external, of which it expects least.
#[derive(Clone, Debug, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Threads,
    Limit,
    #[serde(other)]
    External,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Threads, Self::Limit, Self::External];

    /// The table of a document that declares those of this kind.
    pub fn table(self) -> &'static str {
        match self {
            Self::Threads => "pools",
            Self::Limit => "limits",
            Self::External => "external",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Threads => "threads",
            Self::Limit => "limit",
            Self::External => "external",
        })
    }
}

/// Spells a setting that is a size of whole mebibytes as a document may, such as `512MiB`.
/// Such a size is taken to be in bytes. Returns `None` for any other value.
pub fn in_bytes(key: &str, value: &str) -> Option<String> {
    let size: u64 = value.parse().ok().filter(|_| key.ends_with("_size"))?;
    let mut units = [(40, "TiB"), (30, "GiB"), (20, "MiB")].into_iter();
    let (bits, unit) = units.find(|(bits, _)| size > 0 && size.trailing_zeros() >= *bits)?;
    Some(format!("{}{unit}", size >> bits))
}

/// Shows an amount in a few characters, such as `2.5G`, or `61.4MiB` if it is in bytes.
pub fn scaled(mut amount: f64, is_bytes: bool) -> String {
    let (step, units) = match is_bytes {
        false => (1000.0, ["", "k", "M", "G", "T", "P", "E"]),
        true => (1024.0, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]),
    };
    let mut power = 0;
    while amount >= step && power + 1 < units.len() {
        (amount, power) = (amount / step, power + 1);
    }
    format!("{}{}", (amount * 10.0).round() / 10.0, units[power])
}

/// Whether a pool of that `max_size`, and its weights, seem to be in bytes.
pub fn is_in_bytes(max_size: impl ToString) -> bool {
    in_bytes("max_size", &max_size.to_string()).is_some()
}

/// Each setting by its key. A process of another release may have more keys, or fewer.
pub type Settings = BTreeMap<String, SettingValue>;

/// Gives `Settings` a name in a schema, so that a server can put its own keys under that name.
#[cfg(feature = "schema")]
#[derive(schemars::JsonSchema)]
#[schemars(rename = "Settings", description = "Spelled as in a document.")]
pub struct SettingsSchema(pub Settings);

/// A setting's value, spelled as in a document.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum SettingValue {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl SettingValue {
    /// Returns `None` unless the value is a whole number, as for `"unbounded"`.
    pub fn count(&self) -> Option<u64> {
        match self {
            Self::Number(number) => number.as_u64(),
            _ => None,
        }
    }
}

impl From<u64> for SettingValue {
    fn from(count: u64) -> Self {
        Self::Number(count.into())
    }
}

impl fmt::Display for SettingValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}

macro_rules! stats {
    ($($(#[$attribute:meta])* $field:ident,)*) => {
        /// A pool's gauges, and its counters since it was built. A thread pool has them all. For another
        /// kind, a figure that it does not have, or that its library does not report, is null.
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        pub struct Stats {
            /// The age of the oldest running task.
            #[serde(deserialize_with = "nullable")]
            pub longest_running_seconds: Option<f64>,
            $($(#[$attribute])* #[serde(deserialize_with = "nullable")] pub $field: Option<u64>,)*
            /// The figures that the library declares and no reader asks for by name. They are only written.
            #[serde(flatten, skip_deserializing)]
            #[cfg_attr(feature = "schema", schemars(skip))]
            pub others: BTreeMap<&'static str, Option<u64>>,
        }

        impl Stats {
            /// Sorts the library's figures into the fields.
            ///
            /// # Errors
            /// With the name of a field that has no figure.
            pub fn from_figures(
                longest_running_seconds: Option<f64>,
                mut figures: BTreeMap<&'static str, Option<u64>>,
            ) -> Result<Self, &'static str> {
                Ok(Self {
                    longest_running_seconds,
                    $($field: figures.remove(stringify!($field)).ok_or(stringify!($field))?,)*
                    others: figures,
                })
            }
        }
    };
}

// A new figure travels in `others`. List it here, with `#[serde(default)]`, only when a reader needs it.
stats! {
    #[serde(default)]
    in_use,
    #[serde(default)]
    limit,
    #[serde(default)]
    failed,
    #[serde(default)]
    futures,
    threads,
    active,
    thread_limit,
    peak_threads,
    recent_peak_threads,
    queued,
    waiting,
    submitted,
    completed,
    panicked,
    refused,
    caller_ran,
    discarded,
    rejected,
    cancelled,
    expired,
    run_timeouts,
    thread_failures,
}

impl Stats {
    /// The capacity in use. A process of the first release says only how many workers are active.
    pub fn in_use(&self) -> Option<u64> {
        self.in_use.or(self.active)
    }

    /// The most that can be in use now, for a process of any release.
    pub fn limit(&self) -> Option<u64> {
        self.limit.or(self.thread_limit)
    }
}

/// What is the matter with a pool now.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Health {
    pub level: Level,
    #[serde(deserialize_with = "nullable")]
    pub reason: Option<String>,
}

/// How much a pool needs a look, from least to most. A level that the reader does not know is trouble.
#[derive(Clone, Debug, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Stopped,
    Idle,
    Ok,
    Warning,
    #[serde(other)]
    Trouble,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Task"))]
pub struct RunningTask {
    #[serde(deserialize_with = "nullable")]
    pub name: Option<String>,
    /// Where the task was submitted.
    pub location: String,
    pub running_for_seconds: f64,
    /// A permit's weight, or 1 for a thread.
    #[serde(default = "one")]
    pub weight: u64,
}

fn one() -> u64 {
    1
}

/// What a pool did in one interval.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Interval {
    /// The interval's length.
    pub seconds: f64,
    #[serde(flatten)]
    pub rates: Rates,
}

/// How busy a pool was, alone or across a fleet. Rates are for each second. What an external pool
/// does not report is null.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rates {
    /// The mean number of workers that had a task, or the mean of any other capacity in use.
    #[serde(deserialize_with = "nullable")]
    pub busy_threads: Option<f64>,
    /// From 0 to 1.
    #[serde(deserialize_with = "nullable")]
    pub utilisation: Option<f64>,
    #[serde(deserialize_with = "nullable")]
    pub submitted_rate: Option<f64>,
    #[serde(deserialize_with = "nullable")]
    pub completed_rate: Option<f64>,
    /// A part of `completed_rate`.
    #[serde(default)]
    pub failed_rate: Option<f64>,
    #[serde(deserialize_with = "nullable")]
    pub rejected_rate: Option<f64>,
    #[serde(deserialize_with = "nullable")]
    pub expired_rate: Option<f64>,
    /// Null if no task ended.
    #[serde(deserialize_with = "nullable")]
    pub wait_seconds: Option<Latency>,
    /// Null if no task ended.
    #[serde(deserialize_with = "nullable")]
    pub run_seconds: Option<Latency>,
}

/// How long tasks waited or ran, in seconds.
#[derive(Clone, Debug, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Latency {
    pub mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}
