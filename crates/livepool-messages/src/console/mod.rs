//! The requests and replies of the console's API. Times are in RFC 3339, and in UTC.

/// Derives for each item what every message has.
macro_rules! messages {
    ($($item:item)*) => {$(
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $item
    )*};
}

mod access;
mod apps;
mod fleet;
mod versions;

pub use access::*;
pub use apps::*;
pub use fleet::*;
pub use versions::*;

messages! {
    /// The reply to a change that has nothing more to say.
    pub struct Done {}

    pub struct Healthy {
        pub healthy: bool,
    }
}
