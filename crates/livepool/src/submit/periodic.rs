//! Jobs that run again and again.
//!
//! A job's closure lives in its one [`Tick`], which is either among the pool's alarms, in its queue or
//! on a worker. So a job cannot overlap itself.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::options::not_blocking;
use super::{TaskBuilder, ticket_or_abandon};
use crate::engine::{Annotations, CapturedContext, Shared, WhenFull};
use crate::member::{Member, State};
use crate::pool::Pool;
use crate::queue::{TaskOptions, Ticket};
use crate::sync::atomic::{AtomicBool, Ordering::SeqCst};
use crate::sync::{Mutex, Nanos, nanos, now};
use crate::task::{
    Ending, Job, Properties, Reason, Rejected, Site, TaskError, Work, contain, run_unawaited, stop,
};
use crate::timer;

impl Pool {
    /// Runs `job` at a fixed rate, first after one period, until it is [cancelled](Periodic::cancel)
    /// or the pool is shut down.
    ///
    /// It never overlaps itself, skips the ticks that it misses, and goes on after a panic. Each
    /// tick is submitted like [`run`](Self::run), and one that is rejected or expires is skipped.
    /// A period of zero runs the job back to back.
    ///
    /// ```
    /// # let pool = livepool::Pool::builder("upkeep").build()?;
    /// let job = pool.every(std::time::Duration::from_secs(60), || println!("sweeping"))?;
    /// job.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the pool is shut down, or the timer's thread cannot be started.
    #[track_caller]
    pub fn every<F>(&self, period: Duration, job: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.task().every(period, job)
    }

    /// As [`every`](Self::every), but with `delay` from the end of each run to the start of the next.
    ///
    /// # Errors
    /// As for [`every`](Self::every).
    #[track_caller]
    pub fn with_fixed_delay<F>(&self, delay: Duration, job: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.task().with_fixed_delay(delay, job)
    }
}

impl TaskBuilder<'_> {
    /// [`Pool::every`] with these options. [`after`](Self::after) sets the time to the first run.
    ///
    /// # Errors
    /// As for [`Pool::every`].
    #[track_caller]
    pub fn every<F>(self, period: Duration, job: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.repeat(Pace::FixedRate, period, job)
    }

    /// [`Pool::with_fixed_delay`] with these options. [`after`](Self::after) sets the time to the
    /// first run.
    ///
    /// # Errors
    /// As for [`Pool::every`].
    #[track_caller]
    pub fn with_fixed_delay<F>(self, delay: Duration, job: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.repeat(Pace::FixedDelay, delay, job)
    }

    #[track_caller]
    fn repeat<F>(self, pace: Pace, period: Duration, job: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        let pool = Arc::clone(&self.pool.shared);
        let refusal = match pool.state() {
            State::Running => (!pool.timer.start()).then_some(Reason::NoThread),
            _ => Some(Reason::ShutDown),
        };
        if let Some(reason) = refusal {
            pool.count_refusal();
            return Err(Rejected::new(reason, job));
        }
        let schedule = Arc::new(Schedule {
            pool,
            pace,
            period: nanos(period).max(1),
            annotations: self.annotations,
            patience: self.patience,
            // A delay, even of zero, keeps a tick from running on another task's submitter.
            options: TaskOptions {
                delay: Some(0),
                ..self.options
            },
            site: Location::caller(),
            cancelled: AtomicBool::new(false),
            latest: Mutex::default(),
        });
        let tick = Tick {
            schedule: Arc::clone(&schedule),
            job: Box::new(job),
            captured: CapturedContext::capture(&schedule.pool),
        };
        tick.set_alarm(now().saturating_add(self.options.delay.unwrap_or(schedule.period)));
        Ok(Periodic(schedule))
    }
}

/// A job that runs again and again. Dropping this lets it go on.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// let sweep = pool.every(std::time::Duration::from_secs(60), || println!("sweeping"))?;
/// assert!(sweep.cancel());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Periodic(Arc<Schedule>);

impl Periodic {
    /// Ends the job, and returns true if this call did that. A run that has begun goes on, and
    /// [`stop_requested`](crate::stop_requested) becomes true inside it.
    pub fn cancel(&self) -> bool {
        let was_live = !self.0.has_ended() & !self.0.cancelled.swap(true, SeqCst);
        self.0.recall_tick();
        was_live
    }
}

impl fmt::Debug for Periodic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodic")
            .field("period", &Duration::from_nanos(self.0.period))
            .field("ended", &self.0.has_ended())
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
enum Pace {
    FixedRate,
    FixedDelay,
}

struct Schedule {
    pool: Arc<Shared>,
    pace: Pace,
    period: Nanos,
    annotations: Annotations,
    options: TaskOptions,
    patience: Option<Duration>,
    site: Site,
    cancelled: AtomicBool,
    latest: Mutex<Latest>,
}

/// Where the tick was last put: an alarm's time, and a ticket. Either may be out of date, which is
/// harmless.
#[derive(Clone, Copy, Default)]
struct Latest {
    due: Nanos,
    ticket: Option<Ticket>,
}

impl Schedule {
    fn has_ended(&self) -> bool {
        let is_past_deadline = self.annotations.deadline.is_some_and(|it| it <= now());
        self.cancelled.load(SeqCst) || self.pool.state() != State::Running || is_past_deadline
    }

    fn alarm_id(&self, due: Nanos) -> (Nanos, usize) {
        (due, std::ptr::from_ref(self).addr())
    }

    /// Takes the tick back if the job is cancelled. Whoever moves the tick calls this afterwards,
    /// in case the cancel came while the tick was on its way and could not be found.
    fn recall_tick(&self) {
        let Latest { due, ticket } = *self.latest.lock();
        if self.cancelled.load(SeqCst) {
            self.pool.clear_alarm(self.alarm_id(due));
            ticket.map(|ticket| self.pool.cancel(ticket));
        }
    }
}

struct Tick {
    schedule: Arc<Schedule>,
    job: Box<dyn FnMut() + Send>,
    captured: CapturedContext,
}

impl Tick {
    fn set_alarm(self, due: Nanos) {
        let schedule = Arc::clone(&self.schedule);
        schedule.latest.lock().due = due;
        (schedule.pool).set_alarm(schedule.alarm_id(due), Box::new(|| self.ring()));
        schedule.recall_tick();
    }

    /// Runs on the timer, which may queue the tick but must not drop it or start a worker for it.
    fn ring(self) {
        let schedule = Arc::clone(&self.schedule);
        let (pool, job) = (&schedule.pool, Job::new(self, schedule.site));
        let queued = match schedule.has_ended() {
            true => Err(job),
            false => pool.offer_to_queue(job, schedule.annotations.clone(), &schedule.options),
        };
        match queued {
            Ok(ticket) => {
                schedule.latest.lock().ticket = Some(ticket);
                if schedule.cancelled.load(SeqCst) {
                    let schedule = Arc::clone(&schedule);
                    pool.maintain(move |_| schedule.recall_tick());
                }
            }
            Err(job) => pool.maintain(|_| job.into_work::<Self>().submit()),
        }
    }

    fn submit(self) {
        let schedule = Arc::clone(&self.schedule);
        if !schedule.has_ended() {
            let admission = (schedule.pool).offer_job(
                Job::new(self, schedule.site),
                schedule.annotations.clone(),
                CapturedContext::default(),
                &schedule.options,
                not_blocking(schedule.patience, WhenFull::Tick),
            );
            let ticket = ticket_or_abandon(admission);
            schedule.latest.lock().ticket = ticket;
            schedule.recall_tick();
        }
    }

    fn go_on(self, not_within: Nanos) {
        if self.schedule.has_ended() {
            contain(|| drop(self));
            return;
        }
        let (now, period) = (now(), self.schedule.period);
        let late_by = match self.schedule.pace {
            Pace::FixedRate => now.saturating_sub(self.schedule.latest.lock().due) % period,
            Pace::FixedDelay => 0,
        };
        self.set_alarm(now.saturating_add(not_within.max(period - late_by)));
    }
}

impl Work for Tick {
    fn run(mut self, ended: &dyn Fn(Ending<'_>)) {
        let Self {
            schedule,
            job,
            captured,
        } = &mut self;
        let run = || {
            if !schedule.has_ended() {
                stop::lend(Some(&schedule.cancelled), || captured.surround(job));
            }
        };
        run_unawaited(run, ended);
        self.go_on(0);
    }

    fn abandon(self, why: TaskError) {
        contain(|| drop(why));
        self.go_on(timer::SHORTEST_RETRY);
    }

    fn properties(&self) -> Properties {
        Properties::STAYS_IN_POOL
    }
}
