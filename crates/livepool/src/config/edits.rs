//! The body of a request to change a pool. It has no placeholders, which would let a caller read the
//! process's environment.

use super::budget::Budget;
use super::error::Place;
use super::native::misplaced;
use super::syntax::{Node, Syntax};
use super::table::{known_fields, text_of};
use super::{Problem, Quoted, decode, value};
use crate::settings::{Kind, Setting};

pub(crate) struct BadEdit {
    /// The key at fault. It is `None` if the whole text is at fault.
    pub(crate) key: Option<String>,
    pub(crate) message: String,
}

/// Returns each key with its value, or with `None` for a null.
pub(crate) fn read(
    body: &[u8],
    kind: Kind,
) -> Result<Vec<(&'static str, Option<Setting>)>, BadEdit> {
    read_json(body, kind).map_err(|Problem { key, cause, .. }| BadEdit {
        message: key
            .as_ref()
            .map_or(cause.clone(), |key| format!("{key}: {cause}")),
        key,
    })
}

fn read_json(body: &[u8], kind: Kind) -> Result<Vec<(&'static str, Option<Setting>)>, Problem> {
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
    let keys = kind.keys();
    let fields = known_fields(&root, &Place::default(), &keys, |field| {
        let is_setting = |key: &&str| key.eq_ignore_ascii_case(&field.key);
        (Setting::KEYS.iter().any(is_setting)).then(|| misplaced(&field.key, &keys))
    })?;
    let edit = |(key, place, node): (_, Place, &Node)| {
        if let Node::Null = node {
            return Ok((key, None));
        }
        let text = text_of(node, &place)?;
        let invalid = |cause| place.problem(format!("{} {cause}", Quoted(text)));
        Ok((
            key,
            Some(value::setting(key, text.trim(), kind).map_err(invalid)?),
        ))
    };
    fields.into_iter().map(edit).collect()
}
