//! One channel's queue, and the thread that sends from it. The thread starts with the first alert.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::channel::{Patience, Route, Transport};
use super::{Alert, DeliveryError};
use crate::events;
use crate::source::Backoff;
use crate::sync::{Condvar, Mutex, MutexGuard, Nanos, nanos, now};
use crate::task::attempt;

const CAPACITY: usize = 4096;
const RETRYING: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
/// Retries have to outlast the ten minutes for which DingTalk blocks a bot.
pub(super) const GIVE_UP_AFTER: Duration = Duration::from_secs(15 * 60);
/// A failure that may be permanent is retried this many times, over the minute of a service's limit.
pub(super) const BRIEF_RETRIES: (u32, Duration) = (3, Duration::from_secs(21));
/// During a shutdown, no back-off is longer than this, unless the service asks for it.
const URGENT_RETRY: Duration = Duration::from_millis(250);

/// How one channel is doing, from [`Alerts::channels`](crate::Alerts::channels).
///
/// Each alert that was routed to it is in just one of `sent`, `failed`, `dropped` and `queued`.
///
/// Needs the feature `alerts`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChannelStatus {
    /// The channel's name.
    pub name: String,
    /// Alerts that its service accepted.
    pub sent: u64,
    /// Alerts that its service refused, or that were given up on.
    pub failed: u64,
    /// Alerts that were pushed out of a full outbox by newer ones.
    pub dropped: u64,
    /// Alerts in the outbox, or being sent.
    pub queued: usize,
    /// Attempts after the first to send a message.
    pub retries: u64,
    /// Why the latest attempt failed. It is `None` if that attempt succeeded.
    pub last_error: Option<String>,
}

pub(super) struct Outbox {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    route: Route,
    /// Counts the changes of route.
    route_version: u64,
    queue: VecDeque<Arc<Alert>>,
    /// Here `queued` counts only the alerts that are being sent.
    status: ChannelStatus,
    has_thread: bool,
    is_urgent: bool,
    is_closed: bool,
}

impl Outbox {
    pub(super) fn new(name: &str, route: Route) -> Arc<Self> {
        let state = Mutex::new(State {
            route,
            route_version: 0,
            queue: VecDeque::new(),
            status: ChannelStatus {
                name: name.into(),
                ..ChannelStatus::default()
            },
            has_thread: false,
            is_urgent: false,
            is_closed: false,
        });
        let changed = Condvar::default();
        Arc::new(Self { state, changed })
    }

    /// Changes the route. The caller must still hold the old route's custom channel, so that it is
    /// not dropped under the lock.
    pub(super) fn rerouted(self: Arc<Self>, route: Route) -> Arc<Self> {
        let mut state = self.state.lock();
        if state.route != route {
            (state.route, state.route_version) = (route, state.route_version + 1);
            self.changed.notify_all();
        }
        drop(state);
        self
    }

    pub(super) fn add(self: &Arc<Self>, alerts: impl Iterator<Item = Arc<Alert>>, is_urgent: bool) {
        let mut state = self.state.lock();
        for (index, alert) in alerts.enumerate() {
            // A check's alerts come gravest first, so an excess is dropped from the end.
            if index >= CAPACITY {
                state.status.dropped += 1;
                continue;
            }
            if state.queue.len() == CAPACITY {
                state.queue.pop_front();
                state.status.dropped += 1;
            }
            state.queue.push_back(alert);
        }
        state.is_urgent |= is_urgent;
        if !state.has_thread && !state.queue.is_empty() {
            let (thread, outbox) = (thread::Builder::new(), Arc::clone(self));
            match thread
                .name("livepool-alert".into())
                .spawn(move || outbox.work())
            {
                Ok(_) => state.has_thread = true,
                // The next check tries to start the thread again.
                Err(error) => {
                    state.status.last_error = Some(format!("cannot start a thread: {error}"))
                }
            }
        }
        if !state.queue.is_empty() || is_urgent {
            self.changed.notify_all();
        }
    }

    /// Has the thread send what is queued, with no retries, and then end.
    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_all();
    }

    /// Drops the queue and closes the outbox, for a channel that was removed or turned off.
    pub(super) fn abandon(&self) {
        self.state.lock().queue.clear();
        self.close();
    }

    /// Waits until the outbox is empty, and then restores the usual back-off.
    pub(super) fn flush(&self, timeout: Duration) {
        let is_empty = |it: &mut State| it.queue.is_empty() && it.status.queued == 0;
        let mut state = (self.changed).wait_until(self.state.lock(), Some(timeout), is_empty);
        state.is_urgent = false;
    }

    pub(super) fn status(&self) -> ChannelStatus {
        let state = self.state.lock();
        ChannelStatus {
            queued: state.status.queued + state.queue.len(),
            ..state.status.clone()
        }
    }

    fn work(&self) {
        let mut worker = Worker {
            outbox: self,
            transport: Transport::default(),
            route_version: 0,
            pacer: Pacer::new(),
        };
        while let Some(message) = worker.next_message() {
            worker.deliver(&message);
        }
    }
}

/// The state of an outbox's thread.
struct Worker<'a> {
    outbox: &'a Outbox,
    transport: Transport,
    /// The version of the route that the last attempt used.
    route_version: u64,
    pacer: Pacer,
}

impl<'a> Worker<'a> {
    /// Waits for alerts and for the service's rate limit. Alerts that arrive meanwhile join the message.
    fn next_message(&mut self) -> Option<Vec<Arc<Alert>>> {
        let Outbox { state, changed } = self.outbox;
        let has_news = |it: &mut State| !it.queue.is_empty() || it.is_closed;
        let mut state = loop {
            if changed
                .wait_until(state.lock(), None, has_news)
                .queue
                .is_empty()
            {
                return None;
            }
            let state = self.await_turn(false);
            if !state.queue.is_empty() {
                break state;
            }
        };
        let State { route, queue, .. } = &mut *state;
        let count = route.batch_size(queue.make_contiguous());
        state.status.queued = count;
        Some(state.queue.drain(..count).collect())
    }

    fn deliver(&mut self, message: &[Arc<Alert>]) {
        let outbox = self.outbox;
        loop {
            let outcome = self.attempt(message);
            let mut state = outbox.state.lock();
            let error = outcome.as_ref().err().map(ToString::to_string);
            let is_news = error.is_some() && error != state.status.last_error;
            state.status.last_error.clone_from(&error);
            let newest = message.last().map_or(0, |it| it.raised);
            let retries =
                self.pacer.after(now(), outcome.as_ref().err(), newest) && !state.is_closed;
            if !retries {
                state.settle(&outcome);
                outbox.changed.notify_all();
            }
            let name = state.status.name.clone();
            drop(state);
            if let Some(error) = error.filter(|_| is_news) {
                events::undelivered(&name, &error);
            }
            if !retries {
                return;
            }
            let gives_way = outcome
                .as_ref()
                .is_err_and(|it| it.patience == Patience::WhileIdle);
            let mut state = self.await_turn(gives_way);
            if gives_way && state.is_wanted() {
                state.status.failed += std::mem::take(&mut state.status.queued) as u64;
                self.pacer.forgive();
                return outbox.changed.notify_all();
            }
            state.status.retries += 1;
        }
    }

    fn attempt(&mut self, message: &[Arc<Alert>]) -> Result<String, DeliveryError> {
        let state = self.outbox.state.lock();
        let (route_version, route) = (state.route_version, state.route.clone());
        drop(state);
        if std::mem::replace(&mut self.route_version, route_version) != route_version {
            self.transport = Transport::default();
        }
        // A user's channel may panic as it sends, or as it is dropped.
        let outcome = attempt(|| self.transport.send(route, message));
        outcome.unwrap_or_else(|| Err(DeliveryError::permanent("the channel panicked")))
    }

    /// With `gives_way`, it also returns once the thread is wanted for something else.
    fn await_turn(&self, gives_way: bool) -> MutexGuard<'a, State> {
        let mut state = self.outbox.state.lock();
        loop {
            // The back-off after a failure does not apply to a new route.
            let is_rerouted = self.route_version != state.route_version;
            let is_urgent = state.is_urgent || state.is_closed;
            let turn = (self.pacer).next_turn(state.route.spec.gap, is_urgent, is_rerouted);
            let wait = Duration::from_nanos(turn.saturating_sub(now()));
            if wait.is_zero() || gives_way && state.is_wanted() {
                return state;
            }
            let seen = (state.route_version, state.is_urgent, state.is_closed);
            let has_changed = |it: &mut State| {
                (it.route_version, it.is_urgent, it.is_closed) != seen
                    || gives_way && it.is_wanted()
            };
            state = self
                .outbox
                .changed
                .wait_until(state, Some(wait), has_changed);
        }
    }
}

impl State {
    fn is_wanted(&self) -> bool {
        !self.queue.is_empty() || self.is_urgent || self.is_closed
    }

    fn settle(&mut self, outcome: &Result<String, DeliveryError>) {
        let count = std::mem::take(&mut self.status.queued) as u64;
        match outcome {
            Ok(_) => self.status.sent += count,
            // The rest of the queue fails too, or the thread could outlive its channel by hours.
            Err(error) if self.is_closed && error.is_temporary() => {
                self.status.failed += count + std::mem::take(&mut self.queue).len() as u64;
            }
            Err(error) => {
                // Stale alerts fail too, or each would wait out a timeout ahead of fresh ones.
                let is_stale = |it: &Arc<Alert>| now() - it.raised >= nanos(GIVE_UP_AFTER);
                let stale = (self.queue).partition_point(|it| error.is_temporary() && is_stale(it));
                self.status.failed += count + self.queue.drain(..stale).count() as u64;
            }
        }
    }
}

/// Decides when the next attempt may be made. Time is an argument, so tests choose it.
struct Pacer {
    /// When the last attempt ended, which is the latest time at which the service can have counted it.
    ended: Option<Nanos>,
    backoff: Backoff,
    chosen: Duration,
    asked_for: Duration,
    /// How many times in a row a failure that may be permanent has been retried.
    brief_retries: u32,
}

impl Pacer {
    fn new() -> Self {
        Self {
            ended: None,
            backoff: Backoff::new(RETRYING),
            chosen: Duration::ZERO,
            asked_for: Duration::ZERO,
            brief_retries: 0,
        }
    }

    /// Records an attempt. Returns whether its message, which dates from `raised`, should be retried.
    fn after(&mut self, now: Nanos, error: Option<&DeliveryError>, raised: Nanos) -> bool {
        let is_brief = error.is_some_and(|it| it.patience == Patience::Brief);
        self.brief_retries = if is_brief { self.brief_retries + 1 } else { 0 };
        let temporary =
            error.filter(|it| it.is_temporary() && self.brief_retries <= BRIEF_RETRIES.0);
        let is_fresh = now.saturating_sub(raised) < nanos(GIVE_UP_AFTER);
        self.ended = Some(now);
        self.asked_for = temporary.map_or(Duration::ZERO, |it| it.wait().min(GIVE_UP_AFTER));
        self.chosen = Duration::ZERO;
        match temporary {
            None => self.forgive(),
            Some(_) if is_brief => self.chosen = BRIEF_RETRIES.1,
            Some(_) if is_fresh => self.chosen = self.backoff.next(),
            Some(_) => {}
        }
        temporary.is_some() && is_fresh
    }

    /// Starts afresh, for another message.
    fn forgive(&mut self) {
        self.backoff.reset();
        (self.chosen, self.brief_retries) = (Duration::ZERO, 0);
    }

    fn next_turn(&self, gap: Duration, is_urgent: bool, is_rerouted: bool) -> Nanos {
        let pause = match (is_rerouted, is_urgent) {
            (true, _) => Duration::ZERO,
            (_, true) => self.chosen.min(URGENT_RETRY).max(self.asked_for),
            _ => self.chosen.max(self.asked_for),
        };
        self.ended.map_or(0, |ended| ended + nanos(pause.max(gap)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Nanos = 1_000_000_000;
    const GAP: Duration = Duration::from_secs(3);

    #[test]
    fn messages_keep_their_distance_even_in_a_hurry() {
        let mut pacer = Pacer::new();
        assert_eq!(pacer.next_turn(GAP, false, false), 0);
        assert!(!pacer.after(10 * SECOND, None, 0));
        assert_eq!(pacer.next_turn(GAP, true, true), 13 * SECOND);
    }

    #[test]
    fn a_temporary_failure_is_retried_ever_more_slowly_for_a_quarter_of_an_hour() {
        fastrand::seed(1);
        let (mut pacer, error) = (Pacer::new(), DeliveryError::temporary("down"));
        let (mut now, mut attempts) = (0, 1);
        while pacer.after(now, Some(&error), 0) {
            let turn = pacer.next_turn(GAP, false, false);
            assert!((3 * SECOND..=60 * SECOND).contains(&(turn - now)));
            (now, attempts) = (turn, attempts + 1);
        }
        assert!(
            (900..960).contains(&(now / SECOND)) && attempts < 36,
            "{attempts}"
        );
        assert!(!pacer.after(0, Some(&DeliveryError::permanent("no")), 0));
    }

    #[test]
    fn a_failure_that_may_be_permanent_is_retried_for_a_minute() {
        let (mut pacer, error) = (
            Pacer::new(),
            DeliveryError::temporary("odd").with(Patience::Brief),
        );
        for _message in 0..2 {
            let mut now = 0;
            while pacer.after(now, Some(&error), 0) {
                now = pacer.next_turn(GAP, false, false);
            }
            assert_eq!(now, 63 * SECOND);
        }
    }

    #[test]
    fn a_wait_that_the_service_asks_for_is_kept_even_in_a_hurry() {
        let (mut pacer, none) = (Pacer::new(), Duration::ZERO);
        pacer.after(0, Some(&DeliveryError::temporary("down")), 0);
        assert_eq!(pacer.next_turn(none, true, false), SECOND / 4);
        let error = DeliveryError::temporary("slow down").retry_after(Duration::from_secs(90));
        pacer.after(0, Some(&error), 0);
        assert_eq!(pacer.next_turn(none, true, false), 90 * SECOND);
        assert_eq!(pacer.next_turn(none, false, true), 0);
    }
}
