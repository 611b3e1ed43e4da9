//! Accepting connections, with or without TLS, until the console is told to stop.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::connection::Connections;

const TIME_FOR_HANDSHAKE: Duration = Duration::from_secs(20);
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
    pub connections: Connections,
    pub tls: Option<watch::Receiver<TlsAcceptor>>,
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
            server
                .connections
                .console
                .metrics
                .connections
                .set(open.len() as i64);
        }
        drop(listener);
        tracing::info!(connections = open.len(), "draining");
        server.connections.console.is_draining.send_replace(true);
        let _ = timeout(TIME_TO_DRAIN, async {
            while open.join_next().await.is_some() {}
        })
        .await;
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, peer: IpAddr) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = self.tls.as_ref().map(|it| it.borrow().clone()) else {
            return self.connections.serve(stream, peer).await;
        };
        // The box keeps a connection without TLS from having room for this.
        Box::pin(async {
            if let Ok(Ok(stream)) = timeout(TIME_FOR_HANDSHAKE, tls.accept(stream)).await {
                self.connections.serve(stream, peer).await;
            }
        })
        .await;
    }
}
