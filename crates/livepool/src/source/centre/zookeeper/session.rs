//! The few requests of ZooKeeper's protocol that a reader needs. Each read sets a watch.
//!
//! `zookeeper-client` cannot serve here. Its TLS turns on rustls's `aws-lc-rs` feature and installs
//! a provider for the whole process, and it takes no TLS configuration or stream from outside.
//!
//! Numbers are big-endian, and bytes and lists follow their 32-bit length, which is -1 for none.
//! A session lasts as long as its connection, so no watch ever has to be restored.

use std::io;
use std::time::{Duration, Instant};

use super::super::refused;
use super::super::tls::Tls;
use super::link::{Link, malformed};
use crate::source::Interrupt;

/// The session timeout to ask for. A silent server is noticed after two fifths of what it grants.
const SESSION_MILLIS: i32 = 10_000;
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);
/// A server stops reading from a client that has too many requests open.
const MOST_OPEN_REQUESTS: usize = 64;

const EXISTS: i32 = 3;
const GET_DATA: i32 = 4;
const GET_CHILDREN: i32 = 8;
const PING: i32 = 11;
const AUTH: i32 = 100;
const CLOSE_SESSION: i32 = -11;

// The protocol reserves these values of a request's number, which it calls the xid.
const EVENT_XID: i32 = -1;
const PING_XID: i32 = -2;
const AUTH_XID: i32 = -4;

const NO_NODE: i32 = -101;
const NO_AUTH: i32 = -102;
const AUTH_FAILED: i32 = -115;
const SASL_REQUIRED: i32 = -124;

pub(super) struct Session {
    link: Link,
    /// The pause between pings, and the time that the answer to one may take.
    heartbeat: Duration,
    last_xid: i32,
    has_watch_fired: bool,
}

impl Session {
    /// Connects and opens a session.
    pub(super) fn open(host: &str, tls: Option<&Tls>, deadline: Instant) -> io::Result<Self> {
        let mut link = Link::connect(host, tls, deadline)?;
        let (version, last_zxid, session_id, is_read_only) = (0i32, 0i64, 0i64, 0u8);
        link.send(&[
            &version.to_be_bytes(),
            &last_zxid.to_be_bytes(),
            &SESSION_MILLIS.to_be_bytes(),
            &session_id.to_be_bytes(),
            &with_length(&[0; 16]),
            &[is_read_only],
        ])?;
        let mut reply = Fields::new(link.receive()?);
        let (0, granted @ 1..) = (reply.int()?, reply.int()?) else {
            return Err(malformed());
        };
        let timeout = Duration::from_millis(granted.unsigned_abs().into());
        Ok(Self {
            link,
            heartbeat: (timeout / 5).max(SHORTEST_HEARTBEAT),
            last_xid: 0,
            has_watch_fired: false,
        })
    }

    pub(super) fn log_in(&mut self, user: &str, password: &str) -> io::Result<()> {
        let (kind, scheme) = (0i32.to_be_bytes(), with_length(b"digest"));
        let login = with_length(format!("{user}:{password}").as_bytes());
        self.send(AUTH_XID, AUTH, &[&kind[..], &scheme, &login].concat())?;
        self.reply(AUTH_XID).map(drop)
    }

    /// Sets the deadline of the requests that follow, which see every change announced so far.
    pub(super) fn begin_reading(&mut self, deadline: Instant) {
        self.link.set_deadline(deadline);
        self.has_watch_fired = false;
    }

    pub(super) fn exists(&mut self, path: &str) -> io::Result<bool> {
        let xid = self.ask(EXISTS, path)?;
        Ok(self.reply(xid)?.is_some())
    }

    /// Returns the names of a node's children, or `None` if the node is absent.
    pub(super) fn children(&mut self, path: &str) -> io::Result<Option<Vec<String>>> {
        let xid = self.ask(GET_CHILDREN, path)?;
        let names = |mut reply: Fields| (0..reply.int()?).map(|_| reply.text()).collect();
        self.reply(xid)?.map(names).transpose()
    }

    /// Returns the content of each node, or `None` for one that is absent. The requests are pipelined.
    pub(super) fn data(&mut self, paths: &[impl AsRef<str>]) -> io::Result<Vec<Option<Vec<u8>>>> {
        let mut contents = Vec::new();
        for batch in paths.chunks(MOST_OPEN_REQUESTS) {
            let xids = batch.iter().map(|path| self.ask(GET_DATA, path.as_ref()));
            for xid in xids.collect::<io::Result<Vec<_>>>()? {
                contents.push(self.reply(xid)?.map(|mut it| it.bytes()).transpose()?);
            }
        }
        Ok(contents)
    }

    /// Keeps the session alive until a watch has fired, or for about `longest`.
    pub(super) fn wait(&mut self, longest: Duration, interrupt: &Interrupt) -> io::Result<()> {
        let end = Instant::now() + longest;
        while !self.has_watch_fired && Instant::now() < end && !interrupt.is_raised() {
            self.link
                .set_deadline(end.min(Instant::now() + self.heartbeat));
            match self.link.receive() {
                // The only frame that comes without a request is a watch's event.
                Ok(_) => self.has_watch_fired = true,
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                    self.link.set_deadline(Instant::now() + self.heartbeat);
                    self.send(PING_XID, PING, &[])?;
                    self.reply(PING_XID)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends a request that sets a watch, and returns its xid.
    fn ask(&mut self, operation: i32, path: &str) -> io::Result<i32> {
        self.last_xid = self.last_xid.checked_add(1).unwrap_or(1);
        let mut body = with_length(path.as_bytes());
        let sets_watch = true;
        body.push(sets_watch.into());
        self.send(self.last_xid, operation, &body)?;
        Ok(self.last_xid)
    }

    fn send(&mut self, xid: i32, operation: i32, body: &[u8]) -> io::Result<()> {
        (self.link).send(&[&xid.to_be_bytes(), &operation.to_be_bytes(), body])
    }

    /// Reads the next reply, since they come in the order of their requests. `None` means an absent node.
    fn reply(&mut self, expected_xid: i32) -> io::Result<Option<Fields>> {
        loop {
            let mut reply = Fields::new(self.link.receive()?);
            let (xid, _zxid, code) = (reply.int()?, reply.take(8).map(drop)?, reply.int()?);
            if xid == EVENT_XID {
                self.has_watch_fired = true;
                continue;
            }
            let cause = match code {
                0 | NO_NODE if xid != expected_xid => return Err(malformed()),
                0 => return Ok(Some(reply)),
                NO_NODE => return Ok(None),
                NO_AUTH => "not authorized",
                AUTH_FAILED => "authentication failed",
                SASL_REQUIRED => "the server requires SASL",
                other => {
                    return Err(io::Error::other(format!(
                        "the server answered with error {other}"
                    )));
                }
            };
            return Err(refused(format!("access is refused ({cause})")));
        }
    }
}

impl Drop for Session {
    /// Closes the session, which would otherwise linger on the server until it expired.
    fn drop(&mut self) {
        self.link.set_deadline(Instant::now() + SHORTEST_HEARTBEAT);
        let _ = self.send(0, CLOSE_SESSION, &[]);
    }
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// A reply, read from front to back.
struct Fields {
    frame: Vec<u8>,
    position: usize,
}

impl Fields {
    fn new(frame: Vec<u8>) -> Self {
        Self { frame, position: 0 }
    }

    fn take(&mut self, count: usize) -> io::Result<&[u8]> {
        let taken = (self.frame[self.position..].get(..count)).ok_or_else(malformed)?;
        self.position += count;
        Ok(taken)
    }

    fn int(&mut self) -> io::Result<i32> {
        let bytes = self.take(4)?.try_into().map_err(|_| malformed())?;
        Ok(i32::from_be_bytes(bytes))
    }

    fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let length = usize::try_from(self.int()?).unwrap_or(0);
        self.take(length).map(Vec::from)
    }

    fn text(&mut self) -> io::Result<String> {
        String::from_utf8(self.bytes()?).map_err(|_| malformed())
    }
}
