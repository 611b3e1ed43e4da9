//! The inputs of one check of the rules: a snapshot, and the settings in force.

use std::time::Duration;

use super::Alert;
use super::message::{Identity, PoolSummary};
use super::words::Translated;
use crate::config::AlertSettings;
use crate::config::alerts::{AlertRule, EffectiveOptions, Policies};
use crate::registry::{PoolView, Snapshot, Stage};

pub(super) struct Check<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) stage: Stage,
    pub(super) code: &'a AlertSettings,
    pub(super) document: &'a AlertSettings,
    pub(super) period: Duration,
    pub(super) sender: &'a Identity,
}

impl<'a> Check<'a> {
    pub(super) fn options(
        &self,
        pool: Option<&str>,
        rule: AlertRule,
    ) -> Option<EffectiveOptions<'a>> {
        Policies::of(pool, self.code, self.document).resolve(rule, self.period)
    }

    pub(super) fn pool(&self, name: &str) -> Option<&'a PoolView> {
        let pools = &self.snapshot.pools;
        let found = pools.binary_search_by(|it| it.tracked.name.as_str().cmp(name));
        Some(&pools[found.ok()?])
    }

    pub(super) fn alert(
        &self,
        rule: AlertRule,
        pool: Option<&str>,
        options: &EffectiveOptions<'_>,
        summary: Translated,
    ) -> Alert {
        Alert {
            pool: pool.map(String::from),
            pool_summary: pool.and_then(|name| self.pool(name)).map(PoolSummary::of),
            send_to: options.send_to.map(Vec::from),
            mention: options.mention.map(Vec::from),
            quiet: options.quiet,
            ..Alert::new(rule, self.sender, self.snapshot.time, summary)
        }
    }
}
