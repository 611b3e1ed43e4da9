//! What `livepool check` prints.

use std::time::Duration;

use livepool::{ConfigError, Document, Kind};
use serde_json::{Number, Value, json};

use crate::table;
use crate::text::{printable_json, setting};

/// The settings that have a column of their own, and its heading. The others share the last.
const COLUMNS: [(&str, &str); 6] = [
    ("core_size", "CORE"),
    ("max_size", "MAX"),
    ("queue_capacity", "QUEUE"),
    ("keep_alive", "KEEP-ALIVE"),
    ("rejection", "REJECTION"),
    ("growth", "GROWTH"),
];

/// A setting's value, read back from how a document spells it.
enum Spelled {
    Number(Number),
    None,
    Flag(bool),
    Time(Option<Duration>),
    Word(String),
}

fn values(document: &Document, name: &str) -> Vec<(&'static str, Spelled)> {
    let read = |key: &str, text: String| {
        let is_time = key.ends_with("_timeout") || key.ends_with("_time");
        let none = if is_time {
            Spelled::Time(None)
        } else {
            Spelled::None
        };
        (text.parse().map(Spelled::Number).ok())
            .or(text.parse().map(Spelled::Flag).ok())
            .or((text == "none").then_some(none))
            .or((humantime::parse_duration(&text).ok()).map(|it| Spelled::Time(Some(it))))
            .unwrap_or(Spelled::Word(text))
    };
    let spelled = document.__spelled(name).into_iter();
    spelled.map(|(key, text)| (key, read(key, text))).collect()
}

impl Spelled {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
            Self::Time(Some(time)) => humantime::format_duration(*time).to_string(),
            Self::Time(None) | Self::None => "none".into(),
            Self::Word(word) => word.clone(),
        }
    }
}

pub fn text(document: &Document) -> String {
    let rows = Vec::from_iter(
        document
            .members()
            .map(|(name, it)| row(document, name, it.kind())),
    );
    // A document of thread pools alone has the columns that it always had.
    let kind = if document.pools().count() < rows.len() {
        "KIND"
    } else {
        ""
    };
    let pools = match rows.is_empty() {
        true => "The document is valid, and declares no pools.\n".into(),
        false => table::render(
            between(["POOL", kind], COLUMNS.map(|it| it.1), "OTHER"),
            &rows,
        ),
    };
    let warnings = warnings(document);
    let gap = if warnings.is_empty() { "" } else { "\n" };
    [&pools, gap, &warnings].concat()
}

pub fn warnings(document: &Document) -> String {
    let warnings = document.warnings().into_iter();
    warnings.map(|it| format!("warning: {it}\n")).collect()
}

fn row(document: &Document, name: &str, kind: Kind) -> [String; 9] {
    let (mut cells, mut other) = (COLUMNS.map(|_| "-".to_owned()), Vec::new());
    for (key, value) in values(document, name) {
        let text = setting(key, &value.text());
        match (COLUMNS.iter().position(|it| it.0 == key), &*text) {
            (Some(column), text) => cells[column] = text.into(),
            (None, "false" | "none" | "unbounded") => {}
            (None, "1") if key == "min_size" => {}
            (None, "true") => other.push(key.to_owned()),
            (None, text) => other.push(format!("{key} {text}")),
        }
    }
    let first = [name.escape_debug().to_string(), kind.to_string()];
    between(first, cells, other.join(", "))
}

fn between<T>([name, kind]: [T; 2], [a, b, c, d, e, f]: [T; 6], last: T) -> [T; 9] {
    [name, kind, a, b, c, d, e, f, last]
}

pub fn json(document: &Result<Document, ConfigError>) -> String {
    let report = match document {
        Ok(document) => json!({
            "pools": members(document, Kind::Threads),
            "limits": members(document, Kind::Limit),
            "external": members(document, Kind::External),
            "warnings": document.warnings(),
        }),
        Err(error) => json!({
            "error": {"message": error.to_string(), "line": error.line(), "key": error.key()},
        }),
    };
    printable_json(&report)
}

fn members(document: &Document, kind: Kind) -> Value {
    let members = document.members().filter(|(_, it)| it.kind() == kind);
    members.map(|(name, _)| member(document, name)).collect()
}

fn member(document: &Document, name: &str) -> Value {
    let field = |(key, value): (&str, Spelled)| match value {
        Spelled::Number(number) => (key.to_owned(), number.into()),
        Spelled::None => (key.to_owned(), Value::Null),
        Spelled::Flag(flag) => (key.to_owned(), flag.into()),
        Spelled::Time(time) => (format!("{key}_ms"), time.map(millis).into()),
        Spelled::Word(word) => (key.to_owned(), word.into()),
    };
    let fields = values(document, name).into_iter().map(field);
    let name = ("name".to_owned(), Value::from(name));
    std::iter::once(name).chain(fields).collect()
}

/// Returns milliseconds, as a whole number wherever that is exact.
fn millis(time: Duration) -> Value {
    match u64::try_from(time.as_millis()) {
        Ok(whole) if Duration::from_millis(whole) == time => whole.into(),
        _ => (time.as_nanos() as f64 / 1e6).into(),
    }
}
