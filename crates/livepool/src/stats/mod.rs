//! What a pool has done. Each worker writes its own counters, and a reader adds them up.

mod activity;
mod figures;
mod histogram;
mod recorder;
mod scheduling;
mod size_move;
mod stamp;
mod workers;

pub(crate) use activity::{Activity, ShownLabel};
pub use activity::{RunningTask, WorkerInfo};
pub(crate) use figures::Detail;
#[cfg(feature = "config")]
pub(crate) use figures::FIGURES;
#[cfg(any(feature = "metrics", feature = "opentelemetry", feature = "prometheus"))]
pub(crate) use figures::Metric;
pub use figures::Stats;
pub use histogram::Histogram;
pub(crate) use histogram::LiveHistogram;
pub(crate) use recorder::{Polls, Recorder};
pub(crate) use scheduling::Scheduling;
pub use size_move::SizeMove;
pub(crate) use stamp::{Stamp, Stamper};
pub(crate) use workers::WorkerSet;
