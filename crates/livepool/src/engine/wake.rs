//! Where a future rests between polls, and how its waker brings it back to a worker.
//!
//! A woken future has been admitted already, so it does not go through the queue, with its capacity,
//! policy and timeout. It joins a list of its own, and workers take from the two in turn.
//!
//! Any thread may call or drop a waker, so nothing here runs user code (rule 1).

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::task::Wake;

use super::started::Started;
use super::woken::WokenLists;
use super::{Locked, Shared, sleep};
use crate::queue::{Key, Resources};
use crate::stats::Stamp;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::{Mutex, Padded, SeqCstU64};
use crate::task::{TaskId, drop_elsewhere};

/// A worker compares the standings of this many groups that have woken futures.
const MOST_COMPARED: usize = 8;

/// A pool's futures that have been pending at least once, and have not ended.
#[derive(Default)]
pub(super) struct Futures {
    /// The references are weak, so that a future which nothing can wake any more is noticed.
    slots: Mutex<BTreeMap<TaskId, Weak<Slot>>>,
    /// The length of `slots`. Whoever changes it takes the pool's lock before it sleeps or leaves.
    count: AtomicUsize,
    /// A future that is cancelled here leaves an empty slot behind, which workers skip.
    woken: Mutex<WokenLists<Arc<Slot>>>,
    /// The length of `woken`, which workers read before each task.
    woken_count: Padded<SeqCstU64>,
    /// Whether the pool could start a worker when it last settled. Nothing is ordered by it.
    may_grow: AtomicBool,
}

impl Futures {
    #[inline]
    pub(super) fn are_under_way(&self) -> bool {
        self.count() > 0
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    /// How many wait for a worker.
    #[inline(always)]
    pub(super) fn woken(&self) -> usize {
        self.woken_count.load(SeqCst) as usize
    }

    #[inline]
    pub(super) fn publish_may_grow(&self, may_grow: bool) {
        if self.may_grow.load(Relaxed) != may_grow {
            self.may_grow.store(may_grow, Relaxed);
        }
    }

    pub(super) fn register(&self, id: TaskId, slot: &Arc<Slot>) {
        let mut slots = self.slots.lock();
        slots.insert(id, Arc::downgrade(slot));
        self.count.store(slots.len(), Relaxed);
    }

    pub(super) fn forget(&self, id: TaskId) {
        let mut slots = self.slots.lock();
        slots.remove(&id);
        self.count.store(slots.len(), Relaxed);
    }

    /// Takes this future, unless it is being polled.
    pub(super) fn take(&self, id: TaskId) -> Option<Box<Started>> {
        let slot = self.slots.lock().get(&id)?.upgrade()?;
        slot.take()
    }

    /// Takes every future that is not being polled.
    pub(super) fn take_all(&self) -> impl Iterator<Item = Box<Started>> {
        let slots = Vec::from_iter(self.slots.lock().values().filter_map(Weak::upgrade));
        slots.into_iter().filter_map(|slot| slot.take())
    }

    /// Takes the future that was woken first.
    pub(super) fn next(&self) -> Option<Woken> {
        self.next_of(None)
    }

    /// Takes the next future if it is its group's turn, and returns that group too, which is charged
    /// for it from now on.
    pub(super) fn next_in_turn(
        &self,
        pool: &mut Locked<'_>,
        has_its_turn: bool,
    ) -> Option<(Woken, Key)> {
        loop {
            let woken = self.woken.lock();
            let group =
                (pool.backlog).resume_in_turn(woken.groups().take(MOST_COMPARED), has_its_turn)?;
            drop(woken);
            match self.next_of(Some(group)) {
                Some(future) => return Some((future, group)),
                None => pool.backlog.release(Resources::charging(group)),
            }
        }
    }

    #[inline]
    fn next_of(&self, group: Option<Key>) -> Option<Woken> {
        while self.woken() > 0 {
            let mut woken = self.woken.lock();
            let slot = woken.pop(group)?;
            self.woken_count.fetch_sub(1, SeqCst);
            drop(woken);
            if let Some(future) = slot.take() {
                return Some(Woken { future, slot });
            }
        }
        None
    }

    pub(super) fn has(&self, id: TaskId) -> bool {
        self.are_under_way() && self.slots.lock().contains_key(&id)
    }

    /// Takes this future out of its turn, if it is woken.
    pub(super) fn take_woken(&self, id: TaskId) -> Option<Woken> {
        let slot = self.slots.lock().get(&id)?.upgrade()?;
        let mut woken = self.woken.lock();
        woken.take(slot.group, |list| {
            list.remove(list.iter().rposition(|it| Arc::ptr_eq(it, &slot))?)
        })?;
        self.woken_count.fetch_sub(1, SeqCst);
        drop(woken);
        slot.take().map(|future| Woken { future, slot })
    }

    /// The caller has to see that a worker will look at the list (rule 4).
    pub(super) fn push(&self, slot: Arc<Slot>) {
        let mut woken = self.woken.lock();
        woken.push(slot.group, slot);
        self.woken_count.fetch_add(1, SeqCst);
    }
}

/// A future that a worker has taken to poll.
pub(super) struct Woken {
    pub(super) future: Box<Started>,
    pub(super) slot: Arc<Slot>,
}

/// One future's resting place, and its waker.
pub(super) struct Slot {
    state: Mutex<State>,
    group: Key,
}

enum State {
    /// The future is being polled, or has ended.
    Taken {
        is_woken: bool,
    },
    Idle(Box<Started>),
    /// The slot is in the list of woken futures, or on its way there.
    Woken(Box<Started>),
}

const TAKEN: State = State::Taken { is_woken: false };

/// What has become of a future that a worker tried to put back.
#[must_use]
pub(super) enum PutBack {
    Idle,
    /// It was woken during its poll, so the worker has to push its slot.
    Woken,
    /// It was told to stop during its poll, so the worker has to drop it.
    Stopped(Box<Started>),
}

impl Slot {
    pub(super) fn empty(group: Option<Key>) -> Arc<Self> {
        let (state, group) = (Mutex::new(TAKEN), group.unwrap_or(Key::UNGROUPED));
        Arc::new(Self { state, group })
    }

    /// Whoever stops a future first says so, and then tries to take it. So `must_stop` is asked
    /// under the slot's lock, and one of the two sees the other.
    pub(super) fn put_back(
        &self,
        mut future: Box<Started>,
        must_stop: impl FnOnce(&Started) -> bool,
    ) -> PutBack {
        let mut state = self.state.lock();
        if must_stop(&future) {
            PutBack::Stopped(future)
        } else if matches!(*state, State::Taken { is_woken: true }) {
            future.woken_at = Some(Stamp::now());
            *state = State::Woken(future);
            PutBack::Woken
        } else {
            *state = State::Idle(future);
            PutBack::Idle
        }
    }

    fn take(&self) -> Option<Box<Started>> {
        let mut state = self.state.lock();
        match std::mem::replace(&mut *state, TAKEN) {
            State::Idle(future) | State::Woken(future) => Some(future),
            taken => {
                *state = taken;
                None
            }
        }
    }

    /// Marks the future as woken. If it was idle, this returns the pool that has to be told.
    fn mark_woken(&self) -> Option<Arc<Shared>> {
        let (mut state, mut pool) = (self.state.lock(), None);
        *state = match std::mem::replace(&mut *state, TAKEN) {
            State::Taken { .. } => State::Taken { is_woken: true },
            State::Idle(mut future) => {
                future.woken_at = Some(Stamp::now());
                pool.clone_from(&future.pool);
                State::Woken(future)
            }
            woken => woken,
        };
        pool
    }
}

impl Wake for Slot {
    fn wake(self: Arc<Self>) {
        if let Some(pool) = self.mark_woken() {
            pool.schedule(self);
            drop_elsewhere(pool);
        }
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let Some(pool) = self.mark_woken() {
            pool.schedule(Arc::clone(self));
            drop_elsewhere(pool);
        }
    }
}

impl Drop for Slot {
    /// The last waker has gone, so a future that is still here goes to a worker to be dropped.
    fn drop(&mut self) {
        let State::Idle(mut future) = std::mem::replace(self.state.get_mut(), TAKEN) else {
            return;
        };
        future.woken_at = None;
        let (id, pool) = (future.id(), future.pool.clone());
        let pool = pool.expect("it has been pending");
        let slot = Arc::new(Self {
            state: Mutex::new(State::Woken(future)),
            group: self.group,
        });
        pool.futures.register(id, &slot);
        pool.schedule(slot);
        // A search for stranded futures may have missed it while it had no slot.
        pool.with_lock(|pool| pool.drop_futures_if_stranded());
        drop_elsewhere(pool);
    }
}

impl Shared {
    /// Lists a woken future, and sees that a worker comes for it.
    pub(super) fn schedule(&self, slot: Arc<Slot>) {
        let futures = &self.futures;
        futures.push(slot);
        if futures.may_grow.load(Relaxed) {
            // Rule 5: only under the lock is it known whether an idle worker is promised to a task.
            self.with_lock(|pool| pool.start_workers_for_backlog_later());
        } else {
            sleep::announce_work(self);
        }
    }
}
