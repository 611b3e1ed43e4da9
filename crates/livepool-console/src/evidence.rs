//! What a staged rollout has seen in its present step, for the judge and for people to read.
//!
//! A version's row stores these structs as JSON, so their fields keep their names.

use std::collections::BTreeMap;

use livepool_messages::console::{self as api, Named, PoolComparison, StageProgress};
use livepool_messages::report::MAX_POOLS;
use serde::{Deserialize, Serialize};

use crate::clock::{self, Millis};
use crate::input::quoted;
use crate::instance::Pool;
use crate::judge::{ENOUGH_TASKS, Finding, Group, Judge, Measure, Round, Verdict};
use crate::stage::Stage;
use crate::totals::{Totals, share};

const POOLS_SHOWN: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The latest round that was counted.
    pub round: i64,
    /// How long the counted rounds lasted. This stands still while no report is stored.
    pub watched: Millis,
    #[serde(default)]
    pub judge: Judge,
    pools: BTreeMap<String, Tally>,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    since: Pair,
    /// True if some report of the pool had no counts of tasks, as an external pool's has none.
    #[serde(default)]
    is_uncounted: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Pair {
    first: Totals,
    others: Totals,
    /// For each group, its reports and the submitters that they found waiting for room.
    #[serde(default)]
    waiting: [(f64, f64); 2],
}

/// One instance's group, its pool, and what that did since the last round.
pub type Report<'a> = (Group, &'a Pool, &'a Totals);

type Share = fn(&Totals) -> f64;

/// The ways to lose a task.
const LOSSES: [(&str, Share); 3] = [
    ("were rejected", |it| share(it.rejected, it.submitted)),
    ("timed out", |it| {
        share(it.expired + it.run_timeouts, it.submitted)
    }),
    ("failed", |it| share(it.failed + it.panicked, it.submitted)),
];

impl Evidence {
    pub fn begin_next_step(&mut self) {
        self.judge.begin_next_step();
        (self.watched, self.pools) = (0, BTreeMap::new());
    }

    /// Instances may report pools of ever new names, so their number is limited.
    fn tally(&mut self, pool: &str) -> Option<&mut Tally> {
        let has_room = self.pools.len() < MAX_POOLS || self.pools.contains_key(pool);
        has_room.then(|| self.pools.entry(pool.into()).or_default())
    }

    /// Adds how a pool has done on an instance that has not had the change.
    pub fn add_past(&mut self, is_first: bool, pool: &Pool) {
        if let Some(tally) = self.tally(&pool.name) {
            tally.is_uncounted |= !pool.counts_tasks();
            self.judge.add_past(&pool.name, is_first, &pool.past);
        }
    }

    pub fn add_round(&mut self, pool: &str, is_changed: bool, reports: &[Report<'_>]) {
        let Some(Tally { since, .. }) = self.tally(pool) else {
            return;
        };
        let mut round = Round::default();
        round.is_changed = is_changed;
        for (group, pool, totals) in reports.iter().filter(|(_, it, _)| it.counts_tasks()) {
            round.add(*group, &pool.reading(totals));
            let (sum, (reports, waiting)) = match group {
                Group::Others => (&mut since.others, &mut since.waiting[1]),
                _ => (&mut since.first, &mut since.waiting[0]),
            };
            sum.add(totals);
            *reports += 1.0;
            *waiting += pool.stats.waiting.unwrap_or(0) as f64;
        }
        self.judge.look(pool, &round);
    }

    /// How long this step is to be watched, as things stand.
    pub fn watch(&self, stage: &Stage) -> Millis {
        stage.watch * Millis::from(self.judge.repeats + 1)
    }

    pub fn explain(&self, verdict: &Verdict) -> String {
        match verdict {
            Verdict::Harmful(pool, finding) => {
                format!(
                    "Pool {} did worse on the first instances. In their last report, {}.",
                    quoted(pool),
                    self.describe(pool, finding)
                )
            }
            Verdict::Doubtful(pool, finding) => format!(
                "Pool {} may be doing worse on the first instances: {}.",
                quoted(pool),
                self.describe(pool, finding)
            ),
            Verdict::WatchAgain => "The evidence is not enough yet, so the watch goes on.".into(),
            Verdict::LessWork(pool) => format!(
                "Pool {} may be doing worse on the first instances: they get less than half of the work that they did.",
                quoted(pool)
            ),
            Verdict::TooQuiet(None, _) => {
                "There was too little traffic to judge: no pool was reported.".into()
            }
            Verdict::TooQuiet(Some(pool), _)
                if self.pools.get(pool).is_some_and(|it| it.is_uncounted) =>
            {
                format!(
                    "External pool {} does not count its tasks, so a person must judge. No other pool did worse.",
                    quoted(pool)
                )
            }
            Verdict::TooQuiet(Some(pool), tasks) => format!(
                "There was too little traffic to judge: when the watch ended, pool {} had {tasks:.0} tasks in one group, and it needs {ENOUGH_TASKS} in each.",
                quoted(pool)
            ),
            Verdict::Harmless(pool, tasks) => format!(
                "Losses and times were no worse on the first instances. Pool {} had at least {tasks:.0} tasks in each group.",
                quoted(pool)
            ),
        }
    }

    fn describe(&self, pool: &str, finding: &Finding) -> String {
        let figures = [finding.first, finding.others, finding.before];
        if finding.measure == Measure::Time {
            let [first, others, before] = figures.map(|it| match it < 1.0 {
                true => format!("{:.1} ms", it * 1e3),
                false => format!("{it:.1} s"),
            });
            return format!(
                "its tasks took about {first} to wait and run, against {others} on the others and {before} before"
            );
        }
        let [first, others, before] = figures.map(|it| it * 100.0);
        let shares =
            LOSSES.map(|(_, of)| self.pools.get(pool).map_or(0.0, |it| of(&it.since.first)));
        let is_notable = |share: f64| share >= 0.1 * shares.iter().sum::<f64>();
        let ways = LOSSES.iter().zip(shares).filter(|(_, it)| is_notable(*it));
        let ways = Vec::from_iter(ways.map(|((way, _), _)| *way)).join(" or ");
        format!(
            "{first:.1}% of its tasks {ways}, against {others:.1}% on the others and {before:.1}% before"
        )
    }

    pub fn progress(&self, stage: &Stage) -> StageProgress {
        let compare = |(name, Tally { since, .. }): (&String, &Tally)| PoolComparison {
            name: name.clone(),
            first: view(&since.first, since.waiting[0]),
            others: view(&since.others, since.waiting[1]),
            is_worse: self.judge.shows_harm_in(name),
        };
        let tasks = |it: &PoolComparison| it.first.tasks + it.others.tasks;
        let mut pools = Vec::from_iter(self.pools.iter().map(compare).filter(|it| tasks(it) > 0.0));
        pools.sort_by(|a, b| {
            b.is_worse
                .cmp(&a.is_worse)
                .then(tasks(b).total_cmp(&tasks(a)))
        });
        pools.truncate(POOLS_SHOWN);
        let watch = self.watch(stage);
        StageProgress {
            first: Named::of(&stage.first),
            steps: stage.steps().iter().map(ToString::to_string).collect(),
            step: stage.step + 1,
            watch_seconds: clock::duration(watch).as_secs_f64(),
            watched_seconds: clock::duration(self.watched.min(watch)).as_secs_f64(),
            pools,
        }
    }
}

fn view(totals: &Totals, (reports, waiting): (f64, f64)) -> api::Group {
    let [rejected, timed_out, failed] = LOSSES.map(|(_, of)| of(totals));
    api::Group {
        tasks: totals.submitted,
        rejected,
        timed_out,
        failed: (!totals.lacks_failures).then_some(failed),
        wait_p95_seconds: totals.wait.p95(),
        waiting: waiting / reports.max(1.0),
    }
}
