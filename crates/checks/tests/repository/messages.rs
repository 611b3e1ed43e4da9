//! The first release's real messages, in `surface/first-release`, are still read, and mean the same.

use livepool_messages::admin::{
    AdvisedPools, Alerts, Amended, Changes, Pools, Samples, Status, Workers,
};
use livepool_messages::alert::Alert;
use livepool_messages::error::ErrorReply;
use livepool_messages::feed::Feed;
use livepool_messages::report::{Posted, ReportAnswer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{files, read};

/// Reads a message into its type, and writes it again.
type RoundTrip = fn(&str) -> serde_json::Result<Value>;

fn through<T: Serialize + DeserializeOwned>(text: &str) -> serde_json::Result<Value> {
    serde_json::to_value(serde_json::from_str::<T>(text)?)
}

const MESSAGES: [(&str, RoundTrip); 14] = [
    ("report", |it| serde_json::to_value(Posted::parse(it)?)),
    ("leaving", |it| serde_json::to_value(Posted::parse(it)?)),
    ("report-answer", through::<ReportAnswer>),
    ("feed", through::<Feed>),
    ("error", through::<ErrorReply>),
    ("alert", through::<Alert>),
    ("alerts", through::<Alerts>),
    ("status", through::<Status>),
    ("pools", through::<Pools>),
    ("samples", through::<Samples>),
    ("workers", through::<Workers>),
    ("amended", through::<Amended>),
    ("changes", through::<Changes>),
    ("advice", through::<AdvisedPools>),
];

fn released() -> [(&'static str, Value, RoundTrip); MESSAGES.len()] {
    assert_eq!(
        files("surface/first-release", "json").count(),
        MESSAGES.len()
    );
    MESSAGES.map(|(name, round_trip)| {
        let text = read(format!("surface/first-release/{name}.json"));
        (name, text.parse().unwrap(), round_trip)
    })
}

/// Returns the JSON pointer of the value at `place`, and of everything inside it.
fn pointers(value: &Value, place: String) -> Vec<String> {
    let inner = |key: &dyn std::fmt::Display, it| pointers(it, format!("{place}/{key}"));
    let inside: Vec<_> = match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| inner(key, it)).collect(),
        Value::Array(items) => (0..)
            .zip(items)
            .flat_map(|(index, it)| inner(&index, it))
            .collect(),
        _ => Vec::new(),
    };
    [vec![place], inside].concat()
}

/// Returns the pointer of each object that is a struct. The others are maps by the key of a setting.
fn structs(message: &Value) -> impl Iterator<Item = String> {
    let is_map = |place: &str| {
        ["/settings", "/layers", "/expires"]
            .iter()
            .any(|it| place.ends_with(it))
    };
    let places = pointers(message, String::new()).into_iter();
    places.filter(move |it| message.pointer(it).unwrap().is_object() && !is_map(it))
}

#[test]
fn each_released_value_is_read_and_written_as_it_was() {
    for (name, message, round_trip) in released() {
        let written = round_trip(&message.to_string()).unwrap_or_else(|it| panic!("{name}: {it}"));
        for place in pointers(&message, String::new()) {
            let (old, new) = (message.pointer(&place).unwrap(), written.pointer(&place));
            if !old.is_object() && !old.is_array() {
                assert_eq!(new, Some(old), "{name}{place}");
            }
        }
    }
}

#[test]
fn a_message_that_lacks_a_released_field_is_refused() {
    for (name, message, round_trip) in released() {
        for place in structs(&message) {
            for key in message.pointer(&place).unwrap().as_object().unwrap().keys() {
                let mut lacking = message.clone();
                lacking
                    .pointer_mut(&place)
                    .unwrap()
                    .as_object_mut()
                    .unwrap()
                    .remove(key);
                let outcome = round_trip(&lacking.to_string());
                assert!(outcome.is_err(), "{name}{place}/{key} is not required");
            }
        }
    }
}

#[test]
fn a_field_of_a_later_release_is_ignored() {
    for (name, message, round_trip) in released() {
        let mut later = message.clone();
        for place in structs(&message) {
            later.pointer_mut(&place).unwrap()["added_later"] = ["anything"].into();
        }
        let [old, new] = [message, later].map(|it| round_trip(&it.to_string()).unwrap());
        assert_eq!(new, old, "{name}");
    }
}
