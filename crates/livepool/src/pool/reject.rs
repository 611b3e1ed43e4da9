//! What becomes of a task that does not fit.

use std::sync::Arc;
use std::time::Duration;

use super::admit::WhenFull;
use super::deadlock::Goal;
use super::locked::Locked;
use super::shared::Shared;
use super::stack::{self, Need};
use super::{context, in_place, maintenance};
use crate::queue::{Admission, Assigned, Queued, Terms};
use crate::settings::{Rejection, RejectionHandler};
use crate::sync::{Nanos, now};
use crate::task::{Fate, Job, Overflow, Reason, Task, TaskError, contain, promise};

/// What the submitter's wish and the pool's policy come to for one task.
enum Remedy {
    Refuse,
    Discard,
    DiscardOldest,
    /// The task waits in line until this time, and the submitter goes on.
    Line(Option<Nanos>),
    /// The task waits in line until this time, and the submitter with it.
    Block(Option<Nanos>),
    /// The submitter runs user code, if its stack has room (rule 8).
    InPlace(InPlace),
}

enum InPlace {
    /// The submitter is a worker, and runs the task as it would any other.
    Nested,
    Newest,
    Oldest,
    Ask(RejectionHandler),
}

impl Locked<'_> {
    fn remedy(&self, terms: &Terms, when_full: WhenFull) -> Remedy {
        use Rejection::{Abort, Block, CallerRuns, Custom, Discard, DiscardOldest, RunOldest};

        let is_hand_off = self.settings.queue_capacity.limit() == 0;
        let is_worker = || context::is_worker_of(self.shared);
        match (when_full, &self.settings.rejection) {
            (WhenFull::Line(deadline), _) => Remedy::Line(deadline),
            (WhenFull::WaitUntil(deadline), _) => Remedy::Block(Some(deadline)),
            (WhenFull::WaitOrHelp, _) if is_worker() => Remedy::InPlace(InPlace::Nested),
            (WhenFull::WaitOrHelp, _) => Remedy::Block(None),
            (_, Abort) => Remedy::Refuse,
            (_, DiscardOldest) if !is_hand_off => Remedy::DiscardOldest,
            (_, Discard | DiscardOldest) => Remedy::Discard,
            // A maintenance thread submits ticks, and has more of them and of handles to see to.
            _ if maintenance::is_this_thread() => Remedy::Line(None),
            (_, Custom(_)) if !terms.may_run_on_caller() => Remedy::Refuse,
            (_, Custom(handler)) => Remedy::InPlace(InPlace::Ask(handler.clone())),
            (WhenFull::Await, _) => Remedy::Line(None),
            _ if !terms.may_run_on_caller() => Remedy::Block(None),
            (_, Block) if !is_worker() => Remedy::Block(None),
            (_, RunOldest) if !is_hand_off => Remedy::InPlace(InPlace::Oldest),
            (_, Block | CallerRuns | RunOldest) => Remedy::InPlace(InPlace::Newest),
        }
    }
}

impl Shared {
    pub(super) fn reject(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        task: Queued,
        terms: Terms,
        when_full: WhenFull,
        reason: Reason,
    ) -> Admission {
        match pool.remedy(&terms, when_full) {
            Remedy::Refuse => pool.refuse(reason, task.job),
            Remedy::DiscardOldest => discard_oldest(pool, task, terms),
            Remedy::Discard => {
                pool.ledger.discarded += 1;
                pool.abandon_later(task.job, TaskError::Discarded);
                Ok(None)
            }
            Remedy::Line(deadline) | Remedy::Block(deadline)
                if !pool.has_room_in_line() || deadline.is_some_and(|it| it <= now()) =>
            {
                pool.refuse(Reason::Saturated, task.job)
            }
            Remedy::Line(deadline) => Ok(Some(pool.backlog.join_line(task, terms, None, deadline))),
            Remedy::Block(deadline) => self.wait_for_room(pool, task, terms, deadline),
            Remedy::InPlace(how) if stack::has_room(Need::Optional) => {
                self.run_in_place(pool, how, task, terms, reason)
            }
            Remedy::InPlace(how) => self.queue_past_capacity(pool, how, task, terms),
        }
    }

    fn run_in_place(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        how: InPlace,
        task: Queued,
        terms: Terms,
        reason: Reason,
    ) -> Admission {
        if let InPlace::Oldest = how
            && let Some(Assigned { task: oldest, .. }) = pool.backlog.pop_for_caller()
        {
            let ticket = pool.backlog.push(task, terms);
            drop(pool);
            stack::and_deferred(|| self.run_queued_on_caller(oldest));
            return Ok(Some(ticket));
        }
        drop(pool);
        match (how, context::of(self)) {
            (InPlace::Ask(handler), _) => return self.ask(&handler, task.job, reason),
            (InPlace::Nested, Some(worker)) => {
                stack::and_deferred(|| worker.run_nested(task.into()))
            }
            _ => stack::and_deferred(|| self.run_on_caller(task.job)),
        }
        Ok(None)
    }

    /// Accepts a task that its submitter has no stack left to run.
    ///
    /// Such a task is not put in line, where a shutdown would drop it although its submitter was
    /// told `Ok`. It does count towards `max_waiting`, which is then the only bound on the queue.
    fn queue_past_capacity(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        how: InPlace,
        task: Queued,
        terms: Terms,
    ) -> Admission {
        let excess = (pool.backlog.len()).saturating_sub(pool.settings.queue_capacity.limit());
        let is_allowed = pool.backlog.in_line() + excess < pool.settings.max_waiting.limit();
        if !is_allowed {
            return pool.refuse(Reason::Saturated, task.job);
        }
        let ticket = pool.backlog.push(task, terms);
        drop(pool);
        // A worker goes back to the queue, so that an endless chain cannot starve the tasks there.
        // Any other submitter has to run the task after all, or nothing would slow it down.
        if matches!(how, InPlace::Newest | InPlace::Oldest)
            && !context::is_worker_of(self)
            && stack::top().is_some()
        {
            self.run_when_unwound(ticket);
        }
        Ok(Some(ticket))
    }

    fn wait_for_room(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        task: Queued,
        terms: Terms,
        deadline: Option<Nanos>,
    ) -> Admission {
        let (answer, mut admission) = promise();
        let ticket = pool.backlog.join_line(task, terms, Some(answer), None);
        drop(pool);

        if let Some(deadline) = deadline {
            if !admission.wait(Some(Duration::from_nanos(deadline.saturating_sub(now())))) {
                self.lock().turn_away(Some(ticket), Reason::Saturated);
            }
        } else if self.is_inside() {
            // A deadlock ends this wait through its answer, like anything else.
            let _ = self.wait_inside(Goal::Room, Some(ticket), |it| admission.wait(Some(it)));
        }
        admission.receive()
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
        let settle = move |job, fate| match fate {
            Fate::Run => stack::and_deferred(|| shared.run_on_caller(job)),
            Fate::Drop => {
                shared.guarded.lock().ledger.discarded += 1;
                in_place::abandon(shared.address(), job, TaskError::Discarded);
            }
        };
        Task::rejected(job, Box::new(settle))
    }
}

fn discard_oldest(mut pool: Locked<'_>, task: Queued, terms: Terms) -> Admission {
    loop {
        let room = pool.room();
        if room.has_slot || (room.has_idle_worker && pool.backlog.would_be_ready(&terms)) {
            return Ok(Some(pool.backlog.push(task, terms)));
        }
        let evicted = pool.backlog.evict(terms.priority, room.lacks_workers);
        // Workers may have emptied the ring since the look for room.
        if evicted.is_none() && pool.room().has_slot {
            continue;
        }
        pool.ledger.discarded += 1;
        match evicted {
            Some(evicted) => pool.abandon_later(evicted.job, TaskError::Discarded),
            None => {
                pool.abandon_later(task.job, TaskError::Discarded);
                return Ok(None);
            }
        }
    }
}
