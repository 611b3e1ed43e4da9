//! Real config centres on loopback, run by `scripts/servers`. The benchmark uses them too.

#[path = "../../support/process.rs"]
mod process;

use std::marker::PhantomData;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use process::{Ports, Process};
use serde_json::{Value, json};
use ureq::Agent;
use zookeeper_client::{Acls, Client, CreateMode};

pub const SECRET: &str = "open-sesame";

/// A server that needs a secret, with one key for a document.
pub trait Centre: Sized {
    /// It is not running yet.
    fn new() -> Self;
    fn url(&self, secret: &str) -> String;
    /// Returns when it takes writes.
    fn start(&mut self);
    fn kill(&mut self);
    /// Kills it and erases its data, so that its revisions start again.
    fn wipe(&mut self);
    /// `None` deletes the key.
    fn write(&self, document: Option<&str>);

    fn holding(document: &str) -> Self {
        let mut centre = Self::new();
        centre.start();
        centre.write(Some(document));
        centre
    }
}

/// What differs between the real servers. `None` is a failure.
pub trait Kind {
    const NAME: &str;
    /// The URL's user, and what follows its port.
    const USER_AND_KEY: (&str, &str);
    /// Gives the token for writes, once the server takes them.
    fn prepare(port: u16) -> Option<String>;
    fn write(port: u16, token: &str, key: &str, document: Option<&str>) -> Option<()>;
}

pub struct Real<K> {
    pub process: Process,
    token: String,
    kind: PhantomData<K>,
}

impl<K: Kind> Real<K> {
    pub fn write_at(&self, key: &str, document: Option<&str>) {
        K::write(self.process.port(), &self.token, key, document)
            .expect("the server takes the write");
    }
}

impl<K: Kind> Centre for Real<K> {
    fn new() -> Self {
        Self {
            process: Process::new(K::NAME),
            token: String::new(),
            kind: PhantomData,
        }
    }

    fn url(&self, secret: &str) -> String {
        let (user, key) = K::USER_AND_KEY;
        format!(
            "{}://{user}:{secret}@127.0.0.1:{}/{key}",
            K::NAME,
            self.process.port()
        )
    }

    fn start(&mut self) {
        self.token = self.process.start(K::prepare);
    }

    fn kill(&mut self) {
        self.process.kill();
    }

    fn wipe(&mut self) {
        self.process.wipe();
    }

    fn write(&self, document: Option<&str>) {
        let (_, key) = K::USER_AND_KEY;
        self.write_at(key.split('?').next().unwrap(), document);
    }
}

pub fn web() -> Agent {
    let config = Agent::config_builder().proxy(None);
    config
        .timeout_global(Some(Duration::from_secs(20)))
        .build()
        .into()
}

fn text(sent: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Option<String> {
    sent.ok()?.body_mut().read_to_string().ok()
}

pub struct Etcd;

impl Etcd {
    fn call(port: u16, method: &str, token: Option<&str>, body: Value) -> Option<Value> {
        let mut request = web().post(format!("http://127.0.0.1:{port}/v3/{method}"));
        if let Some(token) = token {
            request = request.header("Authorization", token);
        }
        serde_json::from_str(&text(request.send(body.to_string()))?).ok()
    }

    fn log_in(port: u16) -> Option<String> {
        let root = json!({"name": "root", "password": SECRET});
        Some(
            Self::call(port, "auth/authenticate", None, root)?["token"]
                .as_str()?
                .into(),
        )
    }
}

impl Kind for Etcd {
    const NAME: &str = "etcd";
    const USER_AND_KEY: (&str, &str) = ("root", "shop/pools");

    fn prepare(port: u16) -> Option<String> {
        if let Some(token) = Self::log_in(port) {
            return Some(token);
        }
        let call = |method, body| Self::call(port, method, None, body);
        call("auth/user/add", json!({"name": "root", "password": SECRET}));
        call("auth/role/add", json!({"name": "root"}));
        call("auth/user/grant", json!({"user": "root", "role": "root"}));
        call("auth/enable", json!({}));
        None
    }

    fn write(port: u16, token: &str, key: &str, document: Option<&str>) -> Option<()> {
        let key = BASE64_STANDARD.encode(key);
        let (method, body) = match document {
            Some(it) => (
                "kv/put",
                json!({"key": key, "value": BASE64_STANDARD.encode(it)}),
            ),
            None => ("kv/deleterange", json!({"key": key})),
        };
        Self::call(port, method, Some(token), body).map(drop)
    }
}

pub struct Consul;

impl Kind for Consul {
    const NAME: &str = "consul";
    const USER_AND_KEY: (&str, &str) = ("", "shop/pools.yaml");

    fn prepare(port: u16) -> Option<String> {
        Self::write(port, SECRET, "ready", Some("yes")).map(|()| SECRET.into())
    }

    fn write(port: u16, token: &str, key: &str, document: Option<&str>) -> Option<()> {
        let url = format!("http://127.0.0.1:{port}/v1/kv/{key}");
        let sent = match document {
            Some(it) => web().put(url).header("X-Consul-Token", token).send(it),
            None => web().delete(url).header("X-Consul-Token", token).call(),
        };
        (text(sent)?.trim() == "true").then_some(())
    }
}

/// r-nacos, an independent server of Nacos's v1 protocol.
pub struct Nacos;

impl Nacos {
    fn log_in(port: u16) -> Option<String> {
        let login = web().post(format!("http://127.0.0.1:{port}/nacos/v1/auth/users/login"));
        let login = text(login.send_form([("username", "admin"), ("password", SECRET)]))?;
        Some(
            serde_json::from_str::<Value>(&login).ok()?["accessToken"]
                .as_str()?
                .into(),
        )
    }

    fn url(port: u16, token: &str, key: &str) -> String {
        let query = format!("dataId={key}&group=SHOP&tenant=test&accessToken={token}");
        format!("http://127.0.0.1:{port}/nacos/v1/cs/configs?{query}")
    }
}

impl Kind for Nacos {
    const NAME: &str = "nacos";
    const USER_AND_KEY: (&str, &str) = ("admin", "pools.yaml?group=SHOP&namespace=test");

    /// It says yes to writes before it stores them.
    fn prepare(port: u16) -> Option<String> {
        let (token, mark) = (Self::log_in(port)?, fastrand::u64(..).to_string());
        Self::write(port, &token, "ready", Some(&mark))?;
        (text(web().get(Self::url(port, &token, "ready")).call())? == mark).then_some(token)
    }

    fn write(port: u16, token: &str, key: &str, document: Option<&str>) -> Option<()> {
        let url = Self::url(port, token, key);
        let sent = match document {
            Some(it) => web().post(url).send_form([("content", it)]),
            None => web().delete(url).call(),
        };
        (text(sent)? == "true").then_some(())
    }
}

pub struct ZooKeeper;

impl Kind for ZooKeeper {
    const NAME: &str = "zookeeper";
    const USER_AND_KEY: (&str, &str) = ("shop", "pools");

    fn prepare(port: u16) -> Option<String> {
        Self::write(port, SECRET, "ready", Some("yes")).map(|()| SECRET.into())
    }

    fn write(port: u16, token: &str, key: &str, document: Option<&str>) -> Option<()> {
        let (path, login) = (format!("/{key}"), format!("shop:{token}"));
        let write = async {
            let connector = Client::connector().with_auth("digest", login.as_bytes());
            let client = connector
                .with_fail_eagerly()
                .connect(&format!("127.0.0.1:{port}"))
                .await?;
            let private = CreateMode::Persistent.with_acls(Acls::creator_all());
            match (document, client.check_stat(&path).await?) {
                (Some(it), Some(_)) => client.set_data(&path, it.as_bytes(), None).await.map(drop),
                (Some(it), None) => client
                    .create(&path, it.as_bytes(), &private)
                    .await
                    .map(drop),
                (None, _) => client.delete(&path, None).await,
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime.unwrap().block_on(write).ok()
    }
}
