//! The downstream that tasks call. It decides each call's fate as the call arrives.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::load::{Downstream, Load, Work};

/// A rate limit allows a burst of this many calls, and of this many seconds of its rate more.
const BURST: (f64, f64) = (5.0, 0.05);

#[derive(Default)]
pub struct Service {
    /// When each call under way will end, as the bits of a float, which sort as it does.
    ends: BinaryHeap<Reverse<u64>>,
    /// The time up to which a rate limit's allowance is spent.
    spent_until: f64,
}

impl Service {
    /// Returns when the call ends, and whether it succeeds.
    pub fn call(&mut self, load: &Load, now: f64, work: Work) -> (f64, bool) {
        while self.ends.peek().is_some_and(|it| it.0 <= now.to_bits()) {
            self.ends.pop();
        }
        let (callers, capacity) = (self.ends.len() as f64 + 1.0, load.capacity.at(now));
        let is_doomed = work.is_doomed || load.outage.is_some_and(|it| (it.0..it.1).contains(&now));
        let length =
            work.call * load.slowness.at(now) * if is_doomed { load.flakiness.1 } else { 1.0 };
        let (mut start, mut length, mut is_served) = (now, length, true);
        match load.downstream {
            Downstream::Unlimited => {}
            Downstream::Permits(permits) => {
                while self.ends.len() as f64 >= (permits * capacity).round().max(1.0) {
                    start = self.ends.pop().map_or(now, |it| f64::from_bits(it.0));
                }
            }
            Downstream::Thrashing(knee) => length *= 1.0 + (callers / (knee * capacity)).powi(2),
            Downstream::Shedding(most, fails_in) if callers > most * capacity => {
                (length, is_served) = (fails_in, false);
            }
            Downstream::Shedding(..) => {}
            Downstream::RateLimit(rate, fails_in)
                if self.spent_until > now + BURST.0 / rate + BURST.1 =>
            {
                (length, is_served) = (fails_in, false);
            }
            Downstream::RateLimit(rate, _) => {
                self.spent_until = self.spent_until.max(now) + 1.0 / (rate * capacity);
            }
        }
        let mut end = start + length;
        if let Some((_, thaw)) = load.freeze.filter(|it| (it.0..it.1).contains(&end)) {
            end = thaw + length;
        }
        let given_up = now + load.timeout;
        // A permit stays taken although its caller has given up.
        let is_queued = matches!(load.downstream, Downstream::Permits(_));
        self.ends.push(Reverse(
            if is_queued { end } else { end.min(given_up) }.to_bits(),
        ));
        (
            end.min(given_up),
            is_served && !is_doomed && end <= given_up,
        )
    }
}
