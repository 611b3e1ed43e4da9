//! Apollo's config service, by long polling.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use std::{io, mem};

use serde_json::{Value, json};

use super::http::{Call, Http, Reply, form};
use super::signature::{sign, timestamp};
use super::{Address, Protocol, absent, properties};
use crate::http::encode;

/// The server holds a poll for 60 seconds, whatever the client wants.
const HOLD: Duration = Duration::from_secs(70);
/// The server answers a poll with this notification id at once, and gives the current id.
const UNKNOWN: i64 = -1;
const MOST_SERVICES_TRIED: usize = 8;

pub(crate) struct Apollo {
    /// The config service.
    http: Http,
    /// The host, if it is a meta server. Then `http` is one of the `services` that it has listed.
    meta: Option<Http>,
    /// A service that fails goes to the back.
    services: VecDeque<Http>,
    app: String,
    cluster: String,
    namespace: String,
    /// The cluster to read if `cluster` has no release.
    data_centre: Option<String>,
    /// `ip` and `label` select a staged release.
    ip: Option<String>,
    label: Option<String>,
    secret: Option<String>,
    notification: i64,
    /// The last notification's messages go with a read, so that a caching server gives no older release.
    messages: Option<String>,
    /// True if the host gave 404 for the long poll, so its 404 for a read says nothing about the
    /// namespace.
    lacks_api: bool,
}

impl Apollo {
    fn get(&self, path: &str, query: &[(&str, Option<&str>)], hold: Duration) -> io::Result<Reply> {
        // The server signs no `?` before an empty query.
        let target = format!("{path}?{}", form(query));
        let target = target.trim_end_matches('?');
        let now = timestamp();
        let text = format!("{now}\n{}{target}", self.http.base);
        let signed = |secret| format!("Apollo {}:{}", self.app, sign(secret, &text));
        let authorization = self.secret.as_deref().map(signed);
        self.http.fetch(&Call {
            headers: &[
                ("Timestamp", Some(&now)),
                ("Authorization", authorization.as_deref()),
            ],
            hold,
            ..Call::to(target)
        })
    }

    fn release(&mut self) -> io::Result<Vec<u8>> {
        let path = [&self.app, &self.cluster, &self.namespace].map(|it| encode(it));
        let query = [
            ("ip", self.ip.as_deref()),
            ("dataCenter", self.data_centre.as_deref()),
            ("label", self.label.as_deref()),
            ("messages", self.messages.as_deref()),
        ];
        let reply = self.get(
            &format!("/configs/{}", path.join("/")),
            &query,
            Duration::ZERO,
        )?;
        let entries = reply.json().get_mut("configurations").map(|it| it.take());
        let entries = entries.and_then(|it| serde_json::from_value(it).ok());
        let entries: BTreeMap<String, String> = match (reply.status, entries) {
            (200, Some(entries)) => entries,
            (404, _) if !self.lacks_api => {
                return Err(absent("there is no such namespace, or it has no release"));
            }
            _ => return Err(self.http.refusal(&reply, None)),
        };
        Ok(match entries.get("content") {
            Some(whole) if entries.len() == 1 => whole.clone().into(),
            _ => properties::render(&entries),
        })
    }

    /// Returns the first answer of a config service.
    fn try_services(&mut self, failures: &mut Vec<String>) -> Option<io::Result<Vec<u8>>> {
        for _ in 0..self.services.len() {
            self.http = self.services[0].clone();
            match self.release() {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    failures.push(format!("the config service {}: {error}", self.http.origin));
                }
                answer => return Some(answer),
            }
            self.services.rotate_left(1);
            self.lacks_api = false;
        }
        None
    }

    /// Returns some of the config services that the meta server knows, in an order that spreads a fleet over them.
    fn discover(&self, meta: &Http) -> io::Result<VecDeque<Http>> {
        let query = form(&[("appId", Some(&self.app)), ("ip", self.ip.as_deref())]);
        let reply = meta.fetch(&Call::to(&format!("/services/config?{query}")))?;
        let (200, Value::Array(mut listed)) = (reply.status, reply.json()) else {
            return Err(meta.refusal(&reply, None));
        };
        fastrand::shuffle(&mut listed);
        let services =
            (listed.iter()).filter_map(|it| meta.for_listed(it["homepageUrl"].as_str()?));
        Ok(services.take(MOST_SERVICES_TRIED).collect())
    }
}

impl Protocol for Apollo {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let parts = Vec::from_iter(address.path.split('/').filter(|it| !it.is_empty()));
        let [app, cluster, namespace] = parts[..] else {
            return Err(
                "expected APP/CLUSTER/NAMESPACE, such as orders/default/application".into(),
            );
        };
        let http = Http::new(host, address)?.probed_at("/health");
        let is_meta = address
            .parameter("meta")
            .map(|it| it.to_lowercase().parse::<bool>());
        let is_meta = is_meta
            .transpose()
            .map_err(|_| "\"meta\" must be true or false")?;
        Ok(Self {
            meta: (is_meta == Some(true)).then(|| http.clone()),
            http,
            services: VecDeque::new(),
            data_centre: address.parameter("dataCenter").map(Into::into),
            app: app.into(),
            cluster: cluster.into(),
            namespace: namespace.into(),
            ip: address.parameter("ip").map(Into::into),
            label: address.parameter("label").map(Into::into),
            secret: address.token(),
            notification: UNKNOWN,
            messages: None,
            lacks_api: false,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let Some(meta) = self.meta.clone() else {
            return self.release();
        };
        // The services that are known come first, so that the meta server may be down.
        let mut failures = Vec::new();
        if let Some(answer) = self.try_services(&mut failures) {
            return answer;
        }
        self.services = self.discover(&meta)?;
        failures.clear();
        self.try_services(&mut failures).unwrap_or_else(|| {
            Err(io::Error::other(match failures.is_empty() {
                true => "the meta server lists no config service, or none with TLS".into(),
                false => failures.join("; "),
            }))
        })
    }

    fn wait(&mut self, _: Duration) -> io::Result<()> {
        // The id is forgotten after an error or a quiet minute, in case the server's ids have gone
        // backwards.
        let id = mem::replace(&mut self.notification, UNKNOWN);
        let known = json!([{"namespaceName": self.namespace, "notificationId": id}]).to_string();
        let query = [
            ("appId", Some(self.app.as_str())),
            ("cluster", Some(&self.cluster)),
            ("dataCenter", self.data_centre.as_deref()),
            ("ip", self.ip.as_deref()),
            ("notifications", Some(&known)),
        ];
        let reply = self.get("/notifications/v2", &query, HOLD);
        if reply.is_err() && !self.services.is_empty() {
            self.services.rotate_left(1);
        }
        let reply = reply?;
        self.lacks_api = reply.status == 404;
        let news = &reply.json()[0];
        match (reply.status, news["notificationId"].as_i64()) {
            (200, Some(id)) => self.notification = id,
            (304, _) => {}
            _ => return Err(self.http.refusal(&reply, None)),
        }
        self.messages = news["messages"]
            .is_object()
            .then(|| news["messages"].to_string());
        Ok(())
    }
}
