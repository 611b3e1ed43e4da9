//! Budgets across an application's instances: granting shares, and showing them.

use std::collections::BTreeMap;
use std::sync::Arc;

use livepool_messages::console::{FleetBudget, InstanceShare};

use crate::budget::{self, Ledger};
use crate::fleet::Fleet;
use crate::instance::Instance;

/// The instances of one batch, by their application and their name. One that is `None` has left.
pub(super) type Updates = BTreeMap<(String, String), Option<Instance>>;

/// Grants each claim of the application's updates, and adds an update for each stored instance
/// whose lease has run out.
pub(super) fn divide(app: &str, stored: &Fleet, updates: &mut Updates, round: i64) {
    let of_app = updates
        .range((app.into(), String::new())..)
        .take_while(|((it, _), _)| it == app);
    let updated = BTreeMap::from_iter(of_app.map(|((_, name), it)| (name, it.as_ref())));
    let unchanged = stored
        .all
        .iter()
        .filter(|it| !updated.contains_key(&it.name));
    let all = unchanged
        .map(Arc::as_ref)
        .chain(updated.values().flatten().copied());
    let mut all =
        Vec::from_iter(all.filter_map(|it| Some((it.name.as_str(), it.tenant.as_deref()?))));
    // The order decides who gets what is left over, so it must not depend on the batch.
    all.sort_by_key(|(name, _)| *name);
    let (names, tenants): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let changed = budget::divide(&tenants, round).into_iter();
    for (name, tenant) in Vec::from_iter(changed.map(|(nth, it)| (names[nth].to_owned(), it))) {
        let update = updates.entry((app.into(), name));
        if let Some(instance) = update.or_insert_with_key(|(_, name)| stored.find(name).cloned()) {
            instance.set_tenant(Some(tenant.into()));
        }
    }
}

/// How each pool's budget is divided, if it has one.
pub(super) fn view(fleet: &Fleet) -> BTreeMap<&str, FleetBudget> {
    let tenants = Vec::from_iter(fleet.all.iter().filter_map(|it| it.tenant.as_deref()));
    let ledgers = budget::ledgers(&tenants).into_iter();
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
        share: lease.grant()?.share,
        holding: lease.reserved(),
        demand: lease.claim.demand.min(lease.claim.most),
    })
}
