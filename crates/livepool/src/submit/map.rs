//! A function over an iterator, in parallel and in order.

use std::collections::VecDeque;
use std::fmt;
use std::iter::Fuse;
use std::panic::Location;
use std::sync::Arc;

use crate::engine::WhenFull;
use crate::pool::{Handle, Pool};
use crate::task::{Contained, Site, TaskError};

const LARGEST_DEFAULT_WINDOW: usize = 1024;

impl Pool {
    /// Calls `function` on each item, on the pool, and yields the results in the order of the items.
    ///
    /// It is lazy: it starts at the first `next`, keeps only a [window](Map::window) of items under
    /// way, and cancels those when it is dropped. It waits for room, whatever the policy.
    ///
    /// It reads `items` on the calling thread, and only while the next result is not ready. If
    /// reading an item blocks, a result that becomes ready meanwhile waits for that read. For input
    /// that depends on earlier results, use a window of one.
    ///
    /// ```
    /// let pool = livepool::Pool::builder("squares").build()?;
    /// let squares: Result<Vec<_>, _> = pool.map(1_u64.., |n| n * n).take(4).collect();
    /// assert_eq!(squares?, [1, 4, 9, 16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// Each `next` blocks until its result is ready.
    #[track_caller]
    pub fn map<I, F, T>(&self, items: I, function: F) -> Map<I::IntoIter, F, T>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        Map {
            under_way: VecDeque::new(),
            pool: self.clone(),
            items: items.into_iter().fuse(),
            function: Arc::new(Contained::new(function)),
            window: None,
            site: Location::caller(),
        }
    }
}

/// The results of [`Pool::map`].
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// let squares = pool.map(1..=3, |it| it * it).window(2);
/// assert_eq!(squares.collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "it does nothing until it is iterated"]
pub struct Map<I, F, T> {
    under_way: VecDeque<Handle<T>>,
    pool: Pool,
    items: Fuse<I>,
    function: Arc<Contained<F>>,
    window: Option<usize>,
    site: Site,
}

impl<I, F, T> Map<I, F, T> {
    /// Sets how many items may be under way, at least one. By default that is twice the pool's
    /// maximum size at the time, up to 1,024.
    pub fn window(mut self, items: usize) -> Self {
        self.window = Some(items.max(1));
        self
    }
}

impl<I, F, T> Iterator for Map<I, F, T>
where
    I: Iterator<Item: Send + 'static>,
    F: Fn(I::Item) -> T + Send + Sync + 'static,
    T: Send + 'static,
{
    type Item = Result<T, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        let (pool, site) = (&self.pool, self.site);
        let by_default = || (2 * pool.settings().max_size).min(LARGEST_DEFAULT_WINDOW);
        let window = self.window.unwrap_or_else(by_default);
        // The caller must not block for room, since an earlier result may be ready meanwhile.
        let when_full = match pool.shared.is_inside() {
            true => WhenFull::WaitOrHelp,
            false => WhenFull::Line(None),
        };
        // The input may be slow, so it is not read while a result is ready. Nor is it read while
        // that would take places in line that other submitters need.
        while self.under_way.len() < window
            && !self.under_way.front().is_some_and(Handle::is_finished)
            && !self
                .under_way
                .back()
                .is_some_and(Handle::is_in_crowded_line)
            && let Some(item) = self.items.next()
        {
            let function = Arc::clone(&self.function);
            let offer = |work| pool.shared.offer(work, site, when_full);
            self.under_way
                .push_back(pool.run_with(move || function(item), offer));
        }
        self.under_way.pop_front().map(Handle::join)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let ((least, most), under_way) = (self.items.size_hint(), self.under_way.len());
        (
            least.saturating_add(under_way),
            most.and_then(|most| most.checked_add(under_way)),
        )
    }
}

impl<I, F, T> Drop for Map<I, F, T> {
    /// The last first, so that a task which stops when asked does not make way for them.
    fn drop(&mut self) {
        while self.under_way.pop_back().is_some() {}
    }
}

impl<I, F, T> fmt::Debug for Map<I, F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("pool", &self.pool.name())
            .field("under_way", &self.under_way.len())
            .finish_non_exhaustive()
    }
}
