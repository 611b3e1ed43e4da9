//! The part of the JSON Schema that describes alerts.

use serde_json::{Map, Value, json};

use super::{defined, described, integer_from, keyword, matching, table};
use crate::config::alerts::{AlertRule, KINDS, MAX_CHANNELS, POLICY_KEYS, ROOT_KEYS, keys_of};

/// Returns the definitions `alerts` and `pool_alerts`, and those that they refer to.
pub(super) fn definitions() -> Map<String, Value> {
    let mut definitions = Map::new();
    let mut define = |name: &str, value| definitions.insert(name.into(), value);
    let pool_rules = AlertRule::ALL.into_iter();
    let pool_rules = pool_rules.filter(|it| *it != AlertRule::SourceFailing);
    let pool_rules = Vec::from_iter(pool_rules.map(AlertRule::name));

    let mut root = table_of(&[&ROOT_KEYS[..], &POLICY_KEYS[..4]].concat());
    root["properties"]["rules"] = table_of(&AlertRule::ALL.map(AlertRule::name));
    define("alerts", root);
    let mut pool = table_of(&[&POLICY_KEYS[..4], &pool_rules].concat());
    pool["properties"]["rules"] = table_of(&pool_rules);
    define("pool_alerts", pool);

    for rule in AlertRule::ALL {
        let mut options = table_of(&rule.keys());
        if rule.measures_share() {
            options["properties"]["above"] = defined("percent");
        }
        define(rule.name(), options);
    }
    let kinds = KINDS.map(|kind| {
        let mut channel = table_of(&keys_of(kind));
        channel["properties"]["kind"] = keyword("const", kind);
        channel["required"] = ["kind"].into();
        channel
    });
    let channels = json!({
        "type": ["object", "null"],
        "maxProperties": MAX_CHANNELS,
        "additionalProperties": { "anyOf": kinds },
    });
    define("channels", channels);
    for (key, meaning, form) in keys() {
        define(key, described(meaning, vec![form]));
    }
    definitions
}

/// Returns a table whose keys each have the definition of the same name.
fn table_of(keys: &[&str]) -> Value {
    table(keys.iter().map(|key| (*key, defined(key))))
}

#[rustfmt::skip]
fn keys() -> [(&'static str, &'static str, Value); 27] {
    let time = || defined("duration");
    let text = || keyword("type", "string");
    let count = || keyword("anyOf", [integer_from(0), defined("digits")]);
    let list = || json!({ "type": ["array", "string"], "items": { "type": ["string", "integer"] } });
    let percent = matching(r"^[0-9]+(\.[0-9]+)?%$");
    [
        ("check_every", "How often the rules are checked. Default: 5s.", time()),
        ("service", "The service that messages name. Default: the program's file name.", text()),
        ("instance", "The instance that messages name. Default: the host's name.", text()),
        ("enabled", "False turns it off. Default: true.", keyword("type", "boolean")),
        ("send_to", "The channels that get the messages. Default: all.", list()),
        ("mention", "Whom a chat message about trouble mentions: ids, phone numbers or \"all\".", list()),
        ("quiet", "After firing, how long a rule only counts. Default: 5m, and 0s for changed.", time()),
        ("for", "How long the trouble must last before the rule fires.", time()),
        ("resolve_after", "How long the trouble must be gone. Default: six checks.", time()),
        ("percent", "The threshold. Default: 90% for busy, 80% for queue_full, and 10% for failing.", percent),
        ("above", "How many events are let pass. Default: 0.", count()),
        ("within", "How far back events are counted. Default: 1m.", time()),
        ("longer_than", "Also count the tasks that ran after waiting longer than this.", time()),
        ("url", "The bot's or the webhook's whole URL. Empty turns the channel off.", text()),
        ("secret", "The key that messages are signed with.", text()),
        ("proxy", "The URL of an HTTP proxy.", text()),
        ("ca", "A PEM file of the only authorities to trust.", text()),
        ("timeout", "How long to wait for the server. Default: 15s.", time()),
        ("per_minute", "The most messages in a minute.", count()),
        ("language", "The language of its messages. Default: en.", keyword("enum", ["en", "zh"])),
        ("host", "The SMTP server. Empty turns the channel off.", text()),
        ("port", "Default: 587, or 465 for implicit TLS, or 25 for none.", count()),
        ("tls", "Default: starttls, or implicit on port 465.", keyword("enum", ["starttls", "implicit", "none"])),
        ("user", "The user to log in as.", text()),
        ("password", "That user's password.", text()),
        ("from", "The sender's address.", text()),
        ("to", "The recipients' addresses.", list()),
    ]
}
