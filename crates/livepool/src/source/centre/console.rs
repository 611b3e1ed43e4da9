//! The fleet console, by long polls. It is the one source that an instance also writes to.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use livepool_messages::feed::Feed;
use livepool_messages::report::{Posted, ReportAnswer};
use livepool_messages::to_json;

use super::http::{Call, Http, Reply, form};
use super::{Address, Protocol, absent, connect};
use crate::http::encode;
use crate::source::Source;

/// The client of one application on one replica.
struct Replica {
    http: Http,
    app: String,
    instance: Option<String>,
    authorization: Option<String>,
}

impl Replica {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let named = address.parameter("instance").map(String::from);
        Ok(Self {
            http: Http::new(host, address)?,
            app: format!(
                "/api/v1/apps/{}",
                encode(address.path.trim_end_matches('/'))
            ),
            instance: named.or_else(|| address.access.instance.clone()),
            authorization: address.token().map(|it| format!("Bearer {}", it.trim())),
        })
    }

    fn call(&self, rest: &str, body: Option<&str>, hold: Duration) -> io::Result<Reply> {
        let reply = self.http.fetch(&Call {
            target: &format!("{}/{rest}", self.app),
            headers: &[("Authorization", self.authorization.as_deref())],
            body,
            hold,
        })?;
        match reply.status {
            200 | 204 => Ok(reply),
            _ => Err(self.http.refusal(&reply, None)),
        }
    }
}

/// Yields the feed: the instance's document, and what follows when an override in it ends.
struct Console {
    replica: Replica,
    /// The last feed, and its tag. The console sends no feed that has the tag it is shown.
    feed: Option<(Vec<u8>, String)>,
    /// True if the last wait brought the feed, so that the next read need not ask again.
    is_fresh: bool,
}

impl Console {
    fn ask(&mut self, hold: Duration) -> io::Result<()> {
        let query = form(&[
            ("instance", self.replica.instance.as_deref()),
            ("seen", self.feed.as_ref().map(|(_, tag)| tag.as_str())),
            ("wait", Some(&format!("{}ms", hold.as_millis()))),
        ]);
        let reply = self.replica.call(&format!("feed?{query}"), None, hold)?;
        match (reply.status, serde_json::from_slice::<Feed>(&reply.body)) {
            (204, _) if self.feed.is_some() => {}
            (_, Ok(feed)) => self.feed = Some((reply.body, feed.tag)),
            _ => return Err(self.replica.http.refusal(&reply, None)),
        }
        Ok(())
    }
}

impl Protocol for Console {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        Ok(Self {
            replica: Replica::new(host, address)?,
            feed: None,
            is_fresh: false,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        if !std::mem::take(&mut self.is_fresh) {
            self.ask(Duration::ZERO)?;
        }
        Ok(self.feed.clone().unwrap_or_default().0)
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.ask(timeout)?;
        self.is_fresh = true;
        Ok(())
    }
}

/// Takes the document out of a feed, and ends an override on time even if the console is down.
struct Documents {
    feeds: Box<dyn Source>,
    after_override: Option<(Instant, Vec<u8>)>,
    /// The tag of the feed that `after_override` was taken from.
    tag: Option<String>,
}

pub(in crate::source) fn follow(address: &Address) -> Result<Box<dyn Source>, String> {
    Ok(Box::new(Documents {
        feeds: connect::<Console>(address)?,
        after_override: None,
        tag: None,
    }))
}

impl Source for Documents {
    fn name(&self) -> String {
        self.feeds.name()
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let feed = match self.feeds.read() {
            Ok(feed) => serde_json::from_slice::<Feed>(&feed)?,
            Err(error) => {
                let due = self.after_override.take_if(|(at, _)| *at <= Instant::now());
                return due.map(|(_, document)| document).ok_or(error);
            }
        };
        if self.tag.as_ref() != Some(&feed.tag) {
            self.after_override = feed.then.and_then(|then| {
                let left = Duration::try_from_secs_f64(then.in_seconds).ok()?;
                Some((Instant::now().checked_add(left)?, then.document?.into()))
            });
            self.tag = Some(feed.tag);
        }
        let document = feed.document.map(Vec::from);
        document.ok_or_else(|| absent("the console has no document for this application"))
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let ends = self.after_override.as_ref().map(|(at, _)| *at);
        let left = ends.map_or(timeout, |it| it.saturating_duration_since(Instant::now()));
        self.feeds.wait(timeout.min(left))
    }
}

/// Where an instance's reports go.
pub(crate) struct Uplink {
    pub(crate) name: String,
    /// The replica that answered last is first.
    replicas: Vec<Replica>,
}

impl Uplink {
    pub(in crate::source) fn new(address: &Address) -> Result<Self, String> {
        let hosts = address.access.hosts.iter();
        Ok(Self {
            name: address.name(),
            replicas: (hosts.map(|it| Replica::new(it, address))).collect::<Result<_, _>>()?,
        })
    }

    /// Returns the console's answer, or `None` if it took the report and gave none.
    pub(crate) fn send(&mut self, message: &Posted) -> io::Result<Option<ReportAnswer>> {
        let (body, mut outcome) = (to_json(message), Ok(None));
        for _ in 0..self.replicas.len() {
            let replica = &self.replicas[0];
            let query = form(&[("instance", replica.instance.as_deref())]);
            let reply = replica.call(&format!("reports?{query}"), Some(&body), Duration::ZERO);
            outcome = reply.map(|it| serde_json::from_slice(&it.body).ok());
            if outcome.is_ok() {
                break;
            }
            self.replicas.rotate_left(1);
        }
        outcome
    }
}

/// A name that no other registry has, in this process or another.
pub(in crate::source) fn new_instance_name() -> String {
    static REGISTRIES: AtomicUsize = AtomicUsize::new(1);
    let host = hostname::get().unwrap_or_default();
    let name = format!("{}-{}", host.to_string_lossy(), std::process::id());
    match REGISTRIES.fetch_add(1, Relaxed) {
        1 => name,
        nth => format!("{name}-{nth}"),
    }
}
