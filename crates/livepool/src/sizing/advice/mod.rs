//! Recommends settings, with reasons, from the recent samples of a pool or a limit.

mod downstream;
mod means;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(crate) use downstream::Slowdown;
use livepool_messages::pool::{is_in_bytes, scaled};
pub(crate) use means::Second;
use means::{LEAST_SECONDS, LEAST_TASKS, Means};

use crate::controller::size_for;
use crate::settings::{
    Capacity, Growth, Kind, MAX_THREADS, MAX_WEIGHT, Rejection, Setting, Settings,
};
use crate::stats::RunningTask;

/// Saturation is measured on this many of the latest seconds, and spare threads on all of them.
const LATEST_SECONDS: usize = 10;
const SHORTEST_STUCK: Duration = Duration::from_secs(5);

pub(crate) struct Evidence<'a> {
    pub(crate) name: &'a str,
    pub(crate) settings: &'a Settings,
    /// The pool's share of its `fleet_max_size`.
    pub(crate) share: Option<usize>,
    /// The samples, oldest first.
    pub(crate) seconds: &'a [Second],
    /// How many of the samples came after the settings last changed.
    pub(crate) since_change: usize,
    pub(crate) longest: Option<&'a RunningTask>,
    pub(crate) cpus: usize,
    /// Those of all the registry's pools and limits.
    pub(crate) slowdowns: &'a [Slowdown],
    /// The warning that says why an external pool has no figures now.
    pub(crate) why_unknown: Option<String>,
}

pub(crate) struct Advice {
    pub(crate) kind: &'static str,
    pub(crate) text: String,
    /// The changes to make, if any. They are valid together with the settings in force.
    pub(crate) settings: Vec<Setting>,
}

fn advice(kind: &'static str, text: String, settings: Vec<Setting>) -> Advice {
    Advice {
        kind,
        text,
        settings,
    }
}

fn time(seconds: f64) -> String {
    format!(
        "{:.1?}",
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    )
}

/// Returns at least one piece of advice, the most pressing first.
pub(crate) fn advise(evidence: &Evidence<'_>) -> Vec<Advice> {
    let all = Vec::from_iter(evidence.seconds);
    let current = &all[all.len() - evidence.since_change..];
    let latest = Means(&current[current.len().saturating_sub(LATEST_SECONDS)..]);
    if let Some(cause) = &evidence.why_unknown {
        let text = format!("There is no advice, because {cause}.");
        return vec![advice("too_little_evidence", text, Vec::new())];
    } else if evidence.settings.kind() == Kind::External {
        return vec![external(latest)];
    }
    let mut found = Vec::from_iter(evidence.stuck());
    if !Means(current).is_enough() {
        let text = format!(
            "There is too little evidence: that takes {LEAST_SECONDS} s and {LEAST_TASKS} completed tasks \
             with the settings as they are."
        );
        found.push(advice("too_little_evidence", text, Vec::new()));
        return found;
    }

    if let Some(failing) = evidence.failing(latest, &all) {
        found.push(failing);
    } else if latest.is_saturated() && latest.throughput() == 0.0 {
        found.push(evidence.unexplained(latest));
    } else if latest.is_saturated() {
        let latest = latest.since_saturated();
        let cause = evidence
            .cpu_bound(latest)
            .or_else(|| evidence.shared())
            .or_else(|| evidence.crowded(latest, &all));
        let cause = (cause.or_else(|| evidence.at_its_share(latest)))
            .or_else(|| evidence.short_of_threads(latest));
        let mut cause = cause.unwrap_or_else(|| evidence.unexplained(latest));
        if latest.keeps_submitters_waiting() {
            let waiting = latest.of(|it| it.waiting);
            cause.text += &format!(" Submitters wait for room, {waiting:.0} on average.");
        }
        found.push(cause);
        found.extend(evidence.queue_too_long(latest));
    } else {
        found.extend(evidence.oversized(Means(current)));
    }
    if found.is_empty() {
        found.push(evidence.fine(latest));
    }
    found
}

/// An external pool says nothing of its tasks, so there is no size to work out for it.
fn external(latest: Means<'_>) -> Advice {
    let (busy, size, queued) = (latest.busy(), latest.of(|it| it.threads), latest.backlog());
    let said = format!("On average {busy:.1} of its {size:.0} slots are in use");
    let (kind, text) = if latest.0.len() < LEAST_SECONDS {
        let text =
            format!("There is too little evidence: that takes {LEAST_SECONDS} s of figures.");
        ("too_little_evidence", text)
    } else if busy >= 0.85 * size {
        let waiting = (queued >= 1.0).then(|| format!(", and {queued:.0} callers wait"));
        let next = "A limit in front of it would measure their waits, and could find a size";
        (
            "saturated",
            format!("{said}{}. {next}.", waiting.unwrap_or_default()),
        )
    } else {
        ("fine", format!("{said}, so there is nothing to change."))
    };
    advice(kind, text, Vec::new())
}

impl Evidence<'_> {
    fn unit(&self) -> &'static str {
        self.settings.kind().unit()
    }

    /// Says as in `4.6 of 7 permits` how much of a size is busy. `of` stands between the two.
    fn busy_of(&self, busy: f64, of: &str, size: f64) -> String {
        match is_in_bytes(self.settings.max_size) {
            true => format!("{} {of} {}", scaled(busy, true), scaled(size, true)),
            false => format!("{busy:.1} {of} {size:.0} {}s", self.unit()),
        }
    }

    fn fine(&self, latest: Means<'_>) -> Advice {
        let (settings, busy, rate) = (self.settings, latest.busy(), latest.throughput());
        let is_chosen = settings.kind() == Kind::Limit && settings.growth == Growth::Auto;
        let (share, remark) = match latest.0.last().filter(|_| is_chosen) {
            Some(last) => (
                self.busy_of(busy, "of", last.threads),
                " It chooses that size itself.",
            ),
            None => (
                self.busy_of(busy, "of at most", settings.max_size as f64),
                "",
            ),
        };
        let text =
            format!("Nothing to change: {rate:.0} tasks a second keep {share} busy.{remark}");
        advice("fine", text, Vec::new())
    }

    fn stuck(&self) -> Option<Advice> {
        let (task, settings) = (self.longest?, self.settings);
        // The median is used so that stuck tasks that have ended do not raise the usual run time.
        let mut slowest = Vec::from_iter(
            self.seconds
                .iter()
                .map(|it| it.slowest)
                .filter(|it| !it.is_zero()),
        );
        slowest.sort_unstable();
        let usual = slowest
            .get(slowest.len() / 2)
            .map(|it| (*it * 10).max(SHORTEST_STUCK));
        let limit = Some(settings.run_timeout.or(usual).unwrap_or(2 * SHORTEST_STUCK))
            .filter(|it| task.running_for > *it)?;
        let (running_for, limit_text) = (
            time(task.running_for.as_secs_f64()),
            time(limit.as_secs_f64()),
        );
        let said = format!(
            "A task from {} has run for {running_for}, past {limit_text}, and holds its {}.",
            task.location,
            self.unit()
        );
        if usual.or(settings.run_timeout).is_none() {
            return Some(advice(
                "stuck",
                said + " None has ended lately, so that may be usual.",
                Vec::new(),
            ));
        }
        // Nothing says whether the holder has work that could be stopped, so no setting is offered.
        if settings.kind() == Kind::Limit {
            let next = " If the permit has leaked, mend that code: no setting takes one back. A run \
                        timeout can stop only work that is under run or a layer, or checks \
                        Permit::stop_requested().";
            return Some(advice("stuck", said + next, Vec::new()));
        }
        Some(
            match settings.stop_on_run_timeout && settings.run_timeout.is_some() {
                true => advice(
                    "stuck",
                    format!("{said} It has been asked to stop; have it check stop_requested()."),
                    Vec::new(),
                ),
                false => {
                    let timeout = settings
                        .run_timeout
                        .unwrap_or(Duration::from_secs(limit.as_secs()));
                    let text = format!(
                        "{said} Have the run timeout ask such tasks to stop; they must check stop_requested()."
                    );
                    advice(
                        "stuck",
                        text,
                        vec![
                            Setting::RunTimeout(Some(timeout)),
                            Setting::StopOnRunTimeout(true),
                        ],
                    )
                }
            },
        )
    }

    /// Returns the settings that cap the pool at `threads`, with its floor if that is higher.
    fn at_most(&self, threads: usize) -> Vec<Setting> {
        let core = (self.settings.floor() > threads).then(|| self.settings.floor_of(threads));
        core.into_iter()
            .chain([Setting::MaxSize(threads)])
            .collect()
    }

    fn cpu_bound(&self, latest: Means<'_>) -> Option<Advice> {
        let (share, cpus, busy) = (
            latest.0.iter().rev().find_map(|it| it.cpu_share)?,
            self.cpus,
            latest.busy(),
        );
        if busy * share < 0.85 * cpus as f64 {
            return None;
        }
        let (enough, percent) = ((1.2 * cpus as f64 / share).ceil() as usize, share * 100.0);
        let said = format!(
            "It is CPU-bound, so more threads will not help: tasks compute {percent:.0}% of their time, and \
             {busy:.1} threads fill the CPUs, of which there are {cpus}."
        );
        Some(match busy > 1.5 * enough as f64 {
            true => advice(
                "cpu_bound",
                format!("{said} Lower max_size to {enough}."),
                self.at_most(enough),
            ),
            false => advice(
                "cpu_bound",
                said + " It needs more CPUs, or less work.",
                Vec::new(),
            ),
        })
    }

    fn at_its_share(&self, latest: Means<'_>) -> Option<Advice> {
        let share = self.share.filter(|it| *it < self.settings.max_size)? as f64;
        (latest.busy() >= 0.8 * share).then(|| {
            let text = format!(
                "It keeps {} busy, which is its share of fleet_max_size, and tasks wait. A larger \
                 max_size would not help. Raise fleet_max_size if what it guards can take more.",
                self.busy_of(latest.busy(), "of", share)
            );
            advice("fleet_budget", text, Vec::new())
        })
    }

    fn short_of_threads(&self, latest: Means<'_>) -> Option<Advice> {
        let (settings, threads) = (self.settings, latest.of(|it| it.threads));
        let (max, is_queue_first) = (settings.max_size, settings.growth == Growth::QueueFirst);
        // A pool that queues first grows in one leap, which a mean would hide.
        let most = latest.0.iter().map(|it| it.threads).fold(0.0, f64::max);
        let reached = if is_queue_first { most } else { threads };
        if latest.busy() < 0.5 * threads {
            return None;
        } else if reached < 0.9 * max as f64 {
            let text = format!(
                "It has {threads:.0} threads while {:.0} tasks wait, and does not reach max_size {max}: it grows \
                 only when its queue is full. Set growth to eager.",
                latest.backlog()
            );
            return is_queue_first.then(|| {
                advice(
                    "max_unreachable",
                    text,
                    vec![Setting::Growth(Growth::Eager)],
                )
            });
        }
        let (arrivals, run_time) = (latest.of(|it| it.submitted), latest.run_time());
        let (weight, unit) = (latest.weight(), self.unit());
        // Submitters that wait, or that wait for results, arrive only as fast as tasks end.
        let is_held_back = arrivals < 1.05 * latest.throughput() && latest.busy() > 0.95 * threads;
        let wanted = if is_held_back {
            2 * max
        } else {
            ((size_for(arrivals * run_time) as f64 * weight) as usize).max(max + max.div_ceil(4))
        };
        let largest = if settings.kind() == Kind::Threads {
            MAX_THREADS
        } else {
            MAX_WEIGHT
        };
        let wanted = Some(wanted.min(largest)).filter(|it| *it > max)?;
        let need = match is_held_back {
            true => "submitters seem held back, so the real demand may be more".into(),
            false => format!(
                "that needs {:.1} {unit}s on average",
                arrivals * run_time * weight
            ),
        };
        let sizes = if is_queue_first {
            "core_size and max_size"
        } else {
            "max_size"
        };
        let caveat = match latest.of(|it| it.rejected) > 0.0 {
            true => {
                " Fewer will do if refused callers try again, since each try counts as an arrival."
            }
            false => "",
        };
        let text = format!(
            "Too few {unit}s: {arrivals:.0} tasks arrive a second and each takes {}; {need}, and it has {max}. \
             Raise {sizes} to {wanted}.{caveat}",
            time(run_time)
        );
        let core = is_queue_first.then_some(Setting::CoreSize(wanted));
        Some(advice(
            "too_few_threads",
            text,
            core.into_iter().chain([Setting::MaxSize(wanted)]).collect(),
        ))
    }

    /// Returns the advice for a saturated pool whose sizes are not the cause.
    fn unexplained(&self, latest: Means<'_>) -> Advice {
        let (busy, threads, lost) = (
            latest.busy(),
            latest.of(|it| it.threads),
            latest.of(|it| it.rejected + it.expired),
        );
        let (share, is_limit) = (
            self.busy_of(busy, "of", threads),
            self.settings.kind() == Kind::Limit,
        );
        let cause = if busy < 0.5 * threads && is_limit {
            "Permits are to spare, so look at heavy requests, and bursts that exceed queue_capacity."
        } else if busy < 0.5 * threads {
            "Threads are to spare, so look at keys, delays, and bursts that exceed queue_capacity."
        } else if self.settings.growth == Growth::Auto && latest.throughput() > 0.0 {
            "The pool chooses its own limit, and its last move says why it is no higher."
        } else if is_limit {
            "Look at who holds its permits."
        } else {
            "Look at what its threads are running."
        };
        let text = format!(
            "It is saturated: {:.0} tasks wait, {lost:.0} a second are lost, and {share} are busy. {cause}",
            latest.backlog()
        );
        advice("saturated", text, Vec::new())
    }

    fn queue_too_long(&self, latest: Means<'_>) -> Option<Advice> {
        let (timeout, capacity) = (
            self.settings.queue_timeout?.as_secs_f64(),
            self.settings.queue_capacity,
        );
        let (rate, expired) = (latest.throughput(), latest.of(|it| it.expired));
        let places = (0.7 * rate * timeout) as usize;
        let will_wait =
            self.settings.rejection == Rejection::Block || latest.keeps_submitters_waiting();
        let effect = match will_wait {
            true => {
                "and set max_waiting too, or they will wait for room instead, and never expire there"
            }
            false => "to reject them at once",
        };
        (expired > 0.0 && places < capacity.limit()).then(|| {
            let text = format!(
                "{expired:.0} tasks a second expire: at {rate:.0} completed a second, the wait in a queue of {capacity} \
                 exceeds the queue_timeout of {}. Lower queue_capacity to {places}, {effect}.",
                time(timeout)
            );
            advice("queue_too_long", text, vec![Setting::QueueCapacity(Capacity::Bounded(places))])
        })
    }

    fn oversized(&self, current: Means<'_>) -> Option<Advice> {
        let (settings, seconds) = (self.settings, current.0.len());
        let busiest = current.0.iter().map(|it| it.busy).fold(0.0, f64::max);
        let (enough, core) = (size_for(busiest).max(2), settings.core_size);
        let is_oversized =
            current.0.last()?.threads.min(core as f64) > (2 * enough).max(self.cpus) as f64;
        is_oversized.then(|| {
            let text = format!(
                "It is oversized: it keeps {core} core threads, and in the last {seconds} s at most {busiest:.1} were \
                 busy. Lower core_size to {enough}; it can still grow for a peak."
            );
            let growth = (settings.growth == Growth::QueueFirst).then_some(Setting::Growth(Growth::Eager));
            let text = text + if growth.is_some() { " Set growth to eager, so that it does so before it queues." } else { "" };
            advice("oversized", text, growth.into_iter().chain([Setting::CoreSize(enough)]).collect())
        })
    }
}
