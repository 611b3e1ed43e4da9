//! The keys of livepool's own document.

use super::document::{Section, Written, check_pool_count};
use super::error::Place;
use super::placeholder::{Environment, Filler};
use super::syntax::{Field, Node, segments};
use super::{Document, Problem, spelling, value};
use crate::settings::Setting;

/// `$schema` is for editors.
const ROOT_KEYS: [&str; 3] = ["defaults", "pools", "$schema"];

/// Whether a key, which may be dotted, is one of ours.
pub(super) fn is_root_key(key: &str) -> bool {
    let first = segments(key).next().unwrap_or_default();
    ROOT_KEYS.iter().any(|it| it.eq_ignore_ascii_case(first))
}

pub(super) fn read(root: &[Field], environment: &Environment) -> Result<Document, Problem> {
    let filler = Filler::new(environment);
    let (mut defaults, mut pools) = (None, None);
    for (key, place, value) in known_fields(root, &Place::default(), &ROOT_KEYS)? {
        match key {
            "defaults" => defaults = Some(section(value, place, &filler)?),
            "pools" => pools = Some((table(value, &place)?, place)),
            _ => {}
        }
    }
    if defaults.is_none() && pools.is_none() {
        return Err(empty());
    }

    let mut document = Document::with_defaults(defaults.unwrap_or_default())?;
    let (pools, place) = pools.unwrap_or_default();
    check_pool_count(pools.len(), &place)?;
    for pool in pools {
        let place = place.child(&pool.key, pool.line);
        if pool.key.is_empty() {
            return Err(place.problem("a pool's name must not be empty"));
        }
        let section = section(&pool.value, place, &filler)?;
        if document.declares(&pool.key) {
            return Err(section.heading.problem("duplicate key"));
        }
        if &*pool.key == "defaults" || Setting::KEYS.contains(&&*pool.key) {
            let cause = "this is read as a pool's name; is it at the right level?";
            document.remarks.push(section.heading.problem(cause));
        }
        document.add(&pool.key, section)?;
    }
    Ok(document)
}

pub(super) fn empty() -> Problem {
    Problem::new("the document is empty; it needs \"pools\" or \"defaults\"")
}

fn section(settings: &Node, heading: Place, filler: &Filler<'_>) -> Result<Section, Problem> {
    let fields = match settings {
        Node::Null => &[],
        settings => table(settings, &heading)?,
    };
    let mut values = Vec::with_capacity(fields.len());
    for (key, place, value) in known_fields(fields, &heading, Setting::KEYS)? {
        let written = match value {
            Node::Text(text) => text,
            Node::Null => return Err(place.problem("has no value")),
            _ => return Err(place.problem("expected a single value")),
        };
        let setting = filler.read(written, |text| value::setting(key, text));
        values.push(Written {
            setting: setting.map_err(|cause| place.problem(cause))?,
            template: written.contains("${").then(|| written.to_string()),
            is_frozen: false,
            place,
        });
    }
    Ok(Section { heading, values })
}

fn table<'a>(node: &'a Node, place: &Place) -> Result<&'a [Field], Problem> {
    match node {
        Node::Table(fields) => Ok(fields),
        // More likely a file that was cut short than a wish for no pools.
        Node::Null => Err(place.problem("has nothing under it; for no pools, write {}")),
        Node::Text(_) => Err(place.problem("expected a table of keys and values")),
        Node::List(_) => Err(place.problem("expected a table of keys and values, not a list")),
    }
}

/// Each field under its proper spelling. Keys match in any letter case.
fn known_fields<'a>(
    fields: &'a [Field],
    parent: &Place,
    known: &[&'static str],
) -> Result<Vec<(&'static str, Place, &'a Node)>, Problem> {
    let mut found: Vec<(&str, Place, &Node)> = Vec::new();
    for field in fields {
        let place = parent.child(&field.key, field.line);
        let Some(&key) = known.iter().find(|it| it.eq_ignore_ascii_case(&field.key)) else {
            return Err(place.problem(format!("unknown key; {}", advice(field, parent, known))));
        };
        if let Some((_, first, _)) = found.iter().find(|(held, ..)| *held == key) {
            let line = first.line.unwrap_or_default();
            return Err(place.problem(format!("duplicate of {} on line {line}", first.path)));
        }
        found.push((key, place, &field.value));
    }
    Ok(found)
}

fn advice(field: &Field, parent: &Place, known: &[&str]) -> String {
    let is_setting = |key: &str| Setting::KEYS.iter().any(|it| it.eq_ignore_ascii_case(key));
    let is_pool =
        matches!(&field.value, Node::Table(it) if it.iter().any(|it| is_setting(&it.key)));
    let is_misspelt = spelling::closest(&field.key, known.iter().copied()).is_some();
    if is_setting(&field.key) {
        "a setting belongs under defaults or pools.NAME".into()
    } else if is_misspelt || !is_pool {
        spelling::advice(&field.key, known)
    } else if parent.path.is_empty() {
        "a pool belongs under pools".into()
    } else {
        "a pool's name with a dot is pools.\"a.b\" in TOML, and pools[a.b] in .properties".into()
    }
}
