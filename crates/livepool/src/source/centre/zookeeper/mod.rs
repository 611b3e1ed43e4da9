//! ZooKeeper, by one-shot watches that each read sets again.

mod link;
mod session;

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use session::Session;

use super::tls::Tls;
use super::{Address, Protocol, absent, properties};
use crate::source::Interrupt;

pub(crate) struct ZooKeeper {
    host: String,
    /// A path that ends with a slash stands for the node's children.
    path: String,
    login: Option<(String, String)>,
    tls: Option<Tls>,
    timeout: Duration,
    session: Option<Session>,
    interrupt: Interrupt,
}

enum Content {
    Absent,
    Whole(Vec<u8>),
    Children(Vec<(String, Vec<u8>)>),
}

/// How long the first try at a session may take. Each later one may take twice as long as the last.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);

impl ZooKeeper {
    /// A server that is starting can accept a connection and never answer it, so silence is retried.
    fn connect(&self) -> io::Result<Session> {
        let deadline = Instant::now() + self.timeout;
        let mut patience = FIRST_PATIENCE;
        let mut session = loop {
            let end = deadline.min(Instant::now() + patience);
            match Session::open(&self.host, self.tls.as_ref(), end) {
                Err(error) if error.kind() == io::ErrorKind::TimedOut && end < deadline => {
                    patience *= 2;
                }
                opened => break opened?,
            }
        };
        session.begin_reading(deadline);
        if let Some((user, password)) = &self.login {
            session.log_in(user, password)?;
        }
        Ok(session)
    }

    /// Reads in a session, and keeps the session only if the read succeeds.
    fn read_in(&mut self, mut session: Session) -> io::Result<Content> {
        session.begin_reading(Instant::now() + self.timeout);
        let content = read_and_watch(&mut session, &self.path)?;
        self.session = Some(session);
        Ok(content)
    }
}

impl Protocol for ZooKeeper {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let access = &address.access;
        if access.tls && access.roots.is_none() {
            return Err("TLS to ZooKeeper needs root certificates; give ?ca=FILE".into());
        }
        Ok(Self {
            tls: access
                .tls
                .then(|| Tls::new(host, access, &[]))
                .transpose()?,
            host: host.into(),
            path: format!("/{}", address.path.trim_start_matches('/')),
            login: address.login()?,
            timeout: address.request_timeout(),
            session: None,
            interrupt: address.interrupt.clone(),
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        // A lost session is no failure if a new one can be opened.
        let content = match self.session.take().map(|session| self.read_in(session)) {
            Some(Ok(content)) => content,
            _ => self.read_in(self.connect()?)?,
        };
        match content {
            Content::Absent => Err(absent("there is no such node")),
            Content::Whole(bytes) => Ok(bytes),
            Content::Children(children) => {
                let mut entries = BTreeMap::new();
                for (name, bytes) in children {
                    let value = properties::text(bytes, &name)?;
                    entries.insert(name, value);
                }
                Ok(properties::render(&entries))
            }
        }
    }

    fn wait(&mut self, longest: Duration) -> io::Result<()> {
        // A failed session is dropped. The next read opens a new one, and reports it if that fails.
        if let Some(mut session) = self.session.take() {
            session.wait(longest, &self.interrupt)?;
            self.session = Some(session);
        }
        Ok(())
    }
}

fn read_and_watch(session: &mut Session, path: &str) -> io::Result<Content> {
    let folder = path.strip_suffix('/').filter(|it| !it.is_empty());
    loop {
        let content = match folder {
            Some(folder) => children(session, folder)?,
            None => session.data(&[path])?.remove(0).map(Content::Whole),
        };
        if let Some(content) = content {
            return Ok(content);
        }
        // Only `exists` can watch an absent node. If the node has just been created, it is read again.
        if !session.exists(folder.unwrap_or(path))? {
            return Ok(Content::Absent);
        }
    }
}

/// Reads a folder's children. Returns `None` if the folder is absent, or loses a child meanwhile.
fn children(session: &mut Session, folder: &str) -> io::Result<Option<Content>> {
    let Some(names) = session.children(folder)? else {
        return Ok(None);
    };
    let paths = Vec::from_iter(names.iter().map(|name| format!("{folder}/{name}")));
    let values: Option<Vec<_>> = session.data(&paths)?.into_iter().collect();
    Ok(values.map(|it| Content::Children(names.into_iter().zip(it).collect())))
}
