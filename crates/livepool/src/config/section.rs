//! livepool's settings as one section of a host's own document.
//!
//! The rest of the text is the host's, and may hold secrets. It is parsed only to find the section,
//! and no error repeats any of it.

use super::error::Place;
use super::placeholder::Environment;
use super::syntax::{Field, Fields, Node, Syntax};
use super::table::fields_of;
use super::{Document, Problem, Quoted, native};

/// With its YAML aliases written out, a section may have this many keys and items.
const MAX_FIELDS: usize = 1 << 19;
/// It may have this many bytes of text, likewise.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Reads the section at a dotted path. Returns `None` if the text has no such section.
pub(super) fn read(
    section: &str,
    syntax: Syntax,
    text: &str,
    environment: &Environment,
) -> Result<Option<Document>, Problem> {
    let path = Vec::from_iter(section.split('.'));
    environment.budget.spend(text.len())?;
    let roots = syntax.parse_for(&path, text, &environment.budget);
    // What a parser takes for the key of a broken line may be a piece of a secret.
    let roots = roots.map_err(|it| Problem { key: None, ..it })?;
    let (heading, field) = match &find(&roots, &path)?[..] {
        [] => return Ok(None),
        [only] => only.clone(),
        [(_, first), (second, _), ..] => {
            let line = first.line;
            return Err(second.problem(format!("duplicate section; the first is on line {line}")));
        }
    };
    let fields = fields_of(&field.value, &heading)?;
    if !fits(fields, &mut (MAX_FIELDS, MAX_TEXT_BYTES)) {
        return Err(heading.problem("the section is too large, with its aliases written out"));
    }
    let document = native::read(fields, heading.clone(), environment);
    document.map(Some).map_err(|it| heading.locate(it))
}

pub(crate) fn missing(section: &str) -> Problem {
    let name = Quoted(section);
    Problem::new(match section.split('.').any(str::is_empty) {
        true => format!("{name} is no section's name; write keys with dots between them"),
        false => format!("the document has no section {name}"),
    })
}

/// Returns the fields at the path, in any of a text's documents. As with livepool's own keys, the
/// letter case may differ, but only if no key is spelled exactly.
fn find<'a>(roots: &'a [Fields], path: &[&str]) -> Result<Vec<(Place, &'a Field)>, Problem> {
    let mut tables = Vec::from_iter(roots.iter().map(|root| (Place::default(), root)));
    let mut found = Vec::new();
    for (depth, key) in path.iter().enumerate() {
        for (place, fields) in &tables {
            if let Some(flat) = fields.iter().find(|it| is_flat(&it.key, &path[depth..])) {
                let cause = "only .properties may have a key with dots; nest its parts";
                return Err(place.child(&flat.key, flat.line).problem(cause));
            }
        }
        let named = |is_same: fn(&str, &str) -> bool| {
            Vec::from_iter(tables.iter().flat_map(|(place, fields)| {
                let fields = fields.iter().filter(move |it| is_same(&it.key, key));
                // Two are enough to show that a key is repeated.
                fields.take(2).map(|it| (place.child(&it.key, it.line), it))
            }))
        };
        found = named(|a, b| a == b);
        if found.is_empty() {
            found = named(str::eq_ignore_ascii_case);
        }
        let table = |(place, field): &(Place, &'a Field)| match &field.value {
            Node::Table(fields) => Some((place.clone(), fields)),
            _ => None,
        };
        tables = found.iter().filter_map(table).collect();
    }
    Ok(found)
}

/// Whether one key with dots spells out the whole path, as Spring's YAML may.
fn is_flat(key: &str, path: &[&str]) -> bool {
    let mut parts = key.split('.');
    let is_next = |name: &&str| parts.next().is_some_and(|it| it.eq_ignore_ascii_case(name));
    key.contains('.') && path.iter().all(is_next)
}

/// Takes the fields and their text from what is `left`, and stops as soon as either runs out.
fn fits(fields: &[Field], left: &mut (usize, usize)) -> bool {
    fields.iter().all(|field| {
        let (text, inner) = match &field.value {
            Node::Null => ("", &[][..]),
            Node::Text(text) => (&**text, &[][..]),
            Node::List(inner) | Node::Table(inner) => ("", &**inner),
        };
        let bytes = left.1.checked_sub(field.key.len() + text.len());
        left.0.checked_sub(1).zip(bytes).is_some_and(|rest| {
            *left = rest;
            fits(inner, left)
        })
    })
}
