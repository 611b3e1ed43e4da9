//! Limits in a registry and its document.

use std::time::Duration;

use livepool::{Capacity, Document, Kind, Limit, Pool, RegisterError, Registry, State};

use crate::File;
use crate::support::{becomes, eventually};

#[test]
fn a_limit_has_the_same_layers_but_not_the_pools_defaults() {
    let file = File::new("[defaults]\nqueue_capacity = 5\n[limits.a]\nmax_size = '2 KiB'");
    let registry = file.open();
    let declared = registry.get_limit("a").unwrap();
    let limit = registry
        .limit(Limit::builder("a").max_size(3).min_size(2))
        .unwrap();
    let settings = declared.settings();
    assert_eq!((settings.min_size, settings.max_size), (2, 2048));
    assert_eq!(settings.queue_capacity, Capacity::Bounded(1024));

    limit.update(|it| it.max_size = 9).unwrap();
    file.publish(&registry, "[limits.a]\nmax_size = 1");
    assert_eq!((limit.settings().min_size, limit.stats().limit), (1, 1));
    file.publish(&registry, "");
    assert_eq!(limit.stats().limit, 3);
    let history = Vec::from_iter(registry.history().iter().map(|it| it.change.to_string()));
    assert_eq!(
        history[..2],
        ["max_size 2048 -> 9", "min_size 2 -> 1, max_size 9 -> 1"]
    );
}

#[test]
fn all_kinds_share_one_set_of_names() {
    let file = File::new("[pools.a]\n[limits.b]\n[external.c]");
    let registry = file.open();
    assert!(registry.get_limit("a").is_none() && registry.get("b").is_none());
    assert!(registry.remove("b").is_none() && registry.pools().len() == 1);
    let refusal = registry.limit(Limit::builder("a")).unwrap_err().to_string();
    assert_eq!(
        refusal,
        r#"the document declares "a" under pools, as a thread pool"#
    );
    let refusal = registry.pool(Pool::builder("c")).unwrap_err();
    assert_eq!(
        refusal,
        RegisterError::OtherKind("c".into(), Kind::External)
    );

    registry.limit(Limit::builder("d")).unwrap();
    let refusal = registry.pool(Pool::builder("d")).unwrap_err();
    assert_eq!(refusal, RegisterError::NameTaken("d".into()));
    assert!(registry.detach("d") && !registry.detach("d"));
    registry.pool(Pool::builder("d")).unwrap();
}

#[test]
fn a_document_may_change_the_kind_only_of_what_the_program_has_not_asked_for() {
    let file = File::new("[pools.a]\n[limits.b]");
    let registry = file.open();
    file.publish(&registry, "[limits.a]\nmax_size = 7\n[external.b]");
    assert_eq!(registry.get_limit("a").unwrap().stats().limit, 7);
    assert!(registry.get_limit("b").is_none());
    let error = file.publish_invalid(&registry, "\n[pools.a]").to_string();
    assert!(
        error.contains(":2: pools.a: this is a limit in the program, so it belongs under limits"),
        "{error}"
    );
}

#[test]
fn sizes_may_be_in_bytes_unless_that_is_ambiguous() {
    let read = |size: &str| {
        let document = Document::parse("a.yml", format!("LIMITS: {{a: {{Max_Size: {size}}}}}"));
        let document = document.map_err(|it| it.to_string())?;
        let again = Document::parse("a.toml", document.to_toml()).unwrap();
        assert!(again.members().eq(document.members()) && again.pools().count() == 0);
        Ok::<_, String>(document.members().next().unwrap().1.max_size)
    };
    let sizes = [
        "512MiB", "512 mib", "512Mi", "2GB", "1_000kB", "7B", "'70000'", "0xB",
    ];
    let bytes = [
        512 << 20,
        512 << 20,
        512 << 20,
        2_000_000_000,
        1_000_000,
        7,
        70_000,
        11,
    ];
    assert_eq!(sizes.map(read), bytes.map(Ok));
    for (size, cause) in [
        ("512M", "is ambiguous"),
        ("1.5GiB", "use a smaller one"),
        ("-1MB", "0 or more"),
        ("0MB", "must be at least 1"),
        ("9999999TiB", "over the largest size"),
        ("18446744073709551615", "over the largest size"),
        ("5 parsecs", "a size such as"),
        ("MiB", "not a whole number"),
        ("5é", "not a whole number"),
    ] {
        assert!(read(size).unwrap_err().contains(cause), "{:?}", read(size));
    }
}

#[test]
fn a_setting_of_another_kind_is_refused_with_its_place() {
    for (text, error) in [
        (
            "[limits.a]\ncore_size = 1",
            "2: limits.a.core_size: unknown key; only a thread pool has this setting; a limit has min_size",
        ),
        (
            "[defaults]\nmin_size = 1",
            "2: defaults.min_size: unknown key; only a limit has",
        ),
        (
            "[external.a]\ngrowth = 'auto'",
            "2: external.a.growth: unknown key; an external pool has only max_size",
        ),
        ("[limits.a]\ngrowth = 'queue_first'", "2: limits.a.growth: "),
        ("[pools.a]\nmax_size = '1KiB'", "2: pools.a.max_size: "),
        (
            "[pools.a]\n[limits.a]",
            "2: limits.a: this name is under pools too",
        ),
    ] {
        let refusal = Document::parse("a.toml", text).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("a.toml:{error}")), "{refusal}");
    }
}

#[test]
fn a_size_of_zero_gets_the_blame_itself() {
    let error = Document::parse("a.toml", "[limits.x]\nmax_size = 0").unwrap_err();
    assert_eq!(
        error.to_string(),
        "a.toml:2: limits.x.max_size: must be at least 1"
    );
    let error = Limit::builder("x").max_size(0).build().unwrap_err();
    assert_eq!(error.key(), "max_size");
}

#[test]
fn a_size_in_bytes_is_converted_with_its_unit() {
    let text = "[limits.a]\nmax_size = \"512MiB\"\n\n[external.b]\nmax_size = \"1MiB\"\n";
    assert_eq!(Document::parse("a.toml", text).unwrap().to_toml(), text);
}

#[test]
fn a_rule_that_an_external_pool_lacks_is_a_warning() {
    let text = "[external.a.alerts]\nrules.rejected = {}\nstalled = {}\nbusy = {}\n[limits.b.alerts.rejected]";
    assert_eq!(
        Document::parse("a.toml", text).unwrap().warnings(),
        [
            "a.toml:1: external.a.alerts: stalled, rejected cannot fire: an external pool has only busy and changed"
        ]
    );
}

#[test]
fn samples_hold_a_size_in_bytes() {
    let registry = Registry::new();
    let limit = registry
        .limit(Limit::builder("a").max_size(1 << 30))
        .unwrap();
    let _held = limit.task().weight(1 << 28).try_acquire();
    // The first sample may have begun before the permit was taken.
    let is_full_second = |it: &livepool::Sample| (it.utilisation() - 0.25).abs() < 0.001;
    eventually(|| registry.samples("a").last().is_some_and(is_full_second));
    let sample = registry.samples("a").pop().unwrap();
    assert_eq!(
        (sample.in_use(), sample.limit()),
        (Some(1 << 28), Some(1 << 30))
    );
}

#[test]
fn a_registrys_shutdown_names_the_permits_that_are_still_out() {
    let registry = Registry::new();
    let [idle, used] = ["idle", "used"].map(|it| registry.limit(Limit::builder(it)).unwrap());
    let held = used.task().name("export").try_acquire().unwrap();
    let leftovers = Vec::from_iter(
        registry
            .shutdown(Duration::ZERO)
            .iter()
            .map(ToString::to_string),
    );
    assert!(
        matches!(&leftovers[..], [it] if it.contains(r#""used": 0 queued, 1 running ("export""#)),
        "{leftovers:?}"
    );
    assert!(held.stop_requested() && idle.state() == State::Terminated);
    drop(held);
    becomes(State::Terminated, || used.state());
}
