//! HTTP on one connection, with the limits that `axum::serve` has no way to set.
//!
//! An instance's connection for reports is nearly always idle, and hyper keeps 40 KiB of buffers for
//! it. So after a report the connection is *parked*: hyper lets go of it until its next byte comes.

use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use futures_util::TryFutureExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ipnet::IpNet;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use super::extract::Client;
use super::proxy;
use super::reply::AnswersReport;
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
/// After a change, every instance reports at once. Beyond this many, reports wait unread in the
/// kernel, where they hold up no page.
const REPORTS_AT_ONCE: usize = 400;
const TIME_FOR_TURN: Duration = Duration::from_secs(10);
const REPORT_BEGINS: &[u8] = b"POST";

/// What all connections share.
pub struct Connections {
    pub console: Arc<Console>,
    router: TowerToHyperService<Router>,
    trusted_proxies: Vec<IpNet>,
    turns: Semaphore,
}

impl Connections {
    pub fn new(console: Arc<Console>, router: Router, trusted_proxies: Vec<IpNet>) -> Self {
        Self {
            console,
            router: TowerToHyperService::new(router),
            trusted_proxies,
            turns: Semaphore::new(REPORTS_AT_ONCE),
        }
    }

    pub async fn serve(&self, stream: impl AsyncRead + AsyncWrite, peer: IpAddr) {
        let (mut reader, mut writer) = io::split(stream);
        let mut end = pin!(async {
            tokio::select! {
                () = sleep(LIFETIME) => {}
                () = self.console.drain_begun() => {}
            }
        });
        let (mut unread, mut turn) = (Vec::new(), None);
        loop {
            let mut first = &unread[..];
            let stream = io::join((&mut first).chain(&mut reader), &mut writer);
            let Some(left) = Box::pin(self.converse(stream, peer, turn, end.as_mut())).await else {
                break;
            };
            unread = [&left, first].concat();
            if unread.is_empty() {
                unread.reserve(REPORT_BEGINS.len());
                tokio::select! {
                    biased;
                    read = timeout(TIME_FOR_HEADERS, reader.read_buf(&mut unread)) => {
                        if !matches!(read, Ok(Ok(1..))) {
                            break;
                        }
                    }
                    () = &mut end => break,
                }
            }
            // A proxy may send a poll or a page over the same connection, and those need no turn.
            turn = match unread.starts_with(REPORT_BEGINS) {
                true => timeout(TIME_FOR_TURN, self.turns.acquire())
                    .await
                    .ok()
                    .and_then(Result::ok),
                false => None,
            };
        }
        // To close with input unread would reset the connection, and could lose the reply.
        let close = async {
            writer.shutdown().await?;
            io::copy(&mut reader, &mut io::sink()).await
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

    /// Answers requests until the connection ends, or can be parked. In that case, it returns the
    /// bytes of the next request that hyper has already read.
    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: IpAddr,
        turn: Option<SemaphorePermit<'_>>,
        end: impl Future<Output = ()>,
    ) -> Option<Vec<u8>> {
        let (turn, can_park) = (Mutex::new(turn), &AtomicBool::new(false));
        let respond = service_fn(|mut request: Request<Incoming>| {
            can_park.store(false, Relaxed);
            let turn = turn.lock().expect("nothing panics under the lock").take();
            let client = proxy::client(peer, request.headers(), &self.trusted_proxies);
            request.extensions_mut().insert(Client(client));
            Box::pin(self.router.call(request).inspect_ok(move |reply| {
                drop(turn);
                // A report that was answered has been read to its end, so what follows is a new request.
                can_park.store(reply.extensions().get::<AnswersReport>().is_some(), Relaxed);
            }))
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(TIME_FOR_HEADERS)
            .max_buf_size(MOST_HEADER_BYTES);
        let mut connection = http.serve_connection(TokioIo::new(stream), respond);
        let until_idle = poll_fn(|cx| match connection.poll_without_shutdown(cx) {
            Poll::Pending if can_park.load(Relaxed) => Poll::Ready(true),
            open_or_closed => open_or_closed.map(|_| false),
        });
        let is_parking = tokio::select! {
            // A request that has arrived is read before the connection is taken for idle.
            biased;
            is_idle = until_idle => is_idle.then_some(true)?,
            () = end => false,
        };
        Pin::new(&mut connection).graceful_shutdown();
        if !is_parking {
            // Only this way of ending waits until a large reply has been written.
            let _ = timeout(TIME_TO_FINISH, connection).await;
            return None;
        }
        let finished = timeout(
            TIME_TO_FINISH,
            poll_fn(|cx| connection.poll_without_shutdown(cx)),
        )
        .await;
        matches!(finished, Ok(Ok(()))).then(|| connection.into_parts().read_buf.to_vec())
    }
}
