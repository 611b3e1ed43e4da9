//! The state that a pool's owners, workers and handles share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::admit::Waiter;
use super::control::Control;
use super::hooks::Hooks;
use super::idle::{IdleCount, Sleeper};
use super::spawn::Launch;
use super::turn::Updaters;
use super::update::Provenance;
use crate::queue::{Backlog, Ring};
use crate::settings::Settings;
use crate::stats::{Roster, Stamper};
use crate::sync::{Condvar, Mutex, Padded};

pub(super) struct Shared {
    pub(super) name: String,
    pub(super) ring: Arc<Ring>,
    pub(super) control: Control,
    pub(super) idle: Padded<IdleCount>,
    pub(super) stamper: Padded<Stamper>,
    /// The pool's lock. Take it with [`Shared::lock`] to change anything that settling reads.
    pub(super) guarded: Padded<Mutex<Guarded>>,
    /// Signalled when the first thread starts or fails to, and when the state changes.
    pub(super) changed: Condvar,
    pub(super) roster: Roster,
    pub(super) updaters: Updaters,
    pub(super) provenance: Mutex<Provenance>,
    /// Clones of the `Pool`.
    pub(super) owners: Padded<AtomicUsize>,
}

pub(super) struct Guarded {
    pub(super) settings: Settings,
    pub(super) hooks: Arc<Hooks>,
    pub(super) backlog: Backlog,
    /// Submitters that wait for room, oldest first.
    pub(super) waiters: VecDeque<Waiter>,
    /// The newest is at the back and is called first, so that the oldest reach their keep-alive.
    pub(super) sleepers: VecDeque<Arc<Sleeper>>,
    /// Workers whose thread has yet to report in, by number.
    pub(super) launches: BTreeMap<u64, Launch>,
    pub(super) threads: Threads,
    pub(super) ledger: Ledger,
}

#[derive(Default)]
pub(super) struct Threads {
    /// The number of the latest worker.
    pub(super) numbered: u64,
    /// Workers whose thread is known to have been started, and that have not left.
    pub(super) live: usize,
    pub(super) peak: usize,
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
    pub(super) thread_failures: u64,
}

impl Shared {
    pub(super) fn new(
        name: String,
        provenance: Provenance,
        settings: Settings,
        hooks: Hooks,
    ) -> Self {
        let ring = Arc::<Ring>::default();
        let guarded = Guarded {
            settings,
            hooks: Arc::new(hooks),
            backlog: Backlog::new(Arc::clone(&ring)),
            waiters: VecDeque::new(),
            sleepers: VecDeque::new(),
            launches: BTreeMap::new(),
            threads: Threads::default(),
            ledger: Ledger::default(),
        };
        Self {
            name,
            ring,
            control: Control::default(),
            idle: Padded::default(),
            stamper: Padded::default(),
            guarded: Padded(Mutex::new(guarded)),
            changed: Condvar::default(),
            roster: Roster::default(),
            updaters: Updaters::default(),
            provenance: Mutex::new(provenance),
            owners: Padded(AtomicUsize::new(1)),
        }
    }
}
