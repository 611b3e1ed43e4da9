//! Consul's key-value store, by blocking queries.

use std::io;
use std::time::Duration;

use super::http::{Call, Http, Reply, encode_path, form};
use super::{Address, Protocol, absent};

pub(crate) struct Consul {
    http: Http,
    key: String,
    datacenter: Option<String>,
    token: Option<String>,
    /// The index of the last read. Taking it afresh each time also copes with an index that goes down.
    index: u64,
}

impl Consul {
    fn get(&self, hold: Option<Duration>) -> io::Result<Reply> {
        let index = hold.map(|_| self.index.to_string());
        let wait = hold.map(|it| format!("{}ms", it.as_millis()));
        let query = form(&[
            ("raw", Some("true")),
            ("dc", self.datacenter.as_deref()),
            ("index", index.as_deref()),
            ("wait", wait.as_deref()),
        ]);
        self.http.fetch(&Call {
            headers: &[("X-Consul-Token", self.token.as_deref())],
            // Consul adds up to a sixteenth to the wait, as jitter.
            hold: hold.map_or(Duration::ZERO, |it| it + it / 16),
            ..Call::to(&format!("/v1/kv/{}?{query}", self.key))
        })
    }
}

impl Protocol for Consul {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        Ok(Self {
            http: Http::new(host, address)?.probed_at("/v1/status/leader"),
            key: encode_path(&address.path),
            datacenter: address.parameter("dc").map(Into::into),
            token: address.token(),
            index: 1,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let reply = self.get(None)?;
        let index = reply.headers.get("X-Consul-Index");
        // Without an index, the reply comes from something in front of Consul.
        let index = index.and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
        self.index = index.unwrap_or(0).max(1);
        match (reply.status, index) {
            (200, Some(_)) => Ok(reply.body),
            (404, Some(_)) => Err(absent("there is no such key")),
            _ => Err(self.http.refusal(&reply, None)),
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.get(Some(timeout)).map(drop)
    }
}
