//! What becomes of a task that does not fit, or that is cancelled.

use std::sync::Arc;
use std::time::Duration;

use super::admit::WhenFull;
use super::deadlock::Goal;
use super::stack::{self, Code, Need};
use super::{Locked, Shared, context, in_place};
use crate::queue::{Admission, Queued, Resources, TaskOptions, Ticket};
use crate::settings::{Rejection, RejectionHandler};
use crate::sync::{Nanos, now};
use crate::task::{Fate, Job, Overflow, Reason, Task, TaskError, promise};

/// A task that has no stack left to run others queues this many past the capacity. After that it
/// waits for room, if any can come.
const USUAL_EXCESS: usize = 64;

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
    /// The task is queued although the queue is full.
    Overfill,
}

enum InPlace {
    /// The submitter is a worker, and runs the task as it would any other.
    Nested,
    Newest,
    Oldest,
    Ask(RejectionHandler),
}

/// How a wait for room ends if no room comes.
enum Patience {
    Until(Nanos),
    /// If the wait turns out to be a deadlock, the task is refused.
    Refuse,
    /// If the wait turns out to be a deadlock, the task is queued past the capacity.
    Overfill,
}

impl Locked<'_> {
    /// Takes a task out of the queue or the line, and unlocks. False if it was no longer there.
    pub(super) fn cancel(mut self, ticket: Ticket, why: TaskError) -> bool {
        let task = self.backlog.remove(ticket);
        let was_there = task.is_some();
        if let Some(task) = task {
            self.counters.cancelled += 1;
            self.abandon_later(task.job, why);
        }
        self.unlock();
        was_there
    }

    /// How many tasks are queued past the capacity.
    fn excess(&self) -> usize {
        (self.backlog.len()).saturating_sub(self.settings.queue_capacity.limit())
    }

    fn remedy(&self, may_run_on_caller: bool, when_full: WhenFull) -> Remedy {
        use Rejection::{Abort, Block, CallerRuns, Custom, Discard, DiscardOldest, RunOldest};

        let is_hand_off = self.settings.queue_capacity.limit() == 0;
        let is_worker = || context::is_worker_of(self.shared);
        match (when_full, &self.settings.rejection) {
            (WhenFull::Line(deadline), _) => Remedy::Line(deadline),
            (WhenFull::WaitUntil(Nanos::MAX), _) => Remedy::Block(None),
            (WhenFull::WaitUntil(deadline), _) => Remedy::Block(Some(deadline)),
            (WhenFull::WaitOrHelp, _) if is_worker() => Remedy::InPlace(InPlace::Nested),
            (WhenFull::WaitOrHelp, _) => Remedy::Block(None),
            (_, Abort) => Remedy::Refuse,
            (_, DiscardOldest) if !is_hand_off => Remedy::DiscardOldest,
            (_, Discard | DiscardOldest) => Remedy::Discard,
            (WhenFull::Tick, _) => Remedy::Line(None),
            (_, Custom(_)) if !may_run_on_caller => Remedy::Refuse,
            (_, Custom(handler)) => Remedy::InPlace(InPlace::Ask(handler.clone())),
            (WhenFull::Await, _) => Remedy::Line(None),
            // The submitter is an expired task's destructor, and that task's handle waits for it.
            _ if context::is_maintenance_thread() => Remedy::Overfill,
            _ if !may_run_on_caller => Remedy::Block(None),
            (_, Block) if !is_worker() => Remedy::Block(None),
            (_, RunOldest) if !is_hand_off => Remedy::InPlace(InPlace::Oldest),
            (_, Block | CallerRuns | RunOldest) => Remedy::InPlace(InPlace::Newest),
        }
    }
}

impl Shared {
    /// True if the task was still queued or in line.
    pub(crate) fn cancel(&self, ticket: Ticket) -> bool {
        (self.lock_to_reach(ticket)).cancel(ticket, TaskError::Cancelled)
    }

    /// Whether this task waits for room, and half of the places that `max_waiting` allows are taken.
    pub(crate) fn is_in_crowded_line(&self, ticket: Ticket) -> bool {
        // A task in the ring is not in line, which spares most callers the lock.
        matches!(ticket, Ticket::Indexed { .. }) && {
            let pool = self.guarded.lock();
            let half = pool.settings.max_waiting.limit() / 2;
            pool.backlog.is_in_line(ticket) && pool.backlog.in_line() >= half
        }
    }

    pub(super) fn reject(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        task: Queued,
        options: &TaskOptions,
        when_full: WhenFull,
        reason: Reason,
    ) -> Admission {
        match pool.remedy(pool.backlog.may_run_on_caller(&task, options), when_full) {
            Remedy::Refuse => pool.refuse(reason, task.job),
            Remedy::DiscardOldest => discard_oldest(pool, task, options),
            Remedy::Discard => {
                pool.counters.discarded += 1;
                pool.abandon_later(task.job, TaskError::Discarded);
                pool.unlock();
                Ok(None)
            }
            Remedy::Line(deadline) | Remedy::Block(deadline)
                if !pool.has_room_in_line() || deadline.is_some_and(|it| it <= now()) =>
            {
                pool.refuse(Reason::Saturated, task.job)
            }
            Remedy::Line(deadline) => {
                let ticket = pool.backlog.join_line(task, options, None, deadline);
                pool.unlock();
                Ok(Some(ticket))
            }
            Remedy::Block(deadline) => {
                let patience = deadline.map_or(Patience::Refuse, Patience::Until);
                self.wait_for_room(pool, task, options, patience)
            }
            Remedy::Overfill => overfill(pool, task, options),
            Remedy::InPlace(how) if stack::has_room(Need::Optional) => {
                self.run_in_place(pool, how, task, options, reason)
            }
            Remedy::InPlace(how) => self.do_without_stack(pool, how, task, options, reason),
        }
    }

    fn run_in_place(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        how: InPlace,
        task: Queued,
        options: &TaskOptions,
        reason: Reason,
    ) -> Admission {
        if let InPlace::Oldest = how
            && let Some(oldest) = pool.backlog.pop_for_caller(options.resources().group)
        {
            let ticket = pool.enqueue(task, options);
            stack::and_deferred(|| in_place::run_queued_on_caller(self, oldest));
            return Ok(Some(ticket));
        }
        pool.unlock();
        match (how, context::of(self)) {
            (InPlace::Ask(handler), _) => return self.ask(&handler, task.job, reason),
            (InPlace::Nested, Some(worker)) => {
                stack::and_deferred(|| worker.run_nested(task.into()))
            }
            _ => stack::and_deferred(|| in_place::run_on_caller(self, task.job)),
        }
        Ok(None)
    }

    /// Finds another way for a task that its submitter has no stack left to run.
    fn do_without_stack(
        self: &Arc<Self>,
        pool: Locked<'_>,
        how: InPlace,
        task: Queued,
        options: &TaskOptions,
        reason: Reason,
    ) -> Admission {
        let is_flooding = stack::count_miss().min(pool.excess()) >= USUAL_EXCESS;
        match (stack::top().map(|it| it.code), how) {
            // Handlers are passing the task round in a circle.
            (Some(Code::Handler), _) => pool.refuse(reason, task.job),
            // The submitter may have many more, so it is slowed down while a worker can make room.
            _ if is_flooding && pool.has_room_in_line() => {
                self.wait_for_room(pool, task, options, Patience::Overfill)
            }
            // A submitter runs the task once its stack has unwound, as the policy says. A worker
            // goes back to the queue instead, so that an endless chain cannot starve that.
            (Some(_), InPlace::Newest | InPlace::Oldest) if !context::is_worker_of(self) => {
                let (ticket, shared) = (overfill(pool, task, options)?, Arc::clone(self));
                let run = move |ticket| _ = in_place::run_towards(&shared, ticket, None);
                stack::defer(None, move || ticket.into_iter().for_each(run));
                Ok(ticket)
            }
            _ => overfill(pool, task, options),
        }
    }

    fn wait_for_room(
        self: &Arc<Self>,
        mut pool: Locked<'_>,
        task: Queued,
        options: &TaskOptions,
        patience: Patience,
    ) -> Admission {
        let (answer, mut admission) = promise();
        let ticket = pool.backlog.join_line(task, options, Some(answer), None);
        pool.unlock();

        if let Patience::Until(deadline) = patience {
            if !admission.wait(Some(Duration::from_nanos(deadline.saturating_sub(now())))) {
                self.with_lock(|pool| pool.turn_away(Some(ticket), Reason::Saturated));
            }
        } else if self.is_inside() {
            // A deadlock ends this wait through its answer, like anything else.
            let may_overfill = matches!(patience, Patience::Overfill);
            let _ = self.wait_inside(Goal::Room { may_overfill }, Some(ticket), |it| {
                admission.wait(Some(it))
            });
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
        let occupant = in_place::occupant(self, Code::Handler, Resources::default());
        let ask = || self.contain_hook("the rejection handler", || (handler.0)(overflow));
        stack::and_deferred(|| stack::enter(occupant, ask));
        job.map_or(Ok(None), |job| self.lock().refuse(reason, job))
    }

    /// Lets a task out of the pool, to be counted when it is run or dropped.
    fn give_up(self: &Arc<Self>, job: Job) -> Task {
        let shared = Arc::clone(self);
        let settle = move |job, fate| match fate {
            Fate::Run => stack::and_deferred(|| in_place::run_on_caller(&shared, job)),
            Fate::Drop => {
                shared.guarded.lock().counters.discarded += 1;
                in_place::abandon(&shared, job, TaskError::Discarded);
            }
        };
        Task::rejected(job, Box::new(settle))
    }
}

/// Accepts a task although the queue is full, for a submitter that can neither run it nor wait.
///
/// The task is not put in line, where a shutdown would drop it although its submitter was told `Ok`.
/// It does count towards `max_waiting`.
fn overfill(pool: Locked<'_>, task: Queued, options: &TaskOptions) -> Admission {
    if pool.backlog.in_line() + pool.excess() >= pool.settings.max_waiting.limit() {
        return pool.refuse(Reason::Saturated, task.job);
    }
    Ok(Some(pool.enqueue(task, options)))
}

fn discard_oldest(mut pool: Locked<'_>, task: Queued, options: &TaskOptions) -> Admission {
    loop {
        let room = pool.room();
        let queued = pool.queued_in_group(options);
        if room.has_slot_for(queued)
            || (room.has_idle_worker && pool.backlog.would_be_ready(options))
        {
            return Ok(Some(pool.enqueue(task, options)));
        }
        let evicted = pool.backlog.evict(options, room.lacks_workers);
        // Workers may have emptied the ring since the look for room.
        if evicted.is_none() && pool.room().has_slot_for(queued) {
            continue;
        }
        pool.counters.discarded += 1;
        match evicted {
            Some(evicted) => pool.abandon_later(evicted.job, TaskError::Discarded),
            None => {
                pool.abandon_later(task.job, TaskError::Discarded);
                pool.unlock();
                return Ok(None);
            }
        }
        // A group that is past its part of the queue swaps one task for another.
        if queued > 0 {
            return Ok(Some(pool.enqueue(task, options)));
        }
    }
}
