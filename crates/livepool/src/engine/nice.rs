//! The setting `nice`: the priority of a pool's workers, and of no other thread.
//!
//! A thread is on the list only while it is inside its worker, and only the holder of the list's lock
//! changes one. So no id is used once it may be another thread's. That lock comes before the pool's,
//! and the setting is read under it, so the latest value always wins.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Shared;
use crate::events;
use crate::os::{self, Thread};
use crate::sync::Mutex;

#[derive(Default)]
pub(super) struct Priorities(Mutex<Workers>);

#[derive(Default)]
struct Workers {
    by_number: BTreeMap<u64, Worker>,
    /// The warning that the latest event had, so that each new worker does not repeat it.
    told: Option<String>,
}

struct Worker {
    thread: Thread,
    /// What the thread has while the setting is none.
    usual: i32,
    /// The setting that it last took.
    taken: Option<i32>,
    /// Why it has not taken the setting in force.
    refusal: Option<io::Error>,
}

impl Worker {
    fn take(&mut self, nice: Option<i32>) {
        self.refusal = None;
        if self.taken != nice {
            match self.thread.set_nice(nice.unwrap_or(self.usual)) {
                Ok(()) => self.taken = nice,
                Err(error) => self.refusal = Some(error),
            }
        }
    }
}

/// Keeps a worker's thread on the list.
pub(super) struct Listed {
    shared: Arc<Shared>,
    number: u64,
    /// The value that the thread came with, which a custom spawner gets back.
    original: i32,
}

impl Drop for Listed {
    fn drop(&mut self) {
        let worker = (self.shared.priorities.0.lock().by_number).remove(&self.number);
        if let Some(worker) = worker.filter(|it| it.taken.is_some()) {
            let _ = worker.thread.set_nice(self.original);
        }
    }
}

impl Shared {
    /// Has the calling thread follow the setting, until the result is dropped.
    pub(super) fn follow_nice(self: &Arc<Self>, number: u64) -> Option<Listed> {
        let Some(thread) = Thread::current() else {
            // There is nothing to change on this system, but there may be a warning to give.
            self.apply_nice();
            return None;
        };
        let original = os::nice();
        let mut workers = self.priorities.0.lock();
        let nice = self.nice();
        // A custom spawner's thread inherits the setting if a worker has started it.
        let is_inherited = nice == Some(original);
        let mut worker = Worker {
            thread,
            usual: if is_inherited {
                self.scheduling.nice
            } else {
                original
            },
            taken: None,
            refusal: None,
        };
        worker.take(nice);
        let warning = worker.refusal.as_ref().map(|it| refused(nice, it));
        workers.by_number.insert(number, worker);
        let news = warning.and_then(|it| workers.if_new(Some(it)));
        drop(workers);
        news.inspect(|it| events::nice_refused(&self.name, it));
        Some(Listed {
            shared: Arc::clone(self),
            number,
            original,
        })
    }

    /// Gives every worker the setting in force, whether it is busy or asleep.
    pub(super) fn apply_nice(&self) {
        // A model has no threads to change, and each lock multiplies its states.
        if cfg!(livepool_loom) {
            return;
        }
        let mut workers = self.priorities.0.lock();
        let nice = self.nice();
        workers.by_number.values_mut().for_each(|it| it.take(nice));
        let warning = self.warning_about(&workers, nice);
        let news = workers.if_new(warning);
        drop(workers);
        news.inspect(|it| events::nice_refused(&self.name, it));
    }

    pub(super) fn nice_warning(&self) -> Option<String> {
        let workers = self.priorities.0.lock();
        self.warning_about(&workers, self.nice())
    }

    /// With no worker to try it on, it says what the next one will meet.
    fn warning_about(&self, workers: &Workers, nice: Option<i32>) -> Option<String> {
        if workers.by_number.is_empty() {
            let foreseen = os::foresee_nice(self.scheduling.nice, nice?);
            return foreseen.err().map(|it| refused(nice, &it));
        }
        let mut all = workers.by_number.values();
        Some(refused(nice, all.find_map(|it| it.refusal.as_ref())?))
    }

    fn nice(&self) -> Option<i32> {
        self.guarded.lock().settings.nice
    }
}

impl Workers {
    fn if_new(&mut self, warning: Option<String>) -> Option<String> {
        let told = std::mem::replace(&mut self.told, warning.clone());
        warning.filter(|it| Some(it) != told.as_ref())
    }
}

fn refused(nice: Option<i32>, error: &io::Error) -> String {
    let nice = nice.map_or("none".into(), |it| it.to_string());
    let cause = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "to lower a thread's value takes CAP_SYS_NICE, or a higher RLIMIT_NICE".into()
        }
        _ => error.to_string(),
    };
    format!("nice {nice} is not in force on every worker: {cause}")
}
