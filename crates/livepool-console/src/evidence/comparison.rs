//! Whether the instances that got a version first are doing worse than the others.

use std::collections::BTreeMap;

use livepool_messages::console::{Group, PoolComparison};
use serde::{Deserialize, Serialize};

use super::waiters::Waiters;
use crate::input::quoted;
use crate::totals::{Totals, share};

/// How many tasks each group needs before shares are compared, before waits are, and for a promotion.
const TO_COMPARE_SHARES: f64 = 20.0;
const TO_COMPARE_WAITS: f64 = 50.0;
const TO_PROMOTE: f64 = 100.0;
/// To be worse, a share of tasks must be this much higher than the others', and by more than chance.
const WORSE_SHARE: f64 = 0.01;
const WORSE_BACKLOG: f64 = 0.25;
/// The share must also be higher by this fraction of the others' share, because instances differ
/// most when all of them are losing tasks.
const HARMFUL_FRACTION: f64 = 0.5;
const DOUBTFUL_FRACTION: f64 = 0.1;
const STANDARD_ERRORS: f64 = 3.0;
/// To be worse, a wait must be this many times the others', and this many seconds more.
const WORSE_WAIT: (f64, f64) = (2.0, 0.010);
/// The factor and the margin for the number of submitters that wait for room on an instance.
/// A single waiter may be ordinary back-pressure.
const MORE_WAITERS: (f64, f64) = (2.0, 1.0);

#[derive(Debug, PartialEq)]
pub enum Verdict {
    TooSoon,
    Harmful(String),
    Harmless(String),
    Unsure(String),
}

/// What one pool did in the last reports before the change, and since.
#[derive(Default, Serialize, Deserialize)]
pub struct Groups {
    pub(super) before: Pair,
    pub(super) since: Pair,
    /// True if some report of it had no counts of tasks, as an external pool's has none.
    #[serde(default)]
    pub(super) is_uncounted: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pair {
    first: Totals,
    others: Totals,
    /// The first instances' waiters, and then the others'. The first release did not store them.
    #[serde(default)]
    waiters: [Waiters; 2],
}

fn rejected(it: &Totals) -> f64 {
    share(it.rejected, it.submitted)
}

fn timed_out(it: &Totals) -> f64 {
    share(it.expired + it.run_timeouts, it.submitted)
}

fn failed(it: &Totals) -> f64 {
    share(it.failed, it.submitted)
}

/// This share reveals a pool that is stuck, since such a pool reports no waits.
fn unfinished(it: &Totals) -> f64 {
    let ended = it.completed + it.rejected + it.expired;
    share(it.submitted - ended, it.submitted)
}

fn wait(it: &Totals) -> f64 {
    it.wait.p95().unwrap_or(0.0)
}

fn exceeds([ours, theirs]: [f64; 2], (times, margin): (f64, f64)) -> bool {
    ours > times * theirs + margin
}

type Share = fn(&Totals) -> f64;

/// Whether our share is above theirs by more than chance, by the margin, and by that fraction of theirs.
fn is_higher(share: Share, [ours, theirs]: [&Totals; 2], margin: f64, fraction: f64) -> bool {
    let (our_tasks, their_tasks) = (ours.submitted, theirs.submitted);
    let (ours, theirs) = (share(ours), share(theirs));
    let both = (ours * our_tasks + theirs * their_tasks) / (our_tasks + their_tasks);
    let error = (both * (1.0 - both) * (1.0 / our_tasks + 1.0 / their_tasks)).sqrt();
    let margin = margin.max(theirs.min(1.0 - theirs) * fraction);
    our_tasks.min(their_tasks) >= TO_COMPARE_SHARES
        && ours - theirs > margin.max(STANDARD_ERRORS * error)
}

/// Says how the first of the two groups is worse, if it is. A burst leaves tasks unfinished for a
/// while, so unfinished tasks count only once the watch is over.
fn worse(both: [&Totals; 2], fraction: f64, is_over: bool) -> Option<String> {
    let compared = |what: &str, share: Share, margin| {
        let [ours, theirs] = both.map(|it| share(it) * 100.0);
        let text = || format!("{ours:.1}% of its tasks {what}, against {theirs:.1}%");
        is_higher(share, both, margin, fraction).then(text)
    };
    let [ours, theirs] = both.map(wait);
    let waits_longer = both.iter().all(|it| it.completed >= TO_COMPARE_WAITS)
        && exceeds([ours, theirs], WORSE_WAIT);
    let [ours, theirs] = [ours * 1e3, theirs * 1e3];
    let waits = || format!("its tasks waited {ours:.1} ms (p95), against {theirs:.1} ms");
    let counts_failures = both.iter().all(|it| !it.lacks_failures);
    compared("were rejected", rejected, WORSE_SHARE)
        .or_else(|| compared("timed out", timed_out, WORSE_SHARE))
        .or_else(|| compared("failed", failed, WORSE_SHARE).filter(|_| counts_failures))
        .or_else(|| waits_longer.then(waits))
        .or_else(|| compared("did not finish", unfinished, WORSE_BACKLOG).filter(|_| is_over))
}

impl Pair {
    pub(super) fn add(&mut self, is_first: bool, interval: &Totals, waiting: u64) {
        let (totals, waiters) = match is_first {
            true => (&mut self.first, &mut self.waiters[0]),
            false => (&mut self.others, &mut self.waiters[1]),
        };
        totals.add(interval);
        waiters.add(waiting, interval.seconds);
    }

    fn both(&self) -> [&Totals; 2] {
        [&self.first, &self.others]
    }

    fn waiting(&self) -> [f64; 2] {
        self.waiters.each_ref().map(Waiters::mean)
    }

    fn waits_for_room(&self) -> [f64; 2] {
        [0, 1].map(|group| self.waiters[group].mean_wait(self.both()[group].submitted))
    }

    fn fewest_tasks(&self) -> f64 {
        self.first.submitted.min(self.others.submitted)
    }

    /// The first instances' part of what was completed.
    fn part(&self) -> f64 {
        self.first.completed / (self.first.completed + self.others.completed).max(1.0)
    }
}

impl Groups {
    pub(super) fn tasks(&self) -> f64 {
        self.since.first.submitted + self.since.others.submitted
    }

    /// Pools that show harm are listed first, and then the busiest.
    pub(super) fn priority(&self) -> f64 {
        self.harm(true).map_or(self.tasks(), |_| f64::INFINITY)
    }

    /// If the first instances were worse than the others before the change, they must now also be
    /// worse than they were then.
    fn worse(&self, fraction: f64, is_over: bool) -> Option<String> {
        let holds = |both| worse(both, fraction, is_over).is_some();
        let is_new = !holds(self.before.both()) || holds([&self.since.first, &self.before.first]);
        worse(self.since.both(), fraction, is_over).filter(|_| is_new)
    }

    /// Returns both groups' figures if the first instances' figure exceeds the others'. If it did so
    /// before the change, it must also exceed what it was then.
    fn risen(&self, measure: fn(&Pair) -> [f64; 2], threshold: (f64, f64)) -> Option<[f64; 2]> {
        let (before, since) = (measure(&self.before), measure(&self.since));
        let is_new = !exceeds(before, threshold) || exceeds([since[0], before[0]], threshold);
        (exceeds(since, threshold) && is_new).then_some(since)
    }

    fn longer_wait_for_room(&self) -> Option<String> {
        let [ours, theirs] = self.risen(Pair::waits_for_room, WORSE_WAIT)?;
        // A shorter queue may only have moved the wait that the others' tasks have in theirs.
        let is_longer = exceeds([ours, wait(&self.since.others)], WORSE_WAIT);
        let [ours, theirs] = [ours * 1e3, theirs * 1e3];
        (is_longer && self.since.waiters[0].is_lasting()).then(|| {
            format!("its tasks waited about {ours:.1} ms for room, against {theirs:.1} ms")
        })
    }

    fn more_waiters(&self) -> Option<String> {
        let [ours, theirs] = self.risen(Pair::waiting, MORE_WAITERS)?;
        Some(format!(
            "{ours:.1} submitters waited for room on average, against {theirs:.1}"
        ))
    }

    fn harm(&self, is_over: bool) -> Option<String> {
        (self.worse(HARMFUL_FRACTION, is_over)).or_else(|| self.longer_wait_for_room())
    }

    /// Describes a difference that may be harm, or may come from the load. Doing less of the work is
    /// one, because callers that wait for room submit less.
    fn doubt(&self) -> Option<String> {
        let [was, is] = [&self.before, &self.since].map(|it| it.part() * 100.0);
        let has_shrunk = self.before.fewest_tasks() >= TO_COMPARE_WAITS && is < was / 2.0;
        let shrunk = || format!("they did {is:.1}% of its work, against {was:.1}% before");
        let worse = (self.worse(DOUBTFUL_FRACTION, true)).or_else(|| self.more_waiters());
        (worse.map(|it| it + " on the others")).or_else(|| has_shrunk.then(shrunk))
    }

    pub(super) fn view(&self, name: &str) -> PoolComparison {
        let group = |totals: &Totals, waiters: &Waiters| Group {
            tasks: totals.submitted,
            rejected: rejected(totals),
            timed_out: timed_out(totals),
            failed: (!totals.lacks_failures).then(|| failed(totals)),
            wait_p95_seconds: totals.wait.p95(),
            waiting: waiters.mean(),
        };
        PoolComparison {
            name: name.into(),
            first: group(&self.since.first, &self.since.waiters[0]),
            others: group(&self.since.others, &self.since.waiters[1]),
            is_worse: self.harm(false).is_some(),
        }
    }
}

/// Any pool may show harm, since pools share CPUs. Only the changed ones can show that there is none.
pub(super) fn verdict(
    pools: &BTreeMap<String, Groups>,
    changed: &[&str],
    is_over: bool,
) -> Verdict {
    if let Some((name, harm)) = pools
        .iter()
        .find_map(|(name, it)| Some((name, it.harm(is_over)?)))
    {
        return Verdict::Harmful(format!(
            "Pool {} did worse on the first instances: {harm} on the others.",
            quoted(name)
        ));
    } else if !is_over {
        return Verdict::TooSoon;
    }
    let doubtful = pools
        .iter()
        .find_map(|(name, it)| Some((quoted(name), it.doubt()?)));
    if let Some((name, doubt)) = doubtful {
        return Verdict::Unsure(format!(
            "Pool {name} may be doing worse on the first instances: {doubt}."
        ));
    }
    let tasks = |name: &str| pools.get(name).map_or(0.0, |it| it.since.fewest_tasks());
    let by_tasks = |a: &&str, b: &&str| tasks(a).total_cmp(&tasks(b));
    let quietest_changed = changed.iter().copied().min_by(by_tasks);
    let Some(name) = quietest_changed.or_else(|| pools.keys().map(String::as_str).max_by(by_tasks))
    else {
        return Verdict::Unsure(
            "There is too little traffic to judge: no pool was reported.".into(),
        );
    };
    let is_uncounted = pools.get(name).is_some_and(|it| it.is_uncounted);
    let (name, tasks) = (quoted(name), tasks(name));
    match tasks >= TO_PROMOTE {
        true => Verdict::Harmless(format!(
            "Rejections, timeouts and wait were no worse on the first instances. Pool {name} had at least {tasks} tasks in each group."
        )),
        false if is_uncounted => Verdict::Unsure(format!(
            "External pool {name} does not count its tasks, so a person must judge. No other pool did worse."
        )),
        false => Verdict::Unsure(format!(
            "There is too little traffic to judge: pool {name} had {tasks} tasks in one group, and needs {TO_PROMOTE} in each."
        )),
    }
}

#[cfg(test)]
mod tests {
    use livepool_messages::report::IntervalCounts;

    use super::*;

    /// One second's tasks, how many of them were rejected and expired, and the bucket of their wait.
    fn interval([submitted, rejected, expired, bucket]: [u32; 4]) -> IntervalCounts {
        let mut counts = IntervalCounts {
            seconds: 1.0,
            submitted: submitted.into(),
            completed: (submitted - rejected - expired).into(),
            rejected: rejected.into(),
            expired: expired.into(),
            ..IntervalCounts::default()
        };
        counts.wait.buckets.push((bucket as u8, counts.completed));
        counts
    }

    fn did(tasks: [u32; 4]) -> Totals {
        Totals::from(&interval(tasks))
    }

    fn pair(both: [[u32; 4]; 2]) -> Pair {
        pair_of(both.map(did))
    }

    fn pair_of([first, others]: [Totals; 2]) -> Pair {
        Pair {
            first,
            others,
            ..Pair::default()
        }
    }

    /// Reports of a second and 200 tasks, each with that many submitters waiting for room. The
    /// others' tasks have their wait in that bucket.
    fn waited(reports: usize, [first, others]: [u64; 2], bucket: u32) -> Pair {
        let mut pair = Pair::default();
        for (is_first, waiting, bucket) in [(true, first, 60), (false, others, bucket)] {
            (0..reports).for_each(|_| pair.add(is_first, &did([200, 0, 0, bucket]), waiting));
        }
        pair
    }

    fn verdict_of(first: Totals, others: Totals, is_over: bool) -> String {
        verdict_after(Pair::default(), pair_of([first, others]), is_over)
    }

    fn verdict_after(before: Pair, since: Pair, is_over: bool) -> String {
        let pools = BTreeMap::from([(
            "a".into(),
            Groups {
                before,
                since,
                ..Groups::default()
            },
        )]);
        format!("{:?}", verdict(&pools, &["a"], is_over))
    }

    #[test]
    fn only_a_difference_that_is_large_and_no_chance_is_harm() {
        // Bucket 60 is 74 µs, 76 is 1.2 ms, and 100 is 75 ms.
        for (first, others, expected) in [
            ([1000, 0, 0, 60], [9000, 0, 0, 60], "Harmless"),
            (
                [1000, 300, 0, 60],
                [9000, 0, 0, 60],
                "30.0% of its tasks were rejected, against 0.0%",
            ),
            (
                [1000, 0, 50, 60],
                [9000, 0, 9, 60],
                "5.0% of its tasks timed out, against 0.1%",
            ),
            (
                [1000, 0, 0, 100],
                [9000, 0, 0, 76],
                "waited 75.5 ms (p95), against 1.2 ms",
            ),
            ([1000, 0, 0, 76], [9000, 0, 0, 60], "Harmless"),
            ([1000, 5, 0, 60], [9000, 0, 0, 60], "Harmless"),
            ([100, 4, 0, 60], [100, 1, 0, 60], "Harmless"),
            ([1000, 330, 0, 100], [9000, 2700, 0, 100], "Harmless"),
            (
                [1000, 950, 0, 100],
                [9000, 6300, 0, 100],
                "95.0% of its tasks were rejected",
            ),
            ([1000, 0, 0, 60], [9000, 4000, 0, 100], "Harmless"),
            ([30, 20, 0, 60], [90, 0, 0, 60], "Harmful"),
            (
                [99, 0, 0, 60],
                [9000, 0, 0, 60],
                "had 99 tasks in one group",
            ),
            ([1000, 900, 0, 60], [0, 0, 0, 60], "Unsure"),
            (
                [1000, 580, 0, 60],
                [9000, 3600, 0, 60],
                "may be doing worse",
            ),
        ] {
            let verdict = verdict_of(did(first), did(others), true);
            assert!(
                verdict.contains(expected),
                "{first:?} {others:?}: {verdict}"
            );
        }
    }

    #[test]
    fn what_the_instances_did_before_counts() {
        let (usual, slow, slower) = ([1000, 0, 0, 60], [1000, 0, 0, 100], [1000, 0, 0, 112]);
        for (before, since, expected) in [
            ([slow, usual], [slow, usual], "Harmless"),
            ([slow, usual], [slower, usual], "Harmful"),
            ([usual, usual], [slow, usual], "Harmful"),
            (
                [usual, usual],
                [usual, [99_000, 0, 0, 60]],
                "1.0% of its work, against 50.0% before",
            ),
        ] {
            let verdict = verdict_after(pair(before), pair(since), true);
            assert!(
                verdict.contains(expected),
                "{before:?} {since:?}: {verdict}"
            );
        }
    }

    #[test]
    fn waiting_for_room_counts_against_the_others_and_the_past() {
        for (before, reports, since, their_bucket, expected) in [
            ([0, 0], 9, [5, 0], 60, "waited about 25.0 ms for room"),
            ([0, 0], 2, [5, 0], 60, "Unsure"),
            ([0, 0], 9, [5, 0], 100, "Unsure"),
            ([0, 0], 9, [1, 0], 60, "Harmless"),
            ([0, 0], 9, [900, 700], 60, "Harmless"),
            ([900, 0], 9, [900, 0], 60, "Harmless"),
            ([900, 0], 9, [4000, 0], 60, "Harmful"),
            ([900, 900], 9, [900, 0], 60, "Harmful"),
        ] {
            let pair = waited(reports, since, their_bucket);
            let verdict = verdict_after(waited(1, before, 60), pair, true);
            assert!(
                verdict.contains(expected),
                "{before:?} {since:?}: {verdict}"
            );
        }
    }

    #[test]
    fn harm_ends_the_watch_early_but_a_backlog_has_until_its_end() {
        let healthy = || did([1000, 0, 0, 60]);
        assert_eq!(verdict_of(healthy(), healthy(), false), "TooSoon");
        assert!(verdict_of(did([100, 50, 0, 60]), healthy(), false).starts_with("Harmful"));
        let stuck = || Totals {
            submitted: 500.0,
            ..Totals::default()
        };
        assert_eq!(verdict_of(stuck(), healthy(), false), "TooSoon");
        assert!(
            verdict_of(stuck(), healthy(), true).contains("100.0% of its tasks did not finish")
        );
    }

    #[test]
    fn a_busy_pool_does_not_vouch_for_a_quiet_one_that_changed() {
        let (before, since) = (Pair::default(), pair([[1000, 0, 0, 60]; 2]));
        let busy = Groups {
            before,
            since,
            ..Groups::default()
        };
        let pools = BTreeMap::from([("busy".into(), busy)]);
        assert!(matches!(
            verdict(&pools, &["busy", "quiet"], true),
            Verdict::Unsure(_)
        ));
        assert!(matches!(verdict(&pools, &[], true), Verdict::Harmless(_)));
    }
}
