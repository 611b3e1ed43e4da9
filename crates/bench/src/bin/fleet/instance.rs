//! Simulated instances, which poll and report as real ones do.

use std::collections::HashMap;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use livepool_messages::feed::Feed;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::caller::Caller;

pub const POOLS: usize = 10;
pub const PERIOD: Duration = Duration::from_secs(5);
/// An instance reports a new document at once, but no sooner than this after its last report.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
/// The reports are made in advance, so that the time goes to the console. This many differ.
const VARIANTS: u64 = 64;

pub static REPORTS: AtomicUsize = AtomicUsize::new(0);
pub static REPORT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A report of busy pools in the first release's format. Each has three running tasks, and times
/// that span a factor of a thousand.
fn report(digest: &str, variant: u64) -> String {
    let mut random = fastrand::Rng::with_seed(variant);
    let released = include_str!("../../../../../surface/first-release/report.json");
    let mut report: Value = released.parse().expect("a test replays it");
    let model = report["pools"][0].take();
    let pool = |number| {
        let mut times = || {
            let count = |bucket: i32| {
                (
                    bucket,
                    random.u32(1..=20_000 / (20 + (bucket - 70).pow(2) as u32)),
                )
            };
            let buckets = Vec::from_iter((50..90).map(count));
            json!({"buckets": buckets, "sum": f64::from(random.u32(..)) / 1e9})
        };
        let (mut pool, wait, run) = (model.clone(), times(), times());
        let tasks = random.u32(4000..8000);
        pool["name"] = json!(format!("pool-{number}"));
        pool["health"] = json!({"level": "ok", "reason": null});
        for (figure, value) in [("submitted", tasks), ("completed", tasks), ("rejected", 0)] {
            pool["interval"][figure] = json!(value);
            pool["stats"][figure] = json!(value * random.u32(1000..9000));
        }
        pool["interval"]["seconds"] = json!(f64::from(random.u32(4_500_000..5_000_000)) / 1e6);
        (pool["interval"]["wait"], pool["interval"]["run"]) = (wait, run);
        let task = |_| {
            let mut task = model["running"][0].clone();
            task["name"] = json!(format!("simulated lookup {}", random.u32(..100_000)));
            task["running_for_seconds"] = json!(f64::from(random.u32(..50_000_000)) / 1e9);
            task
        };
        pool["running"] = (0..3).map(task).collect();
        pool
    };
    report["pools"] = (0..POOLS).map(pool).collect();
    report["digest"] = json!(digest);
    report.to_string()
}

pub struct Fleet {
    /// Whether the instances poll as briefly as this release's do, and compress their reports.
    is_current: bool,
    token: String,
    /// Gets each version that arrives anywhere, and when it did.
    arrivals: mpsc::UnboundedSender<(i64, Instant)>,
    reports: Mutex<HashMap<String, Vec<Arc<[u8]>>>>,
}

impl Fleet {
    pub fn new(
        is_current: bool,
        token: &str,
        arrivals: mpsc::UnboundedSender<(i64, Instant)>,
    ) -> Arc<Self> {
        let (token, reports) = (token.into(), Mutex::default());
        Arc::new(Self {
            is_current,
            token,
            arrivals,
            reports,
        })
    }

    pub fn start_instance(self: &Arc<Self>, number: usize, console: SocketAddr) {
        let (applied, digest) = watch::channel(String::new());
        tokio::spawn(Arc::clone(self).poll(number, console, applied));
        tokio::spawn(Arc::clone(self).report(number, console, digest));
    }

    async fn poll(
        self: Arc<Self>,
        number: usize,
        console: SocketAddr,
        applied: watch::Sender<String>,
    ) {
        let (mut caller, wait) = (
            Caller::new(console, &self.token),
            if self.is_current { 5 } else { 30 },
        );
        loop {
            let seen = applied.borrow().clone();
            let request =
                format!("GET /api/v1/apps/bench/feed?instance=i{number}&seen={seen}&wait={wait}s");
            let reply = caller.call(&request, b"").await.unwrap_or_default();
            if let Ok(Feed {
                tag,
                version: Some(version),
                ..
            }) = serde_json::from_slice(&reply)
            {
                let _ = self.arrivals.send((version, Instant::now()));
                // With no override, the tag is the document's digest.
                applied.send_replace(tag);
            }
        }
    }

    async fn report(
        self: Arc<Self>,
        number: usize,
        console: SocketAddr,
        mut digest: watch::Receiver<String>,
    ) {
        let mut caller = Caller::new(console, &self.token);
        let request = format!("POST /api/v1/apps/bench/reports?instance=i{number}");
        let _ = digest.changed().await;
        loop {
            let body = self.any_report(&digest.borrow_and_update());
            if caller.call(&request, &body).await.is_some() {
                REPORTS.fetch_add(1, Relaxed);
                REPORT_BYTES.fetch_add(body.len(), Relaxed);
            }
            sleep(LEAST_PAUSE).await;
            let period = PERIOD.mul_f64(1.0 - fastrand::f64() / 10.0);
            let _ = timeout(period - LEAST_PAUSE, digest.changed()).await;
        }
    }

    fn any_report(&self, digest: &str) -> Arc<[u8]> {
        let encode = |text: String| {
            if !self.is_current {
                return text.into_bytes().into();
            }
            let mut packed = GzEncoder::new(Vec::new(), Compression::default());
            packed.write_all(text.as_bytes()).unwrap();
            packed.finish().unwrap().into()
        };
        let make = || (0..VARIANTS).map(|it| encode(report(digest, it))).collect();
        let mut reports = self.reports.lock().unwrap();
        Arc::clone(
            &reports.entry(digest.into()).or_insert_with(make)[fastrand::u64(..VARIANTS) as usize],
        )
    }
}
