//! The keys of livepool's own document.

use super::document::{Section, Written, check_pool_count};
use super::error::Place;
use super::placeholder::{Environment, Resolver};
use super::syntax::{Field, Node, segments};
use super::table::{Table, fields_of, text_of};
use super::{Document, Problem, spelling, value};
use crate::settings::{Kind, Setting};

/// `$schema` is for editors.
const ROOT_KEYS: [&str; 6] = [
    "defaults", "pools", "limits", "external", "alerts", "$schema",
];

/// Whether a key, which may be dotted, starts with a root key of the native document.
pub(super) fn is_root_key(key: &str) -> bool {
    let first = segments(key).next().unwrap_or_default();
    ROOT_KEYS.iter().any(|it| it.eq_ignore_ascii_case(first))
}

pub(super) fn read(
    root: &[Field],
    heading: Place,
    environment: &Environment,
) -> Result<Document, Problem> {
    let resolver = Resolver::new(environment);
    let is_foreign = |field: &Field| {
        let is_ours = is_root_key(&field.key) || spelling::closest(&field.key, ROOT_KEYS).is_some();
        !is_ours && advice(field, true, &ROOT_KEYS).is_none()
    };
    if heading.path.is_empty() && !root.is_empty() && root.iter().all(is_foreign) {
        return Err(no_pools());
    }
    let root = known(root, heading, &resolver, &ROOT_KEYS)?;
    if root.fields.iter().all(|(key, ..)| *key == "$schema") {
        return Err(empty());
    }

    let mut defaults = Section::default();
    if let Some((place, node)) = root.node("defaults") {
        let table = known(
            fields_of(node, place)?,
            place.clone(),
            &resolver,
            &Kind::Threads.keys(),
        )?;
        defaults = section(&table, Kind::Threads)?;
    }
    let mut document = Document::with_defaults(defaults)?;
    if let Some((place, node)) = root.node("alerts") {
        document.set_alerts(node, place, &resolver)?;
    }
    for kind in Kind::ALL {
        if let Some((place, node)) = root.node(kind.table()) {
            read_members(&mut document, kind, node, place, &resolver)?;
        }
    }
    Ok(document)
}

fn read_members(
    document: &mut Document,
    kind: Kind,
    node: &Node,
    place: &Place,
    resolver: &Resolver<'_>,
) -> Result<(), Problem> {
    // An empty table is more likely a file that was cut short than a wish for no members.
    if let Node::Null = node {
        let cause = format!("has nothing under it; for no {}s, write {{}}", kind.noun());
        return Err(place.problem(cause));
    }
    let (pools, pool_keys) = (
        fields_of(node, place)?,
        [kind.keys(), vec!["alerts"]].concat(),
    );
    check_pool_count(document.entries.len() + pools.len(), place)?;
    for pool in pools {
        let place = place.child(&pool.key, pool.line);
        if pool.key.is_empty() {
            return Err(place.problem("a pool's name must not be empty"));
        }
        let table = known(fields_of(&pool.value, &place)?, place, resolver, &pool_keys)?;
        let section = section(&table, kind)?;
        match document.kind_of(&pool.key) {
            Some(first) if first == kind => return Err(section.heading.problem("duplicate key")),
            Some(first) => {
                let table = first.table();
                let cause =
                    format!("this name is under {table} too; all kinds share one set of names");
                return Err(section.heading.problem(cause));
            }
            None => {}
        }
        if &*pool.key == "defaults" || Setting::KEYS.contains(&&*pool.key) {
            let cause = "this is read as a pool's name; is it at the right level?";
            document.warnings.push(section.heading.problem(cause));
        }
        document.add(&pool.key, kind, section, resolver.budget())?;
        if let Some((place, node)) = table.node("alerts") {
            document.set_pool_alerts(node, place, resolver)?;
        }
    }
    Ok(())
}

/// Makes the error for a file that is all about something else.
pub(super) fn no_pools() -> Problem {
    Problem::new(
        "it declares no pool: there is nothing under pools, limits, external, dynamictp, \
         spring.dynamic.tp or spring.dynamic.thread-pool",
    )
}

pub(super) fn empty() -> Problem {
    Problem::new("the document is empty; it needs a table such as \"pools\" or \"limits\"")
}

fn section(table: &Table<'_>, kind: Kind) -> Result<Section, Problem> {
    let (mut values, mut deferred) = (Vec::with_capacity(table.fields.len()), Vec::new());
    for (key, place, node) in table.fields.iter().filter(|(key, ..)| *key != "alerts") {
        let written = text_of(node, place)?;
        if table.resolver.defers(written) {
            deferred.push((*key, written.to_owned()));
            continue;
        }
        let setting = table
            .resolver
            .read(written, |text| value::setting(key, text, kind));
        values.push(Written {
            setting: setting.map_err(|cause| place.problem(cause))?,
            template: written.contains("${").then(|| written.to_string()),
            is_frozen: false,
            place: place.clone(),
        });
    }
    let heading = table.heading.clone();
    Ok(Section {
        heading,
        values,
        deferred,
    })
}

fn known<'a>(
    fields: &'a [Field],
    heading: Place,
    resolver: &'a Resolver<'a>,
    keys: &[&'static str],
) -> Result<Table<'a>, Problem> {
    let is_root = keys == ROOT_KEYS;
    Table::new(fields, heading, resolver, keys, |it| {
        advice(it, is_root, keys)
    })
}

fn advice(field: &Field, is_root: bool, known: &[&str]) -> Option<&'static str> {
    let is_setting = |key: &str| Setting::KEYS.iter().any(|it| it.eq_ignore_ascii_case(key));
    let is_pool =
        matches!(&field.value, Node::Table(it) if it.iter().any(|it| is_setting(&it.key)));
    let is_misspelt = spelling::closest(&field.key, known.iter().copied()).is_some();
    if is_setting(&field.key) && !is_root {
        Some(misplaced(&field.key, known))
    } else if is_setting(&field.key) {
        Some("a setting belongs under defaults or pools.NAME")
    } else if field.key.eq_ignore_ascii_case("alerts") {
        Some("the alerts of every pool belong under alerts, at the top")
    } else if is_misspelt || !is_pool {
        None
    } else if is_root {
        Some("a pool belongs under pools")
    } else if known.contains(&"min_size") {
        Some("a limit's name with a dot is limits.\"a.b\" in TOML, and limits[a.b] in .properties")
    } else if !known.contains(&"queue_capacity") {
        Some("a name with a dot is external.\"a.b\" in TOML, and external[a.b] in .properties")
    } else {
        Some("a pool's name with a dot is pools.\"a.b\" in TOML, and pools[a.b] in .properties")
    }
}

/// Says why a setting is not among the `known` ones.
pub(super) fn misplaced(key: &str, known: &[&str]) -> &'static str {
    if !known.contains(&"queue_capacity") {
        "an external pool has only max_size"
    } else if key.eq_ignore_ascii_case("min_size") {
        "only a limit has this setting; a thread pool has core_size"
    } else if key.eq_ignore_ascii_case("core_size") {
        "only a thread pool has this setting; a limit has min_size"
    } else {
        "only a thread pool has this setting"
    }
}
