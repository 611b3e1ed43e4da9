//! What an instance posts to the console, and the console's answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::nullable;
use crate::pool::{Health, Kind, RunningTask, Settings, Stats};

/// An instance reports this many pools at most, and the console refuses a longer list.
pub const MAX_POOLS: usize = 1000;

/// The newest format of documents that this release reads. It rises with each release that adds a key.
pub const DOCUMENT_FORMAT: u32 = 2;

/// The body that an instance posts.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Posted {
    Report(Report),
    Leaving(Leaving),
}

impl Posted {
    /// Reads either body. Unlike an untagged `Deserialize`, the error says which field of a report is wrong.
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        let report = serde_json::from_str(text).map(Self::Report);
        report.or_else(|error| match serde_json::from_str(text) {
            Ok(leaving @ Leaving { leaving: true, .. }) => Ok(Self::Leaving(leaving)),
            _ => Err(error),
        })
    }
}

/// The last message of an instance that is shutting down.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Leaving {
    /// Always true.
    pub leaving: bool,
    /// The `run` of its reports. Another process may have taken its name already.
    #[serde(default)]
    pub run: Option<u32>,
}

/// The state of an instance, and what its pools did since an earlier report.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Report {
    /// The library's version.
    pub livepool: String,
    /// True if the instance takes its document from this console.
    pub follows: bool,
    /// Where the instance takes its document from.
    #[serde(deserialize_with = "nullable")]
    pub source: Option<String>,
    /// The digest of the document in force, if it came from this console.
    #[serde(deserialize_with = "nullable")]
    pub digest: Option<String>,
    /// The digest of a newer document that the instance refused.
    #[serde(deserialize_with = "nullable")]
    pub refused: Option<String>,
    /// True if the instance ran the same document for this whole interval.
    pub settled: bool,
    /// Why the source's latest document is not in force.
    #[serde(deserialize_with = "nullable")]
    pub error: Option<String>,
    pub pools: Vec<PoolReport>,
    /// How many pools were left out of the list because of its limit.
    pub more_pools: u64,
    /// The newest format of documents that the instance reads.
    #[serde(default = "first_format")]
    pub reads: u32,
    /// The first release leaves this out, and its counts begin at its previous report even if that was lost.
    #[serde(default)]
    pub sequence: Option<Sequence>,
}

fn first_format() -> u32 {
    1
}

/// Which report this is. Its counts are totals since the last report that the console confirmed,
/// so a report that is lost loses nothing, and the console can tell one that it has already.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sequence {
    /// A random number, which is new each time that the instance starts.
    pub run: u32,
    /// The first report of a run has the number 1.
    pub number: u64,
    /// The number of the report at which the totals begin, or 0 if they begin at the start.
    pub since: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PoolReport {
    pub name: String,
    #[serde(default)]
    pub kind: Kind,
    pub settings: Settings,
    /// True for an external pool that is only watched.
    #[serde(default)]
    pub has_fixed_size: bool,
    /// Settings that have no effect, and callbacks that are in trouble.
    #[serde(default)]
    pub warnings: Vec<String>,
    pub stats: Stats,
    pub health: Health,
    /// The alert rules that are firing for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub firing: Vec<String>,
    /// The tasks that have been running longest, oldest first.
    pub running: Vec<RunningTask>,
    pub interval: IntervalCounts,
    /// Present if the pool has a `fleet_max_size`, and this console divides it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
}

/// What a pool has of the budget that it shares with the other instances, and what it wants.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Claim {
    /// Its `fleet_max_size`.
    pub budget: u64,
    /// What it has whatever its share is, and the most that its own settings let it use.
    pub floor: u64,
    pub most: u64,
    /// The ceiling that is in force.
    pub share: u64,
    /// False until a console has answered the claim.
    pub is_granted: bool,
    /// Its share, or more if it has yet to let go of a larger one.
    pub holding: u64,
    pub demand: u64,
}

/// What a pool did since that earlier report, as counts that add up across instances. A count
/// means nothing if the same figure is null in the pool's `stats`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct IntervalCounts {
    pub seconds: f64,
    /// The mean number of workers that had a task, or the mean of any other capacity in use.
    pub busy_threads: f64,
    /// The most of that capacity that the settings let the pool reach.
    pub reachable_threads: u64,
    pub submitted: u64,
    pub completed: u64,
    /// The first release leaves this out.
    #[serde(default)]
    pub failed: Option<u64>,
    #[serde(default)]
    pub panicked: u64,
    pub rejected: u64,
    pub expired: u64,
    pub run_timeouts: u64,
    pub wait: Times,
    pub run: Times,
}

/// A histogram of durations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Times {
    /// In seconds.
    pub sum: f64,
    /// The index and the count of each bucket that is not empty.
    pub buckets: Vec<(u8, u64)>,
}

/// The console's answer to a report.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReportAnswer {
    pub report_every_seconds: f64,
    /// The number of the report that was stored. A console that says this also takes reports in gzip.
    #[serde(default)]
    pub stored: Option<u64>,
    /// The new share of each pool that made a claim.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shares: BTreeMap<String, u64>,
    /// True if the console sends this application's alerts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_alerts: bool,
}
