//! Thread pools that behave like the JDK's `ThreadPoolExecutor`, and limits on async work. Both can
//! be changed while they run, and show what they are doing.
//!
//! ```
//! use livepool::{Pool, Rejection};
//!
//! let pool = Pool::builder("query")
//!     .core_size(2)
//!     .max_size(8)
//!     .queue_capacity(100)
//!     .rejection(Rejection::CallerRuns)
//!     .build()?;
//!
//! assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
//!
//! pool.update(|settings| settings.max_size = 32)?;
//! assert_eq!(pool.stats().completed, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`Pool`] or [`Limit`]. The `config` feature adds `Registry`, which declares them in a file,
//! applies each edit of it, and watches other libraries' pools, and `etcd`, `nacos`, `zookeeper`, `consul`, `apollo` and `polaris` let it follow
//! those config centres. `prometheus`, `metrics` and `opentelemetry` export a registry's metrics, and
//! `alerts` and `email` tell people when a pool is in trouble. `admin` serves a web page and an
//! HTTP API, and `console` joins the fleet console. The `tracing` feature carries the submitter's span into each task, and
//! reports changes, panics and refused threads as events. `tower` makes a limit into middleware, and with
//! `tokio`, a pool's async tasks enter their submitter's runtime.
//!
//! The features that speak TLS turn on rustls's `aws-lc-rs`. A program whose rustls has only `ring`
//! takes their twins instead, such as `etcd-ring`, `alerts-ring` or `full-ring`.

#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]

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
