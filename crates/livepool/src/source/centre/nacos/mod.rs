//! Nacos. It is read over HTTP, through the v1 API or, where that has been removed, through v3.
//!
//! Only v1 has a long poll. Without it, a change is pushed over gRPC, or else found by polling.

#[cfg(feature = "nacos-grpc")]
mod envelope;
#[cfg(feature = "nacos-grpc")]
mod grpc;

use std::io;
use std::time::{Duration, Instant};

use md5::{Digest, Md5};

use super::http::{Call, Http, Reply, form};
use super::signature::{sign, timestamp};
use super::{Address, Protocol, absent, refused};
use crate::source::Interrupt;

const FORM: (&str, Option<&str>) = ("Content-Type", Some("application/x-www-form-urlencoded"));
/// This text tells a 404 for a missing document from one for a missing API.
const V1_ABSENT: &str = "config data not exist";
const V3_ABSENT: u64 = 20_004;
/// During a write, v1 answers 409 and v3 says that the document is absent. So a read is tried this many times.
const TRIES_DURING_WRITE: u32 = 5;
const USUAL_POLL: Duration = Duration::from_secs(5);

pub(crate) struct Nacos {
    http: Http,
    key: Key,
    login: Option<(String, String)>,
    token: Option<String>,
    /// An access key and its secret.
    access_key: Option<(String, String)>,
    /// The checksum of the last document that was read, which is empty if there was none.
    md5: Option<String>,
    has_v1: bool,
    poll: Duration,
    interrupt: Interrupt,
    #[cfg(feature = "nacos-grpc")]
    pushes: grpc::Pushes,
}

struct Key {
    data_id: String,
    group: String,
    /// `None` stands for the default namespace, `public`.
    namespace: Option<String>,
}

impl Nacos {
    fn query(&self, group_key: &str, namespace_key: &str) -> String {
        form(&[
            ("dataId", Some(&self.key.data_id)),
            (group_key, Some(&self.key.group)),
            (namespace_key, self.key.namespace.as_deref()),
        ])
    }

    /// Returns the headers that say who asks. An access key signs the time, after whatever `resource` has.
    fn credentials(&self, resource: &[&String]) -> Vec<(&'static str, String)> {
        let mut headers = Vec::new();
        if let Some(token) = &self.token {
            headers.push(("Authorization", format!("Bearer {token}")));
            headers.push(("accessToken", token.clone()));
        }
        if let Some((key, secret)) = &self.access_key {
            let now = timestamp();
            let signed = resource.iter().copied().chain([&now]);
            let signature = sign(
                secret,
                &Vec::from_iter(signed.map(String::as_str)).join("+"),
            );
            headers.extend([
                ("Spas-AccessKey", key.clone()),
                ("Timestamp", now),
                ("Spas-Signature", signature),
            ]);
        }
        headers
    }

    fn fetch(&self, call: &Call<'_>) -> io::Result<Reply> {
        let credentials = self.credentials(&Vec::from_iter(
            self.key.namespace.iter().chain([&self.key.group]),
        ));
        let credentials = credentials.iter().map(|(name, it)| (*name, Some(&**it)));
        let headers = &Vec::from_iter(credentials.chain(call.headers.iter().copied()));
        self.http.fetch(&Call { headers, ..*call })
    }

    fn get(&mut self, path: &str, group_key: &str, namespace_key: &str) -> io::Result<Reply> {
        let target = format!("{path}?{}", self.query(group_key, namespace_key));
        let mut reply = self.fetch(&Call::to(&target))?;
        if matches!(reply.status, 401 | 403) && self.log_in()? {
            reply = self.fetch(&Call::to(&target))?;
        }
        let was_absent = self.md5.as_deref() == Some("");
        for tries in 1..TRIES_DURING_WRITE {
            let is_newly_absent =
                !was_absent && path.starts_with("/v3") && reply.json()["code"] == V3_ABSENT;
            if reply.status != 409 && !is_newly_absent {
                break;
            }
            self.interrupt.sleep(tries * Duration::from_millis(20));
            reply = self.fetch(&Call::to(&target))?;
        }
        Ok(reply)
    }

    /// Logs in, and returns false if there is no user to log in as.
    fn log_in(&mut self) -> io::Result<bool> {
        let Some((user, password)) = &self.login else {
            return Ok(false);
        };
        let body = form(&[("username", Some(user)), ("password", Some(password))]);
        let post = |target| {
            self.http.fetch(&Call {
                headers: &[FORM],
                body: Some(body.as_bytes()),
                ..Call::to(target)
            })
        };
        let mut reply = post("/v1/auth/users/login")?;
        if is_gone(&reply) {
            reply = post("/v3/auth/user/login")?;
        }
        match reply.json()["accessToken"].as_str() {
            Some(token) => self.token = Some(token.to_owned()),
            None => return Err(self.refusal(&reply)),
        }
        Ok(true)
    }

    fn document(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.has_v1 {
            let reply = self.get("/v1/cs/configs", "group", "tenant")?;
            match reply.status {
                200 => return Ok(Some(reply.body)),
                404 if String::from_utf8_lossy(&reply.body).contains(V1_ABSENT) => return Ok(None),
                _ if is_gone(&reply) => {}
                _ => return Err(self.refusal(&reply)),
            }
        }
        let reply = self.get("/v3/client/cs/config", "groupName", "namespaceId")?;
        self.has_v1 = is_gone(&reply);
        let answer = reply.json();
        let is_encrypted =
            (answer["data"]["encryptedDataKey"].as_str()).is_some_and(|it| !it.is_empty());
        match (answer["code"].as_u64(), answer["data"]["content"].as_str()) {
            (Some(0), _) if is_encrypted => Err(refused(
                "Nacos's v3 API gives a cipher- document encrypted, and livepool cannot decrypt it; \
                 use a plain data ID, and keep secrets in placeholders",
            )),
            (Some(0), Some(content)) => Ok(Some(content.into())),
            (Some(V3_ABSENT), _) => Ok(None),
            _ => Err(self.refusal(&reply)),
        }
    }

    fn long_poll(&self, timeout: Duration) -> io::Result<()> {
        let fields = [&self.key.data_id, &self.key.group].into_iter();
        let fields = fields.chain(&self.md5).chain(&self.key.namespace);
        let listening = Vec::from_iter(fields.map(String::as_str)).join("\x02") + "\x01";
        // The server checks the user's rights against the query, and not against the form.
        let query = self.query("group", "tenant");
        let hold = timeout.as_millis().to_string();
        let reply = self.fetch(&Call {
            // "Pulling" is Nacos's own spelling.
            headers: &[FORM, ("Long-Pulling-Timeout", Some(&hold))],
            body: Some(form(&[("Listening-Configs", Some(&listening))]).as_bytes()),
            hold: timeout,
            ..Call::to(&format!("/v1/cs/configs/listener?{query}"))
        })?;
        match reply.status {
            200 => Ok(()),
            _ => Err(self.refusal(&reply)),
        }
    }

    #[cfg(feature = "nacos-grpc")]
    fn await_push(&mut self, longest: Duration, pause: Duration) -> Option<io::Result<()>> {
        let listen = grpc::Listen {
            key: &self.key,
            md5: self.md5.as_deref().unwrap_or_default(),
            // A listen may cover many documents, so Nacos's own client signs none of their names.
            credentials: self.credentials(&[]),
        };
        self.pushes.wait(listen, longest, pause, &self.interrupt)
    }

    fn refusal(&self, reply: &Reply) -> io::Error {
        self.http.refusal(reply, self.token.as_deref())
    }
}

impl Protocol for Nacos {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let namespace = address.parameter("namespace").filter(|it| *it != "public");
        let (login, access_key) = match (address.parameter("access_key"), &address.access.token) {
            (None, _) => (
                address
                    .login()
                    .map_err(|it| it + ", or an access_key with its secret")?,
                None,
            ),
            (Some(key), Some(secret)) => (
                address.access.login.clone(),
                Some((key.into(), secret.clone())),
            ),
            (Some(_), None) => return Err("an access_key needs its secret".into()),
        };
        let poll = address.parameter("poll").map_or(Some(USUAL_POLL), |text| {
            let range = Duration::from_millis(100)..=Duration::from_secs(3600);
            (humantime::parse_duration(&text.to_lowercase()).ok()).filter(|it| range.contains(it))
        });
        if cfg!(not(feature = "nacos-grpc")) && address.parameter("grpc").is_some() {
            return Err("livepool was built without its \"nacos-grpc\" feature".into());
        }
        Ok(Self {
            http: Http::under("/nacos", host, address)?.probed_at("/v1/console/server/state"),
            key: Key {
                data_id: address.path.clone(),
                group: address.parameter("group").unwrap_or("DEFAULT_GROUP").into(),
                namespace: namespace.map(Into::into),
            },
            login,
            token: None,
            access_key,
            md5: None,
            has_v1: true,
            poll: poll.ok_or("\"poll\" must be a time from 100ms to 1h, such as 5s")?,
            interrupt: address.interrupt.clone(),
            #[cfg(feature = "nacos-grpc")]
            pushes: grpc::Pushes::new(host, address)?,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let document = self.document()?;
        let digest = document.iter().flat_map(Md5::digest);
        self.md5 = Some(digest.map(|byte| format!("{byte:02x}")).collect());
        document.ok_or_else(|| absent("there is no such data ID in that group and namespace"))
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        if self.has_v1 {
            return self.long_poll(timeout);
        }
        // The pauses differ a little, so that a fleet does not move in step.
        let poll_at = Instant::now() + self.poll.mul_f64(1.0 - fastrand::f64() / 5.0);
        while let Some(pause) = poll_at.checked_duration_since(Instant::now())
            && !self.interrupt.is_raised()
        {
            #[cfg(feature = "nacos-grpc")]
            let pause = match self.pushes.time_to_next_try() {
                Duration::ZERO => match self.await_push(timeout, pause) {
                    Some(outcome) => return outcome,
                    None => continue,
                },
                time => pause.min(time),
            };
            self.interrupt.sleep(pause);
        }
        Ok(())
    }
}

/// Whether the server lacks that API. Nacos 3.0 and 3.1 answer 410 with their compatibility switch off.
fn is_gone(reply: &Reply) -> bool {
    matches!(reply.status, 404 | 410)
}
