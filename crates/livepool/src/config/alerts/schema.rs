//! The part of the JSON Schema that describes alerts.

use serde_json::{Map, Value, json};

use super::channel::{KINDS, keys_of};
use super::read::{POLICY_KEYS, ROOT_KEYS};
use super::{AlertRule, MAX_CHANNELS};
use crate::config::schema::defined;

/// Returns the definitions `alerts` and `pool_alerts`, and those that they refer to.
pub(in crate::config) fn definitions() -> Map<String, Value> {
    let mut definitions = Map::new();
    let mut define = |name: &str, value| definitions.insert(name.into(), value);
    let pool_rules = AlertRule::ALL.into_iter();
    let pool_rules = pool_rules.filter(|it| *it != AlertRule::SourceFailing);
    let pool_rules = Vec::from_iter(pool_rules.map(AlertRule::name));

    let mut root = table(&[&ROOT_KEYS[..], &POLICY_KEYS[..4]].concat());
    root["properties"]["rules"] = table(&AlertRule::ALL.map(AlertRule::name));
    define("alerts", root);
    let mut pool = table(&[&POLICY_KEYS[..4], &pool_rules].concat());
    pool["properties"]["rules"] = table(&pool_rules);
    define("pool_alerts", pool);

    for rule in AlertRule::ALL {
        let mut options = table(&rule.keys());
        if rule.measures_share() {
            options["properties"]["above"] = defined("percent");
        }
        define(rule.name(), options);
    }
    let channels = KINDS.map(|kind| {
        let mut channel = table(&keys_of(kind));
        channel["properties"]["kind"] = json!({ "const": kind });
        channel["required"] = json!(["kind"]);
        channel
    });
    define(
        "channels",
        json!({
            "type": ["object", "null"],
            "maxProperties": MAX_CHANNELS,
            "additionalProperties": { "anyOf": channels },
        }),
    );
    for (key, meaning, form) in keys() {
        let forms = [form, defined("placeholder")];
        define(key, json!({ "description": meaning, "anyOf": forms }));
    }
    definitions
}

fn table(keys: &[&str]) -> Value {
    let properties = keys.iter().map(|key| (key.to_string(), defined(key)));
    json!({
        "type": ["object", "null"],
        "additionalProperties": false,
        "properties": Map::from_iter(properties),
    })
}

#[rustfmt::skip]
fn keys() -> [(&'static str, &'static str, Value); 26] {
    let time = || defined("duration");
    let text = || json!({ "type": "string" });
    let count = || json!({ "anyOf": [{ "type": "integer", "minimum": 0 }, defined("digits")] });
    let list = || json!({ "type": ["array", "string"], "items": { "type": ["string", "integer"] } });
    let percent = json!({ "type": "string", "pattern": r"^[0-9]+(\.[0-9]+)?%$" });
    [
        ("check_every", "How often the rules are checked. Default: 5s.", time()),
        ("service", "The service that messages name. Default: the program's file name.", text()),
        ("instance", "The instance that messages name. Default: the host's name.", text()),
        ("enabled", "False turns it off. Default: true.", json!({ "type": "boolean" })),
        ("send_to", "The channels that get the messages. Default: all.", list()),
        ("mention", "Whom a chat message about trouble mentions: ids, phone numbers or \"all\".", list()),
        ("quiet", "After firing, how long a rule only counts. Default: 5m, and 0s for changed.", time()),
        ("for", "How long the trouble must last before the rule fires.", time()),
        ("resolve_after", "How long the trouble must be gone. Default: six checks.", time()),
        ("percent", "The threshold. Default: 90% for busy, and 80% for queue_full.", percent),
        ("above", "How many events are let pass. Default: 0.", count()),
        ("within", "How far back events are counted. Default: 1m.", time()),
        ("longer_than", "Also count the tasks that ran after waiting longer than this.", time()),
        ("url", "The bot's or the webhook's whole URL. Empty turns the channel off.", text()),
        ("secret", "The key that messages are signed with.", text()),
        ("proxy", "The URL of an HTTP proxy.", text()),
        ("ca", "A PEM file of the only authorities to trust.", text()),
        ("timeout", "How long to wait for the server. Default: 15s.", time()),
        ("per_minute", "The most messages in a minute.", count()),
        ("host", "The SMTP server. Empty turns the channel off.", text()),
        ("port", "Default: 587, or 465 for implicit TLS, or 25 for none.", count()),
        ("tls", "Default: starttls, or implicit on port 465.", json!({ "enum": ["starttls", "implicit", "none"] })),
        ("user", "The user to log in as.", text()),
        ("password", "That user's password.", text()),
        ("from", "The sender's address.", text()),
        ("to", "The recipients' addresses.", list()),
    ]
}
