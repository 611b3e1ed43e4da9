//! Documents that have to be refused. The benchmark uses them too.

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

pub fn executors(count: usize) -> String {
    "dynamictp.executors:\n".to_owned() + &lines(count, |n| format!("- threadPoolName: p{n}"))
}

/// Each has a name, a text, and a part of its error.
#[rustfmt::skip]
pub fn documents() -> Vec<(&'static str, String, &'static str)> {
    let sized = |size: &str| format!("dynamictp.executors: [{{threadPoolName: a, corePoolSize: '{size}'}}]\n");
    let aliases = lines(40, |n| format!("a{}: &a{0} [*a{n}, *a{n}]", n + 1));
    let merges = lines(20_000, |n| format!("a{}: &a{0} {{<<: *a{n}, k{n}: 1}}", n + 1));
    let doubling = lines(25, |n| format!("a{}: ${{a{n}}}${{a{n}}}", n + 1));
    let chain = lines(100, |n| format!("a{}: ${{a{n}}}", n + 1));
    let deep = "limit of 64 levels";
    vec![
        ("large.yml", "#".repeat((4 << 20) + 1), "limit of 4 MiB"),
        ("pools.yml", executors(10_001), "10001 pools are over the limit of 10000"),
        ("pools.toml", lines(250_000, |n| format!("[pools.p{n}]")), "pools are over the limit of 10000"),
        ("flow.yml", format!("a: {}", "[".repeat(1 << 20)), deep),
        ("block.yml", format!("a:\n{}x", "- ".repeat(1 << 20)), deep),
        ("deep.json", "{\"a\":".repeat(1 << 19), deep),
        ("deep.properties", format!("{}a=1", "a.".repeat(1 << 20)), deep),
        ("deep.toml", format!("{}a = 1", "a.".repeat(64)), deep),
        ("headings.toml", lines(33, |n| format!("[[{}a]]", "a.".repeat(n))), deep),
        ("inline.toml", format!("a = {}", "[{a = ".repeat(1 << 16)), deep),
        ("aliases.yml", format!("a0: &a0 x\n{aliases}"), "aliases expand to over the limit"),
        ("merges.yml", format!("a0: &a0 {{}}\n{merges}"), "over the limit"),
        ("circular-alias.yml", "a: &a [*a]".into(), "an alias is inside its own anchor"),
        ("circular.yml", sized("${a}") + "a: ${b}\nb: ${a}", "refers to itself"),
        ("doubling.yml", sized("${a25}") + "a0: 1\n" + &doubling, "placeholders expand to over the limit"),
        ("chain.yml", sized("${a100}") + "a0: 1\n" + &chain, "placeholders nest over the limit"),
    ]
}
