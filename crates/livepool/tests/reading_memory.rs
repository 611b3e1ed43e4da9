//! No document takes much memory to read or to refuse. This is one test, since it measures the whole
//! process's allocations.

#![cfg(feature = "config")]

use livepool::{ConfigError, Document};
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

/// The reader's limit, which also has to cover the allocator's own overhead.
const LIMIT: usize = 80 << 20;
const POOLS: usize = 10_000;

fn each(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[track_caller]
fn within<T>(most: usize, name: &str, read: impl FnOnce() -> T) -> T {
    ALLOCATOR.reset_peak_usage();
    let (before, outcome) = (ALLOCATOR.current_usage(), read());
    let peak = ALLOCATOR.peak_usage() - before;
    assert!(peak <= most, "{name} took {} MiB", peak >> 20);
    outcome
}

fn count_pools(most: usize, name: &str, text: &str) -> Result<usize, ConfigError> {
    within(most, name, || Document::parse(name, text)).map(|it| it.pools().count())
}

#[test]
fn reading_stays_within_its_limit() {
    for (name, text) in hostile() {
        let error = count_pools(LIMIT, name, &text).expect_err(name);
        let names_limit = error.to_string().contains("limit of 80 MiB of memory");
        assert!(names_limit && error.line().is_some(), "{error}");
    }
    for (name, text) in large() {
        assert_eq!(count_pools(LIMIT, name, &text), Ok(POOLS));
    }
    for (name, start, filling, end) in [
        ("padded.toml", "[pools.a]", "\n#", ""),
        ("padded.json", r#"{"pools": {"#, "\n\n", r#""a": {}}}"#),
        ("padded.properties", "pools.a.max_size=9", "\n#---", ""),
    ] {
        let text = [start, &filling.repeat(100_000), end].concat();
        assert_eq!(count_pools(100 << 10, name, &text), Ok(1));
    }
    #[cfg(feature = "__console_server")]
    profiles_are_held_one_at_a_time();
}

/// Each has another way to make much of little.
#[rustfmt::skip]
fn hostile() -> Vec<(&'static str, String)> {
    let (deep, long) = (".a".repeat(60), "n".repeat(60_000));
    let pool = "dynamictp.executors: [{threadPoolName: a}]\n";
    let keys = each(100, |n| format!("k{n}{deep},"));
    let mail = "- {platform: email, receivers: a@b}\n".repeat(100);
    let items = "[{type: reject, count: 2}, {type: liveness, count: 2}, {type: capacity, count: 2}]";
    let names = each(250, |n| format!(" - threadPoolName: p{n}${{a}}\n"));
    vec![
        ("list.toml", format!("a = [{}]", "1,".repeat(2_000_000))),
        ("dotted.toml", each(30_000, |n| format!("k{n}{deep} = 1\n"))),
        ("nested.json", format!(r#"{{"a": [{}1]}}"#, format!("{}{},", "[".repeat(60), "]".repeat(60)).repeat(30_000))),
        ("dotted.properties", each(25_000, |n| format!("pools.k{n}{deep}=1\n"))),
        ("aliases.yml", format!("a: &a {{{keys}}}\nb: [{}]", "*a,".repeat(500))),
        ("profiles.yml", format!("{pool}spring.profiles.active: {}\n---\nspring.profiles: a", "a,".repeat(1 << 20))),
        ("mailer.yml", format!("{pool}spring.mail: {{host: h, username: a@{}}}\ndynamictp.platforms:\n{mail}", long.repeat(30))),
        ("names.yml", format!("a: {long}\ndynamictp:\n globalExecutorProps: {{notifyItems: {items}}}\n executors:\n{names}")),
    ]
}

/// Documents of a plausible kind, with as many pools as there may be.
fn large() -> [(&'static str, String); 2] {
    let settings = "core_size = 1\nmax_size = 8\nkeep_alive = '30s'\nallow_core_timeout = true\n\
        queue_capacity = 200\nrejection = 'abort'\ngrowth = 'eager'\nqueue_timeout = '1s'\n\
        run_timeout = '2s'\nstop_on_run_timeout = true\ntarget_run_time = '1s'\n\
        alerts = { busy = { above = '80%', for = '30s' }, mention = ['ann', 'bob'] }\n";
    let shared = "dynamictp:\n platforms: [{platform: ding, urlKey: k, platformId: ops}]\n \
        globalExecutorProps: {notifyItems: [{type: reject, platformIds: ops, receivers: ann}]}\n";
    let executors = each(POOLS, |n| format!(" - threadPoolName: p{n}\n"));
    let foreign = each(5000, |n| {
        format!("svc{n}:\n url: http://h{n}\n tags: [a, b]\n")
    });
    [
        (
            "native.toml",
            each(POOLS, |n| format!("[pools.p{n}]\n{settings}")),
        ),
        (
            "application.yml",
            format!("{shared} executors:\n{executors}{foreign}"),
        ),
    ]
}

#[cfg(feature = "__console_server")]
fn profiles_are_held_one_at_a_time() {
    let executors = each(300, |n| format!("- threadPoolName: p{n}\n"));
    let profiles = each(16, |n| format!("---\nspring.profiles: e{n}\n"));
    let (text, mut pools) = (format!("dynamictp.executors:\n{executors}{profiles}"), 0);
    let read = within(2 << 20, "a draft", || {
        livepool::for_console::Draft::read("a.yml", &text, |_, document| {
            pools += document.pools().count();
            Ok::<_, ConfigError>(())
        })
    });
    assert_eq!((read.err(), pools), (None, 17 * 300));
}
