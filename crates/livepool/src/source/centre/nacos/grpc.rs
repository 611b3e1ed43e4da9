//! Nacos's pushes over gRPC. A push only means "read again", so no document comes this way.
//!
//! Nacos knows a client by its connection, so the calls and the stream of pushes share one, which a
//! gRPC library's pool would not promise.

use std::io;
use std::time::{Duration, Instant};

use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use prost::bytes::{Bytes, BytesMut};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc;
use tokio::time::{error::Elapsed, sleep, timeout};

use super::super::Address;
use super::super::tls::Tls;
use super::Key;
use super::envelope::{Headers, Result, frame, take_message};
use crate::events;
use crate::source::{Backoff, Interrupt};

/// The server's gRPC port is this much above its HTTP port.
const PORT_OFFSET: u16 = 1000;
/// The server drops a client that is silent for 20 seconds, and this also shows a server that has frozen.
const CHECK_EVERY: Duration = Duration::from_secs(5);
const ANSWER_WITHIN: Duration = Duration::from_secs(3);
const RETRYING: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
/// The server gives this code until it has registered the stream.
const NOT_SET_UP: u64 = 301;

pub(super) struct Listen<'a> {
    pub(super) key: &'a Key,
    pub(super) md5: &'a str,
    pub(super) credentials: Headers,
}

pub(super) struct Pushes {
    host: String,
    tls: Option<Tls>,
    /// The runtime runs on the source's own thread, and only while that waits.
    open: Option<(Connection, Runtime)>,
    retrying: Backoff,
    next_try: Instant,
    is_failing: bool,
    /// The checksum that the server last called stale.
    stale: Option<String>,
}

impl Pushes {
    pub(super) fn new(host: &str, address: &Address) -> std::result::Result<Self, String> {
        let (name, port) = host.rsplit_once(':').unwrap_or_default();
        let port: u16 = match address.parameter("grpc") {
            Some(given) => given.parse().map_err(|_| "\"grpc\" must be a port")?,
            None => port
                .parse()
                .map_or(0, |it: u16| it.saturating_add(PORT_OFFSET)),
        };
        let access = &address.access;
        Ok(Self {
            host: format!("{name}:{port}"),
            tls: (access.tls.then(|| Tls::new(host, access, &["h2"]))).transpose()?,
            open: None,
            retrying: Backoff::new(RETRYING),
            next_try: Instant::now(),
            is_failing: false,
            stale: None,
        })
    }

    /// After a failure, the document is polled for this long.
    pub(super) fn time_to_next_try(&self) -> Duration {
        self.next_try.saturating_duration_since(Instant::now())
    }

    /// Returns once the document may have changed, or after about `longest`. Returns `None` if it
    /// still cannot listen. A first failure is returned, so that a read shows whether the whole server is down.
    pub(super) fn wait(
        &mut self,
        listen: Listen<'_>,
        longest: Duration,
        poll: Duration,
        interrupt: &Interrupt,
    ) -> Option<io::Result<()>> {
        let (md5, mut has_listened) = (listen.md5, false);
        let attempt = || -> Result<()> {
            let (mut connection, runtime) = self.open.take().map_or_else(|| self.connect(), Ok)?;
            runtime.block_on(async {
                let is_stale = timeout(ANSWER_WITHIN, connection.listen(listen)).await??;
                has_listened = true;
                let was_stale = std::mem::replace(&mut self.stale, is_stale.then(|| md5.into()));
                match is_stale {
                    false => connection.await_push(longest, interrupt).await,
                    // To read again did not help, as when HTTP and gRPC disagree on who gets a beta release.
                    true if was_stale == self.stale => connection.await_push(poll, interrupt).await,
                    true => Ok(()),
                }
            })?;
            self.open = Some((connection, runtime));
            Ok(())
        };
        let outcome = attempt();
        let was_failing = std::mem::replace(&mut self.is_failing, !has_listened);
        let Err(error) = outcome else {
            self.retrying.reset();
            return Some(Ok(()));
        };
        self.next_try = Instant::now() + self.retrying.next();
        // A port that never answers may be behind a firewall, which says nothing of the host.
        let kind = if has_listened && error.is::<Elapsed>() {
            io::ErrorKind::TimedOut
        } else {
            io::ErrorKind::Other
        };
        let error = io::Error::new(kind, format!("{}: {error}", self.host));
        if !has_listened && !was_failing {
            events::pushes_failed(&error);
        }
        (has_listened || !was_failing).then_some(Err(error))
    }

    fn connect(&self) -> Result<(Connection, Runtime)> {
        // The name is resolved here, since a runtime would start a thread for that.
        let addresses = Vec::from_iter(std::net::ToSocketAddrs::to_socket_addrs(&self.host)?);
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let open = async {
            let socket = TcpStream::connect(&addresses[..]).await?;
            socket.set_nodelay(true)?;
            let ip = socket.local_addr()?.ip().to_string();
            let Some(Tls { config, name }) = &self.tls else {
                return Connection::open(socket, format!("http://{}", self.host), ip).await;
            };
            let secured =
                tokio_rustls::TlsConnector::from(config.clone()).connect(name.clone(), socket);
            Connection::open(secured.await?, format!("https://{}", self.host), ip).await
        };
        let connection = runtime.block_on(async { timeout(ANSWER_WITHIN, open).await })??;
        Ok((connection, runtime))
    }
}

struct Connection {
    calls: SendRequest<Bytes>,
    origin: String,
    /// The server goes by this address to say who gets a beta release.
    ip: String,
    /// It has a message after a push, and is closed when the stream has ended.
    pushed: mpsc::Receiver<()>,
}

impl Connection {
    async fn open(
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        origin: String,
        ip: String,
    ) -> Result<Self> {
        let (calls, driver) = h2::client::handshake(socket).await?;
        tokio::spawn(driver);
        let (push, pushed) = mpsc::channel(1);
        let connection = Self {
            calls,
            origin,
            ip: ip.clone(),
            pushed,
        };
        connection
            .call("ServerCheckRequest", &json!({}), Vec::new())
            .await?;
        let (incoming, mut outgoing) = connection.begin("BiRequestStream/requestBiStream").await?;
        let setup = json!({"clientVersion": crate::http::USER_AGENT, "labels": {"source": "sdk", "module": "config"}});
        outgoing.send_data(
            frame("ConnectionSetupRequest", &setup, Vec::new(), &ip),
            false,
        )?;
        tokio::spawn(answer_pushes(incoming, outgoing, push, ip));
        Ok(connection)
    }

    async fn begin(&self, method: &str) -> Result<(ResponseFuture, SendStream<Bytes>)> {
        let request = http::Request::post(format!("{}/{method}", self.origin))
            .header("content-type", "application/grpc")
            .header("te", "trailers");
        Ok((self.calls.clone().ready().await?).send_request(request.body(())?, false)?)
    }

    async fn call(&self, kind: &str, body: &Value, headers: Headers) -> Result<Value> {
        loop {
            let (incoming, mut outgoing) = self.begin("Request/request").await?;
            outgoing.send_data(frame(kind, body, headers.clone(), &self.ip), true)?;
            let mut frames = Frames::of(incoming).await?;
            let (_, answer) = frames.next().await?;
            // To drop a stream before its end would reset it, which a server takes for abuse if it happens often.
            frames.stream.trailers().await?;
            match (
                answer["resultCode"].as_u64(),
                answer["errorCode"].as_u64().unwrap_or(0),
            ) {
                (Some(200), _) => return Ok(answer),
                (_, NOT_SET_UP) => sleep(Duration::from_millis(50)).await,
                (_, code) => {
                    return Err(format!("the server refused {kind} with code {code}").into());
                }
            }
        }
    }

    /// Asks for pushes, and returns true if the document has changed already.
    async fn listen(
        &mut self,
        Listen {
            key,
            md5,
            credentials,
        }: Listen<'_>,
    ) -> Result<bool> {
        // The checksum covers whatever was pushed before.
        let _ = self.pushed.try_recv();
        let tenant = key.namespace.as_deref().unwrap_or_default();
        let watched =
            json!({"dataId": key.data_id, "group": key.group, "tenant": tenant, "md5": md5});
        let body = json!({"listen": true, "configListenContexts": [watched]});
        let answer = self
            .call("ConfigBatchListenRequest", &body, credentials)
            .await?;
        Ok(!answer["changedConfigs"][0].is_null())
    }

    async fn await_push(&mut self, longest: Duration, interrupt: &Interrupt) -> Result<()> {
        let (began, mut checked) = (Instant::now(), Instant::now());
        while began.elapsed() < longest && !interrupt.is_raised() {
            if let Ok(push) = timeout(Duration::from_secs(1), self.pushed.recv()).await {
                return Ok(push.ok_or("the server has ended the stream")?);
            }
            if checked.elapsed() >= CHECK_EVERY {
                timeout(
                    ANSWER_WITHIN,
                    self.call("HealthCheckRequest", &json!({}), Vec::new()),
                )
                .await??;
                checked = Instant::now();
            }
        }
        Ok(())
    }
}

/// Confirms each of the server's requests, since it drops a client that does not.
async fn answer_pushes(
    incoming: ResponseFuture,
    mut outgoing: SendStream<Bytes>,
    push: mpsc::Sender<()>,
    ip: String,
) -> Result<()> {
    let mut frames = Frames::of(incoming).await?;
    loop {
        let (kind, request) = frames.next().await?;
        let answer = json!({"resultCode": 200, "requestId": request["requestId"]});
        outgoing.send_data(
            frame(
                &kind.replace("Request", "Response"),
                &answer,
                Vec::new(),
                &ip,
            ),
            false,
        )?;
        match &*kind {
            "ConfigChangeNotifyRequest" => drop(push.try_send(())),
            "ConnectResetRequest" => return Ok(()),
            _ => {}
        }
    }
}

struct Frames {
    stream: RecvStream,
    received: BytesMut,
}

impl Frames {
    async fn of(response: ResponseFuture) -> Result<Self> {
        let (stream, received) = (response.await?.into_body(), BytesMut::new());
        Ok(Self { stream, received })
    }

    /// Returns the next message's kind and body.
    async fn next(&mut self) -> Result<(String, Value)> {
        loop {
            if let Some(message) = take_message(&mut self.received)? {
                return Ok(message);
            }
            let more = self
                .stream
                .data()
                .await
                .ok_or("the server sent no answer")??;
            self.stream.flow_control().release_capacity(more.len())?;
            self.received.extend_from_slice(&more);
        }
    }
}
