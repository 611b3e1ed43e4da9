//! Mistakes that the eye passes over.

use crate::*;

#[test]
fn a_look_alike_is_named_on_its_own_line() {
    #[rustfmt::skip]
    let cases = [
        ("a.yaml", "pools:\n  mail:\n    max_size：4", 3, "the full-width ： (U+FF1A); retype it as ': '"),
        ("a.yaml", "pools:\r\n  mail：\r\n\r\n    # why\r\n    max_size: 4", 2, "U+FF1A"),
        ("a.yaml", "pools:\n  mail:\n    core_size: 1\n    max_size：4\n    nice: 1", 4, "U+FF1A"),
        ("a.yaml", "limits:\n  pay:\n    max_size:\u{a0}4", 3, "a no-break space (U+00A0)"),
        ("a.yaml", "pools: {邮件（新）: {core_size: 1，max_size: 2}}", 1, "the full-width ，"),
        ("a.toml", "[pools.mail]\nmax_size ＝ 4", 2, "the full-width ＝ (U+FF1D); retype it as '='"),
        ("a.toml", "【pools.mail】\nmax_size = 4", 1, "U+3010"),
        ("a.toml", "[pools.mail]\nmax_size = '２ * cpus'", 2, "U+FF12"),
        ("a.json", "{\"pools\":\n{\"a\"：{}}}", 2, "U+FF1A"),
        ("a.properties", "pools.a.max_size=4\u{200b}", 1, "an invisible character (U+200B); delete it"),
    ];
    for (name, text, line, part) in cases {
        let error = Document::parse(name, text).unwrap_err();
        assert!(
            error.line() == Some(line) && error.to_string().contains(part),
            "{text}: {error}"
        );
    }
}

#[test]
fn chinese_punctuation_beside_another_fault_is_not_blamed() {
    let error =
        Document::parse("a.yaml", "pools:\n  订单（新）：甲:\n    max_size: 0").unwrap_err();
    assert!(
        error.line() == Some(3) && !error.to_string().contains("U+"),
        "{error}"
    );
}

#[test]
fn a_hash_after_a_value_in_properties_is_named() {
    let pool = "dynamictp.executors[0].threadPoolName=mail";
    let hint = "# starts no comment after a value";
    assert_refused(
        "a.properties",
        &format!("{pool}\ndynamictp.executors[0].corePoolSize=2   # two"),
        hint,
    );
    assert_refused("a.properties", "limits.pay.max_size=2 # two", hint);
    assert_warns("a.properties", &format!("{pool} # for mail"), &[hint]);
}

#[test]
fn a_typo_that_loses_a_setting_without_an_error_gets_a_warning() {
    let (yaml, properties) = (
        "dynamictp:\n  executors:\n  - threadPoolName: a\n",
        "dynamictp.executors[0].threadPoolName=a\n",
    );
    let indented = format!("{yaml}{}queueCapacity: 5", "\u{a0}".repeat(4));
    assert_warns("a.yml", &indented, &[":4: the line has a no-break space"]);
    let dotted = format!("{properties}dynamictp。executors[0].queueCapacity=5");
    assert_warns(
        "a.properties",
        &dotted,
        &[":2: the line has the full-width 。"],
    );
    assert_warns(
        "a.properties",
        &format!("{properties}banner。text=1 # of the host"),
        &[],
    );
}
