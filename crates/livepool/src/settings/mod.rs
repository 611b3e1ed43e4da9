//! The settings of pools and limits: their declarations, the layers that their values come from, and changes.

mod by_cpus;
mod change;
mod declarations;
mod kind;
mod layers;
#[cfg(feature = "admin")]
mod operate;
mod rejection;
mod rules;
mod value;

#[cfg(feature = "config")]
pub(crate) use by_cpus::{ByCpus, MOST_CPUS};
pub use change::{Change, ChangedSetting};
pub(crate) use declarations::Setting;
pub use declarations::Settings;
pub use kind::Kind;
pub(crate) use layers::{Expiry, Layer, Layers};
#[cfg(feature = "admin")]
pub(crate) use operate::Former;
pub use rejection::{Rejection, RejectionHandler};
pub use rules::InvalidSettings;
pub(crate) use value::UNKNOWN_SIZE;
pub use value::{Capacity, Growth};
#[cfg(feature = "config")]
pub(crate) use value::{MAX_THREADS, MAX_WEIGHT, NICE_VALUES, Value};
