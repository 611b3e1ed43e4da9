//! Whether a change does harm, from the reports of the instances that have it first and of the others.
//!
//! The tasks of one report share their luck, so the unit of evidence is a report and not a task. Each
//! gives a pool's *loss* and its *time*, in steps (`levels.rs`). The first instances are worse only
//! by as much as they exceed both their own past and the others. Each pool has two tests (`trial.rs`).
//!
//! - **The alarm** is a cumulative sum, as in Page's test, and rolls the change back. A round adds at
//!   most 1, and less if the other instances differ among themselves or a higher load explains it. A
//!   good round takes away. The threshold starts above 1, so no single report decides, and it rises
//!   with the number of looks.
//! - **The doubt** compares a whole watch, and so sees harm that comes only in bursts. It asks for much
//!   less evidence, but it only prolongs the watch, and in the end holds the change for a person.
//!
//! The crate `fleet-lab` compiles this module to measure its mistakes, and the constants were chosen
//! there. So it uses nothing else of the console's. Its structs are stored as JSON, by their fields' names.

mod levels;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use levels::Levels;
pub use levels::{Measure, Past, Reading};
use serde::{Deserialize, Serialize};
pub use trial::Round;
use trial::Trial;

/// How many tasks each group needs in a changed pool, for the change to pass.
pub const ENOUGH_TASKS: f32 = 100.0;
/// A doubt that is left after this many watches goes to a person.
const MOST_WATCHES: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    First,
    /// A first instance on which an override hides a part of the change. It can only show harm.
    Overridden,
    Others,
}

/// A measure in which the first instances did worse, with the figures that show it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub measure: Measure,
    pub first: f32,
    pub others: f32,
    pub before: f32,
}

impl Finding {
    fn of(measure: Measure, levels: [Levels; 3]) -> Self {
        let [first, others, before] = levels.map(|it| measure.value(it.harm[measure as usize]));
        Self {
            measure,
            first,
            others,
            before,
        }
    }
}

/// Each verdict names the pool that decided it.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Harmful(String, Finding),
    /// Another watch has begun, to see whether a doubt was chance, or to gather enough tasks.
    WatchAgain,
    Doubtful(String, Finding),
    /// The first instances are given less than half of the tasks that they were, and the others are not.
    LessWork(String),
    /// With the fewest tasks that a group had. There is no pool if none was reported.
    TooQuiet(Option<String>, f32),
    Harmless(String, f32),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Judge {
    pools: BTreeMap<String, Trial>,
    /// How many times this step's watch has begun again.
    pub repeats: u32,
}

impl Judge {
    /// Adds how an instance that has not had the change has done.
    pub fn add_past(&mut self, pool: &str, is_first: bool, past: &Past) {
        self.trial(pool).add_past(is_first, past);
    }

    pub fn look(&mut self, pool: &str, round: &Round) {
        self.trial(pool).look(round);
    }

    fn trial(&mut self, pool: &str) -> &mut Trial {
        self.pools.entry(pool.into()).or_default()
    }

    pub fn begin_next_step(&mut self) {
        (self.pools.values_mut()).for_each(|it| *it = it.for_next_step());
        self.repeats = 0;
    }

    pub fn shows_harm_in(&self, pool: &str) -> bool {
        self.pools.get(pool).is_some_and(|it| it.harm.is_some())
    }

    /// Any pool may show harm, since pools share CPUs and downstreams.
    pub fn harm(&self) -> Option<Verdict> {
        let mut pools = self.pools.iter();
        pools.find_map(|(name, it)| Some(Verdict::Harmful(name.clone(), it.harm?)))
    }

    pub fn end_watch(&mut self, changed: &BTreeSet<String>) -> Verdict {
        let doubt = self.pools.iter().find_map(|(name, it)| {
            let less_work = || {
                it.has_half_the_work()
                    .then(|| Verdict::LessWork(name.clone()))
            };
            (it.doubt().map(|it| Verdict::Doubtful(name.clone(), it))).or_else(less_work)
        });
        let verdict = doubt.unwrap_or_else(|| self.by_traffic(changed));
        let watches = self.repeats + 1;
        let may_yet_pass = match verdict {
            Verdict::Harmless(..) => false,
            Verdict::TooQuiet(_, tasks) => {
                tasks * MOST_WATCHES as f32 >= ENOUGH_TASKS * watches as f32
            }
            _ => true,
        };
        if !may_yet_pass || watches >= MOST_WATCHES {
            return verdict;
        }
        self.repeats += 1;
        Verdict::WatchAgain
    }

    /// Only the changed pools can show that there is no harm. If there are none, the busiest does.
    fn by_traffic(&self, changed: &BTreeSet<String>) -> Verdict {
        let tasks = |name: &String| self.pools.get(name).map_or(0.0, Trial::fewest_tasks);
        let by_tasks = |a: &&String, b: &&String| tasks(a).total_cmp(&tasks(b));
        match (changed.iter().min_by(by_tasks)).or(self.pools.keys().max_by(by_tasks)) {
            Some(name) if tasks(name) >= ENOUGH_TASKS => {
                Verdict::Harmless(name.clone(), tasks(name))
            }
            name => Verdict::TooQuiet(name.cloned(), name.map_or(0.0, tasks)),
        }
    }
}

/// Takes each instance's past of a pool, and says how unfit that instance is to try a change. One
/// with little work would not show its harm, and one that is in trouble already would hide it.
pub fn unfitness(pasts: &[Option<&Past>]) -> Vec<u32> {
    let levels = Vec::from_iter(pasts.iter().map(|it| it.and_then(|it| it.0.if_any())));
    let mut usual = Levels::default();
    (levels.iter().flatten()).for_each(|it| usual.add(&it.as_one_report()));
    let of = |it: Levels| {
        let is_light = it.arrivals < usual.arrivals - 0.1;
        let is_worse = (it.harm.iter().zip(usual.harm)).any(|(own, usual)| *own > usual + 0.3);
        2 * u32::from(is_light) + u32::from(is_worse)
    };
    levels.iter().map(|it| it.map_or(4, of)).collect()
}
