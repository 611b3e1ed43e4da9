//! Metrics and reports. `catalogue` lists the metrics, and each exporter puts them in its own form.

#[cfg(any(feature = "metrics", feature = "opentelemetry", feature = "prometheus"))]
mod catalogue;
#[cfg(feature = "console")]
mod claim;
#[cfg(feature = "console")]
mod demand;
#[cfg(feature = "metrics")]
mod facade;
mod intervals;
mod json;
pub(crate) mod messages;
#[cfg(feature = "opentelemetry")]
mod opentelemetry;
#[cfg(feature = "prometheus")]
mod prometheus;
#[cfg(feature = "console")]
pub(crate) mod report;

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use crate::registry::{Monitor, Registry};
use crate::task::contain;

const MIN_PERIOD: Duration = Duration::from_millis(10);

/// Calls `export` now and after each period until the registry is gone. The calls get their own
/// thread, because they run user code, which must not hold up the sampler.
fn repeat(
    registry: &Registry,
    period: Duration,
    mut export: impl FnMut(&Monitor) + Send + 'static,
) -> io::Result<()> {
    if period < MIN_PERIOD {
        let cause = "the period must be at least 10 ms";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    let monitor = Arc::clone(registry.monitor());
    let run = move || {
        contain(|| export(&monitor));
        while monitor.sleep(period) {
            contain(|| export(&monitor));
        }
    };
    let thread = thread::Builder::new().name("livepool-export".into());
    thread.spawn(run).map(drop)
}
