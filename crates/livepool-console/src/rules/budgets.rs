//! Budgets across an application's instances: granting shares, and showing them.

use std::collections::BTreeMap;
use std::sync::Arc;

use livepool_messages::console::{FleetBudget, InstanceShare};
use livepool_messages::pool::SettingValue;

use crate::budget::{self, Ledger};
use crate::document::Outline;
use crate::fleet::Fleet;
use crate::input::quoted;
use crate::instance::{Instance, Pool};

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

/// Warns of each pool whose floors would exceed its budget, if all instances took the document.
pub(super) fn foresee(document: &Outline, fleet: &Fleet) -> Vec<String> {
    let count = |pool: &str, key: &str| document.pools.get(pool)?.get(key)?.count();
    let warning = |pool: &String| {
        let budget = count(pool, "fleet_max_size")?;
        let key = if count(pool, "min_size").is_some() {
            "min_size"
        } else {
            "core_size"
        };
        let is_written = |table: &[&str]| document.written(table).contains_key(key);
        let written =
            count(pool, key).filter(|_| is_written(&["pools", pool]) || is_written(&["defaults"]));
        // A floor that the document leaves out comes from the instance's code or its CPUs.
        let floor =
            |it: &Pool| written.or_else(|| it.settings().get(key).and_then(SettingValue::count));
        let pools = fleet.followers().filter_map(|it| it.pool(pool));
        let floors = pools
            .map(|it| floor(it).unwrap_or(1).min(budget).max(1))
            .fold(0, u64::saturating_add);
        (floors > budget).then(|| {
            format!(
                "the instances' floors of {} would come to {floors}, which is over its fleet_max_size {budget}",
                quoted(pool)
            )
        })
    };
    document.pools.keys().filter_map(warning).collect()
}

pub(super) fn share_of(instance: &Instance, pool: &str) -> Option<InstanceShare> {
    let lease = instance.leases().find(|it| it.pool == pool)?;
    Some(InstanceShare {
        share: lease.grant()?.share,
        holding: lease.reserved(),
        demand: lease.claim.demand.min(lease.claim.most),
    })
}
