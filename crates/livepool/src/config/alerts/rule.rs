//! The rules, and which options each has.

use std::fmt;

/// What an alert is about. It displays as a document spells it.
///
/// Needs the feature `alerts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AlertRule {
    /// Work is queued or waits for room, and nothing has completed for 30 s.
    Stalled,
    /// The rejection policy took a task, or a task was refused.
    Rejected,
    /// The queue has been over 80% full for 10 s. A hand-off is full while a submitter waits for room.
    QueueFull,
    /// The threads that the pool can have were over 90% in use for 60 s.
    Busy,
    /// A task passed the run timeout.
    RunTimeout,
    /// A task expired in the queue.
    QueueTimeout,
    /// A task panicked.
    Panicked,
    /// The document's latest version has not been in force for 10 s. This rule is about no pool.
    SourceFailing,
    /// A pool's settings changed. This is a notice, which is never resolved.
    Changed,
    /// Over 10% of the tasks that ended in the last minute [failed](crate::Stats::failed), and at
    /// least five did.
    Failing,
}

/// The share of failures above which a pool is failing, unless a rule's options say otherwise.
pub(crate) const FAILING_PERCENT: f64 = 10.0;
/// Fewer failures than this say nothing about their share.
pub(crate) const FEWEST_FAILURES: u64 = 5;

impl AlertRule {
    pub(crate) const ALL: [Self; 10] = [
        Self::Stalled,
        Self::Rejected,
        Self::QueueFull,
        Self::Busy,
        Self::RunTimeout,
        Self::QueueTimeout,
        Self::Panicked,
        Self::Failing,
        Self::SourceFailing,
        Self::Changed,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stalled => "stalled",
            Self::Rejected => "rejected",
            Self::QueueFull => "queue_full",
            Self::Busy => "busy",
            Self::RunTimeout => "run_timeout",
            Self::QueueTimeout => "queue_timeout",
            Self::Panicked => "panicked",
            Self::Failing => "failing",
            Self::SourceFailing => "source_failing",
            Self::Changed => "changed",
        }
    }

    /// Whether the rule's threshold is a percentage.
    pub(crate) fn measures_share(self) -> bool {
        matches!(self, Self::Busy | Self::QueueFull | Self::Failing)
    }

    pub(crate) fn counts_events(self) -> bool {
        use AlertRule::{Panicked, QueueTimeout, Rejected, RunTimeout};
        matches!(self, Rejected | RunTimeout | QueueTimeout | Panicked)
    }

    /// Returns the keys that the rule's table may have in a document.
    pub(in crate::config) fn keys(self) -> Vec<&'static str> {
        let mut keys = vec!["enabled", "send_to", "quiet"];
        let more: &[_] = match self {
            Self::Changed => return keys,
            Self::Stalled | Self::SourceFailing => &[],
            Self::Busy | Self::QueueFull => &["above"],
            Self::Rejected | Self::RunTimeout | Self::Panicked | Self::Failing => {
                &["above", "within"]
            }
            Self::QueueTimeout => &["above", "within", "longer_than"],
        };
        keys.extend(["mention", "for", "resolve_after"].iter().chain(more));
        keys
    }
}

impl fmt::Display for AlertRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
