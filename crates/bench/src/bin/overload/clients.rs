//! Clients that come at random at a steady rate, however the service is doing, and that give up.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep_until, timeout_at};

use super::CLIENT_PATIENCE;

const BODY: usize = 4096;
/// Queues take this long to fill, and requests that begin in it are not counted.
const WARM_UP: Duration = Duration::from_secs(1);

struct Clients {
    server: SocketAddr,
    request: Vec<u8>,
    idle: Mutex<Vec<TcpStream>>,
}

impl Clients {
    /// Returns whether the answer was 200. A client that gives up closes its connection.
    async fn call(&self) -> io::Result<bool> {
        let idle = self.idle.lock().expect("nothing panics").pop();
        let mut stream = match idle {
            Some(stream) => stream,
            None => TcpStream::connect(self.server).await?,
        };
        stream.set_nodelay(true)?;
        stream.write_all(&self.request).await?;
        // An answer is so short that it comes in one piece.
        let mut answer = [0; 512];
        if stream.read(&mut answer).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.idle.lock().expect("nothing panics").push(stream);
        Ok(answer.starts_with(b"HTTP/1.1 200"))
    }
}

/// Returns how long each good answer took, from when its request was due.
pub fn run(server: SocketAddr, rate: f64, length: Duration) -> io::Result<Vec<Duration>> {
    let head = format!("POST / HTTP/1.1\r\nHost: bench\r\nContent-Length: {BODY}\r\n\r\n");
    let clients = Arc::new(Clients {
        server,
        request: [head.as_bytes(), &[b'x'; BODY]].concat(),
        idle: Mutex::default(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let (mut random, mut calls) = (fastrand::Rng::with_seed(1), Vec::new());
        let (began, mut since) = (Instant::now(), Duration::ZERO);
        // The load goes on until the last counted client has given up.
        while since < WARM_UP + length + CLIENT_PATIENCE {
            since += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / rate);
            let (due, clients) = (began + since, Arc::clone(&clients));
            sleep_until(due.into()).await;
            let call = tokio::spawn(async move {
                let answer = timeout_at((due + CLIENT_PATIENCE).into(), clients.call()).await;
                let is_good = answer.unwrap_or(Ok(false))?;
                io::Result::Ok(Some(due.elapsed()).filter(|it| is_good && *it <= CLIENT_PATIENCE))
            });
            calls.extend((WARM_UP..WARM_UP + length).contains(&since).then_some(call));
        }
        let mut answers = Vec::new();
        for call in calls {
            answers.extend(call.await??);
        }
        Ok(answers)
    })
}
