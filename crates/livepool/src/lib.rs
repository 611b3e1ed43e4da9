//! One place for every bound on a service's concurrency: thread pools, limits on async work, and
//! the pools of other libraries. Each has a name, changes while it runs, and shows what it does.
//!
//! ```
//! use livepool::{Limit, Pool};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // A pool takes blocking work off the async runtime.
//! let reports = Pool::builder("reports").max_size(8).queue_capacity(100).build()?;
//! assert_eq!(reports.run(|| 6 * 7).await?, 42);
//!
//! // A limit bounds async work, which stays where it is.
//! let payments = Limit::builder("payments").max_size(32).build()?;
//! assert_eq!(payments.run(async { 6 * 7 }).await?, 42);
//!
//! payments.update(|it| it.max_size = 64)?;
//! assert_eq!(payments.stats().completed, 1);
//! # Ok(()) }
//! ```
//!
//! Start at [`Pool`] or [`Limit`], which need no feature and no particular runtime. The manual, with
//! a tutorial, is in the repository's `docs` folder.
//!
//! # Features
//!
//! None is on by default, and `full` turns on all.
//!
//! | Feature | What it adds |
//! |---|---|
//! | `config` | `Registry`, which holds pools by name and applies each edit of a file to them. The features in the rows down to `console` turn it on |
//! | `etcd`, `nacos`, `nacos-grpc`, `zookeeper`, `consul`, `apollo`, `polaris` | A config centre in place of the file |
//! | `prometheus`, `metrics`, `opentelemetry` | Metrics |
//! | `alerts`, `email` | Messages when a pool is in trouble |
//! | `admin` | A web page and an HTTP API |
//! | `console` | Joining the fleet console |
//! | `tower` | A limit as middleware |
//! | `tokio` | A pool's async tasks enter their submitter's runtime |
//! | `tracing` | The submitter's span inside each task, and events for changes and panics |
//!
//! The features that speak TLS turn on rustls's `aws-lc-rs`. A program whose rustls has only `ring`
//! takes their twins instead, such as `etcd-ring`, `alerts-ring` or `full-ring`.

#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]
#![warn(clippy::missing_errors_doc)]

#[cfg(feature = "admin")]
mod admin;
#[cfg(feature = "alerts")]
mod alert;
#[cfg(feature = "config")]
mod config;
mod controller;
mod engine;
mod events;
#[cfg(feature = "config")]
mod export;
#[cfg(feature = "config")]
mod external;
#[cfg(feature = "__console_server")]
#[doc(hidden)]
pub mod for_console;
#[cfg(any(
    feature = "alerts",
    feature = "apollo",
    feature = "console",
    feature = "consul",
    feature = "etcd",
    feature = "nacos",
    feature = "polaris"
))]
mod http;
#[cfg(feature = "tower")]
pub mod layer;
mod limit;
mod member;
#[cfg(feature = "config")]
mod open;
mod os;
mod pool;
mod queue;
#[cfg(feature = "config")]
mod registry;
mod settings;
mod sizing;
#[cfg(feature = "config")]
mod source;
mod stats;
mod submit;
mod sync;
mod task;
mod text;
mod timer;
#[cfg(any(feature = "__aws_lc_rs", feature = "__ring"))]
mod tls;

#[cfg(feature = "admin")]
pub use admin::Admin;
#[cfg(all(feature = "admin", feature = "tower"))]
pub use admin::{Actor, AdminService};
#[cfg(feature = "alerts")]
pub use alert::{Alert, AlertChannel, AlertStatus, Alerts, ChannelStatus, DeliveryError};
#[cfg(feature = "alerts")]
pub use config::alerts::{AlertPolicy, AlertRule, RuleOptions};
#[cfg(feature = "config")]
pub use config::{ConfigError, Document};
pub use engine::{TaskInfo, WorkerThread, stop_requested};
#[cfg(feature = "config")]
pub use external::{External, Usage};
pub use limit::{Acquire, Limit, LimitBuilder, LimitTask, Permit};
pub use member::State;
#[cfg(feature = "config")]
pub use open::RegistryBuilder;
pub use pool::{Builder, Handle, Pool};
#[cfg(feature = "config")]
pub use registry::Subscription;
#[cfg(feature = "config")]
pub use registry::{ChangeRecord, Latency, Leftovers, Origin, RegisterError, Registry, Sample};
pub use settings::{
    Capacity, Change, ChangedSetting, Growth, InvalidSettings, Kind, Rejection, RejectionHandler,
    Settings,
};
#[cfg(feature = "config")]
pub use source::Source;
pub use stats::{Histogram, RunningTask, SizeMove, Stats, WorkerInfo};
pub use submit::{Map, Periodic, Scope, StateTask, TaskBuilder, WithState};
pub use task::{Overflow, Panic, Reason, Rejected, Task, TaskError, report_failure};

#[cfg(all(doctest, feature = "full"))]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/tutorial.md")]
#[doc = include_str!("../../../docs/choosing.md")]
#[doc = include_str!("../../../docs/pool.md")]
#[doc = include_str!("../../../docs/tasks.md")]
#[doc = include_str!("../../../docs/groups.md")]
#[doc = include_str!("../../../docs/futures.md")]
#[doc = include_str!("../../../docs/limits.md")]
#[doc = include_str!("../../../docs/external.md")]
#[doc = include_str!("../../../docs/configuration.md")]
#[doc = include_str!("../../../docs/centres.md")]
#[doc = include_str!("../../../docs/metrics.md")]
#[doc = include_str!("../../../docs/alerts.md")]
#[doc = include_str!("../../../docs/admin.md")]
#[doc = include_str!("../../../docs/host.md")]
#[doc = include_str!("../../../docs/console.md")]
mod manual {}
