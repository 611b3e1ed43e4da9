//! Apollo, Nacos 3.2 and Polaris, which no package has, written from their documented protocols.

use std::marker::PhantomData;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::centres::{Centre, Ports, SECRET};
use crate::web::Response::Whole;
use crate::web::{Request, Response, Server};

#[derive(Default)]
pub struct State {
    document: Option<String>,
    /// What a server's cache still has.
    previous: Option<String>,
    revision: i64,
    /// A token is valid while it equals this.
    pub token: u64,
}

#[derive(Default)]
pub struct Store {
    pub state: Mutex<State>,
    written: Condvar,
}

pub trait Protocol: 'static {
    fn url(port: u16, secret: &str) -> String;
    fn answer(store: &Store, request: &Request) -> Response;
}

pub struct Fake<P> {
    pub store: Arc<Store>,
    server: Option<Server>,
    pub ports: Ports,
    protocol: PhantomData<P>,
}

impl<P: Protocol> Fake<P> {
    pub fn start_with(&mut self, tls: Option<rustls::ServerConfig>) {
        let store = self.store.clone();
        let answer = move |request: &Request| P::answer(&store, request);
        self.server = Some(Server::start(self.ports.first, tls, answer));
    }
}

impl<P: Protocol> Centre for Fake<P> {
    fn new() -> Self {
        Self {
            store: Arc::default(),
            server: None,
            ports: Ports::claim(),
            protocol: PhantomData,
        }
    }

    fn url(&self, secret: &str) -> String {
        P::url(self.ports.first, secret)
    }

    fn start(&mut self) {
        self.start_with(None);
    }

    fn kill(&mut self) {
        self.server = None;
    }

    fn wipe(&mut self) {
        self.kill();
        self.store = Arc::default();
    }

    fn write(&self, document: Option<&str>) {
        let mut state = self.store.state.lock().unwrap();
        state.previous = std::mem::replace(&mut state.document, document.map(Into::into));
        state.revision += 1;
        self.store.written.notify_all();
    }
}

pub fn signed(text: &str) -> String {
    let mac = Hmac::<sha1::Sha1>::new_from_slice(SECRET.as_bytes()).unwrap();
    BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes())
}

pub struct Apollo;

impl Apollo {
    pub fn is_signed(request: &Request) -> Option<bool> {
        let timestamp = request.header("Timestamp")?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis();
        let expected = format!(
            "Apollo shop:{}",
            signed(&format!("{timestamp}\n{}", request.target))
        );
        let is_fresh = now.abs_diff(timestamp.parse().ok()?) < 60_000;
        Some(is_fresh && request.header("Authorization")? == expected)
    }
}

impl Protocol for Apollo {
    fn url(port: u16, secret: &str) -> String {
        format!("apollo://127.0.0.1:{port}/shop/default/pools.yaml?secret={secret}")
    }

    fn answer(store: &Store, request: &Request) -> Response {
        const WATCHED: &str = "shop+default+pools.yaml";
        let json_in = |name| serde_json::from_str::<Value>(&request.parameter(name)?).ok();
        let mut state = store.state.lock().unwrap();
        match request.path() {
            _ if Self::is_signed(request) != Some(true) => Whole(401, "Unauthorized".into()),
            "/configs/shop/default/pools.yaml" => {
                // The cache is behind, until a client says which release it has heard of.
                let heard = json_in("messages").and_then(|it| it["details"][WATCHED].as_i64());
                let is_stale =
                    heard.is_none_or(|it| it < state.revision) && state.previous.is_some();
                if !is_stale {
                    state.previous = None;
                }
                match state.previous.as_ref().or(state.document.as_ref()) {
                    Some(it) => Whole(200, json!({"configurations": {"content": it}}).to_string()),
                    None => Whole(404, String::new()),
                }
            }
            "/notifications/v2" => {
                let asked = &json_in("notifications").unwrap()[0];
                assert_eq!(asked["namespaceName"], "pools.yaml");
                assert_eq!(request.parameter("appId").unwrap(), "shop");
                assert_eq!(request.parameter("cluster").unwrap(), "default");
                let known = asked["notificationId"].as_i64().unwrap().max(0);
                let minute = Duration::from_secs(60);
                let held = store
                    .written
                    .wait_timeout_while(state, minute, |it| it.revision <= known);
                let (state, waited) = held.unwrap();
                let news = json!([{
                    "namespaceName": "pools.yaml",
                    "notificationId": state.revision,
                    "messages": {"details": {WATCHED: state.revision}},
                }]);
                match waited.timed_out() {
                    true => Whole(304, String::new()),
                    false => Whole(200, news.to_string()),
                }
            }
            _ => Whole(404, String::new()),
        }
    }
}

/// It has no v1 config API, and so no long poll.
pub struct Nacos32;

impl Protocol for Nacos32 {
    fn url(port: u16, secret: &str) -> String {
        format!(
            "nacos://admin:{secret}@127.0.0.1:{port}/pools.yaml?group=SHOP&namespace=test&poll=100ms"
        )
    }

    fn answer(store: &Store, request: &Request) -> Response {
        let state = store.state.lock().unwrap();
        let token = format!("t+{}/=", state.token);
        assert!(request.parameter("accessToken").is_none());
        let has = |name, value: &str| request.parameter(name).as_deref() == Some(value);
        let is_ours =
            has("dataId", "pools.yaml") && has("groupName", "SHOP") && has("namespaceId", "test");
        let (status, body) = match (request.path(), &state.document) {
            ("/nacos/v3/auth/user/login", _)
                if has("username", "admin") && has("password", SECRET) =>
            {
                (200, json!({"accessToken": token, "tokenTtl": 18000}))
            }
            ("/nacos/v3/auth/user/login", _) => (403, json!({"message": "user not found!"})),
            ("/nacos/v3/client/cs/config", _)
                if request.header("Authorization") != Some(&format!("Bearer {token}")) =>
            {
                (403, json!({"code": 10001, "message": "access denied"}))
            }
            ("/nacos/v3/client/cs/config", Some(it)) if is_ours => {
                (200, json!({"code": 0, "data": {"content": it}}))
            }
            ("/nacos/v3/client/cs/config", _) => (200, json!({"code": 20004, "data": null})),
            _ => (404, json!({"status": 404, "error": "Not Found"})),
        };
        Whole(status, body.to_string())
    }
}

pub struct Polaris;

impl Protocol for Polaris {
    fn url(port: u16, secret: &str) -> String {
        format!("polaris://127.0.0.1:{port}/test/shop/conf/pools.yaml?token={secret}")
    }

    fn answer(store: &Store, request: &Request) -> Response {
        let state = store.state.lock().unwrap();
        let ours = json!(["test", "shop", "conf/pools.yaml"]);
        let asked = json!(["namespace", "group", "fileName"].map(|it| request.parameter(it)));
        let body = match (request.path(), &state.document) {
            _ if request.header("X-Polaris-Token") != Some(SECRET) => {
                json!({"code": 401_001, "info": "access is not approved"})
            }
            ("/config/v1/GetConfigFile", Some(it)) if asked == ours => {
                let file = json!({"content": it, "version": state.revision.to_string(), "encrypted": false});
                json!({"code": 200_000, "configFile": file})
            }
            ("/config/v1/GetConfigFile", _) => {
                json!({"code": 400_202, "info": "not found resource"})
            }
            ("/config/v1/WatchConfigFile", _) => {
                let file = &serde_json::from_str::<Value>(&request.body).unwrap()["watch_files"][0];
                assert_eq!(
                    json!(["namespace", "group", "file_name"].map(|it| &file[it])),
                    ours
                );
                let known: i64 = file["version"].as_str().unwrap().parse().unwrap();
                let is_old = |it: &mut State| it.revision <= known;
                let held = store
                    .written
                    .wait_timeout_while(state, Duration::from_secs(30), is_old);
                json!({"code": 200_000 + u32::from(held.unwrap().1.timed_out())})
            }
            _ => return Whole(404, String::new()),
        };
        Whole(
            (body["code"].as_u64().unwrap() / 1000) as u16,
            body.to_string(),
        )
    }
}
