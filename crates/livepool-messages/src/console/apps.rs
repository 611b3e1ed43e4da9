//! Applications, and the audit log.

use super::access::Role;
use super::versions::{Difference, VersionState};

messages! {
    pub struct Apps {
        pub apps: Vec<App>,
    }

    pub struct App {
        pub name: String,
        pub team: String,
        pub environment: String,
        pub needs_approval: bool,
        /// True if the console sends the instances' alerts, merged, and notices of its own.
        #[serde(default)]
        pub sends_alerts: bool,
        /// The released version, or zero if there is none.
        pub version: i64,
        /// The caller's role in the application.
        pub role: Option<Role>,
        pub instances: usize,
        pub lagging: usize,
        pub silent: usize,
        /// How many instances have a pool in trouble.
        pub troubled: usize,
        pub rollout: Option<Rollout>,
        /// How many versions wait for approval.
        pub proposals: usize,
        /// True if the instances run changes that the console has lost. It then holds until the next release.
        #[serde(default)]
        pub is_behind: bool,
    }

    pub struct Rollout {
        pub version: i64,
        pub state: VersionState,
    }

    pub struct AppStatus {
        #[serde(flatten)]
        pub app: App,
        pub time: String,
        pub retention_seconds: u64,
        /// True if the application has as many live instances as the console takes.
        #[serde(default)]
        pub is_full: bool,
        /// True if a change to one pool's settings would lose a profile or a placeholder of the
        /// document, so that it can be changed only as text.
        #[serde(default)]
        pub is_text_only: bool,
        /// For an operator: the channels that the console cannot send through, and why.
        #[serde(default)]
        pub alert_warnings: Vec<String>,
    }

    /// What is left out stays as it is.
    #[serde(deny_unknown_fields)]
    pub struct AppChange {
        pub team: Option<String>,
        pub environment: Option<String>,
        pub needs_approval: Option<bool>,
        pub sends_alerts: Option<bool>,
        /// Refuse with 409 if the application exists.
        #[serde(default)]
        pub is_new: bool,
        /// Refuse with 409 unless the application exists, and has these values.
        pub was: Option<AppValues>,
    }

    #[serde(deny_unknown_fields)]
    pub struct AppValues {
        pub team: Option<String>,
        pub environment: Option<String>,
        pub needs_approval: Option<bool>,
        pub sends_alerts: Option<bool>,
    }

    pub struct AuditLog {
        /// The newest comes first.
        pub entries: Vec<AuditEntry>,
        /// True if there may be older entries.
        pub more: bool,
        /// How many entries match the filters, on all pages.
        #[serde(default)]
        pub total: i64,
    }

    pub struct AuditEntry {
        pub number: i64,
        pub time: String,
        pub actor: String,
        pub app: String,
        pub action: String,
        pub subject: String,
        pub reason: String,
        pub changes: Vec<Difference>,
    }
}
