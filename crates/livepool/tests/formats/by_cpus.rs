//! Sizes by CPUs.

use livepool::{Capacity, Settings};

use crate::{assert_refused, assert_warns, parse};

fn cpus() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

fn first(content: &str) -> Settings {
    let document = parse("a.toml", content);
    document.members().next().unwrap().1.clone()
}

#[test]
fn each_syntax_reads_them_and_convert_keeps_them() {
    #[rustfmt::skip]
    let cases = [
        ("a.toml", "[defaults]\ncore_size = 'cpus'\n[pools.a]\nmax_size = '2*CPUs+1'"),
        ("a.yml", "defaults: {core_size: cpus}\npools:\n  a:\n    max_size: 2 * cpus + 1"),
        ("a.json", r#"{"defaults": {"core_size": "CPUS"}, "pools": {"a": {"max_size": " 2 *cpus  + 1"}}}"#),
        ("a.properties", "defaults.core_size=cpus\npools.a.max_size=2 * cpus + 1"),
    ];
    for (name, content) in cases {
        let document = parse(name, content);
        let settings = document.pools().next().unwrap().1;
        let sizes = (settings.core_size, settings.max_size);
        assert_eq!(sizes, (cpus(), 2 * cpus() + 1), "{name}");
        let toml = "[defaults]\ncore_size = \"cpus\"\n\n[pools.a]\nmax_size = \"2 * cpus + 1\"\n";
        assert_eq!(document.to_toml(), toml);
    }
}

#[test]
fn every_size_and_capacity_takes_one() {
    let pool = first(
        "[pools.a]\nqueue_capacity = '100 * cpus'\nmax_waiting = '${UNSET_A:3} * cpus'\n\
         group_max_size = 'cpus / 4'",
    );
    assert_eq!(pool.queue_capacity, Capacity::Bounded(100 * cpus()));
    assert_eq!(pool.max_waiting, Capacity::Bounded(3 * cpus()));
    assert_eq!(pool.group_max_size, Some(cpus().div_ceil(4)));
    let limit = first("[limits.a]\nmin_size = 'cpus - 9999'\nmax_size = '64 MiB * cpus'");
    assert_eq!((limit.min_size, limit.max_size), (1, cpus() << 26));
}

#[test]
fn no_number_of_cpus_makes_a_document_invalid() {
    let more = cpus() + 1;
    for (core, max, expected) in [
        ("'cpus'", "1", (1, 1)),
        (&more.to_string(), "'cpus'", (more, more)),
        (
            "'cpus'",
            "'0.5 * cpus'",
            (cpus().div_ceil(2), cpus().div_ceil(2)),
        ),
        ("1", "'65535 * cpus'", (1, 65_535)),
    ] {
        let pool = first(&format!("[pools.a]\ncore_size = {core}\nmax_size = {max}"));
        assert_eq!((pool.core_size, pool.max_size), expected, "{core}, {max}");
    }
    let equal_here = format!(
        "[pools.a]\ncore_size = 'cpus'\nmax_size = {}\ngrowth = 'auto'",
        cpus().max(2)
    );
    assert_warns("a.toml", &equal_here, &[]);
}

#[test]
fn a_mistake_is_named() {
    for (value, part) in [
        ("2 cpus", "is not a size by CPUs, such as"),
        ("2 * cpu", "is not a size by CPUs"),
        ("1 2 * cpus", "is not a size by CPUs"),
        ("(cpus + 1", "is not a size by CPUs"),
        ("cpus +", "is not a size by CPUs"),
        ("-1 * cpus", "is not a size by CPUs"),
        ("0,5 * cpus", "is not a size by CPUs"),
        ("8 - cpus", "does not grow with the CPUs"),
        ("cpus * cpus", "multiplies the CPUs"),
        ("8 / cpus", "divides by the CPUs"),
        ("1.000 * cpus", "is ambiguous"),
        ("cpus / 0", "divides by zero"),
        ("65536 * cpus", "is over the limit of 65535 even on one CPU"),
        ("0.00000000000000000001 * cpus", "has a number that is too"),
    ] {
        let content = format!("[pools.a]\nmax_size = '{value}'");
        assert_refused(
            "a.toml",
            &content,
            &format!(":2: pools.a.max_size: \"{value}\" {part}"),
        );
    }
    let deep = format!("[pools.a]\nmax_size = '{}cpus'", "(".repeat(50_000));
    assert_refused("a.toml", &deep, "over the limit of 64 characters");
    assert_refused(
        "a.toml",
        "[pools.a]\ncore_size = '2 * cpus'\nmax_size = 'cpus'",
        ":2: pools.a.core_size: is 2 * cpus, above max_size cpus on any number of CPUs",
    );
}
