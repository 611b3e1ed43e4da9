//! What Linux says this process uses.

use std::fs;
use std::time::Duration;

fn status_field(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("this workload needs Linux");
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    value
        .and_then(|value| value.parse().ok())
        .expect("a field of /proc/self/status")
}

pub fn resident_bytes() -> f64 {
    (status_field("RssAnon:") * 1024) as f64
}

pub fn threads() -> u64 {
    status_field("Threads:")
}

/// The CPU time of the living threads, with or without the main one.
pub fn cpu_time(with_main_thread: bool) -> Duration {
    let main_thread = std::process::id().to_string();
    let threads = fs::read_dir("/proc/self/task").expect("this workload needs Linux");
    let nanos = threads.flatten().filter_map(|thread| {
        let schedstat = fs::read_to_string(thread.path().join("schedstat")).expect("schedstat");
        let on_cpu: u64 = schedstat.split(' ').next()?.parse().expect("nanoseconds");
        (with_main_thread || thread.file_name() != *main_thread).then_some(on_cpu)
    });
    Duration::from_nanos(nanos.sum())
}
