//! A task, from the closure that a user gives to the result that comes back.

pub(crate) mod current;
mod error;
mod future;
#[allow(
    unsafe_code,
    reason = "boxing every closure makes a flood four times slower"
)]
mod job;
mod name;
mod owned;
mod panics;
#[allow(
    unsafe_code,
    reason = "an `Arc` and a mutex make a round trip a tenth slower"
)]
mod promise;
mod runtime;
#[allow(unsafe_code, reason = "lends a borrowed flag to a thread-local")]
pub(crate) mod stop;
mod work;

pub use current::report_failure;
pub use error::{Panic, Reason, Rejected, TaskError};
pub(crate) use future::{AnyFuture, Promised};
pub(crate) use job::{Job, Site, SiteCell, Waited};
pub(crate) use name::{Name, ShortName, ShortText};
pub(crate) use owned::Fate;
pub use owned::{Overflow, Task};
#[cfg(feature = "config")]
pub(crate) use panics::attempt;
pub(crate) use panics::{Contained, NoUserCode, catch, contain, dispose, drop_elsewhere};
pub(crate) use promise::{Promise, Receiver, promise};
pub(crate) use runtime::Runtime;
pub(crate) use stop::TaskId;
pub(crate) use work::{Awaited, Body, Detached, Ending, Properties, Work, run_unawaited};
