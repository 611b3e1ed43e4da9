//! A document's versions, and the changes that make them.

use std::collections::BTreeMap;

use crate::pool::{SettingValue, Settings};

/// New values for a pool's settings. Null takes a key out of the document.
pub type SettingEdits = BTreeMap<String, Option<SettingValue>>;

messages! {
    /// A version waits for approval while it is proposed, is watched on some instances while it is
    /// staging, and waits for a person while it is held.
    #[derive(Copy, Default, PartialEq, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum VersionState { #[default] Proposed, Rejected, Staging, Held, Released, RolledBack }

    /// One value, before and after. It never holds a secret.
    pub struct Difference {
        pub pool: Option<String>,
        pub key: String,
        pub old: String,
        pub new: String,
        /// When the new value ends, if it is an override.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub expires: Option<String>,
    }

    /// A number of instances, and the names of the first 50.
    pub struct Named {
        pub count: usize,
        pub names: Vec<String>,
    }

    /// What a change did, or would do if it is a dry run.
    pub struct Plan {
        pub dry_run: bool,
        /// The version that is released afterwards.
        pub version: i64,
        pub state: PlanState,
        pub changes: Vec<Difference>,
        pub warnings: Vec<String>,
        /// The instances that the change reaches.
        pub instances: Named,
        /// Absent for an override.
        #[serde(flatten)]
        pub new_version: Option<PlannedVersion>,
        /// Present if the change is to one pool's settings.
        #[serde(flatten)]
        pub pool: Option<PlannedPool>,
    }

    #[derive(Copy, PartialEq, Eq)]
    #[serde(rename_all = "lowercase")]
    pub enum PlanState { Proposed, Staging, Released, Unchanged, Override }

    pub struct PlannedVersion {
        /// Null unless a version was stored.
        pub number: Option<i64>,
        /// The instances that get a staged version first.
        pub first: Option<Named>,
        /// The sizes of its later steps.
        #[serde(default)]
        pub later_steps: Vec<String>,
        /// How many instances take their document from elsewhere.
        pub report_only: usize,
    }

    pub struct PlannedPool {
        pub name: String,
        pub settings: Option<Settings>,
    }

    pub struct Versions {
        /// The released version.
        pub version: i64,
        /// The newest comes first.
        pub versions: Vec<Version>,
        /// True if there are older versions.
        pub more: bool,
    }

    pub struct Version {
        pub number: i64,
        /// The version that was released when this one was written.
        pub base: i64,
        pub state: VersionState,
        /// The author as the audit log names them. `person` is the same for all of a user's tokens.
        pub author: String,
        pub person: String,
        pub approver: Option<String>,
        pub time: String,
        /// When the version entered its state.
        pub decided: String,
        /// The version whose text this one brings back.
        pub restores: Option<i64>,
        pub reason: Option<String>,
        /// Why the version is in its state.
        pub outcome: Option<String>,
        pub changes: Vec<Difference>,
        /// How many changes were left out of the list.
        pub more_changes: usize,
        pub stage: Option<StageProgress>,
    }

    pub struct VersionWithText {
        #[serde(flatten)]
        pub version: Version,
        pub text: String,
        /// With the parameter `warnings`: what else its release would do now.
        #[serde(default)]
        pub warnings: Vec<String>,
    }

    pub struct StageProgress {
        pub first: Named,
        /// The size of each step, such as `1` or `10%`, and which of them this is, counted from 1.
        #[serde(default)]
        pub steps: Vec<String>,
        #[serde(default)]
        pub step: usize,
        /// These and the pools are of this step. The watch grows while the judge is in doubt.
        pub watch_seconds: f64,
        pub watched_seconds: f64,
        pub pools: Vec<PoolComparison>,
    }

    /// One pool on the instances that got a staged version first, and on the others.
    pub struct PoolComparison {
        pub name: String,
        pub first: Group,
        pub others: Group,
        pub is_worse: bool,
    }

    pub struct Group {
        pub tasks: f64,
        /// A share of the tasks, as is `timed_out`.
        pub rejected: f64,
        pub timed_out: f64,
        /// A share too. Null if an instance of the group does not count failures.
        pub failed: Option<f64>,
        pub wait_p95_seconds: Option<f64>,
        /// The mean number of submitters that waited for room on one instance.
        pub waiting: f64,
    }

    pub struct PoolChanges {
        /// The oldest comes first.
        pub changes: Vec<PoolChange>,
        /// True if there are older versions, which were not searched.
        #[serde(default)]
        pub more: bool,
    }

    /// What one version changed in one pool, in the shape of a record of a service's admin API.
    pub struct PoolChange {
        pub number: i64,
        pub time: String,
        pub pool: Option<String>,
        pub origin: String,
        pub from: String,
        pub changes: Vec<Difference>,
        pub reason: Option<String>,
        pub state: VersionState,
        /// Why the version is in its state.
        #[serde(default)]
        pub outcome: Option<String>,
        pub undone: bool,
    }
}

impl VersionState {
    const NAMES: [(Self, &str); 6] = [
        (Self::Proposed, "proposed"),
        (Self::Rejected, "rejected"),
        (Self::Staging, "staging"),
        (Self::Held, "held"),
        (Self::Released, "released"),
        (Self::RolledBack, "rolled_back"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        let found = Self::NAMES.into_iter().find(|(_, it)| *it == name);
        found.map(|(state, _)| state)
    }
}

impl Difference {
    pub const UNSET: &str = "unset";

    /// Returns `None` if the two values are the same. An empty value is shown as unset.
    pub fn of(
        pool: Option<&str>,
        key: &str,
        old: impl ToString,
        new: impl ToString,
    ) -> Option<Self> {
        let shown = |text: String| {
            if text.is_empty() {
                Self::UNSET.into()
            } else {
                text
            }
        };
        let (old, new) = (shown(old.to_string()), shown(new.to_string()));
        let (pool, key) = (pool.map(Into::into), key.into());
        (old != new).then_some(Self {
            pool,
            key,
            old,
            new,
            expires: None,
        })
    }
}

impl Named {
    pub fn of(instances: &[String]) -> Self {
        let names = instances.iter().take(50).cloned().collect();
        Self {
            count: instances.len(),
            names,
        }
    }
}
