//! The ways to submit work beyond `execute` and `submit`.

#[path = "../support/mod.rs"]
mod support;

mod awaiting;
mod batches;
mod context;
mod keys;
mod priorities;
mod scheduling;
mod timeouts;
