//! The one loop that follows every source: read, wait, and read again.
//!
//! A wake-up only means "read again", so a watch that is lost, silent or wrong costs time and
//! nothing else.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::{Backoff, Source};
use crate::events;
use crate::task::attempt;
use crate::text::printable;

/// A source is read this often even if its watch says nothing.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(30);
/// The range of pauses between reads of a source that has no watch, or one that returns with no news.
const POLLING: (Duration, Duration) = (Duration::from_millis(20), Duration::from_millis(800));
/// The range of pauses between reads that fail.
const RETRYING: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));

/// A document's bytes, or why there are none.
pub(crate) type Reading = Result<Vec<u8>, String>;

/// The thread that follows a source. Once this is dropped, the thread ends after its current call.
pub(crate) struct Follower(Sender<Listener>);

type Listener = Box<dyn FnMut(&Reading) + Send>;

impl Follower {
    /// Starts the thread, and returns its first reading, which is an error if none came within `timeout`.
    pub(crate) fn start(source: Box<dyn Source>, timeout: Duration) -> io::Result<(Self, Reading)> {
        // The channel has no buffer, so that the thread knows whether its first reading was taken.
        let (offer, first) = mpsc::sync_channel(0);
        let (follower, orders) = mpsc::channel();
        let thread = thread::Builder::new().name("livepool-watch".into());
        thread.spawn(move || follow(source, &offer, &orders))?;
        let late = |_| {
            Err(format!(
                "no answer within {}",
                humantime::format_duration(timeout)
            ))
        };
        Ok((
            Self(follower),
            first.recv_timeout(timeout).unwrap_or_else(late),
        ))
    }

    /// From now on, `listener` gets each reading that differs from the one before.
    pub(crate) fn report_to(&self, listener: impl FnMut(&Reading) + Send + 'static) {
        let _ = self.0.send(Box::new(listener));
    }
}

fn follow(mut source: Box<dyn Source>, offer: &SyncSender<Reading>, orders: &Receiver<Listener>) {
    let (mut latest, mut has_answered) = read(&mut *source);
    let was_taken = offer.send(latest.clone()).is_ok();
    let Ok(mut listener) = orders.recv() else {
        return;
    };
    if !was_taken {
        listener(&latest);
    }

    let (mut polling, mut retrying) = (Backoff::new(POLLING), Backoff::new(RETRYING));
    loop {
        let pause = if has_answered {
            retrying.reset();
            let waited = wait(&mut *source);
            if waited > POLLING.1 {
                polling.reset();
            }
            polling.next().saturating_sub(waited)
        } else {
            retrying.next()
        };
        if !matches!(orders.recv_timeout(pause), Err(RecvTimeoutError::Timeout)) {
            return;
        }
        let reading;
        (reading, has_answered) = read(&mut *source);
        if reading != latest {
            polling.reset();
            latest = reading;
            listener(&latest);
        }
    }
}

/// Returns a reading, and whether the source answered. To say that it has no document is an answer.
fn read(source: &mut dyn Source) -> (Reading, bool) {
    match contained(|| source.read()) {
        Ok(bytes) => (Ok(bytes), true),
        Err(error) => {
            let is_absent = error.kind() == io::ErrorKind::NotFound;
            (Err(printable(&error.to_string())), is_absent)
        }
    }
}

fn wait(source: &mut dyn Source) -> Duration {
    let began = Instant::now();
    if let Err(error) = contained(|| source.wait(READ_AGAIN_AFTER)) {
        events::watch_failed(&error);
    }
    began.elapsed()
}

fn contained<T>(call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    attempt(call).unwrap_or_else(|| Err(io::Error::other("the source panicked")))
}
