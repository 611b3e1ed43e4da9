//! Where user code runs when it is the timer that finds it due.
//!
//! Every pool depends on the timer, so it never drops a task, calls a spawner or tells a subscriber.
//! It queues such work here, for a thread of this pool alone, which ends when it has had none for a
//! moment. If that thread is held up while more work waits, the timer starts another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::shutdown::TerminationGuard;
use super::{Guarded, Locked, Shared, context};
use crate::member::State;
use crate::sync::{Nanos, now};
use crate::task::contain;

const MOST_THREADS: usize = if cfg!(livepool_loom) { 1 } else { 16 };
/// When no work has been started for this long, the threads are taken to be held up.
const HELD_UP_AFTER: Nanos = 5_000_000;
const KEEP_ALIVE: Duration = Duration::from_millis(100);

pub(super) type Work = Box<dyn FnOnce() + Send>;

/// The part that is under the pool's lock.
#[derive(Default)]
pub(super) struct Maintenance {
    queue: VecDeque<Work>,
    threads: usize,
    /// When work was last started or found the queue empty, or a thread was last asked for.
    last_progress: Nanos,
    /// The operating system has refused the latest thread.
    was_refused: bool,
}

impl Maintenance {
    pub(super) fn has_work(&self) -> bool {
        !self.queue.is_empty()
    }

    /// When to start another thread, if the work is still waiting then.
    #[inline]
    pub(super) fn next_thread_at(&self) -> Option<Nanos> {
        if self.queue.is_empty() || self.threads == MOST_THREADS {
            None
        } else if self.threads == 0 && !self.was_refused {
            Some(self.last_progress)
        } else {
            Some(self.last_progress + HELD_UP_AFTER)
        }
    }

    /// Work for a worker that has no task, while no thread can be had for it.
    pub(super) fn take_if_refused(&mut self) -> Option<Work> {
        (self.was_refused).then(|| self.queue.pop_front())?
    }
}

impl Locked<'_> {
    /// Has `work` done on a maintenance thread. The pool does not terminate until it is done.
    pub(super) fn maintain(&mut self, work: impl FnOnce(&Arc<Shared>) + Send + 'static) {
        let shared = self.shared.this.upgrade().expect("the pool is borrowed");
        let guard = TerminationGuard::new(&shared, self);
        if self.maintenance.queue.is_empty() {
            self.maintenance.last_progress = now();
            self.shared.changed.notify_all();
        }
        self.maintenance.queue.push_back(Box::new(move || {
            contain(|| work(&shared));
            drop(guard);
        }));
    }
}

impl Shared {
    /// Lets an alarm hand over its user code. See [`Locked::maintain`].
    pub(crate) fn maintain(&self, work: impl FnOnce(&Arc<Shared>) + Send + 'static) {
        self.with_lock(|pool| pool.maintain(work));
    }

    /// The timer calls this. If the thread is refused, settling asks the timer to try again.
    pub(super) fn start_maintenance_if_due(self: &Arc<Self>) {
        let mut pool = self.lock_unindexed();
        if (pool.maintenance.next_thread_at()).is_none_or(|time| time > now()) {
            return pool.unlock();
        }
        pool.maintenance.threads += 1;
        pool.maintenance.last_progress = now();
        let (shared, guard) = (Arc::clone(self), TerminationGuard::new(self, &mut pool));
        pool.unlock();

        let thread = thread::Builder::new().name("livepool-maint".into());
        let started = self.spawn_thread(thread, move || {
            shared.do_maintenance();
            drop((shared, guard));
        });
        self.with_lock(|pool| {
            pool.maintenance.threads -= usize::from(started.is_err());
            pool.maintenance.was_refused = started.is_err();
        });
    }

    fn do_maintenance(&self) {
        context::become_maintenance_thread_of(self);
        let can_go_on =
            |it: &mut Guarded| it.maintenance.has_work() || self.control.state() != State::Running;
        loop {
            let mut pool =
                (self.changed).wait_until(self.guarded.lock(), Some(KEEP_ALIVE), can_go_on);
            let maintenance = &mut pool.maintenance;
            let Some(work) = maintenance.queue.pop_front() else {
                maintenance.threads -= 1;
                maintenance.queue.shrink_to_fit();
                return;
            };
            maintenance.last_progress = now();
            drop(pool);
            work();
        }
    }
}
