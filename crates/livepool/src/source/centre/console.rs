//! The fleet console, by long polls. It is the one source that an instance also writes to.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use livepool_messages::feed::{Feed, OverrideLayer, join_layer};
use livepool_messages::report::{Posted, ReportAnswer};
use livepool_messages::to_json;

use super::http::{Call, Http, Reply, form};
use super::{Address, Protocol, absent, connect};
use crate::http::encode;
use crate::source::Source;

/// A replica that has stopped is noticed only when a poll is overdue, so each poll is short.
const LONGEST_POLL: Duration = Duration::from_secs(5);

/// The client of one application on one replica.
#[derive(Clone)]
struct Replica {
    http: Http,
    app: String,
    instance: Option<String>,
    authorization: Option<String>,
    /// True if the replica's last answer showed that it takes reports in gzip.
    takes_gzip: bool,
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
            takes_gzip: false,
        })
    }

    fn call(
        &self,
        rest: &str,
        body: Option<&[u8]>,
        encoding: Option<&str>,
        hold: Duration,
    ) -> io::Result<Reply> {
        self.http.fetch(&Call {
            target: &format!("{}/{rest}", self.app),
            headers: &[
                ("Authorization", self.authorization.as_deref()),
                ("Content-Encoding", encoding),
            ],
            body,
            hold,
        })
    }

    fn post(&mut self, report: &[u8]) -> io::Result<Option<ReportAnswer>> {
        let rest = format!(
            "reports?{}",
            form(&[("instance", self.instance.as_deref())])
        );
        let reply = if self.takes_gzip {
            let mut packed = GzEncoder::new(Vec::new(), Compression::default());
            packed.write_all(report)?;
            self.call(&rest, Some(&packed.finish()?), Some("gzip"), Duration::ZERO)?
        } else {
            self.call(&rest, Some(report), None, Duration::ZERO)?
        };
        match reply.status {
            200 | 204 => {
                let answer = serde_json::from_slice::<ReportAnswer>(&reply.body).ok();
                self.takes_gzip = answer.as_ref().is_some_and(|it| it.stored.is_some());
                Ok(answer)
            }
            // A console of the first release has taken this one's place.
            422 if std::mem::take(&mut self.takes_gzip) => self.post(report),
            _ => Err(self.http.refusal(&reply, None)),
        }
    }
}

/// Yields the feed: the instance's document, and what follows when an override in it ends.
struct Console {
    replica: Replica,
    /// The last feed, as it came and as it was read. The console sends a feed only if its tag differs.
    feed: Option<(Vec<u8>, Feed)>,
    /// True if the last wait brought the feed, so that the next read need not ask again.
    is_fresh: bool,
}

impl Console {
    fn ask(&mut self, hold: Duration) -> io::Result<()> {
        let seen = self.feed.as_ref().map(|(_, feed)| feed);
        let stamp = seen.and_then(|it| it.stamp).map(|it| it.to_string());
        let query = form(&[
            ("instance", self.replica.instance.as_deref()),
            ("seen", seen.map(|it| it.tag.as_str())),
            ("stamp", stamp.as_deref()),
            ("wait", Some(&format!("{}ms", hold.as_millis()))),
        ]);
        let reply = self
            .replica
            .call(&format!("feed?{query}"), None, None, hold)?;
        match (reply.status, serde_json::from_slice::<Feed>(&reply.body)) {
            (204, _) if self.feed.is_some() => {}
            (200, Ok(feed)) => self.feed = Some((reply.body, feed)),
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
        Ok(self
            .feed
            .as_ref()
            .map(|(bytes, _)| bytes.clone())
            .unwrap_or_default())
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.ask(timeout.min(LONGEST_POLL))?;
        self.is_fresh = true;
        Ok(())
    }

    /// A replica whose database has lost changes can tell that only from the feed that it is shown.
    fn take_over(&mut self, previous: &Self) {
        self.feed.clone_from(&previous.feed);
    }
}

/// Takes the document out of a feed, and ends an override on time even if the console is down.
struct Documents {
    feeds: Box<dyn Source>,
    schedule: Schedule,
    /// The tag of the feed that `schedule` was taken from.
    tag: Option<String>,
}

/// What an instance runs as the values of its override end.
#[derive(Default)]
struct Schedule {
    base: String,
    /// From when each layer is in force. The last step has none.
    steps: VecDeque<(Instant, Option<String>)>,
}

impl Schedule {
    fn of(feed: &Feed) -> Option<Self> {
        let then = feed.then.as_ref()?;
        let ends = match &feed.layers[..] {
            [] => vec![then.in_seconds],
            layers => layers.iter().map(|it| it.in_seconds).collect(),
        };
        let step = |(index, seconds)| {
            let at = Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?)?;
            Some((
                at,
                feed.layers
                    .get(index + 1)
                    .map(|it: &OverrideLayer| it.text.clone()),
            ))
        };
        Some(Self {
            base: then.document.clone()?,
            steps: ends
                .into_iter()
                .enumerate()
                .map(step)
                .collect::<Option<_>>()?,
        })
    }

    fn text_with(&self, layer: Option<&str>) -> Vec<u8> {
        let text = layer.map_or_else(|| self.base.clone(), |it| join_layer(&self.base, it));
        text.into()
    }

    fn take_due(&mut self) -> Option<Vec<u8>> {
        let due = self.steps.partition_point(|(at, _)| *at <= Instant::now());
        let (_, layer) = self.steps.drain(..due).next_back()?;
        Some(self.text_with(layer.as_deref()))
    }
}

pub(in crate::source) fn follow(address: &Address) -> Result<Box<dyn Source>, String> {
    Ok(Box::new(Documents {
        feeds: connect::<Console>(address)?,
        schedule: Schedule::default(),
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
            Err(error) => return self.schedule.take_due().ok_or(error),
        };
        if self.tag.as_ref() != Some(&feed.tag) {
            self.schedule = Schedule::of(&feed).unwrap_or_default();
            self.tag = Some(feed.tag);
        }
        if let Some(layer) = feed.layers.first() {
            return Ok(self.schedule.text_with(Some(&layer.text)));
        }
        let document = feed.document.map(Vec::from);
        document.ok_or_else(|| absent("the console has no document for this application"))
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let next = self.schedule.steps.front().map(|(at, _)| *at);
        let left = next.map_or(timeout, |it| it.saturating_duration_since(Instant::now()));
        self.feeds.wait(timeout.min(left))
    }
}

/// Where an instance's reports go.
#[derive(Clone)]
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

    /// Returns true if a replica has stored the alerts. One that says no speaks for all.
    #[cfg(feature = "alerts")]
    pub(crate) fn hand_over(&self, alerts: &livepool_messages::alert::Handover) -> bool {
        let body = to_json(alerts);
        let mut replies = self.replicas.iter().filter_map(|replica| {
            let rest = format!(
                "alerts?{}",
                form(&[("instance", replica.instance.as_deref())])
            );
            replica
                .call(&rest, Some(body.as_bytes()), None, Duration::ZERO)
                .ok()
        });
        // A proxy's page of its own is no confirmation.
        (replies.find(|it| it.status < 500))
            .is_some_and(|it| it.status == 200 && it.json().is_object())
    }

    /// Returns the console's answer, or `None` if it took the report and gave none.
    pub(crate) fn send(&mut self, message: &Posted) -> io::Result<Option<ReportAnswer>> {
        let (body, mut outcome) = (to_json(message), Ok(None));
        for _ in 0..self.replicas.len() {
            outcome = self.replicas[0].post(body.as_bytes());
            if outcome.is_ok() {
                break;
            }
            self.replicas.rotate_left(1);
        }
        outcome
    }
}

/// Returns a name that no other registry has, in this process or another.
pub(in crate::source) fn new_instance_name() -> String {
    static REGISTRIES: AtomicUsize = AtomicUsize::new(1);
    let host = hostname::get().unwrap_or_default();
    let name = format!("{}-{}", host.to_string_lossy(), std::process::id());
    match REGISTRIES.fetch_add(1, Relaxed) {
        1 => name,
        nth => format!("{name}-{nth}"),
    }
}
