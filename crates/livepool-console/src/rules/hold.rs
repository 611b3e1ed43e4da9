//! A console that is behind its instances, as after a restore, holds: it changes no running
//! instance's document until the next release.
//!
//! Each feed has a stamp, which the instance shows when it polls, so a later stamp than the
//! application's proves a lost change. An instance of the first release shows only its text's digest.

use livepool_messages::console::Standing;

use super::context::Context;
use crate::clock::{self, Millis};
use crate::delivery::Delivery;
use crate::error::{Error, Result};
use crate::input::quoted;
use crate::store::apps::{self, App};
use crate::store::audit::{Entry, THE_CONSOLE};

/// No console can have given a stamp that is further in the future, and no release would get past it.
const CLOCKS_DIFFER: Millis = 60_000;
const BEHIND: &str = "the console is behind this application's instances, as after a restore, \
    and changes none of them until the next release; roll back any rollout, and release a document";

/// What an instance says of the feed that it has.
#[derive(Default)]
pub struct Seen {
    pub tag: Option<String>,
    pub stamp: Option<Millis>,
}

pub(super) fn check_not_behind(app: &App) -> Result {
    match app.is_behind() {
        true => Err(Error::Conflict(BEHIND.into())),
        false => Ok(()),
    }
}

/// Whether an instance whose feed differs must keep the document that it has.
pub(super) async fn keeps(
    cx: &Context,
    delivery: &Delivery,
    instance: &str,
    seen: &Seen,
) -> Result<bool> {
    let (digest, override_ends) = Delivery::read_tag(seen.tag.as_deref().unwrap_or_default());
    let Some(digest) = digest else {
        // An instance of the first release shows no tag to a replica that it has just turned to.
        return match delivery.is_behind && runs_another_text(cx, delivery, instance) {
            true => Err(Error::Conflict(BEHIND.into())),
            false => Ok(false),
        };
    };
    let is_known = delivery.known_digests.contains(digest);
    let is_ahead = match seen.stamp {
        Some(stamp) => stamp > delivery.stamp && stamp < clock::now() + CLOCKS_DIFFER,
        None => !is_known && delivery.released.is_some(),
    };
    if is_ahead && !(delivery.is_behind && is_known) {
        note(cx, delivery, instance, digest).await;
    }
    let is_held = is_ahead || delivery.is_behind;
    // Only a failure makes the instance end its override by itself.
    if is_held && override_ends.is_some_and(|it| it <= clock::now()) {
        return Err(Error::Conflict(BEHIND.into()));
    }
    Ok(is_held)
}

fn runs_another_text(cx: &Context, delivery: &Delivery, instance: &str) -> bool {
    let reported = cx.console.fleets.find(&cx.app, instance);
    let old = reported.filter(|it| it.sequence.is_none());
    let live = old.filter(|it| it.seen >= cx.console.silence.silent_before());
    live.is_some_and(|it| !it.digest.is_empty() && delivery.standing(&it) == Standing::Lagging)
}

/// The instance is held whether or not this can be stored. If it cannot, a later poll tries again.
async fn note(cx: &Context, delivery: &Delivery, instance: &str, digest: &str) {
    let noted = || {
        delivery
            .noted_digests
            .lock()
            .expect("nothing panics under the lock")
    };
    if !noted().insert(digest.into()) {
        return;
    }
    // The write has a task of its own, so that it is not cut off if the instance leaves.
    let write = store(cx.clone(), delivery.stamp, quoted(instance), digest.into());
    if !matches!(tokio::spawn(write).await, Ok(Ok(()))) {
        noted().remove(digest);
    }
}

async fn store(cx: Context, stamp: Millis, instance: String, digest: String) -> Result {
    let mut db = cx.console.store.write().await?;
    // A release that came meanwhile is what the instance should have.
    let Some(app) = apps::find(&mut db, &cx.app)
        .await?
        .filter(|it| it.stamp == stamp)
    else {
        return Ok(());
    };
    apps::mark_behind(&mut db, &app.name, &digest).await?;
    if !app.is_behind() {
        let reason = format!(
            "{instance} runs a change that came after version {}, and this database does not have it. \
             No running instance is changed until the next release.",
            app.version
        );
        let entry = Entry::new(
            THE_CONSOLE,
            &app.name,
            "is behind the instances of",
            &app.name,
        );
        entry.because(&reason).record(&mut db).await?;
        tracing::warn!(
            app = app.name,
            "the database is behind the instances, so the console holds"
        );
    }
    db.commit().await
}
