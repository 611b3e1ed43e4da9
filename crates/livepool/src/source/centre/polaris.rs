//! Polaris's HTTP API for clients, by long polling.

use std::io;
use std::time::Duration;

use serde_json::json;

use super::http::{Call, Http, Reply, form};
use super::{Address, Protocol, absent, refused};

/// The server holds a poll for 30 seconds, whatever the client wants.
const HOLD: Duration = Duration::from_secs(40);

const SUCCESS: u64 = 200_000;
const NO_CHANGE: u64 = 200_001;
const NOT_FOUND: u64 = 400_202;

pub(crate) struct Polaris {
    http: Http,
    namespace: String,
    group: String,
    file: String,
    token: Option<String>,
    /// The version of the last release that was read, or zero. A poll returns once the server has a higher one.
    version: u64,
}

impl Polaris {
    fn call(&self, target: &str, body: Option<&[u8]>, hold: Duration) -> io::Result<Reply> {
        let headers = &[
            ("X-Polaris-Token", self.token.as_deref()),
            ("Content-Type", body.and(Some("application/json"))),
        ];
        self.http.fetch(&Call {
            target,
            headers,
            body,
            hold,
        })
    }
}

impl Protocol for Polaris {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let parts = address.path.splitn(3, '/').filter(|it| !it.is_empty());
        let [namespace, group, file] = Vec::from_iter(parts)[..] else {
            return Err("expected NAMESPACE/GROUP/FILE, such as default/orders/pools.yaml".into());
        };
        Ok(Self {
            http: Http::new(host, address)?.probed_at("/"),
            namespace: namespace.into(),
            group: group.into(),
            file: file.into(),
            token: address.token(),
            version: 0,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let query = form(&[
            ("namespace", Some(&self.namespace)),
            ("group", Some(&self.group)),
            ("fileName", Some(&self.file)),
        ]);
        let reply = self.call(
            &format!("/config/v1/GetConfigFile?{query}"),
            None,
            Duration::ZERO,
        )?;
        let answer = reply.json();
        let file = &answer["configFile"];
        // Protobuf's JSON writes a 64-bit number as a string.
        self.version = (file["version"].as_str().and_then(|it| it.parse().ok())).unwrap_or(0);
        match (answer["code"].as_u64(), file["content"].as_str()) {
            (Some(SUCCESS), _) if file["encrypted"] == true => Err(refused(
                "the file is encrypted, and livepool cannot decrypt it; keep secrets in placeholders instead",
            )),
            (Some(SUCCESS), Some(content)) => Ok(content.into()),
            (Some(NOT_FOUND), _) => Err(absent("there is no such file, or it has no release")),
            _ => Err(self.http.refusal(&reply, None)),
        }
    }

    fn wait(&mut self, _: Duration) -> io::Result<()> {
        let file = json!({
            "namespace": self.namespace,
            "group": self.group,
            "file_name": self.file,
            "version": self.version.to_string(),
        });
        let body = json!({"watch_files": [file]}).to_string();
        let reply = self.call("/config/v1/WatchConfigFile", Some(body.as_bytes()), HOLD)?;
        match reply.json()["code"].as_u64() {
            Some(SUCCESS | NO_CHANGE) => Ok(()),
            _ => Err(self.http.refusal(&reply, None)),
        }
    }
}
