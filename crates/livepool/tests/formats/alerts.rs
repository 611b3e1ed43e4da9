//! The alert keys of a native document.

use livepool::Document;

use crate::{assert_refused, assert_warns, parse};

const TOML: &str = r#"[pools.a]

[pools.a.alerts.busy]
above = "50%"
send_to = ["ops"]

[alerts]
check_every = "${UNSET_A:1s}"

[alerts.channels.ops]
kind = "lark"
url = "https://example.com/${UNSET_A:x}"
secret = "0123"
mention = ["13800000000", "all"]

[alerts.rules.rejected]
above = 9
enabled = true
"#;
const JSON: &str = r#"{"pools": {"a": {"alerts": {"busy": {"above": "50%", "send_to": ["ops"]}}}},
  "alerts": {"check_every": "${UNSET_A:1s}", "channels": {"ops": {"kind": "lark",
  "url": "https://example.com/${UNSET_A:x}", "secret": "0123", "mention": [13800000000, "all"]}},
  "rules": {"rejected": {"above": "9", "enabled": true}}}}"#;

#[test]
fn each_syntax_converts_to_the_same_toml_with_its_placeholders() {
    for (name, text) in [("a.toml", TOML), ("a.json", JSON), ("a.yml", JSON)] {
        assert_eq!(parse(name, text).to_toml(), TOML);
    }
    let properties = "alerts.channels.ops.KIND=Feishu\nalerts.channels.ops.url=http://a\n\
                      alerts.send_to[0]=ops\nalerts.mention=a, b\nalerts.rules.Busy.above=7.5 ％";
    let converted = parse("a.properties", properties).to_toml();
    assert_eq!(parse("a.toml", &converted).to_toml(), converted);
}

#[test]
fn a_repeated_key_that_the_reader_accepts_converts_to_valid_toml() {
    const OFF: &str = "alerts.channels.ops.kind=slack\nalerts.channels.ops.enabled=false";
    for (key, ends, expected) in [
        ("alerts.mention", ["[0]", "[0]"], "mention"),
        (
            "pools.p.alerts.rules.busy.mention",
            ["[1]", "[1]"],
            "mention",
        ),
        ("alerts.channels.ops.mention", ["[0]", "[1]"], "mention"),
        ("alerts.channels.ops.url", [".x", ".x"], "url"),
    ] {
        let text = format!("{OFF}\n{key}{}=a\n{key}{}=b", ends[0], ends[1]);
        let toml = parse("a.properties", &text).to_toml();
        assert!(
            toml.contains(&format!(r#"{expected} = ["a", "b"]"#)),
            "{toml}"
        );
        assert_eq!(parse("a.toml", &toml).to_toml(), toml);
    }
}

#[test]
fn a_mistake_is_refused_with_its_key() {
    const MAIL: &str = "channels.m = { kind = 'email', host = 'h', from = 'a@b', to = 'c@d'";
    #[rustfmt::skip]
    let cases = [
        ("check_every = '0s'", "a.toml:2: alerts.check_every: \"0s\" is not from 10ms to 1h"),
        ("rules.queue_ful = {}", "did you mean \"queue_full\"?"),
        ("busy.above = '1%'", "alerts.busy: unknown key; a rule belongs under alerts.rules"),
        ("rules.busy = false", "expected a table, such as { enabled = false }"),
        ("rules.busy.above = 0.8", "alerts.rules.busy.above: \"0.8\" is not a percentage"),
        ("rules.busy.above = '101%'", "is not a percentage"),
        ("rules.busy.above = 'NaN%'", "is not a percentage"),
        ("rules.rejected.above = '5%'", "is not a whole number"),
        ("rules.stalled.above = 5", "unknown key; expected one of enabled, send_to"),
        ("rules.busy.for = 10", "needs a unit"),
        ("rules.busy.channels = ['a']", "to choose among the channels, write send_to"),
        ("channels = ['a']", "to choose among the channels, write send_to"),
        ("channels.ops.kind = 'log'\nsend_to = ['opps']", "names no channel; did you mean \"ops\"?"),
        ("send_to = 'pager'", "kind = \"custom\""),
        ("mention = ['<!here>']", "is not a user's id"),
        ("channels.a.url = 'http://a'", "alerts.channels.a: needs the key \"kind\""),
        ("channels.a.kind = 'ding'", "did you mean \"dingtalk\"?"),
        ("channels.a.kind = 'slack'", "needs the key \"url\""),
        ("channels.a = { kind = 'slack', url = 'http://a', secret = 'b' }", "a.secret: unknown key"),
        ("channels.a = { kind = 'wecom', url = 'http://a', per_minute = 21 }", "is not from 1 to 20"),
        ("channels.a = { kind = 'slack', url = '${UNSET_A}' }", "\"UNSET_A\" is not set"),
        (&format!("{MAIL}, tls = 'none', user = 'u', password = 'p' }}"), "never sent without TLS"),
        (&format!("{MAIL}, user = 'u' }}"), "needs the key \"password\""),
        (&format!("{} }}", MAIL.replace("'h'", "'h:25'")), "the port has a key of its own"),
        (&format!("{} }}", MAIL.replace("c@d", "ops")), "m.to: \"ops\" is not a mail address"),
        ("[pools.a.alerts.source_failing]", "is about the document's source"),
        ("[pools.a.alerts]\nbusy = {}\nrules.busy = {}", "duplicate"),
        ("[defaults.alerts]", "belong under alerts"),
    ];
    for (keys, expected) in cases {
        assert_refused("a.toml", &format!("[alerts]\n{keys}"), expected);
    }
    let many = String::from_iter((0..101).map(|n| format!("alerts.channels.c{n}.kind = 'log'\n")));
    assert_refused("a.toml", &many, "over the limit of 100 channels");
}

#[test]
fn no_error_shows_a_secret() {
    for keys in [
        "kind = 'slack'\nurl = 'hooks.slack.com/hunter2'",
        "kind = 'slack'\nurl = 'https://a/hunter2 '\nproxy = 'u:hunter2@b'",
        "kind = 'slack'\nurl = \"https://a/hunter2",
        "kind = 'slack'\nurl = https://a/hunter2",
        "kind = 'slack'\nulr = 'https://a/hunter2'",
        "kind = 'https://a/hunter2'",
        "kind = 'log'\n[alerts]\nsend_to = 'https://a/hunter2'",
        "kind = 'webhook'\nurl = 'http://a'\nsecret = 'whsec_hunter2!'",
        "kind = 'email'\nhost = 'h'\nuser = 'u'\npassword = 'a${hunter2}b'",
        "kind = 'email'\nhost = 'smtps://u:hunter2@h'",
    ] {
        let error = Document::parse("a.toml", format!("[alerts.channels.a]\n{keys}")).unwrap_err();
        assert!(
            !format!("{error:#} {error:?}").contains("hunter2"),
            "{error:#}"
        );
    }
}

#[test]
fn a_channel_with_no_address_is_off_and_one_that_is_off_needs_none() {
    let empty = "[alerts.channels.a]\nkind = 'slack'\nurl = '${UNSET_A:}'\n[alerts]\nsend_to = 'a'";
    assert_warns(
        "a.toml",
        empty,
        &["alerts.channels.a: is off, since its address is empty"],
    );
    assert_warns(
        "a.toml",
        "alerts.channels.a = { kind = 'email', enabled = false }",
        &[],
    );
}

#[test]
fn the_schema_agrees_with_the_reader() {
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let validator = jsonschema::validator_for(&json(&Document::json_schema())).unwrap();
    assert!(validator.is_valid(&json(JSON)));
    for (right, wrong) in [
        ("50%", "50"),
        ("busy", "source_failing"),
        ("lark", "slack"),
        ("\"9\"", "\"9%\""),
    ] {
        let text = JSON.replace(right, wrong);
        assert!(
            !validator.is_valid(&json(&text)) && Document::parse("a.json", &text).is_err(),
            "{wrong}"
        );
    }
}
