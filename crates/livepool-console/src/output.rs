//! What the process prints. It goes on running if nobody reads that.
//!
//! The log goes to standard error. Users' text goes in a line's fields, which are quoted, and never
//! in its message.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::arguments::LogFormat;
use crate::clock;

pub fn say(text: impl Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

pub fn start_log(format: LogFormat) {
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let lines = lines.with_target(false).log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // The libraries' own lines may quote a query or a password.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// Admits one line in each second, for what thousands of instances may cause at once.
pub struct Throttle(AtomicI64);

impl Throttle {
    pub const fn new() -> Self {
        Self(AtomicI64::new(0))
    }

    pub fn admits(&self) -> bool {
        let second = clock::now() / 1000;
        self.0.swap(second, Relaxed) != second
    }
}
