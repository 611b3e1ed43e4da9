//! The ways to submit work beyond `execute` and `submit`.

#[path = "../support/mod.rs"]
mod support;

mod awaiting;
mod batches;
mod context;
mod deadlines;
mod deadlocks;
mod failures;
mod futures;
mod groups;
mod in_tokio;
mod inbox;
mod keys;
mod maintenance;
mod priorities;
mod scheduling;
mod stack;
mod state;
mod timeouts;
mod waiting;
