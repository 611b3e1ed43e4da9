//! An alert as a webhook gets it, and the state of a channel.

use serde::{Deserialize, Serialize};

use crate::nullable;
use crate::pool::{Kind, RunningTask, Settings};

/// What a webhook gets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Alert {
    pub rule: String,
    #[cfg_attr(feature = "schema", schemars(extend("enum" = ["firing", "resolved"])))]
    pub status: String,
    /// Null if the alert is about the registry as a whole.
    #[serde(deserialize_with = "nullable")]
    pub pool: Option<String>,
    pub service: String,
    pub instance: String,
    /// If the console sends it: every instance that has this alert. The other fields are those of `instance`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instances: Vec<String>,
    #[cfg_attr(feature = "schema", schemars(extend("format" = "date-time")))]
    pub time: String,
    pub summary: String,
    pub text: String,
    pub value: f64,
    pub threshold: f64,
    pub folded: u64,
    #[cfg_attr(
        feature = "schema",
        schemars(with = "Option<crate::pool::SettingsSchema>")
    )]
    #[serde(deserialize_with = "nullable")]
    pub settings: Option<Settings>,
    #[serde(deserialize_with = "nullable")]
    pub stats: Option<AlertStats>,
    pub tasks: Vec<RunningTask>,
    pub changes: Vec<AlertChange>,
}

/// The alerts that an instance asks the console to send through one channel.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Handover {
    pub channel: String,
    /// A digest of the channel's address, secret and language. The console takes the alerts only if it has the same.
    pub destination: String,
    pub alerts: Vec<Relayed>,
}

/// An alert in its channel's language.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Relayed {
    pub alert: Alert,
    /// The lines of its text that follow the summary.
    pub details: Vec<String>,
    /// Null leaves it to the channel.
    pub mention: Option<Vec<String>>,
    pub quiet_seconds: f64,
}

/// The pool's load when the alert was raised. What its kind does not report is null.
#[derive(Clone, Debug, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AlertStats {
    #[serde(default)]
    pub kind: Kind,
    #[serde(default)]
    pub in_use: Option<u64>,
    #[serde(default)]
    pub limit: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub threads: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub active: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    pub queued: Option<u64>,
    #[serde(default)]
    pub waiting: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AlertChange {
    pub key: String,
    pub old: String,
    pub new: String,
    pub origin: String,
}

/// How the delivery of alerts to one channel is going.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Channel {
    pub name: String,
    pub sent: u64,
    pub failed: u64,
    pub dropped: u64,
    pub queued: u64,
    pub retries: u64,
    #[serde(deserialize_with = "nullable")]
    pub last_error: Option<String>,
}
