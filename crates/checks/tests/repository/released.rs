//! Whatever the copies in `surface/released` promise, today's files still promise.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{files, read};

/// A line of these files may gain words, such as a route's optional parameter or a flag's default.
const GROWING: [&str; 4] = [
    "admin-routes.txt",
    "commands.txt",
    "console-routes.txt",
    "features.txt",
];

/// Returns each line, with the line that it is indented under in front of it.
fn lines(text: &str) -> Vec<String> {
    let mut heading = "";
    Vec::from_iter(text.lines().map(|line| match line.strip_prefix("    ") {
        Some(flag) => format!("{heading} {flag}"),
        None => {
            heading = line;
            with_sorted_bounds(line)
        }
    }))
}

/// The bounds of an automatic trait follow the order of private fields, which promises nothing.
fn with_sorted_bounds(line: &str) -> String {
    let Some((item, bounds)) = line.split_once(" where ") else {
        return line.into();
    };
    let mut bounds = Vec::from_iter(bounds.split(", "));
    if item.starts_with("impl") {
        bounds.sort_unstable();
    }
    format!("{item} where {}", bounds.join(", "))
}

/// Whether `line` starts with the first word of `released`, and has its other words in order.
fn has_grown_from(released: &str, line: &str) -> bool {
    let [mut old, mut new] = [released, line].map(|it| {
        let words = it.split([' ', ',', '[', ']']);
        words.filter(|it| !it.is_empty())
    });
    old.next() == new.next() && old.all(|word| new.any(|it| it == word))
}

fn lost_lines(name: &str, released: &str, current: &str) -> Vec<String> {
    let (mut lost, current) = (lines(released), lines(current));
    let may_grow = GROWING.contains(&name);
    lost.retain(|old| !(current.iter()).any(|it| it == old || may_grow && has_grown_from(old, it)));
    lost
}

/// Adds each key that `schema` takes at `path`, and each type and word that a key may have.
fn add_keys(root: &Value, schema: &Value, path: &str, keys: &mut BTreeSet<String>) {
    let each = |keyword: &str| match schema.get(keyword) {
        Some(Value::Array(items)) => &items[..],
        other => other.map_or(&[][..], std::slice::from_ref),
    };
    // A channel's keys depend on its kind.
    let kind = schema["properties"]["kind"]["const"].as_str();
    let path = &kind.map_or(path.into(), |kind| format!("{path}({kind})"));
    let values = ["type", "enum", "const"].into_iter().flat_map(each);
    keys.extend(values.map(|it| format!("{path}: {it}")));

    let target = schema["$ref"]
        .as_str()
        .map(|it| root.pointer(&it[1..]).unwrap());
    let forms = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(each);
    for form in forms.chain(target) {
        add_keys(root, form, path, keys);
    }
    let named = schema["properties"].as_object().into_iter().flatten();
    let others = ["additionalProperties", "items"].into_iter().flat_map(each);
    for (key, inner) in (named.map(|(key, it)| (&**key, it))).chain(others.map(|it| ("*", it))) {
        add_keys(root, inner, &format!("{path}/{key}"), keys);
    }
}

fn lost_keys(released: &Value, current: &Value) -> Vec<String> {
    let [released, current] = [released, current].map(|schema| {
        let mut keys = BTreeSet::new();
        add_keys(schema, schema, "", &mut keys);
        keys
    });
    Vec::from_iter(released.difference(&current).cloned())
}

fn schema(folder: &str) -> Value {
    read(format!("{folder}/livepool.schema.json"))
        .parse()
        .unwrap()
}

#[test]
fn no_released_line_is_lost() {
    let released = Vec::from_iter(files("surface/released", "txt"));
    assert!(released.len() >= 6, "a released file is missing");
    for file in released {
        let name = file.file_name().unwrap().to_str().unwrap();
        let lost = lost_lines(name, &read(&file), &read(format!("surface/{name}")));
        assert!(lost.is_empty(), "surface/{name} has lost {lost:#?}");
    }
}

#[test]
fn no_released_key_is_lost() {
    let lost = lost_keys(&schema("surface/released"), &schema("docs"));
    assert!(lost.is_empty(), "the schema has lost {lost:#?}");
}

#[test]
fn a_line_may_grow_and_may_not_change() {
    for (name, released, current, is_kept) in [
        ("admin-routes.txt", "/a GET x", "/a GET w x y", true),
        ("admin-routes.txt", "/a GET x", "/a GET y\n/b GET x", false),
        ("commands.txt", "a\n    --x", "a\n    --x $X = 1", true),
        ("commands.txt", "a\n    --x = 1", "a\n    --x = 10", false),
        ("commands.txt", "a\n    --x", "a\nb\n    --x", false),
        ("features.txt", r#"a ["b"]"#, r#"a ["b", "c"]"#, true),
        ("api.txt", "pub fn f(u8, u8)", "pub fn f(u8, u8, u8)", false),
        ("api.txt", "impl where A, B", "impl where B, A", true),
        ("api.txt", "impl where A, B", "impl where A, B, C", false),
    ] {
        let lost = lost_lines(name, released, current);
        assert_eq!(lost.is_empty(), is_kept, "{released} as {current}");
    }
}

#[test]
fn a_key_may_be_described_anew_and_may_not_go() {
    let (released, mut current) = (schema("docs"), schema("docs"));
    current["definitions"]["quiet"]["description"] = "Other words.".into();
    assert_eq!(lost_keys(&released, &current), [""; 0]);

    let first_kind = &mut current["definitions"]["channels"]["additionalProperties"]["anyOf"][0];
    let keys = first_kind["properties"].as_object_mut().unwrap();
    keys.remove("secret");
    let expected = r#"/alerts/channels/*(dingtalk)/secret: "string""#;
    assert_eq!(lost_keys(&released, &current), [expected]);
}
