//! How this replica is doing.

use std::time::Duration;

use tokio::time::timeout;

use crate::console::Console;
use crate::error::{Error, Result};

const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// A replica is of no use to a load balancer without its database. One whose database is only full
/// or read-only still serves documents, so it is healthy.
pub async fn check(console: &Console) -> Result {
    let unhealthy = |cause: &str| Err(Error::Unavailable(cause.into()));
    if *console.is_draining.borrow() {
        return unhealthy("this replica is shutting down");
    }
    match timeout(TIME_TO_ANSWER, console.store.revision()).await {
        Ok(read) if !console.store.has_overdue_query() => read.map(drop),
        _ => unhealthy("the console's database does not answer"),
    }
}

/// This needs no database.
pub fn metrics(console: &Console) -> String {
    let (metrics, counts) = (
        &console.metrics,
        console.fleets.census(console.silence.silent_before()),
    );
    for (state, count) in ["live", "silent"].into_iter().zip(counts) {
        metrics
            .instances
            .with_label_values(&[state])
            .set(count as i64);
    }
    let behind = console
        .catalogue
        .as_known()
        .apps()
        .filter(|it| it.is_behind())
        .count();
    metrics.applications_behind.set(behind as i64);
    metrics
        .storage_failing
        .set(console.silence.is_storage_failing().into());
    metrics.text()
}
