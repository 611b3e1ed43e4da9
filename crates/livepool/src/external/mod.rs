//! Another library's pool, which livepool watches and may resize through the program's callbacks.

mod watcher;

use std::fmt;

pub(crate) use watcher::Watcher;

type Read = Box<dyn FnMut() -> Usage + Send>;
type Resize = Box<dyn FnMut(usize) + Send>;

/// Describes another library's pool, for [`Registry::attach`](crate::Registry::attach).
///
/// ```
/// use livepool::{External, Registry, Usage};
/// # #[derive(Clone)] struct Connections;
/// # impl Connections {
/// #     fn size(&self) -> usize { 8 }
/// #     fn in_use(&self) -> usize { 3 }
/// #     fn resize(&self, _: usize) {}
/// # }
/// # let (registry, db) = (Registry::new(), Connections);
/// let (watched, resized) = (db.clone(), db.clone());
/// let external = External::new(move || Usage::new(watched.size(), watched.in_use()));
/// registry.attach("db", external.on_resize(move |max| resized.resize(max)))?;
/// # Ok::<(), livepool::RegisterError>(())
/// ```
///
/// The callbacks run on threads of this pool alone, outside any runtime. If one panics, or takes
/// over a second, the registry has a [warning](crate::Registry::warnings), and nothing else waits.
///
/// Needs the feature `config`.
#[must_use]
pub struct External {
    read: Read,
    resize: Option<Resize>,
}

impl External {
    /// Watches a pool by calling `usage` ten times a second.
    pub fn new(usage: impl FnMut() -> Usage + Send + 'static) -> Self {
        let (read, resize) = (Box::new(usage), None);
        Self { read, resize }
    }

    /// Lets documents and operators set the pool's `max_size`, by calling `resize` with it. Once
    /// they no longer set one, it is called with the size that the pool had before.
    pub fn on_resize(mut self, resize: impl FnMut(usize) + Send + 'static) -> Self {
        self.resize = Some(Box::new(resize));
        self
    }

    /// Watches a tokio runtime, which cannot be resized. Its size is its workers, those that are not
    /// parked are in use, and the tasks in its global queue are waiting.
    ///
    /// tokio's stable metrics leave out each worker's own queue, and the blocking pool. A
    /// `current_thread` runtime that nothing drives is not parked either, so it shows as in use.
    ///
    /// Needs the feature `tokio`.
    #[cfg(feature = "tokio")]
    pub fn tokio(runtime: tokio::runtime::Handle) -> Self {
        let metrics = runtime.metrics();
        Self::new(move || {
            // The busy time would not do: a worker that is stuck in one task never publishes it.
            let is_awake =
                |worker: &usize| metrics.worker_park_unpark_count(*worker).is_multiple_of(2);
            let workers = metrics.num_workers();
            Usage::new(workers, (0..workers).filter(is_awake).count())
                .waiting(metrics.global_queue_depth())
        })
    }
}

impl fmt::Debug for External {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("External")
            .field("is_resizable", &self.resize.is_some())
            .finish_non_exhaustive()
    }
}

/// What an [`External`] pool says of itself at one moment.
///
/// ```
/// // Ten connections are all in use, and three callers wait for one.
/// let usage = livepool::Usage::new(10, 10).waiting(3);
/// ```
///
/// Needs the feature `config`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Usage {
    size: usize,
    in_use: usize,
    waiting: Option<usize>,
}

impl Usage {
    /// `size` is the most that the pool would give out now, and `in_use` is how many it has.
    pub fn new(size: usize, in_use: usize) -> Self {
        Self {
            size,
            in_use,
            waiting: None,
        }
    }

    /// How many callers wait for the pool. It shows as the pool's queue, which is otherwise unknown.
    pub fn waiting(mut self, callers: usize) -> Self {
        self.waiting = Some(callers);
        self
    }
}
