//! Shutting down all of a service's pools.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Monitor, Registry, Stage};
use crate::config::Quoted;
use crate::member::{Member, State};
use crate::stats::RunningTask;
use crate::task::{Task, promise};

/// What one pool had not finished when a [shutdown](Registry::shutdown)'s time ran out.
///
/// It displays as `pool "mail": 3 queued, 1 running (src/mail.rs:40:10 for 12.0s)`. Submitters that were
/// waiting for room are not in it: they got an error when the shutdown began.
///
/// ```
/// # let registry = livepool::Registry::new();
/// for leftovers in registry.shutdown(std::time::Duration::from_secs(10)) {
///     eprintln!("unfinished: {leftovers}");
/// }
/// ```
///
/// Needs the feature `config`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Leftovers {
    /// The pool's name.
    pub pool: String,
    /// The tasks that never started. Run them here, or drop them to cancel them.
    pub queued: Vec<Task>,
    /// The tasks that were running. They have been asked to stop, and may not have yet.
    pub running: Vec<RunningTask>,
    /// How many spawned futures were pending. They have been cancelled.
    pub futures: usize,
}

impl fmt::Display for Leftovers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pool, queued) = (Quoted(&self.pool), self.queued.len());
        write!(
            f,
            "pool {pool}: {queued} queued, {} running",
            self.running.len()
        )?;
        for task in &self.running {
            let name = task
                .name
                .as_ref()
                .map(|name| format!("{} from ", Quoted(name)));
            let name = name.unwrap_or_default();
            write!(f, " ({name}{} for {:.1?})", task.location, task.running_for)?;
        }
        if self.futures > 0 {
            write!(f, ", {} pending as futures", self.futures)?;
        }
        Ok(())
    }
}

impl Registry {
    /// Shuts every pool down, and gives them `timeout` in all to finish their tasks. Those that
    /// have not are then [stopped](crate::Pool::shutdown_now), and returned with what they had left.
    ///
    /// Limits are shut down too, and their permits waited for. External pools are only no longer
    /// watched. All stop accepting tasks at once, so first drain whatever submits to them. From
    /// then on the document creates no pool. Alerts that are still unsent are sent within the same
    /// time.
    ///
    /// It blocks for up to `timeout`.
    #[must_use = "dropping the leftovers cancels their queued tasks"]
    pub fn shutdown(&self, timeout: Duration) -> Vec<Leftovers> {
        let began = Instant::now();
        drain(&self.close(), self.monitor(), began, timeout)
    }

    /// [`shutdown`](Self::shutdown) for any async runtime. It starts at this call, and goes on even
    /// if the future is dropped.
    pub fn shutdown_async(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = Vec<Leftovers>> + Send + use<> {
        let (began, pools) = (Instant::now(), self.close());
        let monitor = Arc::clone(self.monitor());
        let (promise, mut leftovers) = promise();
        let promise = Arc::new(Mutex::new(Some(promise)));
        let finish = move || {
            let promise = promise
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take();
            promise
                .into_iter()
                .for_each(|it| it.resolve(drain(&pools, &monitor, began, timeout)));
        };
        let thread = thread::Builder::new().name("livepool-drain".into());
        if thread.spawn(finish.clone()).is_err() {
            // Holding up the runtime is better than cutting the tasks short.
            finish();
        }
        std::future::poll_fn(move |context| leftovers.poll(context.waker()))
    }

    fn close(&self) -> Vec<Arc<dyn Member>> {
        self.shared.contents.lock().is_shut_down = true;
        self.monitor().report(Stage::Closing);
        let pools = self.members();
        for pool in &pools {
            Arc::clone(pool).close(State::Shutdown);
        }
        pools
    }
}

fn await_all(pools: &[Arc<dyn Member>], began: Instant, timeout: Duration) {
    for pool in pools {
        pool.await_termination(timeout.saturating_sub(began.elapsed()));
        // That returns at once on one of the pool's own workers.
        let has_other_tasks = || {
            let stats = pool.observe().stats;
            stats.queued > 0 || stats.active > 1
        };
        while began.elapsed() < timeout && has_other_tasks() {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn drain(
    pools: &[Arc<dyn Member>],
    monitor: &Monitor,
    began: Instant,
    timeout: Duration,
) -> Vec<Leftovers> {
    // Alerts about a pool that takes all the time need some of it to be sent.
    await_all(
        pools,
        began,
        timeout - (timeout / 10).min(Duration::from_secs(1)),
    );
    monitor.report(Stage::Drained);
    await_all(pools, began, timeout);
    let unfinished = pools
        .iter()
        .filter(|pool| !pool.await_termination(Duration::ZERO));
    let stop = |pool: &Arc<dyn Member>| Leftovers {
        pool: pool.name().to_owned(),
        running: pool
            .workers()
            .into_iter()
            .filter_map(|it| it.task)
            .collect(),
        futures: pool.observe().stats.futures,
        queued: Arc::clone(pool).close(State::Stop),
    };
    let leftovers = Vec::from_iter(unfinished.map(stop));
    monitor.report(Stage::Drained);
    monitor.flush(timeout.saturating_sub(began.elapsed()));
    #[cfg(feature = "console")]
    (monitor.reporting).end(
        timeout.saturating_sub(began.elapsed()),
        leftovers.is_empty(),
    );
    leftovers
}
