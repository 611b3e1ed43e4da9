//! What each worker is doing, for other threads to see.

use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::Stamp;
use crate::sync::{Mutex, Nanos, now};
use crate::task::{Name, Site, SiteCell};

/// One worker of a pool, from [`Pool::workers`](crate::Pool::workers).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// The name of its thread.
    pub thread_name: String,
    /// `None` if it is idle.
    pub task: Option<RunningTask>,
}

/// A task that a worker is running, or the holder of a permit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunningTask {
    /// The name given with [`TaskBuilder::name`](crate::TaskBuilder::name).
    pub name: Option<String>,
    /// The place in the source where it was submitted.
    pub location: &'static Location<'static>,
    /// How long it has been running.
    pub running_for: Duration,
    /// How much of the capacity it holds: a permit's weight, or 1 for a thread.
    pub weight: usize,
}

/// A task's name, and where it was submitted. A task that runs inside another shows both of its
/// own.
type Label = Option<(Name, Site)>;

/// Puts back the label that a worker had before.
pub(crate) struct ShownLabel<'a>(&'a Activity, Label);

impl Drop for ShownLabel<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.notes.lock().label = self.1.take();
    }
}

/// What one worker is running. The time at which a task started serves as its identity.
#[derive(Default)]
pub(crate) struct Activity {
    /// When the current task started, or zero between tasks.
    began: AtomicU64,
    site: SiteCell,
    told_to_stop: AtomicU64,
    /// The last task that submitted another to its own pool.
    parent: AtomicU64,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    label: Label,
    last_overrun: Nanos,
    overruns: u64,
}

impl Activity {
    #[inline(always)]
    pub(super) fn set_site(&self, site: Site) {
        self.site.set(site);
    }

    pub(super) fn set_began(&self, began: Option<Stamp>) {
        self.began.store(began.map_or(0, |it| it.0.get()), Release);
    }

    pub(crate) fn began(&self) -> Option<Stamp> {
        self.began.load(Acquire).try_into().ok().map(Stamp)
    }

    #[inline]
    pub(crate) fn show(&self, name: Name, site: Site) -> ShownLabel<'_> {
        let outer = self.notes.lock().label.replace((name, site));
        ShownLabel(self, outer)
    }

    pub(super) fn task(&self) -> Option<RunningTask> {
        // The fields are read one by one, so a worker that keeps starting tasks may show a mix of
        // two.
        let mut task = None;
        for _ in 0..3 {
            let began = self.began()?;
            task = self.describe(began);
            if self.began() == Some(began) {
                break;
            }
        }
        task
    }

    fn describe(&self, began: Stamp) -> Option<RunningTask> {
        let label = self.notes.lock().label.clone();
        Some(RunningTask {
            name: label.as_ref().map(|(name, _)| name.as_str().into()),
            location: label.map(|(_, site)| site).or(self.site.get())?,
            running_for: Duration::from_nanos(now().saturating_sub(began.time())),
            weight: 1,
        })
    }

    /// Counts a task that has passed the run timeout, and describes it, unless that has been done.
    pub(crate) fn note_overrun(&self, began: Stamp) -> Option<RunningTask> {
        let mut notes = self.notes.lock();
        if notes.overruns > 0 && notes.last_overrun >= began.time() {
            return None;
        }
        notes.last_overrun = began.time();
        notes.overruns += 1;
        drop(notes);
        self.describe(began)
    }

    pub(super) fn overruns(&self) -> u64 {
        self.notes.lock().overruns
    }

    pub(crate) fn tell_to_stop(&self, began: Stamp) {
        self.told_to_stop.store(began.0.get(), Relaxed);
    }

    pub(crate) fn is_told_to_stop(&self) -> bool {
        self.is_running(&self.told_to_stop)
    }

    pub(crate) fn note_child(&self) {
        self.parent.store(self.began.load(Relaxed), Relaxed);
    }

    pub(super) fn is_parent(&self) -> bool {
        self.is_running(&self.parent)
    }

    fn is_running(&self, task: &AtomicU64) -> bool {
        (self.began()).is_some_and(|it| it.0.get() == task.load(Relaxed))
    }
}
