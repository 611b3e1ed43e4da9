//! The demo's tasks, and the clients that submit them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use livepool::{Capacity, Growth, Handle, InvalidSettings, Limit, Pool, State};

use super::calls::Calls;

/// Seconds into the cycle, and the share of the peak load then.
const CYCLE: [(f64, f64); 5] = [
    (0.0, 0.1),
    (10.0, 1.0),
    (70.0, 1.0),
    (80.0, 0.1),
    (100.0, 0.1),
];
const PEAK_QUERIES: f64 = 300.0;
const PEAK_UPLOADS: f64 = 80.0;
const PEAK_CALLS: f64 = 90.0;
/// More pools than this share the load, so that a large document does not swamp the machine.
const POOLS_AT_FULL_LOAD: f64 = 4.0;
const UPLOAD_TIME: Duration = Duration::from_millis(5);

pub struct Load {
    /// A rejection policy may hold a submitter up, and that must not stop the load on other pools.
    clients: Pool,
    bursts: HashMap<String, Handle<()>>,
    calls: Calls,
    offered_at: Duration,
    /// How many blocks an upload has, for this machine to hash it in `UPLOAD_TIME`.
    blocks: u32,
}

impl Load {
    pub fn new() -> Result<Self, InvalidSettings> {
        let clients = Pool::builder("clients")
            .core_size(1)
            .max_size(64)
            .growth(Growth::Eager);
        let time_a_block = |_| {
            let began = Instant::now();
            hash(1);
            began.elapsed()
        };
        let block_time = (0..20).map(time_a_block).min().unwrap_or_default();
        Ok(Self {
            clients: clients.queue_capacity(Capacity::Unbounded).build()?,
            bursts: HashMap::new(),
            calls: Calls::default(),
            offered_at: Duration::ZERO,
            blocks: (UPLOAD_TIME.div_duration_f64(block_time) as u32).clamp(1, 100_000),
        })
    }

    /// Submits the tasks and starts the calls that have become due.
    pub fn offer(&mut self, pools: &[Pool], limit: Option<&Limit>, now: Duration) {
        let seconds = (now - std::mem::replace(&mut self.offered_at, now))
            .as_secs_f64()
            .min(0.2);
        // The number is rounded at random, which keeps its mean.
        let due = |peak: f64| {
            let mean = peak * swell(now.as_secs_f64()) * seconds;
            (mean * (0.5 + fastrand::f64()) + fastrand::f64()) as u32
        };
        if let Some(limit) = limit {
            (0..due(PEAK_CALLS)).for_each(|_| self.calls.start(limit));
        }
        self.calls.poll();

        let share = (POOLS_AT_FULL_LOAD / pools.len() as f64).min(1.0);
        self.bursts.retain(|_, burst| !burst.is_finished());
        for pool in pools {
            let (is_upload, blocks) = (pool.name() == "upload", self.blocks);
            let peak = if is_upload {
                PEAK_UPLOADS
            } else {
                PEAK_QUERIES
            };
            let tasks = due(peak * share);
            if tasks == 0 || self.bursts.contains_key(pool.name()) {
                continue;
            }
            let target = pool.clone();
            let burst =
                move || (0..tasks).for_each(|_| submit(&target, is_upload.then_some(blocks)));
            self.bursts.extend(
                self.clients
                    .submit(burst)
                    .map(|it| (pool.name().into(), it)),
            );
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.clients.shutdown_now();
    }
}

fn swell(seconds: f64) -> f64 {
    let time = seconds % CYCLE[CYCLE.len() - 1].0;
    let next = CYCLE.partition_point(|(start, _)| *start <= time);
    let ((start, from), (end, to)) = (CYCLE[next - 1], CYCLE[next]);
    from + (to - from) * (time - start) / (end - start)
}

/// A rejection is what the demo is there to show, and the pool counts it.
fn submit(pool: &Pool, blocks: Option<u32>) {
    if pool.state() != State::Running {
        return;
    }
    let (number, spread) = (fastrand::u32(1000..10_000), 0.5 + fastrand::f64());
    match blocks {
        Some(blocks) => {
            let task = pool.task().name(format!("checksum photo-{number}.jpg"));
            let _ = task.execute(move || hash((f64::from(blocks) * spread) as u32));
        }
        None => {
            let task = pool.task().name(format!("simulated lookup {number}"));
            let _ = task.execute(move || thread::sleep(Duration::from_millis(50).mul_f64(spread)));
        }
    }
}

fn hash(blocks: u32) {
    let mut hasher = DefaultHasher::new();
    (0..blocks).for_each(|_| hasher.write(black_box(&[7; 16 << 10])));
    black_box(hasher.finish());
}
