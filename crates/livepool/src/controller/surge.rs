//! Watching a pool grow, for the size at which more threads stop helping.
//!
//! The mean run time of the tasks that end cannot tell: it lags, and it also rises when the tasks
//! themselves get longer. So tasks are sorted into *cohorts*, by the size at which they began. Longer
//! tasks are longer in every cohort, whereas a bottleneck slows the later cohorts alone. That shows
//! as soon as their tasks outlast the earlier ones, before any of them has ended.

use super::gauges::Gauges;
use super::lead::{Lead, Suspicion};
use super::window::{Window, variance};

/// A new cohort begins when the pool has grown by this factor.
const GROWTH: f64 = 1.2;
/// It joins the one before if the pool shrinks again by this factor.
const RIPPLE: f64 = 1.1;
const FEWEST_TASKS: f64 = 4.0;
/// A cohort is compared with those that are this many times smaller.
const DISTANCE: f64 = 1.6;
/// It looks crowded if its tasks take this many times as long as theirs.
const CROWDED: f64 = 1.35;
/// Its tasks look as if they fail when they end this many times sooner.
const TOO_SOON: f64 = 1.8;
/// Above this run time that is more often a mix of tasks, and a check would keep them waiting long.
const LONGEST_TOO_SOON: f64 = 1.0;

#[derive(Clone, Copy, Default, Debug)]
struct Cohort {
    began: f64,
    /// The size at which it began.
    first_size: f64,
    /// The time in which its tasks began, and what the whole pool did meanwhile.
    seconds: f64,
    pool_busy_time: f64,
    pool_completed: f64,
    started: f64,
    running: f64,
    /// The time that its tasks have run so far.
    busy_time: f64,
    /// How often a reading has found one of its tasks running, and the sum of their ages.
    sightings: f64,
    ages: f64,
}

fn together(cohorts: &[Cohort]) -> Cohort {
    let sum = |all: Cohort, more: Cohort| Cohort {
        seconds: all.seconds + more.seconds,
        pool_busy_time: all.pool_busy_time + more.pool_busy_time,
        pool_completed: all.pool_completed + more.pool_completed,
        started: all.started + more.started,
        running: all.running + more.running,
        busy_time: all.busy_time + more.busy_time,
        sightings: all.sightings + more.sightings,
        ages: all.ages + more.ages,
        ..all
    };
    cohorts.iter().copied().reduce(sum).unwrap_or_default()
}

impl Cohort {
    fn size(&self) -> f64 {
        self.pool_busy_time / self.seconds.max(1e-9)
    }

    /// Returns the mean run time so far, which can only rise.
    fn run_time(&self) -> f64 {
        self.busy_time / self.started
    }

    fn has_ended_but_for(&self, share: f64) -> bool {
        self.running < share * self.started
    }

    /// A few tasks may be alike by chance, so theirs is never taken to be small.
    fn variance(&self) -> f64 {
        variance(self.run_time(), self.ages / self.sightings).max(4.0 / self.started)
    }

    fn error(&self) -> f64 {
        (self.variance() / self.started).sqrt()
    }

    fn cautious_run_time(&self) -> f64 {
        self.run_time() * (1.0 + self.error())
    }

    fn outlasts(&self, earlier: &Self) -> bool {
        let variance = self.variance().max(earlier.variance());
        // One very long task can lift a mean by any factor, but then this comes out below zero.
        let least = self.run_time() * (1.0 - 2.0 * (variance / self.started).sqrt());
        let most = earlier.run_time() * (2.5 * (variance / earlier.started).sqrt()).exp();
        // A wide spread is underestimated while the longest tasks are still running.
        let factor = CROWDED + 0.5 * (variance - 0.2).clamp(0.0, 1.0);
        least > most && self.run_time() > factor * earlier.run_time()
    }
}

/// The cohorts since the pool was last steady. The first holds the tasks from before it grew.
#[derive(Default)]
pub(super) struct Surge(Vec<Cohort>);

impl Surge {
    /// Returns when the pool began to grow, if it has.
    pub(super) fn began(&self) -> Option<f64> {
        self.0.get(1).map(|it| it.began)
    }

    /// Takes note that from now on tasks will begin at this size.
    pub(super) fn expect(&mut self, size: usize, now: f64) {
        let fresh = Cohort {
            began: now,
            first_size: size as f64,
            ..Cohort::default()
        };
        match self.0.last() {
            None => self.0.push(fresh),
            // The growth was only a ripple, and a change in the tasks must not pass for its sequel.
            Some(last) if self.0.len() > 1 && RIPPLE * size as f64 <= last.first_size => {
                let before = self.0.len() - 2;
                self.0[before] = together(&self.0[before..]);
                self.0.pop();
            }
            Some(last) if last.started < FEWEST_TASKS => {}
            Some(last) if size as f64 > GROWTH * last.size() + 1.0 => self.0.push(fresh),
            // Over a longer time the tasks may change, and then cohorts cannot be compared.
            Some(last)
                if last.seconds
                    > f64::max(0.1, 6.0 * last.run_time() * (1.0 + last.variance())) =>
            {
                self.0 = vec![fresh]
            }
            Some(_) => {}
        }
    }

    /// Shares out the lap's busy time among the cohorts. `ages` run from the youngest.
    pub(super) fn add(&mut self, gauges: &Gauges, mut ages: &[f64]) {
        let (lap, now) = (gauges.lap, gauges.now);
        let Some(last) = self.0.last_mut() else {
            return;
        };
        last.seconds += lap.seconds;
        last.pool_busy_time += lap.busy_time;
        last.pool_completed += lap.completed;
        last.started += lap.started;
        last.running += lap.started;

        let weight = now.running as f64 / ages.len().max(1) as f64;
        let in_lap = |ages: &[f64]| weight * ages.iter().map(|it| it.min(lap.seconds)).sum::<f64>();
        let of_each_ended =
            ((lap.busy_time - in_lap(ages)) / lap.completed.max(1.0)).clamp(0.0, lap.seconds);
        for cohort in self.0.iter_mut().rev() {
            let own;
            (own, ages) =
                ages.split_at(ages.partition_point(|it| *it <= now.time - cohort.began + 1e-6));
            let running = weight * own.len() as f64;
            cohort.busy_time += in_lap(own) + (cohort.running - running) * of_each_ended;
            cohort.running = running;
            cohort.sightings += running;
            cohort.ages += weight * own.iter().sum::<f64>();
        }
    }

    /// Returns a reason to check a smaller size, if there is one. It gives up the cohorts that are
    /// under suspicion, whose tasks go on running during the check.
    pub(super) fn take_lead(&mut self, gauges: &Gauges) -> Option<(Lead, Self)> {
        let too_soon = || self.ending_too_soon().filter(|_| !gauges.is_nested());
        let (lead, first) = self.crowding().or_else(too_soon)?;
        let mut suspects = std::mem::take(&mut self.0).split_off(first);
        suspects.push(Cohort {
            began: gauges.now.time,
            ..Cohort::default()
        });
        Some((lead, Self(suspects)))
    }

    /// Returns what the suspects have shown so far.
    pub(super) fn suspects(&self) -> Option<Window> {
        let (_, suspects) = self.0.split_last()?;
        let all = together(suspects);
        let size = suspects
            .iter()
            .map(|it| it.size() * it.started)
            .sum::<f64>()
            / all.started;
        Some(Window::of(all.started, all.run_time(), size))
    }

    /// Returns a lead, and the first cohort that it concerns.
    fn crowding(&self) -> Option<(Lead, usize)> {
        let (first, second) = (self.0.first()?, self.0.get(1)?);
        // The pool may have grown because its tasks changed. Then those from before say nothing.
        let is_unchanged = second.has_ended_but_for(0.3)
            && (0.5..2.0).contains(&(second.run_time() / first.run_time()))
            && first.size() > 0.3 * second.size();
        let from = usize::from(!is_unchanged);
        (2..self.0.len()).find_map(|index| {
            let (cohort, earlier) = (&self.0[index], &self.0[from..index]);
            let smaller = earlier
                .iter()
                .take_while(|it| DISTANCE * it.size() <= cohort.size())
                .count();
            let few = together(&earlier[..smaller]);
            let many = match cohort.started < 3.0 * FEWEST_TASKS {
                true => together(&self.0[index..self.0.len().min(index + 2)]),
                false => *cohort,
            };
            if few.started < FEWEST_TASKS || !many.outlasts(&few) {
                return None;
            }
            // By Little's law, the knee is at the highest throughput times the lowest run time.
            let run_times = (1..=smaller).map(|it| together(&earlier[..it]).cautious_run_time());
            let quickest = run_times.fold(f64::INFINITY, f64::min);
            let ended = earlier
                .iter()
                .filter(|it| it.has_ended_but_for(0.3))
                .chain([cohort]);
            let throughput = ended
                .map(|it| it.size() / it.cautious_run_time())
                .fold(0.0, f64::max);
            let lead = Lead {
                suspicion: Suspicion::Crowding(many.run_time() / few.run_time()),
                size: (throughput * quickest).min(0.7 * cohort.size()),
                // Even the smallest of those cohorts may have been past the knee.
                quickest: quickest.min(first.cautious_run_time()),
            };
            // If the pool now ends far more tasks than that, the slow cohort was only unlucky.
            let latest = together(&self.0[index.max(self.0.len() - 2)..]);
            let ended = latest.pool_completed - 2.0 * latest.pool_completed.sqrt();
            (ended < 1.4 * throughput * latest.seconds).then_some((lead, index))
        })
    }

    fn ending_too_soon(&self) -> Option<(Lead, usize)> {
        (1..self.0.len()).find_map(|index| {
            let (few, cohort, many) = (
                together(&self.0[..index]),
                &self.0[index],
                together(&self.0[index..]),
            );
            let is_known = few.has_ended_but_for(0.1)
                && few.started >= 10.0
                && few.run_time() < LONGEST_TOO_SOON;
            // Quick tasks beside long ones that fill the pool are not what made it grow.
            let fills_pool =
                many.busy_time > 0.5 * many.pool_busy_time && many.started > 4.0 * many.size();
            let unfinished = many.running * few.run_time() * (1.0 + few.variance());
            let share = (many.busy_time + unfinished) / many.started / few.run_time();
            let is_clear = TOO_SOON * share < 1.0 - 2.0 * few.error()
                && cohort.run_time() < 0.8 * few.run_time();
            let size = (0.75 * self.0[index - 1].size()).max(0.4 * cohort.size());
            (is_known && fills_pool && is_clear)
                .then(|| (Lead::new(Suspicion::EndingTooSoon(share), size), index))
        })
    }
}
