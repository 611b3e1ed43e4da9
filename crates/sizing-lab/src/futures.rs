//! A load on tokio, behind a real limit or a real `tower-acc` service.

use std::sync::Arc;
use std::time::Duration;

use livepool::{Growth, Limit};
use tokio::time::sleep;
use tower::load_shed::LoadShed;
use tower::{Service, ServiceExt, service_fn};
use tower_acc::{Aimd, Algorithm, ConcurrencyLimit, Gradient2, Vegas};

use crate::live::{Live, Ticket};
use crate::load::{Arrivals, Load};
use crate::peers::Peer;
use crate::record::{Record, Sizing};

/// The error of a call that reached the downstream. Any other is a rejection.
#[derive(Debug)]
struct Failed;

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the downstream failed")
    }
}

impl std::error::Error for Failed {}

async fn call(live: Arc<Live>, ticket: Ticket) -> Result<(), tower::BoxError> {
    live.start(ticket);
    let (wait, is_good) = live.call(ticket);
    sleep(wait).await;
    live.end(ticket, is_good);
    if is_good { Ok(()) } else { Err(Failed.into()) }
}

async fn drive<S>(live: &Arc<Live>, seed: u64, service: S)
where
    S: Service<Ticket, Response = (), Error = tower::BoxError, Future: Send>
        + Clone
        + Send
        + 'static,
{
    for (time, mut work) in live.load.schedule(0, seed) {
        // tokio's timer has ticks of a millisecond, which would bunch the arrivals.
        std::thread::sleep(live.until(time));
        let (live, service) = (Arc::clone(live), service.clone());
        tokio::spawn(async move {
            while !live.is_over() {
                let ticket = live.submit(work);
                if service
                    .clone()
                    .oneshot(ticket)
                    .await
                    .is_err_and(|it| !it.is::<Failed>())
                {
                    live.reject(ticket);
                }
                if matches!(live.load.arrivals, Arrivals::Random(..)) {
                    break;
                }
                work = live.more_work();
            }
        });
    }
    sleep(live.until(f64::INFINITY)).await;
}

async fn drive_peer(live: &Arc<Live>, seed: u64, algorithm: impl Algorithm + Send + 'static) {
    let own = Arc::clone(live);
    let service =
        ConcurrencyLimit::new(service_fn(move |it| call(Arc::clone(&own), it)), algorithm);
    match live.load.queue_capacity {
        0 => drive(live, seed, LoadShed::new(service)).await,
        _ => drive(live, seed, service).await,
    }
}

pub fn run(load: &Load, sizing: Sizing, seed: u64) -> Record {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_time()
        .build()
        .unwrap();
    let live = &Arc::new(Live::new(load, seed));
    runtime.block_on(async {
        match sizing {
            Sizing::Peer(Peer::Aimd) => drive_peer(live, seed, Aimd::default()).await,
            Sizing::Peer(Peer::Vegas) => drive_peer(live, seed, Vegas::default()).await,
            Sizing::Peer(Peer::Gradient2) => drive_peer(live, seed, Gradient2::default()).await,
            _ => {
                let limit = Limit::builder("lab")
                    .max_size(load.max_size)
                    .growth(Growth::Auto);
                let (limit, own) = (
                    limit.queue_capacity(load.queue_capacity).build().unwrap(),
                    Arc::clone(live),
                );
                let limited = move |ticket| {
                    let outcome = limit.try_run(call(Arc::clone(&own), ticket));
                    async { outcome.await? }
                };
                drive(live, seed, service_fn(limited)).await;
            }
        }
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    live.record()
}
