//! An application's instances, and its pools across them.

use std::collections::BTreeMap;

use super::versions::{Named, SettingEdits};
use crate::pool::{Health, Kind, Rates, RunningTask, SettingValue, Settings, Stats};

messages! {
    pub struct Instances {
        pub instances: Vec<Instance>,
    }

    pub struct Instance {
        pub name: String,
        pub standing: Standing,
        /// When the latest report came.
        pub seen: String,
        /// The version that the instance runs, and the one that it should.
        pub version: Option<i64>,
        pub expected: Option<i64>,
        /// True if the instance gets a staged version first.
        pub is_first: bool,
        /// How many of its pools are in trouble.
        pub troubled: i64,
        pub error: Option<String>,
        pub r#override: Option<InstanceOverride>,
    }

    /// Whether an instance runs the document that it should. Lists are in this order.
    #[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum Standing { Lagging, Silent, Current, ReportsOnly }

    pub struct InstanceOverride {
        /// The latest author, the latest reason and the last end among its values.
        pub author: String,
        pub reason: String,
        pub expires: String,
        pub pools: BTreeMap<String, SettingEdits>,
        /// False if the override is invalid with the instance's version, and so is not in force.
        pub fits: bool,
        #[serde(default)]
        pub values: Vec<OverriddenValue>,
    }

    pub struct OverriddenValue {
        pub pool: String,
        pub key: String,
        pub value: SettingValue,
        pub expires: String,
        pub author: String,
        pub reason: String,
    }

    pub struct InstanceDetail {
        #[serde(flatten)]
        pub instance: Instance,
        pub livepool: String,
        pub source: Option<String>,
        pub more_pools: u64,
        pub pools: Vec<InstancePool>,
    }

    /// One pool on one instance.
    pub struct InstancePool {
        /// The pool's name in an instance's list, and the instance's name in a pool's list.
        pub name: String,
        pub kind: Kind,
        pub settings: Settings,
        /// True for an external pool that is only watched.
        pub has_fixed_size: bool,
        pub warnings: Vec<String>,
        pub stats: FleetStats,
        pub recent: Rates,
        pub health: Health,
        /// Present if the pool has a `fleet_max_size`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub budget: Option<InstanceShare>,
        /// In an instance's list: the longest tasks.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub running: Option<Vec<RunningTask>>,
        /// In a pool's list: the measures in which this instance is far worse than most.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub outlier: Option<Vec<String>>,
    }

    /// One instance's part of a pool's `fleet_max_size`.
    pub struct InstanceShare {
        pub share: u64,
        /// The share, or more if the instance has yet to show that it has let go of a larger one.
        pub holding: u64,
        pub demand: u64,
    }

    /// A pool's `fleet_max_size`, and the sums over the instances that have it.
    pub struct FleetBudget {
        pub size: u64,
        pub instances: u64,
        /// What they may be holding. `kept` is the part that is for instances which have gone quiet.
        pub reserved: u64,
        pub kept: u64,
        pub floors: u64,
        pub demand: u64,
        pub warnings: Vec<String>,
    }

    pub struct FleetPools {
        pub time: String,
        pub pools: Vec<FleetPool>,
    }

    /// One pool across the instances that are not silent.
    pub struct FleetPool {
        pub name: String,
        /// What most instances report it as, or else what the document declares it as.
        pub kind: Kind,
        pub version: i64,
        /// The most common settings, or the document's if no instance reports the pool.
        pub settings: Settings,
        /// What the pool's own entry in the document says.
        pub written: BTreeMap<String, String>,
        /// The sizes that the document gives by CPUs, in the pool's entry or in the defaults.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub expressions: BTreeMap<String, String>,
        /// Where each setting comes from: `document`, `defaults` or `instance`.
        pub layers: BTreeMap<String, String>,
        pub settings_differ: bool,
        /// Only for a single pool, if instances that have it refuse their document.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub refusals: Option<Refusals>,
        /// True for an external pool that every instance only watches.
        pub has_fixed_size: bool,
        pub fleet: FleetSizes,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub budget: Option<FleetBudget>,
        pub stats: FleetStats,
        pub recent: Option<Rates>,
        pub health: Health,
        /// Only in the list of pools.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub trend: Option<FleetTrend>,
        /// Only for a single pool: up to 100 of its instances, the outliers first.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub instances: Option<Vec<InstancePool>>,
    }

    pub struct Refusals {
        pub instances: Named,
        /// The words of the first of them.
        pub error: String,
    }

    /// The sizes of all the instances together.
    pub struct FleetSizes {
        pub instances: u64,
        pub core_size: Option<u64>,
        pub max_size: Option<u64>,
        /// A number, `unbounded`, or for an external pool null.
        pub queue_capacity: Option<SettingValue>,
    }

    /// The latest samples, the oldest first. What is not reported has no points.
    #[derive(Default)]
    pub struct FleetTrend {
        pub completed_rate: Vec<i64>,
        pub utilisation_percent: Vec<i64>,
    }

    pub struct FleetSamples {
        pub samples: Vec<FleetSample>,
    }

    pub struct FleetSample {
        pub time: String,
        #[serde(flatten)]
        pub rates: Rates,
        #[serde(flatten)]
        pub sizes: FleetSizes,
        /// Null in the samples that the first release stored, as is `limit`.
        pub in_use: Option<u64>,
        pub limit: Option<u64>,
        pub threads: Option<u64>,
        pub active: Option<u64>,
        pub queued: Option<u64>,
        /// Absent from the samples that the first release stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub waiting: Option<u64>,
        /// Null unless some instance sizes the pool automatically, or has a share of a budget.
        pub thread_limit: Option<u64>,
    }

    pub struct FleetWorkers {
        pub kind: Kind,
        /// The longest task comes first.
        pub workers: Vec<FleetWorker>,
    }

    pub struct FleetWorker {
        /// The instance's name.
        pub thread: String,
        pub task: RunningTask,
    }
}

macro_rules! fleet_stats {
    ($($field:ident)*) => {
        messages! {
            /// The gauges and counters that add up across instances. One that none reports is null.
            #[derive(Default)]
            pub struct FleetStats { $(pub $field: Option<u64>,)* }
        }

        impl FleetStats {
            pub const ZERO: Self = Self { $($field: Some(0),)* };

            pub fn add(&mut self, more: &Self) {
                $(self.$field = self.$field.into_iter().chain(more.$field).reduce(u64::saturating_add);)*
            }
        }

        impl From<Stats> for FleetStats {
            fn from(stats: Stats) -> Self {
                let stats = Stats { in_use: stats.in_use(), limit: stats.limit(), ..stats };
                Self { $($field: stats.$field,)* }
            }
        }
    };
}

fleet_stats!(in_use limit failed futures threads active thread_limit queued waiting submitted completed panicked rejected cancelled expired run_timeouts);
