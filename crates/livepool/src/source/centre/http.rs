//! HTTP to one host of a config centre.

use std::io::{self, Read};
use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response};
use ureq::{Agent, Body};

use super::Address;
use crate::http::{censor, client, describe, encode};

/// The limit on a reply has room for the largest document, in base64 or with JSON's escapes.
pub(super) const MAX_REPLY: u64 = 16 << 20;

#[derive(Clone)]
pub(super) struct Http {
    agent: Agent,
    origin: String,
    timeout: Duration,
    /// These secrets are blanked in whatever the server says.
    secrets: Vec<String>,
}

pub(super) struct Call<'a> {
    /// The path and query, encoded.
    pub(super) target: &'a str,
    pub(super) headers: &'a [(&'a str, Option<&'a str>)],
    /// A call with a body is a `POST`.
    pub(super) body: Option<&'a [u8]>,
    /// How long the server may hold its answer back.
    pub(super) hold: Duration,
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

impl Http {
    pub(super) fn new(host: &str, address: &Address) -> Result<Self, String> {
        let (access, timeout) = (&address.access, address.request_timeout());
        let config = client(access.roots.as_deref(), access.identity.as_ref())?;
        let secrets = address.login_secret().into_iter().chain(&access.token);
        let scheme = if access.tls { "https" } else { "http" };
        Ok(Self {
            agent: config.timeout_connect(Some(timeout)).build().into(),
            origin: format!("{scheme}://{host}{}", encode_path(&access.base)),
            timeout,
            secrets: secrets.cloned().collect(),
        })
    }

    /// Sends a request, and returns as soon as the reply's headers have come.
    pub(super) fn stream(&self, call: &Call<'_>) -> io::Result<Response<Body>> {
        let mut request = Request::builder().uri(format!("{}{}", self.origin, call.target));
        for (name, value) in call.headers {
            if let Some(value) = value {
                request = request.header(*name, *value);
            }
        }
        let unsendable = |_| io::Error::other("the key or a credential cannot be sent over HTTP");
        let timeout = self.timeout + call.hold;
        let sent = match call.body {
            Some(body) => self.run(
                request.method("POST").body(body).map_err(unsendable)?,
                timeout,
            ),
            None => self.run(request.body(()).map_err(unsendable)?, timeout),
        };
        sent.map_err(|error| match error {
            ureq::Error::Timeout(_) => io::Error::new(io::ErrorKind::TimedOut, describe(&error)),
            _ => io::Error::other(describe(&error)),
        })
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        timeout: Duration,
    ) -> Result<Response<Body>, ureq::Error> {
        let configured = self.agent.configure_request(request);
        self.agent
            .run(configured.timeout_global(Some(timeout)).build())
    }

    pub(super) fn fetch(&self, call: &Call<'_>) -> io::Result<Reply> {
        let (head, body) = self.stream(call)?.into_parts();
        let (mut reader, mut body) = (body.into_reader().take(MAX_REPLY + 1), Vec::new());
        let cut_short = |error| io::Error::other(format!("the reply was cut short: {error}"));
        if reader.read_to_end(&mut body).map_err(cut_short)? as u64 > MAX_REPLY {
            let limit = MAX_REPLY >> 20;
            return Err(io::Error::other(format!(
                "the reply is over the limit of {limit} MiB"
            )));
        }
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        })
    }

    /// Makes the error for an unexpected reply. `token` is one from a login, which is blanked too.
    pub(super) fn refusal(&self, reply: &Reply, token: Option<&str>) -> io::Error {
        let (json, text) = (reply.json(), String::from_utf8_lossy(&reply.body));
        let is_plain = reply.status != 200 && !text.trim_start().starts_with(['<', '{']);
        let plain = if is_plain { text.trim() } else { "" };
        let secrets = self.secrets.iter().map(String::as_str).chain(token);
        let said = json["message"]
            .as_str()
            .or(json["error"]["message"].as_str());
        let message = censor(said.unwrap_or(plain), secrets);
        let colon = if message.is_empty() { "" } else { ": " };
        let summary = match reply.status {
            401 | 403 => "access is refused",
            200 => "the reply is not one of this config centre's",
            _ => "the server refused the request",
        };
        io::Error::other(format!("{summary} (HTTP {}{colon}{message})", reply.status))
    }
}

impl<'a> Call<'a> {
    pub(super) fn to(target: &'a str) -> Self {
        Self {
            target,
            headers: &[],
            body: None,
            hold: Duration::ZERO,
        }
    }
}

impl Reply {
    /// Returns the body as JSON, or null if it is not JSON.
    pub(super) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Percent-encodes a path, except for its slashes.
pub(super) fn encode_path(path: &str) -> String {
    Vec::from_iter(path.split('/').map(encode)).join("/")
}

/// Encodes the pairs that have a value as a query or a form.
pub(super) fn form(pairs: &[(&str, Option<&str>)]) -> String {
    let pairs = pairs.iter();
    let pairs = pairs.filter_map(|(name, value)| Some(format!("{name}={}", encode((*value)?))));
    Vec::from_iter(pairs).join("&")
}
