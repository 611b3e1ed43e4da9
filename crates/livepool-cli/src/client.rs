//! Requests to a service's admin API or the fleet console, and errors that say what to do next.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use livepool_messages::error::{ErrorDetail, ErrorReply};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use ureq::Agent;
use ureq::http::{Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::Outcome;
use crate::arguments::{Call, Service};
use crate::text::{printable, printable_json};

const TIMEOUT: Duration = Duration::from_secs(10);
/// This is room for the overview of 10,000 pools.
const MAX_REPLY_BYTES: u64 = 64 << 20;

/// A reply with all of its fields, those of a later release included, so that `--json` can print it whole.
pub type Reply = Map<String, Value>;

pub struct Client {
    agent: Agent,
    /// The URL holds no secret, and has no slash at its end.
    pub url: String,
    /// The application's name, if the server is the fleet console.
    app: Option<String>,
    token: Option<String>,
}

#[derive(Debug)]
pub struct Failure {
    message: String,
    /// The reply's HTTP status, if a reply came.
    pub status: Option<u16>,
    /// The setting at fault.
    key: Option<String>,
}

impl Service {
    /// The URL may be the page's, with the token in its fragment.
    pub fn client(self) -> Outcome<Client> {
        let url = self.url.trim();
        let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
        let (url, app, roots) = match url.strip_prefix("console://") {
            Some(rest) => read_console_url(rest)?,
            None if url.contains("://") => (
                url.trim_end_matches('/').into(),
                None,
                RootCerts::PlatformVerifier,
            ),
            None => (
                format!("http://{}", url.trim_end_matches('/')),
                None,
                RootCerts::PlatformVerifier,
            ),
        };
        let is_web = |it: Uri| matches!(it.scheme_str(), Some("http" | "https"));
        if !url.parse().is_ok_and(is_web) || url.contains(['@', '?']) {
            return Err("--url is not an address such as http://127.0.0.1:9898".into());
        }
        let app = self.app.or(app);
        let token = (fragment.strip_prefix("token=").map(decode).or(self.token))
            .or_else(|| std::env::var(token_variable(app.is_some())).ok())
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty());

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = TlsConfig::builder().root_certs(roots);
        // A proxy or a redirect would take the token to another host.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .max_redirects_will_error(false)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .tls_config(tls.unversioned_rustls_crypto_provider(provider).build());
        let agent = config.build().into();
        Ok(Client {
            agent,
            url,
            app,
            token,
        })
    }
}

/// Reads what follows `console://` as an instance does. Returns the web address, the application, and whom to trust.
fn read_console_url(rest: &str) -> Outcome<(String, Option<String>, RootCerts)> {
    let wrong =
        "--url is not console://HOST:PORT/APP, with at most the parameters tls, ca and base";
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (host, app) = rest
        .split_once('/')
        .filter(|_| !rest.contains(','))
        .ok_or(wrong)?;
    let (mut scheme, mut base, mut roots) = ("http", String::new(), RootCerts::PlatformVerifier);
    for pair in query.split('&').filter(|it| !it.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or(wrong)?;
        match (&*name.to_lowercase(), &*value.to_lowercase()) {
            ("tls", "true") => scheme = "https",
            ("tls", "false") => {}
            ("ca", _) => (scheme, roots) = ("https", read_roots(&decode(value))?),
            ("base", _) => {
                base = decode(value)
                    .split('/')
                    .filter(|it| !it.is_empty())
                    .map(|it| format!("/{it}"))
                    .collect()
            }
            _ => return Err(wrong.into()),
        }
    }
    let has_port = host.contains(':') && !host.ends_with(']');
    let port = if has_port { "" } else { ":9899" };
    let app = decode(app.trim_end_matches('/'));
    Ok((format!("{scheme}://{host}{port}{base}"), Some(app), roots))
}

fn read_roots(path: &str) -> Outcome<RootCerts> {
    let pem = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {}: {error}", printable(path)))?;
    let roots = Vec::from_iter(
        parse_pem(pem.trim_start_matches('\u{feff}').as_bytes()).filter_map(|it| match it {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        }),
    );
    match roots.is_empty() {
        true => Err(format!("{} holds no certificate in PEM", printable(path)).into()),
        false => Ok(roots.into()),
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// A service and the console each have their own variable, so that neither is sent the other's token.
fn token_variable(is_console: bool) -> &'static str {
    if is_console {
        "LIVEPOOL_CONSOLE_TOKEN"
    } else {
        "LIVEPOOL_TOKEN"
    }
}

impl Call {
    /// Puts the reply in `output`, as JSON or as `text` has it.
    pub fn print<T: DeserializeOwned>(
        self,
        output: &mut String,
        text: fn(&T) -> String,
        fetch: impl FnOnce(&Client) -> Result<Reply, Failure>,
    ) -> Outcome {
        let client = self.service.client()?;
        match (fetch(&client), self.json) {
            (Ok(reply), true) => *output = printable_json(&reply),
            (Ok(reply), false) => *output = text(&client.parse(&reply)?),
            (Err(failure), true) => {
                let (message, key) = (failure.message.clone(), failure.key.clone());
                let error = ErrorDetail { message, key };
                *output = printable_json(&ErrorReply { error });
                return Err(failure.into());
            }
            (Err(failure), false) => return Err(failure.into()),
        }
        Ok(())
    }
}

impl Client {
    pub fn is_console(&self) -> bool {
        self.app.is_some()
    }

    pub fn get(&self, path: &str) -> Result<Reply, Failure> {
        self.send("GET", path, String::new())
    }

    pub fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.parse(&self.get(path)?)
    }

    pub fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T, Failure> {
        T::deserialize(reply).map_err(|error| {
            let url = &self.url;
            Failure::new(format!(
                "cannot read the reply of {url}: {error}; check --url"
            ))
        })
    }

    pub fn send(&self, method: &str, path: &str, body: String) -> Result<Reply, Failure> {
        let url = &self.url;
        let app = self.app.as_ref().map(|it| format!("apps/{}/", encode(it)));
        let (is_console, path) = (app.is_some(), app.unwrap_or_default() + path);
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{url}/api/v1/{path}"));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let request = request.header("Content-Type", "application/json");
        let request = request.body(body);
        let request = request.map_err(|_| Failure::new("the token cannot be sent over HTTP"))?;
        let unreachable = |error: ureq::Error| {
            let is_refused = matches!(&error, ureq::Error::Io(it) if it.kind() == std::io::ErrorKind::ConnectionRefused);
            let may_have_arrived =
                method != "GET" && !is_refused && !matches!(error, ureq::Error::HostNotFound);
            let advice = match may_have_arrived {
                true => "The change may have been made; see `livepool history`",
                false if is_console => "Is `livepool-console serve` running there?",
                false => {
                    "Is the service running? Give its admin address with --url, or try `livepool demo`"
                }
            };
            Failure::new(format!("no answer from {url}: {error}. {advice}"))
        };
        let mut response = self.agent.run(request).map_err(unreachable)?;
        let bytes = response
            .body_mut()
            .with_config()
            .limit(MAX_REPLY_BYTES)
            .read_to_vec();
        let (status, bytes) = (response.status().as_u16(), bytes.map_err(unreachable)?);
        if let (200 | 202, Ok(reply)) = (status, serde_json::from_slice(&bytes)) {
            return Ok(reply);
        }

        let refusal = serde_json::from_slice::<ErrorReply>(&bytes).ok();
        let (message, key) = refusal.map(|it| (it.error.message, it.error.key)).unzip();
        // A host's sign-in either answers by itself, or passes the request on without an actor.
        let is_hosts = (message.as_deref()).is_none_or(|it| it.starts_with("nobody is signed in"));
        let message = match (status, message.as_deref()) {
            (401 | 403, _) if is_hosts => {
                let refused = match self.token {
                    Some(_) => "the token",
                    None => "a request without a token",
                };
                format!(
                    "the sign-in at {url} refused {refused} (HTTP {status}); set {}, or give --token, \
                     to what it takes as a bearer token",
                    token_variable(is_console)
                )
            }
            (401, Some(_)) if self.token.is_none() => {
                let whose = if is_console { "a" } else { "the service's" };
                format!(
                    "this needs {whose} token; set {}, or give --token",
                    token_variable(is_console)
                )
            }
            (404, Some(message)) if is_console && message.contains("no such route") => {
                "this command needs one service's admin server as --url, and no --app".into()
            }
            (401, Some(_)) if !is_console => {
                "the token is wrong; it is the one that the service was started with".into()
            }
            (404, Some(message)) if message.starts_with("no pool") && !message.ends_with('?') => {
                format!("{message}; `livepool list` shows them")
            }
            (_, Some(message)) => printable(message),
            _ => format!("{url} is not livepool's admin server (HTTP {status}); check --url"),
        };
        Err(Failure {
            key: key.flatten(),
            status: Some(status),
            ..Failure::new(message)
        })
    }
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn pool_path(pool: &str, rest: &str) -> String {
    format!("pools/{}{rest}", encode(pool))
}

impl Failure {
    pub fn new(message: impl AsRef<str>) -> Self {
        Self {
            message: printable(message.as_ref()),
            status: None,
            key: None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Failure {}
