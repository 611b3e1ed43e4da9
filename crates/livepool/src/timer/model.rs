//! A model has no statics, so a request under a second away gets a thread that fires at once.
//!
//! A pool that is awake asks for the timer again and again, and a model has to end. So that thread
//! serves only the first of its own requests, and is a second late for it. That is long enough for
//! an automatic pool to lower its limit.

use std::cell::Cell;
use std::io;
use std::sync::Weak;
use std::time::Duration;

use super::{Client, IS_THIS_THREAD};
use crate::sync::{Nanos, Parker, now, thread, thread_local};

const NEVER: Nanos = 1_000_000_000;

thread_local! {
    static NEXT: Cell<Option<Nanos>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub(crate) struct Timer;

impl Timer {
    pub(crate) fn for_new_pool(_: i32) -> Self {
        Self
    }

    pub(crate) fn is_running(self) -> bool {
        true
    }

    pub(crate) fn start(self) -> bool {
        true
    }

    pub(crate) fn request(self, client: Weak<dyn Client>, time: Nanos) {
        if super::is_this_thread() {
            return NEXT.with(|next| next.set(Some(time)));
        } else if time >= NEVER {
            return;
        }
        thread::spawn(move || {
            IS_THIS_THREAD.with(|it| it.set(true));
            let fire_at = |time: Nanos| {
                while now() <= time {
                    let step = (time + 1 - now()).min(NEVER - 1);
                    Parker::for_this_thread().park(Some(Duration::from_nanos(step)));
                }
                client.upgrade().into_iter().for_each(Client::on_time);
            };
            fire_at(time);
            if let Some(next) = NEXT.with(Cell::take).filter(|&it| it < NEVER) {
                fire_at(next + NEVER);
            }
        });
    }

    pub(crate) fn cancel(self, _: &Weak<dyn Client>) {}

    pub(crate) fn spawn(
        self,
        _: std::thread::Builder,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        thread::Builder::new().spawn(body).map(drop)
    }
}
