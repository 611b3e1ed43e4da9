//! Admission: a new worker, the queue, or else the rejection policy.

use std::sync::Arc;

use super::annotated::{self, Annotated, Annotation, Annotations, CapturedContext, Inline};
use super::throttle::Throttle;
use super::{Locked, Shared, sleep, spawn};
use crate::member::State;
use crate::queue::{Admission, Queued, TaskOptions, Ticket};
use crate::settings::{Growth, Rejection};
use crate::stats::Stamp;
use crate::sync::Nanos;
use crate::task::{Job, Name, Reason, Site, TaskError, Work};

/// What the submitter wants done if the task does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenFull {
    Policy,
    /// Follow the policy, but leave the task in line if the policy would block the submitter or
    /// make it run a task.
    Await,
    /// As `Await`, but also left in line under a custom policy. It is for a periodic job's tick.
    Tick,
    /// Leave it in line, whatever the policy, and refuse it if it is still there at this time.
    Line(Option<Nanos>),
    /// Block until this time, whatever the policy.
    WaitUntil(Nanos),
    /// Block whatever the policy; on one of the pool's own workers, run the task in place.
    WaitOrHelp,
}

#[must_use]
enum Placement {
    NewWorker,
    /// The task is held, so a new worker cannot begin with it.
    IdleWorker,
    Queue,
    /// The only worker is being started. If that fails, a queued task would be stranded (rule 3).
    AfterFirstThread,
    Policy(Reason),
    Refuse(Reason),
}

/// What has come of starting a thread for this task.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spawned {
    NotTried,
    Started,
    Refused,
}

impl Shared {
    /// Offers a task that has no options.
    #[inline(always)]
    pub(crate) fn offer<W: Work>(
        self: &Arc<Self>,
        work: W,
        site: Site,
        when_full: WhenFull,
    ) -> Admission {
        if Job::holds_inline::<W>() && !annotated::may_need_context(self) {
            let stamp = self.stamper.stamp(self.ring.pushed());
            self.offer_plain(|| Job::new(work, site), stamp, when_full)
        } else {
            let job = Job::new(work, site);
            self.offer_job(
                job,
                Annotations::default(),
                CapturedContext::capture(self),
                &TaskOptions::PLAIN,
                when_full,
            )
        }
    }

    /// Offers a task that may have any options. What fits in a slot of the ring goes there as it is.
    #[inline(always)]
    pub(crate) fn offer_with<W: Work>(
        self: &Arc<Self>,
        mut work: W,
        site: Site,
        (annotations, options): (Annotations, &TaskOptions),
        when_full: WhenFull,
    ) -> Admission {
        if options.is_plain() && !matches!(when_full, WhenFull::Line(_)) {
            let pushed = match (&annotations.name, annotations.deadline) {
                (None, None) => return self.offer(work, site, when_full),
                (Some(Name::Short(name)), None) => self.push_inline(work, *name, site),
                (None, Some(deadline)) if self.timer.start() => (self
                    .push_inline(work, deadline, site))
                .inspect(|_| self.watch_ring_by(deadline)),
                _ => Err(work),
            };
            work = match pushed {
                Ok(ticket) => return Ok(Some(ticket)),
                Err(work) => work,
            };
        }
        let mut job = Job::new(work, site);
        if annotations.is_empty()
            && self.inbox.may_take(options)
            && !annotated::may_need_context(self)
        {
            self.note_submitter();
            job = match self.push_to_inbox(job, options) {
                Ok(ticket) => return Ok(Some(ticket)),
                Err(job) => job,
            };
        }
        let captured = CapturedContext::capture(self);
        self.offer_job(job, annotations, captured, options, when_full)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push_inline<W: Work, A: Annotation>(
        self: &Arc<Self>,
        work: W,
        annotation: A,
        site: Site,
    ) -> Result<Ticket, W> {
        if !Job::holds_inline::<Inline<W, A>>() || annotated::may_need_context(self) {
            return Err(work);
        }
        self.note_submitter();
        let stamp = self.stamper.stamp(self.ring.pushed());
        let Some(slot) = self.ring.claim() else {
            return Err(work);
        };
        let job = Job::new(Inline(work, annotation), site);
        let index = slot.fill(Queued { job, stamp });
        sleep::announce_work(self);
        Ok(Ticket::Ring(index))
    }

    #[inline(never)]
    pub(crate) fn offer_job(
        self: &Arc<Self>,
        job: Job,
        annotations: Annotations,
        captured: CapturedContext,
        options: &TaskOptions,
        when_full: WhenFull,
    ) -> Admission {
        let deadline = annotations.deadline;
        let job = Annotated::wrap(job, annotations, captured);
        let needs_timer =
            options.delay.or(deadline).is_some() || matches!(when_full, WhenFull::Line(Some(_)));
        let admission = if needs_timer && !self.timer.start() {
            self.count_refusal();
            Err((Reason::NoThread, job))
        } else if options.is_plain() {
            let stamp = self.stamp(job.properties().is_future, self.ring.pushed());
            self.offer_plain(|| job, stamp, when_full)
        } else {
            self.note_submitter();
            self.offer_past_ring(job, None, options, when_full)
        };
        if let (Some(deadline), Ok(Some(Ticket::Ring(_) | Ticket::Inbox(_)))) =
            (deadline, &admission)
        {
            self.watch_ring_by(deadline);
        }
        admission.map_err(|(reason, job)| (reason, Annotated::unwrap(job)))
    }

    /// Queues a task if that takes no new thread and no policy, either of which may run user code.
    /// Otherwise it gives the task back uncounted.
    pub(crate) fn offer_to_queue(
        &self,
        job: Job,
        annotations: Annotations,
        options: &TaskOptions,
    ) -> Result<Ticket, Job> {
        let job = Annotated::wrap(job, annotations, CapturedContext::default());
        let (stamp, mut pool) = (Stamp::now(), self.lock());
        let Placement::Queue = pool.place(options, Spawned::NotTried) else {
            pool.unlock();
            return Err(Annotated::unwrap(job));
        };
        pool.counters.submitted_under_lock += 1;
        Ok(pool.enqueue(Queued { job, stamp }, options))
    }

    /// Counts a task that was refused before it got as far as the lock.
    pub(crate) fn count_refusal(&self) {
        let counters = &mut self.guarded.lock().counters;
        counters.submitted_under_lock += 1;
        counters.refused += 1;
    }

    /// Tries the ring first, without the lock. `job` is called only once a slot is won, so that it
    /// writes straight into it. Workers wait for that slot meanwhile, so `job` must be instant.
    #[inline(always)]
    fn offer_plain(
        self: &Arc<Self>,
        job: impl FnOnce() -> Job,
        stamp: Stamp,
        when_full: WhenFull,
    ) -> Admission {
        self.note_submitter();
        match self.ring.claim() {
            Some(slot) => {
                let index = slot.fill(Queued { job: job(), stamp });
                sleep::announce_work(self);
                Ok(Some(Ticket::Ring(index)))
            }
            None => self.offer_past_ring(job(), Some(stamp), &TaskOptions::PLAIN, when_full),
        }
    }

    /// A poll may not end its task, so a future cannot be timed in a batch with others.
    #[inline(always)]
    fn stamp(&self, is_future: bool, position: u64) -> Stamp {
        match is_future {
            true => Stamp::now(),
            false => self.stamper.stamp(position),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push_to_inbox(&self, job: Job, options: &TaskOptions) -> Result<Ticket, Job> {
        let is_future = job.properties().is_future;
        let turn = self
            .inbox
            .push(job, options, |turn| self.stamp(is_future, turn))?;
        sleep::announce_work(self);
        Ok(Ticket::Inbox(turn))
    }

    /// Tries the inbox, and then takes the lock.
    #[inline(never)]
    fn offer_past_ring(
        self: &Arc<Self>,
        mut job: Job,
        stamp: Option<Stamp>,
        options: &TaskOptions,
        when_full: WhenFull,
    ) -> Admission {
        if self.inbox.may_take(options) {
            job = match self.push_to_inbox(job, options) {
                Ok(ticket) => return Ok(Some(ticket)),
                Err(job) => job,
            };
        }
        let stamp = stamp.unwrap_or_else(Stamp::now);
        self.admit(Queued { job, stamp }, options, when_full)
    }

    /// Decides under the lock where a task goes.
    #[inline(never)]
    fn admit(
        self: &Arc<Self>,
        mut task: Queued,
        options: &TaskOptions,
        when_full: WhenFull,
    ) -> Admission {
        let (mut spawned, mut throttle) = (Spawned::NotTried, Throttle::default());
        let mut pool = self.lock();
        pool.counters.submitted_under_lock += 1;
        loop {
            if task.job.is_past_deadline() && pool.state() == State::Running {
                pool.counters.expired += 1;
                pool.abandon_later(task.job, TaskError::Expired);
                pool.unlock();
                return Ok(None);
            }
            match pool.place(options, spawned) {
                Placement::Queue => return Ok(Some(pool.enqueue(task, options))),
                Placement::Policy(_) if throttle.applies(&pool, pool.will_block(when_full)) => {
                    pool.unlock();
                    throttle.wait(self);
                }
                Placement::Policy(reason) => {
                    return self.reject(pool, task, options, when_full, reason);
                }
                Placement::Refuse(reason) => return pool.refuse(reason, task.job),
                Placement::NewWorker => {
                    let first_task = pool.backlog.bypass(task, options);
                    let Err(returned) = self.start_worker(pool, Some(first_task)) else {
                        return Ok(None);
                    };
                    task = returned.expect("the worker had a first task");
                    spawned = Spawned::Refused;
                }
                Placement::IdleWorker => {
                    pool.threads.started_for_held += 1;
                    let started = self.start_worker(pool, None);
                    spawned = started.map_or(Spawned::Refused, |()| Spawned::Started);
                    pool = self.lock();
                    pool.threads.started_for_held -= 1;
                    continue;
                }
                Placement::AfterFirstThread => {
                    pool.unlock();
                    self.await_first_thread();
                }
            }
            pool = self.lock();
        }
    }

    fn await_first_thread(&self) {
        drop(self.changed.wait_until(self.guarded.lock(), None, |pool| {
            pool.threads.live > 0
                || self.control.workers() == 0
                || self.control.state() != State::Running
        }));
    }
}

impl Locked<'_> {
    /// The JDK's three steps: a core worker, the queue, an extra worker.
    fn place(&mut self, options: &TaskOptions, spawned: Spawned) -> Placement {
        if self.state() != State::Running {
            return Placement::Refuse(Reason::ShutDown);
        }
        // What comes in from the line goes ahead of this task, and may fill its group.
        // Nor may another task take its key through the inbox, once it has been found free.
        self.backlog.shut_gate_and_index();
        self.admit_waiters();
        let (workers, is_ready) = (self.workers(), self.backlog.would_be_ready(options));
        let grow = if is_ready {
            Placement::NewWorker
        } else {
            Placement::IdleWorker
        };
        let needed = match spawned {
            Spawned::NotTried => self.settings.core_size.max(1),
            Spawned::Started => 1,
            Spawned::Refused => 0,
        };
        if workers < needed {
            return grow;
        }
        if self.threads.live == 0 {
            // A spawner that submits would be waiting for itself.
            return if workers == 0 || spawn::is_in_spawner() {
                Placement::Refuse(Reason::NoThread)
            } else {
                Placement::AfterFirstThread
            };
        }

        let may_grow = workers < self.limit() && spawned != Spawned::Refused;
        let is_eager = self.settings.growth != Growth::QueueFirst;
        let room = self.room();
        if is_ready && room.has_idle_worker {
            Placement::Queue
        } else if is_ready && is_eager && may_grow {
            grow
        } else if room.has_slot_for(self.queued_in_group(options))
            && (self.backlog.in_line() == 0 || self.next_for_slot(&room).is_none())
        {
            Placement::Queue
        } else if may_grow && (is_ready || room.lacks_workers) {
            grow
        } else if spawned == Spawned::Refused {
            Placement::Policy(Reason::NoThread)
        } else {
            Placement::Policy(Reason::Saturated)
        }
    }

    fn will_block(&self, when_full: WhenFull) -> bool {
        match when_full {
            WhenFull::Policy => self.settings.rejection == Rejection::Block,
            other => other == WhenFull::WaitOrHelp,
        }
    }

    /// Queues a task, and unlocks.
    pub(super) fn enqueue(mut self, task: Queued, options: &TaskOptions) -> Ticket {
        let ticket = self.backlog.push(task, options);
        self.unlock();
        ticket
    }

    /// Gives a task back to its submitter, and unlocks.
    pub(super) fn refuse(mut self, reason: Reason, job: Job) -> Admission {
        self.counters.refused += 1;
        self.unlock();
        Err((reason, job))
    }
}
