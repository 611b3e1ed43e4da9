//! The ways to submit work beyond `execute` and `submit`.

#[path = "../support/mod.rs"]
mod support;

mod awaiting;
mod batches;
mod context;
mod deadlocks;
mod futures;
mod in_tokio;
mod keys;
mod maintenance;
mod priorities;
mod scheduling;
mod stack;
mod timeouts;
mod waiting;
