//! Everything that knows HTTP. A request passes `connection`, `routes`, `observation` and `admission`,
//! in that order, and then its handler calls a rule.

mod admission;
pub mod connection;
mod extract;
mod handlers;
mod observation;
mod openapi;
mod page;
mod proxy;
mod query;
mod reply;
pub mod routes;
pub mod server;
