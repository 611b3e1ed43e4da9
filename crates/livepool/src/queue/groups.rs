//! The named groups of a pool or a limit: their tasks, and whose turn it is.
//!
//! The tasks with no group are one group too, but they stay in their owner's usual queue, and cost
//! nothing while no named group has a task. The owner describes them as [`Ungrouped`].
//! `shares.rs` works out each group's standing.
//!
//! Every change to a group ends in [`Groups::refile`], which derives the totals and the group's
//! places in the three orders from its fields.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use super::index::{Index, Pair};
use super::lanes::{self, KeyMap, Link};
use super::levels::Levels;
use super::shares::{Account, Load, Shares};
use super::waiting::Line;
use super::{Group, Key, Slots};
use crate::sync::Nanos;

/// Bounds how many standings one choice brings up to date.
const MOST_REFRESHED: usize = 16;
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
    /// The slot of a named group's next task.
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
    /// The queued tasks that no key or delay holds back.
    unheld: Levels,
    line: Option<Box<Line>>,
    in_use: usize,
    running: Load,
    /// Its first task is too heavy for what is left of its maximum size.
    is_set_aside: bool,
    account: Account,
    /// Its standing, and a number that orders equals.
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
    turns: Index<Pair>,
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
            turns: Index::default(),
            line: Index::default(),
            ready_line: Index::default(),
            ungrouped: Account::default(),
            ungrouped_was_waiting: false,
            had_woken_futures: false,
        }
    }
}

/// What there is to know.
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

/// Whose turn it is.
impl Groups {
    /// Moves the clock on. The owner calls this before it changes anything, unless no group has a task
    /// or is about to get one.
    pub(crate) fn advance(&mut self, now: Nanos, ungrouped: Ungrouped, has_woken_futures: bool) {
        let had_woken_futures = std::mem::replace(&mut self.had_woken_futures, has_woken_futures);
        let has_waited = (self.ungrouped_was_waiting && ungrouped.is_waiting)
            || (had_woken_futures && has_woken_futures);
        if self.is_empty() {
            self.shares.presume_busy(now);
            self.ungrouped_was_waiting = false;
        }
        (self.shares).advance(now, has_waited || self.contenders() > 0);
        self.standing_of_ungrouped(ungrouped);
    }

    /// The group whose task is next. If the owner goes on to start that, it [serves](Self::serve) it.
    pub(crate) fn next(&mut self, ungrouped: Ungrouped) -> Option<Turn> {
        // A standing grows while its group runs tasks, so the first may have fallen behind.
        for _ in 0..MOST_REFRESHED {
            let is_stale =
                |it: &Tasks| it.running.weight > 0 && !self.shares.is_up_to_date(&it.account);
            match self.turns.first() {
                Some((_, slot)) if is_stale(&self.tasks[slot]) => self.rerank(slot, |_| {}),
                _ => break,
            }
        }
        let named = self.turns.first().map(|(rank, slot)| Turn {
            group: self.tasks[slot].group.key,
            standing: f64::from_bits(rank.0),
            task: self.tasks[slot].unheld.first().map(|(_, task)| task),
        });
        let unnamed = Turn {
            group: Key::UNGROUPED,
            standing: self.standing_of_ungrouped(ungrouped),
            task: None,
        };
        let goes_first =
            ungrouped.is_waiting && named.is_none_or(|it| unnamed.standing < it.standing);
        if goes_first { Some(unnamed) } else { named }
    }

    /// The standing of a group that has a woken future.
    pub(crate) fn standing_of_woken(&mut self, key: Key, ungrouped: Ungrouped) -> f64 {
        let Some(slot) = self.find(key).and_then(Link::slot) else {
            return self.shares.catch_up(&mut self.ungrouped, ungrouped.running);
        };
        let tasks = &mut self.tasks[slot];
        self.shares.catch_up(&mut tasks.account, tasks.running)
    }

    /// Notes that this group is getting its turn.
    pub(crate) fn serve(&mut self, key: Key) {
        let named = self
            .find(key)
            .and_then(Link::slot)
            .map(|it| &self.tasks[it].account);
        self.shares.serve(named.unwrap_or(&self.ungrouped));
    }

    /// The named groups' task that is first in line, or the first that is ready, with how many its
    /// group has queued. It yields to a task of no group, if that `rival` has fewer queued.
    pub(super) fn next_in_line(
        &mut self,
        ready_only: bool,
        rival: Option<(usize, Ungrouped)>,
    ) -> Option<(usize, usize)> {
        let line = match ready_only {
            true => &self.ready_line,
            false => &self.line,
        };
        let ((queued, rank), slot) = line.first()?;
        let named = (queued, f64::from_bits(rank.0));
        let rival = rival.map(|(queued, it)| (queued, self.standing_of_ungrouped(it)));
        let yields = rival.is_some_and(|it| it < named);
        if ready_only && self.turns.len() == 0 {
            // With nothing queued, the line is the queue.
            let named = &self.tasks[slot].account;
            (self.shares).serve(if yields { &self.ungrouped } else { named });
        }
        let task = self.tasks[slot].line.as_ref()?.first(ready_only)?;
        (!yields).then_some((task, queued))
    }

    fn standing_of_ungrouped(&mut self, ungrouped: Ungrouped) -> f64 {
        let was_waiting = std::mem::replace(&mut self.ungrouped_was_waiting, ungrouped.is_waiting);
        if ungrouped.is_waiting && !was_waiting {
            self.shares.join(&mut self.ungrouped, ungrouped.running);
        }
        self.shares.charge(&mut self.ungrouped, ungrouped.running)
    }

    /// About how many named groups have a task that could start now.
    fn contenders(&self) -> usize {
        self.turns.len().max(self.ready_line.len())
    }
}

/// A task enters its group and is filed there. It is unfiled, perhaps starts, and leaves. One that
/// has started ends.
impl Groups {
    pub(crate) fn enter(&mut self, group: &Group) -> Link {
        let (tasks, shares) = (&mut self.tasks, &mut self.shares);
        let link = *self.by_key.entry(group.key).or_insert_with(|| {
            Link::to(tasks.insert_with(|| Tasks {
                group: *group,
                entered: 0,
                queued: 0,
                unheld: Levels::default(),
                line: None,
                in_use: 0,
                running: Load::default(),
                is_set_aside: false,
                account: shares.open(group.key),
                rank: Pair(0, 0),
            }))
        });
        link.slot().inspect(|&it| self.tasks[it].entered += 1);
        link
    }

    /// Files the task at `slot`, or with `None` unfiles it.
    #[inline(never)]
    pub(crate) fn file(&mut self, group: Link, filing: Filing, slot: Option<usize>) {
        let Some(group) = group.slot() else { return };
        self.edit(group, |it, _| {
            if filing.in_line {
                let line = it.line.get_or_insert_default();
                return line.set(filing.priority, filing.order, filing.is_ready, slot);
            } else if filing.is_ready {
                it.unheld.set(filing.priority, filing.order, slot);
            }
            it.queued = slot.map_or_else(|| it.queued - 1, |_| it.queued + 1);
            it.is_set_aside = false;
        });
    }

    #[inline]
    pub(crate) fn start(&mut self, group: Link, weight: usize) {
        let Some(slot) = group.slot() else { return };
        self.rerank(slot, |it| {
            it.in_use += weight;
            it.running.tasks += 1;
            it.running.weight += weight;
        });
    }

    #[inline]
    pub(crate) fn leave(&mut self, group: Link) {
        let Some(slot) = group.slot() else { return };
        self.tasks[slot].entered -= 1;
        self.forget_if_unused(slot);
    }

    /// Charges a group for one more poll of a future that has its place already.
    pub(crate) fn resume(&mut self, key: Key) {
        if let Some(slot) = self.find(key).and_then(Link::slot) {
            self.rerank(slot, |it| {
                it.running.tasks += 1;
                it.running.weight += 1;
            });
        }
    }

    /// Frees that much of a group's maximum size, and stops charging it for that load. A pool that
    /// has given up its queue has forgotten its groups, so there may be less to end than this says.
    pub(crate) fn end(&mut self, key: Key, in_use: usize, load: Load) {
        let Some(slot) = self.find(key).and_then(Link::slot) else {
            return;
        };
        self.rerank(slot, |it| {
            it.in_use = it.in_use.saturating_sub(in_use);
            it.running.tasks = it.running.tasks.saturating_sub(load.tasks);
            it.running.weight = it.running.weight.saturating_sub(load.weight);
            it.is_set_aside = false;
        });
        if load.tasks > 0 {
            let waiting = self.contenders();
            (self.shares).task_ended(&mut self.tasks[slot].account, waiting);
        }
        self.forget_if_unused(slot);
    }

    /// Passes over a group until one of its tasks ends or its queue changes.
    pub(crate) fn set_aside(&mut self, group: Link) {
        let Some(slot) = group.slot() else { return };
        self.edit(slot, |it, _| it.is_set_aside = true);
    }

    pub(crate) fn set_max_size(&mut self, max_size: Option<usize>) {
        let (old, new) = (self.max_size, max_size.unwrap_or(usize::MAX));
        if old != new {
            for slot in Vec::from_iter(self.tasks.iter().map(|(slot, _)| slot)) {
                self.max_size = old;
                self.edit(slot, |it, max_size| {
                    (it.is_set_aside, *max_size) = (false, new)
                });
            }
            self.max_size = new;
        }
    }

    fn forget_if_unused(&mut self, slot: usize) {
        let tasks = &self.tasks[slot];
        if tasks.entered + tasks.in_use + tasks.running.tasks == 0 {
            self.shares.close(tasks.group.key, tasks.account);
            lanes::forget(&mut self.by_key, tasks.group.key);
            self.tasks.discard(slot);
            if self.tasks.is_sparse() {
                self.tasks.compact();
            }
        }
    }

    /// Charges a group, changes what it runs, and gives it its new rank.
    fn rerank(&mut self, slot: usize, change: impl FnOnce(&mut Tasks)) {
        let tasks = &mut self.tasks[slot];
        let before = (tasks.counts(self.max_size), tasks.rank);
        self.shares.charge(&mut tasks.account, tasks.running);
        change(tasks);
        self.rank(slot);
        self.refile(slot, before);
    }

    /// `change` gets the group, and the maximum size.
    fn edit(&mut self, slot: usize, change: impl FnOnce(&mut Tasks, &mut usize)) {
        let tasks = &mut self.tasks[slot];
        let before = (tasks.counts(self.max_size), tasks.rank);
        change(tasks, &mut self.max_size);
        self.refile(slot, before);
    }

    fn rank(&mut self, slot: usize) {
        let tasks = &mut self.tasks[slot];
        let standing = self.shares.charge(&mut tasks.account, tasks.running);
        self.ranks_given += 1;
        // A standing is never negative, so its bits are in the same order as it is.
        tasks.rank = Pair(standing.to_bits(), self.ranks_given);
    }

    fn refile(&mut self, slot: usize, (old, old_rank): (Counts, Pair)) {
        let tasks = &mut self.tasks[slot];
        let new = tasks.counts(self.max_size);
        let contends = |it: &Counts| it.ready + it.ready_in_line > 0;
        let joins = contends(&new) && !contends(&old);
        if joins {
            self.shares.join(&mut tasks.account, tasks.running);
        }
        if joins || (new.in_line > 0 && old.in_line == 0) {
            self.rank(slot);
        }
        let rank = self.tasks[slot].rank;
        let turns = ((old.ready, old_rank), (new.ready, rank));
        move_in(&mut self.turns, turns, slot);
        if old.in_line + new.in_line > 0 {
            let (before, after) = ((old.queued, old_rank), (new.queued, rank));
            let line = ((old.in_line, before), (new.in_line, after));
            move_in(&mut self.line, line, slot);
            let line = ((old.ready_in_line, before), (new.ready_in_line, after));
            move_in(&mut self.ready_line, line, slot);
        }
        self.total.replace(&old, &new);
    }
}

/// Moves a group from its old place in an order to its new one. It has a place only while the count
/// that comes with that is above zero.
fn move_in<K: Ord + Copy>(order: &mut Index<K>, places: ((usize, K), (usize, K)), slot: usize) {
    let [old, new] = [places.0, places.1].map(|(count, key)| (count > 0).then_some(key));
    if old != new {
        old.inspect(|&key| order.set(key, None));
        new.inspect(|&key| order.set(key, Some(slot)));
    }
}

impl Tasks {
    fn counts(&self, max_size: usize) -> Counts {
        let room = match self.is_set_aside {
            true => 0,
            false => max_size.saturating_sub(self.in_use),
        };
        let ready = self.unheld.len().min(room);
        let line = self.line.as_deref();
        Counts {
            queued: self.queued,
            ready,
            capped: self.unheld.len() - ready,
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
        self.ready = self.ready - old.ready + new.ready;
        self.capped = self.capped - old.capped + new.capped;
        self.in_line = self.in_line - old.in_line + new.in_line;
        self.ready_in_line = self.ready_in_line - old.ready_in_line + new.ready_in_line;
        self.in_use = self.in_use - old.in_use + new.in_use;
        self.running.tasks = self.running.tasks - old.running.tasks + new.running.tasks;
        self.running.weight = self.running.weight - old.running.weight + new.running.weight;
    }
}
