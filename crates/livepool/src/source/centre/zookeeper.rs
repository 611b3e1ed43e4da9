//! ZooKeeper, by one-shot watches: a persistent one can lose events during a reconnect.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use tokio::runtime::{self, Runtime};
use tokio::time::timeout;
use zookeeper_client::{Client, Error, OneshotWatcher, SessionState, TlsOptions};

use super::{Address, Protocol, absent, properties};
use crate::source::Access;

/// A server that has gone silent is noticed after two fifths of this.
const SESSION_TIMEOUT: Duration = Duration::from_secs(10);

type Watch = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(crate) struct ZooKeeper {
    endpoint: String,
    /// With a slash at its end, it stands for the node's children.
    path: String,
    login: Option<(String, String)>,
    tls: Option<TlsOptions>,
    timeout: Duration,
    session: Option<Session>,
}

struct Session {
    /// Set by the last read.
    watches: Vec<Watch>,
    client: Client,
    /// It runs only during a call, which is nearly always.
    runtime: Runtime,
}

enum Content {
    Absent,
    Whole(Vec<u8>),
    Children(Vec<(String, Vec<u8>)>),
}

impl ZooKeeper {
    fn connect(&self) -> io::Result<Session> {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let mut connector = Client::connector()
            .with_session_timeout(SESSION_TIMEOUT)
            .with_fail_eagerly();
        if let Some((user, password)) = &self.login {
            connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
        }
        if let Some(tls) = &self.tls {
            connector = connector.with_tls(tls.clone());
        }
        Ok(Session {
            watches: Vec::new(),
            client: self.run(&runtime, connector.connect(&self.endpoint))?,
            runtime,
        })
    }

    fn run<T>(&self, on: &Runtime, call: impl Future<Output = Result<T, Error>>) -> io::Result<T> {
        let answer = on.block_on(async { timeout(self.timeout, call).await });
        answer.unwrap_or(Err(Error::Timeout)).map_err(|error| {
            io::Error::other(match error {
                Error::NoAuth | Error::AuthFailed => format!("access is refused ({error})"),
                Error::Timeout => "the server did not answer in time".into(),
                Error::NoHosts | Error::ConnectionLoss => "cannot reach the server".into(),
                other => other.to_string(),
            })
        })
    }

    /// Keeps the session only if it works.
    fn read_in(&mut self, mut session: Session) -> io::Result<Content> {
        let (mut watchers, mut states) = (Vec::new(), session.client.state_watcher());
        let reading = read_and_watch(&session.client, &self.path, &mut watchers);
        let content = self.run(&session.runtime, reading)?;
        let watch = |it: OneshotWatcher| Box::pin(async { _ = it.changed().await }) as Watch;
        session.watches = watchers.into_iter().map(watch).collect();
        // A node's watch hears of a lost connection only when the session has expired.
        session
            .watches
            .push(Box::pin(async move { _ = states.changed().await }));
        self.session = Some(session);
        Ok(content)
    }
}

impl Protocol for ZooKeeper {
    fn new(host: &str, address: &Address) -> Result<Self, String> {
        let tls = address
            .access
            .tls
            .then(|| tls(&address.access))
            .transpose()?;
        let scheme = if tls.is_some() { "tcp+tls" } else { "tcp" };
        Ok(Self {
            endpoint: format!("{scheme}://{host}"),
            path: format!("/{}", address.path.trim_start_matches('/')),
            login: address.login()?,
            tls,
            timeout: address.request_timeout(),
            session: None,
        })
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        // A session that is lost is no failure, if a new one can be had.
        let is_connected = |it: &Session| it.client.state() == SessionState::SyncConnected;
        let session = self.session.take().filter(is_connected);
        let content = match session.map(|session| self.read_in(session)) {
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
        if let Some(Session {
            watches, runtime, ..
        }) = &mut self.session
        {
            let any = poll_fn(|context| {
                let has_fired = watches
                    .iter_mut()
                    .any(|it| it.as_mut().poll(context).is_ready());
                if has_fired {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            });
            let _ = runtime.block_on(async { timeout(longest, any).await });
        }
        Ok(())
    }
}

async fn read_and_watch(
    client: &Client,
    path: &str,
    watchers: &mut Vec<OneshotWatcher>,
) -> Result<Content, Error> {
    let folder = path.strip_suffix('/').filter(|it| !it.is_empty());
    loop {
        let read = match folder {
            Some(folder) => children(client, folder, watchers).await,
            None => client
                .get_and_watch_data(path)
                .await
                .map(|(bytes, _, watcher)| {
                    watchers.push(watcher);
                    Content::Whole(bytes)
                }),
        };
        if !matches!(read, Err(Error::NoNode)) {
            return read;
        }
        // Only this call can watch a node that is absent. If it has just come, read again.
        watchers.clear();
        if let (None, watcher) = client.check_and_watch_stat(folder.unwrap_or(path)).await? {
            watchers.push(watcher);
            return Ok(Content::Absent);
        }
    }
}

async fn children(
    client: &Client,
    folder: &str,
    watchers: &mut Vec<OneshotWatcher>,
) -> Result<Content, Error> {
    let (names, watcher) = client.list_and_watch_children(folder).await?;
    watchers.push(watcher);
    // A request is sent when it is made, so these overlap.
    let paths = Vec::from_iter(names.iter().map(|name| format!("{folder}/{name}")));
    let requests = Vec::from_iter(paths.iter().map(|path| client.get_and_watch_data(path)));
    let mut children = Vec::new();
    for (name, request) in names.into_iter().zip(requests) {
        let (bytes, _, watcher) = request.await?;
        watchers.push(watcher);
        children.push((name, bytes));
    }
    Ok(Content::Children(children))
}

fn tls(access: &Access) -> Result<TlsOptions, String> {
    let roots = access.roots.as_ref();
    let roots = roots.ok_or("TLS to ZooKeeper needs root certificates; give ?ca=FILE")?;
    // The client uses the process's provider, and would panic if the build has two and none is set.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let text = |pem| String::from_utf8_lossy(pem);
    let mut options = (TlsOptions::new().with_pem_ca(&text(roots)))
        .map_err(|_| "the root certificates are not certificates in PEM")?;
    if let Some((chain, key)) = &access.identity {
        options = (options.with_pem_identity(&text(chain), &text(key)))
            .map_err(|_| "the client's certificate and key are not a pair in PEM")?;
    }
    Ok(options)
}
