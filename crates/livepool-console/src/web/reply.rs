//! The status of each error, and of the replies that are not always 200.

use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use livepool_messages::console::{Plan, PlanState};
use livepool_messages::error::{ErrorDetail, ErrorReply};
use livepool_messages::feed::Feed;

use crate::error::Error;

/// What the log should say of a failure, and its reply should not.
#[derive(Clone)]
pub struct Cause(pub String);

pub fn refusal(status: StatusCode, message: impl ToString, key: Option<String>) -> Response {
    let message = message.to_string();
    let error = ErrorDetail { message, key };
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, Json(ErrorReply { error })).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::Invalid(_) | Self::InvalidSetting { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooManyAttempts(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_)
            | Self::Database(_)
            | Self::CommitUnanswered(_)
            | Self::Directory(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let message = match self {
            Self::Database(_) => "the console's database failed; its log has the cause",
            Self::CommitUnanswered(_) => {
                "the console's database did not confirm this, so it may or may not be stored; look before you try again"
            }
            Self::Directory(_) => "the console cannot use the directory; its log has the cause",
            Self::Internal(_) => "the console failed; its log has the cause",
            Self::InvalidSetting { key, message } => return refusal(status, message, key),
            other => return refusal(status, other, None),
        };
        (
            Extension(Cause(self.to_string())),
            refusal(status, message, None),
        )
            .into_response()
    }
}

/// A change answers 202 if it is staged or waits for approval.
pub struct Planned(pub Plan);

impl IntoResponse for Planned {
    fn into_response(self) -> Response {
        let status = match (self.0.state, self.0.dry_run) {
            (PlanState::Proposed | PlanState::Staging, false) => StatusCode::ACCEPTED,
            _ => StatusCode::OK,
        };
        (status, Json(self.0)).into_response()
    }
}

/// Marks the reply to a report that was stored.
#[derive(Clone)]
pub struct AnswersReport;

/// A long poll answers 204 if its wait ended with no change.
pub struct Polled(pub Option<Feed>);

impl IntoResponse for Polled {
    fn into_response(self) -> Response {
        match self.0 {
            Some(feed) => Json(feed).into_response(),
            None => (StatusCode::NO_CONTENT, [(CONTENT_TYPE, "text/plain")]).into_response(),
        }
    }
}
