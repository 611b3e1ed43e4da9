//! Telling the program of each change. Each subscription has a queue and a thread of its own, so
//! that nothing waits for its callback.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::{fmt, thread};

use super::{ChangeRecord, Registry};
use crate::task::contain;

/// A callback's subscription to changes, from [`Registry::on_change`].
///
/// Dropping it ends the calls, those for earlier changes included. That does not wait for a call
/// that is under way.
///
/// ```
/// # let registry = livepool::Registry::new();
/// let subscription = registry.on_change(|record| println!("{record}"));
/// drop(subscription);
/// ```
///
/// Needs the feature `config`.
#[must_use = "dropping it ends the subscription"]
pub struct Subscription {
    /// The history has only a weak reference, so dropping this closes the queue.
    _queue: Arc<mpsc::Sender<ChangeRecord>>,
    has_ended: Arc<AtomicBool>,
}

impl Registry {
    /// Calls `callback` with each later change that enters the [`history`](Self::history), from
    /// any origin and in order, until the subscription is dropped.
    ///
    /// ```
    /// let registry = livepool::Registry::new();
    /// let subscription = registry.on_change(|record| println!("{record}"));
    /// ```
    ///
    /// The callback has a thread of its own and runs under no lock, so it may block, change pools
    /// or drop its subscription. Changes queue up for it and never wait for it. After a panic it
    /// gets the next one. If no thread can be started, [`warnings`](Self::warnings) says so.
    pub fn on_change(
        &self,
        mut callback: impl FnMut(&ChangeRecord) + Send + 'static,
    ) -> Subscription {
        let (queue, records) = mpsc::channel();
        let (queue, has_ended) = (Arc::new(queue), Arc::new(AtomicBool::new(false)));
        self.monitor().history.subscribe(&queue);
        let subscription = Subscription {
            _queue: queue,
            has_ended: Arc::clone(&has_ended),
        };
        let deliver = move || {
            for record in records.iter().take_while(|_| !has_ended.load(SeqCst)) {
                contain(|| callback(&record));
            }
            contain(|| drop(callback));
        };
        let thread = thread::Builder::new().name("livepool-change".into());
        if let Err(error) = thread.spawn(deliver) {
            self.warn(format!(
                "a callback of on_change will never be called: cannot start its thread: {error}"
            ));
        }
        subscription
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.has_ended.store(true, SeqCst);
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}
