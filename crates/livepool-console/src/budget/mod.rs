//! Dividing a pool's `fleet_max_size` among an application's instances.
//!
//! Each report *claims* a share, and its answer *grants* one. The console keeps both as a *lease*.
//!
//! 1. An instance has one report under way at a time, and takes no answer after it has sent the next.
//!    So until its next report, it has no more than it claimed to hold or was granted.
//! 2. A lease reserves the larger of the two, and is stored before it is answered.
//! 3. A grant exceeds what the instance holds only by what no lease reserves. A cut therefore frees
//!    nothing until a later report shows that the instance has let go.
//! 4. A lease ends only when the instance gives it up, or has not renewed it for [`LEASE_TICKS`].
//!    A *tick* is a round in which some instance with a lease was heard, so time in which the console is
//!    down or cut off does not count. The count of ticks is kept with the leases.
//!
//! Only floors escape these rules, since an instance has its floor before the console knows of it.
//! Leases are stored with the reports, under their lock, so replicas and restarts change nothing.
//! The crate `fleet-lab` compiles this module to check the rules, so it uses nothing else of the console's.

mod division;

use std::collections::BTreeMap;

pub use division::Ledger;
use livepool_messages::report::{Claim, Sequence};
use serde::{Deserialize, Serialize};

const LEASE_TICKS: u64 = 6;
/// Every instance that is there is heard within this many ticks.
const PATIENCE: u64 = 3;
/// While its share is on the move, an instance reports this many times as often.
pub const HURRY: u32 = 4;

/// The leases of one instance's name. The fields are stored by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tenant {
    /// The round in which it was last granted anything, and that round's tick.
    heard: Option<(i64, u64)>,
    /// Until this tick, other leases may be missing, as its own was.
    wary_until: u64,
    /// A process's leases outlast its replacement by another of the same name.
    leases: Vec<Lease>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub pool: String,
    /// The report that renewed it.
    sequence: Sequence,
    pub claim: Claim,
    /// True if the database has lost a report of that run which it had confirmed, as after a restore.
    was_lost: bool,
    /// The tick of its grant, and the grant. This is `None` only until the report's batch is divided.
    granted: Option<(u64, Grant)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Grant {
    pub share: u64,
    /// True if shares are on the move, and the instance's next report would speed that up.
    pub is_moving: bool,
}

impl Lease {
    pub fn grant(&self) -> Option<Grant> {
        Some(self.granted?.1)
    }

    /// Rule 2.
    pub fn reserved(&self) -> u64 {
        (self.claim.holding).max(self.grant().map_or(0, |it| it.share))
    }

    fn age(&self, tick: u64) -> u64 {
        self.granted.map_or(0, |(at, _)| tick.saturating_sub(at))
    }
}

impl Tenant {
    /// Takes in a report, which has a claim for each pool with a budget.
    pub fn renew<'a>(
        &mut self,
        sequence: Sequence,
        pools: impl Iterator<Item = (&'a str, Option<Claim>)>,
    ) {
        let latest = self.of_run(sequence.run).map(|it| it.sequence.number).max();
        if latest >= Some(sequence.number) {
            return;
        }
        let pools = BTreeMap::from_iter(pools);
        (self.leases)
            .retain(|it| it.sequence.run != sequence.run || !pools.contains_key(it.pool.as_str()));
        let lease = |(pool, claim): (&str, Option<Claim>)| {
            let claim = claim?;
            // These hold for any honest instance, and the division relies on them.
            let (most, holding) = (claim.most.max(claim.floor), claim.holding.max(claim.floor));
            Some(Lease {
                pool: pool.into(),
                sequence,
                claim: Claim {
                    most,
                    holding,
                    ..claim
                },
                was_lost: claim.is_granted && latest < Some(sequence.since),
                granted: None,
            })
        };
        self.leases.extend(pools.into_iter().filter_map(lease));
    }

    pub fn of_run(&self, run: u32) -> impl Iterator<Item = &Lease> {
        self.leases.iter().filter(move |it| it.sequence.run == run)
    }

    /// Whether the tenant may be forgotten when that run says that it is leaving.
    pub fn has_only(&self, run: u32) -> bool {
        self.leases.iter().all(|it| it.sequence.run == run)
    }

    pub fn is_empty(&self) -> bool {
        self.leases.is_empty()
    }
}

/// Grants every new claim, and ends the leases that have run out. Returns each tenant that this
/// changes, by its index. What is left over from an even division goes to the first tenants.
pub fn divide(tenants: &[&Tenant], round: i64) -> BTreeMap<usize, Tenant> {
    let latest = tenants.iter().filter_map(|it| it.heard).max();
    let tick = latest.map_or(0, |(at, tick)| tick + u64::from(round > at));
    let leases = || tenants.iter().flat_map(|it| &it.leases);
    // With no lease on record, an instance whose earlier reports have failed may have come after others.
    let is_missing_leases = leases().any(|it| {
        let has_failed_before = it.sequence.number > it.sequence.since.saturating_add(1);
        it.granted.is_none() && (it.was_lost || latest.is_none() && has_failed_before)
    });
    let wary_until = match is_missing_leases {
        true => tick + PATIENCE,
        false => tenants.iter().map(|it| it.wary_until).max().unwrap_or(0),
    };

    let mut changed = BTreeMap::new();
    let ledgers = ledgers_at(tenants, tick);
    for ((nth, lease), grant) in ledgers.values().flat_map(|it| it.grants(tick < wary_until)) {
        let tenant: &mut Tenant = changed.entry(nth).or_insert_with(|| tenants[nth].clone());
        (tenant.heard, tenant.wary_until) = (Some((round, tick)), wary_until);
        tenant.leases[lease].granted = Some((tick, grant));
    }
    // Rule 4.
    let has_run_out = |it: &Lease| it.age(tick) > LEASE_TICKS;
    for (nth, tenant) in tenants.iter().enumerate() {
        if tenant.leases.iter().any(has_run_out) {
            let tenant = changed.entry(nth).or_insert_with(|| Tenant::clone(tenant));
            tenant.leases.retain(|it| !has_run_out(it));
        }
    }
    changed
}

/// Returns the ledger of each pool that has a lease.
pub fn ledgers<'a>(tenants: &[&'a Tenant]) -> BTreeMap<&'a str, Ledger<'a>> {
    let latest = tenants.iter().filter_map(|it| it.heard).max();
    ledgers_at(tenants, latest.map_or(0, |(_, tick)| tick))
}

fn ledgers_at<'a>(tenants: &[&'a Tenant], tick: u64) -> BTreeMap<&'a str, Ledger<'a>> {
    let mut ledgers = BTreeMap::<_, Ledger<'_>>::new();
    for (nth, tenant) in tenants.iter().enumerate() {
        for (index, lease) in tenant.leases.iter().enumerate() {
            let ledger = ledgers.entry(lease.pool.as_str()).or_default();
            match lease.age(tick) {
                ..PATIENCE => ledger.live.push(((nth, index), lease)),
                PATIENCE..=LEASE_TICKS => {
                    ledger.kept = ledger.kept.saturating_add(lease.reserved())
                }
                _ => {}
            }
        }
    }
    ledgers
}
