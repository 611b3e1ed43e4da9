//! The state that a pool's owners, workers and handles share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock, Weak};

use super::annotated::Capture;
use super::auto::{Sizer, Sizing};
use super::control::Control;
use super::deadlines::{Agenda, Timeouts};
use super::deadlock::Waiters;
use super::hooks::Hooks;
use super::idle::{IdleCount, Sleeper};
use super::maintenance::Maintenance;
use super::spawn::Launch;
use crate::member::State;
use crate::os::Scheduling;
use crate::queue::{Backlog, Ring};
use crate::settings::Settings;
use crate::stats::{Roster, Stamper};
use crate::sync::{Condvar, Mutex, Padded};
use crate::task::Promise;
use crate::timer::Timer;

pub(crate) struct Shared {
    pub(super) this: Weak<Shared>,
    pub(super) name: String,
    /// That of the thread that built the pool, which the pool's own threads take.
    pub(super) scheduling: Scheduling,
    pub(crate) timer: Timer,
    /// The one hook that submitters call, and so need without the lock.
    pub(super) capture: OnceLock<Capture>,
    /// A copy of whether `growth` is `Auto`, for submitters. Nothing is ordered by it.
    pub(super) sizes_itself: std::sync::atomic::AtomicBool,
    /// Whether a submitter may be waiting on `changed` for the queue to drain (`throttle.rs`).
    pub(super) has_nappers: std::sync::atomic::AtomicBool,
    pub(super) ring: Arc<Ring>,
    pub(super) control: Control,
    pub(super) idle: Padded<IdleCount>,
    pub(super) stamper: Padded<Stamper>,
    pub(super) timeouts: Padded<Timeouts>,
    /// The pool's lock. Take it with [`Shared::lock`] to change anything that settling reads.
    pub(super) guarded: Padded<Mutex<Guarded>>,
    /// Signalled when the first thread starts or fails to, when the state changes, for nappers,
    /// and when maintenance is queued.
    pub(super) changed: Condvar,
    pub(super) roster: Roster,
    pub(super) sizer: Mutex<Option<Box<Sizer>>>,
}

pub(super) struct Guarded {
    pub(super) settings: Settings,
    pub(super) hooks: Arc<Hooks>,
    pub(super) backlog: Backlog,
    pub(super) waiters: Waiters,
    pub(super) maintenance: Maintenance,
    pub(super) agenda: Agenda,
    /// Futures that wait for `Terminated`.
    pub(super) awaiting_termination: Vec<Promise<()>>,
    /// The newest is at the back and is called first, so that the oldest reach their keep-alive.
    pub(super) sleepers: VecDeque<Arc<Sleeper>>,
    /// Workers whose thread has yet to report in, by number.
    pub(super) launches: BTreeMap<u64, Launch>,
    pub(super) threads: Threads,
    pub(super) sizing: Sizing,
    pub(super) ledger: Ledger,
}

#[derive(Default)]
pub(super) struct Threads {
    /// The number of the latest worker.
    pub(super) numbered: u64,
    /// Workers whose thread is known to have been started, and that have not left.
    pub(super) live: usize,
    pub(super) peak: usize,
    /// Submitters that are starting a worker for a held task, which they have yet to queue.
    pub(super) started_for_held: usize,
    /// When the pool last settled, its only worker had to stay.
    pub(super) last_is_kept: bool,
    /// Former workers that are in their stop hook.
    pub(super) leaving: usize,
    /// Threads that the pool waits for between `Tidying` and `Terminated`.
    pub(super) present: usize,
    /// Workers that the spawner has dropped since one last ran.
    pub(super) lost_in_a_row: u32,
}

/// The counts that no worker keeps.
#[derive(Clone, Copy, Default)]
pub(super) struct Ledger {
    pub(super) submitted_under_lock: u64,
    pub(super) refused: u64,
    pub(super) caller_ran: u64,
    pub(super) panicked_on_callers: u64,
    pub(super) discarded: u64,
    pub(super) cancelled: u64,
    pub(super) expired: u64,
    pub(super) thread_failures: u64,
}

impl Shared {
    pub(super) fn new(name: String, settings: Settings, mut hooks: Hooks) -> Arc<Self> {
        let ring = Arc::<Ring>::default();
        let capture = hooks
            .capture
            .take()
            .map_or_else(OnceLock::new, OnceLock::from);
        let guarded = Guarded {
            settings: settings.clone(),
            hooks: Arc::new(hooks),
            backlog: Backlog::new(Arc::clone(&ring)),
            waiters: Waiters::default(),
            maintenance: Maintenance::default(),
            agenda: Agenda::default(),
            awaiting_termination: Vec::new(),
            sleepers: VecDeque::new(),
            launches: BTreeMap::new(),
            threads: Threads::default(),
            sizing: Sizing::starting(0),
            ledger: Ledger::default(),
        };
        let scheduling = Scheduling::of_this_thread();
        let shared = Arc::new_cyclic(|this| Self {
            scheduling,
            timer: Timer::for_new_pool(scheduling.nice),
            this: Weak::clone(this),
            name,
            capture,
            ring,
            control: Control::default(),
            idle: Padded::default(),
            stamper: Padded::default(),
            timeouts: Padded::default(),
            sizes_itself: false.into(),
            has_nappers: false.into(),
            guarded: Padded(Mutex::new(guarded)),
            changed: Condvar::default(),
            roster: Roster::default(),
            sizer: Mutex::default(),
        });
        shared.publish_timeouts(&settings);
        shared.publish_growth(settings.growth);
        shared
    }

    pub(crate) fn state(&self) -> State {
        self.control.state()
    }
}
