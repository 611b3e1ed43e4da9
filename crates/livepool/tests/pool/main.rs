//! The pool, through its public API.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod auto;
mod handles;
mod hooks;
mod policies;
mod shutdown;
mod stats;
mod threads;
mod updates;
mod validators;
