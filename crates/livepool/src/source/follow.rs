//! The one loop that follows every source: read, wait, and read again.
//!
//! A wake-up only means "read again", so a watch that is lost, silent or wrong costs time and
//! nothing else.

use std::io::{self, ErrorKind};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::{Backoff, Interrupt, Source};
use crate::events;
use crate::task::attempt;
use crate::text::printable;

/// A source is read this often even if its watch says nothing.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(30);
/// The range of pauses between reads of a source that has no watch, or one that returns with no news.
const POLLING: (Duration, Duration) = (Duration::from_millis(20), Duration::from_millis(800));
/// The range of pauses between reads that fail.
const RETRYING: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
const LONGEST_PAUSE_AT_START: Duration = Duration::from_millis(500);

/// A document's bytes, or why there are none.
pub(crate) type Reading = Result<Vec<u8>, String>;

/// The thread that follows a source. It ends once this is dropped.
pub(crate) struct Follower {
    listener: Sender<Listener>,
    interrupt: Interrupt,
}

type Listener = Box<dyn FnMut(&Reading) + Send>;

/// The failures of a first read after which it is tried again, until the timeout.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outwait {
    Nothing,
    Outage,
    OutageOrAbsence,
}

impl Outwait {
    fn covers(self, error: &io::Error) -> bool {
        match error.kind() {
            ErrorKind::NotFound => self == Self::OutageOrAbsence,
            _ => self != Self::Nothing && !is_refusal(error),
        }
    }
}

/// Whether the source would say the same again, where an outage may pass.
pub(super) fn is_refusal(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::InvalidData | ErrorKind::InvalidInput
    )
}

impl Follower {
    /// Starts the thread. Returns the first reading that is not outwaited, or else the last before `timeout`.
    pub(crate) fn start(
        source: Box<dyn Source>,
        interrupt: Interrupt,
        timeout: Duration,
        outwait: Outwait,
    ) -> io::Result<(Self, Reading)> {
        // The channel has no buffer, so that the thread knows whether a reading was taken.
        let (offer, offered) = mpsc::sync_channel(0);
        let (listener, orders) = mpsc::channel();
        let opener = Opener {
            offer,
            orders,
            outwait,
        };
        let (thread, seen) = (thread::Builder::new(), interrupt.clone());
        (thread.name("livepool-watch".into())).spawn(move || follow(source, &opener, &seen))?;

        let (began, limit) = (Instant::now(), humantime::format_duration(timeout));
        let mut first = Err(format!("no answer within {limit}"));
        while let Some(left) = timeout.checked_sub(began.elapsed())
            && let Ok((reading, is_final)) = offered.recv_timeout(left)
        {
            first = reading;
            if is_final {
                break;
            }
        }
        Ok((
            Self {
                listener,
                interrupt,
            },
            first,
        ))
    }

    /// From now on, `listener` gets each reading that differs from the one before.
    pub(crate) fn report_to(&self, listener: impl FnMut(&Reading) + Send + 'static) {
        let _ = self.listener.send(Box::new(listener));
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.interrupt.raise();
    }
}

/// The thread's side of the call that opens the registry.
struct Opener {
    /// Each reading goes with whether it is the one to start from.
    offer: SyncSender<(Reading, bool)>,
    orders: Receiver<Listener>,
    outwait: Outwait,
}

fn follow(mut source: Box<dyn Source>, opener: &Opener, interrupt: &Interrupt) {
    let (mut polling, mut retrying) = (Backoff::new(POLLING), Backoff::new(RETRYING));
    let (mut listener, mut latest) = (None::<Listener>, None);
    while !interrupt.is_raised() {
        let read = contained(|| source.read());
        let error = read.as_ref().err();
        // To say that it has no document is an answer.
        let has_answered = error.is_none_or(|it| it.kind() == ErrorKind::NotFound);
        let is_final = error.is_none_or(|it| !opener.outwait.covers(it));
        let reading = read.map_err(|it| printable(&it.to_string()));
        if listener.is_none() {
            let was_taken = opener.offer.send((reading.clone(), is_final)).is_ok();
            if was_taken {
                latest = Some(reading.clone());
            }
            if is_final || !was_taken {
                let Ok(given) = opener.orders.recv() else {
                    return;
                };
                listener = Some(given);
            }
        }
        let Some(listener) = &mut listener else {
            interrupt.sleep(retrying.next().min(LONGEST_PAUSE_AT_START));
            continue;
        };
        if latest.as_ref() != Some(&reading) {
            polling.reset();
            listener(latest.insert(reading));
        }
        let pause = if has_answered {
            retrying.reset();
            let waited = wait(&mut *source, interrupt);
            if waited > POLLING.1 {
                polling.reset();
            }
            polling.next().saturating_sub(waited)
        } else {
            retrying.next()
        };
        interrupt.sleep(pause);
    }
}

fn wait(source: &mut dyn Source, interrupt: &Interrupt) -> Duration {
    let began = Instant::now();
    if let Err(error) = contained(|| source.wait(READ_AGAIN_AFTER))
        && !interrupt.is_raised()
    {
        events::watch_failed(&error);
    }
    began.elapsed()
}

fn contained<T>(call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    attempt(call).unwrap_or_else(|| Err(io::Error::other("the source panicked")))
}
