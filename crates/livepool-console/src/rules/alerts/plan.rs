//! What a channel has to send now, by its stored alerts and the instances' latest reports.

use std::collections::{BTreeSet, HashMap};

use livepool_messages::alert::Relayed;

use super::due::due;
use super::topic;
use crate::channels::Channel;
use crate::clock::{self, Millis};
use crate::console::Console;
use crate::error::Result;
use crate::fleet::Fleet;
use crate::store::Db;
use crate::store::alerts::{FIRING, Group, OPEN, Outbox, RESOLVED};

pub(super) fn gathering(console: &Console) -> Millis {
    clock::millis(2 * console.report_every)
}

pub(super) struct Plan {
    pub(super) due: Vec<Group>,
    /// The live instances whose latest report has each topic firing.
    pub(super) firing: HashMap<String, Vec<String>>,
    pub(super) fleet_size: usize,
}

impl Plan {
    pub(super) async fn make(console: &Console, outbox: &Outbox, now: Millis) -> Result<Self> {
        let mut db = console.store.read().await?;
        let groups = outbox.groups(&mut db).await?;
        let fleet = console.fleet(&mut db, &outbox.app).await?;
        let firing = firing_in(&fleet);
        let mut confirmed = Vec::new();
        for group in due(&groups, now, gathering(console), |it| {
            firing.contains_key(it)
        }) {
            if group.status == FIRING
                || is_known_to_be_over(&mut db, outbox, &group.topic, &fleet).await?
            {
                confirmed.push(group);
            }
        }
        Ok(Self {
            due: confirmed,
            firing,
            fleet_size: fleet.live().count(),
        })
    }
}

/// Whether each instance that had the trouble has said that it is over, reports without it, or has left the fleet.
async fn is_known_to_be_over(
    db: &mut Db,
    outbox: &Outbox,
    topic: &str,
    fleet: &Fleet,
) -> Result<bool> {
    let mut unsure = BTreeSet::from_iter(
        (fleet.all.iter())
            .filter(|it| fleet.is_silent(it) || it.more_pools > 0)
            .map(|it| &it.name),
    );
    if unsure.is_empty() {
        return Ok(true);
    }
    for name in outbox.instances(db, topic, RESOLVED).await? {
        unsure.remove(&name);
    }
    let mut had_it = outbox.instances(db, topic, OPEN).await?;
    had_it.extend(outbox.instances(db, topic, FIRING).await?);
    Ok(!had_it.iter().any(|it| unsure.contains(it)))
}

/// Returns the instances that a message is about, and the worst of their alerts.
pub(super) async fn gather(
    db: &mut Db,
    outbox: &Outbox,
    group: &Group,
    channel: &Channel,
) -> Result<(Vec<String>, Option<Relayed>)> {
    let worst = |all: Vec<Relayed>| {
        all.into_iter()
            .max_by(|a, b| a.alert.value.total_cmp(&b.alert.value))
    };
    let mut names = outbox.instances(db, &group.topic, &group.status).await?;
    let mut sample = worst(outbox.samples(db, &group.topic, &group.status).await?);
    if group.status == RESOLVED {
        for status in [OPEN, FIRING] {
            names.extend(outbox.instances(db, &group.topic, status).await?);
        }
        if sample.is_none() {
            sample = worst(outbox.samples(db, &group.topic, OPEN).await?)
                .map(|it| channel.resolution_of(it));
        }
    }
    Ok((names, sample))
}

fn firing_in(fleet: &Fleet) -> HashMap<String, Vec<String>> {
    let mut firing = HashMap::<_, Vec<_>>::new();
    for instance in fleet.live() {
        let pools = instance.pools.iter();
        let of_pools =
            pools.flat_map(|pool| pool.firing.iter().map(|it| (&**it, Some(&*pool.name))));
        let of_source = (!instance.error.is_empty()).then_some(("source_failing", None));
        for subject in of_pools.chain(of_source) {
            firing
                .entry(subject)
                .or_default()
                .push(instance.name.clone());
        }
    }
    (firing.into_iter())
        .map(|((rule, pool), names)| (topic(rule, pool, &[]), names))
        .collect()
}
