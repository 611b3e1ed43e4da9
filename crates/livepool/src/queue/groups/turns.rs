//! Whose turn it is.

use super::{Groups, Tasks, Turn, Ungrouped};
use crate::queue::{Key, Link};
use crate::sync::Nanos;

/// Bounds how many standings one choice brings up to date.
const MOST_REFRESHED: usize = 16;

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
        let named = self.turns.first().map(|(_, slot)| {
            let tasks = &self.tasks[slot];
            Turn {
                group: tasks.group.key,
                link: Link::to(slot),
                standing: self.shares.standing(&tasks.account, tasks.running),
                task: tasks.next_indexed(),
            }
        });
        let unnamed = Turn {
            group: Key::UNGROUPED,
            link: Link::NONE,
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
    pub(crate) fn serve(&mut self, group: Link) {
        let named = group.slot().map(|it| &self.tasks[it].account);
        self.shares.serve(named.unwrap_or(&self.ungrouped));
    }

    /// The named groups' task that is first in line, or the first that is ready, with how many its
    /// group has queued. It yields to a task of no group, if that `rival` has fewer queued.
    pub(crate) fn next_in_line(
        &mut self,
        ready_only: bool,
        rival: Option<(usize, Ungrouped)>,
    ) -> Option<(usize, usize)> {
        let line = match ready_only {
            true => &self.ready_line,
            false => &self.line,
        };
        let ((queued, _), slot) = line.first()?;
        let named = (
            queued,
            self.shares
                .standing(&self.tasks[slot].account, self.tasks[slot].running),
        );
        let rival = rival.map(|(queued, it)| (queued, self.standing_of_ungrouped(it)));
        let yields = rival.is_some_and(|it| it < named);
        if ready_only && self.waiting_for_turn == 0 {
            // With nothing queued, the line is the queue.
            let named = &self.tasks[slot].account;
            (self.shares).serve(if yields { &self.ungrouped } else { named });
        }
        let task = self.tasks[slot].line.as_ref()?.first(ready_only)?;
        (!yields).then_some((task, queued))
    }

    pub(super) fn standing_of_ungrouped(&mut self, ungrouped: Ungrouped) -> f64 {
        let was_waiting = std::mem::replace(&mut self.ungrouped_was_waiting, ungrouped.is_waiting);
        if ungrouped.is_waiting && !was_waiting {
            self.shares.join(&mut self.ungrouped, ungrouped.running);
        }
        self.shares.charge(&mut self.ungrouped, ungrouped.running)
    }

    /// About how many named groups have a task that could start now.
    pub(crate) fn contenders(&self) -> usize {
        self.waiting_for_turn.max(self.ready_line.len())
    }
}
