//! Everything that knows HTTP. A request passes `server`, `routes` and `admission`, in that order,
//! and then its handler calls a rule.

mod admission;
mod extract;
mod handlers;
mod openapi;
mod page;
mod query;
mod reply;
pub mod routes;
pub mod server;
