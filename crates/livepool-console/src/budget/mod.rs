//! Dividing a pool's `fleet_max_size` among an application's instances.
//!
//! Each report *claims* a share, and its answer *grants* one. The console keeps both as a *lease*.
//!
//! 1. An instance has one report under way at a time, and takes no answer after it has sent the next.
//!    So until its next report, it has no more than it claimed to hold or was granted.
//! 2. A lease reserves the larger of the two, and is stored before it is answered.
//! 3. A grant exceeds what the instance holds only by what no lease reserves. A cut therefore frees
//!    nothing until a later report shows that the instance has let go.
//! 4. A lease ends only when the instance gives it up, or has missed [`LEASE_ROUNDS`] rounds in which
//!    another was heard. Time in which the console is down or cut off does not count.
//!
//! Only floors escape these rules, since an instance has its floor before the console knows of it.
//! Leases are stored with the reports, under their lock, so replicas and restarts change nothing.
//! The crate `fleet-lab` compiles this module to check the rules, so it uses nothing else of the console's.

mod division;

use std::collections::BTreeMap;

pub use division::Ledger;
use livepool_messages::report::{Claim, Sequence};
use serde::{Deserialize, Serialize};

pub const LEASE_ROUNDS: i64 = 6;
/// While its share is on the move, an instance reports this many times as often.
pub const HURRY: u32 = 4;
/// An instance that was heard this few rounds ago is taken to be there.
const PATIENCE: i64 = 3;
/// An instance that keeps restarting under one name must not pile up leases without end.
const OLDEST_LEASE: i64 = 360;

/// The leases of one instance's name. The fields are stored by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tenant {
    /// The rounds of the first and the latest of its reports that came with no long gap.
    heard: (i64, i64),
    /// Until this round, other leases may be missing, as its own was.
    wary_until: i64,
    /// A process's leases outlast its replacement by another of the same name.
    leases: Vec<Lease>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub pool: String,
    /// The report that renewed it, and that report's round.
    run: u32,
    number: u64,
    round: i64,
    pub claim: Claim,
    /// This is `None` only until the report's batch has been divided.
    pub grant: Option<Grant>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Grant {
    pub share: u64,
    /// True if shares are on the move, and the instance's next report would speed that up.
    pub is_moving: bool,
}

impl Lease {
    /// Rule 2.
    pub fn reserved(&self) -> u64 {
        (self.claim.holding).max(self.grant.map_or(0, |it| it.share))
    }

    /// Rule 4.
    fn lasts(&self, round: i64, listening_since: i64) -> bool {
        round - self.round.max(listening_since) <= LEASE_ROUNDS
    }
}

impl Tenant {
    /// Takes in a report, which has a claim for each pool with a budget.
    pub fn renew<'a>(
        &mut self,
        Sequence { run, number, since }: Sequence,
        round: i64,
        pools: impl Iterator<Item = (&'a str, Option<Claim>)>,
    ) {
        let latest = self.of_run(run).map(|it| it.number).max();
        if latest >= Some(number) {
            return;
        }
        let has_gap = self.leases.is_empty() || round - self.heard.1 > PATIENCE;
        self.heard = (if has_gap { round } else { self.heard.0 }, round);
        let pools = BTreeMap::from_iter(pools);
        // The database has lost a report that it had confirmed, as after a restore.
        if pools.values().flatten().any(|it| it.is_granted) && latest < Some(since) {
            self.wary_until = round + PATIENCE;
        }
        let listening_since = self.heard.0;
        self.leases.retain(|it| {
            let is_replaced = it.run == run && pools.contains_key(it.pool.as_str());
            !is_replaced && it.lasts(round, listening_since) && round - it.round < OLDEST_LEASE
        });
        self.leases
            .extend(pools.into_iter().filter_map(|(pool, claim)| {
                let claim = claim?;
                // These hold for any honest instance, and the division relies on them.
                let (most, holding) = (claim.most.max(claim.floor), claim.holding.max(claim.floor));
                Some(Lease {
                    pool: pool.into(),
                    run,
                    number,
                    round,
                    claim: Claim {
                        most,
                        holding,
                        ..claim
                    },
                    grant: None,
                })
            }));
    }

    pub fn of_run(&self, run: u32) -> impl Iterator<Item = &Lease> {
        self.leases.iter().filter(move |it| it.run == run)
    }

    /// Whether the tenant may be forgotten when that run says that it is leaving.
    pub fn has_only(&self, run: u32) -> bool {
        self.leases.iter().all(|it| it.run == run)
    }

    pub fn is_empty(&self) -> bool {
        self.leases.is_empty()
    }

    pub fn grant(&mut self, lease: usize, grant: Grant) {
        self.leases[lease].grant = Some(grant);
    }
}

/// Returns the ledger of each pool that has a lease.
pub fn ledgers<'a>(tenants: &[&'a Tenant], round: i64) -> BTreeMap<&'a str, Ledger<'a>> {
    let present = tenants.iter().filter(|it| round - it.heard.1 <= PATIENCE);
    let listening_since = present.map(|it| it.heard.0).min().unwrap_or(round);
    let mut ledgers = BTreeMap::<_, Ledger<'_>>::new();
    for (nth, tenant) in tenants.iter().enumerate() {
        let leases = tenant.leases.iter().enumerate();
        for (index, lease) in leases.filter(|(_, it)| it.lasts(round, listening_since)) {
            let ledger = ledgers.entry(lease.pool.as_str()).or_default();
            ledger.is_incomplete |= round < tenant.wary_until;
            match round - lease.round < PATIENCE {
                true => ledger.live.push(((nth, index), lease)),
                false => ledger.kept = ledger.kept.saturating_add(lease.reserved()),
            }
        }
    }
    ledgers
}
