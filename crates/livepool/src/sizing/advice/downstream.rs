//! The advice for a pool whose trouble lies in what its tasks call. More threads would make it worse.

use super::means::{LEAST_SECONDS, Means, Second};
use super::{Advice, Evidence, advice, time};
use crate::settings::{Growth, Setting};

/// Failures are worth advice from this share of the tasks.
const FAILING: f64 = 0.1;
const MOST_NAMED: usize = 3;

/// A pool whose tasks have become clearly slower.
pub(crate) struct Slowdown {
    pub(crate) pool: String,
    run_times: (f64, f64),
    /// How many samples ago it was last as quick as before.
    age: usize,
}

impl Slowdown {
    pub(crate) fn of(pool: &str, seconds: &[Second]) -> Option<Self> {
        let all = Vec::from_iter(seconds);
        let spans = || all.windows(LEAST_SECONDS).map(Means).rev();
        let now = spans().next().filter(|it| it.is_enough())?.run_time();
        let before = spans()
            .filter(|it| it.is_enough())
            .map(Means::run_time)
            .fold(now, f64::min);
        let age = spans().position(|it| it.is_enough() && it.run_time() < 1.25 * before)?;
        (now > 1.5 * before).then(|| Self {
            pool: pool.into(),
            run_times: (before, now),
            age,
        })
    }

    /// Tasks that stand in one queue are held up from the same moment, and for about as long.
    fn goes_with(&self, other: &Self) -> bool {
        let delay = |it: &Self| it.run_times.1 - it.run_times.0;
        self.pool != other.pool
            && self.age.abs_diff(other.age) <= 2
            && (0.6..1.7).contains(&(delay(self) / delay(other)))
    }
}

impl Evidence<'_> {
    /// Compares the failures with those of the seconds in which fewer threads were busy.
    pub(super) fn failing(&self, latest: Means<'_>, all: &[&Second]) -> Option<Advice> {
        let (share, busy, unit) = (latest.failing(), latest.busy(), self.unit());
        if !latest.is_enough() || share < FAILING {
            return None;
        }
        let said = format!(
            "{:.0}% of its tasks fail with {busy:.1} {unit}s busy",
            100.0 * share
        );
        let lighter = Vec::from_iter(
            all.iter()
                .copied()
                .filter(|it| it.completed > 0.0 && it.busy < 0.9 * busy),
        );
        let is_sound = |it: &&&Second| it.failed < 0.2 * share * it.completed;
        let sound = Vec::from_iter(lighter.iter().filter(is_sound).copied());
        let (text, settings) = if self.settings.growth == Growth::Auto {
            let next = "It tries smaller sizes by itself, and its last move says what they showed.";
            (format!("{said}. {next}"), Vec::new())
        } else if Means(&sound).is_enough() && 2 * sound.len() > lighter.len() {
            let most = sound.iter().map(|it| it.busy).fold(0.0, f64::max);
            let text = format!(
                "{said}, and hardly any did with up to {most:.1}, so the downstream may be turning callers away."
            );
            // The safe size lies somewhere between the two, and is known only if they are close.
            match most.ceil() >= 0.6 * busy {
                true => (
                    format!(
                        "{text} Lower max_size to {}, unless the downstream has just broken.",
                        most.ceil()
                    ),
                    self.at_most(most.ceil() as usize),
                ),
                false => (
                    text + " Set growth to auto, to find how many it takes.",
                    vec![Setting::Growth(Growth::Auto)],
                ),
            }
        } else if Means(&lighter).is_enough() {
            // They failed on fewer threads too, so the size is not the cause.
            return None;
        } else {
            let next = format!(
                "If the downstream is turning callers away, more {unit}s would fail more. Set growth to auto, which tries fewer."
            );
            (
                format!("{said}. {next}"),
                vec![Setting::Growth(Growth::Auto)],
            )
        };
        Some(advice("failing", text, settings))
    }

    pub(super) fn shared(&self) -> Option<Advice> {
        let own = self.slowdowns.iter().find(|it| it.pool == self.name)?;
        let mut others = self.slowdowns.iter().filter(|it| own.goes_with(it));
        let names = Vec::from_iter(others.by_ref().take(MOST_NAMED).map(|it| it.pool.as_str()));
        let more = if others.next().is_some() {
            " and others"
        } else {
            ""
        };
        let text = format!(
            "Its run time rose from {} to {} just as that of {}{more} did, so they seem to share a downstream, and \
             more {}s would only take from the others. Put one limit with growth auto in front of that downstream.",
            time(own.run_times.0),
            time(own.run_times.1),
            names.join(", "),
            self.unit()
        );
        (!names.is_empty()).then(|| advice("shared", text, Vec::new()))
    }

    /// Detects contention downstream, by comparing run times with seconds when far fewer threads
    /// were busy.
    pub(super) fn crowded(&self, latest: Means<'_>, all: &[&Second]) -> Option<Advice> {
        let is_lighter =
            |it: &&Second| it.completed > 0.0 && (0.3..latest.busy() / 1.5).contains(&it.busy);
        let lighter = Vec::from_iter(all.iter().copied().filter(is_lighter));
        let lighter = Some(Means(&lighter)).filter(|it| it.is_enough())?;
        let (few, many, quick, slow) = (
            lighter.busy(),
            latest.busy(),
            lighter.run_time(),
            latest.run_time(),
        );
        let (rate, unit) = (latest.throughput().max(lighter.throughput()), self.unit());
        let enough = (1.1 * rate * quick * latest.weight()).ceil() as usize;
        if slow < 1.5 * quick || many < 1.4 * enough as f64 {
            return None;
        }
        let text = format!(
            "Run time rises with concurrency, from {} on {few:.1} {unit}s to {} on {many:.1}, so tasks are \
             queueing downstream and more {unit}s will not help. Lower max_size to {enough}, unless the \
             downstream has just become slower.",
            time(quick),
            time(slow)
        );
        Some(advice("crowded", text, self.at_most(enough)))
    }
}
