//! A client that is cheap enough for thousands to share two cores with the console.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

pub static FAILURES: AtomicUsize = AtomicUsize::new(0);

/// It keeps one connection of its own.
pub struct Caller {
    address: SocketAddr,
    token: String,
    stream: Option<TcpStream>,
}

impl Caller {
    pub fn new(address: SocketAddr, token: &str) -> Self {
        let (token, stream) = (token.into(), None);
        Self {
            address,
            token,
            stream,
        }
    }

    /// `request` is a method and a path. Returns the reply's body, unless the call failed.
    pub async fn call(&mut self, request: &str, body: &[u8]) -> Option<Vec<u8>> {
        // The console closes a connection that is idle or old, and a real client then makes another.
        let was_open = self.stream.is_some();
        let mut reply = self.exchange(request, body).await;
        if was_open && reply.is_err() {
            reply = self.exchange(request, body).await;
        }
        if let Ok((true, body)) = reply {
            return Some(body);
        }
        FAILURES.fetch_add(1, Relaxed);
        sleep(Duration::from_millis(100)).await;
        None
    }

    /// Returns whether the status was a success, and the body.
    async fn exchange(&mut self, request: &str, body: &[u8]) -> io::Result<(bool, Vec<u8>)> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => TcpStream::connect(self.address).await?,
        };
        let encoding = if body.starts_with(b"\x1f\x8b") {
            "Content-Encoding: gzip\r\n"
        } else {
            ""
        };
        let (token, length) = (&self.token, body.len());
        let head = format!(
            "{request} HTTP/1.1\r\nHost: console\r\nAuthorization: Bearer {token}\r\n{encoding}Content-Length: {length}\r\n\r\n"
        );
        stream.write_all(&[head.as_bytes(), body].concat()).await?;

        let mut reply = Vec::with_capacity(2048);
        let head_length = loop {
            if stream.read_buf(&mut reply).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            } else if let Some(end) = reply.windows(4).position(|it| it == b"\r\n\r\n") {
                break end + 4;
            }
        };
        let mut body = reply.split_off(head_length);
        let head = String::from_utf8_lossy(&reply);
        let length = head
            .lines()
            .find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        let received = body.len();
        body.resize(length.unwrap_or(0), 0);
        stream.read_exact(&mut body[received..]).await?;
        self.stream = Some(stream);
        Ok((head.starts_with("HTTP/1.1 2"), body))
    }
}
