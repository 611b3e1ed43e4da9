//! A console, its instances, and the network between them.

use std::collections::{BTreeMap, HashMap};

use livepool_messages::report::{Claim, Sequence};

use super::REPORT_SECONDS;
use super::instance::Instance;
use crate::budget::{self, Grant, Tenant};
use crate::chance::Chance;
use crate::queue::TICK;

const POOL: &str = "db";
/// An instance waits this long for an answer.
const TIMEOUT: f32 = 2.0;
/// An instance that has not been heard for this long gets through, since it would else lose its lease.
const LONGEST_SILENCE: f32 = 2.0 * REPORT_SECONDS;

#[derive(Clone, Copy, PartialEq)]
pub enum Console {
    Up,
    Down,
    /// It does its rounds, but no instance can reach it.
    CutOff,
}

struct Report {
    arrives: f32,
    name: usize,
    sequence: Sequence,
    claim: Claim,
    is_answer_lost: bool,
}

pub struct World {
    pub now: f32,
    pub budget: u64,
    pub instances: Vec<Instance>,
    pub console: Console,
    /// The share of reports that are lost, late or sent twice, or whose answer is lost.
    pub faults: f32,
    pub chance: Chance,
    pub reports: usize,
    /// The time for which the console has been running, by which it counts its rounds.
    uptime: f32,
    tenants: BTreeMap<usize, Tenant>,
    under_way: Vec<Report>,
    /// When each run was first heard, and when last.
    heard: HashMap<u32, (f32, f32)>,
    /// When the console last granted an instance more than it held.
    last_growth: f32,
}

impl World {
    pub fn new(budget: u64, chance: Chance) -> Self {
        Self {
            now: 0.0,
            budget,
            instances: Vec::new(),
            console: Console::Up,
            faults: 0.0,
            chance,
            reports: 0,
            uptime: 0.0,
            tenants: BTreeMap::new(),
            under_way: Vec::new(),
            heard: HashMap::new(),
            last_growth: -1.0,
        }
    }

    /// Returns the capacity that was at work.
    pub fn tick(&mut self) -> f32 {
        self.now += TICK;
        if self.console != Console::Down {
            self.uptime += TICK;
        }
        let work = self
            .instances
            .iter_mut()
            .map(|it| it.tick(&mut self.chance))
            .sum();
        self.send();
        let now = self.now;
        let batch = Vec::from_iter(self.under_way.extract_if(.., |it| it.arrives <= now));
        if self.console == Console::Up {
            self.store(&batch);
            batch
                .iter()
                .filter(|it| !it.is_answer_lost)
                .for_each(|it| self.answer(it));
        }
        work
    }

    fn send(&mut self) {
        let (now, chance) = (self.now, &mut self.chance);
        for instance in self.instances.iter_mut().filter(|it| it.reports_at <= now) {
            self.reports += 1;
            instance.reports_at = now + TIMEOUT + instance.period;
            let claim = instance.claim(self.budget);
            let heard = self.heard.get(&instance.sequence.run);
            let may_fail = heard.is_none_or(|(_, last)| now - last < LONGEST_SILENCE);
            let late = now + chance.spanning(1.0, 60.0);
            // Each copy has a time of arrival, and says whether its answer is lost.
            let sound = [(now, false)];
            let faults: [&[_]; 4] = [
                &[],
                &[(now, true)],
                &[(late, true)],
                &[sound[0], (late, true)],
            ];
            let copies = match may_fail && chance.happens(self.faults) {
                true => chance.pick(&faults),
                false => &sound,
            };
            self.under_way
                .extend(copies.iter().map(|&(arrives, is_answer_lost)| Report {
                    arrives,
                    name: instance.name,
                    sequence: instance.sequence,
                    claim,
                    is_answer_lost,
                }));
        }
    }

    fn store(&mut self, batch: &[Report]) {
        let round = (self.uptime / REPORT_SECONDS) as i64;
        for report in batch {
            let tenant = self.tenants.entry(report.name).or_default();
            tenant.renew(report.sequence, [(POOL, Some(report.claim))].into_iter());
            let heard = self
                .heard
                .entry(report.sequence.run)
                .or_insert((self.now, self.now));
            if !report.is_answer_lost {
                heard.1 = self.now;
            }
        }
        if batch.is_empty() {
            return;
        }
        let (names, tenants): (Vec<usize>, Vec<_>) = self.tenants.iter().unzip();
        let changed = budget::divide(&tenants, round).into_iter();
        self.tenants
            .extend(changed.map(|(nth, it)| (names[nth], it)));
        self.tenants.retain(|_, it| !it.is_empty());
    }

    fn answer(&mut self, report: &Report) {
        let run = report.sequence.run;
        let Some(instance) = self.instances.iter_mut().find(|it| it.sequence.run == run) else {
            return;
        };
        let grant = self.tenants[&report.name]
            .of_run(run)
            .find_map(budget::Lease::grant);
        let Grant { share, is_moving } = grant.expect("every report is answered");
        if share > instance.holding() {
            self.last_growth = self.now;
        }
        instance.take(share);
        instance.period = REPORT_SECONDS / if is_moving { budget::HURRY as f32 } else { 1.0 };
        instance.reports_at =
            self.now + instance.period * self.chance.between(0.9, 1.0) - TICK / 2.0;
    }

    pub fn leave(&mut self, index: usize, says_so: bool) {
        let instance = self.instances.swap_remove(index);
        let is_alone =
            (self.tenants.get(&instance.name)).is_some_and(|it| it.has_only(instance.sequence.run));
        if says_so && is_alone && self.console == Console::Up {
            self.tenants.remove(&instance.name);
        }
    }

    /// What all instances hold together.
    pub fn held(&self) -> u64 {
        self.instances.iter().map(Instance::holding).sum()
    }

    /// The floors of the instances that the console did not know of when it last let one grow.
    pub fn new_floors(&self) -> u64 {
        let is_new = |it: &&Instance| {
            (self.heard.get(&it.sequence.run)).is_none_or(|(first, _)| *first > self.last_growth)
        };
        self.instances
            .iter()
            .filter(is_new)
            .map(|it| it.floor)
            .sum()
    }
}
