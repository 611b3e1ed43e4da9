//! The named groups of a pool or a limit: their tasks, and whose turn it is.
//!
//! The tasks with no group are one group too, but they stay in their owner's usual queue, and cost
//! nothing while no named group has a task. The owner describes them as [`Ungrouped`].
//! `shares.rs` works out each group's standing.

mod changes;
mod name;
mod shares;
#[cfg(test)]
mod tests;
mod turns;

use std::cmp::Reverse;
use std::collections::VecDeque;

pub(crate) use name::Group;
pub(crate) use shares::Load;
use shares::{Account, Shares};

use super::inbox::Arrival;
use super::index::{Index, Pair};
use super::lanes::{KeyMap, Link};
use super::levels::{Buckets, Levels};
use super::waiting::Line;
use super::{Key, Slots};
use crate::sync::Nanos;

const MOST_COMPARED: usize = 64;

/// The tasks that have no group.
#[derive(Clone, Copy)]
pub(crate) struct Ungrouped {
    pub(crate) running: Load,
    /// One of them could start now.
    pub(crate) is_waiting: bool,
}

/// Whose turn it is.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) group: Key,
    pub(crate) standing: f64,
    pub(crate) link: Link,
    /// The slot of a named group's next task, unless that is one of its arrivals.
    pub(crate) task: Option<usize>,
}

/// Where one task belongs among those of its group.
#[derive(Clone, Copy)]
pub(crate) struct Filing {
    pub(crate) priority: i32,
    pub(crate) order: Pair,
    /// No key or delay holds it back.
    pub(crate) is_ready: bool,
    pub(crate) in_line: bool,
}

/// One named group, as readers see it.
#[derive(Clone)]
#[cfg_attr(not(feature = "admin"), allow(dead_code))]
pub(crate) struct GroupUse {
    pub(crate) name: String,
    /// The weight of its tasks that are running.
    pub(crate) in_use: usize,
    pub(crate) queued: usize,
    pub(crate) waiting: usize,
}

/// How many tasks a group has, or all the named groups together.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Those that take a place in the queue.
    pub(crate) queued: usize,
    /// Those of them that have come through the inbox, and are not in the indexed queue.
    pub(crate) arrivals: usize,
    /// Those of them that could start now.
    pub(crate) ready: usize,
    /// Those of them that only their group's maximum size holds back.
    pub(crate) capped: usize,
    pub(crate) in_line: usize,
    /// Those in line that could start now, after the ready ones.
    pub(crate) ready_in_line: usize,
    /// The weight that counts towards the maximum size. Unlike `running`, it has pending futures.
    pub(crate) in_use: usize,
    pub(crate) running: Load,
}

/// A group's order in line: the fewest queued first, and then by standing.
type LineRank = (usize, Pair);

struct Tasks {
    group: Group,
    /// The tasks that have entered and not left, however they are filed at this moment.
    entered: usize,
    queued: usize,
    /// The indexed tasks that no key or delay holds back.
    unheld: Levels,
    arrivals: VecDeque<Arrival>,
    line: Option<Box<Line>>,
    in_use: usize,
    running: Load,
    /// Its first task is too heavy for what is left of its maximum size.
    is_set_aside: bool,
    account: Account,
    /// Its standing in whole grains, and a number that orders equals.
    rank: Pair,
}

pub(crate) struct Groups {
    total: Counts,
    by_key: KeyMap<Link>,
    tasks: Slots<Tasks>,
    max_size: usize,
    shares: Shares,
    ranks_given: u64,
    /// The groups that have a task that is ready, one in line, and one that is both.
    turns: Buckets<u64>,
    waiting_for_turn: usize,
    line: Index<LineRank>,
    ready_line: Index<LineRank>,
    ungrouped: Account,
    ungrouped_was_waiting: bool,
    had_woken_futures: bool,
}

impl Default for Groups {
    fn default() -> Self {
        Self {
            total: Counts::default(),
            by_key: KeyMap::default(),
            tasks: Slots::default(),
            max_size: usize::MAX,
            shares: Shares::default(),
            ranks_given: 0,
            turns: Buckets::default(),
            waiting_for_turn: 0,
            line: Index::default(),
            ready_line: Index::default(),
            ungrouped: Account::default(),
            ungrouped_was_waiting: false,
            had_woken_futures: false,
        }
    }
}

impl Groups {
    /// Whether no named group has a task, running or not.
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    #[inline(always)]
    pub(crate) fn total(&self) -> &Counts {
        &self.total
    }

    /// When the clock was last moved on.
    pub(super) fn time(&self) -> Nanos {
        self.shares.now
    }

    pub(crate) fn find(&self, key: Key) -> Option<Link> {
        self.by_key.get(&key).copied()
    }

    pub(crate) fn key(&self, group: Link) -> Option<Key> {
        Some(self.tasks[group.slot()?].group.key)
    }

    /// The counts of the group with this key, which are zero if it has no task.
    pub(crate) fn counts(&self, key: Key) -> Counts {
        let tasks = self.find(key).map(|it| self.get(it));
        tasks.map(|it| it.counts(self.max_size)).unwrap_or_default()
    }

    pub(crate) fn max_size(&self) -> Option<usize> {
        Some(self.max_size).filter(|&it| it != usize::MAX)
    }

    /// Whether the group with this key may start a task of that weight. One that is heavier than the
    /// maximum size runs alone in its group.
    pub(crate) fn has_room_to_run(&self, key: Key, weight: usize) -> bool {
        let in_use = self.counts(key).in_use;
        in_use == 0 || in_use.saturating_add(weight) <= self.max_size
    }

    /// The group's queued task that would start first, or the oldest of its lowest priority. Neither
    /// is one that a key or a delay holds back.
    pub(super) fn first_and_least_urgent(&self, key: Key) -> Option<(usize, usize)> {
        let unheld = &self.get(self.find(key)?).unheld;
        Some((unheld.first()?.1, unheld.least_urgent()?))
    }

    /// The group that has the most queued, and how many. Of a great many, it looks at only some.
    pub(super) fn fullest(&self) -> Option<(Key, usize)> {
        let some = self.tasks.iter().take(MOST_COMPARED).map(|(_, it)| it);
        let fullest = some
            .filter(|it| it.unheld.len() > 0)
            .max_by_key(|it| it.queued)?;
        Some((fullest.group.key, fullest.queued))
    }

    /// At most that many groups: those with the most in use, and then with the most waiting.
    pub(crate) fn busiest(&self, most: usize) -> Vec<GroupUse> {
        let rank = |it: &Tasks| Reverse((it.in_use, it.entered));
        let mut busiest = Vec::<&Tasks>::new();
        for (_, tasks) in self.tasks.iter() {
            if busiest.len() < most || busiest.last().is_some_and(|it| rank(tasks) < rank(it)) {
                busiest.insert(busiest.partition_point(|it| rank(it) <= rank(tasks)), tasks);
                busiest.truncate(most);
            }
        }
        let describe = |it: &Tasks| GroupUse {
            name: it.group.name().into(),
            in_use: it.in_use,
            queued: it.queued,
            waiting: it.entered - it.queued,
        };
        busiest.into_iter().map(describe).collect()
    }

    fn get(&self, group: Link) -> &Tasks {
        &self.tasks[group.slot().expect("it is a named group")]
    }
}

impl Tasks {
    fn start(&mut self, weight: usize) {
        self.in_use += weight;
        self.running.tasks += 1;
        self.running.weight += weight;
    }

    /// Its arrivals have priority 0, and came after its indexed tasks.
    fn next_indexed(&self) -> Option<usize> {
        let ((Reverse(priority), _), slot) = self.unheld.first()?;
        (priority >= 0 || self.arrivals.is_empty()).then_some(slot)
    }

    #[inline(always)]
    fn counts(&self, max_size: usize) -> Counts {
        let room = match self.is_set_aside {
            true => 0,
            false => max_size.saturating_sub(self.in_use),
        };
        let unheld = self.unheld.len() + self.arrivals.len();
        let ready = unheld.min(room);
        let line = self.line.as_deref();
        Counts {
            queued: self.queued,
            arrivals: self.arrivals.len(),
            ready,
            capped: unheld - ready,
            in_line: line.map_or(0, Line::len),
            ready_in_line: line.map_or(0, Line::ready).min(room - ready),
            in_use: self.in_use,
            running: self.running,
        }
    }
}

impl Counts {
    fn replace(&mut self, old: &Self, new: &Self) {
        self.queued = self.queued - old.queued + new.queued;
        self.arrivals = self.arrivals - old.arrivals + new.arrivals;
        self.ready = self.ready - old.ready + new.ready;
        self.capped = self.capped - old.capped + new.capped;
        self.in_line = self.in_line - old.in_line + new.in_line;
        self.ready_in_line = self.ready_in_line - old.ready_in_line + new.ready_in_line;
        self.in_use = self.in_use - old.in_use + new.in_use;
        self.running.tasks = self.running.tasks - old.running.tasks + new.running.tasks;
        self.running.weight = self.running.weight - old.running.weight + new.running.weight;
    }
}
