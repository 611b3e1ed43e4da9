//! The JSON Schema of the native document.

mod alerts;

use serde_json::{Value, json};

use super::{Document, MAX_POOLS};
use crate::settings::{self, MAX_THREADS, Setting, Settings};

impl Document {
    /// A JSON Schema of livepool's own document, for editors to complete and check it with.
    ///
    /// It describes the usual spelling. The reader also takes other letter cases and word styles.
    pub fn json_schema() -> String {
        let fields = Settings::built_in().fields();
        let name = |setting: &Setting| format!("setting_{}", setting.key());
        let settings = || fields.iter().map(|it| (it.key(), defined(&name(it))));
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
                    "allOf": [table(settings())],
                },
                "pools": {
                    "description": "Each pool's settings, by its name.",
                    "type": "object",
                    "maxProperties": MAX_POOLS,
                    "propertyNames": { "minLength": 1 },
                    "additionalProperties": table(settings().chain([("alerts", defined("pool_alerts"))])),
                },
                "alerts": defined("alerts"),
            },
            "definitions": {
                "placeholder": matching(r"\$\{.+\}"),
                "digits": matching("^(0|[1-9][0-9]*)$"),
                "duration": {
                    "type": "string",
                    "pattern": r"^([0-9]+(\.[0-9]+)? ?[a-zµ]+ ?)+$",
                    "examples": ["500ms", "60s", "1m30s"],
                },
            },
        });
        let settings = fields.iter().map(|it| (name(it), property(it)));
        for (name, definition) in settings.chain(alerts::definitions()) {
            schema["definitions"][name] = definition;
        }
        format!("{schema:#}\n")
    }
}

fn property(default: &Setting) -> Value {
    use settings::Value::{Capacity, Duration, Flag, Growth, Rejection, Size, Timeout};

    let (declaration, value) = (default.declaration(), default.value());
    let mut whole_number = integer_from(declaration.least);
    let word = |word: &str| keyword("const", word);
    let forms = match value {
        Size(_) => {
            whole_number["maximum"] = MAX_THREADS.into();
            vec![whole_number, defined("digits")]
        }
        Capacity(_) => vec![whole_number, defined("digits"), word("unbounded")],
        Duration(_) => vec![defined("duration")],
        Timeout(_) => vec![defined("duration"), word("none")],
        Flag(_) => vec![keyword("type", "boolean")],
        Rejection(_) | Growth(_) => {
            let words = Vec::from_iter(value.choices().iter().map(ToString::to_string));
            vec![keyword("enum", words)]
        }
    };
    let default = match value {
        Size(_) => "the CPUs available".into(),
        other => other.to_string(),
    };
    described(&format!("{}. Default: {default}.", declaration.help), forms)
}

/// Returns the schema `{ name: value }`.
fn keyword(name: &str, value: impl Into<Value>) -> Value {
    Value::from_iter([(name, value)])
}

fn defined(name: &str) -> Value {
    keyword("$ref", format!("#/definitions/{name}"))
}

fn matching(pattern: &str) -> Value {
    json!({ "type": "string", "pattern": pattern })
}

fn integer_from(least: usize) -> Value {
    json!({ "type": "integer", "minimum": least })
}

/// Returns the schema of a key that takes any of `forms`, or a placeholder.
fn described(description: &str, mut forms: Vec<Value>) -> Value {
    forms.push(defined("placeholder"));
    json!({ "description": description, "anyOf": forms })
}

/// Returns the schema of a table that may be empty, and has no keys but these.
fn table<'a>(keys: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let properties = Value::from_iter(keys);
    json!({ "type": ["object", "null"], "additionalProperties": false, "properties": properties })
}
