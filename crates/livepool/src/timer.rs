//! One thread for every deadline in the process. It starts when first needed, and has at most one
//! appointment for each pool.

use std::sync::{Arc, Weak};

use crate::sync::Nanos;

/// What a client waits at least before it looks again, so that a tiny setting cannot make it spin.
pub(crate) const SHORTEST_RETRY: Nanos = 1_000_000;

std::thread_local! {
    static IS_THIS_THREAD: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

pub(crate) fn is_this_thread() -> bool {
    IS_THIS_THREAD.get()
}

pub(crate) trait Client: Send + Sync {
    /// Called on the timer's thread, at or after the time asked for.
    fn on_time(self: Arc<Self>);
}

#[cfg(livepool_loom)]
pub(crate) use model::{cancel, is_running, request, start};
#[cfg(not(livepool_loom))]
pub(crate) use real::{cancel, is_running, request, start};

#[cfg(not(livepool_loom))]
mod real {
    use std::collections::BTreeMap;
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::thread;
    use std::time::Duration;

    use super::{Client, Nanos, Weak};
    use crate::sync::{Condvar, Mutex, now};
    use crate::task::contain;

    static TIMER: LazyLock<Timer> = LazyLock::new(Timer::default);
    static IS_RUNNING: AtomicBool = AtomicBool::new(false);

    #[derive(Default)]
    struct Timer {
        diary: Mutex<Diary>,
        has_earlier: Condvar,
    }

    /// A client is known by its address, which its entry here keeps from being reused.
    #[derive(Default)]
    struct Diary {
        by_time: BTreeMap<(Nanos, usize), Weak<dyn Client>>,
        by_client: BTreeMap<usize, Nanos>,
    }

    impl Diary {
        fn next(&self) -> Option<(Nanos, usize)> {
            self.by_time.keys().next().copied()
        }

        fn remove(&mut self, client: usize) -> Option<Weak<dyn Client>> {
            let time = self.by_client.remove(&client)?;
            self.by_time.remove(&(time, client))
        }
    }

    pub(crate) fn is_running() -> bool {
        IS_RUNNING.load(Relaxed)
    }

    /// False if the operating system refuses the thread.
    pub(crate) fn start() -> bool {
        if !is_running() {
            let _one_at_a_time = TIMER.diary.lock();
            let thread = thread::Builder::new().name("livepool-timer".into());
            IS_RUNNING.store(is_running() || thread.spawn(keep_time).is_ok(), Relaxed);
        }
        is_running()
    }

    /// Has `client` called at `time`, unless it has an earlier appointment.
    pub(crate) fn request(client: Weak<dyn Client>, time: Nanos) {
        start();
        let (address, mut diary) = (client.as_ptr().addr(), TIMER.diary.lock());
        if (diary.by_client.get(&address)).is_none_or(|&booked| time < booked) {
            diary.remove(address);
            diary.by_client.insert(address, time);
            diary.by_time.insert((time, address), client);
            if diary.next() == Some((time, address)) {
                drop(diary);
                TIMER.has_earlier.notify_all();
            }
        }
    }

    pub(crate) fn cancel(client: &Weak<dyn Client>) {
        TIMER.diary.lock().remove(client.as_ptr().addr());
    }

    fn keep_time() {
        super::IS_THIS_THREAD.set(true);
        let mut diary = TIMER.diary.lock();
        loop {
            let (next, now) = (diary.next(), now());
            if let Some((_, address)) = next.filter(|&(time, _)| time <= now) {
                let client = diary.remove(address).and_then(|client| client.upgrade());
                drop(diary);
                contain(|| client.into_iter().for_each(Client::on_time));
                diary = TIMER.diary.lock();
            } else {
                let timeout = next.map(|(time, _)| Duration::from_nanos(time - now));
                diary = (TIMER.has_earlier).wait_until(diary, timeout, |it| it.next() != next);
            }
        }
    }
}

/// A model has no statics, so each request under a second away gets a thread that fires at once.
#[cfg(livepool_loom)]
mod model {
    use std::time::Duration;

    use super::{Client, Nanos, Weak};
    use crate::sync::{Parker, thread};

    pub(crate) fn is_running() -> bool {
        true
    }

    pub(crate) fn start() -> bool {
        true
    }

    pub(crate) fn request(client: Weak<dyn Client>, time: Nanos) {
        let time = Duration::from_nanos(time);
        if time.as_secs() == 0 {
            thread::spawn(move || {
                Parker::for_this_thread().park(Some(time));
                client.upgrade().into_iter().for_each(Client::on_time);
            });
        }
    }

    pub(crate) fn cancel(_: &Weak<dyn Client>) {}
}
