//! How workers go to sleep and are woken, and why no wake-up is lost (rule 4).
//!
//! **The promise:** if work is queued while a worker sleeps, then some worker is searching, or some
//! thread is about to wake one. A worker counts as searching from the moment that it is chosen to be
//! woken, and a searcher runs no user code, so it always gets to the queue.
//!
//! Three steps could break the promise. Each is a `SeqCst` write followed by a `SeqCst` read of what
//! the others write, so in any race between two of them, at least one sees the other.
//!
//! | Step | It writes | It then reads | And if work would go unnoticed |
//! |---|---|---|---|
//! | A submitter pushes to the ring | the ring's tail | the idle count | [`announce_work`] wakes a sleeper |
//! | A worker falls asleep | the idle count, in [`Idler::fall_asleep`] | the ring's tail | [`choose_wakeups`] wakes a sleeper, which is that same worker |
//! | A searcher stops searching to take a task | the idle count | the ring's tail | [`hand_over_search`] wakes a sleeper |
//!
//! A waker does as a submitter does, with the count of woken futures in place of the ring's tail, and
//! whoever reads the tail reads that count too. The same goes for the inbox's summary. A submitter that
//! finds no need to write that has seen, under the inbox's lock, the write of one before it.
//!
//! Whatever else makes work ready, such as passing on a key or ending a delay, happens under the
//! pool's lock. Every hold of that lock ends with [`choose_wakeups`] and [`Wakeups::deliver`].
//!
//! A wake-up is a flag and then an unpark. The sleeper checks the flag before and after it parks, and
//! an unpark that comes before the park is kept, so it does not matter which thread is first.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Locked, Shared};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Nanos, Parker, SeqCstU64, spin_briefly};

const BITS: u32 = 20;
const FEW: usize = 4;

/// What a worker is doing. Each value is what one worker in that role adds to the [`IdleCount`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub(super) enum Role {
    Busy = 0,
    /// It will look at the queue next, but first has user code to run: a start hook or a waker. It
    /// can be promised a task (rule 5), and is not relied on for a wake-up.
    Returning = 1,
    /// It is watching the queue, or has been woken to.
    Searching = 1 << BITS,
    /// It is among the [`Sleepers`].
    Sleeping = 1 << (2 * BITS),
}

/// How many workers have each role that is not `Busy`, in one word.
#[derive(Default)]
pub(super) struct IdleCount(SeqCstU64);

impl IdleCount {
    /// Moves one worker between roles, ahead of any later look at the queue.
    pub(super) fn shift(&self, from: Role, to: Role) {
        if from != to {
            let delta = (to as u64).wrapping_sub(from as u64);
            self.0.fetch_add(delta, Ordering::SeqCst);
        }
    }

    /// Reads the counts, behind any earlier push or look at the queue.
    #[inline]
    pub(super) fn snapshot(&self) -> IdleSnapshot {
        IdleSnapshot(self.0.load(Ordering::SeqCst))
    }
}

#[derive(Clone, Copy)]
pub(super) struct IdleSnapshot(u64);

impl IdleSnapshot {
    #[inline]
    pub(super) fn of(self, role: Role) -> usize {
        (self.0 / role as u64 % (1 << BITS)) as usize
    }

    pub(super) fn total(self) -> usize {
        self.of(Role::Returning) + self.of(Role::Searching) + self.of(Role::Sleeping)
    }

    /// Whether new work would go unnoticed by workers that could take it.
    #[inline]
    fn needs_wakeup(self) -> bool {
        self.of(Role::Searching) == 0 && self.of(Role::Sleeping) > 0
    }
}

struct Sleeper {
    parker: Parker,
    /// Set, under the pool's lock, by whoever takes the worker out of the [`Sleepers`].
    is_woken: AtomicBool,
}

/// The sleeping workers, under the pool's lock.
#[derive(Default)]
pub(super) struct Sleepers {
    /// The newest is at the back and is woken first, so that the oldest reach their keep-alive.
    stack: VecDeque<Arc<Sleeper>>,
    must_recheck: bool,
    must_all_wake: bool,
}

impl Sleepers {
    pub(super) fn len(&self) -> usize {
        self.stack.len()
    }

    /// Has every sleeper work out again how long it may sleep. They go on counting as asleep.
    pub(super) fn recheck_keep_alive(&mut self) {
        self.must_recheck = true;
    }

    /// Has every sleeper woken when the lock is released.
    pub(super) fn wake_all(&mut self) {
        self.must_all_wake = true;
    }
}

/// A submitter or a waker calls this after it has added work without the lock.
#[inline]
pub(super) fn announce_work(shared: &Shared) {
    if shared.idle.snapshot().needs_wakeup() {
        wake_through_lock(shared);
    }
}

/// A searcher calls this after it has taken a task without the lock, because submitters have been
/// relying on it for whatever else is queued.
#[inline]
pub(super) fn hand_over_search(shared: &Shared, before_waking: impl FnOnce()) {
    if shared.has_work() {
        before_waking();
        announce_work(shared);
    }
}

#[cold]
fn wake_through_lock(shared: &Shared) {
    // A worker that has just published a result is an instant from searching, and whoever got
    // that result often submits again in that instant.
    let is_about_to_search = || shared.idle.snapshot().of(Role::Returning) > 0;
    if is_about_to_search() {
        spin_briefly(|| !is_about_to_search());
    }
    if shared.idle.snapshot().needs_wakeup() {
        let mut pool = shared.lock_unindexed();
        pool.backlog.collect_if_any();
        if pool.backlog.unindexed() <= FEW {
            // They may all be held, and then nobody need be woken.
            pool.backlog.index_arrivals();
        }
        pool.unlock();
    }
}

/// The workers to unpark once the pool's lock is released.
#[must_use]
pub(super) struct Wakeups {
    woken: Option<Arc<Sleeper>>,
    others: Vec<Arc<Sleeper>>,
}

/// Wakes one sleeper if there is work or a worker has to leave (rule 6), and nobody is searching.
#[inline]
pub(super) fn choose_wakeups(pool: &mut Locked<'_>, someone_must_leave: bool) -> Wakeups {
    let (idle, mut woken, mut others) = (&pool.shared.idle, None, Vec::new());
    let mark_woken = |sleeper: Arc<Sleeper>| {
        idle.shift(Role::Sleeping, Role::Searching);
        // The sleeper reads this with `Acquire`, and then sees the change of its role.
        sleeper.is_woken.store(true, Ordering::Release);
        sleeper
    };
    if pool.sleepers.len() > 0
        && idle.snapshot().needs_wakeup()
        && (someone_must_leave || pool.ready() > 0 || pool.shared.inbox.has_any())
        && let Some(sleeper) = pool.sleepers.stack.pop_back()
    {
        woken = Some(mark_woken(sleeper));
    }
    if pool.sleepers.must_all_wake {
        pool.sleepers.must_all_wake = false;
        others.extend(pool.sleepers.stack.drain(..).map(mark_woken));
    }
    if pool.sleepers.must_recheck {
        pool.sleepers.must_recheck = false;
        others.extend(pool.sleepers.stack.iter().cloned());
    }
    Wakeups { woken, others }
}

impl Wakeups {
    #[inline]
    pub(super) fn deliver(self) {
        for sleeper in self.woken.iter().chain(&self.others) {
            sleeper.parker.unpark();
        }
    }
}

/// One worker's role, and its means of sleeping.
pub(super) struct Idler {
    role: Cell<Role>,
    sleeper: Arc<Sleeper>,
}

impl Idler {
    /// Makes one for the calling thread, which the idle count already has in this role.
    pub(super) fn new(role: Role) -> Self {
        let (parker, is_woken) = (Parker::for_this_thread(), AtomicBool::new(false));
        Self {
            role: Cell::new(role),
            sleeper: Arc::new(Sleeper { parker, is_woken }),
        }
    }

    pub(super) fn role(&self) -> Role {
        self.role.get()
    }

    pub(super) fn set_role(&self, shared: &Shared, role: Role) {
        shared.idle.shift(self.role.replace(role), role);
    }

    /// Counts the worker as asleep, and unlocks. If work has come meanwhile, that wakes it again.
    pub(super) fn fall_asleep(&self, mut pool: Locked<'_>) {
        pool.sleepers.stack.push_back(Arc::clone(&self.sleeper));
        self.set_role(pool.shared, Role::Sleeping);
        pool.unlock();
    }

    /// Parks a worker that has fallen asleep, until it is woken or `time_left` gives zero. Either
    /// way it ends up searching.
    pub(super) fn sleep(
        &self,
        shared: &Shared,
        mut timeout: Option<Nanos>,
        mut time_left: impl FnMut(&mut Locked<'_>) -> Option<Nanos>,
    ) {
        let is_woken = || self.sleeper.is_woken.load(Ordering::Acquire);
        // On macOS, waiting for a `LazyLock` since the wake-up would have used up its unpark, so
        // the flag is read before the first park too.
        while !is_woken() {
            self.sleeper.parker.park(timeout.map(Duration::from_nanos));
            if is_woken() {
                break;
            }
            let mut pool = shared.lock_unindexed();
            timeout = time_left(&mut pool);
            if timeout == Some(0) && !is_woken() {
                // The search starts from the bottom, where those that time out are.
                let stack = &mut pool.sleepers.stack;
                let own = stack.iter().position(|it| Arc::ptr_eq(it, &self.sleeper));
                stack.remove(own.expect("a worker that is not woken is on the stack"));
                shared.idle.shift(Role::Sleeping, Role::Searching);
                pool.unlock();
                break;
            }
            pool.unlock();
        }
        self.sleeper.is_woken.store(false, Ordering::Relaxed);
        self.role.set(Role::Searching);
    }
}
