//! Budgets across an application's instances: granting shares, and showing them.

use std::collections::BTreeMap;
use std::sync::Arc;

use livepool_messages::console::{FleetBudget, InstanceShare};

use crate::budget::{self, Ledger};
use crate::fleet::Fleet;
use crate::instance::Instance;

/// Grants each claim of a batch. The batch's `updates` take the place of the `stored` instances of
/// the same names, and one with no instance has left.
pub(super) fn divide(
    stored: &[Arc<Instance>],
    mut updates: BTreeMap<&str, Option<&mut Instance>>,
    round: i64,
) {
    let others = stored
        .iter()
        .filter(|it| !updates.contains_key(it.name.as_str()));
    let all = others
        .map(Arc::as_ref)
        .chain(updates.values().filter_map(|it| it.as_deref()));
    let mut all = Vec::from_iter(all.filter_map(|it| Some((&it.name, it.tenant.as_deref()?))));
    // What is left over from an even division goes by this order, so it must not depend on the batch.
    all.sort_by_key(|(name, _)| *name);
    let (names, tenants): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let ledgers = budget::ledgers(&tenants, round);
    let grants = ledgers.values().flat_map(Ledger::grants);
    let grants = Vec::from_iter(grants.map(|((nth, lease), it)| (names[nth].clone(), lease, it)));
    for (name, lease, grant) in grants {
        let instance = updates.get_mut(name.as_str()).and_then(Option::as_mut);
        if let Some(tenant) = instance.and_then(|it| it.tenant.as_mut()) {
            tenant.grant(lease, grant);
        }
    }
}

/// How each pool's budget is divided, if it has one.
pub(super) fn view(fleet: &Fleet) -> BTreeMap<&str, FleetBudget> {
    let tenants = Vec::from_iter(fleet.all.iter().filter_map(|it| it.tenant.as_deref()));
    let round = fleet.all.iter().map(|it| it.round).max().unwrap_or(0);
    let ledgers = budget::ledgers(&tenants, round).into_iter();
    let views = ledgers.filter_map(|(pool, it)| Some((pool, summary(&it)?)));
    views.collect()
}

fn summary(ledger: &Ledger<'_>) -> Option<FleetBudget> {
    let sizes = ledger.claims().map(|it| it.budget);
    let (least, size) = (sizes.clone().min()?, sizes.max()?);
    let (floors, reserved) = (ledger.total(|it| it.floor), ledger.reserved());
    let warnings = [
        (floors > size).then(|| {
            format!(
                "The instances' floors alone come to {floors}, which is over fleet_max_size {size}. \
                 Lower core_size or min_size, or run fewer instances."
            )
        }),
        (floors <= size && reserved > size).then(|| {
            format!(
                "The instances hold {reserved}, which is over fleet_max_size {size}. \
                 None gets more until others have let go."
            )
        }),
        (least < size).then(|| {
            format!("Some instances have a fleet_max_size of only {least}. The largest, {size}, bounds the sum.")
        }),
    ];
    Some(FleetBudget {
        size,
        instances: ledger.claims().count() as u64,
        reserved,
        kept: ledger.kept,
        floors,
        demand: ledger.total(|it| it.demand.min(it.most)),
        warnings: warnings.into_iter().flatten().collect(),
    })
}

pub(super) fn share_of(instance: &Instance, pool: &str) -> Option<InstanceShare> {
    let lease = instance.leases().find(|it| it.pool == pool)?;
    Some(InstanceShare {
        share: lease.grant?.share,
        holding: lease.reserved(),
        demand: lease.claim.demand.min(lease.claim.most),
    })
}
