//! What each instance should have of one budget, and how much of that it can be granted now.

use std::collections::BTreeMap;

use livepool_messages::report::Claim;

use super::{Grant, Lease};

/// The index of a tenant, and that of a lease among its own.
type Place = (usize, usize);

/// The leases on one pool's budget.
#[derive(Default)]
pub struct Ledger<'a> {
    pub(super) live: Vec<(Place, &'a Lease)>,
    /// What is reserved for instances that have gone quiet, and cannot be asked to let go.
    pub kept: u64,
}

fn sum(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

impl Ledger<'_> {
    pub fn claims(&self) -> impl Iterator<Item = &Claim> + Clone {
        self.live.iter().map(|(_, it)| &it.claim)
    }

    pub fn total(&self, of: fn(&Claim) -> u64) -> u64 {
        sum(self.claims().map(of))
    }

    pub fn reserved(&self) -> u64 {
        sum(self.live.iter().map(|(_, it)| it.reserved())).saturating_add(self.kept)
    }

    /// The budget without a little room for the floors of instances that are about to start.
    fn usable(&self, budget: u64) -> u64 {
        let floor = self.claims().map(|it| it.floor).max().unwrap_or(0);
        budget - (budget / 40).max(floor).min(budget / 20)
    }

    /// What each live lease should come to. Each has its floor, and then its demand, or as much as
    /// any other that has less than it demands.
    fn targets(&self, budget: u64) -> Vec<u64> {
        let usable = self.usable(budget).saturating_sub(self.kept);
        let ranges = self
            .claims()
            .map(|it| (it.floor, it.demand.clamp(it.floor, it.most)));
        let needs = fill(usable, &Vec::from_iter(ranges));
        // Half of what nobody demands is handed out for bursts. The rest can be granted at once.
        let spare = usable
            .saturating_sub(sum(needs.iter().copied()))
            .div_ceil(2);
        let room = self
            .claims()
            .zip(&needs)
            .map(|(it, need)| (0, it.most - need));
        let extras = fill(spare, &Vec::from_iter(room));
        needs
            .iter()
            .zip(extras)
            .map(|(need, extra)| need + extra)
            .collect()
    }

    /// Answers each lease that has no grant yet. Nobody grows while leases may be lacking.
    ///
    /// While a change of the budget is rolled out, each instance's target follows from the budget that
    /// it has, so that the rollout shows what the change does. The largest then bounds the sum.
    pub(super) fn grants(&self, may_lack_leases: bool) -> Vec<(Place, Grant)> {
        let largest = self.claims().map(|it| it.budget).max().unwrap_or(0);
        let mut free = match may_lack_leases {
            true => 0,
            false => self.usable(largest).saturating_sub(self.reserved()),
        };
        let mut by_budget = BTreeMap::new();
        let open = self
            .live
            .iter()
            .enumerate()
            .filter(|(_, (_, it))| it.granted.is_none());
        let grant = |(nth, &(place, Lease { claim, .. })): (usize, &(Place, &Lease))| {
            let (targets, is_anyone_short) = by_budget.entry(claim.budget).or_insert_with(|| {
                let targets = self.targets(claim.budget);
                let is_anyone_short = self.claims().zip(&targets).any(is_short);
                (targets, is_anyone_short)
            });
            let target = &targets[nth];
            // Rule 3.
            let share = (*target).min(claim.holding.saturating_add(free));
            free -= share.saturating_sub(claim.holding);
            let must_let_go = *is_anyone_short && is_well_above(claim.holding, *target);
            let is_moving = must_let_go || is_short((claim, target));
            (place, Grant { share, is_moving })
        };
        open.map(grant).collect()
    }
}

fn is_well_above(amount: u64, other: u64) -> bool {
    amount - amount / 10 > other
}

/// Whether the instance wants more than it has, and should get it.
fn is_short((claim, target): (&Claim, &u64)) -> bool {
    is_well_above(claim.demand.min(*target), claim.share)
}

/// Returns an amount in each range. The lowest are raised first, until they add up to `total`.
fn fill(total: u64, ranges: &[(u64, u64)]) -> Vec<u64> {
    let at = |level: u64| {
        ranges
            .iter()
            .map(move |(least, most)| level.clamp(*least, *most))
    };
    let (mut level, mut highest) = (0, ranges.iter().map(|it| it.1).max().unwrap_or(0));
    while level < highest {
        let middle = level + (highest - level).div_ceil(2);
        match sum(at(middle)) <= total {
            true => level = middle,
            false => highest = middle - 1,
        }
    }
    // What is too little for all to have one more goes to the first.
    let mut left = total.saturating_sub(sum(at(level)));
    let topped_up = at(level)
        .zip(at(level.saturating_add(1)))
        .map(|(amount, next)| {
            let more = (next - amount).min(left);
            left -= more;
            amount + more
        });
    topped_up.collect()
}
