//! The connections, and the limits on them. Each connection carries one request.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use http_body_util::Full;
use hyper::Request;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use super::call::Service;
use super::reply::{Refusal, Reply};
use super::{body, routes, threads};
use crate::pool::Pool;

const MAX_CONNECTIONS: usize = 128;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Reads are refused while this many bytes of replies wait for their clients to take them.
const MAX_UNREAD_BYTES: usize = 32 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns a sender whose drop stops the server, and the server's thread.
pub(super) fn start(
    listener: std::net::TcpListener,
    service: Service,
) -> io::Result<(oneshot::Sender<()>, JoinHandle<()>)> {
    let ((stop, stopped), (report, started)) = (oneshot::channel(), mpsc::channel());
    // The runtime is made and dropped on the new thread, since the caller may be inside another.
    let run = move || match listen(listener, service) {
        Ok(runtime) => {
            let _ = report.send(Ok(()));
            let _ = runtime.block_on(stopped);
        }
        Err(error) => drop(report.send(Err(error))),
    };
    let thread = thread::Builder::new()
        .name("livepool-admin".into())
        .spawn(run)?;
    started.recv().map_err(io::Error::other)??;
    Ok((stop, thread))
}

fn listen(listener: std::net::TcpListener, service: Service) -> io::Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    runtime.spawn(accept(listener, Arc::new(service)));
    Ok(runtime)
}

async fn accept(listener: TcpListener, service: Arc<Service>) {
    let unread = Arc::new(Semaphore::new(MAX_UNREAD_BYTES));
    let changes = threads::for_changes();
    let mut open = VecDeque::<tokio::task::JoinHandle<_>>::new();
    loop {
        let accepted = listener.accept().await;
        open.retain(|it| !it.is_finished());
        // The oldest connection is closed, so that idle connections cannot lock an operator out.
        if open.len() == MAX_CONNECTIONS || accepted.is_err() {
            open.pop_front().iter().for_each(|it| it.abort());
        }
        match accepted {
            Ok((stream, peer)) => {
                let serving = serve(
                    stream,
                    peer.ip().to_canonical(),
                    Arc::clone(&service),
                    changes.clone(),
                    Arc::clone(&unread),
                );
                open.push_back(tokio::spawn(timeout(CONNECTION_TIMEOUT, serving)));
                // Without this yield, a burst of connections would push out those that have not run yet.
                tokio::task::yield_now().await;
            }
            // Most likely the process has no file descriptor left.
            Err(_) => sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn serve(
    mut stream: TcpStream,
    client: IpAddr,
    service: Arc<Service>,
    changes: Pool,
    unread: Arc<Semaphore>,
) {
    let (service, unread, mut claim) = (&service, &*unread, OnceLock::new());
    let (claimed, changes) = (&claim, &changes);
    let respond = service_fn(|request| async move {
        let reply = answer(request, client, service, changes, unread).await;
        let response = reply.unwrap_or_else(Reply::from).into_response();
        let bytes = response.body().len().min(unread.available_permits());
        let _ = claimed.set(unread.try_acquire_many(bytes as u32));
        Ok::<_, Infallible>(response.map(|body| Full::new(Bytes::from(body))))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(READ_TIMEOUT);
    http.max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true);
    let _ = http
        .serve_connection(TokioIo::new(&mut stream), respond)
        .await;
    claim.take();
    // To close with input unread would reset the connection, and could lose the reply.
    let _ = stream.shutdown().await;
    let _ = timeout(
        READ_TIMEOUT,
        tokio::io::copy(&mut stream, &mut tokio::io::sink()),
    )
    .await;
}

async fn answer(
    request: Request<Incoming>,
    client: IpAddr,
    service: &Arc<Service>,
    changes: &Pool,
    unread: &Semaphore,
) -> Result<Reply, Refusal> {
    let (head, body) = request.into_parts();
    let is_read = head.method.is_safe();
    let admitted = routes::admit(service, head, client.to_string())?;
    let late = |_| Refusal::new(408, "the body did not arrive in time");
    let body = timeout(READ_TIMEOUT, body::read(body))
        .await
        .map_err(late)??;
    // A change has a small reply, and must get through.
    if is_read && unread.available_permits() == 0 {
        return Err(Refusal::new(
            503,
            "other clients have yet to read their replies; try again",
        ));
    }
    if is_read {
        return admitted.answer(service, body);
    }
    let service = Arc::clone(service);
    match changes.submit(move || admitted.answer(&service, body)) {
        Ok(handle) => (handle.await).map_err(|error| Refusal::new(503, error.to_string()))?,
        // A process that has run out of threads must still be able to shrink its pools.
        Err(rejected) => rejected.into_task()(),
    }
}
