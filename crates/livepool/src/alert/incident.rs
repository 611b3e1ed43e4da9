//! Decides when one rule sends a message about one pool. Time is an argument, so tests choose it.

use std::collections::VecDeque;
use std::time::Duration;

use super::AlertStatus;
use crate::sync::{Nanos, nanos};

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) lasting: Duration,
    pub(super) resolve_after: Duration,
    pub(super) quiet: Duration,
}

#[derive(Default)]
pub(super) struct Incident {
    breaching_since: Option<Nanos>,
    ok_since: Option<Nanos>,
    /// When the threshold was first breached. It is `None` unless the rule is firing.
    began: Option<Nanos>,
    /// True if the last message said that the rule was firing.
    is_announced: bool,
    last_fired: Option<Nanos>,
    folded: u64,
}

/// A message that is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Notice {
    pub(super) status: AlertStatus,
    /// How many events since the last message got no message of their own.
    pub(super) folded: u64,
}

impl Incident {
    /// Takes the result of one check. `events` is how many the rule counted since the last one. For
    /// a rule that measures a level it is `None`, and each rise over the threshold counts as one.
    pub(super) fn step(
        &mut self,
        now: Nanos,
        is_breaching: bool,
        events: Option<u64>,
        timing: Timing,
    ) -> Option<Notice> {
        let has_passed = |time, since: Nanos| now - since >= nanos(time);
        let is_quiet = (self.last_fired).is_some_and(|it| !has_passed(timing.quiet, it));
        if self.is_firing() {
            self.folded +=
                events.unwrap_or((is_breaching && self.breaching_since.is_none()).into());
        }
        if is_breaching {
            self.ok_since = None;
            let since = *self.breaching_since.get_or_insert(now);
            if !self.is_firing() && has_passed(timing.lasting, since) {
                self.began = Some(since);
                self.folded += if is_quiet { events.unwrap_or(1) } else { 0 };
            }
        } else {
            self.breaching_since = None;
            if has_passed(timing.resolve_after, *self.ok_since.get_or_insert(now)) {
                self.began = None;
            }
        }

        let is_due = match self.is_firing() {
            true => is_breaching && !is_quiet && (!self.is_announced || self.folded > 0),
            false => self.is_announced || !is_quiet && self.folded > 0,
        };
        is_due.then(|| self.notify(now))
    }

    /// Releases the message that the quiet period holds back, for a shutdown.
    pub(super) fn flush(&mut self, now: Nanos) -> Option<Notice> {
        (self.folded > 0).then(|| self.notify(now))
    }

    /// Resolves the incident at once.
    pub(super) fn end(&mut self, now: Nanos) -> Option<Notice> {
        self.began = None;
        (self.is_announced || self.folded > 0).then(|| self.notify(now))
    }

    pub(super) fn is_firing(&self) -> bool {
        self.began.is_some()
    }

    /// Returns when the trouble began, if the rule is firing.
    pub(super) fn began(&self) -> Option<Nanos> {
        self.began
    }

    fn notify(&mut self, now: Nanos) -> Notice {
        self.is_announced = self.is_firing();
        let status = if self.is_announced {
            self.last_fired = Some(now);
            AlertStatus::Firing
        } else {
            AlertStatus::Resolved
        };
        let folded = std::mem::take(&mut self.folded);
        Notice { status, folded }
    }
}

/// Counts the events of a sliding window, to a sixteenth of its length.
#[derive(Default)]
pub(super) struct Window(VecDeque<(Nanos, [u64; 2])>);

impl Window {
    /// Adds events, and returns the count in the window, which includes them.
    pub(super) fn add(&mut self, now: Nanos, events: u64, length: Duration) -> u64 {
        self.add_both(now, [events, 0], length)[0]
    }

    /// As `add`, for two kinds of event that must be forgotten together, since one is a share of the other.
    pub(super) fn add_both(&mut self, now: Nanos, events: [u64; 2], length: Duration) -> [u64; 2] {
        let length = nanos(length);
        let sum = |[a, b]: [u64; 2], [c, d]: [u64; 2]| [a + c, b + d];
        self.0.retain(|(began, _)| now - began < length);
        match self.0.back_mut() {
            Some((began, counts)) if now - *began < length / 16 => *counts = sum(*counts, events),
            _ if events != [0; 2] => self.0.push_back((now, events)),
            _ => {}
        }
        self.0.iter().map(|(_, counts)| *counts).fold([0; 2], sum)
    }
}

#[cfg(test)]
mod tests {
    use super::AlertStatus::{Firing, Resolved};
    use super::*;

    const SECOND: Nanos = 1_000_000_000;

    fn timing(lasting: u64, resolve_after: u64, quiet: u64) -> Timing {
        let [lasting, resolve_after, quiet] =
            [lasting, resolve_after, quiet].map(Duration::from_secs);
        Timing {
            lasting,
            resolve_after,
            quiet,
        }
    }

    /// The script has a character for each second: `.` is healthy, `#` is a level over the
    /// threshold, and a digit is that many events.
    fn notices(timing: Timing, script: &str) -> Vec<(u64, AlertStatus, u64)> {
        let (mut incident, is_level) = (Incident::default(), script.contains('#'));
        let step = |(second, sign): (u64, char)| {
            let events = (!is_level).then(|| sign.to_digit(10).unwrap_or(0).into());
            let notice = incident.step(second * SECOND, sign != '.', events, timing)?;
            Some((second, notice.status, notice.folded))
        };
        (0..).zip(script.chars()).filter_map(step).collect()
    }

    #[test]
    fn a_level_fires_once_when_it_has_lasted_and_resolves_once() {
        let said = notices(timing(3, 2, 5), "###.############.....");
        assert_eq!(said, [(7, Firing, 0), (18, Resolved, 0)]);
    }

    #[test]
    fn a_wobble_is_folded_and_does_not_restart_the_quiet_period() {
        let said = notices(timing(0, 2, 10), "#.#.#.#.#.#.#....");
        assert_eq!(said, [(0, Firing, 0), (10, Firing, 5), (15, Resolved, 1)]);
    }

    #[test]
    fn trouble_that_returns_in_the_quiet_period_is_told_at_its_end() {
        let said = notices(timing(0, 0, 8), "#..#######.");
        let expected = [
            (0, Firing, 0),
            (1, Resolved, 0),
            (8, Firing, 1),
            (10, Resolved, 0),
        ];
        assert_eq!(said, expected);
    }

    #[test]
    fn events_that_came_and_went_in_the_quiet_period_are_still_reported() {
        let said = notices(timing(0, 1, 10), "2...34........");
        assert_eq!(said, [(0, Firing, 0), (2, Resolved, 0), (10, Resolved, 7)]);
    }

    #[test]
    fn a_storm_gets_one_message_for_each_quiet_period() {
        let said = notices(timing(0, 2, 5), "999999999999....");
        let expected = [
            (0, Firing, 0),
            (5, Firing, 45),
            (10, Firing, 45),
            (14, Resolved, 9),
        ];
        assert_eq!(said, expected);
    }

    #[test]
    fn every_event_is_reported_once_and_every_firing_is_resolved() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let timing = timing(0, random.u64(..5), random.u64(..20));
            let (mut incident, mut last) = (Incident::default(), None);
            let (mut happened, mut told, mut last_fired) = (0, 0, None::<u64>);
            for second in 0..130 {
                let events = u64::from(second < 100 && random.u8(..4) == 0) * random.u64(1..9);
                happened += events;
                let was_firing = incident.is_firing();
                let Some(notice) = incident.step(second * SECOND, events > 0, Some(events), timing)
                else {
                    continue;
                };
                told += notice.folded + if was_firing { 0 } else { events };
                last = Some(notice.status);
                if notice.status == Firing {
                    let before = last_fired.replace(second);
                    assert!(before.is_none_or(|it| second - it >= timing.quiet.as_secs()));
                }
            }
            assert_eq!((told, last), (happened, Some(Resolved)));
        }
    }

    #[test]
    fn a_window_slides_and_stays_small() {
        let (mut window, minute) = (Window::default(), Duration::from_secs(60));
        let counts =
            Vec::from_iter((0..6000).map(|tick| window.add(tick * SECOND / 10, 1, minute)));
        assert!(counts[600..].iter().all(|it| (560..=600).contains(it)));
        assert!(window.0.len() <= 17);
        assert_eq!(window.add(700 * SECOND, 0, minute), 0);
        assert_eq!(window.add(700 * SECOND, 3, Duration::ZERO), 3);
    }
}
