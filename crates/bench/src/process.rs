//! What Linux says this process uses.

use std::fs;
use std::path::Path;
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

#[allow(dead_code, reason = "only one benchmark reads it")]
pub fn peak_resident_bytes() -> u64 {
    status_field("VmHWM:") * 1024
}

pub fn threads() -> u64 {
    status_field("Threads:")
}

/// The CPU time of the living threads, with or without the main one.
pub fn cpu_time(with_main_thread: bool) -> Duration {
    let main_thread = std::process::id().to_string();
    cpu_time_of(|thread| with_main_thread || !thread.ends_with(&main_thread))
}

/// That of the living threads whose folder under `/proc` is wanted.
pub fn cpu_time_of(is_wanted: impl Fn(&Path) -> bool) -> Duration {
    let threads = fs::read_dir("/proc/self/task").expect("this workload needs Linux");
    let threads = threads.flatten().map(|thread| thread.path());
    let nanos = threads.filter(|it| is_wanted(it)).filter_map(|thread| {
        let schedstat = fs::read_to_string(thread.join("schedstat")).expect("schedstat");
        schedstat.split(' ').next()?.parse::<u64>().ok()
    });
    Duration::from_nanos(nanos.sum())
}
