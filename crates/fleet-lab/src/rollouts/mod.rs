//! Rolls generated changes out to generated services, and counts the judge's mistakes.
//!
//! What a change really does is found by running the whole fleet with it and without it.

mod service;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use service::{Behaviour, Design, Instance, REPORT_SECONDS, Shape};

use crate::chance::Chance;
use crate::judge::{self, Group, Judge, Reading, Round, Verdict};

/// The change is to the first of these.
const POOLS: [&str; 3] = ["changed", "second", "third"];
const REPORTS_WATCHED: usize = (120.0 / REPORT_SECONDS) as usize;
const SHAPES: [Shape; 4] = [Shape::Steady, Shape::Waves, Shape::Bursts, Shape::Batches];

struct Scenario {
    seed: u64,
    designs: [Design; 3],
    instances: usize,
    first: usize,
    is_uneven: bool,
    is_noisy: bool,
    /// How many reports the console has had since the last change.
    reports_before: usize,
    changed: Behaviour,
}

impl Scenario {
    fn draw(seed: u64, may_harm: bool) -> Self {
        let mut chance = Chance::seeded(seed);
        let designs = POOLS.map(|_| Design::draw(chance.pick(&SHAPES), &mut chance));
        let instances = chance.spanning(1.6, 200.0).round() as usize;
        let percent = chance.pick(&[0, 0, 0, 10, 25]);
        let changed = draw_change(&designs[0], may_harm, &mut chance);
        Self {
            seed,
            designs,
            instances,
            first: (instances * percent).div_ceil(100).max(1),
            is_uneven: chance.happens(0.5),
            is_noisy: chance.happens(0.5),
            reports_before: chance.spanning(1.0, 60.0).round() as usize,
            changed,
        }
    }

    /// The rows of the table that it counts in.
    fn kinds(&self) -> Vec<String> {
        let size = match self.instances {
            ..4 => "Fleets of 2 or 3",
            4..21 => "Fleets of 4 to 20",
            _ => "Fleets of over 20",
        };
        let shape = format!("Load: {:?}", self.designs[0].shape);
        let mut kinds = vec!["All".into(), size.into(), shape];
        kinds.extend(self.is_uneven.then(|| "Load: Uneven".into()));
        kinds.extend(self.is_noisy.then(|| "Noisy neighbours".into()));
        kinds
    }

    /// Returns the instances as the change begins, in the order in which they get it.
    fn fleet(&self) -> Vec<Instance> {
        let mut chance = Chance::seeded(!self.seed);
        let draw = |_| {
            let mut it =
                Instance::draw(&self.designs, self.is_uneven, self.is_noisy, chance.fork());
            (0..self.reports_before).for_each(|_| drop(it.report()));
            it
        };
        let fleet = Vec::from_iter((0..self.instances).map(draw));
        let pasts = Vec::from_iter(fleet.iter().map(|it| Some(&it.pools[0].past)));
        let mut fleet = Vec::from_iter(judge::unfitness(&pasts).into_iter().zip(fleet));
        fleet.sort_by_key(|(unfitness, _)| *unfitness);
        fleet.into_iter().map(|(_, it)| it).collect()
    }

    /// Returns the verdict, and how many reports it took.
    fn roll_out(&self) -> (Verdict, usize) {
        let (mut fleet, mut judge) = (self.fleet(), Judge::default());
        for (nth, instance) in fleet.iter_mut().enumerate() {
            for (name, pool) in POOLS.iter().zip(&instance.pools) {
                judge.add_past(name, nth < self.first, &pool.past);
            }
        }
        (fleet[..self.first].iter_mut()).for_each(|it| it.pools[0].behaviour = self.changed);
        let changed = BTreeSet::from([POOLS[0].into()]);
        let verdict_at = |report: usize| {
            let mut rounds = POOLS.map(|_| Round::default());
            rounds[0].is_changed = true;
            for (nth, instance) in fleet.iter_mut().enumerate() {
                let group = if nth < self.first {
                    Group::First
                } else {
                    Group::Others
                };
                (rounds.iter_mut().zip(instance.report()))
                    .for_each(|(round, it)| round.add(group, &it));
            }
            (POOLS.iter().zip(&rounds)).for_each(|(name, it)| judge.look(name, it));
            let is_over = report.is_multiple_of(REPORTS_WATCHED);
            let verdict = judge
                .harm()
                .or_else(|| is_over.then(|| judge.end_watch(&changed)));
            Some((verdict.filter(|it| *it != Verdict::WatchAgain)?, report))
        };
        (1..).find_map(verdict_at).expect("watches are limited")
    }

    /// Each instance's reports of the changed pool during one watch, if all behave like that.
    fn reports_with(&self, behaviour: Behaviour) -> Vec<Vec<Reading>> {
        let reports = |mut instance: Instance| {
            instance.pools[0].behaviour = behaviour;
            Vec::from_iter((0..REPORTS_WATCHED).map(|_| instance.report().remove(0)))
        };
        self.fleet().into_iter().map(reports).collect()
    }

    /// Whether the change is clearly harmful to the fleet, and whether it is grossly so from the start.
    fn true_harm(&self) -> (bool, bool) {
        let [with, without] =
            [self.changed, self.designs[0].behaviour].map(|it| self.reports_with(it));
        let is_worse = |instances: usize, reports: Range<usize>, (points, times): (f32, f32)| {
            let of = |fleet: &[Vec<Reading>]| {
                loss_and_time(
                    fleet[..instances]
                        .iter()
                        .flat_map(|it| &it[reports.clone()]),
                )
            };
            let ((loss, time), (usual_loss, usual_time)) = (of(&with), of(&without));
            loss > usual_loss + points || time > times * (usual_time + 0.010)
        };
        let is_gross = |it| (0..3).all(|report| is_worse(it, report..report + 1, (0.25, 10.0)));
        let is_clear = is_worse(self.instances, 0..REPORTS_WATCHED, (0.10, 3.0));
        (
            is_clear,
            is_clear && is_gross(self.first) && is_gross(self.instances),
        )
    }
}

fn loss_and_time<'a>(reports: impl Iterator<Item = &'a Reading> + Clone) -> (f32, f32) {
    let total = |of: fn(&Reading) -> f32| reports.clone().map(of).sum::<f32>();
    let time =
        |it: &Reading| it.completed * (it.wait_p95.unwrap_or(0.0) + it.mean_run.unwrap_or(0.0));
    (
        total(|it| it.never_ran + it.ran_badly) / total(|it| it.never_ran + it.completed).max(1.0),
        total(time) / total(|it| it.completed).max(1.0),
    )
}

fn draw_change(design: &Design, may_harm: bool, chance: &mut Chance) -> Behaviour {
    let mut new = design.behaviour;
    let (size, need) = (new.settings.size, design.rate * new.run);
    let too_small = (need.clamp(1.0, size) * chance.between(0.1, 1.1))
        .round()
        .max(1.0);
    let changes: &[_] = match may_harm {
        true => &["size", "size", "blocking", "queue", "failures", "thrashing"],
        false => &["nothing", "nothing", "larger"],
    };
    match chance.pick(changes) {
        "size" => new.settings.size = too_small,
        "blocking" => (new.settings.size, new.settings.blocks) = (too_small, true),
        "queue" => new.settings.queue_capacity = chance.between(0.0, 10.0),
        "failures" => new.failing = chance.between(0.05, 0.6),
        "thrashing" => {
            (new.settings.size, new.run) = (4.0 * size, new.run * chance.spanning(2.0, 20.0))
        }
        "larger" => new.settings.size = (size * chance.between(1.2, 2.0)).round(),
        _ => {}
    }
    new
}

/// How many rollouts of some kind there were, and how many of them ended badly.
#[derive(Default)]
pub struct Rate {
    pub of: usize,
    mistakes: usize,
}

impl Rate {
    fn count(&mut self, is_mistake: bool) {
        self.of += 1;
        self.mistakes += usize::from(is_mistake);
    }

    pub fn percent(&self) -> f32 {
        100.0 * self.mistakes as f32 / self.of as f32
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.1}% of {}", self.percent(), self.of))
    }
}

#[derive(Default)]
pub struct Rates {
    pub harmless_rolled_back: Rate,
    pub harmless_held: Rate,
    pub harmless_watched_again: Rate,
    pub harmful_promoted: Rate,
    pub harmful_held: Rate,
    /// Gross harm that was not rolled back within three reports.
    pub gross_late: Rate,
}

/// Returns the rates of each kind of fleet, and those of `All`.
pub fn measure(seeds: Range<u64>) -> BTreeMap<String, Rates> {
    let mut table = BTreeMap::<_, Rates>::new();
    for seed in seeds {
        let may_harm = seed % 2 == 1;
        let scenario = Scenario::draw(seed, may_harm);
        let (is_harmful, is_gross) = if may_harm {
            scenario.true_harm()
        } else {
            (false, false)
        };
        if may_harm && !is_harmful {
            continue;
        }
        let (verdict, reports) = scenario.roll_out();
        let is_rolled_back = matches!(verdict, Verdict::Harmful(..));
        let is_promoted = matches!(verdict, Verdict::Harmless(..));
        for kind in scenario.kinds() {
            let rates = table.entry(kind).or_default();
            if is_harmful {
                rates.harmful_promoted.count(is_promoted);
                rates.harmful_held.count(!is_promoted && !is_rolled_back);
            } else {
                rates.harmless_rolled_back.count(is_rolled_back);
                rates.harmless_held.count(!is_promoted && !is_rolled_back);
                rates
                    .harmless_watched_again
                    .count(reports > REPORTS_WATCHED);
            }
            if is_gross {
                rates.gross_late.count(!is_rolled_back || reports > 3);
            }
        }
    }
    table
}
