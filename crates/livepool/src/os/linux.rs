//! On Linux, the nice value and the CPU affinity belong to a thread, and a new thread inherits them
//! from the one that starts it.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::num::NonZero;
use std::thread;

use rustix::process::{Pid, Resource, getpid, getpriority_process, getrlimit, setpriority_process};
use rustix::thread::{
    CapabilitySet, CpuSet, capabilities, gettid, sched_getaffinity, sched_setaffinity,
};

const HIGHEST_NICE: i32 = 19;
/// The kernel keeps this many bytes of a thread's name.
const LONGEST_NAME: usize = 15;
/// The usual limit, which stands in when the main thread's stack has none.
const MAIN_STACK_SIZE: u64 = 8 << 20;

/// How the kernel schedules a thread.
#[derive(Clone, Copy)]
pub(crate) struct Scheduling {
    pub(crate) nice: i32,
    /// `None` if the kernel would not say.
    affinity: Option<CpuSet>,
}

impl Scheduling {
    pub(crate) fn of_this_thread() -> Self {
        let (nice, affinity) = (nice(), sched_getaffinity(None).ok());
        Self { nice, affinity }
    }

    pub(crate) fn on_all_cpus(nice: i32) -> Self {
        let affinity = process_affinity();
        Self { nice, affinity }
    }

    /// Gives the calling thread these values, as far as the kernel allows.
    ///
    /// It sets only what differs, because a sandbox may kill a process that makes either call.
    pub(crate) fn apply(&self) {
        let current = Self::of_this_thread();
        if current.nice != self.nice {
            let _ = setpriority_process(None, self.nice);
        }
        if let Some(affinity) = self.affinity.filter(|&it| Some(it) != current.affinity) {
            let _ = sched_setaffinity(None, &affinity);
        }
    }
}

/// A thread, by an id that another may get once it has ended.
pub(crate) struct Thread {
    id: Pid,
    process: Pid,
}

impl Thread {
    pub(crate) fn current() -> Option<Self> {
        let (id, process) = (gettid(), getpid());
        Some(Self { id, process })
    }

    /// The caller must know that the thread has not ended.
    pub(crate) fn set_nice(&self, nice: i32) -> io::Result<()> {
        // In a forked child, the id is still that of the parent's thread.
        if self.process == getpid() {
            setpriority_process(Some(self.id), nice)?;
        }
        Ok(())
    }
}

/// What would come of taking a thread from one nice value to another.
pub(crate) fn foresee_nice(from: i32, to: i32) -> io::Result<()> {
    match to >= from || may_lower_nice(to) {
        true => Ok(()),
        false => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

/// The calling thread's nice value.
pub(crate) fn nice() -> i32 {
    getpriority_process(None).unwrap_or(0)
}

/// The main thread's nice value.
#[cfg(feature = "admin")]
pub(crate) fn main_nice() -> i32 {
    getpriority_process(Some(getpid())).unwrap_or(0)
}

/// Whether any thread of this process could bring its nice value down to `nice`.
pub(crate) fn may_lower_nice(nice: i32) -> bool {
    let needed = u64::from((HIGHEST_NICE + 1).abs_diff(nice));
    let is_within_limit = (getrlimit(Resource::Nice).current).is_none_or(|limit| limit >= needed);
    let is_capable =
        || capabilities(None).is_ok_and(|it| it.effective.contains(CapabilitySet::SYS_NICE));
    // The capability counts only in the first user namespace, which maps every user to itself.
    let is_first_namespace = || {
        let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        map.split_whitespace().eq(["0", "0", "4294967295"])
    };
    nice == HIGHEST_NICE || is_within_limit || (is_capable() && is_first_namespace())
}

/// The CPUs of the main thread, which are those that `taskset` and a container give the process,
/// and those of the calling thread, in case the main thread has pinned itself.
fn process_affinity() -> Option<CpuSet> {
    let mut affinity = sched_getaffinity(None).ok()?;
    let main = sched_getaffinity(Some(getpid())).unwrap_or(affinity);
    for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| main.is_set(cpu)) {
        affinity.set(cpu);
    }
    Some(affinity)
}

/// The CPUs that the process may use, its quota included, even if the calling thread is pinned.
pub(crate) fn count_cpus() -> usize {
    let count = || thread::available_parallelism().map_or(1, NonZero::get);
    let process = Scheduling::on_all_cpus(nice());
    if process.affinity == Scheduling::of_this_thread().affinity {
        return count();
    }
    // The standard library knows the quota, but counts only the calling thread's CPUs.
    let unpinned = thread::Builder::new().spawn(move || {
        process.apply();
        count()
    });
    (unpinned.ok().and_then(|it| it.join().ok())).unwrap_or_else(count)
}

/// Has `top` and debuggers show the calling thread's number, which a long `name` would lose.
pub(crate) fn show_name(name: &str) {
    if name.len() > LONGEST_NAME
        && let Ok(name) = CString::new(shortened(name))
    {
        let _ = rustix::thread::set_name(&name);
    }
}

/// Cuts the middle out of a name, so that it still ends with its number.
fn shortened(name: &str) -> String {
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    let stem = stem.strip_suffix(['-', '_', '#', ' ']).unwrap_or(stem);
    let number = &name[stem.len().max(name.len() - LONGEST_NAME)..];
    let fits = |&end: &usize| stem.is_char_boundary(end);
    let end = (0..=LONGEST_NAME - number.len()).rfind(fits).unwrap_or(0);
    [&stem[..end], number].concat()
}

/// The lowest address of the stack that `position` is in, if the process's memory map shows it.
pub(crate) fn stack_limit(position: usize) -> Option<usize> {
    let mut guard_ends_at = None;
    for line in BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n') {
        let line = line.ok()?;
        let line = String::from_utf8_lossy(&line);
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
        let (start, end) = (start?, end?);
        if !(start..end).contains(&position) {
            guard_ends_at = rest.starts_with("---").then_some(end);
        } else if rest.ends_with("[stack]") {
            // The main thread's stack is mapped only as it grows.
            let size = getrlimit(Resource::Stack).current;
            return end.checked_sub(size.unwrap_or(MAIN_STACK_SIZE).try_into().ok()?);
        } else {
            // Without a guard page below it, the mapping may hold more than this stack.
            return guard_ends_at.filter(|&it| it == start);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::shortened;

    #[test]
    fn a_long_name_keeps_its_number_and_whole_characters() {
        for (name, shown) in [
            ("payment-gateway-calls-127", "payment-gat-127"),
            ("a-name-that-has-no-number", "a-name-that-has"),
            ("订单查询线程池-12", "订单查询-12"),
            ("订单查询线程池-123", "订单查-123"),
            ("n-12345678901234567890", "678901234567890"),
        ] {
            assert_eq!(shortened(name), shown);
        }
    }
}
