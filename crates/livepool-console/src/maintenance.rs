//! What a replica does in the background.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::clock::{self, Millis};
use crate::console::Console;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::output::log;
use crate::rules::{history, overrides, rollout};
use crate::store::{apps, rounds};

/// A change on another replica is noticed within this time.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A silent instance is listed for this long.
const FORGET_AFTER: Millis = 30 * 60 * 1000;

pub fn start(console: &Arc<Console>) {
    let often = (console.report_every / 5).min(Duration::from_millis(250));
    let ours = Arc::clone(console);
    tokio::spawn(async move {
        let (mut seen, mut failures) = (0, FailureLog::default());
        loop {
            failures.note(
                "cannot look for changes",
                notice_changes(&ours, &mut seen).await,
            );
            sleep(LOOK_EVERY).await;
        }
    });
    repeat(console, often, "cannot store reports", |it| async move {
        it.inbox.flush(&it.store).await
    });
    repeat(
        console,
        often,
        "cannot do a round of maintenance",
        run_round,
    );
}

/// Logs a failure when it begins, and not each time that it repeats.
#[derive(Default)]
struct FailureLog(Option<String>);

impl FailureLog {
    fn note(&mut self, what: &str, outcome: Result) {
        let cause = outcome.err().map(|it| it.to_string());
        if let Some(cause) = cause.as_ref().filter(|_| cause != self.0) {
            log(format_args!("{what}: {cause}"));
        }
        self.0 = cause;
    }
}

fn repeat<F>(
    console: &Arc<Console>,
    pause: Duration,
    what: &'static str,
    job: fn(Arc<Console>) -> F,
) where
    F: Future<Output = Result> + Send + 'static,
{
    let (console, mut failures) = (Arc::clone(console), FailureLog::default());
    tokio::spawn(async move {
        loop {
            // The job has a task of its own, so that a panic does not end this loop.
            let outcome = tokio::spawn(job(Arc::clone(&console))).await;
            failures.note(what, outcome.map_err(Error::from).flatten());
            sleep(pause).await;
        }
    });
}

async fn notice_changes(console: &Console, seen: &mut i64) -> Result {
    let revision = console.store.revision().await?;
    if revision != *seen {
        let apps = apps::all(&mut *console.store.read().await?).await?;
        console.deliveries.refresh(&apps);
        *seen = revision;
    }
    Ok(())
}

/// Once in each period of reports, one replica wins the round. It may be another replica each time.
async fn run_round(console: Arc<Console>) -> Result {
    // The database's clock is used, or replicas whose clocks differ would each find a round due.
    let (store, now) = (&console.store, console.store.now().await?);
    console.fleets.evict_unused();
    let (last, began) = rounds::latest(&mut *store.read().await?).await?;
    // A clock that was set back must not stop the rounds.
    if (now - began).abs() < clock::millis(console.report_every) {
        return Ok(());
    }
    let mut db = store.write_unlocked().await?;
    if !rounds::claim_next(&mut db, last, now).await? {
        return Ok(());
    }
    db.commit().await?;

    let (apps, mut outcome) = (apps::all(&mut *store.read().await?).await?, Ok(()));
    for app in apps {
        // A failure in one application must not stop the others' rounds.
        outcome = outcome.and(maintain_app(&console, &app.name, last + 1).await);
    }
    let expired = overrides::end_expired(store).await;
    outcome.and(expired).and(purge(&console).await)
}

async fn maintain_app(console: &Console, app: &str, round: i64) -> Result {
    let fleet = Fleet::load(&mut *console.store.read().await?, app, console.report_every).await?;
    let advanced = rollout::advance(console, app, &fleet, round).await;
    advanced.and(history::record(&console.store, app, &fleet, round).await)
}

async fn purge(console: &Console) -> Result {
    let mut db = console.store.write_unlocked().await?;
    let (now, retention) = (clock::now(), clock::millis(console.retention));
    rounds::purge(&mut db, now - retention, now - FORGET_AFTER, now).await?;
    db.commit().await
}
