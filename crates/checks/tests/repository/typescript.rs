//! Writes the types of messages as TypeScript, for the pages and for `surface`.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// Returns a line for each type that `add` gives the generator, and for each type inside those.
pub fn declarations(add: impl FnOnce(&mut SchemaGenerator)) -> Vec<String> {
    let types = definitions(add).into_iter();
    Vec::from_iter(types.map(|(name, schema)| format!("type {name} = {};", render(&schema))))
}

/// Returns a line for each field of each such type, so that a new field changes no line.
pub fn fields(add: impl FnOnce(&mut SchemaGenerator)) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, schema) in definitions(add) {
        match schema.get("properties") {
            Some(_) => lines.extend(properties(&schema).map(|it| format!("{name}.{it}"))),
            None => lines.push(format!("{name}: {}", render(&schema))),
        }
    }
    lines
}

fn definitions(add: impl FnOnce(&mut SchemaGenerator)) -> Map<String, Value> {
    let mut generator = SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator();
    add(&mut generator);
    generator.take_definitions(true)
}

fn properties(object: &Value) -> impl Iterator<Item = String> {
    let required = object["required"].as_array();
    object["properties"]
        .as_object()
        .unwrap()
        .iter()
        .map(move |(key, schema)| {
            let is_required = required.is_some_and(|keys| keys.iter().any(|it| it == key));
            format!(
                "{key}{}: {}",
                if is_required { "" } else { "?" },
                render(schema)
            )
        })
}

fn render(schema: &Value) -> String {
    let join = |list: &Value, each: &dyn Fn(&Value) -> String, separator| {
        Vec::from_iter(list.as_array().unwrap().iter().map(each)).join(separator)
    };
    let of_kind = |kind: &Value| match kind.as_str().unwrap() {
        "integer" => "number".into(),
        "array" => match schema.get("prefixItems") {
            Some(items) => format!("[{}]", join(items, &render, ", ")),
            None => format!("Array<{}>", render(&schema["items"])),
        },
        "object" => match schema.get("properties") {
            Some(_) => format!("{{ {} }}", Vec::from_iter(properties(schema)).join("; ")),
            None => format!(
                "Record<string, {}>",
                render(&schema["additionalProperties"])
            ),
        },
        primitive => primitive.into(),
    };
    if let Some(target) = schema["$ref"].as_str() {
        target.rsplit('/').next().unwrap().into()
    } else if let Some(choices) = schema.get("anyOf").or(schema.get("oneOf")) {
        join(choices, &render, " | ")
    } else if let Some(values) = schema.get("enum") {
        join(values, &Value::to_string, " | ")
    } else if schema["type"].is_array() {
        join(&schema["type"], &of_kind, " | ")
    } else {
        of_kind(&schema["type"])
    }
}
