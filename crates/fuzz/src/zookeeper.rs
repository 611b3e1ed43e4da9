//! What a ZooKeeper server answers. The library's session runs on a link that replays the input.

#![no_main]

#[allow(dead_code, reason = "a session only asks whether it is raised")]
#[path = "../../livepool/src/source/interrupt.rs"]
mod interrupt;

mod source {
    pub(crate) use crate::interrupt::Interrupt;
}

mod tls {
    /// The session hands this to its link unread, so it carries the server's frames.
    pub(crate) type Tls = Vec<Vec<u8>>;
}

fn refused(cause: impl Into<String>) -> std::io::Error {
    std::io::Error::other(cause.into())
}

#[path = "../../livepool/src/source/centre/zookeeper"]
mod zookeeper {
    mod session;

    use std::io;
    use std::time::{Duration, Instant};

    use crate::tls::Tls;

    mod link {
        use super::*;

        pub(super) struct Link(std::vec::IntoIter<Vec<u8>>);

        impl Link {
            pub(super) fn connect(_: &str, frames: Option<&Tls>, _: Instant) -> io::Result<Self> {
                Ok(Self(frames.cloned().unwrap_or_default().into_iter()))
            }

            pub(super) fn set_deadline(&mut self, _: Instant) {}

            pub(super) fn send(&mut self, _: &[&[u8]]) -> io::Result<()> {
                Ok(())
            }

            /// An empty frame stands for a silence.
            pub(super) fn receive(&mut self) -> io::Result<Vec<u8>> {
                let frame = self.0.next().ok_or(io::ErrorKind::UnexpectedEof)?;
                (Some(frame).filter(|it| !it.is_empty())).ok_or(io::ErrorKind::TimedOut.into())
            }
        }

        pub(super) fn malformed() -> io::Error {
            io::ErrorKind::InvalidData.into()
        }
    }

    /// Makes each kind of request, and returns how many bytes the replies came to.
    pub(crate) fn converse(frames: &Tls) -> io::Result<usize> {
        let mut session = session::Session::open("", Some(frames), Instant::now())?;
        session.log_in("user", "password")?;
        session.begin_reading(Instant::now());
        session.exists("/pools")?;
        let names = session.children("/pools")?.unwrap_or_default();
        let contents = session.data(&names)?;
        assert_eq!(contents.len(), names.len());
        session.wait(Duration::from_secs(60), &Default::default())?;
        Ok(names.concat().len() + contents.iter().flatten().flatten().count())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let frames = bytes.split(|it| *it == b'\n').map(Vec::from).collect();
    if let Ok(read) = zookeeper::converse(&frames) {
        assert!(read <= bytes.len());
    }
});
