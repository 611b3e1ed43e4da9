//! What the console does, and what it refuses. A rule takes plain values and returns a message.
//! It knows no HTTP, and leaves SQL to `store`.

pub mod access;
pub mod alerts;
pub mod apps;
pub mod audit;
mod budgets;
pub mod changes;
pub mod context;
pub mod decisions;
mod effects;
pub mod feed;
pub mod health;
pub mod history;
pub mod hold;
pub mod identity;
pub mod instances;
mod merge;
pub mod options;
pub mod overrides;
pub mod pools;
mod refusals;
pub mod reports;
pub mod rollout;
pub mod versions;
