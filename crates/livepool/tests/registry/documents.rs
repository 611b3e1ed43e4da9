use std::time::Duration;

use livepool::{Capacity, Growth, Registry, Rejection, Settings};

use crate::File;

const CLEAN: &str = r#"
[defaults]
keep_alive = "1m30s"

[pools."заказы"]
core_size = 4
max_size = 16
allow_core_timeout = true
queue_capacity = "unbounded"
rejection = "caller_runs"
growth = "eager"
"#;

fn settings_in(content: impl AsRef<[u8]>) -> Settings {
    File::new(content).open().get("заказы").unwrap().settings()
}

/// The error, from after the file's name.
fn refusal(content: impl AsRef<[u8]>) -> String {
    let file = File::new(content);
    let error = Registry::open(&file.path).unwrap_err().to_string();
    error
        .strip_prefix(file.path.to_str().unwrap())
        .unwrap()
        .to_owned()
}

#[track_caller]
fn assert_refusals(prefix: &str, cases: &[(&str, &str)]) {
    for (content, expected) in cases {
        let refusal = refusal(format!("{prefix}{content}"));
        assert!(refusal.starts_with(expected), "{content}\ngave {refusal}");
    }
}

#[test]
fn every_setting_is_read() {
    let settings = settings_in(CLEAN);
    assert_eq!((settings.core_size, settings.max_size), (4, 16));
    assert_eq!(settings.keep_alive, Duration::from_secs(90));
    assert!(settings.allow_core_timeout);
    assert_eq!(settings.queue_capacity, Capacity::Unbounded);
    assert_eq!(
        (settings.rejection, settings.growth),
        (Rejection::CallerRuns, Growth::Eager)
    );
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let marked = format!("\u{feff}{CLEAN}");
    let retyped = CLEAN
        .replace("= 4", "= ' 4'")
        .replace("16", "0x10")
        .replace("true", "\"TRUE\"")
        .replace("caller_runs", "CallerRuns");
    for content in [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into_bytes(),
        CLEAN.replace('\n', "\r\n").into_bytes(),
        CLEAN
            .to_ascii_uppercase()
            .replace("TRUE", "true")
            .replace("1M30", "90")
            .into_bytes(),
        retyped.into_bytes(),
    ] {
        assert_eq!(settings_in(content), settings_in(CLEAN));
    }
}

#[test]
fn an_error_has_the_line_and_the_key() {
    let file = File::new("[pools.query]\n\nmax_sise = 4");
    let error = Registry::open(&file.path).unwrap_err();
    assert_eq!(
        (error.line(), error.key()),
        (Some(3), Some("pools.query.max_sise"))
    );
    let cause = ":3: pools.query.max_sise: unknown key; did you mean \"max_size\"?";
    assert_eq!(error.to_string(), format!("{}{cause}", file.path.display()));
}

#[test]
fn a_wrong_key_is_refused_with_advice() {
    #[rustfmt::skip]
    assert_refusals("", &[
        ("[pool.a]", ":1: pool: unknown key; did you mean \"pools\"?"),
        ("[default]", ":1: default: unknown key; did you mean \"defaults\"?"),
        ("[pools.a]\ncoreSize = 1", ":2: pools.a.coreSize: unknown key; did you mean \"core_size\"?"),
        ("[pools.a]\ncapacity = 1", ":2: pools.a.capacity: unknown key; did you mean \"queue_capacity\"?"),
        ("[pools.a]\ncolour = 1", ":2: pools.a.colour: unknown key; expected one of core_size, "),
        ("max_size = 1", ":1: max_size: unknown key; a setting belongs under"),
        ("[query]\nmax_size = 1", ":1: query: unknown key; a pool belongs under pools"),
        ("[pools.a.b]\nmax_size = 1", ":1: pools.a.b: unknown key; a pool's name with a dot is"),
        ("[limits.a.b]\nmax_size = 1", ":1: limits.a.b: unknown key; a limit's name with a dot is limits.\"a.b\""),
        ("[external.a.b]\nmax_size = 1", ":1: external.a.b: unknown key; a name with a dot is external.\"a.b\""),
        ("", ": the document is empty; it needs a table such as \"pools\" or \"limits\""),
        ("[pools]\nmax_size = 1", ":2: pools.max_size: expected a table"),
        ("[[pools]]", ":1: pools: expected a table"),
        ("[pools.'']", ":1: pools.\"\": a pool's name must not be empty"),
        ("[pools.a]\n[pools.a]", ":2: pools.a: invalid TOML: duplicate key"),
        ("[pools.a]\nmax_size = 1\nmax_size = 2", ":3: max_size: invalid TOML: duplicate key"),
        ("[pools.a]\nmax_size = 1\nMAX_SIZE = 2", ":3: pools.a.MAX_SIZE: duplicate of pools.a.max_size"),
    ]);
}

#[test]
fn a_wrong_value_is_refused_with_its_cause() {
    #[rustfmt::skip]
    assert_refusals("[pools.a]\n", &[
        ("core_size = -1", ":2: pools.a.core_size: \"-1\" is not a whole number"),
        ("core_size = 1.000", ":2: pools.a.core_size: \"1.000\" is not a whole number"),
        ("core_size = [1]", ":2: pools.a.core_size: expected a single value"),
        ("max_size = 0", ":2: pools.a.max_size: must be at least 1"),
        ("max_size = 65536", ":2: pools.a.max_size: is 65536, over the limit of 65535"),
        ("max_size = '99999999999999999999'", ":2: pools.a.max_size: \"99999999999999999999\" is too large"),
        ("max_size = 2\ncore_size = 3", ":3: pools.a.core_size: is 3, above max_size 2"),
        ("keep_alive = 60", ":2: pools.a.keep_alive: \"60\" needs a unit"),
        ("keep_alive = '1M'", ":2: pools.a.keep_alive: \"1M\" is ambiguous"),
        ("keep_alive = '-1s'", ":2: pools.a.keep_alive: \"-1s\" is not a duration"),
        ("keep_alive = 60s", ":2: keep_alive: invalid TOML"),
        ("allow_core_timeout = 1", ":2: pools.a.allow_core_timeout: \"1\" is not valid; expected one of true, false"),
        ("queue_capacity = 'none'", ":2: pools.a.queue_capacity: \"none\" is not a whole number"),
        ("rejection = 'caler_run'", ":2: pools.a.rejection: \"caler_run\" is not valid; did you mean \"caller_runs\"?"),
        ("rejection = 'custom'", ":2: pools.a.rejection: \"custom\" can only be given in code"),
    ]);
}

#[test]
fn a_character_that_only_looks_right_is_named() {
    assert!(refusal("[pools.a]\nmax_size\u{a0}= 1").contains("U+00A0"));
    assert!(refusal("[pools.a]\ngrowth = “eager”").contains("U+201C"));
}

#[test]
fn a_conflict_with_the_defaults_points_at_the_right_line() {
    #[rustfmt::skip]
    assert_refusals("[defaults]\n", &[
        ("core_size = 3\nmax_size = 2", ":2: defaults.core_size: is 3, above max_size 2"),
        ("keep_alive = '0s'\n[pools.a]\nallow_core_timeout = true",
         ":2: defaults.keep_alive: must be above zero when allow_core_timeout is true, in pool \"a\""),
    ]);
}

#[test]
fn an_empty_or_undecodable_file_is_refused() {
    for empty in ["", " \n", "# nothing yet\n", "\u{feff}"] {
        assert!(refusal(empty).starts_with(": the document is empty"));
    }
    assert!(refusal(b"# caf\xe9\n[pools.'caf\xe9']").starts_with(":2: the text is not UTF-8"));
}

#[test]
fn what_is_not_a_file_is_refused() {
    let file = File::new("");
    let error = |location: &std::path::Path| Registry::open(location).unwrap_err().to_string();
    assert!(error(&file.path.with_extension("gone")).contains("livepool.gone: cannot read"));
    assert!(error(file.folder.path()).ends_with("it is not a regular file"));
    assert!(!error("ftp://me:secret@127.0.0.1/key".as_ref()).contains("secret"));
}

#[test]
fn a_users_text_is_escaped_and_cut_short() {
    let escaped = refusal("[pools.\"\\u001b[2J\\n\"]\ngrowth = \"\\u001b[31m\"");
    assert!(escaped.contains("\\u{1b}") && !escaped.contains(char::is_control));
    assert!(refusal(format!("{} = 1", "k".repeat(1 << 20))).len() < 300);
    assert!(!refusal("[pools.a]\nurl = \"https://host/?token=secret").contains("secret"));
}

#[test]
fn input_past_a_stated_limit_is_refused_by_name() {
    let padded = |bytes: usize| format!("[pools]\n#{}", "x".repeat(bytes - 9));
    File::new(padded(4 << 20)).open();
    assert!(refusal(padded((4 << 20) + 1)).contains("limit of 4 MiB"));

    let pools = |count| String::from_iter((0..count).map(|n| format!("[pools.p{n}]\n")));
    assert_eq!(File::new(pools(10_000)).open().pools().len(), 10_000);
    assert!(refusal(pools(10_001)).contains("10001 pools are over the limit of 10000"));

    let dotted = |depth: usize| vec!["a"; depth].join(".");
    assert!(refusal(format!("{} = 1", dotted(64))).contains("declares no pool"));
    for deep in [
        format!("{} = 1", dotted(65)),
        format!("[{}]", dotted(10_000)),
        format!("a = {}{}", "[".repeat(70), "]".repeat(70)),
        format!("a = {}", "[".repeat(100_000)),
        format!(
            "{}a = 1{}",
            format!("{} = {{", dotted(75)).repeat(75),
            "}".repeat(75)
        ),
    ] {
        assert!(refusal(deep).contains("limit of 64 levels"));
    }
}

#[test]
fn a_damaged_document_is_read_or_refused_with_a_printable_message() {
    let (mut random, file) = (fastrand::Rng::with_seed(1), File::new(""));
    let mut refused = 0;
    for _ in 0..2000 {
        let mut content = CLEAN.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(..content.len()), random.usize(..CLEAN.len()));
            content[at] = if random.bool() {
                random.u8(..)
            } else {
                CLEAN.as_bytes()[from]
            };
        }
        std::fs::write(&file.path, content).unwrap();
        if let Err(error) = Registry::open(&file.path) {
            assert!(
                error.line().is_some() && !error.to_string().contains(char::is_control),
                "{error:?}"
            );
            refused += 1;
        }
    }
    assert!(refused > 1000);
}

#[test]
fn timeouts_from_a_file_equal_those_from_code_and_can_be_switched_off() {
    let registry = File::new(
        "[defaults]\nqueue_timeout = '250ms'\nrun_timeout = '10s'\nstop_on_run_timeout = true\n\
         [pools.a]\n[pools.b]\nqueue_timeout = 'none'\nrun_timeout = 'Off'",
    )
    .open();
    let in_code = livepool::Pool::builder("a")
        .queue_timeout(Duration::from_millis(250))
        .run_timeout(Duration::from_secs(10))
        .stop_on_run_timeout(true);
    let [a, b] = ["a", "b"].map(|name| registry.get(name).unwrap().settings());
    assert_eq!(a, in_code.build().unwrap().settings());
    assert_eq!((b.queue_timeout, b.run_timeout), (None, None));
    assert!(refusal("[defaults]\nrun_timeout = 0").ends_with("must be above zero, or \"none\""));
}
