//! How a thread pool works: its state, its one lock, and the rules that keep it correct.
//!
//! # Lifecycle
//!
//! ```text
//! Running --shutdown--> Shutdown --no worker, no task--> Tidying --hook, threads gone--> Terminated
//!    |                     |                                ^
//!    +----shutdown_now-----+--------> Stop ---no worker-----+
//! ```
//!
//! # Two paths
//!
//! While the only thing to decide is whether the queue has room, a submitter pushes to the ring and
//! a worker takes from it, each with one CAS. Every other decision is made under one lock. Whoever
//! holds that lock ends with [`Locked::unlock`], which *settles* the pool: it lets waiting submitters
//! in, sets the ring's two switches for the new situation, and wakes a worker if one is needed.
//!
//! | Switch | Is set while |
//! |---|---|
//! | The gate is shut, so submitters take the lock | the pool is not running, has no live worker, is below core, has waiting submitters, last queued a task with options, or needs an exact count of idle workers (a hand-off, or a pool that grows first and is below its limit) |
//! | Workers are diverted, so they take the lock | the pool is not running, is above its limit, has waiting submitters, ready tasks outside the ring, a named group or states to drop, or needs that exact count |
//!
//! After a task with a key, a priority or a group, both switches stay set. If nothing else has shut the
//! gate, submitters then leave their tasks in the inbox, and workers take them under the lock with no need to
//! settle. Anyone else who takes the lock first has those tasks indexed, and so need not know of them.
//!
//! The JDK rechecks the state and the worker count after it queues a task. Here the gate is a bit
//! of the word that a push has to CAS, so the push is its own recheck and is never undone.
//!
//! The *limit* is the maximum size, or what an automatic pool has chosen (`auto.rs`).
//!
//! # Rules
//!
//! The code cites these by number. Debug builds assert rules 1 to 7, and `tests/loom.rs` models rules
//! 2 to 7, 9 and 10.
//!
//! 1. **No user code runs under the lock or on the timer.** Tasks, hooks, spawners, wakers and
//!    destructors run after the lock is released. The timer leaves them to `maintenance.rs`.
//! 2. **A task has one owner.** It belongs to whoever took it out of the queue: a worker, a
//!    canceller, a policy or `shutdown_now`. The owner counts it, and then runs or abandons it, which
//!    resolves its handle.
//! 3. **Queued work has a worker.** A task is queued only while a worker is live. A worker that
//!    leaves for lack of work first shuts the gate and then finds the queue empty: a push before
//!    that is seen, and one after it comes to the lock and finds the worker gone. A worker that
//!    leaves a backlog is above the limit, so another remains. The last worker stays for tasks that
//!    are held by a delay, a key or their group. If the spawner loses it and its replacements, the backlog is
//!    refused.
//! 4. **No wake-up is lost.** `sleep.rs` has all the code for this, and the argument.
//! 5. **An idle worker is promised once.** A ready task that an idle worker will take does not
//!    count against the capacity. A worker stops counting as idle *before* it takes a task, and
//!    admission reads the length *before* the idle count, so room is never overstated. With workers
//!    diverted it is exact.
//! 6. **Every worker hears of a shrink or a shutdown.** Both divert workers, so a busy one finds out
//!    before its next task. Settling wakes a sleeper, which leaves and settles in its turn.
//! 7. **A key has one holder.** From when a task takes its key until its worker releases it, which
//!    it does before it takes another task or leaves, later tasks with that key are held. A place
//!    in a group is taken and released in the same way.
//! 8. **The stack is bounded.** User code runs on top of other user code only if `stack.rs` allows it.
//! 9. **A wait on the pool's own tasks ends.** A thread that runs one of the pool's tasks blocks on
//!    the pool only in `wait.rs`, which breaks any deadlock that the thread is part of.
//! 10. **A future that has started gets its polls.** Between them it is outside the queue, where no
//!     capacity, policy or timeout applies (`future.rs`, `wake.rs`). While any is under way, the last
//!     worker stays, and a shutdown sends none away. Workers take tasks and woken futures in turn,
//!     within the turns of their groups.
//!
//! # Locks
//!
//! They nest in this order: the settings' layers or the automatic controller, then the pool's lock,
//! then the ring's spare blocks or the inbox. A task needs only the last two. The locks in `wake.rs` are taken
//! last, and one at a time.

mod admit;
mod annotated;
mod auto;
mod context;
mod control;
mod deadlines;
mod deadlock;
mod future;
mod hooks;
mod in_place;
mod line;
mod maintenance;
mod member;
mod nice;
mod reject;
mod run;
mod shutdown;
mod sleep;
mod spawn;
mod stack;
mod started;
mod state;
mod stateful;
mod throttle;
mod wait;
mod wake;
mod woken;
mod worker;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

pub(crate) use admit::WhenFull;
pub(crate) use annotated::{Annotations, Around, CapturedContext};
pub use context::stop_requested;
pub(crate) use deadlock::Goal;
pub(crate) use future::Spawned;
pub use hooks::TaskInfo;
pub(crate) use hooks::callback;
pub use spawn::WorkerThread;
pub(crate) use stateful::{StateFactory, Stateful};
pub(crate) use wait::Deadlocked;

use crate::member::State;
use crate::os::Scheduling;
use crate::queue::{Admission, Answer, Backlog, Inbox, Ring, TaskOptions, Ticket};
use crate::settings::{Growth, Settings};
use crate::stats::{Stamper, WorkerSet};
use crate::sync::{Condvar, Mutex, MutexGuard, Padded, thread};
use crate::task::{Job, NoUserCode, Promise, TaskError};
use crate::timer::{self, Timer};

/// What a pool's clones, workers and handles share.
pub(crate) struct Shared {
    this: Weak<Shared>,
    name: String,
    /// How the thread that built the pool was scheduled. The pool's own threads take this.
    scheduling: Scheduling,
    priorities: nice::Priorities,
    pub(crate) timer: Timer,
    /// Set if submitters have to call a hook, which they need without the lock.
    capturing: OnceLock<Arc<Callbacks>>,
    /// A copy of whether `growth` is `Auto`, for submitters. Nothing is ordered by it.
    sizes_itself: AtomicBool,
    /// Whether a submitter may be waiting on `changed` for the queue to drain (`throttle.rs`).
    has_throttled: AtomicBool,
    ring: Arc<Ring>,
    inbox: Arc<Inbox>,
    control: control::Control,
    idle: Padded<sleep::IdleCount>,
    stamper: Padded<Stamper>,
    timeouts: Padded<deadlines::Timeouts>,
    /// The pool's lock. Take it with [`Shared::lock`] to change anything that settling reads.
    guarded: Padded<Mutex<Guarded>>,
    /// Signalled when the first thread starts or fails to, when the state changes, when a throttled
    /// queue has drained, and when maintenance is queued.
    changed: Condvar,
    futures: wake::Futures,
    worker_set: WorkerSet,
    sizer: Mutex<Option<Box<auto::Sizer>>>,
}

/// All the user's code that a pool is built with.
#[derive(Default)]
pub(crate) struct Callbacks {
    pub(crate) hooks: hooks::Hooks,
    pub(crate) threads: spawn::ThreadFactory,
    pub(crate) capture: annotated::Capture,
}

/// What the pool's lock guards.
struct Guarded {
    settings: Settings,
    callbacks: Arc<Callbacks>,
    backlog: Backlog,
    sleepers: sleep::Sleepers,
    waiters: deadlock::Waiters,
    maintenance: maintenance::Maintenance,
    deadlines: deadlines::Deadlines,
    /// Futures that wait for `Terminated`.
    awaiting_termination: Vec<Promise<()>>,
    /// Workers whose thread has yet to report in, by number.
    launches: BTreeMap<u64, spawn::Launch>,
    threads: Threads,
    sizing: auto::Sizing,
    states: state::Keepers,
    /// The name of the hook that panicked last.
    faulty_hook: Option<&'static str>,
    counters: Counters,
}

#[derive(Default)]
struct Threads {
    /// The number of the latest worker.
    numbered: u64,
    /// Workers whose thread is known to have been started, and that have not left.
    live: usize,
    peak: usize,
    /// Submitters that are starting a worker for a held task, which they have yet to queue.
    started_for_held: usize,
    /// When the pool last settled, its only worker had to stay.
    last_is_kept: bool,
    /// A maintenance thread has yet to start workers for the backlog, so nobody need ask again.
    will_grow: bool,
    /// Former workers that are in their stop hook.
    leaving: usize,
    /// Threads that the pool waits for between `Tidying` and `Terminated`.
    termination_guards: usize,
    /// Workers that the spawner has dropped since one last ran.
    lost_in_a_row: u32,
}

/// The counts that no worker keeps.
#[derive(Clone, Copy, Default)]
struct Counters {
    submitted_under_lock: u64,
    refused: u64,
    caller_ran: u64,
    panicked_on_callers: u64,
    discarded: u64,
    cancelled: u64,
    expired: u64,
    thread_failures: u64,
    hook_panics: u64,
}

impl Shared {
    pub(crate) fn new(
        name: String,
        settings: Settings,
        mut callbacks: Option<Callbacks>,
    ) -> Arc<Self> {
        let (mut backlog, scheduling) = (Backlog::default(), Scheduling::of_this_thread());
        backlog.set_group_max_size(settings.group_max_size);
        let (ring, inbox) = (backlog.ring(), backlog.inbox());
        let guarded = Guarded {
            settings: settings.clone(),
            callbacks: Arc::default(),
            backlog,
            sleepers: sleep::Sleepers::default(),
            waiters: deadlock::Waiters::default(),
            maintenance: maintenance::Maintenance::default(),
            deadlines: deadlines::Deadlines::default(),
            awaiting_termination: Vec::new(),
            launches: BTreeMap::new(),
            threads: Threads::default(),
            sizing: auto::Sizing::starting(0),
            states: state::Keepers::default(),
            faulty_hook: None,
            counters: Counters::default(),
        };
        let shared = Arc::new_cyclic(|this| Self {
            this: Weak::clone(this),
            name,
            scheduling,
            priorities: nice::Priorities::default(),
            timer: Timer::for_new_pool(scheduling.nice),
            capturing: OnceLock::new(),
            sizes_itself: false.into(),
            has_throttled: false.into(),
            ring,
            inbox,
            control: control::Control::default(),
            idle: Padded::default(),
            stamper: Padded::default(),
            timeouts: Padded::default(),
            guarded: Padded(Mutex::new(guarded)),
            changed: Condvar::default(),
            futures: wake::Futures::default(),
            worker_set: WorkerSet::default(),
            sizer: Mutex::default(),
        });
        shared.publish_timeouts(&settings);
        shared.publish_growth(settings.growth);
        shared.take_callbacks(&mut callbacks);
        shared
    }

    /// Gives a pool that has no callbacks these, if any. They stay where they are if it is too late.
    pub(crate) fn take_callbacks(&self, callbacks: &mut Option<Callbacks>) {
        let mut pool = self.guarded.lock();
        let is_unused = pool.threads.numbered == 0 && self.control.state() == State::Running;
        if let Some(callbacks) = callbacks.take_if(|_| is_unused).map(Arc::new) {
            if callbacks.capture.is_some() {
                self.capturing.get_or_init(|| Arc::clone(&callbacks));
            }
            pool.callbacks = callbacks;
        }
    }

    /// Tells this pool from others on a thread's stack.
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Whether a task or a woken future waits for a worker.
    fn has_work(&self) -> bool {
        self.ring.has_work() || self.inbox.has_any() || self.futures.woken() > 0
    }

    fn lock(&self) -> Locked<'_> {
        let mut pool = self.lock_unindexed();
        while !pool.backlog.index_arrivals() {
            pool.unlock();
            thread::yield_now();
            pool = self.lock_unindexed();
        }
        pool
    }

    /// For whoever only counts tasks or takes the next, and so can leave those from the inbox as they are.
    #[inline(always)]
    fn lock_unindexed(&self) -> Locked<'_> {
        Locked::new(self, self.guarded.lock())
    }

    #[inline(always)]
    fn try_lock_unindexed(&self) -> Option<Locked<'_>> {
        (self.guarded.try_lock()).map(|guard| Locked::new(self, guard))
    }

    /// Locks the pool with the task of this ticket within the backlog's reach.
    fn lock_to_reach(&self, ticket: Ticket) -> Locked<'_> {
        let mut pool = self.lock();
        while !pool.backlog.reach(ticket) {
            pool.unlock();
            thread::yield_now();
            pool = self.lock();
        }
        pool
    }

    fn with_lock<T>(&self, change: impl FnOnce(&mut Locked<'_>) -> T) -> T {
        let mut pool = self.lock();
        let result = change(&mut pool);
        pool.unlock();
        result
    }
}

/// The pool's lock, held. It has to be given up with [`Locked::unlock`], which debug builds check.
#[must_use]
struct Locked<'a> {
    shared: &'a Shared,
    guard: MutexGuard<'a, Guarded>,
    /// It is boxed because most holds of the lock have none, and a small guard is cheap to pass on.
    after_unlock: Option<Box<AfterUnlock>>,
    no_user_code: NoUserCode,
}

/// What has been decided under the lock, and is done after it.
#[derive(Default)]
struct AfterUnlock {
    answers: Vec<(Answer, Admission)>,
    abandoned: Vec<(Job, TaskError)>,
}

impl AfterUnlock {
    #[inline(never)]
    fn run(self, shared: &Shared) {
        for (answer, admission) in self.answers {
            answer.resolve(admission);
        }
        if !self.abandoned.is_empty() {
            in_place::abandon_all(shared, self.abandoned);
        }
    }
}

/// Where one more task could go (rule 5).
struct Room {
    /// An idle worker would start it at once, if it is ready.
    has_idle_worker: bool,
    /// How many of the queue's slots are taken, and how many are free.
    queued: usize,
    free: usize,
    /// One more worker would free a slot.
    lacks_workers: bool,
}

impl Room {
    /// Whether a named group that has so many tasks queued may queue one more, or with zero any task.
    fn has_slot_for(&self, queued: usize) -> bool {
        // Some of them may be promised to idle workers, and so take no slot.
        queued.min(self.queued) < self.free
    }
}

impl<'a> Locked<'a> {
    #[inline]
    fn new(shared: &'a Shared, mut guard: MutexGuard<'a, Guarded>) -> Self {
        guard.backlog.keep_time(|| shared.futures.woken() > 0);
        Self {
            shared,
            guard,
            after_unlock: None,
            no_user_code: NoUserCode::begin(),
        }
    }

    /// Settles the pool, releases the lock, and then does what was decided under it.
    fn unlock(mut self) {
        let someone_must_leave = self.settle();
        let wakeups = sleep::choose_wakeups(&mut self, someone_must_leave);
        let appointment = self.earlier_appointment();
        if cfg!(debug_assertions) {
            self.assert_rules();
        }
        let shared = self.shared;
        drop(self.guard);
        self.no_user_code.end();

        wakeups.deliver();
        if let Some(time) = appointment {
            shared.timer.request(Weak::clone(&shared.this) as _, time);
        }
        // User code comes last, since it may wait for what the other steps bring about.
        if let Some(after_unlock) = self.after_unlock {
            after_unlock.run(shared);
        }
    }

    fn after_unlock(&mut self) -> &mut AfterUnlock {
        self.after_unlock.get_or_insert_default()
    }

    /// Lets waiting submitters in and sets the ring's switches. True if a worker has to leave.
    fn settle(&mut self) -> bool {
        if self.backlog.in_line() > 0 {
            // Workers are diverted first, so that no room appears unseen after this look.
            self.backlog.divert(true);
            self.admit_waiters();
        }
        let keeps_last_worker = self.keeps_last_worker();
        if std::mem::replace(&mut self.threads.last_is_kept, keeps_last_worker)
            && !keeps_last_worker
        {
            self.sleepers.recheck_keep_alive();
        }

        let (workers, settings) = (self.workers(), &self.settings);
        let capacity = settings.queue_capacity.limit();
        let may_grow_eagerly = settings.growth != Growth::QueueFirst && workers < self.limit();
        let needs_threads = self.threads.live == 0 || workers < settings.core_size;
        let stopping = self.state() != State::Running;
        let all_come_here =
            stopping || capacity == 0 || may_grow_eagerly || self.backlog.in_line() > 0;
        let someone_must_leave =
            (self.is_winding_down() && !keeps_last_worker) || self.surplus() > 0;

        (self.shared.futures).publish_may_grow(self.may_grow_for_backlog());
        let someone_must_come = someone_must_leave || self.states.are_due_to_drop();
        if all_come_here || needs_threads {
            self.backlog.shut_gate();
        } else {
            // Workers are diverted before the inbox opens.
            self.backlog.divert(someone_must_come);
            self.backlog.reopen(capacity, !someone_must_come);
        }
        // Closing the inbox may have brought tasks in.
        self.backlog.divert(all_come_here || someone_must_come);
        someone_must_leave
    }

    /// The rules that can be seen from a settled pool. Rules 1 and 7 are asserted where they apply.
    fn assert_rules(&self) {
        let (idle, counters) = (self.shared.idle.snapshot(), &self.counters);
        let rejected = counters.refused + counters.caller_ran + counters.discarded;
        let submitted = counters.submitted_under_lock + self.backlog.pushed_freely();
        assert!(
            rejected + counters.cancelled + counters.expired <= submitted,
            "rule 2"
        );
        assert!(
            self.workers() > 0 || self.backlog.len() + self.backlog.in_line() == 0,
            "rule 3"
        );
        assert_eq!(
            idle.of(sleep::Role::Sleeping),
            self.sleepers.len(),
            "rule 4"
        );
        assert!(idle.total() <= self.threads.live, "rule 5");
        let must_hear = self.state() != State::Running || self.surplus() > 0;
        assert!(!must_hear || self.shared.ring.is_diverted(), "rule 6");
    }

    fn state(&self) -> State {
        self.shared.control.state()
    }

    fn workers(&self) -> usize {
        self.shared.control.workers()
    }

    /// Workers above the limit.
    fn surplus(&self) -> usize {
        self.threads.live.saturating_sub(self.limit())
    }

    /// Whether a worker that finds no task leaves because of a shutdown (rule 10).
    fn is_winding_down(&self) -> bool {
        self.state() != State::Running && !self.shared.futures.are_under_way()
    }

    /// Rules 3 and 10: the last worker stays for tasks that are held or in line, and for futures.
    fn keeps_last_worker(&self) -> bool {
        let held = self.backlog.held() + self.threads.started_for_held;
        self.threads.live == 1
            && (held + self.backlog.in_line() > 0 || self.shared.futures.are_under_way())
    }

    /// The tasks and woken futures that a worker could take now.
    fn ready(&self) -> usize {
        self.backlog.ready() + self.shared.futures.woken()
    }

    /// The work that is ready, and the idle workers that will take it (rule 5).
    fn ready_and_idle(&self) -> (usize, usize) {
        (self.ready(), self.idle())
    }

    fn idle(&self) -> usize {
        let idle = self.shared.idle.snapshot().total();
        idle.saturating_sub(self.surplus())
    }

    /// The room that it finds stays there, as this shuts the gate.
    fn room(&mut self) -> Room {
        self.backlog.shut_gate_and_index();
        // A woken future takes an idle worker, but no slot.
        let tasks = self.backlog.ready();
        let (ready, idle) = (tasks + self.shared.futures.woken(), self.idle());
        let unpromised = tasks.min(ready.saturating_sub(idle));
        let queued = self.backlog.held() + unpromised;
        Room {
            has_idle_worker: ready < idle,
            queued,
            free: match self.threads.live {
                // Rule 3: queued work has a worker.
                0 => 0,
                _ => self.settings.queue_capacity.limit().saturating_sub(queued),
            },
            lacks_workers: unpromised > 0,
        }
    }

    /// How many tasks this one's named group has in the queue.
    fn queued_in_group(&self, options: &TaskOptions) -> usize {
        (options.group.as_ref()).map_or(0, |it| self.backlog.groups().counts(it.key).queued)
    }

    /// Drops a task once the lock is released (rule 1). The caller counts it.
    fn abandon_later(&mut self, job: Job, why: TaskError) {
        if timer::is_this_thread() {
            self.maintain(move |shared| in_place::abandon(shared, job, why));
        } else {
            self.after_unlock().abandoned.push((job, why));
        }
    }
}

impl Deref for Locked<'_> {
    type Target = Guarded;

    fn deref(&self) -> &Guarded {
        &self.guard
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Guarded {
        &mut self.guard
    }
}
