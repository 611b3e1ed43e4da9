//! One replica's turn at a channel.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::plan::{Plan, gather, gathering};
use super::{CHANGED, Notice};
use crate::channels::{Channel, Failure, Merged};
use crate::clock::{self, Millis};
use crate::console::Console;
use crate::delivery::Delivery;
use crate::error::Result;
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
        settle(
            &mut db,
            outbox,
            group,
            quiet.filter(|_| !is_lost).map(|it| now + it),
        )
        .await?;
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

/// Deletes the alerts that a message was made of. With `quiet_until`, their trouble stays open.
async fn settle(
    db: &mut Db,
    outbox: &Outbox,
    group: &Group,
    quiet_until: Option<Millis>,
) -> Result {
    let Group { topic, last, .. } = group;
    if group.status == RESOLVED {
        outbox.remove(db, topic, OPEN, *last).await?;
        outbox.remove(db, topic, RESOLVED, *last).await?;
    } else if let Some(until) = quiet_until {
        outbox.copy_firing(db, topic, *last, OPEN, *last).await?;
        outbox.copy_firing(db, topic, *last, QUIET, until).await?;
    }
    outbox.remove(db, topic, FIRING, *last).await
}
