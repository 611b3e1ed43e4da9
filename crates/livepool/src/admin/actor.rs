//! Whom the host has signed in.

use http::request::Parts;

use super::reply::Refusal;
use crate::text::printable;

/// Whom a request to [`Registry::admin_service`](crate::Registry::admin_service) comes from.
///
/// The host's sign-in puts one in the request's extensions. Its name goes into the history.
///
/// ```
/// use livepool::Actor;
///
/// let mut request = axum::extract::Request::new(());
/// request.extensions_mut().insert(Actor::operator("alice"));
/// ```
///
/// Needs the features `admin` and `tower`.
#[derive(Clone, Debug)]
pub struct Actor {
    pub(super) name: String,
    pub(super) may_change: bool,
}

impl Actor {
    /// Someone who may see everything, and change settings.
    pub fn operator(name: impl Into<String>) -> Self {
        Self {
            may_change: true,
            ..Self::viewer(name)
        }
    }

    /// Someone who may see everything, and change nothing.
    pub fn viewer(name: impl Into<String>) -> Self {
        Self {
            name: printable(&name.into()),
            may_change: false,
        }
    }

    pub(super) fn of(request: &Parts) -> Result<&Self, Refusal> {
        let cause = "nobody is signed in: the service gave this request no livepool::Actor";
        (request.extensions.get()).ok_or_else(|| Refusal::new(401, cause))
    }
}
