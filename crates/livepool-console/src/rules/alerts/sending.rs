//! One replica's turn at a channel.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use livepool_messages::alert::Relayed;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::due::due;
use super::{CHANGED, Notice, topic};
use crate::channels::{Channel, Failure, Merged};
use crate::clock::{self, Millis};
use crate::console::Console;
use crate::delivery::Delivery;
use crate::error::Result;
use crate::fleet::Fleet;
use crate::store::Db;
use crate::store::alerts::{self, EVERY_CHANNEL, FIRING, Group, OPEN, Outbox, QUIET, RESOLVED};

/// No message holds more topics than this.
const MOST_READ: usize = 500;
/// A turn lasts this much longer than an attempt can, and then passes to another replica.
const TURN_MARGIN: Duration = Duration::from_secs(20);
/// A pause after a failure is as long as the channel has been failing, within this range.
const PAUSES: (Millis, Millis) = (1000, 60_000);
const LONGEST_QUIET: f64 = 86_400.0;

/// Begins a message on each channel that has one due. Each goes on by itself, so none waits for another.
pub async fn send_what_is_due(console: &Arc<Console>) -> Result {
    let now = console.store.now().await?;
    let ready = alerts::ready(&mut console.store.read().await?, now).await?;
    for outbox in ready {
        let delivery = console.delivery(&outbox.app).await?;
        let Some(channel) = delivery.channel(&outbox.app, &outbox.channel).cloned() else {
            redistribute(console, &outbox, &delivery, now).await?;
            continue;
        };
        if Plan::make(console, &outbox, now).await?.due.is_empty() {
            continue;
        }
        let mut db = console.store.record().await?;
        let lease = now + clock::millis(channel.longest_attempt() + TURN_MARGIN);
        let claimed = outbox.claim(&mut db, now, lease).await?;
        db.commit().await?;
        if let Some(failing_since) = claimed {
            let console = Arc::clone(console);
            tokio::spawn(async move {
                if let Err(error) = take_turn(&console, &outbox, channel, failing_since).await {
                    tracing::error!(cause = error.to_string(), "cannot send alerts");
                }
            });
        }
    }
    Ok(())
}

/// Copies the console's notices to each channel that takes them. The alerts of a channel that is gone are dropped.
async fn redistribute(
    console: &Console,
    outbox: &Outbox,
    delivery: &Delivery,
    now: Millis,
) -> Result {
    let mut db = console.store.record().await?;
    if outbox.channel != EVERY_CHANNEL {
        outbox.take::<serde::de::IgnoredAny>(&mut db).await?;
        return db.commit().await;
    }
    for notice in outbox.take::<Notice>(&mut db).await? {
        let channels = delivery.channels(&outbox.app).iter().flatten();
        let channels = channels.filter_map(|(name, it)| Some((name, it.as_ref()?)));
        for (name, channel) in channels.filter(|(_, it)| it.takes_notices) {
            let Notice {
                state,
                version,
                author,
                why,
                changes,
            } = &notice;
            let message = channel.notice(&outbox.app, state.name(), *version, author, why, changes);
            let (app, channel) = (outbox.app.clone(), name.clone());
            // There is nothing to gather for it.
            let time = now - gathering(console);
            Outbox { app, channel }
                .add(&mut db, [&notice.topic(), FIRING, ""], time, &message)
                .await?;
        }
    }
    db.commit().await
}

fn gathering(console: &Console) -> Millis {
    clock::millis(2 * console.report_every)
}

struct Plan {
    due: Vec<Group>,
    /// The live instances whose latest report has each topic firing.
    firing: HashMap<String, Vec<String>>,
    fleet_size: usize,
}

impl Plan {
    async fn make(console: &Console, outbox: &Outbox, now: Millis) -> Result<Self> {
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
    for name in outbox.instances(db, topic, RESOLVED).await? {
        unsure.remove(&name);
    }
    let mut had_it = outbox.instances(db, topic, OPEN).await?;
    had_it.extend(outbox.instances(db, topic, FIRING).await?);
    Ok(!had_it.iter().any(|it| unsure.contains(it)))
}

/// Returns the instances that a message is about, and the worst of their alerts.
async fn gather(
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

async fn take_turn(
    console: &Console,
    outbox: &Outbox,
    channel: Arc<Channel>,
    failing_since: Millis,
) -> Result {
    // Another replica may have sent some of the first plan before this one got the turn.
    let (store, began) = (&console.store, console.store.now().await?);
    let mut plan = Plan::make(console, outbox, began).await?;
    plan.due.truncate(MOST_READ);
    let (mut waiting, mut quiets) = (Vec::new(), Vec::new());
    for group in &plan.due {
        let (mut names, Some(sample)) =
            gather(&mut store.read().await?, outbox, group, &channel).await?
        else {
            // The instance has just fired again.
            break;
        };
        names.extend(plan.firing.remove(&group.topic).unwrap_or_default());
        names.retain(|it| !it.is_empty());
        let id = Sha256::digest(format!(
            "{} {} {} {}",
            outbox.app, group.topic, group.status, group.first
        ));
        // A change or a notice is told each time, so only trouble has a quiet period and an end.
        let is_trouble = sample.alert.rule != CHANGED && !names.is_empty();
        quiets.push(is_trouble.then(|| (sample.quiet_seconds.min(LONGEST_QUIET) * 1e3) as Millis));
        waiting.push(Merged {
            id: id.iter().fold(0, |id, byte| id << 8 | u128::from(*byte)),
            sample,
            instances: Vec::from_iter(BTreeSet::from_iter(names)),
            fleet_size: plan.fleet_size,
        });
    }
    if waiting.is_empty() {
        let mut db = store.record().await?;
        outbox.release(&mut db, began, failing_since, None).await?;
        return db.commit().await;
    }
    let gap = clock::millis(channel.gap());
    let (count, outcome) = spawn_blocking(move || channel.send(waiting)).await?;

    let (now, error) = (store.now().await?, outcome.as_ref().err());
    let since = if failing_since > 0 {
        failing_since
    } else {
        began
    };
    let retry = error.filter(|it| now - since < clock::millis(it.patience));
    let mut db = store.record().await?;
    if let Some(Failure { cause, pause, .. }) = retry {
        let pause = (now - since)
            .clamp(PAUSES.0, PAUSES.1)
            .max(clock::millis(*pause));
        outbox
            .release(&mut db, now + pause.max(gap), since, Some(cause))
            .await?;
        return db.commit().await;
    }
    let is_lost = error.is_some_and(|it| !it.is_partial);
    if is_lost {
        outbox.give_up(&mut db, now).await?;
    }
    alerts::purge(&mut db, now).await?;
    for (group, quiet) in plan.due.iter().zip(quiets).take(count) {
        let Group { topic, last, .. } = group;
        if group.status == RESOLVED {
            outbox.remove(&mut db, topic, OPEN, *last).await?;
            outbox.remove(&mut db, topic, RESOLVED, *last).await?;
        } else if let (Some(quiet), false) = (quiet, is_lost) {
            outbox
                .copy_firing(&mut db, topic, *last, OPEN, *last)
                .await?;
            outbox
                .copy_firing(&mut db, topic, *last, QUIET, now + quiet)
                .await?;
        }
        outbox.remove(&mut db, topic, FIRING, *last).await?;
    }
    let cause = error.map_or("", |it| &it.cause);
    outbox.release(&mut db, now + gap, 0, Some(cause)).await?;
    let outcome = if error.is_some() { "failed" } else { "sent" };
    console
        .metrics
        .alerts
        .with_label_values(&[outcome])
        .inc_by(count as u64);
    if error.is_some() {
        tracing::warn!(
            app = outbox.app,
            channel = outbox.channel,
            cause,
            "alerts were not delivered"
        );
    }
    db.commit().await
}
