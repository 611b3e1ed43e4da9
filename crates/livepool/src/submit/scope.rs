//! Tasks that borrow.
//!
//! A task's lifetime is erased, which is sound because of these.
//!
//! - **A.** `try_scope` neither returns nor unwinds until its count of pending tasks is zero. Nothing
//!   that a user could leak takes part in that.
//! - **B.** A task is counted before it is submitted, and only once its closure is gone is it counted
//!   out. Only the scope's body and its pending tasks can add one.
//!
//! That it does return rests on the pool running or abandoning each task, and giving none away.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{Location, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::ticket_or_abandon;
use crate::engine::{Annotations, CapturedContext, Goal, Shared, WhenFull};
use crate::pool::Pool;
use crate::queue::{TaskOptions, Ticket};
use crate::sync::atomic::AtomicBool;
use crate::sync::{Condvar, Mutex};
use crate::task::{Ending, Job, Properties, TaskError, TaskId, Work, catch, contain, stop};

impl Pool {
    /// Calls `body` with a [`Scope`], whose tasks may borrow from outside it, and waits for them all,
    /// even through a panic.
    ///
    /// It waits for room, whatever the policy, and may be called from the pool's only worker.
    ///
    /// ```
    /// let pool = livepool::Pool::builder("sums").build()?;
    /// let mut rows = [[1, 2], [3, 4]];
    /// pool.scope(|scope| {
    ///     for row in &mut rows {
    ///         scope.execute(|| row.reverse());
    ///     }
    /// });
    /// assert_eq!(rows, [[2, 1], [4, 3]]);
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// ```
    ///
    /// It blocks, so do not call it on a thread of an async runtime.
    ///
    /// # Panics
    /// If `body` or a task panicked, with that panic. Also if a task never ran, because the pool was
    /// shut down or it was evicted or expired; [`try_scope`](Self::try_scope) returns that instead.
    #[track_caller]
    pub fn scope<'env, T>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
    ) -> T {
        match self.try_scope(body) {
            Ok(value) => value,
            Err(TaskError::Panicked(panic)) => resume_unwind(panic.into_payload()),
            Err(why) => panic!(
                "a task of a scope on pool {:?} never ran: {why}",
                self.name()
            ),
        }
    }

    /// As [`scope`](Self::scope), but a task's failure is an error. It blocks until all have ended.
    ///
    /// # Errors
    /// With the first task that panicked or never ran, once all have ended.
    pub fn try_scope<'env, T>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
    ) -> Result<T, TaskError> {
        let scope = Scope {
            pool: self.clone(),
            progress: Arc::default(),
            keeps_tickets: self.shared.is_inside(),
            invariant: PhantomData,
        };
        let outcome = catch(|| body(&scope));
        if scope.keeps_tickets {
            // Only a fault of the pool's own could panic here, and it must not break A.
            contain(|| scope.progress.wait_inside(&self.shared));
        }
        let failure = scope.progress.await_all();
        match (outcome, failure) {
            (Ok(value), None) => Ok(value),
            (Ok(_), Some(failure)) => Err(failure),
            (Err(panic), failure) => {
                contain(|| drop(failure));
                resume_unwind(panic.into_payload())
            }
        }
    }
}

/// Runs tasks that borrow. Made by [`Pool::scope`].
///
/// A task cannot borrow what the scope's body owns:
///
/// ```compile_fail,E0373
/// # let pool = livepool::Pool::builder("sums").build().unwrap();
/// pool.scope(|scope| {
///     let local = 1;
///     scope.execute(|| println!("{local}"));
/// });
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    pool: Pool,
    progress: Arc<Progress>,
    /// The scope's caller runs one of the pool's tasks, and may have to run what is left in the queue.
    keeps_tickets: bool,
    invariant: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope> Scope<'scope, '_> {
    /// Runs `task` on the pool. It may add more tasks to the scope. This call may block while the
    /// pool is saturated.
    ///
    /// ```
    /// # let pool = livepool::Pool::builder("query").build()?;
    /// let mut rows = [3, 1, 2];
    /// pool.scope(|scope| scope.execute(|| rows.sort()));
    /// assert_eq!(rows, [1, 2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn execute(&'scope self, task: impl FnOnce() + Send + 'scope) {
        let task: Box<dyn FnOnce() + Send + 'scope> = Box::new(task);
        // SAFETY: only the lifetime changes, and the closure is gone before it ends (A and B).
        let task: Box<dyn FnOnce() + Send> = unsafe { std::mem::transmute(task) };
        let number = self.progress.count_in(self.keeps_tickets);
        let work = Borrowing {
            task,
            number,
            progress: Arc::clone(&self.progress),
        };
        // A job counts itself out if the user's code that captures a context panics.
        let job = Job::new(work, Location::caller());
        let shared = &self.pool.shared;
        // The scope's caller can run a task only once it has the ticket, so a thread from outside
        // the pool must not block before handing that over.
        let is_outsider = self.keeps_tickets && !shared.is_inside();
        let when_full = if is_outsider {
            WhenFull::Line(None)
        } else {
            WhenFull::WaitOrHelp
        };
        let admission = shared.offer_job(
            job,
            Annotations::default(),
            CapturedContext::capture(shared),
            &TaskOptions::PLAIN,
            when_full,
        );
        if let Some(ticket) = ticket_or_abandon(admission).filter(|_| self.keeps_tickets) {
            self.progress.note(number, ticket);
        }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("pool", &self.pool.name())
            .finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Progress {
    tasks: Mutex<Tasks>,
    changed: Condvar,
    /// It is never raised. Its address names the scope's tasks to a search for deadlocks.
    stop_flag: AtomicBool,
}

#[derive(Default)]
struct Tasks {
    numbered: u64,
    pending: usize,
    /// The tasks that are being submitted, and so have no ticket yet. It is empty unless tickets
    /// are kept.
    unticketed: Vec<u64>,
    tickets: BTreeMap<u64, Ticket>,
    failure: Option<TaskError>,
    is_awaited: bool,
}

impl Progress {
    fn count_in(&self, keeps_ticket: bool) -> u64 {
        let mut tasks = self.tasks.lock();
        tasks.pending += 1;
        tasks.numbered += 1;
        let number = tasks.numbered;
        tasks.unticketed.extend(keeps_ticket.then_some(number));
        number
    }

    fn note(&self, number: u64, ticket: Ticket) {
        let mut tasks = self.tasks.lock();
        if tasks.unticketed.contains(&number) {
            tasks.unticketed.retain(|&it| it != number);
            tasks.tickets.insert(number, ticket);
            if tasks.is_awaited {
                self.changed.notify_all();
            }
        }
    }

    fn count_out(&self, number: u64, mut failure: Option<TaskError>) {
        if failure.is_some() {
            let mut tasks = self.tasks.lock();
            if tasks.failure.is_none() {
                tasks.failure = failure.take();
            }
            drop(tasks);
            contain(|| drop(failure));
        }
        let mut tasks = self.tasks.lock();
        tasks.unticketed.retain(|&it| it != number);
        tasks.tickets.remove(&number);
        tasks.pending -= 1;
        if tasks.pending == 0 && tasks.is_awaited {
            self.changed.notify_all();
        }
    }

    /// Sees each task out of the queue, oldest first, and then to its end.
    fn wait_inside(&self, pool: &Arc<Shared>) {
        let goal = Goal::Scope(TaskId::of(&self.stop_flag));
        loop {
            let mut tasks = self.tasks.lock();
            if tasks.pending == 0 {
                return;
            }
            let oldest = tasks.tickets.pop_first().map(|(_, ticket)| ticket);
            drop(tasks);
            let is_over =
                |it: &mut Tasks| it.pending == 0 || (oldest.is_none() && !it.tickets.is_empty());
            // A scope is never the one to leave a deadlock.
            let _ = pool.wait_inside(goal, oldest, |pause| self.wait(Some(pause), is_over));
        }
    }

    /// Returns the first failure.
    fn await_all(&self) -> Option<TaskError> {
        self.wait(None, |it| it.pending == 0);
        self.tasks.lock().failure.take()
    }

    fn wait(&self, timeout: Option<Duration>, is_over: impl Fn(&mut Tasks) -> bool) -> bool {
        let mut tasks = self.tasks.lock();
        if timeout != Some(Duration::ZERO) {
            tasks.is_awaited = true;
            tasks = self.changed.wait_until(tasks, timeout, &is_over);
            tasks.is_awaited = false;
        }
        is_over(&mut tasks)
    }
}

struct Borrowing {
    task: Box<dyn FnOnce() + Send>,
    number: u64,
    progress: Arc<Progress>,
}

impl Work for Borrowing {
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let panic = stop::lend(Some(&self.progress.stop_flag), || catch(self.task)).err();
        ended(Ending::new(panic.as_ref(), true));
        (self.progress).count_out(self.number, panic.map(TaskError::Panicked));
    }

    fn abandon(self, why: TaskError) {
        stop::lend(Some(&self.progress.stop_flag), || {
            contain(|| drop(self.task))
        });
        self.progress.count_out(self.number, Some(why));
    }

    fn id(&self) -> Option<TaskId> {
        Some(TaskId::of(&self.progress.stop_flag))
    }

    fn properties(&self) -> Properties {
        Properties::STAYS_IN_POOL
    }
}
