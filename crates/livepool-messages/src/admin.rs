//! The replies of a service's admin API.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::alert::{Alert, Channel};
use crate::nullable;
use crate::pool::{Health, Interval, Kind, RunningTask, SettingValue, Settings, Stats};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Status {
    /// The library's version.
    pub livepool: String,
    #[serde(deserialize_with = "nullable")]
    pub service: Option<String>,
    #[serde(deserialize_with = "nullable")]
    pub instance: Option<String>,
    #[cfg_attr(feature = "schema", schemars(extend("format" = "date-time")))]
    pub time: String,
    pub access: Access,
    /// Who is signed in, if the API is mounted behind a service's own sign-in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// Null if the registry has no source.
    #[serde(deserialize_with = "nullable")]
    pub source: Option<Source>,
    pub warnings: Vec<String>,
}

/// What this request's token or actor allows.
#[derive(Clone, Debug, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Change,
    NeedsToken,
    ReadOnly,
}

/// The health of the place that the document comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Source {
    pub name: String,
    /// True if the source's latest document is in force.
    pub healthy: bool,
    #[serde(deserialize_with = "nullable")]
    pub error: Option<String>,
    /// When the document in force was applied.
    #[serde(deserialize_with = "nullable")]
    #[cfg_attr(feature = "schema", schemars(extend("format" = "date-time")))]
    pub loaded: Option<String>,
    /// Documents that were refused, and outages.
    pub failures: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Alerts {
    /// Whether the library has its alerts feature.
    pub enabled: bool,
    pub firing: Vec<Alert>,
    pub recent: Vec<Alert>,
    pub channels: Vec<Channel>,
}

// `P` lets the server hold each pool as text, and lets the command read only the part that it shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Pools<P = Pool> {
    #[cfg_attr(feature = "schema", schemars(extend("format" = "date-time")))]
    pub time: String,
    pub pools: Vec<P>,
}

/// A pool's settings, and where each comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Description {
    pub name: String,
    #[serde(default)]
    pub kind: Kind,
    /// Rises with each change to the settings or the overrides.
    pub version: u64,
    /// Differs for each pool that is made, so it tells this one's versions from those before a restart.
    #[serde(default)]
    pub incarnation: u32,
    #[cfg_attr(feature = "schema", schemars(with = "crate::pool::SettingsSchema"))]
    pub settings: Settings,
    /// The sizes that are given by CPUs, such as `2 * cpus`. `settings` has what they come to here.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub expressions: BTreeMap<String, String>,
    /// True for an external pool that is only watched.
    #[serde(default)]
    pub has_fixed_size: bool,
    /// The layer that each setting comes from.
    #[cfg_attr(feature = "schema", schemars(extend("additionalProperties" = {
        "type": "string", "enum": ["built_in", "defaults", "code", "document", "override"],
    })))]
    pub layers: BTreeMap<String, String>,
    /// When each temporary override ends.
    #[cfg_attr(feature = "schema", schemars(extend("additionalProperties" = {"type": "string", "format": "date-time"})))]
    pub expires: BTreeMap<String, String>,
    /// The size that gives way to the other, which comes from a higher layer.
    #[serde(deserialize_with = "nullable")]
    pub yielding: Option<String>,
    pub warnings: Vec<String>,
}

/// A pool's settings, statistics and health.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Pool {
    #[serde(flatten)]
    pub description: Description,
    /// running, shutdown, stop, tidying or terminated.
    pub state: String,
    pub stats: Stats,
    /// The latest sample. Null before the first.
    #[serde(deserialize_with = "nullable")]
    pub recent: Option<Interval>,
    pub trend: Trend,
    /// The alert rules that are firing.
    pub firing: Vec<String>,
    pub health: Health,
    /// Null unless growth is auto.
    #[serde(deserialize_with = "nullable")]
    pub sizing: Option<Sizing>,
    /// The few named groups that have the most in use, and then the most waiting.
    #[serde(default)]
    pub groups: Vec<Group>,
}

/// The tasks of one named group.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Group {
    pub name: String,
    /// How many are running, or the weight of their permits.
    pub in_use: u64,
    pub queued: u64,
    /// How many wait for room in the queue.
    pub waiting: u64,
}

/// The last minute, a point for every two seconds. What is not reported has no points.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Trend {
    pub utilisation_percent: Vec<u64>,
    pub completed_rate: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sizing {
    #[serde(deserialize_with = "nullable")]
    pub last_move: Option<SizeMove>,
}

/// An automatic pool's decision about its limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SizeMove {
    pub from: u64,
    pub to: u64,
    pub reason: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Samples<S = Sample> {
    pub samples: Vec<S>,
}

/// One interval, and the pool's sizes at its end. What its kind does not report is null.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sample {
    /// The interval's end.
    #[cfg_attr(feature = "schema", schemars(extend("format" = "date-time")))]
    pub time: String,
    #[serde(flatten)]
    pub interval: Interval,
    #[serde(default)]
    pub in_use: Option<u64>,
    #[serde(default)]
    pub limit: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub threads: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub active: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub core_size: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub max_size: Option<u64>,
    /// Null unless growth is auto.
    #[serde(deserialize_with = "nullable")]
    pub thread_limit: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub queued: Option<u64>,
    /// Submitters that wait for room in the queue.
    #[serde(default)]
    pub waiting: Option<u64>,
    /// A number, or "unbounded".
    #[cfg_attr(feature = "schema", schemars(with = "u64", extend("type" = ["integer", "string", "null"])))]
    #[serde(deserialize_with = "nullable")]
    pub queue_capacity: Option<SettingValue>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Workers {
    /// A limit's workers are the holders of its permits, and an external pool lists none.
    #[serde(default)]
    pub kind: Kind,
    pub workers: Vec<Worker>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Worker {
    /// Empty for the holder of a limit's permit.
    pub thread: String,
    /// Null if the worker is idle.
    #[serde(deserialize_with = "nullable")]
    pub task: Option<RunningTask>,
}

/// A pool's settings after a change, or as a dry run would leave them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Amended {
    #[serde(flatten)]
    pub description: Description,
    pub dry_run: bool,
    pub changes: Vec<ChangedSetting>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ChangedSetting {
    pub key: String,
    pub old: String,
    pub new: String,
    /// When the new value ends, if it is temporary.
    #[serde(deserialize_with = "nullable")]
    #[cfg_attr(feature = "schema", schemars(extend("format" = "date-time")))]
    pub expires: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Changes {
    pub changes: Vec<Change>,
    /// How many older changes, to any pool, are no longer kept.
    #[serde(default)]
    pub dropped: u64,
    /// With a pool, the change that an undo would take back.
    #[serde(deserialize_with = "nullable")]
    pub undoable: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    pub number: u64,
    #[cfg_attr(feature = "schema", schemars(extend("format" = "date-time")))]
    pub time: String,
    pub pool: String,
    #[cfg_attr(feature = "schema", schemars(extend("enum" = ["code", "document", "admin", "expiry"])))]
    pub origin: String,
    /// The document's location, the client's address, or the actor's name.
    #[serde(deserialize_with = "nullable")]
    pub from: Option<String>,
    pub changes: Vec<ChangedSetting>,
    /// The change that this one undid.
    #[serde(deserialize_with = "nullable")]
    pub undoes: Option<u64>,
    pub undone: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AdvisedPools {
    pub pools: Vec<AdvisedPool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AdvisedPool {
    pub name: String,
    pub advice: Vec<Advice>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Advice {
    /// too_little_evidence, stuck, failing, shared, crowded, cpu_bound, fleet_budget, max_unreachable, too_few_threads, queue_too_long, saturated, oversized or fine.
    pub kind: String,
    pub text: String,
    /// The body of the PATCH that follows the advice. It may be empty.
    pub settings: BTreeMap<String, String>,
}
