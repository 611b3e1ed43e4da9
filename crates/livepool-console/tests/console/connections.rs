//! A fleet that grows and shrinks, against a real PostgreSQL whose connection limit it must not hit.

use std::thread;

use livepool::{Pool, Registry, State};
use sqlx::{AnyConnection, Connection};
use tokio::runtime::{Builder, Runtime};

use crate::rig::*;
use crate::support::{Log, PATIENCE, becomes};

const BUDGET: usize = 24;
/// PostgreSQL counts a connection for a moment after it has been closed.
const CONNECTION_LIMIT: usize = BUDGET + 2;

/// One worker's connection.
struct Session(AnyConnection, Runtime);

/// Keeps the pool busy with more callers than the whole budget could serve, until it shuts down.
fn load(pool: &Pool, url: &str, errors: &Log<String>) {
    let url = url.to_owned();
    let sessions = pool.with_state(move || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        sqlx::Result::<_>::Ok(Session(
            runtime.block_on(AnyConnection::connect(&url))?,
            runtime,
        ))
    });
    for _ in 0..BUDGET {
        let (pool, sessions, errors) = (pool.clone(), sessions.clone(), errors.clone());
        let query = |Session(db, runtime): &mut Session| {
            runtime
                .block_on(async {
                    sqlx::raw_sql("SELECT 1 FROM pg_sleep(0.1)")
                        .execute(&mut *db)
                        .await
                })
                .map(drop)
        };
        thread::spawn(move || {
            while pool.state() == State::Running {
                match sessions.submit(query).map(|it| it.join()) {
                    Ok(Ok(Ok(()))) | Err(_) => {}
                    Ok(failure) => errors.add(format!("{failure:?} {:?}", sessions.last_error())),
                }
            }
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL: `scripts/servers install`"]
fn a_fleet_that_scales_uses_its_budget_and_never_hits_the_limit_of_the_database() {
    let (database, own, errors) = (Database::postgres(), Database::sqlite(), Log::new());
    database.run(&format!(
        "CREATE ROLE shop LOGIN PASSWORD 'open-sesame' CONNECTION LIMIT {CONNECTION_LIMIT}"
    ));
    let url = database.url.replace("//postgres:", "//shop:") + "/postgres";
    let console = Replica::reporting_every("1s", &own);
    let document = |budget: &str| {
        format!(
            "[pools.a]\ncore_size = 1\nmax_size = 20\ngrowth = 'eager'\nfleet_max_size = {budget}"
        )
    };
    console.put("", document(&BUDGET.to_string()));

    let mut fleet = Vec::<Registry>::new();
    for instances in [2, 3, 4, 5, 6, 7, 8, 3, 2] {
        for registry in fleet.drain(instances.min(fleet.len())..) {
            assert!(registry.shutdown(PATIENCE).is_empty());
        }
        while fleet.len() < instances {
            fleet.push(console.instance(&fleet.len().to_string()).open().unwrap());
            load(&fleet[fleet.len() - 1].get("a").unwrap(), &url, &errors);
        }
        // One connection is kept free for the floor of the next instance.
        becomes((BUDGET - 1, true), || {
            let threads =
                Vec::from_iter(fleet.iter().map(|it| it.get("a").unwrap().stats().threads));
            (
                threads.iter().sum(),
                threads.iter().all(|it| *it >= (BUDGET - 1) / instances),
            )
        });
        let count = "SELECT count(*)::text FROM pg_stat_activity WHERE usename = 'shop'";
        becomes((BUDGET - 1).to_string(), || database.run(count).concat());
    }
    assert_eq!(errors.events(), [""; 0]);

    // Without the budget, the same fleet does hit the limit.
    console.put("", document("'none'"));
    becomes(true, || {
        errors
            .events()
            .iter()
            .any(|it| it.contains("too many connections"))
    });
    fleet
        .iter()
        .for_each(|it| drop(it.get("a").unwrap().shutdown_now()));
}
