//! The JSON Schema of the native document.

use serde_json::{Map, Value, json};

use super::{Document, MAX_POOLS, alerts};
use crate::settings::{self, MAX_THREADS, Setting, Settings};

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
    use settings::Value::{Capacity, Duration, Flag, Growth, Rejection, Size, Timeout};

    let (declaration, value) = (default.declaration(), default.value());
    let mut whole_number = json!({ "type": "integer", "minimum": declaration.least });
    let word = |word: &str| json!({ "const": word });
    let mut forms = match value {
        Size(_) => {
            whole_number["maximum"] = MAX_THREADS.into();
            vec![whole_number, defined("digits")]
        }
        Capacity(_) => vec![whole_number, defined("digits"), word("unbounded")],
        Duration(_) => vec![defined("duration")],
        Timeout(_) => vec![defined("duration"), word("none")],
        Flag(_) => vec![json!({ "type": "boolean" })],
        Rejection(_) | Growth(_) => {
            let words = Vec::from_iter(value.choices().iter().map(ToString::to_string));
            vec![json!({ "enum": words })]
        }
    };
    forms.push(defined("placeholder"));
    let default = match value {
        Size(_) => "the CPUs available".into(),
        other => other.to_string(),
    };
    json!({ "description": format!("{}. Default: {default}.", declaration.help), "anyOf": forms })
}
