//! Why something could not be done. `web` gives each kind its status.

use std::fmt;

use livepool::ConfigError;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// The caller sees the text of every kind but the last four, whose text is logged.
#[derive(Clone, Debug)]
pub enum Error {
    /// A parameter is missing or cannot be read.
    Malformed(String),
    Unauthenticated(String),
    Forbidden(String),
    NotFound(String),
    /// The present state does not allow the change.
    Conflict(String),
    Invalid(String),
    /// A document or an edit is invalid. `key` names the setting at fault, if there is one.
    InvalidSetting {
        key: Option<String>,
        message: String,
    },
    TooManyAttempts(String),
    Unavailable(String),
    Database(String),
    /// The connection was lost in a commit, which may or may not have happened.
    CommitUnanswered(String),
    Directory(String),
    Internal(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Database(cause) => write!(f, "the database failed: {cause}"),
            Self::CommitUnanswered(cause) => write!(f, "a commit was not answered: {cause}"),
            Self::Malformed(message)
            | Self::Unauthenticated(message)
            | Self::Forbidden(message)
            | Self::NotFound(message)
            | Self::Conflict(message)
            | Self::Invalid(message)
            | Self::InvalidSetting { message, .. }
            | Self::TooManyAttempts(message)
            | Self::Unavailable(message)
            | Self::Directory(message)
            | Self::Internal(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        let (key, message) = (error.key().map(Into::into), error.to_string());
        Self::InvalidSetting { key, message }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Internal(error.to_string())
    }
}
