//! Ends whatever a source waits for, once its registry is gone.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[derive(Clone, Default)]
pub(crate) struct Interrupt(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    is_raised: bool,
    hang_ups: Vec<Box<dyn FnOnce() + Send>>,
}

impl Interrupt {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a way to break a connection. It must not block.
    #[allow(dead_code, reason = "only the centres over HTTP need it")]
    pub(super) fn on_raise(&self, hang_up: impl FnOnce() + Send + 'static) {
        self.state().hang_ups.push(Box::new(hang_up));
    }

    pub(super) fn raise(&self) {
        let mut state = self.state();
        state.is_raised = true;
        let hang_ups = std::mem::take(&mut state.hang_ups);
        drop(state);
        self.0.1.notify_all();
        hang_ups.into_iter().for_each(|hang_up| hang_up());
    }

    pub(super) fn is_raised(&self) -> bool {
        self.state().is_raised
    }

    /// Returns early if it is raised.
    pub(super) fn sleep(&self, time: Duration) {
        drop((self.0.1).wait_timeout_while(self.state(), time, |it| !it.is_raised));
    }
}
