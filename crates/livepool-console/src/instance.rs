//! What the console keeps of an instance's reports. Each report is read once, on arrival, into this
//! form, which is small and quick to add up. The fields are stored by name.

use std::collections::HashMap;

use internment::ArcIntern;
use livepool_messages::console::FleetStats;
use livepool_messages::pool::{Health, Kind, Level, RunningTask, Settings};
use livepool_messages::report::{Claim, PoolReport, Report, Sequence};
use livepool_messages::to_json;
use serde::{Deserialize, Serialize};

use crate::budget::{Lease, Tenant};
use crate::clock::{self, Millis};
use crate::judge::{Past, Reading};
use crate::totals::Totals;

const LONGEST_TEXT: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
pub struct Instance {
    #[serde(skip)]
    pub name: String,
    /// When the latest report came.
    #[serde(skip)]
    pub seen: Millis,
    /// The latest round that had begun by then. The next round is the one that counts the report.
    #[serde(skip)]
    pub round: i64,
    pub livepool: String,
    /// The newest format of documents that the instance can read.
    pub reads: u32,
    /// True if the instance takes its document from the console.
    pub follows: bool,
    pub source: Option<String>,
    pub digest: String,
    pub refused: Option<String>,
    pub error: String,
    /// True if the instance ran the same document for the whole of its latest interval.
    pub settled: bool,
    /// When the first report since the round came, if the same document has run ever since.
    pub settled_since: Option<Millis>,
    pub sequence: Option<Sequence>,
    pub more_pools: u64,
    pub pools: Vec<Pool>,
    /// Its leases on budgets, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Box<Tenant>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pool {
    pub name: String,
    pub kind: Kind,
    /// As JSON. Equal settings have equal text, and share one copy of it.
    pub settings_text: ArcIntern<String>,
    pub has_fixed_size: bool,
    pub warnings: Box<[String]>,
    pub stats: FleetStats,
    pub health: Health,
    /// The alert rules that are firing for it.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub firing: Box<[String]>,
    pub running: Box<[RunningTask]>,
    /// What the pool did since the previous report that was stored.
    pub interval: Totals,
    /// What the latest report said, if that covered more than the interval.
    reported: Option<Box<Totals>>,
    /// The intervals since the round together, if there is more than one.
    since_round: Option<Box<Totals>>,
    /// How it has done with the settings that it has now.
    #[serde(default)]
    pub past: Past,
    /// This lasts only until the instance's leases are renewed.
    #[serde(skip)]
    claim: Option<Box<Claim>>,
}

impl Instance {
    pub fn of(report: Report) -> Self {
        let line = |text: Option<String>| {
            let characters = text.as_deref().unwrap_or_default().chars();
            String::from_iter(characters.filter(|it| !it.is_control()).take(LONGEST_TEXT))
        };
        let (seen, mut pools) = (clock::now(), Vec::with_capacity(report.pools.len()));
        pools.extend(report.pools.into_iter().map(Pool::of));
        Self {
            name: String::new(),
            seen,
            round: 0,
            livepool: report.livepool,
            reads: report.reads,
            follows: report.follows,
            source: report.source,
            digest: line(report.digest),
            refused: report.refused,
            error: line(report.error),
            settled: report.settled,
            settled_since: report.settled.then_some(seen),
            sequence: report.sequence,
            more_pools: report.more_pools,
            pools,
            tenant: None,
        }
    }

    pub fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.iter().find(|it| it.name == name)
    }

    /// Whether its livepool takes an override as a layer, which the first release does not.
    pub fn takes_layers(&self) -> bool {
        self.reads > 1
    }

    /// Makes this report the latest of its name, after any that is stored.
    pub fn follow(&mut self, stored: Option<&Self>) {
        match stored {
            Some(stored) => self.continue_from(stored),
            None => self.pools.iter_mut().for_each(Pool::add_interval_to_past),
        }
        self.renew_leases(stored);
    }

    /// Takes over any leases that its name has, and renews them by this report's claims.
    fn renew_leases(&mut self, stored: Option<&Self>) {
        let mut tenant = stored.and_then(|it| it.tenant.clone());
        let has_claims = self.pools.iter().any(|it| it.claim.is_some());
        if let Some(sequence) = self.sequence.filter(|_| has_claims || tenant.is_some()) {
            let pools = self.pools.iter_mut();
            let claims = pools.map(|it| (it.name.as_str(), it.claim.take().map(|it| *it)));
            tenant.get_or_insert_default().renew(sequence, claims);
        }
        self.set_tenant(tenant);
    }

    pub fn set_tenant(&mut self, tenant: Option<Box<Tenant>>) {
        self.tenant = tenant.filter(|it| !it.is_empty());
    }

    /// Whether its name is also another process's than that run's, and so stays when that one leaves.
    pub fn outlasts(&self, run: u32) -> bool {
        self.sequence.is_some_and(|it| it.run != run)
            || self.tenant.as_ref().is_some_and(|it| !it.has_only(run))
    }

    /// The leases of the process that sent the latest report.
    pub fn leases(&self) -> impl Iterator<Item = &Lease> {
        let tenant = self.tenant.as_deref().zip(self.sequence);
        tenant
            .into_iter()
            .flat_map(|(it, sequence)| it.of_run(sequence.run))
    }

    /// How many of its pools are in trouble.
    pub fn troubled(&self) -> usize {
        let levels = self.pools.iter().map(|it| it.health.level);
        levels.filter(|it| *it == Level::Trouble).count()
    }

    /// Both reports' sequences, if they come from the same run of the instance.
    fn sequences(&self, other: &Self) -> Option<(Sequence, Sequence)> {
        (self.sequence.zip(other.sequence)).filter(|(ours, theirs)| ours.run == theirs.run)
    }

    /// Whether this report, or a later one, has been stored already. A replica that was paused delivers such reports.
    pub fn is_outdated_by(&self, stored: &Self) -> bool {
        (self.sequences(stored)).is_some_and(|(ours, theirs)| ours.number <= theirs.number)
    }

    /// Makes this report follow the stored one, so that no task is counted twice and no round misses one.
    fn continue_from(&mut self, stored: &Self) {
        // If the answer to the stored report was lost, this one's totals begin where that one's did.
        let overlaps =
            (self.sequences(stored)).is_some_and(|(ours, theirs)| ours.since == theirs.since);
        let is_same_round = self.round == stored.round;
        let first = if is_same_round {
            stored
                .settled_since
                .filter(|_| self.digest == stored.digest)
        } else {
            Some(self.seen)
        };
        self.settled_since = first.filter(|_| self.settled);
        let earlier = HashMap::<_, _>::from_iter(stored.pools.iter().map(|it| (&it.name, it)));
        for pool in &mut self.pools {
            let Some(earlier) = earlier.get(&pool.name) else {
                pool.add_interval_to_past();
                continue;
            };
            if overlaps {
                let counted = earlier.reported.as_deref().unwrap_or(&earlier.interval);
                let rest = pool.interval.without_earlier(counted);
                pool.reported = Some(std::mem::replace(&mut pool.interval, rest).into());
            }
            if is_same_round {
                pool.since_round = Some(pool.interval.with_earlier(earlier.since_round()).into());
            }
            // An interval in which the settings changed speaks for neither the old nor the new.
            if pool.settings_text == earlier.settings_text {
                pool.past = earlier.past;
                pool.add_interval_to_past();
            }
        }
    }
}

impl Pool {
    fn of(pool: PoolReport) -> Self {
        Self {
            name: pool.name,
            kind: pool.kind,
            settings_text: ArcIntern::new(to_json(&pool.settings)),
            has_fixed_size: pool.has_fixed_size,
            warnings: pool.warnings.into(),
            stats: FleetStats::from(pool.stats),
            health: pool.health,
            firing: pool.firing.into(),
            running: pool.running.into(),
            interval: Totals::from(&pool.interval),
            reported: None,
            since_round: None,
            past: Past::default(),
            claim: pool.claim.map(Box::new),
        }
    }

    fn add_interval_to_past(&mut self) {
        if self.counts_tasks() {
            self.past.add(&self.reading(&self.interval));
        }
    }

    /// What the judge of a rollout needs to know of the pool, given what it did.
    pub fn reading(&self, did: &Totals) -> Reading {
        let gauge = |it: Option<u64>| it.unwrap_or(0) as f32;
        Reading {
            seconds: did.seconds.min(clock::DAY.as_secs_f64()) as f32,
            submitted: did.submitted as f32,
            completed: did.completed as f32,
            never_ran: (did.rejected + did.expired) as f32,
            ran_badly: (did.failed + did.panicked + did.run_timeouts) as f32,
            wait_p95: did.wait.p95().map(|it| it as f32),
            mean_run: did.run.mean().map(|it| it as f32),
            max_size: did.reachable_threads as f32,
            in_use: gauge(self.stats.in_use),
            queued: gauge(self.stats.queued),
            waiting_for_room: gauge(self.stats.waiting),
        }
    }

    pub fn settings(&self) -> Settings {
        serde_json::from_str(&self.settings_text).unwrap_or_default()
    }

    pub fn latest(&self) -> &Totals {
        &self.interval
    }

    /// What the pool did in all the reports that came since the instance's `round` began.
    pub fn since_round(&self) -> &Totals {
        self.since_round.as_deref().unwrap_or(&self.interval)
    }

    /// False if its counts of tasks mean nothing, as an external pool's do.
    pub fn counts_tasks(&self) -> bool {
        self.stats.submitted.is_some()
    }
}
