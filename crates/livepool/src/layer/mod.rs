//! A [`Limit`](crate::Limit) as tower middleware: [`layer`](crate::Limit::layer) for HTTP and gRPC,
//! and [`layer_with`](crate::Limit::layer_with) for any other service.
//!
//! Either is ready exactly when the service inside is. A call asks for its permit when its future is
//! first polled, so a service that is only kept ready holds none, and the limit's queue is the only
//! place where requests wait for it. The service inside must be `Clone`, because the clone that was
//! ready goes with the request.
//!
//! Needs the feature `tower`.

mod any;
mod call;
mod http;

pub use any::{LimitFuture, LimitLayer, LimitService};
pub use http::{HeldBody, HttpFuture, HttpLayer, HttpService};
