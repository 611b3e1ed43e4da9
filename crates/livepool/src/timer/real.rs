//! The timers of this process.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, Weak};
use std::time::Duration;
use std::{io, process, thread};

use super::{Client, IS_THIS_THREAD};
use crate::os::{self, Scheduling};
use crate::sync::{Condvar, Mutex, Nanos, now};
use crate::task::{NoUserCode, contain, promise};

#[derive(Clone, Copy)]
pub(crate) struct Timer(&'static Inner);

struct Inner {
    process: u32,
    nice: i32,
    /// Whether a thread with a higher nice value could come down to this timer's by itself.
    may_lower_nice: bool,
    is_running: AtomicBool,
    work: Mutex<Work>,
    has_earlier: Condvar,
    next: OnceLock<Box<Inner>>,
}

/// A client is known by its address, which its entry here keeps from being reused.
#[derive(Default)]
struct Work {
    by_time: BTreeMap<(Nanos, usize), Weak<dyn Client>>,
    by_client: BTreeMap<usize, Nanos>,
    /// Each of these starts a thread for a caller that is waiting.
    spawns: Vec<Box<dyn FnOnce() + Send>>,
}

impl Work {
    fn next(&self) -> Option<(Nanos, usize)> {
        self.by_time.keys().next().copied()
    }

    fn remove(&mut self, client: usize) -> Option<Weak<dyn Client>> {
        let time = self.by_client.remove(&client)?;
        self.by_time.remove(&(time, client))
    }
}

impl Timer {
    /// The timer of a pool that the calling thread is building at this nice value.
    ///
    /// Its thread starts when it is first needed, or now if it would then be too late for
    /// [`Timer::spawn`] to get that nice value.
    pub(crate) fn for_new_pool(nice: i32) -> Self {
        let timer = Self::at_nice(nice);
        if !timer.0.may_lower_nice {
            timer.start();
        }
        timer
    }

    /// The timer for work that belongs to no pool.
    #[cfg(feature = "admin")]
    pub(crate) fn of_process() -> Self {
        Self::at_nice(os::main_nice())
    }

    /// The timers are in a list with no lock, which a fork could leave held in the child.
    fn at_nice(nice: i32) -> Self {
        static FIRST: OnceLock<Box<Inner>> = OnceLock::new();
        let (process, mut link) = (process::id(), &FIRST);
        loop {
            match link.get() {
                Some(it) if (it.process, it.nice) == (process, nice) => return Self(it),
                Some(other) => link = &other.next,
                None => drop(link.set(Box::new(Inner {
                    process,
                    nice,
                    may_lower_nice: os::may_lower_nice(nice),
                    is_running: AtomicBool::new(false),
                    work: Mutex::default(),
                    has_earlier: Condvar::default(),
                    next: OnceLock::new(),
                }))),
            }
        }
    }

    /// The same timer, unless this process is a child that has inherited it.
    fn after_any_fork(self) -> Self {
        Self::at_nice(self.0.nice)
    }

    pub(crate) fn is_running(self) -> bool {
        self.0.is_running.load(Relaxed) || self.after_any_fork().0.is_running.load(Relaxed)
    }

    /// False if the operating system refuses the thread.
    pub(crate) fn start(self) -> bool {
        self.0.is_running.load(Relaxed) || self.after_any_fork().0.start()
    }

    /// Has `client` called at `time`, unless it has an earlier appointment.
    pub(crate) fn request(self, client: Weak<dyn Client>, time: Nanos) {
        let timer = self.after_any_fork().0;
        timer.start();
        let (address, mut work) = (client.as_ptr().addr(), timer.work.lock());
        if (work.by_client.get(&address)).is_none_or(|&booked| time < booked) {
            work.remove(address);
            work.by_client.insert(address, time);
            work.by_time.insert((time, address), client);
            if work.next() == Some((time, address)) {
                drop(work);
                timer.has_earlier.notify_all();
            }
        }
    }

    pub(crate) fn cancel(self, client: &Weak<dyn Client>) {
        let timer = self.after_any_fork().0;
        timer.work.lock().remove(client.as_ptr().addr());
    }

    /// Starts a thread that can take this timer's nice value.
    ///
    /// A thread inherits its starter's, and lowering it takes a privilege. So the timer's thread
    /// stands in for a caller whose value is higher.
    pub(crate) fn spawn(
        self,
        thread: thread::Builder,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let spawn = move || thread.spawn(body).map(drop);
        let timer = self.after_any_fork().0;
        if os::nice() <= timer.nice || !timer.is_running.load(Relaxed) || super::is_this_thread() {
            return spawn();
        }
        let (answer, mut spawned) = promise();
        timer.work.lock().spawns.push(Box::new(move || {
            let mut outcome = Err(io::Error::other("starting a thread panicked"));
            contain(|| outcome = spawn());
            answer.resolve(outcome);
        }));
        timer.has_earlier.notify_all();
        spawned.receive()
    }
}

impl Inner {
    fn start(&'static self) -> bool {
        if !self.is_running.load(Relaxed) {
            let _one_at_a_time = self.work.lock();
            let scheduling = Scheduling::on_all_cpus(self.nice);
            let thread = thread::Builder::new().name("livepool-timer".into());
            let body = move || {
                scheduling.apply();
                self.keep_time();
            };
            let is_running = self.is_running.load(Relaxed) || thread.spawn(body).is_ok();
            self.is_running.store(is_running, Relaxed);
        }
        self.is_running.load(Relaxed)
    }

    fn keep_time(&self) {
        IS_THIS_THREAD.with(|it| it.set(true));
        let _for_good = NoUserCode::begin();
        let mut work = self.work.lock();
        loop {
            let (next, now) = (work.next(), now());
            let due = next.filter(|&(time, _)| time <= now);
            if due.is_some() || !work.spawns.is_empty() {
                let client = due.and_then(|(_, address)| work.remove(address));
                let spawns = std::mem::take(&mut work.spawns);
                drop(work);
                spawns.into_iter().for_each(|spawn| spawn());
                if let Some(client) = client.and_then(|client| client.upgrade()) {
                    contain(|| client.on_time());
                }
                work = self.work.lock();
            } else {
                let timeout = next.map(|(time, _)| Duration::from_nanos(time - now));
                let has_news = |it: &mut Work| it.next() != next || !it.spawns.is_empty();
                work = self.has_earlier.wait_until(work, timeout, has_news);
            }
        }
    }
}
