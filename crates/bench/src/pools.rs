//! The pools under test, behind one interface.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use livepool::{Capacity, Pool, Registry, Rejection};

use crate::workloads::Workload;
use crate::{features, futures, proof, workloads};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Contender {
    /// Fixed size and an unbounded queue, like the peers
    Livepool,
    /// Fixed size and the default queue of 1,024; submitters wait for room
    LivepoolBounded,
    /// As bounded, with a core size of half the maximum
    LivepoolElastic,
    /// As elastic, in a registry and with a run timeout
    LivepoolWatched,
    Rayon,
    /// `spawn_blocking`, or for futures `spawn`
    Tokio,
    Threadpool,
    RustyPool,
    /// `ThreadPoolExecutor`
    Jdk,
    /// No pool, but two threads that pass a counter, for the round trip
    Floor,
}

impl Contender {
    pub fn is_rust_peer(self) -> bool {
        matches!(
            self,
            Self::Rayon | Self::Tokio | Self::Threadpool | Self::RustyPool
        )
    }

    pub fn runs(self, workload: Workload) -> bool {
        match workload {
            _ if self == Self::Floor => workload == Workload::RoundTrip,
            Workload::Unused => self == Self::Livepool,
            _ if workload >= Workload::Async => matches!(self, Self::Livepool | Self::Tokio),
            Workload::Backlog => self == Self::Livepool || self.is_rust_peer(),
            Workload::Idle => self != Self::Jdk,
            _ => true,
        }
    }

    pub fn measure(self, workload: Workload) -> Vec<f64> {
        let livepool = |core, max, capacity| {
            let builder = Pool::builder("bench").core_size(core).max_size(max);
            let builder = builder.queue_capacity(capacity).rejection(Rejection::Block);
            builder.build().expect("valid settings")
        };
        let default_queue = Capacity::Bounded(1024);
        match self {
            Self::Livepool => workload.run(|n| started(n, livepool(n, n, Capacity::Unbounded))),
            Self::LivepoolBounded => workload.run(|n| started(n, livepool(n, n, default_queue))),
            Self::LivepoolElastic => {
                workload.run(|n| started(n / 2, livepool(n / 2, n, default_queue)))
            }
            Self::LivepoolWatched => {
                let registry = Registry::new();
                workload.run(|n| {
                    let pool = livepool(n / 2, n, default_queue);
                    registry.register(pool.clone()).expect("the only pool");
                    let watched = pool.update(|it| it.run_timeout = Some(Duration::from_secs(10)));
                    watched.expect("valid settings");
                    started(n / 2, pool)
                })
            }
            Self::Rayon => workload.run(|n| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(n).build();
                started(n, pool.expect("threads start"))
            }),
            Self::Tokio => workload.run(|n| {
                let mut runtime = match workload {
                    Workload::Async | Workload::Spawn => {
                        tokio::runtime::Builder::new_multi_thread()
                    }
                    _ => tokio::runtime::Builder::new_current_thread(),
                };
                if workload == Workload::Spawn {
                    runtime.worker_threads(n);
                }
                runtime
                    .max_blocking_threads(n)
                    .thread_keep_alive(Duration::from_secs(60));
                started(n, runtime.build().expect("the runtime starts"))
            }),
            Self::Threadpool => workload.run(|n| started(n, threadpool::ThreadPool::new(n))),
            Self::RustyPool => workload.run(|n| {
                started(
                    n,
                    rusty_pool::ThreadPool::new(n, n, Duration::from_secs(60)),
                )
            }),
            Self::Floor => workloads::bare_round_trip(),
            Self::Jdk => unreachable!("the JDK runs from Jdk.java"),
        }
    }
}

/// Makes sure that `threads` threads have started, with tasks that can only finish together.
fn started<P: Executor>(threads: usize, pool: P) -> P {
    let all_running = Arc::new(Barrier::new(threads + 1));
    for _ in 0..threads {
        let all_running = Arc::clone(&all_running);
        pool.execute(move || {
            all_running.wait();
        });
    }
    all_running.wait();
    pool
}

pub trait Executor: Sync + Sized {
    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Submits a task and waits for its result. A pool with no handles uses a one-slot channel.
    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.execute(move || sender.send(task()).expect("the caller waits"));
        receiver.recv().expect("the task runs")
    }

    /// A peer has no options, and runs plain tasks.
    fn backlogs(&self, _: Workload) -> Vec<f64> {
        features::backlogs(self, |id| self.execute(proof::task(id, || {})))
    }

    fn awaited(&self) -> Vec<f64> {
        panic!("only livepool and tokio run the async workload")
    }

    fn spawned(&self) -> Vec<f64> {
        panic!("only livepool and tokio run futures")
    }
}

impl Executor for Pool {
    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Pool::execute(self, task).expect("accepted");
    }

    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.submit(task)
            .expect("accepted")
            .join()
            .expect("the task runs")
    }

    fn backlogs(&self, workload: Workload) -> Vec<f64> {
        features::backlogs_with_option(self, workload)
    }

    fn awaited(&self) -> Vec<f64> {
        let runtime = tokio::runtime::Builder::new_multi_thread().build();
        let pool = self.clone();
        features::awaited(&runtime.expect("the runtime starts"), move |id| {
            let task = pool.run(proof::task(id, || {}));
            async { task.await.expect("the task runs") }
        })
    }

    fn spawned(&self) -> Vec<f64> {
        futures::spawned(|future| self.spawn(future).expect("accepted"))
    }
}

impl Executor for rayon::ThreadPool {
    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Executor for tokio::runtime::Runtime {
    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }

    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        futures_lite::future::block_on(self.spawn_blocking(task)).expect("the task runs")
    }

    fn awaited(&self) -> Vec<f64> {
        features::awaited(self, |id| {
            let task = tokio::task::spawn_blocking(proof::task(id, || {}));
            async { task.await.expect("the task runs") }
        })
    }

    fn spawned(&self) -> Vec<f64> {
        futures::spawned(|future| self.spawn(future))
    }
}

impl Executor for threadpool::ThreadPool {
    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        threadpool::ThreadPool::execute(self, task);
    }
}

impl Executor for rusty_pool::ThreadPool {
    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        rusty_pool::ThreadPool::execute(self, task);
    }

    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.evaluate(task).await_complete()
    }
}
