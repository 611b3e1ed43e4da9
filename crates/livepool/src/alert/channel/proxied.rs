//! Plain HTTP through a proxy, as a request with the whole URL in its first line.
//!
//! ureq would ask for a tunnel, which Squid by default grants only to port 443. Its protocol crate
//! can write such a request, so only the socket is handled here.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::Proxy;
use ureq::http::{Request, Response, header};
use ureq_proto::BodyMode;
use ureq_proto::client::{Call, RecvResponseResult, SendRequestResult};

/// Returns the reply with as much of its body as came, up to about `most_bytes`.
pub(super) fn post(
    proxy: &Proxy,
    request: Request<&str>,
    timeout: Duration,
    most_bytes: usize,
) -> Result<Response<Vec<u8>>, ureq::Error> {
    let (head, body) = request.into_parts();
    let mut call = Call::new(Request::from_parts(head, ()))?;
    call.absolute_form(true);
    call.header(header::CONTENT_LENGTH, body.len())?;
    call.header(header::CONNECTION, "close")?;
    call.header(header::USER_AGENT, crate::http::USER_AGENT)?;
    if let Some(user) = proxy.username() {
        let login = format!("{user}:{}", proxy.password().unwrap_or_default());
        call.header(
            header::PROXY_AUTHORIZATION,
            format!("Basic {}", BASE64_STANDARD.encode(login)),
        )?;
    }

    let (mut socket, mut buffer) = (Socket::connect(proxy, timeout)?, vec![0; most_bytes]);
    let mut call = call.proceed();
    while !call.can_proceed() {
        let length = call.write(&mut buffer)?;
        socket.stream.write_all(&buffer[..length])?;
    }
    let Some(SendRequestResult::SendBody(mut call)) = call.proceed()? else {
        unreachable!("the request has a body, and expects no 100");
    };
    socket.stream.write_all(body.as_bytes())?;
    call.consume_direct_write(body.len())?;
    let mut call = call.proceed().expect("the whole body is sent");

    let mut input = Vec::new();
    let reply = loop {
        let (used, reply) = call.try_response(&input, false)?;
        input.drain(..used);
        match reply {
            Some(reply) => break reply,
            None if used > 0 => {}
            None if input.len() > most_bytes => {
                return Err(ureq::Error::LargeResponseHeader(input.len(), most_bytes));
            }
            None => socket.read_more(&mut input)?,
        }
    };
    let mut body = Vec::new();
    if let Some(RecvResponseResult::RecvBody(mut call)) = call.proceed() {
        while body.len().max(input.len()) < most_bytes
            && let Ok((used, length)) = call.read(&input, &mut buffer)
        {
            input.drain(..used);
            body.extend_from_slice(&buffer[..length]);
            let is_whole = call.can_proceed() && call.body_mode() != BodyMode::CloseDelimited;
            if is_whole || used == 0 && socket.read_more(&mut input).is_err() {
                break;
            }
        }
    }
    Ok(reply.map(|()| body))
}

struct Socket {
    stream: TcpStream,
    deadline: Instant,
}

impl Socket {
    fn connect(proxy: &Proxy, timeout: Duration) -> io::Result<Self> {
        let deadline = Instant::now() + timeout;
        let mut connected = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in format!("{}:{}", proxy.host(), proxy.port()).to_socket_addrs()? {
            connected = connected.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let stream = connected?;
        stream.set_write_timeout(Some(timeout))?;
        Ok(Self { stream, deadline })
    }

    /// The end of the stream is an error.
    fn read_more(&mut self, input: &mut Vec<u8>) -> Result<(), ureq::Error> {
        let (left, mut bytes) = (
            self.deadline.saturating_duration_since(Instant::now()),
            [0; 4096],
        );
        let timed = self.stream.set_read_timeout(Some(left));
        match timed.and_then(|()| self.stream.read(&mut bytes)) {
            Ok(0) => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
            Ok(length) => input.extend_from_slice(&bytes[..length]),
            Err(_) if Instant::now() >= self.deadline => {
                return Err(ureq::Error::Timeout(ureq::Timeout::Global));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
