//! Writes the OpenAPI file from the routes, the types of their replies, the settings and the figures.

use std::collections::BTreeMap;

use livepool_messages::admin::Description;
use livepool_messages::error::ErrorReply;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::guard::Need;
use crate::settings::{self, Kind, Settings};
use crate::stats::FIGURES;

const REFUSALS: &str = "400 a bad parameter; 401 no token, a wrong one, or nobody signed in; \
    403 a read-only server, token or user, or a foreign Host or Origin; 404 no such pool; \
    409 a stale version, or nothing to undo; 413 a body over 64 KiB; 422 invalid settings.";

/// A route, apart from its handler.
pub(super) struct Operation {
    pub(super) id: &'static str,
    pub(super) method: &'static str,
    pub(super) path: &'static str,
    pub(super) need: Need,
    pub(super) query: &'static [Parameter],
    pub(super) reply: Content,
    pub(super) summary: &'static str,
}

/// A query parameter's name, JSON type and description.
pub(super) type Parameter = (&'static str, &'static str, &'static str);

pub(super) enum Content {
    /// The reply is text of this media type.
    Text(&'static str),
    Json(fn(&mut SchemaGenerator) -> Schema),
}

pub(super) const fn json<T: JsonSchema>() -> Content {
    Content::Json(SchemaGenerator::subschema_for::<T>)
}

pub(super) fn file<'a>(operations: impl Iterator<Item = &'a Operation>) -> String {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = BTreeMap::<_, Map<_, _>>::new();
    for it in operations {
        let methods = paths.entry(it.path).or_default();
        methods.insert(it.method.to_lowercase(), it.describe(&mut generator));
    }
    // Replies have this type's fields inline, but generated clients may name the type.
    generator.subschema_for::<Description>();
    let error = generator.subschema_for::<ErrorReply>();
    let mut file = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "livepool admin API",
            "version": "1",
            "description": "Reads need a token unless the server listens on loopback. Mounted in a service's own server, it has that one's sign-in instead. Replies may gain fields.",
        },
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Refusal": {"description": REFUSALS, "content": {"application/json": {"schema": error}}}},
            "schemas": generator.take_definitions(true),
        },
    });
    add_declared_keys(&mut file["components"]["schemas"]);
    format!("{file:#}\n")
}

/// The messages carry settings and figures as maps, so their keys come from the library's declarations.
fn add_declared_keys(schemas: &mut Value) {
    let edits = &mut schemas["Edits"];
    edits["type"] = "object".into();
    edits["additionalProperties"] = false.into();
    edits["description"] =
        "Any of the settings, spelled as in a document. Null clears that key's override.".into();
    schemas["Settings"]["description"] =
        "Spelled as in a document. Each kind has only its own settings.".into();
    require(&mut schemas["Settings"], "max_size");
    for setting in Settings::built_in(Kind::Threads).all_fields() {
        let property = &mut schemas["Settings"]["properties"][setting.key()];
        property["description"] = format!("{}.", setting.declaration().help).into();
        property["type"] = match setting.value() {
            settings::Value::Size(_)
            | settings::Value::OptionalSize(_)
            | settings::Value::Nice(_)
            | settings::Value::Capacity(_) => ["integer", "string"].into(),
            settings::Value::Flag(_) => "boolean".into(),
            _ => "string".into(),
        };
        schemas["Edits"]["properties"][setting.key()]["type"] =
            ["string", "integer", "boolean", "null"].into();
    }
    for figure in FIGURES {
        let property = require(&mut schemas["Stats"], figure.key);
        property["type"] = ["integer", "null"].into();
        property["description"] = figure.help.into();
    }
}

/// Makes the key a required property of the object, and returns that property's schema.
fn require<'a>(object: &'a mut Value, key: &str) -> &'a mut Value {
    match &mut object["required"] {
        Value::Array(keys) if keys.iter().any(|it| it == key) => {}
        Value::Array(keys) => keys.push(key.into()),
        none => *none = [key].into(),
    }
    &mut object["properties"][key]
}

impl Operation {
    fn describe(&self, generator: &mut SchemaGenerator) -> Value {
        let name = (self.path.contains("{name}"))
            .then_some(("path", ("name", "string", "Percent-encoded.")));
        let parameters = name
            .into_iter()
            .chain(self.query.iter().map(|it| ("query", *it)));
        let parameters = parameters.map(|(place, (name, kind, description))| {
            json!({"name": name, "in": place, "required": place == "path", "description": description, "schema": {"type": kind}})
        });
        // An empty requirement says that the token may be left out, as it may on loopback.
        let token = BTreeMap::from([("token", [""; 0])]);
        let security = match self.need {
            Need::Nothing => vec![],
            Need::Read => vec![BTreeMap::new(), token],
            Need::Change => vec![token],
        };
        let (media_type, schema) = match self.reply {
            Content::Text(media_type) => (media_type, generator.subschema_for::<String>()),
            Content::Json(schema) => ("application/json", schema(generator)),
        };
        let mut operation = json!({
            "operationId": self.id,
            "summary": self.summary,
            "security": security,
            "parameters": Vec::from_iter(parameters),
            "responses": {
                "200": {"description": "OK", "content": {media_type: {"schema": schema}}},
                "default": {"$ref": "#/components/responses/Refusal"},
            },
        });
        if self.method == "PATCH" {
            operation["requestBody"] = json!({
                "required": true,
                "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Edits"}}},
            });
        }
        operation
    }
}
