//! What a staged rollout has seen so far, and what follows from it. Nothing here does any I/O.
//!
//! A version's row stores these structs as JSON, so their fields keep their names.

mod comparison;
mod waiters;

use std::collections::{BTreeMap, BTreeSet};

pub use comparison::Verdict;
use comparison::{Groups, Pair};
use livepool_messages::console::{Named, StageProgress};
use livepool_messages::report::MAX_POOLS;
use serde::{Deserialize, Serialize};

use crate::clock::{self, Millis};
use crate::instance::Pool;
use crate::totals::Totals;

const POOLS_SHOWN: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    pub size: Size,
    pub watch: Millis,
    /// The instances that get the version first, in order of name.
    pub first: Vec<String>,
    /// The pools that the version changes. Each must have traffic for the version to be promoted.
    pub changed: BTreeSet<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Size {
    Instances(usize),
    Percent(usize),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The latest round that was counted.
    pub round: i64,
    /// How long the counted rounds lasted. This stands still while no report is stored.
    pub watched: Millis,
    pub pools: BTreeMap<String, Groups>,
}

impl Stage {
    pub fn is_first(&self, instance: &String) -> bool {
        self.first.binary_search(instance).is_ok()
    }
}

impl Evidence {
    /// Adds a report from before the change.
    pub fn add_baseline(&mut self, is_first: bool, pool: &Pool) {
        self.add_to(|it| &mut it.before, is_first, pool, pool.latest());
    }

    pub fn add(&mut self, is_first: bool, pool: &Pool, totals: &Totals) {
        self.add_to(|it| &mut it.since, is_first, pool, totals);
    }

    fn add_to(
        &mut self,
        pair: fn(&mut Groups) -> &mut Pair,
        is_first: bool,
        pool: &Pool,
        totals: &Totals,
    ) {
        if self.pools.len() >= MAX_POOLS && !self.pools.contains_key(&pool.name) {
            return;
        }
        let groups = self.pools.entry(pool.name.clone()).or_default();
        match pool.counts_tasks() {
            true => pair(groups).add(is_first, totals, pool.stats.waiting.unwrap_or(0)),
            false => groups.is_uncounted = true,
        }
    }

    pub fn verdict(&self, stage: &Stage) -> Verdict {
        let changed = Vec::from_iter(stage.changed.iter().map(String::as_str));
        comparison::verdict(&self.pools, &changed, self.watched >= stage.watch)
    }

    pub fn progress(&self, stage: &Stage) -> StageProgress {
        let mut pools = Vec::from_iter(self.pools.iter().filter(|(_, it)| it.tasks() > 0.0));
        pools.sort_by(|(_, a), (_, b)| b.priority().total_cmp(&a.priority()));
        pools.truncate(POOLS_SHOWN);
        StageProgress {
            first: Named::of(&stage.first),
            watch_seconds: clock::duration(stage.watch).as_secs_f64(),
            watched_seconds: clock::duration(self.watched.min(stage.watch)).as_secs_f64(),
            pools: pools.iter().map(|(name, it)| it.view(name)).collect(),
        }
    }
}
