//! etcd 3.4 and later, through its JSON gateway.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::http::{Call, Http, MAX_REPLY, Reply};
use super::{Address, Protocol, absent, properties, refused};

pub(crate) struct Etcd {
    http: Http,
    /// A key that ends with a slash stands for the keys under it.
    key: String,
    login: Option<(String, String)>,
    token: Option<String>,
    /// The store's revision at the last read.
    revision: u64,
}

impl Etcd {
    fn range(&self) -> Value {
        let mut range = json!({"key": BASE64_STANDARD.encode(&self.key)});
        if let Some(folder) = self.key.strip_suffix('/') {
            // `0` is the character after `/`.
            range["range_end"] = BASE64_STANDARD.encode(format!("{folder}0")).into();
        }
        range
    }

    fn post(&self, target: &str, body: &Value) -> io::Result<Reply> {
        self.http.fetch(&Call {
            headers: &[("Authorization", self.token.as_deref())],
            body: Some(body.to_string().as_bytes()),
            ..Call::to(target)
        })
    }

    /// Reads the key. It logs in only when refused, since a server that has no users refuses a login.
    fn get(&mut self) -> io::Result<Reply> {
        let reply = self.post("/v3/kv/range", &self.range())?;
        let (400 | 401 | 403, Some((name, password))) = (reply.status, &self.login) else {
            return Ok(reply);
        };
        self.token = None;
        let login = json!({"name": name, "password": password});
        let reply = self.post("/v3/auth/authenticate", &login)?;
        self.token = reply.json()["token"].as_str().map(Into::into);
        match self.token {
            Some(_) => self.post("/v3/kv/range", &self.range()),
            None => Ok(reply),
        }
    }

    fn watch(&self, timeout: Duration) -> io::Result<()> {
        let (began, mut watch) = (Instant::now(), self.range());
        watch["start_revision"] = self.revision.saturating_add(1).to_string().into();
        let response = self.http.stream(&Call {
            headers: &[
                ("Authorization", self.token.as_deref()),
                // This header makes a member that is cut off from its leader end the watch.
                ("Grpc-Metadata-hasleader", Some("true")),
            ],
            body: Some(json!({"create_request": watch}).to_string().as_bytes()),
            hold: timeout,
            ..Call::to("/v3/watch")
        })?;
        for line in BufReader::new(response.into_body().into_reader().take(MAX_REPLY)).lines() {
            let line = match line {
                Err(_) if began.elapsed() >= timeout => break,
                line => line?,
            };
            let result = &serde_json::from_str::<Value>(&line)?["result"];
            // The stream stays open after a compaction or a refusal. After a restore from a
            // snapshot, it would be silent until the revision had caught up. So each of these ends
            // the wait.
            let is_quiet = result["events"].is_null() && result["canceled"] != true;
            if !is_quiet || revision(result).is_none_or(|it| it < self.revision) {
                break;
            }
        }
        Ok(())
    }

    /// Makes the error for an unexpected reply, with its usual cause where etcd's own words hide that.
    fn refusal(&self, reply: &Reply) -> io::Error {
        let error = self.http.refusal(reply, self.token.as_deref());
        let cause = match String::from_utf8_lossy(&reply.body) {
            text if text.contains("CommonName") => {
                "while users are on, etcd's gateway takes only a client certificate that has no common name"
            }
            text if text.contains("404 page not found") => {
                "etcd's gateway is off, as it is in 3.4 with --config-file; set enable-grpc-gateway: true"
            }
            _ => return error,
        };
        refused(format!("{cause}; {error}"))
    }

    fn document(&self, pairs: &[Value]) -> io::Result<Vec<u8>> {
        // The gateway leaves an empty value out.
        let bytes = |it: &Value| {
            let decoded = BASE64_STANDARD.decode(it.as_str().unwrap_or_default());
            decoded.map_err(io::Error::other)
        };
        if !self.key.ends_with('/') {
            return bytes(&pairs[0]["value"]);
        }
        let mut entries = BTreeMap::new();
        for pair in pairs {
            let key = properties::text(bytes(&pair["key"])?, "a key")?;
            let value = properties::text(bytes(&pair["value"])?, &key)?;
            entries.insert(key.strip_prefix(&self.key).unwrap_or(&key).into(), value);
        }
        Ok(properties::render(&entries))
    }
}

impl Protocol for Etcd {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        Ok(Self {
            http: Http::new(host, address)?.probed_at("/version"),
            key: address.path.clone(),
            login: address.login()?,
            token: None,
            revision: 0,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        // A failure drops the token, since a server restored from a snapshot never answers a newer one.
        let reply = self.get().inspect_err(|_| self.token = None)?;
        let answer = reply.json();
        let (200, Some(revision)) = (reply.status, revision(&answer)) else {
            return Err(self.refusal(&reply));
        };
        self.revision = revision;
        match answer["kvs"].as_array().filter(|it| !it.is_empty()) {
            Some(pairs) => self.document(pairs),
            None if self.key.starts_with('/') => Err(absent("there is no such key")),
            None => Err(absent(
                "there is no such key (for one that starts with a slash, write two after the host)",
            )),
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.http.while_alive(|| self.watch(timeout))
    }
}

fn revision(answer: &Value) -> Option<u64> {
    answer["header"]["revision"].as_str()?.parse().ok()
}
