//! The connections, and the limits on them, which `axum::serve` has no way to set.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::output::log;

/// This limit also ends a connection that has been idle for this long.
const TIME_FOR_HEADERS: Duration = Duration::from_secs(20);
const MOST_HEADER_BYTES: usize = 64 << 10;
/// A connection is closed at this age, so that a client that never reads its reply cannot stay for good.
const LIFETIME: Duration = Duration::from_secs(600);
const TIME_TO_FINISH: Duration = Duration::from_secs(90);
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);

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

pub async fn signal_to_stop() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => interrupted,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

pub async fn accept(listener: TcpListener, router: Router) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                tokio::spawn(serve(stream, peer, router.clone()));
            }
            // Most likely the process has no file descriptor left.
            Err(error) => {
                log(format_args!("cannot accept a connection: {error}"));
                sleep(Duration::from_millis(500)).await;
            }
        }
    }
}

async fn serve(mut stream: TcpStream, peer: SocketAddr, router: Router) {
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let respond = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(TIME_FOR_HEADERS)
        .max_buf_size(MOST_HEADER_BYTES);
    let mut connection = Box::pin(http.serve_connection(TokioIo::new(&mut stream), respond));
    if timeout(LIFETIME, &mut connection).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(TIME_TO_FINISH, &mut connection).await;
    }
    drop(connection);
    // To close with input unread would reset the connection, and could lose the reply.
    let _ = stream.shutdown().await;
    let mut nowhere = tokio::io::sink();
    let _ = timeout(TIME_TO_CLOSE, tokio::io::copy(&mut stream, &mut nowhere)).await;
}
