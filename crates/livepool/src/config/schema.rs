//! The JSON Schema of the native document.

use serde_json::{Map, Value, json};

use super::value::{GROWTHS, POLICIES};
use super::{Document, MAX_POOLS, alerts};
use crate::settings::{MAX_THREADS, Setting, Settings};

impl Document {
    /// A JSON Schema of livepool's own document, for editors to complete and check it with.
    ///
    /// It describes the usual spelling. The reader also takes other letter cases and word styles.
    pub fn json_schema() -> String {
        let fields = Settings::built_in().fields();
        let table = |more: Option<(String, Value)>| {
            let settings = fields
                .iter()
                .map(|it| (it.key().to_owned(), setting(it.key())));
            json!({
                "type": ["object", "null"],
                "additionalProperties": false,
                "properties": Map::from_iter(settings.chain(more)),
            })
        };
        let mut schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "livepool",
            "type": "object",
            "additionalProperties": false,
            "anyOf": [{ "required": ["pools"] }, { "required": ["defaults"] }, { "required": ["alerts"] }],
            "properties": {
                "$schema": { "type": "string" },
                "defaults": {
                    "description": "Settings for every pool in the registry.",
                    "allOf": [table(None)],
                },
                "pools": {
                    "description": "Each pool's settings, by its name.",
                    "type": "object",
                    "maxProperties": MAX_POOLS,
                    "propertyNames": { "minLength": 1 },
                    "additionalProperties": table(Some(("alerts".into(), defined("pool_alerts")))),
                },
                "alerts": defined("alerts"),
            },
            "definitions": {
                "placeholder": { "type": "string", "pattern": r"\$\{.+\}" },
                "digits": { "type": "string", "pattern": "^(0|[1-9][0-9]*)$" },
                "duration": {
                    "type": "string",
                    "pattern": r"^([0-9]+(\.[0-9]+)? ?[a-zµ]+ ?)+$",
                    "examples": ["500ms", "60s", "1m30s"],
                },
            },
        });
        let settings = (fields.iter()).map(|it| (format!("setting_{}", it.key()), property(it)));
        for (name, definition) in settings.chain(alerts::definitions()) {
            schema["definitions"][name] = definition;
        }
        format!("{schema:#}\n")
    }
}

pub(super) fn defined(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn setting(key: &str) -> Value {
    defined(&format!("setting_{key}"))
}

fn property(default: &Setting) -> Value {
    let words = |words: &[String]| json!({ "enum": words });
    let threads = |least: usize| {
        let number = json!({ "type": "integer", "minimum": least, "maximum": MAX_THREADS });
        vec![number, defined("digits")]
    };
    let flag = vec![json!({ "type": "boolean" })];
    let timeout = vec![defined("duration"), json!({ "const": "none" })];
    let capacity = vec![
        json!({ "type": "integer", "minimum": 0 }),
        defined("digits"),
        json!({ "const": "unbounded" }),
    ];
    let (meaning, mut forms) = match default {
        Setting::CoreSize(_) => (
            "Below this many threads, each new task gets a new one",
            threads(0),
        ),
        Setting::MaxSize(_) => ("The most threads that the pool may have", threads(1)),
        Setting::KeepAlive(_) => (
            "How long a thread above the core size may be idle",
            vec![defined("duration")],
        ),
        Setting::AllowCoreTimeout(_) => ("Whether idle core threads leave too", flag),
        Setting::QueueCapacity(_) => (
            "How many tasks may wait for a thread; 0 is a hand-off",
            capacity,
        ),
        Setting::MaxWaiting(_) => (
            "How many submitters may wait for room in the queue",
            capacity,
        ),
        Setting::Rejection(_) => (
            "What happens to a task that does not fit",
            vec![words(&POLICIES.map(|it| it.to_string()))],
        ),
        Setting::Growth(_) => (
            "Whether the pool queues first, grows first, or finds its own size",
            vec![words(&GROWTHS.map(|it| it.to_string()))],
        ),
        Setting::QueueTimeout(_) => ("A task that is queued for longer never runs", timeout),
        Setting::RunTimeout(_) => ("A task that runs for longer is reported", timeout),
        Setting::StopOnRunTimeout(_) => ("Whether such a task is also asked to stop", flag),
        Setting::TargetRunTime(_) => (
            "An automatic pool shrinks while its mean run time is above this",
            timeout,
        ),
    };
    let default = match default {
        Setting::CoreSize(_) | Setting::MaxSize(_) => "the CPUs available".into(),
        other => other.text(),
    };
    forms.push(defined("placeholder"));
    json!({ "description": format!("{meaning}. Default: {default}."), "anyOf": forms })
}
