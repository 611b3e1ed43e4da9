//! The body of a request to change a pool. It has no placeholders, which would let a caller read the
//! process's environment.

use super::budget::Budget;
use super::error::Place;
use super::syntax::{Node, Syntax};
use super::table::{known_fields, text_of};
use super::{Problem, Quoted, decode, value};
use crate::settings::Setting;

pub(crate) struct BadEdit {
    /// `None` if the text as a whole is at fault.
    pub(crate) key: Option<String>,
    pub(crate) message: String,
}

/// Each key, with its value unless that is null.
pub(crate) fn read(body: &[u8]) -> Result<Vec<(&'static str, Option<Setting>)>, BadEdit> {
    read_json(body).map_err(|Problem { key, cause, .. }| BadEdit {
        message: key
            .as_ref()
            .map_or(cause.clone(), |key| format!("{key}: {cause}")),
        key,
    })
}

fn read_json(body: &[u8]) -> Result<Vec<(&'static str, Option<Setting>)>, Problem> {
    let text = decode(body)?;
    if text.trim().is_empty() {
        return Err(Problem::new(
            "expected a JSON object, such as {\"max_size\": 16}",
        ));
    }
    let root = Syntax::Json
        .parse(&text, &Budget::default())?
        .pop()
        .unwrap_or_default();
    let fields = known_fields(&root, &Place::default(), Setting::KEYS, |_| None)?;
    let edit = |(key, place, node): (_, Place, &Node)| {
        if let Node::Null = node {
            return Ok((key, None));
        }
        let text = text_of(node, &place)?;
        let invalid = |cause| place.problem(format!("{} {cause}", Quoted(text)));
        Ok((
            key,
            Some(value::setting(key, text.trim()).map_err(invalid)?),
        ))
    };
    fields.into_iter().map(edit).collect()
}
