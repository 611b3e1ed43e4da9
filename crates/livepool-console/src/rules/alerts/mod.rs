//! Sending an application's alerts for its whole fleet.
//!
//! Each instance hands over what it would have sent itself, and the console stores that. `due` says
//! when the alerts of one topic become a message. Any replica then takes the channel's turn in the
//! database, sends, and deletes them. So a message goes once, or twice if its replica dies just then.

mod due;
mod plan;
mod sending;

use std::collections::HashMap;

use livepool_messages::alert::{Handover, Relayed};
use livepool_messages::console::VersionState;
use livepool_messages::to_json;
pub use sending::send_what_is_due;
use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::channels::PREFIX;
use crate::clock::Millis;
use crate::delivery::Delivery;
use crate::error::{Error, Result};
use crate::input::quoted;
use crate::store::alerts::{self, EVERY_CHANNEL, FIRING, Outbox, RESOLVED};
use crate::store::versions::Version;
use crate::store::{self, Db, apps};

/// With this many of an application's alerts waiting, its instances send their own.
const MOST_WAITING: i64 = 50_000;
/// After a channel has lost a message, the instances send their own for this long. They may reach what the console cannot.
const STAND_BACK: Millis = 15 * 60_000;
const CHANGED: &str = "changed";
const CHANGES_LISTED: usize = 5;

/// A version that has come to need someone's eye.
#[derive(Serialize, Deserialize)]
struct Notice {
    state: VersionState,
    version: i64,
    author: String,
    why: String,
    changes: Vec<String>,
}

/// What the same alert on two instances has in common. `more` tells one change from another.
fn topic(rule: &str, pool: Option<&str>, more: &[[&str; 3]]) -> String {
    store::hash(&to_json(&(rule, pool, more)))
}

async fn topics_of(
    db: &mut Db,
    outbox: &Outbox,
    instance: &str,
    alerts: &[Relayed],
) -> Result<Vec<String>> {
    let (mut topics, mut latest) = (Vec::new(), HashMap::<_, String>::new());
    for Relayed { alert, .. } in alerts {
        let changes = Vec::from_iter(alert.changes.iter().map(|it| [&*it.key, &it.old, &it.new]));
        let first = topic(&alert.rule, alert.pool.as_deref(), &changes);
        if alert.rule != CHANGED {
            topics.push(first);
            continue;
        }
        // The same change may be made again before it has been told, so each repeat gets the next topic of a chain.
        let mut next = latest
            .get(&first)
            .map_or(first.clone(), |it| store::hash(it));
        while outbox.has(db, [&next, FIRING, instance]).await? {
            next = store::hash(&next);
        }
        latest.insert(first, next.clone());
        topics.push(next);
    }
    Ok(topics)
}

/// Stores an instance's alerts. After a refusal, the instance sends them itself.
pub async fn receive(cx: &Context, instance: &str, handover: Handover) -> Result {
    let delivery = cx.console.delivery(&cx.app).await?;
    let channel = (delivery
        .sends_alerts
        .then(|| delivery.channel(&cx.app, &handover.channel)))
    .flatten();
    if channel.is_none_or(|it| it.destination != handover.destination) {
        let cause = "the console does not send this channel's alerts, or has another address or secret for it";
        return Err(Error::Conflict(cause.into()));
    }
    let (store, app, channel) = (&cx.console.store, cx.app.clone(), handover.channel);
    let (outbox, now) = (Outbox { app, channel }, store.now().await?);
    let mut db = store.read().await?;
    let waiting = alerts::count(&mut db, &outbox.app).await?;
    if waiting + handover.alerts.len() as i64 > MOST_WAITING {
        return Err(Error::Conflict(format!(
            "{MOST_WAITING} alerts wait to be sent already"
        )));
    }
    if outbox.has_given_up_since(&mut db, now - STAND_BACK).await? {
        let cause = "the console has lately failed to send through this channel";
        return Err(Error::Conflict(cause.into()));
    }
    let topics = topics_of(&mut db, &outbox, instance, &handover.alerts).await?;
    drop(db);

    let mut db = store.record().await?;
    for ((mut relayed, topic), time) in handover.alerts.into_iter().zip(topics).zip(now..) {
        // Messages name the service and the instance as the console's page does.
        (relayed.alert.service, relayed.alert.instance) = (cx.app.clone(), instance.into());
        let status = if relayed.alert.status == RESOLVED {
            RESOLVED
        } else {
            FIRING
        };
        if status == FIRING {
            outbox
                .remove_one(&mut db, [&topic, RESOLVED, instance])
                .await?;
        }
        outbox
            .add(&mut db, [&topic, status, instance], time, &relayed)
            .await?;
    }
    db.commit().await
}

/// Leaves a notice if the version has just been proposed, held or rolled back.
pub(super) async fn notify(db: &mut Db, version: &Version) -> Result {
    let why = match version.state {
        VersionState::Proposed => &version.reason,
        VersionState::Held | VersionState::RolledBack => &version.outcome,
        _ => return Ok(()),
    };
    if !apps::find(db, &version.app)
        .await?
        .is_some_and(|it| it.sends_alerts())
    {
        return Ok(());
    }
    let changes = version.changes.iter().take(CHANGES_LISTED).map(|it| {
        let pool = it
            .pool
            .as_deref()
            .map(|it| quoted(it) + " ")
            .unwrap_or_default();
        format!("{pool}{} {} -> {}", it.key, it.old, it.new)
    });
    let notice = Notice {
        state: version.state,
        version: version.number,
        author: version.author.clone(),
        why: why.clone(),
        changes: changes.collect(),
    };
    let (app, channel) = (version.app.clone(), EVERY_CHANNEL.into());
    Outbox { app, channel }
        .add(db, [&notice.topic(), FIRING, ""], version.decided, &notice)
        .await
}

impl Notice {
    fn topic(&self) -> String {
        format!("{} {}", self.version, self.state.name())
    }
}

/// Says which channels the console cannot send through.
pub(super) async fn warnings(db: &mut Db, app: &str, delivery: &Delivery) -> Result<Vec<String>> {
    let channels = match delivery.sends_alerts.then(|| delivery.channels(app)) {
        None => return Ok(Vec::new()),
        Some(Err(cause)) => {
            return Ok(vec![format!(
                "The instances send their own alerts, since the console's variables do not fit the document: {cause}"
            )]);
        }
        Some(Ok(channels)) => channels,
    };
    let off = channels.iter().filter(|(_, it)| it.is_none()).map(|(name, _)| {
        format!("The console sends nothing through the channel {}: it is off, or needs a variable {PREFIX}NAME for a ${{NAME}}.", quoted(name))
    });
    let failing = alerts::errors(db, app).await?.into_iter();
    let failing = failing.filter(|(name, _)| delivery.channel(app, name).is_some());
    let failing = failing.map(|(name, error)| {
        format!(
            "The console's last message to the channel {} failed: {error}",
            quoted(&name)
        )
    });
    Ok(failing.chain(off).collect())
}
