//! Finding threads that wait on their own pool and could never go on, and choosing one to give way.
//!
//! Only a blocked thread can be part of a deadlock, so tasks that never block pay nothing for this.
//! A blocked thread is a [`Waiter`], and lists the tasks and resources that it holds up. A waiter is
//! *stuck* if it needs a stuck waiter to go on, or needs a worker while every worker is stuck. Any
//! thread that is not listed is taken to be making progress, so a slow task is never mistaken for
//! a deadlock.

use std::collections::{BTreeMap, HashMap};

use super::Locked;
use crate::member::State;
use crate::queue::{Key, Position, Resources, Ticket};
use crate::sync::{Nanos, now};
use crate::task::TaskId;

/// After a search, the next one waits this many times as long as it took, to keep the lock free.
const REST_AFTER_SEARCH: Nanos = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The end of one task.
    Task(TaskId),
    /// The end of all of a scope's tasks. This wait cannot be given up, since they borrow.
    Scope(TaskId),
    /// Room in the queue. If none can come, the task is refused unless it `may_overfill` the queue.
    Room { may_overfill: bool },
}

impl Goal {
    pub(super) fn task(self) -> Option<TaskId> {
        match self {
            Self::Task(task) | Self::Scope(task) => Some(task),
            Self::Room { .. } => None,
        }
    }

    pub(super) fn is_room(self) -> bool {
        self.task().is_none()
    }
}

pub(super) struct Waiter {
    /// It keeps its number between pauses, so that every search follows the same blockers and all
    /// agree on who gives way.
    pub(super) number: Option<u64>,
    pub(super) goal: Goal,
    /// The task that it waits for, or waits to queue.
    pub(super) ticket: Option<Ticket>,
    pub(super) is_worker: bool,
    /// It runs that task itself as soon as the task is ready.
    pub(super) helps: bool,
    /// It is a submitter, which could run that task if no worker ever will.
    pub(super) may_stand_in: bool,
    /// The tasks on its stack, and the resources that they have.
    pub(super) tasks: Vec<TaskId>,
    pub(super) resources: Vec<Resources>,
}

/// A pool's waiters, each under a number.
#[derive(Default)]
pub(super) struct Waiters {
    blocked: BTreeMap<u64, Waiter>,
    numbered: u64,
    pub(super) workers: usize,
    next_search: Nanos,
    /// The waiter that the last search chose to give way, which may search at any time.
    chosen: Option<u64>,
}

impl Waiters {
    pub(super) fn add(&mut self, mut waiter: Waiter) -> u64 {
        self.numbered += 1;
        let number = *waiter.number.get_or_insert(self.numbered);
        self.workers += usize::from(waiter.is_worker);
        self.blocked.insert(number, waiter);
        number
    }

    pub(super) fn remove(&mut self, number: u64) -> Waiter {
        let waiter = self.blocked.remove(&number).expect("it was added");
        self.workers -= usize::from(waiter.is_worker);
        waiter
    }
}

/// What a waiter has to do. When several could end a deadlock, one with the greatest verdict does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub(super) enum Verdict {
    /// It is not stuck, or another waiter has a better way out.
    Wait,
    /// It stops waiting for a task that has started.
    Leave,
    /// It takes its task out of the queue, with an error.
    Withdraw,
    /// It takes its task back from the line.
    TakeBack,
    /// It queues its task past the capacity.
    Overfill,
    /// It runs its task, although it is not a worker.
    RunTask,
    /// It runs its task although that task's group is full, in the place of one that is blocked.
    Borrow,
    /// It starts one more worker.
    Grow,
}

/// Something that only its holder's progress can free.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Task(TaskId),
    Key(Key),
    /// One of the places in a group.
    Group(Key),
}

/// What one waiter depends on. Waiters are known here by their place in a list.
struct Node<'a> {
    waiter: &'a Waiter,
    position: Position,
    /// The waiters that have its task on their stack, or have the key or a place in the group that
    /// its task waits for.
    holders: Vec<usize>,
    /// How many of the queue's places are taken by tasks behind its own resources.
    places_held: usize,
    is_in_named_group: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Blocker {
    Waiter(usize),
    EveryWorker,
}

impl Waiter {
    fn needs(&self, position: Position) -> impl Iterator<Item = Resource> + use<> {
        let task = self.goal.task().map(Resource::Task);
        let key = match position {
            Position::Behind(key) => Some(Resource::Key(key)),
            Position::Capped { group, .. } => Some(Resource::Group(group)),
            _ => None,
        };
        task.into_iter().chain(key)
    }

    fn holds(&self) -> impl Iterator<Item = Resource> {
        let tasks = self.tasks.iter().copied().map(Resource::Task);
        let parts = |it: &Resources| [it.key.map(Resource::Key), it.group.map(Resource::Group)];
        tasks.chain(self.resources.iter().flat_map(parts).flatten())
    }
}

impl Locked<'_> {
    /// Decides for the waiter with this number.
    pub(super) fn check_for_deadlock(&mut self, number: u64, may_grow: bool) -> Verdict {
        if !self.may_be_stuck(&self.waiters.blocked[&number]) {
            return Verdict::Wait;
        }
        let began = now();
        if began < self.waiters.next_search && self.waiters.chosen != Some(number) {
            return Verdict::Wait;
        }
        let own = self.waiters.blocked.range(..number).count();
        let may_grow = may_grow && self.has_room_for_a_worker();
        let choice = Search::new(self).choose(own, may_grow);
        if let Some((_, verdict)) = choice.filter(|&(chosen, _)| chosen == own) {
            return verdict;
        }
        let waiters = &mut self.waiters;
        let chosen = choice.and_then(|(chosen, _)| waiters.blocked.keys().nth(chosen).copied());
        waiters.chosen = chosen.or(waiters.chosen.filter(|&it| it != number));
        waiters.next_search = began + REST_AFTER_SEARCH * now().saturating_sub(began);
        Verdict::Wait
    }

    pub(super) fn has_room_for_a_worker(&self) -> bool {
        self.workers() < self.settings.max_size && self.state() <= State::Shutdown
    }

    /// A waiter for room is done once its task has left the line, even if that is still queued.
    fn position_of(&self, waiter: &Waiter) -> Position {
        let is_pending = |&it: &Ticket| !waiter.goal.is_room() || self.backlog.is_in_line(it);
        let ticket = waiter.ticket.filter(is_pending);
        ticket.map_or(Position::Gone, |it| self.backlog.position(it))
    }

    /// A quick test that spares most waits the search.
    fn may_be_stuck(&self, waiter: &Waiter) -> bool {
        let position = self.position_of(waiter);
        let is_held = |needed| {
            let mut held = self.waiters.blocked.values().flat_map(Waiter::holds);
            held.any(|it| it == needed)
        };
        (position != Position::Gone && self.waiters.workers >= self.workers())
            || (position == Position::Delayed && waiter.goal.is_room())
            || waiter.needs(position).any(is_held)
    }
}

struct Search<'a> {
    nodes: Vec<Node<'a>>,
    is_stuck: Vec<bool>,
    /// The workers that are not stuck.
    free_workers: usize,
    /// The queue's places that are taken by tasks behind the resources of stuck waiters.
    places_held: usize,
    capacity: usize,
}

impl<'a> Search<'a> {
    /// Takes every waiter to be stuck, and then frees those that can go on until no more can.
    fn new(pool: &'a Locked<'_>) -> Self {
        let waiters = || pool.waiters.blocked.values();
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (index, waiter) in waiters().enumerate() {
            (waiter.holds()).for_each(|it| holders.entry(it).or_default().push(index));
        }
        let wants_room = waiters().any(|it| it.goal.is_room());
        let node = |waiter: &'a Waiter| {
            let position = pool.position_of(waiter);
            let needed = waiter.needs(position).filter_map(|it| holders.get(&it));
            let resources = waiter.resources.iter().filter(|_| wants_room);
            Node {
                waiter,
                position,
                holders: needed.flatten().copied().collect(),
                places_held: resources.map(|&it| pool.backlog.queued_behind(it)).sum(),
                is_in_named_group: waiter
                    .ticket
                    .is_some_and(|it| pool.backlog.is_in_named_group(it)),
            }
        };
        let nodes = Vec::from_iter(waiters().map(node));
        let mut search = Self {
            is_stuck: vec![true; nodes.len()],
            free_workers: pool.workers().saturating_sub(pool.waiters.workers),
            places_held: nodes.iter().map(|it| it.places_held).sum(),
            capacity: pool.settings.queue_capacity.limit(),
            nodes,
        };
        while search.free_some() {}
        search
    }

    fn free_some(&mut self) -> bool {
        let mut has_freed = false;
        for (index, node) in self.nodes.iter().enumerate() {
            if self.is_stuck[index] && self.blocker(index).is_none() {
                self.is_stuck[index] = false;
                self.free_workers += usize::from(node.waiter.is_worker);
                self.places_held -= node.places_held;
                has_freed = true;
            }
        }
        has_freed
    }

    /// What keeps a waiter from going on for as long as those that are stuck stay so.
    fn blocker(&self, index: usize) -> Option<Blocker> {
        let node = &self.nodes[index];
        let mut stuck_holders = node.holders.iter().copied().filter(|&it| self.is_stuck[it]);
        let holder = match node.position {
            // Any one of the group's running tasks can free a place.
            Position::Capped { running, .. } => stuck_holders.nth(running - 1),
            _ => stuck_holders.next(),
        };
        // A named group may have at most half of the queue.
        let places_held = self.places_held << usize::from(node.is_in_named_group);
        let holder = match (node.waiter.goal, node.position) {
            // A place in the queue will do, even while the task is held.
            (Goal::Room { .. }, _) if places_held < self.capacity => None,
            // Its delay will end, but may be so long that the wait is as bad as a deadlock.
            (Goal::Room { .. }, Position::Delayed) => (0..self.nodes.len())
                .find(|&it| self.is_stuck[it] && self.nodes[it].places_held > 0),
            _ => holder,
        };
        let needs_worker = node.position != Position::Gone && !node.waiter.helps;
        let lacks_worker = (needs_worker && self.free_workers == 0).then_some(Blocker::EveryWorker);
        holder.map(Blocker::Waiter).or(lacks_worker)
    }

    /// Follows the blockers from a stuck waiter, to a circle of waiters or to one that lacks a worker.
    fn causes(&self, mut index: usize) -> Vec<usize> {
        let mut path = Vec::new();
        while !path.contains(&index) {
            path.push(index);
            match self.blocker(index) {
                Some(Blocker::Waiter(next)) => index = next,
                _ => break,
            }
        }
        path.split_off(path.iter().position(|&it| it == index).unwrap_or(0))
    }

    /// If this waiter is stuck, chooses who gives way and how. Among equals it chooses this one.
    ///
    /// Only a waiter that causes the deadlock gives way, and never one that merely waits behind it.
    fn choose(&self, own: usize, may_grow: bool) -> Option<(usize, Verdict)> {
        let lacks_worker = |&index: &usize| self.blocker(index) == Some(Blocker::EveryWorker);
        let mut causes = self.is_stuck[own].then(|| self.causes(own))?;
        if causes.iter().all(lacks_worker) {
            let workers = (0..self.nodes.len()).filter(|&it| self.nodes[it].waiter.is_worker);
            causes = workers.flat_map(|it| self.causes(it)).collect();
        }
        // A circle has to be broken in any case, and that frees a worker for the others.
        if !causes.iter().all(lacks_worker) {
            causes.retain(|it| !lacks_worker(it));
        }
        let ways_out = causes
            .into_iter()
            .map(|it| (it, self.way_out(it, may_grow)));
        ways_out.max_by_key(|&(index, verdict)| (verdict, index == own))
    }

    fn way_out(&self, index: usize, may_grow: bool) -> Verdict {
        let Node {
            waiter, position, ..
        } = self.nodes[index];
        let lacks_worker = self.blocker(index) == Some(Blocker::EveryWorker);
        match position {
            _ if lacks_worker && may_grow => Verdict::Grow,
            _ if waiter.goal == (Goal::Room { may_overfill: true }) => Verdict::Overfill,
            Position::Ready {
                may_run_on_caller: true,
            } if lacks_worker && waiter.may_stand_in => Verdict::RunTask,
            Position::Capped { .. } if waiter.helps => Verdict::Borrow,
            // The scope would lose a task, and still wait for the one that holds it up.
            _ if !lacks_worker && matches!(waiter.goal, Goal::Scope(_)) => Verdict::Wait,
            Position::Gone => Verdict::Leave,
            _ if waiter.goal.is_room() => Verdict::TakeBack,
            _ => Verdict::Withdraw,
        }
    }
}
