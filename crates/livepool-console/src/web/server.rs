//! The connections, and the limits on them, which `axum::serve` has no way to set.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::extract::Client;
use super::proxy;
use crate::console::Console;

/// This limit also ends a connection that has been idle for this long.
const TIME_FOR_HEADERS: Duration = Duration::from_secs(20);
const MOST_HEADER_BYTES: usize = 64 << 10;
/// A connection is closed at this age, so that a client that never reads its reply cannot stay for good.
const LIFETIME: Duration = Duration::from_secs(600);
const TIME_TO_FINISH: Duration = Duration::from_secs(90);
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);
/// A client notices that an idle connection has closed only when it next needs it.
const TIME_TO_CLOSE_IN_DRAIN: Duration = Duration::from_millis(250);
const TIME_TO_DRAIN: Duration = Duration::from_secs(20);

/// Raises the limit on open files, which is usually 1,024. Each instance keeps two connections open.
pub fn allow_many_connections() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Listens from now on, and returns a future that ends at the first signal to stop.
pub fn signal_to_stop() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

pub struct Server {
    pub console: Arc<Console>,
    pub router: Router,
    pub tls: Option<watch::Receiver<TlsAcceptor>>,
    pub trusted_proxies: Vec<IpNet>,
}

impl Server {
    /// Serves until `stop` ends, and then drains: it accepts nothing more, and answers what it has accepted.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let (server, mut stop, mut open) = (Arc::new(self), pin!(stop), JoinSet::new());
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, peer)) => drop(open.spawn(Arc::clone(&server).serve(stream, peer.ip()))),
                    // Most likely the process has no file descriptor left.
                    Err(error) => {
                        tracing::error!(cause = error.to_string(), "cannot accept a connection");
                        sleep(Duration::from_millis(500)).await;
                    }
                },
                Some(_) = open.join_next() => {}
                () = &mut stop => break,
            }
            server.console.metrics.connections.set(open.len() as i64);
        }
        drop(listener);
        tracing::info!(connections = open.len(), "draining");
        server.console.is_draining.send_replace(true);
        let _ = timeout(TIME_TO_DRAIN, async {
            while open.join_next().await.is_some() {}
        })
        .await;
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, peer: IpAddr) {
        let _ = stream.set_nodelay(true);
        // The boxes keep a connection without TLS from having room for it.
        let Some(tls) = self.tls.as_ref().map(|it| it.borrow().clone()) else {
            return self.converse(Box::new(stream), peer).await;
        };
        let handshake = Box::pin(async { Some(Box::new(tls.accept(stream).await.ok()?)) });
        if let Ok(Some(stream)) = timeout(TIME_FOR_HEADERS, handshake).await {
            self.converse(stream, peer).await;
        }
    }

    async fn converse(&self, mut stream: Box<impl AsyncRead + AsyncWrite + Unpin>, peer: IpAddr) {
        let router = TowerToHyperService::new(self.router.clone());
        let respond = service_fn(|mut request: Request<Incoming>| {
            let client = proxy::client(peer, request.headers(), &self.trusted_proxies);
            request.extensions_mut().insert(Client(client));
            router.call(request)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(TIME_FOR_HEADERS)
            .max_buf_size(MOST_HEADER_BYTES);
        let mut connection = Box::pin(http.serve_connection(TokioIo::new(&mut stream), respond));
        let is_open = tokio::select! {
            // A request that has arrived is read before the connection is taken for idle.
            biased;
            _ = &mut connection => false,
            () = sleep(LIFETIME) => true,
            () = self.console.drain_begun() => true,
        };
        if is_open {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(TIME_TO_FINISH, &mut connection).await;
        }
        drop(connection);
        // To close with input unread would reset the connection, and could lose the reply.
        let close = async {
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        let is_draining = *self.console.is_draining.borrow();
        let _ = timeout(
            if is_draining {
                TIME_TO_CLOSE_IN_DRAIN
            } else {
                TIME_TO_CLOSE
            },
            close,
        )
        .await;
    }
}
