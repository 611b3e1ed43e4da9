//! What livepool tells `tracing`. A subscriber is user code, so none of these is called under a lock.

use std::io;

use crate::settings::Change;
use crate::stats::RunningTask;
use crate::task::{Panic, Site};

/// Without the feature, an event is not worth a thread to send it from.
pub(crate) const HAVE_LISTENERS: bool = cfg!(feature = "tracing");

/// Text fields go as strings, which a subscriber escapes.
macro_rules! event {
    ($level:ident, $message:literal, $($field:ident = $value:expr),*) => {
        #[cfg(feature = "tracing")]
        crate::task::contain(|| {
            tracing::event!(target: "livepool", tracing::Level::$level, $($field = $value,)* $message);
        });
        #[cfg(not(feature = "tracing"))]
        let _ = || ($($value,)*);
    };
}

pub(crate) fn changed(pool: &str, change: &Change) {
    event!(
        INFO,
        "settings changed",
        pool = pool,
        change = change.to_string()
    );
}

#[cold]
pub(crate) fn panicked(pool: &str, site: Site, panic: &Panic) {
    event!(
        ERROR,
        "task panicked",
        pool = pool,
        location = site.to_string(),
        panic = panic.message()
    );
}

#[cold]
pub(crate) fn hook_panicked(pool: &str, hook: &str, panic: &Panic) {
    event!(
        ERROR,
        "hook panicked",
        pool = pool,
        hook = hook,
        panic = panic.message()
    );
}

pub(crate) fn no_state(pool: &str, error: &str) {
    event!(
        WARN,
        "could not make a worker's state",
        pool = pool,
        error = error
    );
}

pub(crate) fn thread_refused(pool: &str, error: &io::Error) {
    event!(
        WARN,
        "could not start a thread",
        pool = pool,
        error = error.to_string()
    );
}

pub(crate) fn nice_refused(pool: &str, warning: &str) {
    event!(
        WARN,
        "could not set a priority",
        pool = pool,
        warning = warning
    );
}

pub(crate) fn overran(pool: &str, task: &RunningTask) {
    event!(
        WARN,
        "task passed the run timeout",
        pool = pool,
        task = task.name.as_deref(),
        location = task.location.to_string(),
        running_for_ms = task.running_for.as_millis()
    );
}

#[cfg(feature = "config")]
pub(crate) fn document_refused(error: &dyn std::error::Error) {
    event!(WARN, "document refused", error = error.to_string());
}

#[cfg(feature = "config")]
pub(crate) fn document_warning(warning: &str) {
    event!(WARN, "document has a warning", warning = warning);
}

#[cfg(feature = "config")]
pub(crate) fn watch_failed(error: &io::Error) {
    event!(DEBUG, "watch failed", error = error.to_string());
}

#[cfg(feature = "nacos-grpc")]
pub(crate) fn pushes_failed(error: &io::Error) {
    event!(
        WARN,
        "no pushes over gRPC, so the document is polled",
        error = error.to_string()
    );
}

#[cfg(feature = "config")]
pub(crate) fn export_failed(error: &io::Error) {
    event!(WARN, "could not write metrics", error = error.to_string());
}

#[cfg(feature = "alerts")]
pub(crate) fn alerted(is_trouble: bool, rule: &str, pool: Option<&str>, line: &str) {
    if is_trouble {
        event!(WARN, "alert", rule = rule, pool = pool, text = line);
    } else {
        event!(INFO, "alert", rule = rule, pool = pool, text = line);
    }
}

#[cfg(feature = "alerts")]
pub(crate) fn undelivered(channel: &str, error: &str) {
    event!(
        WARN,
        "could not deliver an alert",
        channel = channel,
        error = error
    );
}

#[cfg(feature = "admin")]
pub(crate) fn override_kept(pool: &str, error: &crate::settings::InvalidSettings) {
    event!(
        WARN,
        "an override stays past its expiry",
        pool = pool,
        error = error.to_string()
    );
}
