//! The keys of livepool's own document.

use super::tree::{Field, Node};
use super::{Document, MAX_POOLS, Place, Problem, Quoted, Section, spelling, value};
use crate::settings::{Layers, Setting};

pub(super) fn read(root: &[Field]) -> Result<Document, Problem> {
    if root.is_empty() {
        return Err(Problem::new(
            "the document is empty; it needs a [pools.NAME] or [defaults] heading",
        ));
    }
    let mut document = Document::default();
    let mut pools = Vec::new();
    for (key, place, value) in known_fields(root, &Place::default(), &["defaults", "pools"])? {
        if key == "defaults" {
            document.defaults = section(value, place)?;
        } else {
            pools = entries(value, &place)?;
        }
    }

    let defaults = Layers {
        defaults: document.defaults.values.clone(),
        ..Layers::default()
    };
    (defaults.resolve()).map_err(|invalid| document.defaults.blame(&invalid))?;
    for (name, entry) in pools {
        document.entries.insert(name.to_owned(), entry);
        (document.layers(name).resolve()).map_err(|invalid| document.blame(name, &invalid))?;
    }
    Ok(document)
}

fn entries<'a>(pools: &'a Node, place: &Place) -> Result<Vec<(&'a str, Section)>, Problem> {
    let pools = table(pools, place)?;
    if pools.len() > MAX_POOLS {
        let count = pools.len();
        return Err(place.problem(format!("{count} pools are over the limit of {MAX_POOLS}")));
    }
    let entry = |pool: &'a Field| {
        let place = place.child(&pool.key, pool.line);
        if pool.key.is_empty() {
            return Err(place.problem("a pool's name must not be empty"));
        }
        Ok((pool.key.as_str(), section(&pool.value, place)?))
    };
    pools.iter().map(entry).collect()
}

fn section(settings: &Node, heading: Place) -> Result<Section, Problem> {
    let mut section = Section::default();
    for (key, place, value) in known_fields(table(settings, &heading)?, &heading, Setting::KEYS)? {
        let Node::Text(text) = value else {
            return Err(place.problem("expected a single value"));
        };
        let setting = value::setting(key, text.trim())
            .map_err(|cause| place.problem(format!("{} {cause}", Quoted(text))))?;
        section.values.set(setting);
        section.places.push((key, place));
    }
    Ok(Section { heading, ..section })
}

fn table<'a>(node: &'a Node, place: &Place) -> Result<&'a [Field], Problem> {
    match node {
        Node::Table(fields) => Ok(fields),
        Node::Text(_) | Node::List => {
            Err(place.problem("expected a table, such as [defaults] or [pools.NAME]"))
        }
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
            return Err(place.problem(format!("duplicate of {}", first.path)));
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
        "a setting belongs under [defaults] or [pools.NAME]".into()
    } else if is_misspelt || !is_pool {
        spelling::advice(&field.key, known)
    } else if parent.path.is_empty() {
        "a pool is declared as [pools.NAME]".into()
    } else {
        "a pool's name needs quotes if it has a dot: [pools.\"a.b\"]".into()
    }
}
