//! How a thread waits on a pool while it runs one of that pool's tasks: for a task, a scope or room.
//!
//! Such a thread holds a worker, a key, a place in a group or a result that others may need. So a worker runs the task
//! that it waits for if it can, and a thread that has to block first looks for a
//! [deadlock](super::deadlock). It looks again after each pause, since a shrink, a released key or
//! the end of a delay can close a deadlock without any thread blocking.

use std::sync::Arc;
use std::time::Duration;

use super::context;
use super::deadlock::{Goal, Verdict, Waiter};
use super::stack::{self, Need};
use super::wake::Woken;
use super::{Locked, Shared, in_place};
use crate::queue::{Position, Ticket};
use crate::task::{Reason, TaskError};

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
/// A held task or a future that becomes ready wakes nobody who waits for it, so this is how late it
/// can be.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
/// A task that has started wakes its waiter by ending, so this only bounds how long a deadlock lasts.
const PAUSE_FOR_STARTED_TASK: Duration = Duration::from_millis(100);

/// The task that was joined has started, and is itself waiting for the joiner.
pub(crate) struct Deadlocked;

impl Shared {
    /// Whether the calling thread runs one of this pool's tasks, as a worker or in place.
    pub(crate) fn is_inside(&self) -> bool {
        context::is_worker_of(self) || stack::has_task_of(self.address())
    }

    /// Waits for `goal` on a thread that [is inside](Self::is_inside) the pool.
    ///
    /// `has_ended` blocks for up to the time that it is given, and says whether the wait is over.
    /// For a scope, the wait is also over once the task with this ticket has left the queue.
    pub(crate) fn wait_inside(
        self: &Arc<Self>,
        goal: Goal,
        ticket: Option<Ticket>,
        mut has_ended: impl FnMut(Duration) -> bool,
    ) -> Result<(), Deadlocked> {
        let (worker, has_room) = (context::of(self), stack::has_room(Need::Awaited));
        let helper = worker.as_deref().filter(|_| has_room && !goal.is_room());
        let mut waiter = Waiter {
            number: None,
            goal,
            ticket,
            is_worker: worker.as_ref().is_some_and(|it| !it.has_left.get()),
            helps: helper.is_some(),
            may_stand_in: has_room && worker.is_none(),
            tasks: Vec::new(),
            resources: Vec::new(),
        };
        let (mut pause, mut may_grow, mut is_goals_turn) = (SHORTEST_PAUSE, true, true);
        while !has_ended(Duration::ZERO) {
            if let (Some(ticket), Some(_)) = (ticket, helper) {
                let mut ran = false;
                stack::and_deferred(|| ran = in_place::run_towards(self, ticket, helper));
                if ran && matches!(goal, Goal::Scope(_)) {
                    break;
                } else if ran {
                    continue;
                }
            }
            // A scope cannot give up, so it drops its own task even with no room to spare.
            if (has_room || matches!(goal, Goal::Scope(_)))
                && goal.task().is_some_and(stack::resolve_deferred)
            {
                continue;
            }
            waiter.tasks = stack::tasks();
            waiter.resources = stack::resources_of(self.address());
            let own = worker.as_ref().map(|it| it.resources.get());
            waiter.resources.extend(own.filter(|it| !it.is_empty()));

            let mut pool = self.lock();
            let is_queued = ticket.is_some_and(|it| pool.backlog.position(it) != Position::Gone);
            if matches!(goal, Goal::Scope(_)) && ticket.is_some() && !is_queued {
                pool.unlock();
                break;
            }
            let is_last_free =
                pool.waiters.workers + usize::from(waiter.is_worker) >= pool.workers();
            let number = pool.waiters.add(waiter);
            // Rule 10: the wait may be for a future that no other worker is free to poll.
            let needs_poll = is_last_free && pool.needs_woken_future(goal, ticket);
            let mut verdict = pool.check_for_deadlock(number, may_grow);
            if verdict == Verdict::Wait && needs_poll && !has_room && matches!(goal, Goal::Task(_))
            {
                verdict = pool.way_out_with_no_poll(is_queued, may_grow);
            }
            if verdict == Verdict::Wait {
                pool.unlock();
                let poller = helper.filter(|_| needs_poll);
                let woken = poller.and_then(|_| self.next_to_poll(goal, &mut is_goals_turn));
                has_ended(match woken {
                    Some(_) => Duration::ZERO,
                    None if is_queued || self.futures.are_under_way() => pause,
                    None => PAUSE_FOR_STARTED_TASK,
                });
                waiter = self.guarded.lock().waiters.remove(number);
                pause = LONGEST_PAUSE.min(2 * pause);
                if let Some((poller, woken)) = poller.zip(woken) {
                    poller.poll_nested(woken);
                    pause = SHORTEST_PAUSE;
                }
                continue;
            }
            waiter = pool.waiters.remove(number);
            match (verdict, ticket.filter(|_| is_queued)) {
                (Verdict::Grow, _) => {
                    pool.make_way_for_a_worker();
                    may_grow = self.start_worker(pool, None).is_ok();
                }
                (Verdict::RunTask, Some(ticket)) => {
                    pool.unlock();
                    stack::and_deferred(|| _ = in_place::run_towards(self, ticket, None));
                }
                (Verdict::Borrow, Some(ticket)) => {
                    let task = in_place::take_even_if_capped(pool, ticket, true);
                    let worker = helper.expect("only a worker that helps borrows");
                    stack::and_deferred(|| task.into_iter().for_each(|it| worker.run_nested(it)));
                }
                (Verdict::Overfill, Some(ticket)) => {
                    pool.admit(ticket);
                    pool.unlock();
                }
                (Verdict::TakeBack, Some(ticket)) => {
                    pool.turn_away(Some(ticket), Reason::Saturated);
                    pool.unlock();
                }
                (_, Some(ticket)) => {
                    pool.unlock();
                    (self.lock_to_reach(ticket)).cancel(ticket, TaskError::WouldDeadlock);
                }
                (_, None) => {
                    pool.unlock();
                    if verdict == Verdict::Leave {
                        return Err(Deadlocked);
                    }
                }
            }
        }
        Ok(())
    }

    /// The future that is joined takes turns with the others, since it may await one of them. Those
    /// get less of the stack, so that there is always room left for the one that is joined.
    fn next_to_poll(&self, goal: Goal, is_goals_turn: &mut bool) -> Option<Woken> {
        let own = || self.futures.take_woken(goal.task()?);
        let other = || stack::has_room(Need::Optional).then(|| self.futures.next())?;
        *is_goals_turn = !*is_goals_turn;
        match *is_goals_turn {
            false => own().or_else(other),
            true => other().or_else(own),
        }
    }
}

impl Locked<'_> {
    /// Only a wait for a future, or for resources that one may have, has futures polled on top of it.
    /// The waiter may hold a lock that they want.
    fn needs_woken_future(&self, goal: Goal, ticket: Option<Ticket>) -> bool {
        let futures = &self.shared.futures;
        let is_held_up = |it| {
            matches!(
                self.backlog.position(it),
                Position::Behind(_) | Position::Capped { .. }
            )
        };
        futures.woken() > 0
            && (goal.task().is_some_and(|it| futures.has(it)) || ticket.is_some_and(is_held_up))
    }

    /// What the last free worker does when its stack has no room for the poll that it waits for.
    fn way_out_with_no_poll(&self, is_queued: bool, may_grow: bool) -> Verdict {
        match may_grow && self.has_room_for_a_worker() {
            true => Verdict::Grow,
            false if is_queued => Verdict::Withdraw,
            false => Verdict::Leave,
        }
    }
}
