//! Nacos over HTTP: the v1 API with its long poll, or the v3 API where v1 has been removed.

use std::io;
use std::time::Duration;

use md5::{Digest, Md5};

use super::http::{Call, Http, Reply, form};
use super::{Address, Protocol, absent};

const FORM: (&str, Option<&str>) = ("Content-Type", Some("application/x-www-form-urlencoded"));
/// This text tells a 404 for a missing document from one for a missing API.
const V1_ABSENT: &str = "config data not exist";
/// Nacos answers 409 to a read during a write, so the read is tried this many times.
const TRIES_DURING_WRITE: usize = 5;

pub(crate) struct Nacos {
    http: Http,
    data_id: String,
    group: String,
    /// `None` stands for the default namespace, `public`.
    namespace: Option<String>,
    login: Option<(String, String)>,
    token: Option<String>,
    /// The checksum of the last document that was read. It is empty if there was none.
    md5: String,
    has_v1: bool,
}

impl Nacos {
    fn query(&self, group_key: &str, namespace_key: &str) -> String {
        form(&[
            ("dataId", Some(&self.data_id)),
            (group_key, Some(&self.group)),
            (namespace_key, self.namespace.as_deref()),
            ("accessToken", self.token.as_deref()),
        ])
    }

    fn get(&mut self, path: &str, group_key: &str, namespace_key: &str) -> io::Result<Reply> {
        let get = |this: &Self| {
            let query = this.query(group_key, namespace_key);
            this.http.fetch(&Call::to(&format!("{path}?{query}")))
        };
        let mut reply = get(self)?;
        if matches!(reply.status, 401 | 403) && self.log_in()? {
            reply = get(self)?;
        }
        for _ in 1..TRIES_DURING_WRITE {
            if reply.status == 409 {
                std::thread::sleep(Duration::from_millis(20));
                reply = get(self)?;
            }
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
        let mut reply = post("/nacos/v1/auth/users/login")?;
        if is_gone(&reply) {
            reply = post("/nacos/v3/auth/user/login")?;
        }
        match reply.json()["accessToken"].as_str() {
            Some(token) => self.token = Some(token.to_owned()),
            None => return Err(self.refusal(&reply)),
        }
        Ok(true)
    }

    fn document(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.has_v1 {
            let reply = self.get("/nacos/v1/cs/configs", "group", "tenant")?;
            match reply.status {
                200 => return Ok(Some(reply.body)),
                404 if String::from_utf8_lossy(&reply.body).contains(V1_ABSENT) => return Ok(None),
                _ if is_gone(&reply) => {}
                _ => return Err(self.refusal(&reply)),
            }
        }
        let reply = self.get("/nacos/v3/client/cs/config", "groupName", "namespaceId")?;
        self.has_v1 = is_gone(&reply);
        let answer = reply.json();
        match (answer["code"].as_u64(), answer["data"]["content"].as_str()) {
            (Some(0), Some(content)) => Ok(Some(content.into())),
            (Some(20004), _) => Ok(None),
            _ => Err(self.refusal(&reply)),
        }
    }

    fn refusal(&self, reply: &Reply) -> io::Error {
        self.http.refusal(reply, self.token.as_deref())
    }
}

impl Protocol for Nacos {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let namespace = address.parameter("namespace").filter(|it| *it != "public");
        Ok(Self {
            http: Http::new(host, address)?,
            data_id: address.path.clone(),
            group: address.parameter("group").unwrap_or("DEFAULT_GROUP").into(),
            namespace: namespace.map(Into::into),
            login: address.login()?,
            token: None,
            md5: String::new(),
            has_v1: true,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let document = self.document()?;
        let digest = document.iter().flat_map(Md5::digest);
        self.md5 = digest.map(|byte| format!("{byte:02x}")).collect();
        document.ok_or_else(|| absent("there is no such data ID in that group and namespace"))
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        if !self.has_v1 {
            return Ok(());
        }
        let fields = [&self.data_id, &self.group, &self.md5].into_iter();
        let fields = Vec::from_iter(fields.chain(&self.namespace).map(String::as_str));
        let listening = fields.join("\x02") + "\x01";
        // The server checks the user's rights against the query, and not against the form.
        let query = self.query("group", "tenant");
        let hold = timeout.as_millis().to_string();
        let reply = self.http.fetch(&Call {
            // "Pulling" is Nacos's own spelling.
            headers: &[FORM, ("Long-Pulling-Timeout", Some(&hold))],
            body: Some(form(&[("Listening-Configs", Some(&listening))]).as_bytes()),
            hold: timeout,
            ..Call::to(&format!("/nacos/v1/cs/configs/listener?{query}"))
        })?;
        match reply.status {
            200 => Ok(()),
            _ => Err(self.refusal(&reply)),
        }
    }
}

/// Whether the server lacks that API. Nacos 3.0 and 3.1 answer 410 with their compatibility switch off.
fn is_gone(reply: &Reply) -> bool {
    matches!(reply.status, 404 | 410)
}
