//! Admission, and the rejection policies.

use std::sync::Arc;

use super::locked::Locked;
use super::shared::Shared;
use super::{State, context, spawn};
use crate::queue::{DEEP_BACKLOG, Queued, Ticket};
use crate::settings::{Growth, Rejection, RejectionHandler};
use crate::sync::thread;
use crate::task::{
    Fate, Job, Overflow, Promise, Reason, Site, Task, TaskError, Work, contain, promise,
};

/// How often a submitter yields before it joins the line for room.
const MAX_YIELDS: u32 = 4;

/// The task's ticket if it was queued, or the task back if it was refused.
pub(super) type Admission = Result<Option<Ticket>, (Reason, Job)>;

/// A submitter that waits for room. Whoever makes room queues the task for it.
pub(super) struct Waiter {
    pub(super) job: Job,
    pub(super) answer: Promise<Admission>,
}

#[must_use]
enum Placement {
    NewWorker,
    Queue,
    /// The only worker is being started. If that fails, a queued task would be stranded (rule 3).
    AfterFirstThread,
    Policy(Reason),
    Refuse(Reason),
}

impl Shared {
    #[inline(always)]
    pub(super) fn offer<W: Work>(self: &Arc<Self>, work: W, site: Site) -> Admission {
        if Job::holds_inline::<W>() {
            self.offer_with(|| Job::new(work, site))
        } else {
            let job = Job::new(work, site);
            self.offer_with(|| job)
        }
    }

    /// `job` is called late, so that it can write straight into the slot, and must be instant.
    #[inline(always)]
    fn offer_with(self: &Arc<Self>, job: impl FnOnce() -> Job) -> Admission {
        let stamp = self.stamper.stamp(self.ring.pushed());
        match self.ring.claim() {
            Some(slot) => {
                let index = slot.fill(Queued { job: job(), stamp });
                self.announce_work();
                Ok(Some(Ticket::in_ring(index)))
            }
            None => self.admit(Queued { job: job(), stamp }),
        }
    }

    #[inline(never)]
    fn admit(self: &Arc<Self>, mut task: Queued) -> Admission {
        let (mut thread_refused, mut yields) = (false, 0);
        let mut pool = self.lock();
        pool.ledger.submitted_under_lock += 1;
        loop {
            match pool.place(thread_refused) {
                Placement::Queue => return Ok(Some(pool.backlog.push(task))),
                Placement::Policy(_) if yields < MAX_YIELDS && pool.is_worth_a_yield() => {
                    drop(pool);
                    yields += 1;
                    thread::yield_now();
                }
                Placement::Policy(reason) => return self.reject(pool, task, reason),
                Placement::Refuse(reason) => return pool.refuse(reason, task.job),
                Placement::NewWorker => match self.start_worker(pool, Some(task)) {
                    Ok(()) => return Ok(None),
                    Err(returned) => {
                        task = returned.expect("the worker had a first task");
                        thread_refused = true;
                    }
                },
                Placement::AfterFirstThread => {
                    drop(pool);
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

    fn reject(self: &Arc<Self>, mut pool: Locked<'_>, task: Queued, reason: Reason) -> Admission {
        let is_hand_off = pool.settings.queue_capacity.limit() == 0;
        match pool.settings.rejection.clone() {
            Rejection::Abort => pool.refuse(reason, task.job),
            Rejection::Block if !context::is_worker_of(self) => wait_for_room(pool, task.job),
            Rejection::RunOldest if !is_hand_off => {
                let oldest = pool.backlog.pop();
                let ticket = pool.backlog.push(task);
                drop(pool);
                if let Some(oldest) = oldest {
                    self.give_up(oldest.job).run();
                }
                Ok(Some(ticket))
            }
            Rejection::DiscardOldest if !is_hand_off => {
                let mut evicted = Vec::new();
                while !pool.has_room() {
                    evicted.extend(pool.backlog.pop());
                }
                pool.ledger.discarded += evicted.len() as u64;
                let ticket = pool.backlog.push(task);
                drop(pool);
                for task in evicted {
                    task.job.abandon(TaskError::Discarded);
                }
                Ok(Some(ticket))
            }
            Rejection::CallerRuns | Rejection::RunOldest | Rejection::Block => {
                drop(pool);
                self.give_up(task.job).run();
                Ok(None)
            }
            Rejection::Discard | Rejection::DiscardOldest => {
                pool.ledger.discarded += 1;
                drop(pool);
                task.job.abandon(TaskError::Discarded);
                Ok(None)
            }
            Rejection::Custom(handler) => {
                drop(pool);
                self.ask(&handler, task.job, reason)
            }
        }
    }

    fn ask(self: &Arc<Self>, handler: &RejectionHandler, job: Job, reason: Reason) -> Admission {
        let mut job = Some(job);
        let overflow = Overflow {
            pool_name: &self.name,
            reason,
            take: Box::new(|| self.give_up(job.take().expect("taken once"))),
        };
        contain(|| (handler.0)(overflow));
        job.map_or(Ok(None), |job| self.lock().refuse(reason, job))
    }

    /// Lets a task out of the pool, to be counted when it is run or dropped.
    fn give_up(self: &Arc<Self>, job: Job) -> Task {
        let shared = Arc::clone(self);
        let account = move |fate| {
            let ledger = &mut shared.guarded.lock().ledger;
            match fate {
                Fate::Started => ledger.caller_ran += 1,
                Fate::Panicked => ledger.panicked_on_callers += 1,
                Fate::Dropped => ledger.discarded += 1,
            }
        };
        Task::rejected(job, Box::new(account))
    }
}

fn wait_for_room(mut pool: Locked<'_>, job: Job) -> Admission {
    let (answer, mut admission) = promise();
    pool.waiters.push_back(Waiter { job, answer });
    drop(pool);
    admission.receive()
}

impl Locked<'_> {
    /// The JDK's three steps: a core worker, the queue, an extra worker.
    fn place(&mut self, thread_refused: bool) -> Placement {
        if self.state() != State::Running {
            return Placement::Refuse(Reason::ShutDown);
        }
        let workers = self.workers();
        if workers < self.settings.core_size.max(1) && !thread_refused {
            return Placement::NewWorker;
        }
        if self.threads.live == 0 {
            // A spawner that submits would be waiting for itself.
            return if workers == 0 || spawn::is_in_spawner() {
                Placement::Refuse(Reason::NoThread)
            } else {
                Placement::AfterFirstThread
            };
        }

        self.admit_waiters();
        let may_grow = workers < self.settings.max_size && !thread_refused;
        let grows_first = self.settings.growth == Growth::Eager && may_grow && {
            let (queued, idle) = self.queued_and_idle();
            queued >= idle
        };
        if !grows_first && self.waiters.is_empty() && self.has_room() {
            Placement::Queue
        } else if may_grow {
            Placement::NewWorker
        } else if thread_refused {
            Placement::Policy(Reason::NoThread)
        } else {
            Placement::Policy(Reason::Saturated)
        }
    }

    /// Submitters that sleep on a full queue are woken one for each free slot, at a context switch
    /// a task. Letting the workers run first frees slots by the hundred. A yield can cost a time
    /// slice, so the queue has to be long enough to keep the workers busy meanwhile.
    fn is_worth_a_yield(&self) -> bool {
        self.settings.rejection == Rejection::Block
            && self.settings.queue_capacity.limit() >= DEEP_BACKLOG
    }

    fn refuse(mut self, reason: Reason, job: Job) -> Admission {
        self.ledger.refused += 1;
        Err((reason, job))
    }
}
