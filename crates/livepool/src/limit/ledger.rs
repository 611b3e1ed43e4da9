//! Who waits for a limit's permits, who holds them, and what became of the others.
//!
//! It is plain data behind the limit's lock. A step runs no user code: it leaves that in [`Effects`].

use std::task::Waker;

use super::queue::Queue;
use super::request::{Outcome, Refusal, Request, Stage, Terms};
use crate::member::State;
use crate::queue::{GroupUse, Load, Slots, earlier};
use crate::settings::Settings;
use crate::stats::{LiveHistogram, RunningTask, Stamp, Stamper, Stats};
use crate::sync::{Nanos, nanos, now};
use crate::task::Reason;

/// The user code that a step calls for (rule 3).
#[derive(Default)]
#[must_use]
pub(super) struct Effects {
    /// Most steps wake at most one request, which then costs no allocation.
    pub(super) first_waker: Option<Waker>,
    pub(super) more: Option<Box<MoreEffects>>,
}

#[derive(Default)]
pub(super) struct MoreEffects {
    pub(super) wakers: Vec<Waker>,
    pub(super) overruns: Vec<RunningTask>,
}

impl Effects {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first_waker.is_none() && self.more.is_none()
    }

    fn wake(&mut self, waker: Option<Waker>) {
        match self.first_waker {
            None => self.first_waker = waker,
            Some(_) => self.more.get_or_insert_default().wakers.extend(waker),
        }
    }

    fn report(&mut self, overrun: RunningTask) {
        self.more.get_or_insert_default().overruns.push(overrun);
    }
}

/// The totals since the limit was built.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) submitted: u64,
    /// The weight of the requests that were not refused, each counted as at most the maximum size.
    pub(super) admitted_weight: u128,
    pub(super) completed: u64,
    pub(super) failed: u64,
    pub(super) panicked: u64,
    pub(super) refused: u64,
    pub(super) cancelled: u64,
    pub(super) expired: u64,
    pub(super) run_timeouts: u64,
}

pub(super) struct Ledger {
    pub(super) state: State,
    /// The most weight that may be in use now.
    pub(super) limit: usize,
    /// The weight of the requests that are granted or held.
    pub(super) in_use: usize,
    /// How many those are.
    pub(super) permits: usize,
    max_size: usize,
    queue_capacity: usize,
    pub(super) queue_timeout: Option<Nanos>,
    pub(super) run_timeout: Option<Nanos>,
    requests: Slots<Request>,
    queue: Queue,
    stamper: Stamper,
    stamps: u64,
    /// `in_use` integrated over the nanoseconds up to `busy_until`.
    busy: u128,
    busy_until: Nanos,
    pub(super) counts: Counts,
    wait_time: LiveHistogram,
    pub(super) run_time: LiveHistogram,
}

impl Ledger {
    /// It gives out nothing until it is [configured](Self::configure).
    pub(super) fn new() -> Self {
        Self {
            state: State::Running,
            limit: 0,
            in_use: 0,
            permits: 0,
            max_size: 0,
            queue_capacity: 0,
            queue_timeout: None,
            run_timeout: None,
            requests: Slots::default(),
            queue: Queue::default(),
            stamper: Stamper::always_checked(),
            stamps: 0,
            busy: 0,
            busy_until: 0,
            counts: Counts::default(),
            wait_time: LiveHistogram::default(),
            run_time: LiveHistogram::default(),
        }
    }

    pub(super) fn configure(&mut self, settings: &Settings, limit: usize) {
        (self.limit, self.max_size) = (limit, settings.max_size);
        self.queue_capacity = settings.queue_capacity.limit();
        self.queue_timeout = settings.queue_timeout.map(nanos);
        self.run_timeout = settings.run_timeout.map(nanos);
        self.keep_time(now());
        self.queue.groups.set_max_size(settings.group_max_size);
    }

    /// The time of a step. In a flood, several steps share one reading of the clock.
    #[inline(always)]
    pub(super) fn stamp(&mut self) -> Stamp {
        self.stamps += 1;
        self.stamper.stamp(self.stamps)
    }

    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Whether a request of weight 1 would have to wait.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.in_use >= self.limit || self.queued() > 0
    }

    #[inline]
    pub(super) fn stage(&self, slot: usize) -> Stage {
        self.requests[slot].stage
    }

    #[inline]
    pub(super) fn waker(&mut self, slot: usize) -> &mut Option<Waker> {
        &mut self.requests[slot].waker
    }

    pub(super) fn set_outcome(&mut self, slot: usize, outcome: Outcome) {
        self.requests[slot].outcome = outcome;
    }

    pub(super) fn is_past_deadline(&self, slot: usize) -> bool {
        self.requests[slot].terms.is_past_deadline()
    }

    /// Whether [`arrive`](Self::arrive) can tell at a glance what becomes of this request.
    #[inline(always)]
    pub(super) fn is_simple(&self, terms: &Terms) -> bool {
        self.queue.groups.is_empty() && !terms.has_group_or_deadline()
    }

    /// Takes a new request, and returns its slot. It is then held, or if it `may_wait`, waiting.
    #[inline(always)]
    pub(super) fn arrive(
        &mut self,
        terms: &mut Terms,
        may_wait: bool,
        now: Stamp,
    ) -> Result<(usize, Stage), Refusal> {
        self.counts.submitted += 1;
        let stage = if self.state != State::Running {
            return self.refuse(Reason::ShutDown);
        } else if self.fits(terms.weight) && self.queue.would_be_first(|| terms.priority()) {
            self.take(terms.weight, now);
            self.wait_time.record(0, 1);
            Stage::Held
        } else if may_wait && self.queued() < self.queue_capacity {
            Stage::Waiting
        } else {
            return self.refuse(Reason::Saturated);
        };
        self.counts.admitted_weight += terms.weight.min(self.max_size) as u128;
        Ok((self.insert(terms, stage, now), stage))
    }

    /// Does the same for any request: it queues it, serves the queue, and sees what has come of it.
    pub(super) fn arrive_in_turn(
        &mut self,
        terms: &mut Terms,
        may_wait: bool,
        now: Stamp,
        effects: &mut Effects,
    ) -> Result<(usize, Stage), Refusal> {
        self.counts.submitted += 1;
        if self.state != State::Running {
            return self.refuse(Reason::ShutDown);
        }
        self.queue.advance_groups(now.time(), self.running());
        let (groups, weight) = (&mut self.queue.groups, terms.weight.min(self.max_size));
        let in_group = terms.group().map_or(0, |it| groups.counts(it).queued);
        if terms.group().is_some() {
            let extras = terms.extras();
            extras.link = groups.enter(extras.group.as_ref().expect("it has one"));
        }
        let may_queue = may_wait && in_group < self.queue_capacity.saturating_sub(self.queued());
        let slot = self.insert(terms, Stage::Waiting, now);
        self.grant(now, effects);
        if self.stage(slot) == Stage::Waiting && !may_queue {
            self.dequeue(slot, Stage::Cancelled, effects);
            self.requests.discard(slot);
            return self.refuse(Reason::Saturated);
        }
        self.counts.admitted_weight += weight as u128;
        if self.stage(slot) == Stage::Expired {
            self.requests.discard(slot);
            return Err(Refusal::Expired);
        } else if self.stage(slot) == Stage::Granted {
            self.claim(slot, now);
        }
        Ok((slot, self.stage(slot)))
    }

    #[inline(always)]
    fn insert(&mut self, terms: &mut Terms, stage: Stage, now: Stamp) -> usize {
        let number = self.counts.submitted;
        let slot = self.requests.insert_with(|| Request {
            terms: terms.take(),
            outcome: Outcome::Done,
            number,
            since: now,
            stage,
            waker: None,
        });
        if stage == Stage::Waiting {
            self.queue.set(&self.requests[slot], Some(slot));
        }
        slot
    }

    /// Hands a granted request its permit. Its wait ends only now, as its caller met it.
    #[inline]
    pub(super) fn claim(&mut self, slot: usize, now: Stamp) {
        let request = &mut self.requests[slot];
        let waited = now.time().saturating_sub(request.since.time());
        (request.stage, request.since) = (Stage::Held, now);
        self.wait_time.record(waited, 1);
    }

    /// Frees a slot at any stage (rule 1), and returns its waker to be dropped. Only a holder has an
    /// outcome: any other request that has not been counted yet is cancelled, or past its deadline expired.
    #[inline(always)]
    pub(super) fn leave(
        &mut self,
        slot: usize,
        now: Stamp,
        effects: &mut Effects,
    ) -> Option<Waker> {
        if !self.queue.groups.is_empty() {
            self.leave_group(slot, now);
        }
        let request = &mut self.requests[slot];
        let (stage, weight, since) = (request.stage, request.terms.weight, request.since);
        let (outcome, waker) = (request.outcome, request.waker.take());
        if stage.is_held() {
            self.give_back(weight, now);
            self.complete(slot, since, outcome, now, effects);
        } else {
            self.withdraw(slot, now);
        }
        self.requests.discard(slot);
        if self.queued() > 0 {
            self.grant(now, effects);
        }
        if self.requests.is_sparse() {
            self.requests.compact();
        }
        waker
    }

    /// Serves the queue for as long as its first request fits (rule 2).
    pub(super) fn grant(&mut self, now: Stamp, effects: &mut Effects) {
        self.keep_time(now.time());
        self.expire(now.time(), effects);
        while let Some(slot) = self.queue.next(&self.requests, self.running()) {
            let weight = self.requests[slot].terms.weight;
            if !self.fits(weight) {
                break;
            }
            if !self.queue.groups.is_empty() {
                self.queue.groups.serve(self.requests[slot].terms.link());
            }
            self.take(weight, now);
            self.dequeue(slot, Stage::Granted, effects);
        }
    }

    /// Cancels every waiting request.
    pub(super) fn cancel_queue(&mut self, effects: &mut Effects) {
        while let Some(slot) = self.queue.oldest() {
            self.counts.cancelled += 1;
            self.dequeue(slot, Stage::Cancelled, effects);
        }
    }

    /// When the next waiting request expires.
    #[inline]
    pub(super) fn next_expiry(&self) -> Option<Nanos> {
        earlier(self.next_timeout(), self.queue.next_deadline()).map(|(time, _)| time)
    }

    pub(super) fn busiest_groups(&self, most: usize) -> Vec<GroupUse> {
        self.queue.groups.busiest(most)
    }

    /// Counts each holder that has newly passed the run timeout, and returns when the next one will.
    /// With `stop`, every holder that is past it is told to stop.
    pub(super) fn find_overruns(
        &mut self,
        now: Nanos,
        stop: bool,
        effects: &mut Effects,
    ) -> Option<Nanos> {
        let timeout = self.run_timeout?;
        let is_watched =
            |it: &Request| it.stage == Stage::Held || stop && it.stage == Stage::Overdue;
        let held = self.requests.iter().filter(|(_, it)| is_watched(it));
        let due = held.map(|(slot, it)| (slot, it.since.latest().saturating_add(timeout)));
        let (past, future): (Vec<_>, Vec<_>) = due.partition(|(_, time)| *time < now);
        for (slot, _) in past {
            let request = &mut self.requests[slot];
            if request.stage == Stage::Held {
                effects.report(request.describe(now));
                self.counts.run_timeouts += 1;
            }
            request.stage = if stop { Stage::Stopped } else { Stage::Overdue };
            effects.wake(request.waker.take_if(|_| stop));
        }
        future.into_iter().map(|(_, time)| time).min()
    }

    /// At most that many holders, the longest first.
    pub(super) fn holders(&self, most: usize, now: Nanos) -> Vec<RunningTask> {
        let requests = self.requests.iter().map(|(_, request)| request);
        let is_out =
            |it: &&Request| !matches!(it.stage, Stage::Waiting | Stage::Expired | Stage::Cancelled);
        let mut holders = Vec::from_iter(requests.filter(is_out));
        let age = |it: &&Request| (it.since.time(), it.number);
        if holders.len() > most {
            holders.select_nth_unstable_by_key(most, age);
            holders.truncate(most);
        }
        holders.sort_unstable_by_key(age);
        holders.iter().map(|it| it.describe(now)).collect()
    }

    /// For how many seconds each of about that many holders has had its permit.
    pub(super) fn ages(&self, most: usize, now: Nanos) -> Vec<f64> {
        let sample = self.requests.sample(self.permits.div_ceil(most), 32 * most);
        let held = sample.filter(|it| it.stage.is_held());
        Vec::from_iter(held.map(|it| now.saturating_sub(it.since.time()) as f64 / 1e9))
    }

    /// The weight in use, integrated over time in seconds.
    pub(super) fn busy(&self, now: Nanos) -> f64 {
        let since = u128::from(now.saturating_sub(self.busy_until));
        self.busy.wrapping_add(since * self.in_use as u128) as f64 / 1e9
    }

    pub(super) fn stats(&self) -> Stats {
        let counts = self.counts;
        let mut stats = Stats {
            in_use: self.in_use,
            limit: self.limit,
            queued: self.queued(),
            submitted: counts.submitted,
            completed: counts.completed,
            failed: counts.failed,
            panicked: counts.panicked,
            refused: counts.refused,
            rejected: counts.refused,
            cancelled: counts.cancelled,
            expired: counts.expired,
            run_timeouts: counts.run_timeouts,
            ..Stats::default()
        };
        self.wait_time.add_to(&mut stats.wait_time);
        self.run_time.add_to(&mut stats.run_time);
        stats
    }

    /// A request that is heavier than the limit fits when nothing is in use, and so runs alone.
    #[inline(always)]
    fn fits(&self, weight: usize) -> bool {
        self.in_use == 0 || self.in_use <= self.limit && weight <= self.limit - self.in_use
    }

    #[inline(always)]
    fn running(&self) -> Load {
        let (tasks, weight) = (self.permits, self.in_use);
        Load { tasks, weight }
    }

    /// It has to be called before a change to what is in use or queued.
    #[inline(always)]
    fn keep_time(&mut self, now: Nanos) {
        if !self.queue.groups.is_empty() {
            self.queue.advance_groups(now, self.running());
        }
    }

    /// Charges the groups for their time, and ends the part of a request that has a permit.
    #[cold]
    fn leave_group(&mut self, slot: usize, now: Stamp) {
        self.keep_time(now.time());
        let (request, groups) = (&self.requests[slot], &mut self.queue.groups);
        let (stage, weight) = (request.stage, request.terms.weight);
        let has_permit = stage.is_held() || stage == Stage::Granted;
        if let Some(group) = request.terms.group().filter(|_| has_permit) {
            groups.end(group, weight, Load { tasks: 1, weight });
        }
    }

    #[cold]
    fn refuse<T>(&mut self, reason: Reason) -> Result<T, Refusal> {
        self.counts.refused += 1;
        Err(Refusal::Rejected(reason))
    }

    #[inline(always)]
    fn take(&mut self, weight: usize, now: Stamp) {
        self.integrate(now.time());
        self.in_use += weight;
        self.permits += 1;
    }

    #[inline(always)]
    fn give_back(&mut self, weight: usize, now: Stamp) {
        self.integrate(now.time());
        self.in_use -= weight;
        self.permits -= 1;
    }

    #[inline(always)]
    fn integrate(&mut self, now: Nanos) {
        if now > self.busy_until {
            let span = u128::from(now - self.busy_until);
            self.busy = self.busy.wrapping_add(span * self.in_use as u128);
            self.busy_until = now;
        }
    }

    #[inline(always)]
    fn complete(
        &mut self,
        slot: usize,
        since: Stamp,
        outcome: Outcome,
        now: Stamp,
        effects: &mut Effects,
    ) {
        let held = now.time().saturating_sub(since.time());
        self.run_time.record(held, 1);
        self.counts.completed += 1;
        match outcome {
            Outcome::Done => {}
            Outcome::Failed => self.counts.failed += 1,
            Outcome::Panicked => self.counts.panicked += 1,
        }
        // The timer may not have looked since this holder passed the timeout.
        let is_past = |timeout| now.time().saturating_sub(since.latest()) > timeout;
        if self.run_timeout.is_some_and(is_past) && self.stage(slot) == Stage::Held {
            self.counts.run_timeouts += 1;
            effects.report(self.requests[slot].describe(now.time()));
        }
    }

    /// Accounts for a request that leaves before it has claimed a permit.
    #[inline(never)]
    fn withdraw(&mut self, slot: usize, now: Stamp) {
        let request = &self.requests[slot];
        let has_expired = request.terms.is_past_deadline();
        match request.stage {
            Stage::Granted => self.give_back(request.terms.weight, now),
            Stage::Waiting => self.dequeue(slot, Stage::Cancelled, &mut Effects::default()),
            _ => return,
        }
        match has_expired {
            true => self.counts.expired += 1,
            false => self.counts.cancelled += 1,
        }
    }

    /// When the request that has waited longest passes the queue timeout, and its slot.
    #[inline]
    fn next_timeout(&self) -> Option<(Nanos, usize)> {
        let (timeout, slot) = (self.queue_timeout?, self.queue.oldest()?);
        Some((
            self.requests[slot].since.latest().saturating_add(timeout),
            slot,
        ))
    }

    #[inline]
    fn expire(&mut self, time: Nanos, effects: &mut Effects) {
        // In a flood `time` may be a little old, which a deadline does not allow for.
        let past_deadline = |it: &Self| it.queue.next_deadline().filter(|it| it.0 <= now());
        while let Some((_, slot)) =
            (self.next_timeout().filter(|it| it.0 < time)).or_else(|| past_deadline(self))
        {
            self.counts.expired += 1;
            self.dequeue(slot, Stage::Expired, effects);
        }
    }

    #[inline]
    fn dequeue(&mut self, slot: usize, stage: Stage, effects: &mut Effects) {
        let request = &mut self.requests[slot];
        request.stage = stage;
        effects.wake(request.waker.take());
        self.queue.set(request, None);
        if stage == Stage::Granted {
            (self.queue.groups).start(request.terms.link(), request.terms.weight);
        }
        self.queue.groups.leave(request.terms.link());
    }
}
