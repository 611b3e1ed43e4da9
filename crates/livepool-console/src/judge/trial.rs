//! The two tests of one pool.

use serde::{Deserialize, Serialize};

use super::levels::{Levels, Measure, Past, Reading, Sample};
use super::{ENOUGH_TASKS, Finding, Group};

/// For each measure, at how many steps a report begins to count as harm, and at how many it counts as 1.
const HARM: [(f32, f32); 2] = [(0.5, 1.75), (1.0, 3.0)];
/// How many standard errors, by the spread of the other instances, are put down to chance.
const STANDARD_ERRORS: f32 = 0.5;
/// At how many doublings a higher load begins to excuse harm, and at how many it excuses the most.
const EXCUSE: (f32, f32) = (0.2, 0.7);
/// Harm that lasts sounds the alarm in the end, whatever excuses it.
const LEAST_BLAME: f32 = 0.15;
/// What the alarm must reach at the first look, and how much more each time that the looks double.
const THRESHOLD: (f32, f32) = (1.1, 0.6);
/// For each measure, by how many steps a whole watch must be worse to leave a doubt.
const DOUBT: [f32; 2] = [0.4, 0.6];
/// A gap between the groups' pasts is half believed when they have this many reports.
const REPORTS_HALF_BELIEVED: f32 = 12.0;
/// There may be many pools that the change has not touched, so each needs this many times the evidence.
const UNTOUCHED: f32 = 4.0;

/// One pool's reports of one round.
#[derive(Default)]
pub struct Round {
    first: Sample,
    others: Sample,
    /// The part of `first` that has the whole change.
    vouching: Levels,
    /// For the first instances and the others, the tasks that were submitted and the seconds reported.
    work: [(f32, f32); 2],
    /// How many more of the first instances' lost tasks ran badly than never ran.
    more_ran_badly: f32,
    /// True if the change has altered this pool's own settings.
    pub is_changed: bool,
}

impl Round {
    pub fn add(&mut self, group: Group, reading: &Reading) {
        let (tasks, seconds) = &mut self.work[usize::from(group == Group::Others)];
        (*tasks, *seconds) = (*tasks + reading.submitted, *seconds + reading.seconds);
        let Some(levels) = reading.levels() else {
            return;
        };
        if group == Group::Others {
            return self.others.add(&levels);
        }
        self.first.add(&levels);
        self.more_ran_badly += reading.ran_badly - reading.never_ran;
        if group == Group::First {
            self.vouching.add(&levels);
        }
    }
}

/// Each pair has the first instances' levels, and then the others'.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Trial {
    /// Each report has the same weight here.
    before: [Levels; 2],
    /// Each task has the same weight here, so a burst counts for as much as it does to callers.
    since: [Levels; 2],
    /// As in a round. Unlike the levels, this includes reports that had no task.
    work: [(f32, f32); 2],
    is_changed: bool,
    looks: u32,
    /// The running sum of the evidence of harm, for each measure.
    alarm: [f32; 2],
    pub(super) harm: Option<Finding>,
}

/// Where the value lies in the range, as 0 at its start and 1 at its end.
fn along(value: f32, (start, end): (f32, f32)) -> f32 {
    (value - start) / (end - start)
}

impl Trial {
    /// The first instances keep their past from before the change, and all else begins anew.
    pub(super) fn for_next_step(&self) -> Self {
        Self {
            before: [self.before[0], Levels::default()],
            ..Self::default()
        }
    }

    pub(super) fn add_past(&mut self, is_first: bool, past: &Past) {
        self.before[usize::from(!is_first)].add(&past.0);
    }

    pub(super) fn fewest_tasks(&self) -> f32 {
        self.since[0].weight.min(self.since[1].weight)
    }

    fn evidence_needed(&self) -> f32 {
        if self.is_changed { 1.0 } else { UNTOUCHED }
    }

    pub(super) fn look(&mut self, round: &Round) {
        self.is_changed |= round.is_changed;
        for (total, (tasks, seconds)) in self.work.iter_mut().zip(round.work) {
            *total = (total.0 + tasks, total.1 + seconds);
        }
        self.since[0].add(&round.vouching);
        self.since[1].add(&round.others.by_task);
        let others = [round.others.by_report, self.since[1], self.before[1]];
        let others = others.into_iter().find_map(Levels::if_any);
        let (first, before) = (round.first.by_report.if_any(), self.before[0].if_any());
        let (Some(first), Some(others), Some(before)) =
            (first, others.or(before), before.or(others))
        else {
            return;
        };
        self.looks += 1;
        let threshold = THRESHOLD.0 + THRESHOLD.1 * (self.looks as f32).log2();
        for measure in Measure::ALL {
            let evidence = evidence(measure, round, &others, &before);
            let evidence = evidence.min(evidence / self.evidence_needed());
            let alarm = &mut self.alarm[measure as usize];
            *alarm = (*alarm + evidence).max(0.0);
            if *alarm >= threshold && self.harm.is_none() {
                self.harm = Some(Finding::of(measure, [first, others, before]));
            }
        }
    }

    /// Compares all of this step's reports together.
    pub(super) fn doubt(&self) -> Option<Finding> {
        let (first, others) = (self.since[0].if_any()?, self.since[1].if_any()?);
        let before = self.before[0].if_any().unwrap_or(others);
        let reports = self.before[0].weight.min(self.before[1].weight);
        let belief = reports / (reports + REPORTS_HALF_BELIEVED);
        // Each doubling of the work may cost a step. More work may be retries, so it excuses only half.
        let more_work = first.arrivals - others.arrivals;
        let by_load = more_work.min(more_work / 2.0);
        let is_worse = |measure: &Measure| {
            let level = |it: &Levels| it.harm[*measure as usize];
            let usual_gap = belief * (level(&self.before[0]) - level(&self.before[1]));
            let expected = level(&before).max(level(&others) + usual_gap + by_load);
            level(&first) - expected > DOUBT[*measure as usize] * self.evidence_needed()
        };
        let worse = Measure::ALL.into_iter().find(is_worse);
        worse.map(|it| Finding::of(it, [first, others, before]))
    }

    /// Callers that wait for short tasks submit fewer, and then no other figure may show the harm.
    pub(super) fn has_half_the_work(&self) -> bool {
        let [(tasks, seconds), (their_tasks, their_seconds)] = self.work;
        let [usual, their_usual] = self
            .before
            .map(|it| it.if_any().map(|it| it.arrivals.exp2()));
        let theirs = their_tasks / their_seconds.max(f32::MIN_POSITIVE);
        // They must have fallen below their own past, and below the others too, since a past of a few
        // batches says little of the usual rate.
        let by_past = usual.unwrap_or(0.0) * (theirs / their_usual.unwrap_or(theirs)).min(1.0);
        let expected = by_past.min(theirs) * seconds;
        expected >= ENOUGH_TASKS && tasks * self.evidence_needed().exp2() < expected
    }
}

/// What a round says for harm, which is at most 1, or against it.
fn evidence(measure: Measure, round: &Round, others: &Levels, before: &Levels) -> f32 {
    let (first, level) = (&round.first.by_report, |it: &Levels| {
        it.harm[measure as usize]
    });
    let chance = STANDARD_ERRORS * round.others.spread(measure) / first.weight.sqrt()
        + measure.sampling_error(round.first.by_task.weight);
    let above =
        |expected: f32| along(level(first) - expected - chance, HARM[measure as usize]).min(1.0);
    let expected = level(before).max(level(others));
    let (evidence, extra_load) = (above(expected), extra_load(first, others, before));
    let blamed = evidence * (1.0 - along(extra_load, EXCUSE)).clamp(LEAST_BLAME, 1.0);
    match measure {
        _ if evidence <= 0.0 => evidence,
        Measure::Time => blamed,
        // Load keeps tasks from running, but it is no reason for those that run to fail.
        Measure::Loss if round.more_ran_badly > 0.0 => evidence,
        // At worst, the load that is extra is all lost.
        Measure::Loss => {
            let kept = (1.0 - measure.value(expected)) / extra_load.exp2();
            blamed.max(above(measure.level(1.0 - kept)))
        }
    }
}

/// By how many doublings the first instances have more load than the others have and than they had.
/// A burst adds load by more arrivals, and a noisy neighbour by longer runs.
fn extra_load(first: &Levels, others: &Levels, before: &Levels) -> f32 {
    let growth = first.size - before.size;
    // A larger pool may itself be what slows its tasks down.
    let load = |it: &Levels| it.arrivals + if growth > 0.1 { 0.0 } else { it.run };
    // Retries of what a smaller pool rejects are no excuse, so the load must outdo the cut.
    (load(first) - load(others).max(load(before)) + growth.min(0.0)).max(0.0)
}
