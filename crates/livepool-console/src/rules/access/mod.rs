//! Managing users, their roles, their sessions and their tokens.

pub mod outside;
mod passwords;
pub mod sessions;
pub mod tokens;
pub mod users;
