//! The one guard on running user code in place, on top of the code that is already on a thread.
//!
//! A join, a rejection policy and the dropping of a task all do that, and each can lead to the next.
//! They ask [`has_room`] first and go through [`enter`], so no chain of them overflows the stack.
//! What does not fit waits in the queue, or is [deferred](defer) until the stack has unwound.

use std::cell::RefCell;

use crate::os;
use crate::queue::Key;
use crate::sync::thread_local;
use crate::task::{TaskId, stop};

/// Any thread has this much to spare, so the size of its stack need not be looked up.
const SURELY_FREE: usize = 16 << 10;
/// What is taken to be left on a thread that is not a worker, if the system does not say.
const PRESUMED_SIZE: usize = 128 << 10;
/// The last task on the stack may panic, and printing its backtrace takes about this much.
pub(super) const RESERVE: usize = 48 << 10;
/// A program may have moved to a stack of its own making, where only the levels can be counted.
const MOST_UNMEASURED_LEVELS: usize = 16;

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack::EMPTY) };
}

/// Why user code would run in place, which decides how much of the stack it may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// It could as well run later or elsewhere. It may have half of the stack.
    Optional,
    /// The code beneath it cannot go on without it. It may have three quarters.
    Awaited,
}

/// What runs in one level of the stack.
#[derive(Clone, Copy)]
pub(super) struct Occupant {
    /// The address of the pool whose task it is.
    pub(super) pool: usize,
    pub(super) key: Option<Key>,
    /// The task is being dropped, and not run.
    pub(super) is_destructor: bool,
}

struct Level {
    occupant: Occupant,
    /// The task that this level has suspended.
    beneath: Option<TaskId>,
    position: usize,
    /// The most stack that any one level below this has taken.
    largest_step: usize,
}

/// Stacks grow downwards on every platform that Rust's threads support.
struct Stack {
    /// Where the worker began, if the thread is one, and the size that its pool asks for.
    worker: Option<(usize, usize)>,
    /// The stack's lowest address, once it has been looked up.
    limit: Option<Option<usize>>,
    levels: Vec<Level>,
    deferred: Vec<Box<dyn FnOnce()>>,
}

impl Stack {
    const EMPTY: Self = Self {
        worker: None,
        limit: None,
        levels: Vec::new(),
        deferred: Vec::new(),
    };

    /// The next level is expected to be as large as the largest so far.
    fn expected_step(&self, here: usize) -> usize {
        match (self.levels.last(), self.worker) {
            (Some(top), _) => top.largest_step.max(top.position.saturating_sub(here)),
            (None, Some((start, _))) => start.saturating_sub(here),
            (None, None) => 0,
        }
    }

    fn has_room(&mut self, need: Need, here: usize) -> bool {
        let outermost = || Some((self.levels.first()?.position, PRESUMED_SIZE));
        let Some((start, presumed_size)) = self.worker.or_else(outermost) else {
            return true;
        };
        let wanted = (start.abs_diff(here)).saturating_add(self.expected_step(here));
        if wanted <= SURELY_FREE && here <= start {
            return true;
        }
        let limit = *self.limit.get_or_insert_with(|| os::stack_limit(start));
        let limit = limit.unwrap_or(start.saturating_sub(presumed_size));
        if !(limit..=start).contains(&here) {
            return self.levels.len() < MOST_UNMEASURED_LEVELS;
        }
        let size = start - limit;
        let kept_free = if need == Need::Optional {
            size / 2
        } else {
            size / 4
        };
        wanted <= size.saturating_sub(kept_free.max(RESERVE))
    }
}

#[inline(always)]
fn position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// `None` while the thread's locals are being destroyed.
fn with<T>(access: impl FnOnce(&mut Stack) -> T) -> Option<T> {
    STACK.try_with(|it| access(&mut it.borrow_mut())).ok()
}

/// Runs a worker whose stack is `size` bytes. That is only a presumption unless `is_certain`.
pub(super) fn as_worker(size: usize, is_certain: bool, worker: impl FnOnce()) {
    let start = position();
    let outer = with(|stack| {
        if is_certain {
            stack.limit = Some(Some(start.saturating_sub(size)));
        }
        stack.worker.replace((start, size))
    });
    worker();
    with(|stack| stack.worker = outer.flatten());
}

/// Whether one more level fits on this thread's stack.
pub(super) fn has_room(need: Need) -> bool {
    let here = position();
    with(|stack| stack.has_room(need, here)).unwrap_or(false)
}

/// Runs `user_code` one level up, where it has no stop flag but its own. It must not panic.
pub(super) fn enter(occupant: Occupant, user_code: impl FnOnce()) {
    let (position, beneath) = (position(), TaskId::current());
    with(|stack| {
        stack.levels.push(Level {
            occupant,
            beneath,
            position,
            largest_step: stack.expected_step(position),
        });
    });
    stop::lend(None, user_code);
    with(|stack| stack.levels.pop());
}

/// Leaves `work` to the innermost call of [`and_deferred`], which must be under way.
pub(super) fn defer(work: impl FnOnce() + 'static) {
    with(|stack| stack.deferred.push(Box::new(work)));
}

/// Does `work`, and then at the same height whatever was deferred meanwhile, the latest first.
pub(super) fn and_deferred(work: impl FnOnce()) {
    let earlier = with(|stack| stack.deferred.len()).unwrap_or(0);
    work();
    let next = |it: &mut Stack| (it.deferred.len() > earlier).then(|| it.deferred.pop())?;
    while let Some(work) = with(next).flatten() {
        work();
    }
}

/// What is in the highest level, if anything runs in place on this thread.
pub(super) fn top() -> Option<Occupant> {
    with(|stack| Some(stack.levels.last()?.occupant))?
}

/// Whether a task of the pool at this address runs in place on this thread.
pub(super) fn has_task_of(pool: usize) -> bool {
    with(|stack| stack.levels.iter().any(|it| it.occupant.pool == pool)).unwrap_or(false)
}

/// The tasks that cannot end while this thread is blocked.
pub(super) fn tasks() -> Vec<TaskId> {
    let suspended = with(|it| Vec::from_iter(it.levels.iter().filter_map(|it| it.beneath)));
    let mut tasks = suspended.unwrap_or_default();
    tasks.extend(TaskId::current());
    tasks
}

/// The keys that tasks of the pool at this address hold while they run in place here.
pub(super) fn keys_of(pool: usize) -> Vec<Key> {
    let key = |level: &Level| level.occupant.key.filter(|_| level.occupant.pool == pool);
    with(|stack| stack.levels.iter().filter_map(key).collect()).unwrap_or_default()
}
