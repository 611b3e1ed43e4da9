//! The registry and its file, through the public API.

#![cfg(feature = "config")]

#[path = "../support/file.rs"]
mod file;
#[path = "../support/mod.rs"]
mod support;

mod budgets;
mod documents;
mod externals;
mod following;
mod layers;
mod limits;
mod members;
mod samples;
mod sections;
mod shutdown;
mod subscriptions;
mod validators;

use file::File;
use livepool::Pool;

fn sizes(pool: &Pool) -> (usize, usize) {
    let settings = pool.settings();
    (settings.core_size, settings.max_size)
}
