//! A model has no statics, so each request under a second away gets a thread that fires at once.

use std::io;
use std::sync::Weak;
use std::time::Duration;

use super::Client;
use crate::sync::{Nanos, Parker, thread};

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
        let time = Duration::from_nanos(time);
        if time.as_secs() == 0 {
            thread::spawn(move || {
                Parker::for_this_thread().park(Some(time));
                client.upgrade().into_iter().for_each(Client::on_time);
            });
        }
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
