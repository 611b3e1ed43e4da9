//! A document with the console's override of one instance laid over it.
//!
//! The layer is a JSON list of `[kind, name, key, value]`. It replaces values once the document has been read, so the
//! document may be in any format, with any profiles and placeholders.

use livepool_messages::feed::split_layer;
use livepool_messages::pool::{self, SettingValue};

use super::budget::Budget;
use super::document::Written;
use super::error::Place;
use super::placeholder::Environment;
use super::{ConfigError, Document, Problem, digest, kind_json, value};
use crate::settings::Kind;

/// Reads a document that may have a layer.
pub(crate) fn parse(name: &str, bytes: &[u8]) -> Result<Document, ConfigError> {
    parse_in(&Environment::of_process(), name, bytes)
}

pub(super) fn parse_in(
    environment: &Environment,
    name: &str,
    bytes: &[u8],
) -> Result<Document, ConfigError> {
    let (text, layer) = split_layer(bytes);
    let mut document = Document::parse_in(environment, name, text)?;
    if let Some(layer) = layer {
        apply(&mut document, layer, &environment.budget).map_err(|it| it.at(name))?;
        document.digest = Some(digest(&String::from_utf8_lossy(bytes)));
    }
    Ok(document)
}

fn apply(document: &mut Document, layer: &[u8], budget: &Budget) -> Result<(), Problem> {
    let mut values: Vec<(pool::Kind, String, String, SettingValue)> = serde_json::from_slice(layer)
        .map_err(|_| Problem::new("this livepool cannot read the console's override"))?;
    values.sort_by(|a, b| a.1.cmp(&b.1));
    for values in values.chunk_by(|a, b| a.1 == b.1) {
        let (kind, name, ..) = &values[0];
        let named = Kind::ALL.into_iter().find(|it| kind_json(*it) == *kind);
        let kind = document.kind_of(name).or(named).unwrap_or_default();
        let heading = Place::default().unwritten(kind.table()).unwritten(name);
        let read = |(_, _, key, value): &(_, _, String, SettingValue)| {
            let place = heading.unwritten(key);
            let key = kind.keys().into_iter().find(|it| it == key);
            let key =
                key.ok_or_else(|| place.problem(format!("is no setting of {}", kind.any())))?;
            let setting = value::setting(key, &value.to_string(), kind);
            Ok(Written {
                setting: setting.map_err(|it| place.problem(it))?,
                place,
                template: None,
                is_frozen: false,
            })
        };
        let values = values.iter().map(read).collect::<Result<_, Problem>>()?;
        document.replace_values(name, kind, heading, values, budget)?;
    }
    Ok(())
}
