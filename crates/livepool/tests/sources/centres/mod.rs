//! Real config centres on loopback, run by `scripts/servers`. The benchmark uses them too.

mod process;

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
    fn prepare(port: u16) -> Option<()>;
    fn write(port: u16, key: &str, document: Option<&str>) -> Option<()>;
}

pub struct Real<K>(pub Process, std::marker::PhantomData<K>);

impl<K: Kind> Real<K> {
    pub fn write_at(&self, key: &str, document: Option<&str>) {
        K::write(self.0.port(), key, document).expect("the server takes the write");
    }
}

impl<K: Kind> Centre for Real<K> {
    fn new() -> Self {
        Self(Process::new(K::NAME), std::marker::PhantomData)
    }

    fn url(&self, secret: &str) -> String {
        let (user, key) = K::USER_AND_KEY;
        format!(
            "{}://{user}:{secret}@127.0.0.1:{}/{key}",
            K::NAME,
            self.0.port()
        )
    }

    fn start(&mut self) {
        self.0.start(|port| K::prepare(port).is_some());
    }

    fn kill(&mut self) {
        self.0.kill();
    }

    fn wipe(&mut self) {
        self.0.wipe();
    }

    fn write(&self, document: Option<&str>) {
        let (_, key) = K::USER_AND_KEY;
        self.write_at(key.split('?').next().unwrap(), document);
    }
}

fn web() -> Agent {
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

    fn prepare(port: u16) -> Option<()> {
        if Self::log_in(port).is_some() {
            return Some(());
        }
        let call = |method, body| Self::call(port, method, None, body);
        call("auth/user/add", json!({"name": "root", "password": SECRET}));
        call("auth/role/add", json!({"name": "root"}));
        call("auth/user/grant", json!({"user": "root", "role": "root"}));
        call("auth/enable", json!({}));
        None
    }

    fn write(port: u16, key: &str, document: Option<&str>) -> Option<()> {
        let key = BASE64_STANDARD.encode(key);
        let (method, body) = match document {
            Some(it) => (
                "kv/put",
                json!({"key": key, "value": BASE64_STANDARD.encode(it)}),
            ),
            None => ("kv/deleterange", json!({"key": key})),
        };
        Self::call(port, method, Some(&Self::log_in(port)?), body).map(drop)
    }
}

pub struct Consul;

impl Kind for Consul {
    const NAME: &str = "consul";
    const USER_AND_KEY: (&str, &str) = ("", "shop/pools.yaml");

    fn prepare(port: u16) -> Option<()> {
        Self::write(port, "ready", Some("yes"))
    }

    fn write(port: u16, key: &str, document: Option<&str>) -> Option<()> {
        let url = format!("http://127.0.0.1:{port}/v1/kv/{key}");
        let sent = match document {
            Some(it) => web().put(url).header("X-Consul-Token", SECRET).send(it),
            None => web().delete(url).header("X-Consul-Token", SECRET).call(),
        };
        (text(sent)?.trim() == "true").then_some(())
    }
}

/// r-nacos, an independent server of Nacos's v1 protocol.
pub struct Nacos;

impl Nacos {
    fn url(port: u16, key: &str) -> Option<String> {
        let root = format!("http://127.0.0.1:{port}/nacos/v1");
        let login = web().post(format!("{root}/auth/users/login"));
        let login = text(login.send_form([("username", "admin"), ("password", SECRET)]))?;
        let login: Value = serde_json::from_str(&login).ok()?;
        let token = login["accessToken"].as_str()?;
        Some(format!(
            "{root}/cs/configs?dataId={key}&group=SHOP&tenant=test&accessToken={token}"
        ))
    }
}

impl Kind for Nacos {
    const NAME: &str = "nacos";
    const USER_AND_KEY: (&str, &str) = ("admin", "pools.yaml?group=SHOP&namespace=test");

    /// It says yes to writes before it stores them.
    fn prepare(port: u16) -> Option<()> {
        let mark = fastrand::u64(..).to_string();
        Self::write(port, "ready", Some(&mark))?;
        (text(web().get(Self::url(port, "ready")?).call())? == mark).then_some(())
    }

    fn write(port: u16, key: &str, document: Option<&str>) -> Option<()> {
        let url = Self::url(port, key)?;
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

    fn prepare(port: u16) -> Option<()> {
        Self::write(port, "ready", Some("yes"))
    }

    fn write(port: u16, key: &str, document: Option<&str>) -> Option<()> {
        let (path, login) = (format!("/{key}"), format!("shop:{SECRET}"));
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
