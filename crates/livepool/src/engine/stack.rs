//! The one guard on running user code in place, on top of the code that is already on a thread.
//!
//! A join, a rejection policy and the dropping of a task all do that, and each can lead to the next.
//! They ask [`has_room`] first and go through [`enter`], so no chain of them overflows the stack.
//! What does not fit waits in the queue, or is [deferred](defer) until the stack has unwound.

use std::cell::RefCell;

use crate::os;
use crate::queue::Resources;
use crate::sync::thread_local;
use crate::task::{TaskId, current, stop};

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
    /// It could as well run later or elsewhere. Such levels may take a quarter of what was free.
    Optional,
    /// The code beneath it cannot go on without it. Such levels may take three quarters.
    Awaited,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    Task,
    /// The destructor of a task that will not run.
    Destructor,
    /// A custom rejection handler.
    Handler,
}

/// What runs in one level of the stack.
#[derive(Clone, Copy)]
pub(super) struct Occupant {
    /// The address of the pool whose task it is.
    pub(super) pool: usize,
    pub(super) resources: Resources,
    pub(super) code: Code,
}

struct Deferred {
    /// The address of a pool and a task of it, if the work is to resolve that task's handle.
    resolves: Option<(usize, TaskId)>,
    work: Box<dyn FnOnce()>,
}

struct Level {
    occupant: Occupant,
    /// The task that this level has suspended.
    beneath: Option<TaskId>,
    position: usize,
    /// The most stack that any one level below this has taken.
    largest_step: usize,
}

/// Where livepool's use of a stack begins.
#[derive(Clone, Copy)]
struct Base {
    position: usize,
    /// How much stack is taken to lie below, if the system does not say.
    size: usize,
    /// The pool made the thread, so there cannot be more than that.
    is_upper_bound: bool,
}

/// Stacks grow downwards on every platform that Rust's threads support.
struct Stack {
    /// Set if the thread is a worker.
    worker: Option<Base>,
    /// The stack's lowest address, once it has been looked up.
    limit: Option<Option<usize>>,
    levels: Vec<Level>,
    deferred: Vec<Deferred>,
    /// How often a task has not fitted since one last did.
    misses: usize,
}

impl Stack {
    const EMPTY: Self = Self {
        worker: None,
        limit: None,
        levels: Vec::new(),
        deferred: Vec::new(),
        misses: 0,
    };

    /// The next level is expected to be as large as the largest so far.
    fn expected_step(&self, here: usize) -> usize {
        match (self.levels.last(), self.worker) {
            (Some(top), _) => top.largest_step.max(top.position.saturating_sub(here)),
            (None, Some(base)) => base.position.saturating_sub(here),
            (None, None) => 0,
        }
    }

    fn has_room(&mut self, need: Need, here: usize) -> bool {
        let first_level = self.levels.first().map(|it| it.position);
        let presumed = |position| Base {
            position,
            size: PRESUMED_SIZE,
            is_upper_bound: false,
        };
        let Some(base) = self.worker.or(first_level.map(presumed)) else {
            return true;
        };
        let (start, step) = (base.position, self.expected_step(here));
        if here <= start && (start - here).saturating_add(step) <= SURELY_FREE {
            return true;
        }
        // Thread-locals are carved out of a stack, so even one of the pool's own is looked up.
        let presumed = start.saturating_sub(base.size);
        let limit = match *self.limit.get_or_insert_with(|| os::stack_limit(start)) {
            Some(limit) if base.is_upper_bound => limit.max(presumed),
            limit => limit.unwrap_or(presumed),
        };
        if !(limit..=start).contains(&here) {
            return self.levels.len() < MOST_UNMEASURED_LEVELS;
        }
        let quarter = first_level.unwrap_or(here).saturating_sub(limit) / 4;
        let kept_free = if need == Need::Optional {
            3 * quarter
        } else {
            quarter
        };
        here - limit >= kept_free.max(step.saturating_add(RESERVE))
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

/// Runs a worker whose stack should be `size` bytes. A custom spawner may have chosen another size.
pub(super) fn as_worker(size: usize, is_own_thread: bool, worker: impl FnOnce()) {
    let base = Base {
        position: position(),
        size,
        is_upper_bound: is_own_thread,
    };
    let outer = with(|stack| stack.worker.replace(base));
    worker();
    with(|stack| stack.worker = outer.flatten());
}

/// Whether one more level fits on this thread's stack.
pub(super) fn has_room(need: Need) -> bool {
    let here = position();
    with(|stack| stack.has_room(need, here)).unwrap_or(false)
}

/// Notes that a task did not fit, and returns how many in a row had not fitted before it.
pub(super) fn count_miss() -> usize {
    let count = |stack: &mut Stack| {
        stack.misses += 1;
        stack.misses - 1
    };
    with(count).unwrap_or(0)
}

/// Runs `user_code`, which must not panic, one level up. Only a handler counts as part of the task
/// beneath it.
pub(super) fn enter(occupant: Occupant, user_code: impl FnOnce()) {
    let (position, beneath) = (position(), TaskId::current());
    with(|stack| {
        stack.misses = 0;
        stack.levels.push(Level {
            occupant,
            beneath,
            position,
            largest_step: stack.expected_step(position),
        });
    });
    match occupant.code {
        Code::Handler => user_code(),
        Code::Task | Code::Destructor => {
            let _apart = current::Apart::begin();
            stop::lend(None, user_code);
        }
    }
    with(|stack| stack.levels.pop());
}

/// Leaves `work` to the innermost call of [`and_deferred`], which must be under way. It `resolves`
/// the handle of a task of the pool at some address, or none.
pub(super) fn defer(resolves: Option<(usize, TaskId)>, work: impl FnOnce() + 'static) {
    let mut work = Some(Box::new(work));
    with(|stack| (stack.deferred).extend(work.take().map(|work| Deferred { resolves, work })));
    // While the thread's locals are being destroyed, there is nowhere to keep it.
    work.into_iter().for_each(|work| work());
}

/// Does now the deferred work that would resolve this task, and returns whether there was any.
pub(super) fn resolve_deferred(task: TaskId) -> bool {
    let take = |stack: &mut Stack| {
        let is_wanted = |it: &&mut Deferred| it.resolves.is_some_and(|(_, id)| id == task);
        let found = stack.deferred.iter_mut().rfind(is_wanted)?;
        // It is replaced and not removed, since each `and_deferred` knows its part by position.
        found.resolves = None;
        Some(std::mem::replace(&mut found.work, Box::new(|| ())))
    };
    with(take).flatten().map(and_deferred).is_some()
}

/// Does `work`, and then at the same height whatever was deferred meanwhile, the latest first.
pub(super) fn and_deferred(work: impl FnOnce()) {
    let earlier = with(|stack| stack.deferred.len()).unwrap_or(0);
    work();
    let next = |it: &mut Stack| (it.deferred.len() > earlier).then(|| it.deferred.pop())?;
    while let Some(deferred) = with(next).flatten() {
        (deferred.work)();
    }
}

/// What is in the highest level, if anything runs in place on this thread.
pub(super) fn top() -> Option<Occupant> {
    with(|stack| Some(stack.levels.last()?.occupant))?
}

/// Whether this thread holds up a task of the pool at this address, in a level or in deferred work.
pub(super) fn has_task_of(pool: usize) -> bool {
    let holds_one = |stack: &mut Stack| {
        let deferred = stack.deferred.iter().filter_map(|it| Some(it.resolves?.0));
        let mut pools = stack
            .levels
            .iter()
            .map(|it| it.occupant.pool)
            .chain(deferred);
        pools.any(|it| it == pool)
    };
    with(holds_one).unwrap_or(false)
}

/// The tasks that cannot end while this thread is blocked.
pub(super) fn tasks() -> Vec<TaskId> {
    let held_up = |stack: &mut Stack| {
        let deferred = stack.deferred.iter().filter_map(|it| Some(it.resolves?.1));
        Vec::from_iter(
            stack
                .levels
                .iter()
                .filter_map(|it| it.beneath)
                .chain(deferred),
        )
    };
    let mut tasks = with(held_up).unwrap_or_default();
    tasks.extend(TaskId::current());
    tasks
}

/// What tasks of the pool at this address have while they run in place here.
pub(super) fn resources_of(pool: usize) -> Vec<Resources> {
    let held = |Level { occupant, .. }: &Level| {
        Some(occupant.resources).filter(|it| occupant.pool == pool && !it.is_empty())
    };
    with(|stack| stack.levels.iter().filter_map(held).collect()).unwrap_or_default()
}
