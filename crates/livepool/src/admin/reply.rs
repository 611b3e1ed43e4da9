//! Replies, and the headers that each has.

use http::{Response, header};
use livepool_messages::error::{ErrorDetail, ErrorReply};
use livepool_messages::to_json;
use serde_core::Serialize;

use crate::config::edits::BadEdit;

pub(crate) const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    content_type: &'static str,
    /// The `Allow` header of a 405, which lists the methods that the path takes.
    allow: Option<String>,
    body: String,
}

#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) status: u16,
    pub(crate) message: String,
    /// The setting at fault.
    key: Option<String>,
    allow: Option<String>,
}

impl Reply {
    pub(crate) fn new(content_type: &'static str, body: impl Into<String>) -> Self {
        Self {
            status: 200,
            content_type,
            allow: None,
            body: body.into(),
        }
    }

    pub(crate) fn json(message: &impl Serialize) -> Self {
        Self::new("application/json", to_json(message))
    }

    pub(crate) fn into_response(self) -> Response<String> {
        let mut response = Response::builder()
            .status(self.status)
            .header(header::CONTENT_TYPE, self.content_type)
            .header(header::CONTENT_SECURITY_POLICY, POLICY)
            .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
            .header(header::REFERRER_POLICY, "no-referrer")
            .header(header::CACHE_CONTROL, "no-store")
            .header("cross-origin-resource-policy", "same-origin");
        if self.status == 401 {
            response = response.header(header::WWW_AUTHENTICATE, "Bearer");
        }
        if let Some(methods) = self.allow {
            response = response.header(header::ALLOW, methods);
        }
        response.body(self.body).expect("every header is ours")
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        let (message, key) = (refusal.message, refusal.key);
        let error = ErrorDetail { message, key };
        Self {
            status: refusal.status,
            allow: refusal.allow,
            ..Self::json(&ErrorReply { error })
        }
    }
}

impl From<BadEdit> for Refusal {
    fn from(bad: BadEdit) -> Self {
        Self::new(422, bad.message).about(bad.key)
    }
}

impl Refusal {
    pub(crate) fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            key: None,
            allow: None,
        }
    }

    pub(crate) fn about(self, key: Option<String>) -> Self {
        Self { key, ..self }
    }

    pub(crate) fn allowing(self, methods: String) -> Self {
        let allow = Some(methods);
        Self { allow, ..self }
    }
}
