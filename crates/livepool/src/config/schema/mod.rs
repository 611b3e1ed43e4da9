//! The JSON Schema of the native document.

mod alerts;

use serde_json::{Value, json};

use super::{Document, MAX_POOLS};
use crate::settings::{self, Kind, MAX_THREADS, MAX_WEIGHT, NICE_VALUES, Setting, Settings};

impl Document {
    /// A JSON Schema of livepool's own document, for editors to complete and check it with.
    ///
    /// It describes the usual spelling. The reader also takes other letter cases and word styles.
    pub fn json_schema() -> String {
        let members = |kind, description: &str| {
            json!({
                "description": description,
                "type": "object",
                "maxProperties": MAX_POOLS,
                "propertyNames": { "minLength": 1 },
                "additionalProperties": table(keys(kind).chain([("alerts", defined("pool_alerts"))])),
            })
        };
        let mut schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "livepool",
            "type": "object",
            "additionalProperties": false,
            "anyOf": (["pools", "defaults", "alerts", "limits", "external"].map(|it| keyword("required", [it]))),
            "properties": {
                "$schema": { "type": "string" },
                "defaults": {
                    "description": "Settings for every thread pool in the registry.",
                    "allOf": [table(keys(Kind::Threads))],
                },
                "pools": members(Kind::Threads, "Each pool's settings, by its name."),
                "limits": members(Kind::Limit, "Each limit's settings, by its name."),
                "external": members(Kind::External, "The size of each pool that the program attaches, by its name."),
                "alerts": defined("alerts"),
            },
            "definitions": {
                "placeholder": matching(r"\$\{.+\}"),
                "digits": matching("^(0|[1-9][0-9]*)$"),
                "bytes": matching("^(0|[1-9][0-9]*) ?([KMGT]i?B|kB|B)$"),
                "by_cpus": {
                    "type": "string",
                    "pattern": by_cpus_pattern(),
                    "examples": ["cpus", "2 * cpus", "cpus + 1", "0.5 * cpus"],
                },
                "duration": {
                    "type": "string",
                    "pattern": r"^([0-9]+(\.[0-9]+)? ?[a-zµ]+ ?)+$",
                    "examples": ["500ms", "60s", "1m30s"],
                },
            },
        });
        let settings = Kind::ALL.into_iter().flat_map(|kind| {
            let fields = Settings::built_in(kind).fields().into_iter();
            fields.map(move |it| (definition(&it, kind), property(&it, kind)))
        });
        for (name, definition) in settings.chain(alerts::definitions()) {
            schema["definitions"][name] = definition;
        }
        format!("{schema:#}\n")
    }
}

/// Matches numbers and one `cpus`, with an operator between each two.
fn by_cpus_pattern() -> String {
    let number = r"[ (]*[0-9]*\.?[0-9]+([KMGT]i?B|kB|B)?[ )]*";
    format!("^({number}[-+*/])*[ (]*[Cc][Pp][Uu][Ss][ )]*([-+*/]{number})*$")
}

fn keys(kind: Kind) -> impl Iterator<Item = (&'static str, Value)> {
    let fields = Settings::built_in(kind).fields().into_iter();
    fields.map(move |it| (it.key(), defined(&definition(&it, kind))))
}

/// The name of a setting's definition. Kinds share one where they have the same default.
fn definition(default: &Setting, kind: Kind) -> String {
    let is_size = matches!(
        default.value(),
        settings::Value::Size(_) | settings::Value::OptionalSize(_)
    );
    let is_shared = !is_size && Setting::default_of(default.key()).as_ref() == Some(default);
    match kind == Kind::Threads || is_shared {
        true => format!("setting_{}", default.key()),
        false => format!("{kind}_{}", default.key()),
    }
}

fn property(default: &Setting, kind: Kind) -> Value {
    use settings::Value::{
        ByCpus, Capacity, Duration, Flag, Growth, Nice, OptionalSize, Rejection, Size, Timeout,
    };

    let (declaration, value) = (default.declaration(), default.value());
    let mut whole_number = integer_from(declaration.least);
    let word = |word: &str| keyword("const", word);
    let mut forms = match value {
        Size(_) | OptionalSize(_) if kind != Kind::Threads => {
            whole_number["maximum"] = MAX_WEIGHT.into();
            vec![whole_number, defined("digits"), defined("bytes")]
        }
        Size(_) | OptionalSize(_) => {
            whole_number["maximum"] = MAX_THREADS.into();
            vec![whole_number, defined("digits")]
        }
        Capacity(_) => vec![whole_number, defined("digits"), word("unbounded")],
        Duration(_) => vec![defined("duration")],
        Timeout(_) => vec![defined("duration"), word("none")],
        Flag(_) => vec![keyword("type", "boolean")],
        Nice(_) => vec![
            json!({ "type": "integer", "minimum": NICE_VALUES.start(), "maximum": NICE_VALUES.end() }),
            matching("^([-+]?1?[0-9]|-20)$"),
            word("none"),
        ],
        ByCpus(_) => unreachable!("no default is an expression"),
        Rejection(_) | Growth(_) => {
            let words = Vec::from_iter(value.choices(kind).iter().map(ToString::to_string));
            vec![keyword("enum", words)]
        }
    };
    forms.extend(matches!(value, OptionalSize(_)).then(|| word("none")));
    let is_count = matches!(value, Size(_) | OptionalSize(_) | Capacity(_));
    forms.extend(is_count.then(|| defined("by_cpus")));
    let default = match value {
        Size(_) if kind == Kind::External => "the size that the pool came with".into(),
        Size(_) if kind == Kind::Threads => "the CPUs available".into(),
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
