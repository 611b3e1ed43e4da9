//! How a worker runs one task, and counts it.

use super::context::Context;
use super::sleep::Role;
use super::wake::Woken;
use crate::events;
use crate::queue::{Assigned, Queued, Resources, Taken};
use crate::stats::{ShownLabel, Stamp};
use crate::task::{Ending, Job, Site};

impl Context {
    pub(super) fn run(&self, Assigned { task, resources }: Assigned) {
        self.resources.set(resources);
        self.run_queued(task);
    }

    #[inline(always)]
    pub(super) fn run_queued(&self, Queued { job, stamp }: Queued) {
        let site = job.site();
        if self.start(stamp, site) && !job.is_past_deadline() {
            self.run_job(job, &|ending| self.end(stamp, site, ending));
        } else {
            self.expire(job);
        }
    }

    /// Polls a woken future, which no longer expires.
    pub(super) fn resume(&self, future: Woken) {
        // Taking it may have meant waiting for a lock, which is no part of its run time.
        self.pause_clock();
        if let Some(Assigned { task, resources }) = self.next_poll(future) {
            let (stamp, site) = (task.stamp, task.job.site());
            let charged = self.resources.get().charged;
            self.resources.set(Resources {
                charged,
                ..resources
            });
            self.recorder.task_starts(stamp, site, &self.shared.stamper);
            self.run_job(task.job, &|ending| self.end(stamp, site, ending));
        }
    }

    /// Runs a task where it lies in the ring.
    #[inline(always)]
    pub(super) fn run_from_ring(&self, task: Taken<'_>) {
        let (stamp, site) = (task.stamp, task.site());
        if self.has_task_hooks || task.is_annotated() {
            self.run(task.into_queued().into());
        } else if self.start(stamp, site) {
            task.run(&|ending| self.end(stamp, site, ending));
        } else {
            self.expire(task.into_queued().job);
        }
    }

    /// Starts to time a task, and returns false if that has expired.
    #[inline(always)]
    fn start(&self, stamp: Stamp, site: Site) -> bool {
        self.recorder.task_starts(stamp, site, &self.shared.stamper);
        !self
            .shared
            .timeouts
            .has_expired(stamp, || self.recorder.time())
    }

    #[inline(always)]
    fn end(&self, stamp: Stamp, site: Site, ending: Ending<'_>) {
        let is_plain = ending.is_plain() && !self.has_wrapper && !self.shared.timeouts.are_set();
        if !(is_plain && self.recorder.count_untimed(stamp)) {
            self.end_in_full(stamp, site, ending);
        }
    }

    #[inline(never)]
    fn end_in_full(&self, stamp: Stamp, site: Site, ending: Ending<'_>) {
        if ending.has_expired() {
            self.pause_clock();
            return self.shared.count_expired();
        }
        let (shared, has_timeout) = (&*self.shared, self.shared.timeouts.are_set());
        let timed = self
            .recorder
            .task_ended(stamp, ending, has_timeout, &shared.stamper);
        if has_timeout && let Some((began, ended)) = timed {
            shared.check_run_time(self.recorder.activity(), began, ended);
        }
        if let Some(panic) = ending.panic {
            events::panicked(&shared.name, site, panic);
        }
        // User code follows, and must not count as part of the next task.
        if ending.panic.is_some() || self.has_wrapper {
            self.pause_clock();
        }
        if ending.is_awaited() {
            self.return_early();
        } else if ending.is_poll() {
            // The future is pending, and takes its key and its place with it.
            self.resources.set(self.resources.get().left_by_future());
        }
    }

    #[cold]
    fn expire(&self, job: Job) {
        self.pause_clock();
        self.shared.expire(job);
    }

    #[inline]
    pub(super) fn run_job(&self, job: Job, ended: &dyn Fn(Ending<'_>)) {
        let _shown = self.show_name(&job);
        if self.has_task_hooks {
            (self.callbacks.hooks).run_around(job, &self.shared, ended);
        } else {
            job.run(ended);
        }
    }

    /// Shows a job's name as what this worker is running, until the result is dropped.
    #[inline]
    pub(super) fn show_name(&self, job: &Job) -> Option<ShownLabel<'_>> {
        Some(self.recorder.activity().show(job.name()?, job.site()))
    }

    /// Counts as idle before a result is out, so that its receiver can hand off the next task.
    #[inline(never)]
    fn return_early(&self) {
        let resources = self.resources.get();
        if !resources.is_empty() {
            let mut pool = self.shared.lock_unindexed();
            // If another task waits for the key, this worker is not idle: it has that one to go to.
            if resources.key.is_some_and(|it| pool.backlog.is_awaited(it)) {
                return pool.unlock();
            }
            pool.backlog.release(self.resources.take());
            pool.unlock();
        }
        let ring = &self.shared.ring;
        if ring.is_diverted() || ring.len() == 0 {
            self.set_role(Role::Returning);
        }
    }
}
