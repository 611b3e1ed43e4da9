//! The latest changes to a registry's pools.

use std::collections::VecDeque;
use std::fmt;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use crate::config::Quoted;
use crate::settings::Change;
use crate::sync::Mutex;

/// How many changes are kept of each of operators, documents and code. One edit of `[defaults]` changes
/// every pool, and code may make changes all the time, so neither may push out what an operator did.
const KEPT: usize = 1024;

/// One change to one pool. It displays as `"query": max_size 8 -> 16 (from livepool.toml)`.
///
/// Needs the feature `config`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeRecord {
    /// Counts the registry's changes from 1, so that a reader can tell which are new to it.
    pub number: u64,
    /// When it was applied.
    pub time: SystemTime,
    /// Where it came from.
    pub origin: Origin,
    /// The pool's name.
    pub pool: String,
    /// The old and new values.
    pub change: Change,
    /// The number of the change that this one undid.
    #[cfg_attr(not(feature = "admin"), allow(dead_code))]
    pub(crate) undoes: Option<u64>,
    pub(crate) is_undone: bool,
    /// The change cannot be undone, since its pool has left the registry or a later one is no longer kept.
    is_sealed: bool,
}

impl fmt::Display for ChangeRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = Quoted(&self.pool);
        write!(f, "{pool}: {} (from {})", self.change, self.origin)
    }
}

/// Where a change came from.
///
/// Needs the feature `config`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A call of [`Pool::update`](crate::Pool::update).
    Code,
    /// A new version of the document at this location.
    Document(String),
    /// A request to the admin API from this address or, if it is mounted in the program's own
    /// server, from the actor of this name.
    Admin(String),
    /// The end of a temporary override.
    Expiry,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code => f.pad("code"),
            Self::Document(location) => f.pad(location),
            Self::Admin(client) => f.pad(&format!("the admin API, {client}")),
            Self::Expiry => f.pad("an override's expiry"),
        }
    }
}

#[derive(Default)]
struct Records {
    by_origin: [VecDeque<ChangeRecord>; 3],
    last_number: u64,
}

impl Records {
    fn push(&mut self, record: ChangeRecord) {
        self.last_number = record.number;
        let alike = &mut self.by_origin[match record.origin {
            Origin::Admin(_) | Origin::Expiry => 0,
            Origin::Document(_) => 1,
            Origin::Code => 2,
        }];
        // The oldest goes first, or the queue would double its room for one record too many.
        let dropped = (alike.len() == KEPT).then(|| alike.pop_front()).flatten();
        alike.push_back(record);
        if let Some(dropped) = dropped.filter(|it| !it.is_undone) {
            self.seal_before(&dropped);
        }
    }

    /// To undo an earlier change of the same setting would take back this one too, unseen.
    fn seal_before(&mut self, dropped: &ChangeRecord) {
        let keys = Vec::from_iter(dropped.change.settings().iter().map(|it| it.key));
        for records in &mut self.by_origin {
            let earlier = records
                .iter_mut()
                .take_while(|it| it.number < dropped.number);
            for record in earlier.filter(|it| it.pool == dropped.pool) {
                record.is_sealed |=
                    (record.change.settings().iter()).any(|it| keys.contains(&it.key));
            }
        }
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut ChangeRecord> {
        self.by_origin.iter_mut().flatten()
    }
}

#[derive(Default)]
pub(crate) struct History {
    records: Mutex<Records>,
    /// The subscriptions' queues. They are fed while `records` is locked, which keeps them in order.
    queues: Mutex<Vec<Weak<Sender<ChangeRecord>>>>,
}

impl History {
    /// Sends each later record to the queue, for as long as that exists.
    pub(super) fn subscribe(&self, queue: &Arc<Sender<ChangeRecord>>) {
        let mut queues = self.queues.lock();
        queues.retain(|it| it.strong_count() > 0);
        queues.push(Arc::downgrade(queue));
    }

    pub(super) fn add(&self, origin: Origin, pool: &str, change: &Change) {
        self.add_undoing(origin, pool, change, None);
    }

    pub(super) fn add_undoing(
        &self,
        origin: Origin,
        pool: &str,
        change: &Change,
        undoes: Option<u64>,
    ) {
        undoes
            .into_iter()
            .for_each(|number| self.mark_undone(number));
        let mut records = self.records.lock();
        let record = ChangeRecord {
            number: records.last_number + 1,
            time: SystemTime::now(),
            origin,
            pool: pool.to_owned(),
            change: change.clone(),
            undoes,
            is_undone: false,
            is_sealed: false,
        };
        for queue in self.queues.lock().iter().filter_map(Weak::upgrade) {
            let _ = queue.send(record.clone());
        }
        records.push(record);
    }

    pub(super) fn mark_undone(&self, number: u64) {
        if let Some(record) = self
            .records
            .lock()
            .iter_mut()
            .find(|it| it.number == number)
        {
            record.is_undone = true;
        }
    }

    /// The pool's latest change that is no undo or expiry, and has not been undone.
    #[cfg(feature = "admin")]
    pub(crate) fn undoable(&self, pool: &str) -> Option<ChangeRecord> {
        let is_undoable = |it: &&ChangeRecord| {
            it.pool == pool
                && it.undoes.is_none()
                && !it.is_undone
                && !it.is_sealed
                && it.origin != Origin::Expiry
        };
        let records = self.records.lock();
        let latest = (records.by_origin.iter()).filter_map(|it| it.iter().rfind(is_undoable));
        latest.max_by_key(|it| it.number).cloned()
    }

    /// How many records are no longer kept.
    #[cfg(feature = "admin")]
    pub(crate) fn dropped(&self) -> u64 {
        let records = self.records.lock();
        records.last_number - records.by_origin.iter().map(VecDeque::len).sum::<usize>() as u64
    }

    /// Keeps the changes of a pool that has left from being undone on another that takes its name.
    pub(super) fn seal(&self, pool: &str) {
        for record in self.records.lock().iter_mut().filter(|it| it.pool == pool) {
            record.is_sealed = true;
        }
    }

    pub(super) fn last_number(&self) -> u64 {
        self.records.lock().last_number
    }

    /// The records after that number, oldest first.
    pub(crate) fn since(&self, number: u64) -> Vec<ChangeRecord> {
        self.select(number, |_| true)
    }

    pub(crate) fn select(
        &self,
        after: u64,
        is_wanted: impl Fn(&&ChangeRecord) -> bool,
    ) -> Vec<ChangeRecord> {
        let records = self.records.lock();
        let later = (records.by_origin.iter())
            .flat_map(|it| it.range(it.partition_point(|it| it.number <= after)..));
        let mut found = Vec::from_iter(later.filter(is_wanted).cloned());
        drop(records);
        found.sort_by_key(|it| it.number);
        found
    }
}
