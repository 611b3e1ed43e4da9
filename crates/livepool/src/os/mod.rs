//! What the operating system knows and decides about a thread. Only Linux is asked.

#[cfg_attr(
    all(target_os = "linux", not(any(livepool_loom, livepool_portable))),
    path = "linux.rs"
)]
#[cfg_attr(
    any(not(target_os = "linux"), livepool_loom, livepool_portable),
    path = "portable.rs"
)]
mod system;

#[cfg(feature = "admin")]
pub(crate) use system::main_nice;
pub(crate) use system::{Scheduling, Thread, foresee_nice, nice, show_name, stack_limit};
#[cfg(not(livepool_loom))]
pub(crate) use system::{count_cpus, may_lower_nice};
