//! What a replica does in the background.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::clock;
use crate::console::Console;
use crate::error::{Error, Result};
use crate::fleet::{FORGET_AFTER, Fleet};
use crate::rules::access::outside;
use crate::rules::{alerts, history, overrides, reports, rollout};
use crate::store::{apps, instances, rounds};

/// A change on another replica is noticed within this time.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The requests that come within these times share one look, and the reports one commit.
const BETWEEN_LOOKS: Duration = Duration::from_millis(4);
const BETWEEN_BATCHES: Duration = Duration::from_millis(20);
const AFTER_FAILURE: Duration = Duration::from_millis(200);
const AFTER_LDAP_FAILURE: Duration = Duration::from_secs(10);

pub fn start(console: &Arc<Console>) {
    repeat(console, "look for changes", |it| async move {
        sleep(BETWEEN_LOOKS).await;
        let _ = timeout(LOOK_EVERY, it.catalogue.wait_until_wanted()).await;
        it.catalogue.look(&it.store).await
    });
    repeat(console, "store reports", |it| async move {
        sleep(BETWEEN_BATCHES).await;
        let _ = timeout(it.silence.time_to_probe(), it.inbox.wait_for_report()).await;
        reports::store_batch(&it).await
    });
    repeat(console, "do a round", |it| async move {
        // The pause is random, so that no replica always finds a round due before another does.
        let chance = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
        sleep(longest_pause(&it).mul_f64(chance)).await;
        run_round(&it).await
    });
    repeat(console, "send alerts", |it| async move {
        sleep(longest_pause(&it)).await;
        alerts::send_what_is_due(&it).await
    });
    if console.directory.ldap.is_some() {
        repeat(console, "look people up in LDAP", |it| async move {
            let ldap = it
                .directory
                .ldap
                .as_ref()
                .expect("it was there at the start");
            let outcome = outside::recheck(&it, ldap).await;
            let longest = if outcome.is_ok() {
                Duration::MAX
            } else {
                AFTER_LDAP_FAILURE
            };
            sleep(ldap.recheck_every.min(longest)).await;
            outcome
        });
    }
}

/// Runs the job again and again. It logs a failure when that begins and ends, and not each time.
fn repeat<F>(console: &Arc<Console>, job: &'static str, run: fn(Arc<Console>) -> F)
where
    F: Future<Output = Result> + Send + 'static,
{
    let (console, mut failure) = (Arc::clone(console), None);
    tokio::spawn(async move {
        loop {
            // The job has a task of its own, so that a panic does not end this loop.
            let outcome = tokio::spawn(run(Arc::clone(&console))).await;
            // The database is closed under a job that is running when the console stops.
            if console.store.is_closed() {
                return;
            }
            let cause = outcome
                .map_err(Error::from)
                .flatten()
                .err()
                .map(|it| it.to_string());
            match &cause {
                _ if cause == failure => {}
                Some(cause) => tracing::error!(cause, "cannot {job}"),
                None => tracing::info!("can {job} again"),
            }
            failure = cause;
            if failure.is_some() {
                console.metrics.job_failures.with_label_values(&[job]).inc();
                sleep(AFTER_FAILURE).await;
            }
        }
    });
}

fn longest_pause(console: &Console) -> Duration {
    (console.report_every / 5).min(Duration::from_millis(400))
}

/// Once in each period of reports, one replica wins the round.
async fn run_round(console: &Console) -> Result {
    let forget_before = (clock::now() - FORGET_AFTER).min(console.silence.silent_before());
    console.fleets.forget(forget_before);
    let began = Instant::now();
    let Some((round, fleets)) = claim_round(console, forget_before).await? else {
        return Ok(());
    };
    let mut outcome = Ok(());
    for (app, fleet) in fleets {
        // A failure in one application must not stop the others' rounds.
        outcome = outcome.and(rollout::advance(console, &app, &fleet, round).await);
        outcome = outcome.and(history::record(&console.store, app, fleet, round).await);
    }
    let expired = overrides::end_expired(&console.store).await;
    let outcome = outcome.and(expired).and(purge(console).await);
    console
        .metrics
        .rounds
        .observe(began.elapsed().as_secs_f64());
    outcome
}

/// If a round is due and this replica wins it, returns its number and every fleet at its beginning.
async fn claim_round(
    console: &Console,
    forget_before: clock::Millis,
) -> Result<Option<(i64, Vec<(String, Fleet)>)>> {
    // The database's clock is used, or replicas whose clocks differ would each find a round due.
    let now = console.store.now().await?;
    let mut db = console.store.read().await?;
    console.fleets.catch_up(&mut db).await?;
    let (last, began) = rounds::latest(&mut db).await?;
    drop(db);
    let period = clock::millis(console.report_every);
    // The replica that did the last round lets any other take this one.
    let deference = match console.own_round.load(Relaxed) == last {
        true => clock::millis(longest_pause(console)),
        false => 0,
    };
    // A clock that was set back must not stop the rounds.
    if (-period..period + deference).contains(&(now - began)) {
        return Ok(None);
    }
    // A round that is only a little late does not put off the next one.
    let is_on_time = (period..2 * period).contains(&(now - began));
    let began = if is_on_time { began + period } else { now };
    let mut db = console.store.record().await?;
    if !rounds::claim_next(&mut db, last, began).await? {
        return Ok(None);
    }
    // No report is stored meanwhile, so each one belongs to exactly one round.
    console.fleets.catch_up(&mut db).await?;
    let apps = apps::all(&mut db).await?.into_iter();
    let fleets = apps
        .map(|it| (it.name.clone(), console.fleet_as_known(&it.name)))
        .collect();
    instances::forget(&mut db, forget_before).await?;
    db.commit().await?;
    console.own_round.store(last + 1, Relaxed);
    Ok(Some((last + 1, fleets)))
}

async fn purge(console: &Console) -> Result {
    let mut db = console.store.record().await?;
    let before = |age| clock::now() - clock::millis(age);
    let of_instances = console.retention.min(history::OF_AN_INSTANCE);
    rounds::purge(
        &mut db,
        before(console.retention),
        before(of_instances),
        clock::now(),
    )
    .await?;
    db.commit().await
}
