//! The kinds of thing that have settings.

use std::fmt;

/// What a bound is on. It displays as `threads`, `limit` or `external`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A [`Pool`](crate::Pool), whose capacity is threads.
    #[default]
    Threads,
    /// A [`Limit`](crate::Limit), whose capacity is permits.
    Limit,
    /// Another library's pool.
    External,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Threads, Self::Limit, Self::External];

    /// The table of a document that declares those of this kind.
    #[cfg(feature = "config")]
    pub(crate) fn table(self) -> &'static str {
        match self {
            Self::Threads => "pools",
            Self::Limit => "limits",
            Self::External => "external",
        }
    }

    /// What a sentence calls one before its name, as in `limit "payments"`.
    #[cfg(feature = "config")]
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Threads => "pool",
            Self::Limit => "limit",
            Self::External => "external pool",
        }
    }

    /// What a sentence calls any one of them.
    pub(crate) fn any(self) -> &'static str {
        match self {
            Self::Threads => "a thread pool",
            Self::Limit => "a limit",
            Self::External => "an external pool",
        }
    }

    /// What a sentence calls one unit of its capacity.
    pub(crate) fn unit(self) -> &'static str {
        match self {
            Self::Threads => "thread",
            Self::Limit => "permit",
            Self::External => "slot",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Threads => "threads",
            Self::Limit => "limit",
            Self::External => "external",
        })
    }
}
