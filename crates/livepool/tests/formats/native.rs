use livepool::{Capacity, Document};

use crate::*;

const TOML: &str = "[defaults]\nkeep_alive = '5s'\n[pools.z]\ncore_size = 1\nmax_size = 2\n\
                    [pools.'订单.a']\ncore_size = 3\nmax_size = 3\nrejection = 'caller_runs'\n";
const YAML: &str = "# sizes\ndefaults: {keep_alive: 5s}\npools:\n  z:\n    core_size: 1\n    max_size: '2'\n  \
                    订单.a:\n    CORE_SIZE: &three 3\n    max_size: *three\n    rejection: Caller-Runs\n";
const JSON: &str = r#"{"$schema": "livepool.schema.json", "defaults": {"keep_alive": "5s"}, "pools": {
    "z": {"core_size": 1, "max_size": "2"},
    "订单.a": {"core_size": 3, "max_size": 3, "rejection": "CALLER_RUNS"}}}"#;
pub const SAMPLES: [(&str, &str); 3] = [("a.toml", TOML), ("a.YML", YAML), ("a.json", JSON)];

#[test]
fn each_syntax_gives_the_same_pools_in_the_documents_order_however_it_is_saved() {
    let expected = ["z 1..2 1024 5s abort", "订单.a 3..3 1024 5s caller_runs"];
    for (name, text) in SAMPLES {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        for content in [text.as_bytes(), marked.as_bytes(), &wide] {
            assert_eq!(pools(name, content), expected);
            assert_eq!(
                pools("etcd://10.0.0.1:2379/no-extension", content),
                expected
            );
        }
    }
}

#[test]
fn max_waiting_is_read_in_each_syntax_and_converted_as_a_number() {
    #[rustfmt::skip]
    let cases = [
        ("a.toml", "[defaults]\nmax_waiting = 50\n[pools.a]\n[pools.b]\nmax_waiting = 'unbounded'"),
        ("a.yml", "pools:\n  a: {max_waiting: 50}\n  b: {MAX_WAITING: Unbounded}"),
        ("a.json", r#"{"pools": {"a": {"max_waiting": "50"}, "b": {}}}"#),
        ("a.properties", "pools.a.max_waiting=50\npools.b.max_waiting=unbounded"),
    ];
    for (name, content) in cases {
        let document = parse(name, content);
        let limits = Vec::from_iter(document.pools().map(|(_, it)| it.max_waiting));
        assert_eq!(limits, [Capacity::Bounded(50), Capacity::Unbounded]);
        assert!(document.to_toml().contains("max_waiting = 50\n"), "{name}");
    }
}

#[test]
fn a_yaml_merge_key_yields_to_the_tables_own_keys() {
    let yaml = "pools:\n  a: &a {core_size: 1, max_size: 2}\n  b: {max_size: 5, <<: *a}\n";
    assert_eq!(pools("a.yml", yaml)[1], "b 1..5 1024 60s abort");
}

#[test]
fn a_mistake_is_refused_with_its_line_and_key() {
    #[rustfmt::skip]
    let cases = [
        ("a.yml", "pools:\n  a:\n    keep_alive: 60", ":3: pools.a.keep_alive: \"60\" needs a unit"),
        ("a.yml", "pools:\n  a:\n    max_size: 1\n    max_size: 2", ":4: max_size: duplicate key; the first is on line 3"),
        ("a.yml", "pools:\n  a:\n    max_size: 010", "a leading zero means octal"),
        ("a.yml", "pools:\n  a:\n    max_size:", ":3: pools.a.max_size: has no value"),
        ("a.yml", "pools:\n", ":1: pools: has nothing under it"),
        ("a.yml", "pools:\n- a", ":1: pools: expected a table of keys and values, not a list"),
        ("a.yml", "pools: {}\n---\npools: {}", ":3: a second document starts here"),
        ("a.yml", "pools: [", "invalid YAML"),
        ("a.yml", "pool:\n  a: {}", ":1: pool: unknown key; did you mean \"pools\"?"),
        ("a.json", "{\"pools\": {\"a\": {},\n\"a\": {}}}", ":2: a: duplicate key"),
        ("a.json", "{\"pools\": {\"a\": {\n\"max_size\": 1.0}}}", ":2: pools.a.max_size: \"1.0\" is not a whole"),
        ("a.json", "{\"pools\": {},\n}", ":2: invalid JSON"),
        ("a.json", "{}", "the document is empty"),
        ("a.properties", "pools.a.max_size=1\npools.a.max_size=2", ":2: pools.a.max_size: duplicate"),
        ("a.toml", "[pools.a]\nmax_waiting = 'none'", "for no limit, write \"unbounded\""),
        ("a.toml", "[pools.a]\nmax_size = '${UNSET_SIZE}'", ":2: pools.a.max_size: \"UNSET_SIZE\" is not set"),
        ("a.toml", "[pools.a]\nmax_size = '${UNSET_SIZE:4'", "a placeholder has no closing }"),
    ];
    for (name, content, part) in cases {
        assert_refused(name, content, part);
    }
}

#[test]
fn a_placeholders_default_may_nest_or_sit_inside_text() {
    let yaml = "pools:\n  a:\n    core_size: ${UNSET_A:${UNSET_B:2}}\n    max_size: 2\n    keep_alive: ${UNSET_A:9}s";
    assert_eq!(pools("a.yml", yaml), ["a 2..2 1024 9s abort"]);
}

#[test]
fn what_is_valid_but_probably_not_meant_is_a_warning() {
    let unreachable = "[pools.a]\ncore_size = 1\nmax_size = 2\nqueue_capacity = 'unbounded'";
    assert_warns("a.toml", unreachable, &["a.toml:1: pools.a: max_size"]);
    assert_warns(
        "a.yml",
        "pools:\n  defaults: {}",
        &[":2: pools.defaults: this is read as a pool's name"],
    );
}

#[test]
fn an_excerpt_shows_a_settings_line_and_never_a_secret() {
    let shown = |name, content: &str| format!("{:#}", Document::parse(name, content).unwrap_err());
    assert!(
        shown("a.toml", "[pools.a]\nmax_size = 0 # hunter2").ends_with("2 | max_size = 0\n  |")
    );
    for line in [
        "queue-password: hunter2\nqueue-password: hunter2",
        "community: *hunter2",
        "uri: amqp://me:hunter2@host/x: y",
        "a: 1\nkey：hunter2==c\nb: 1",
    ] {
        assert!(
            !shown("a.yml", line).contains("hunter2"),
            "{}",
            shown("a.yml", line)
        );
    }
}

#[test]
fn the_schema_is_the_published_one_and_agrees_with_the_reader() {
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let schema = json(&Document::json_schema());
    assert_eq!(
        schema,
        json(include_str!("../../../../docs/livepool.schema.json"))
    );
    let validator = jsonschema::validator_for(&schema).unwrap();
    #[rustfmt::skip]
    let cases = [
        (r#""core_size": 0, "max_size": "4", "queue_capacity": "unbounded""#, true),
        (r#""keep_alive": "1m30s", "allow_core_timeout": true, "growth": "eager""#, true),
        (r#""run_timeout": "none", "queue_timeout": "${UNSET_A:1s}", "rejection": "block""#, true),
        (r#""max_waiting": 0"#, true), (r#""max_waiting": "unbounded""#, true), (r#""max_waiting": -1"#, false),
        (r#""core_size": "0.5*CPUS", "max_size": "2 * (cpus + 1)", "queue_capacity": "cpus * 100""#, true),
        (r#""max_size": "2 cpus""#, false), (r#""max_size": "cpus * cpus""#, false), (r#""keep_alive": "cpus""#, false),
        (r#""group_max_size": "cpus / 2""#, true), (r#""group_max_size": "none""#, true), (r#""group_max_size": 0"#, false),
        (r#""nice": -20"#, true), (r#""nice": "19""#, true), (r#""nice": "none""#, true), (r#""nice": 20"#, false), (r#""nice": "-21""#, false),
        (r#""max_sise": 1"#, false), (r#""max_size": 0"#, false), (r#""max_size": 65536"#, false),
        (r#""keep_alive": 60"#, false), (r#""rejection": "custom""#, false), (r#""queue_capacity": -1"#, false),
    ];
    for (settings, is_valid) in cases {
        let text = format!(r#"{{"pools": {{"a": {{{settings}}}}}}}"#);
        let verdicts = [
            validator.is_valid(&json(&text)),
            Document::parse("a.json", &text).is_ok(),
        ];
        assert_eq!(verdicts, [is_valid; 2], "{text}");
    }
}
