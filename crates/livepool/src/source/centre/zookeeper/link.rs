//! A connection, plain or over TLS, that carries frames: a 32-bit length, and then that many bytes.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ClientConnection, Stream};

use super::super::refused;
use super::super::tls::Tls;

/// The limit on a frame is sixteen times what a server allows by default.
const MAX_FRAME: usize = 16 << 20;

pub(super) struct Link {
    socket: Socket,
    tls: Option<ClientConnection>,
    /// The bytes of an incomplete frame, which are kept across a timeout.
    received: Vec<u8>,
}

impl Link {
    pub(super) fn connect(host: &str, tls: Option<&Tls>, deadline: Instant) -> io::Result<Self> {
        let tls = tls.map(|it| ClientConnection::new(it.config.clone(), it.name.clone()));
        Ok(Self {
            tls: tls.transpose().map_err(io::Error::other)?,
            socket: Socket::connect(host, deadline).map_err(describe)?,
            received: Vec::new(),
        })
    }

    /// Sets the time after which `send` and `receive` fail with [`ErrorKind::TimedOut`].
    pub(super) fn set_deadline(&mut self, deadline: Instant) {
        self.socket.deadline = deadline;
    }

    /// Sends the parts as one frame.
    pub(super) fn send(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let body = parts.concat();
        let frame = [&(body.len() as u32).to_be_bytes(), &body[..]].concat();
        let write = |to: &mut dyn Write| to.write_all(&frame).and_then(|()| to.flush());
        let written = match &mut self.tls {
            Some(tls) => write(&mut Stream::new(tls, &mut self.socket)),
            None => write(&mut self.socket),
        };
        written.map_err(describe)
    }

    pub(super) fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut buffer = [0; 8192];
        loop {
            if let Some((length, rest)) = self.received.split_first_chunk() {
                let length = u32::from_be_bytes(*length) as usize;
                if length > MAX_FRAME {
                    return Err(malformed());
                }
                if let Some(frame) = rest.get(..length).map(Vec::from) {
                    self.received = rest[length..].to_vec();
                    return Ok(frame);
                }
            }
            let read = match &mut self.tls {
                Some(tls) => Stream::new(tls, &mut self.socket).read(&mut buffer),
                None => self.socket.read(&mut buffer),
            };
            match read {
                Ok(0) => return Err(describe(ErrorKind::UnexpectedEof.into())),
                Ok(count) => self.received.extend_from_slice(&buffer[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(describe(error)),
            }
        }
    }
}

pub(super) fn malformed() -> io::Error {
    refused("the reply is not one of this config centre's")
}

fn describe(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::TimedOut => {
            io::Error::new(ErrorKind::TimedOut, "the server did not answer in time")
        }
        _ if crate::tls::is_failure(&error) => refused(format!("cannot reach the server: {error}")),
        _ => io::Error::other("cannot reach the server"),
    }
}

/// A stream with one deadline for many calls, which a server that trickles bytes cannot put off.
struct Socket {
    stream: TcpStream,
    deadline: Instant,
}

impl Socket {
    fn connect(host: &str, deadline: Instant) -> io::Result<Self> {
        // The system's resolver takes no timeout, so it runs on a thread that can be abandoned.
        let (host, (sender, resolved)) = (host.to_owned(), mpsc::channel());
        let resolver = thread::Builder::new().name("livepool-resolve".into());
        resolver.spawn(move || sender.send(host.to_socket_addrs()))?;
        let addresses = resolved.recv_timeout(time_left(deadline)?);
        let mut addresses = addresses.map_err(|_| ErrorKind::TimedOut)??;

        let mut connected = Err(ErrorKind::AddrNotAvailable.into());
        while let (Err(_), Some(address)) = (&connected, addresses.next()) {
            let share = time_left(deadline)? / (addresses.len() as u32 + 1);
            connected = TcpStream::connect_timeout(&address, share);
        }
        let stream = connected?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, deadline })
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.stream).set_read_timeout(Some(time_left(self.deadline)?))?;
        self.stream.read(buffer).map_err(name_timeout)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.stream).set_write_timeout(Some(time_left(self.deadline)?))?;
        self.stream.write(bytes).map_err(name_timeout)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.checked_duration_since(Instant::now());
    (left.filter(|it| !it.is_zero())).ok_or_else(|| ErrorKind::TimedOut.into())
}

/// Unix reports a timeout as `WouldBlock`, which rustls takes for a socket that never blocks.
fn name_timeout(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::WouldBlock => ErrorKind::TimedOut.into(),
        _ => error,
    }
}
