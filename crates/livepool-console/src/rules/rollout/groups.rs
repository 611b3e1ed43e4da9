//! Which instances can testify about a staged version, and why the rest cannot.

use std::collections::{BTreeMap, HashSet};

use livepool_messages::report::Claim;

use crate::clock;
use crate::delivery::Delivery;
use crate::evidence::Report;
use crate::fleet::{FORGET_AFTER, Fleet};
use crate::input::quoted;
use crate::instance::{Instance, Pool};
use crate::judge::Group;
use crate::rules::overrides;
use crate::stage::Stage;
use crate::store::versions::Version;

pub(super) struct Groups<'a> {
    stage: &'a Stage,
    fleet: &'a Fleet,
    digest: String,
    members: Vec<(&'a Instance, Group)>,
    /// An instance, and a key of the change that its override has put something else in place of.
    hidden: Option<(&'a str, &'a str)>,
}

impl<'a> Groups<'a> {
    pub(super) fn of(
        version: &Version,
        stage: &'a Stage,
        delivery: &'a Delivery,
        fleet: &'a Fleet,
    ) -> Self {
        let (mut members, mut hidden) = (Vec::new(), None);
        for instance in fleet.followers() {
            let name = &instance.name;
            let is_overridden =
                (delivery.layer_for(instance)).is_some_and(|it| it.has_digest(&instance.digest));
            let hides = is_overridden
                .then(|| hidden_key(version, delivery, name))
                .flatten();
            hidden = hidden.or(hides.map(|key| (name.as_str(), key)));
            let runs_it = instance.digest == version.digest;
            // The others may run any text but this one, as they do if they have refused the released one.
            members.extend(match (stage.is_first(name), hides) {
                (true, Some(_)) => Some((instance, Group::Overridden)),
                (true, None) if runs_it || is_overridden => Some((instance, Group::First)),
                (false, None) if !runs_it => Some((instance, Group::Others)),
                _ => None,
            });
        }
        let digest = version.digest.clone();
        Self {
            stage,
            fleet,
            digest,
            members,
            hidden,
        }
    }

    /// A report counts once, and only if the instance ran one text for the whole interval.
    pub(super) fn count_reports(&self, version: &mut Version) {
        let (evidence, decided) = (&mut version.evidence, version.decided);
        let mut pools = BTreeMap::<_, Vec<Report<'_>>>::new();
        for (instance, group) in &self.members {
            if instance.settled && instance.round == evidence.round - 1 && instance.seen > decided {
                let totals = match instance.settled_since > Some(decided) {
                    true => Pool::since_round,
                    false => Pool::latest,
                };
                for pool in &instance.pools {
                    pools
                        .entry(&pool.name)
                        .or_default()
                        .push((*group, pool, totals(pool)));
                }
            }
        }
        for (name, reports) in pools {
            let settings = |of_others: bool| {
                let group = reports
                    .iter()
                    .filter(|(it, ..)| (*it == Group::Others) == of_others);
                HashSet::<_>::from_iter(group.map(|(_, it, _)| &it.settings_text))
            };
            let (first, others) = (settings(false), settings(true));
            // The document need not name a pool to change it, as through its defaults.
            let differs = !others.is_empty() && first.is_disjoint(&others);
            // Both groups must cover the same time, or a rising load would count against one of them.
            if !first.is_empty() {
                evidence.add_round(name, differs || self.stage.changed.contains(name), &reports);
            }
        }
    }

    fn first(&self) -> impl Iterator<Item = &Instance> {
        self.stage.first.iter().filter_map(|it| self.fleet.find(it))
    }

    pub(super) fn refusal(&self) -> Option<String> {
        let has_refused = |it: &&Instance| it.refused.as_ref() == Some(&self.digest);
        let Instance { name, error, .. } = self.first().find(has_refused)?;
        Some(format!("{} refused it: {error}", quoted(name)))
    }

    /// Whether a first instance has been silent for so long that it might be forgotten before the watch ends.
    pub(super) fn has_lost_an_instance(&self) -> bool {
        (self.first())
            .any(|it| self.fleet.is_silent(it) && it.seen < clock::now() - FORGET_AFTER / 2)
    }

    /// A budget is shared, so the first instances may do well with a change that leaves too little for all.
    pub(super) fn untried_budget(&self) -> Option<String> {
        let claims = |of_others: bool| {
            let group = (self.members.iter()).filter(|(_, it)| (*it == Group::Others) == of_others);
            BTreeMap::from_iter(
                group
                    .flat_map(|(it, _)| it.leases())
                    .map(|it| (&it.pool, it.claim)),
            )
        };
        let of_others = claims(true);
        claims(false).into_iter().find_map(|(pool, Claim { budget, floor, .. })| {
            let pools = Vec::from_iter(self.fleet.live().filter_map(|it| it.pool(pool)));
            let used: f64 = pools.iter().map(|it| it.latest().busy_threads).sum();
            let (floors, old) = (floor.saturating_mul(pools.len() as u64), of_others.get(pool));
            let excess = if old.is_none() && used > budget as f64 {
                format!("uses {used:.0}")
            } else if floors > budget && old.is_none_or(|it| floor > it.floor || budget < it.budget) {
                format!("would have floors of {floors}")
            } else {
                return None;
            };
            Some(format!(
                "Pool {} {excess} on all instances together, which is over its fleet_max_size {budget}. \
                 The first instances cannot show what that does, so a person must judge.",
                quoted(pool)
            ))
        })
    }

    /// Names a first instance that should testify and does not. The version may be the cause.
    /// One that has said that it is leaving is not missed while there is another.
    pub(super) fn absence(&self) -> Option<String> {
        let members = HashSet::<_>::from_iter(self.members.iter().map(|(it, _)| &it.name));
        let (name, cause) = match self.first().find(|it| !members.contains(&it.name)) {
            Some(it) if self.fleet.is_silent(it) => (&it.name, "is silent".into()),
            Some(it) if it.error.is_empty() => (&it.name, "has not taken it".into()),
            Some(it) => (&it.name, format!("has not taken it: {}", it.error)),
            None if self.first().next().is_none() => (self.stage.first.first()?, "has left".into()),
            None => return None,
        };
        Some(format!("{} was to have it, and {cause}.", quoted(name)))
    }

    /// Says why a group has no instance to speak for it, if that is so.
    pub(super) fn blindness(&self) -> Option<String> {
        let has = |group| self.members.iter().any(|(_, it)| *it == group);
        match self.hidden {
            _ if has(Group::First) && has(Group::Others) => None,
            Some((name, key)) => Some(format!(
                "{} has an override of {key}, which hides the change.",
                quoted(name)
            )),
            None => Some("No other instance is left to compare with.".into()),
        }
    }
}

/// A key that the version changes, and that the instance's override sets.
fn hidden_key<'a>(version: &Version, delivery: &'a Delivery, instance: &str) -> Option<&'a str> {
    let (entry, _) = delivery.overrides.get(instance)?;
    let mut values = entry.at(clock::now());
    let hiding = values.find(|it| overrides::hides(it, &version.changes))?;
    Some(&hiding.key)
}
