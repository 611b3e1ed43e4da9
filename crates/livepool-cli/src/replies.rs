//! The parts that the command shows of the replies that a service and the console both give.
//!
//! The two resemble each other, so one type reads either. A field that both have always sent is required.
//! The replies that are the same from both, or that only a service gives, are read as the messages they are.

use std::collections::BTreeMap;

use livepool_messages::admin::{Group, Sizing, Source, Trend, Worker};
use livepool_messages::pool::{Health, Kind, Rates, SettingValue, Settings, is_in_bytes};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Status {
    pub time: String,
    /// A service gives its own name, its instance's name and its source.
    pub service: Option<String>,
    pub instance: Option<String>,
    pub source: Option<Source>,
    /// The console gives the application's name, and how many instances it has.
    pub name: Option<String>,
    pub instances: Option<u64>,
}

/// The pools, with the `source` and the `warnings` of the status added.
#[derive(Deserialize)]
pub struct Listing {
    pub pools: Vec<Pool>,
    pub source: Option<Source>,
    pub warnings: Vec<String>,
}

/// A pool's workers, with the `max_size` of a limit added.
#[derive(Deserialize)]
pub struct Holders {
    #[serde(default)]
    pub kind: Kind,
    pub workers: Vec<Worker>,
    pub max_size: Option<SettingValue>,
}

#[derive(Deserialize)]
pub struct Pool {
    pub name: String,
    #[serde(default)]
    pub kind: Kind,
    pub settings: Settings,
    pub layers: BTreeMap<String, String>,
    pub stats: Load,
    pub recent: Option<Rates>,
    pub trend: Trend,
    pub health: Health,
    /// Only a service gives this, and only for an automatic pool.
    pub sizing: Option<Sizing>,
    /// Only the console gives this.
    pub fleet: Option<Fleet>,
    /// True if the console's instances do not all have `settings`.
    #[serde(default)]
    pub settings_differ: bool,
    /// Only a service gives these.
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub groups: Vec<Group>,
}

/// A figure is null if the kind does not have it, or the pool does not report it.
#[derive(Deserialize)]
pub struct Load {
    #[serde(deserialize_with = "Option::deserialize")]
    pub threads: Option<u64>,
    #[serde(deserialize_with = "Option::deserialize")]
    active: Option<u64>,
    #[serde(deserialize_with = "Option::deserialize")]
    thread_limit: Option<u64>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub queued: Option<u64>,
    /// The first release leaves out some or all of these three.
    pub waiting: Option<u64>,
    in_use: Option<u64>,
    limit: Option<u64>,
}

impl Load {
    pub fn in_use(&self) -> Option<u64> {
        self.in_use.or(self.active)
    }

    pub fn limit(&self) -> Option<u64> {
        self.limit.or(self.thread_limit)
    }
}

/// The sizes of all of a pool's instances together.
#[derive(Deserialize)]
pub struct Fleet {
    pub instances: u64,
    pub core_size: Option<u64>,
    pub max_size: Option<SettingValue>,
    pub queue_capacity: Option<SettingValue>,
}

#[derive(Deserialize)]
pub struct Sample {
    #[serde(flatten)]
    pub load: Load,
    #[serde(flatten)]
    pub rates: Rates,
}

/// What a change did, or would do.
#[derive(Deserialize)]
pub struct Amended {
    /// The console leaves this out if its document does not declare the pool.
    pub name: Option<String>,
    pub version: u64,
    pub dry_run: bool,
    pub changes: Vec<ChangedSetting>,
    pub warnings: Vec<String>,
    /// Only the console gives this and the fields below it.
    pub state: Option<String>,
    pub number: Option<u64>,
    pub instances: Option<Instances>,
    pub first: Option<Instances>,
    #[serde(default)]
    pub later_steps: Vec<String>,
    pub report_only: Option<u64>,
}

#[derive(Deserialize)]
pub struct Instances {
    pub count: u64,
    pub names: Vec<String>,
}

#[derive(Deserialize)]
pub struct ChangedSetting {
    /// Only the console gives this.
    pub pool: Option<String>,
    pub key: String,
    pub old: String,
    pub new: String,
    pub expires: Option<String>,
}

#[derive(Deserialize)]
pub struct Changes {
    pub changes: Vec<Change>,
}

#[derive(Deserialize)]
pub struct Change {
    pub number: u64,
    pub time: String,
    /// The console gives null for a change outside the pools' own entries.
    pub pool: Option<String>,
    pub origin: String,
    pub from: Option<String>,
    pub changes: Vec<ChangedSetting>,
    pub undone: bool,
    /// Only a service gives this.
    pub undoes: Option<u64>,
    /// Only the console gives the state, why it is in that state, and the author's reason.
    pub state: Option<String>,
    pub outcome: Option<String>,
    pub reason: Option<String>,
}

impl Pool {
    /// Returns what `in_use` is held against. On the console, both are the fleet's sums.
    pub fn max_size(&self) -> Option<u64> {
        match (self.kind, &self.fleet) {
            // Its library may not have taken the size that it was given.
            (Kind::External, _) => self.stats.limit(),
            (_, Some(fleet)) => fleet.max_size.as_ref()?.count(),
            (_, None) => self.settings.get("max_size")?.count(),
        }
    }

    /// Returns what `queued` is held against. On the console, both are the fleet's sums.
    pub fn queue_capacity(&self) -> Option<&SettingValue> {
        let fleet = self.fleet.as_ref();
        fleet.map_or(self.settings.get("queue_capacity"), |it| {
            it.queue_capacity.as_ref()
        })
    }

    /// Whether its size and its weights seem to be in bytes.
    pub fn is_in_bytes(&self) -> bool {
        self.settings.get("max_size").is_some_and(is_in_bytes)
    }
}
