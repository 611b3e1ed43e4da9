//! Apollo's config service, by long polling.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};
use std::{io, mem};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha1::Sha1;

use super::http::{Call, Http, Reply, form};
use super::{Address, Protocol, absent, properties};
use crate::http::encode;

/// The server holds a poll for 60 seconds, whatever the client wants.
const HOLD: Duration = Duration::from_secs(70);
/// The server answers a poll with this notification id at once, and gives the current id.
const UNKNOWN: i64 = -1;

pub(crate) struct Apollo {
    http: Http,
    app: String,
    cluster: String,
    namespace: String,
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
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let now = now.as_millis().to_string();
        let signed = |secret| format!("Apollo {}:{}", self.app, sign(secret, &now, target));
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
}

impl Protocol for Apollo {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let parts = Vec::from_iter(address.path.split('/').filter(|it| !it.is_empty()));
        let [app, cluster, namespace] = parts[..] else {
            return Err(
                "expected APP/CLUSTER/NAMESPACE, such as orders/default/application".into(),
            );
        };
        Ok(Self {
            http: Http::new(host, address)?,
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
        let path = [&self.app, &self.cluster, &self.namespace].map(|it| encode(it));
        let query = [
            ("ip", self.ip.as_deref()),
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

    fn wait(&mut self, _: Duration) -> io::Result<()> {
        // The id is forgotten after an error or a quiet minute, in case the server's ids have gone
        // backwards.
        let id = mem::replace(&mut self.notification, UNKNOWN);
        let known = json!([{"namespaceName": self.namespace, "notificationId": id}]).to_string();
        let query = [
            ("appId", Some(self.app.as_str())),
            ("cluster", Some(&self.cluster)),
            ("ip", self.ip.as_deref()),
            ("notifications", Some(&known)),
        ];
        let reply = self.get("/notifications/v2", &query, HOLD)?;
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

fn sign(secret: &str, timestamp: &str, target: &str) -> String {
    let mac =
        Hmac::<Sha1>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    let signed = mac
        .chain_update(format!("{timestamp}\n{target}"))
        .finalize();
    BASE64_STANDARD.encode(signed.into_bytes())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signature_matches_a_known_vector() {
        let target = "/configs/app/default/application?releaseKey=r1";
        let signature = super::sign("example", "1700000000000", target);
        assert_eq!(signature, "W0Hi5nzNFMdDMFMtScFaym+RQiE=");
    }
}
