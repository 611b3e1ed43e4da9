//! Profiles and placeholders, which both Java dialects have.

use crate::*;

fn section(name: &str, max: &str) -> String {
    format!("dynamictp.executors:\n- threadPoolName: {name}\n  maximumPoolSize: {max}\n")
}

#[test]
fn the_last_active_documents_list_replaces_the_others() {
    #[rustfmt::skip]
    let cases = [
        ("active: prod", "spring.config.activate.on-profile: prod", "later"),
        ("active: dev", "spring.config.activate.on-profile: prod", "first"),
        ("active: 'eu, prod'", "spring.profiles: prod", "later"),
        ("active: '${UNSET_A:prod}'", "spring.config.activate.on-profile: prod & !(eu | us)", "later"),
        ("active: [prod, eu]", "spring.config.activate.on-profile: prod & !(eu | us)", "first"),
        ("{active: live, group.live: [prod]}", "spring.config.activate.on-profile: prod", "later"),
        ("active: @profile@", "spring.config.activate.on-profile: default", "later"),
        ("active: dev", "server.port: 1", "later"),
    ];
    for (profiles, condition, winner) in cases {
        let (first, later) = (section("first", "2"), section("later", "2"));
        let yaml = format!("spring.profiles:\n  {profiles}\n{first}---\n{condition}\n{later}");
        assert_eq!(
            pools("a.yml", &yaml),
            [format!("{winner} 1..2 1024 60s abort")],
            "{yaml}"
        );
    }
}

#[test]
fn a_spring_file_with_no_pools_in_force_says_why() {
    let inactive = format!(
        "spring.config.activate.on-profile: prod\n{}",
        section("a", "2")
    );
    let advice = "on-profile: the pools are under a profile that is not active";
    assert_refused("a.yml", &inactive, advice);
    assert_warns(
        "a.yml",
        &format!("dynamictp.enabled: true\n---\n{inactive}"),
        &[advice],
    );
    for other in ["server:\n  port: 8080", "logging:\n  level: {root: info}"] {
        assert_refused("a.yml", other, "a.yml: it declares no pool");
    }
    assert_refused(
        "a.yml",
        &inactive.replace("prod", "a & b | c"),
        "is not a profile expression",
    );
}

#[test]
fn a_placeholder_may_name_another_key_of_the_file() {
    let keys = "app: {name: shop, pool-size: '${UNSET_A:6}'}\n";
    let yaml = keys.to_owned() + &section("${app.name}-io", "${app.poolSize}");
    assert_eq!(pools("a.yml", yaml), ["shop-io 1..6 1024 60s abort"]);
    assert_warns(
        "a.yml",
        &section("${app.name}", "2"),
        &["has a placeholder with no value"],
    );
    assert_refused(
        "a.yml",
        &section("a", "${app.size}"),
        "\"app.size\" is not set",
    );
}

#[test]
fn convert_keeps_only_the_placeholders_that_mean_the_same() {
    let keys = "  keepAliveTime: ${UNSET_B:9}\n  queueCapacity: ${app.queue:7}\n  \
                rejectedHandlerType: ${UNSET_C:DiscardPolicy}";
    let note = "# was a placeholder; this is its value here";
    assert_eq!(
        parse("a.yml", section("a.b", "${UNSET_A:6}") + keys).to_toml(),
        format!(
            "[pools.\"a.b\"]\ncore_size = 1\nmax_size = \"${{UNSET_A:6}}\"\nkeep_alive = \"${{UNSET_B:9}}s\"\n\
             queue_capacity = 7 {note}\nrejection = \"discard\" {note}\n"
        )
    );
}

#[test]
fn yaml_that_spring_loads_is_read_or_told_how_to_be_written() {
    let with = |more| format!("{more}\ndynamictp.executors: [{{threadPoolName: a}}]");
    assert_eq!(
        pools("a.yml", with("rates:\n  [/cart/**]: 20\n  [/pay/**]: 5")).len(),
        1
    );
    assert!(pools("a.yml", "pools:\n  [a.b]: {max_size: 2}")[0].starts_with("a.b "));
    for (text, advice) in [
        (
            "[a, b]: 1",
            ":1: a key must be plain text; put it in quotes",
        ),
        (
            "name: \"shop\"#ours",
            ":1: invalid YAML: put a space before the #",
        ),
        (
            "a: &a {x: 1}\nb: &b {y: 1}\nc:\n  <<: *a\n  <<: *b",
            ":5: a table takes one << key; write <<: [*first",
        ),
    ] {
        assert_refused("a.yml", &with(text), advice);
    }
}
