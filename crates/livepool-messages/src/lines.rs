//! The metrics that a registry writes as JSON lines.

use serde::Serialize;

use crate::admin::Source;
use crate::alert::Channel;
use crate::pool::{Interval, Kind, Settings, Stats};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename = "pool")]
pub struct PoolLine {
    pub time: String,
    pub pool: String,
    pub kind: Kind,
    pub state: String,
    pub settings: Settings,
    pub stats: Stats,
    /// The time since the pool's previous line.
    pub interval: Interval,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename = "registry")]
pub struct RegistryLine {
    pub time: String,
    pub source: Option<Source>,
    pub firing: Vec<FiringRule>,
    pub channels: Vec<Channel>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FiringRule {
    /// `None` if the rule is about the registry as a whole.
    pub pool: Option<String>,
    pub rule: &'static str,
}
