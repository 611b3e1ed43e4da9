//! The async runtime that a task's submitter was in, which only the feature `tokio` knows of.

#[cfg(feature = "tokio")]
pub(crate) struct Runtime(tokio::runtime::Handle);

#[cfg(feature = "tokio")]
impl Runtime {
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        tokio::runtime::Handle::try_current().ok().map(Self)
    }

    /// It panics if `task` keeps a guard of its own from `Handle::enter`, so catch panics outside it.
    #[inline]
    pub(crate) fn enter<T>(&self, task: impl FnOnce() -> T) -> T {
        let _entered = self.0.enter();
        task()
    }
}

#[cfg(not(feature = "tokio"))]
pub(crate) enum Runtime {}

#[cfg(not(feature = "tokio"))]
impl Runtime {
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn enter<T>(&self, _: impl FnOnce() -> T) -> T {
        match *self {}
    }
}
