//! The demo's async calls to a simulated downstream, behind a limit.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use livepool::Limit;

const CALL_TIME: Duration = Duration::from_millis(200);
const BATCH_WEIGHT: usize = 4;
const BATCH_SHARE: f64 = 0.1;
const FAILURE_SHARE: f64 = 0.02;

/// The calls that wait or are under way. The demo polls them all at each tick, and so needs no runtime.
#[derive(Default)]
pub struct Calls(Vec<Pin<Box<dyn Future<Output = ()>>>>);

impl Calls {
    pub fn start(&mut self, limit: &Limit) {
        let (what, weight) = match fastrand::f64() < BATCH_SHARE {
            true => ("batch", BATCH_WEIGHT),
            false => ("charge", 1),
        };
        let name = format!("simulated {what} {}", fastrand::u32(1000..10_000));
        let call = limit.task().name(name).weight(weight).try_run(downstream());
        // The limit counts each outcome.
        self.0.push(Box::pin(async { drop(call.await) }));
    }

    pub fn poll(&mut self) {
        let mut context = Context::from_waker(Waker::noop());
        (self.0).retain_mut(|call| call.as_mut().poll(&mut context).is_pending());
    }
}

async fn downstream() -> Result<(), &'static str> {
    let end = Instant::now() + CALL_TIME.mul_f64(0.5 + fastrand::f64());
    poll_fn(|_| match Instant::now() < end {
        true => Poll::Pending,
        false if fastrand::f64() < FAILURE_SHARE => Poll::Ready(Err("declined")),
        false => Poll::Ready(Ok(())),
    })
    .await
}
