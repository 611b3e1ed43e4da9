//! Limits, through the public API. Most tests poll by hand, so that each step is theirs to take.

#[path = "../support/mod.rs"]
mod support;

mod auto;
mod deadlines;
mod groups;
#[cfg(feature = "tower")]
mod layers;
mod order;
mod outcomes;
mod round;
mod stress;
mod timeouts;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use livepool::{Capacity, Limit, LimitBuilder, Stats};
use support::Counter;

fn sized(size: usize, capacity: impl Into<Capacity>) -> LimitBuilder {
    Limit::builder("test")
        .max_size(size)
        .queue_capacity(capacity)
}

/// A future with a waker of its own, which counts.
struct Polled<T> {
    future: Pin<Box<dyn Future<Output = T> + Send>>,
    wakes: Counter,
    waker: Waker,
}

struct CallsOnWake<F>(F);

impl<F: Fn()> Wake for CallsOnWake<F> {
    fn wake(self: Arc<Self>) {
        (self.0)();
    }
}

fn waker(on_wake: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(CallsOnWake(on_wake)).into()
}

impl<T> Polled<T> {
    fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        let wakes = Counter::default();
        Self {
            future: Box::pin(future),
            waker: waker(wakes.task()),
            wakes,
        }
    }

    /// Polls a future once, which has to leave it pending.
    #[track_caller]
    fn pending(future: impl Future<Output = T> + Send + 'static) -> Self {
        let mut polled = Self::new(future);
        assert!(polled.poll().is_pending());
        polled
    }

    fn poll(&mut self) -> Poll<T> {
        (self.future.as_mut()).poll(&mut Context::from_waker(&self.waker))
    }

    fn is_woken(&self) -> bool {
        self.wakes.get() > 0
    }

    /// Returns the output of a future that has been woken for it.
    #[track_caller]
    fn woken(mut self) -> T {
        assert!(self.is_woken(), "it has not been woken");
        match self.poll() {
            Poll::Ready(output) => output,
            Poll::Pending => panic!("it was woken for nothing"),
        }
    }
}

/// Returns the output of a future that does not wait.
#[track_caller]
fn at_once<T>(future: impl Future<Output = T>) -> T {
    futures_lite::future::block_on(futures_lite::future::poll_once(future)).expect("it waits")
}

/// Checks that nothing is in use or queued, and that the books balance.
#[track_caller]
fn at_rest(limit: &Limit) -> Stats {
    let stats = limit.stats();
    assert_eq!(
        (stats.in_use, stats.queued, limit.holders().len()),
        (0, 0, 0)
    );
    let outcomes = stats.completed + stats.rejected + stats.cancelled + stats.expired;
    assert_eq!(stats.submitted, outcomes, "{stats:?}");
    assert_eq!(stats.wait_time.count(), stats.completed);
    assert_eq!(stats.run_time.count(), stats.completed);
    stats
}
