//! The threads that answer requests. They exist only while they are in use.

use crate::pool::Pool;
use crate::settings::Growth;

/// A change runs the user's code and may be slow, so changes have threads that no read needs.
const CHANGES_AT_ONCE: usize = 8;
const MAX_QUEUED: usize = 128;

pub(super) fn for_changes() -> Pool {
    up_to(CHANGES_AT_ONCE)
}

pub(super) fn up_to(threads: usize) -> Pool {
    let pool = Pool::builder("livepool-admin").core_size(0);
    let pool = pool.max_size(threads).growth(Growth::Eager);
    let pool = pool.queue_capacity(MAX_QUEUED).build();
    pool.expect("the settings are valid")
}
