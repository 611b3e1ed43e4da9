//! Config centres and other sources, through the public API.

#![cfg(feature = "config")]
#![cfg_attr(
    not(feature = "full"),
    allow(
        dead_code,
        unused_imports,
        unused_macros,
        clippy::single_element_loop,
        reason = "each feature's tests use a part"
    )
)]

#[cfg(feature = "apollo")]
mod apollo;
#[path = "../support/authority.rs"]
mod authority;
mod centres;
mod custom;
mod fakes;
#[path = "../provider/server.rs"]
mod handshakes;
#[cfg(feature = "nacos")]
mod nacos;
mod protocols;
mod pushing;
#[cfg(feature = "console")]
mod sections;
#[cfg(feature = "nacos")]
mod starting;
mod suite;
mod tls;
mod urls;
#[path = "../support/web.rs"]
mod web;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::fmt::Debug;
use std::time::{Duration, Instant};

use livepool::Registry;

/// Less than the 30 s after which any source is read again, so that a silent watch fails a test.
const PATIENCE: Duration = Duration::from_secs(25);

fn with_size(size: usize) -> String {
    format!("pools:\n  a:\n    max_size: {size}\n")
}

fn size(registry: &Registry) -> Option<usize> {
    Some(registry.get("a")?.settings().max_size)
}

#[track_caller]
fn await_that<T: Debug>(read: impl Fn() -> T, holds: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let state = read();
        if holds(&state) {
            return state;
        }
        assert!(began.elapsed() < PATIENCE, "it stayed at {state:?}");
        std::thread::park_timeout(Duration::from_millis(5));
    }
}

/// Waits until the pool has that size, and the source is healthy.
#[track_caller]
fn await_size(registry: &Registry, expected: usize) {
    let state = || (size(registry), registry.last_error());
    await_that(state, |state| *state == (Some(expected), None));
}

#[track_caller]
fn await_error(registry: &Registry, part: &str) {
    let error = || registry.last_error().map(|it| it.to_string());
    await_that(error, |error| {
        error.as_ref().is_some_and(|it| it.contains(part))
    });
}
