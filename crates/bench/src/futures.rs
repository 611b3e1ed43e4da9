//! Futures that are spawned and awaited from outside their executor. The peer is `tokio::spawn`.

use std::fmt::Debug;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use futures_lite::future::block_on;

use crate::proof;

/// It signs off in its last poll, after it has woken itself `yields` times.
pub struct Yielding {
    id: u64,
    yields: u32,
}

impl Future for Yielding {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if self.yields == 0 {
            proof::task(self.id, || {})();
            return Poll::Ready(());
        }
        self.yields -= 1;
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

/// The time a future: in batches, one at a time, and in batches of futures that yield ten times.
pub fn spawned<H, E: Debug>(spawn: impl Fn(Yielding) -> H) -> Vec<f64>
where
    H: Future<Output = Result<(), E>>,
{
    let mut next_id = 0;
    let mut nanos_each = |batches: u64, batch: u64, yields: u32| {
        let (start, mut handles) = (Instant::now(), Vec::new());
        for _ in 0..batches {
            handles.extend((next_id..next_id + batch).map(|id| spawn(Yielding { id, yields })));
            next_id += batch;
            for handle in handles.drain(..) {
                block_on(handle).expect("the future runs");
            }
        }
        let took = start.elapsed();
        proof::await_all(0..next_id);
        took.as_nanos() as f64 / (batches * batch) as f64
    };
    nanos_each(10, 1000, 0);
    vec![
        nanos_each(200, 1000, 0),
        nanos_each(5000, 1, 0),
        nanos_each(30, 1000, 10),
    ]
}
