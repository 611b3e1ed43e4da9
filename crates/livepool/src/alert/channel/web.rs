//! Posting JSON to a URL that is itself a secret.

use std::cell::Cell;
use std::io::Read;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use ureq::http::{HeaderMap, Request, Response, Uri};
use ureq::{Agent, Proxy, ProxyProtocol};

use super::{DeliveryError, proxied, read_authorities};
use crate::config::alerts::Web;
use crate::http::{censor, client, describe, is_permanent};

const LONGEST_REPLY: u64 = 64 << 10;

pub(super) struct Client {
    agent: Agent,
    pub(super) url: String,
    secrets: Vec<String>,
    /// True once the server has answered 410, which asks for no more messages.
    pub(super) is_gone: Cell<bool>,
}

pub(super) struct Reply {
    pub(super) status: u16,
    headers: HeaderMap,
    pub(super) body: String,
}

impl Client {
    /// Returns the client in `slot`, and makes one if the slot is empty.
    pub(super) fn get_or_make<'a>(
        slot: &'a mut Option<Self>,
        web: &Web,
        secret: Option<&str>,
    ) -> Result<&'a Self, DeliveryError> {
        match slot {
            Some(client) => Ok(client),
            None => Ok(slot.insert(Self::new(web, secret)?)),
        }
    }

    fn new(web: &Web, secret: Option<&str>) -> Result<Self, DeliveryError> {
        let roots = read_authorities(web.ca.as_deref())?;
        let proxy = web.proxy.as_deref().map(Proxy::new).transpose();
        let proxy = proxy.map_err(|_| DeliveryError::permanent("the proxy's URL is invalid"))?;
        let config = client(roots.as_deref(), None).map_err(DeliveryError::permanent)?;
        let urls = web.proxy.iter().chain([&web.url]);
        let mut secrets = Vec::from_iter(urls.flat_map(|url| secrets_of(url)));
        secrets.extend(secret.map(String::from));
        secrets.sort_by_key(|it| std::cmp::Reverse(it.len()));
        Ok(Self {
            agent: config
                .proxy(proxy)
                .timeout_global(Some(web.timeout))
                .build()
                .into(),
            url: web.url.clone(),
            secrets,
            is_gone: Cell::new(false),
        })
    }

    pub(super) fn post(
        &self,
        url: &str,
        headers: &[(&str, String)],
        body: &str,
    ) -> Result<Reply, DeliveryError> {
        let mut request =
            Request::post(url).header("content-type", "application/json; charset=utf-8");
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let reply = (request.body(body).map_err(Into::into)).and_then(|it| self.send(it));
        let (head, body) = reply.map_err(|it| self.failure(&it))?.into_parts();
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: String::from_utf8_lossy(&body).into(),
        })
    }

    fn send(&self, request: Request<&str>) -> Result<Response<Vec<u8>>, ureq::Error> {
        let config = self.agent.config();
        if let (Some(proxy), Some(timeout)) = (config.proxy(), config.timeouts().global)
            && proxy.protocol() == ProxyProtocol::Http
            && request.uri().scheme_str() == Some("http")
        {
            return proxied::post(proxy, request, timeout, LONGEST_REPLY as usize);
        }
        Ok(self.agent.run(request)?.map(|body| {
            // A failed read is ignored: the status may be enough, and a partial body will not parse.
            let mut bytes = Vec::new();
            let _ = body
                .into_reader()
                .take(LONGEST_REPLY)
                .read_to_end(&mut bytes);
            bytes
        }))
    }

    fn failure(&self, error: &ureq::Error) -> DeliveryError {
        let route = if self.agent.config().proxy().is_some() {
            " through the proxy"
        } else {
            ""
        };
        let cause =
            self.censor(&describe(error).replacen("the server", &format!("the server{route}"), 1));
        match is_permanent(error) {
            true => DeliveryError::permanent(cause),
            false => DeliveryError::temporary(cause),
        }
    }

    pub(super) fn censor(&self, text: &str) -> String {
        censor(text, self.secrets.iter().map(String::as_str))
    }

    /// Makes an error from a reply's status, with its body unless that is HTML.
    pub(super) fn refusal(&self, reply: &Reply) -> DeliveryError {
        let (status, words) = (reply.status, reply.body.trim());
        let cause = match words.is_empty() || words.starts_with('<') {
            true => format!("HTTP {status}"),
            false => format!("HTTP {status}: {}", self.censor(words)),
        };
        match status {
            200..300 => {
                DeliveryError::permanent(format!("the reply is not this service's ({cause})"))
            }
            408 | 429 | 500.. => DeliveryError::temporary(cause).retry_after(reply.wait()),
            _ => DeliveryError::permanent(cause),
        }
    }
}

impl Reply {
    /// Returns how long the server asks us to wait. Lark has a header of its own for that.
    pub(super) fn wait(&self) -> Duration {
        let header = |name| self.headers.get(name)?.to_str().ok();
        let wait = header("retry-after").or(header("x-ogw-ratelimit-reset"));
        let until = |date: &str| {
            httpdate::parse_http_date(date)
                .ok()?
                .duration_since(SystemTime::now())
                .ok()
        };
        let read = |text: &str| {
            text.parse()
                .ok()
                .map(Duration::from_secs)
                .or_else(|| until(text))
        };
        wait.and_then(read).unwrap_or_default()
    }
}

/// Returns the parts of a URL that may be a credential. Blanking shorter parts would garble errors.
fn secrets_of(url: &str) -> Vec<String> {
    let uri: Uri = url.parse().unwrap_or_default();
    let login = uri.authority().and_then(|it| it.as_str().rsplit_once('@'));
    let login = login.map(|(login, _)| login.split_once(':').map_or(login, |it| it.1));
    let pairs = uri.query().unwrap_or_default().split('&');
    let values = pairs.map(|pair| pair.split_once('=').map_or(pair, |it| it.1));
    let segments = uri.path().split('/').filter(|it| it.len() >= 8);
    let parts = values.chain([uri.path()]).filter(|it| it.len() >= 4);
    (parts.chain(segments).chain(login).map(String::from)).collect()
}

/// Returns the message's HMAC-SHA256, in base64.
pub(super) fn sign(key: &[u8], message: &str) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(message.as_bytes());
    STANDARD.encode(mac.finalize().into_bytes())
}

pub(super) fn unix_time() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}
