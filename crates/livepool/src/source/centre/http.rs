//! HTTP to one host of a config centre.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response};
use ureq::{Agent, Body};

use super::{Address, refused};
use crate::http::{censor, client, describe, encode, is_permanent};
use crate::sync::Mutex;

/// The limit on a reply has room for the largest document, in base64 or with JSON's escapes.
pub(super) const MAX_REPLY: u64 = 16 << 20;
/// While a request is under way, a host is asked this often whether it is alive, and has this long to answer.
const PROBE_EVERY: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Http {
    /// An agent that has been shut down stays so, and is then replaced.
    agent: Arc<Mutex<Agent>>,
    pub(super) origin: String,
    /// The path under which the host serves the centre, encoded. It is empty, or like `/nacos`.
    pub(super) base: String,
    /// True if there is another host to turn to.
    has_spare: bool,
    /// A cheap path, whose answer of any kind shows that the host is alive.
    probe: Option<&'static str>,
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
        Self::under("", host, address)
    }

    /// `usual_base` applies unless the URL has a `base`.
    pub(super) fn under(usual_base: &str, host: &str, address: &Address) -> Result<Self, String> {
        let (access, timeout) = (&address.access, address.request_timeout());
        let config = client(access.roots.as_deref(), access.identity.as_ref())?;
        let secrets = address.login_secret().into_iter().chain(&access.token);
        let scheme = if access.tls { "https" } else { "http" };
        let agent = Agent::from(config.timeout_connect(Some(timeout)).build());
        let agent = Arc::new(Mutex::new(agent));
        let shared = Arc::clone(&agent);
        (address.interrupt).on_raise(move || shared.lock().clone().shutdown());
        let base = address.parameter("base").unwrap_or(usual_base).split('/');
        Ok(Self {
            agent,
            origin: format!("{scheme}://{host}"),
            base: (base.filter(|it| !it.is_empty()))
                .map(|it| format!("/{}", encode(it)))
                .collect(),
            has_spare: access.hosts.len() > 1,
            probe: None,
            timeout,
            secrets: secrets.cloned().collect(),
        })
    }

    pub(super) fn probed_at(self, probe: &'static str) -> Self {
        Self {
            probe: Some(probe),
            ..self
        }
    }

    /// Returns a client for one of the hosts that this one has listed, unless that would drop TLS.
    pub(super) fn for_listed(&self, url: &str) -> Option<Self> {
        let url = url.parse::<ureq::http::Uri>().ok()?;
        let is_safe =
            |it: &&str| *it == "https" || *it == "http" && self.origin.starts_with("http:");
        Some(Self {
            origin: format!(
                "{}://{}",
                url.scheme_str().filter(is_safe)?,
                url.authority()?
            ),
            base: url.path().trim_end_matches('/').into(),
            has_spare: true,
            ..self.clone()
        })
    }

    /// Runs a request, and breaks it off if the host stops answering and there is another. A host that has
    /// frozen keeps its connections open, so the request alone would notice only when it is overdue.
    pub(super) fn while_alive<T>(&self, poll: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let Some(probe) = self.probe.filter(|_| self.has_spare) else {
            return poll();
        };
        let (polling, ended) = mpsc::channel::<()>();
        let prober = Self {
            timeout: PROBE_TIMEOUT,
            ..self.clone()
        };
        let watch = move || {
            while ended.recv_timeout(PROBE_EVERY) == Err(RecvTimeoutError::Timeout) {
                if prober.stream(&Call::to(probe)).is_err() {
                    let mut agent = prober.agent.lock();
                    let fresh = Agent::from(agent.config().clone());
                    std::mem::replace(&mut *agent, fresh).shutdown();
                    return true;
                }
            }
            false
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().name("livepool-probe".into());
            let (watchdog, outcome) = (thread.spawn_scoped(scope, watch), poll());
            drop(polling);
            match watchdog.is_ok_and(|it| it.join().unwrap_or(false)) && outcome.is_err() {
                true => Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "the server has stopped answering",
                )),
                false => outcome,
            }
        })
    }

    /// Sends a request, and returns as soon as the reply's headers have come.
    pub(super) fn stream(&self, call: &Call<'_>) -> io::Result<Response<Body>> {
        let mut request =
            Request::builder().uri(format!("{}{}{}", self.origin, self.base, call.target));
        for (name, value) in call.headers {
            if let Some(value) = value {
                request = request.header(*name, *value);
            }
        }
        let unsendable = |_| refused("the key or a credential cannot be sent over HTTP");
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
            _ if is_permanent(&error) => refused(describe(&error)),
            _ => io::Error::other(describe(&error)),
        })
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        timeout: Duration,
    ) -> Result<Response<Body>, ureq::Error> {
        let agent = self.agent.lock().clone();
        let configured = agent.configure_request(request);
        agent.run(configured.timeout_global(Some(timeout)).build())
    }

    pub(super) fn fetch(&self, call: &Call<'_>) -> io::Result<Reply> {
        self.while_alive(|| self.exchange(call))
    }

    fn exchange(&self, call: &Call<'_>) -> io::Result<Reply> {
        let (head, body) = self.stream(call)?.into_parts();
        let (mut reader, mut body) = (body.into_reader().take(MAX_REPLY + 1), Vec::new());
        let cut_short = |error| io::Error::other(format!("the reply was cut short: {error}"));
        if reader.read_to_end(&mut body).map_err(cut_short)? as u64 > MAX_REPLY {
            let limit = MAX_REPLY >> 20;
            return Err(refused(format!(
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
            .or(json["error"]["message"].as_str())
            .or(json["info"].as_str());
        let message = censor(said.unwrap_or(plain), secrets);
        let colon = if message.is_empty() { "" } else { ": " };
        let summary = match reply.status {
            401 | 403 => "access is refused",
            200 => "the reply is not one of this config centre's",
            _ => "the server refused the request",
        };
        let cause = format!("{summary} (HTTP {}{colon}{message})", reply.status);
        match reply.status {
            408 | 409 | 429 | 500.. => io::Error::other(cause),
            _ => refused(cause),
        }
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
