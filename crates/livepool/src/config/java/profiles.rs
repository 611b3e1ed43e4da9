//! Which of a file's documents count.

use std::collections::HashSet;

use super::property::{Key, Property, Sources};
use super::remarks::Remarks;
use crate::config::budget::{allocation, map_entry};
use crate::config::placeholder::{Environment, Filler, Lookup};
use crate::config::syntax::{MAX_DEPTH, too_deep};
use crate::config::{Problem, Quoted};

const OPERATORS: [char; 5] = ['&', '|', '!', '(', ')'];

/// Merges the documents that apply. The later one wins.
pub(super) fn merge(
    documents: &[Property],
    environment: &Environment,
    remarks: &Remarks<'_>,
) -> Result<Property, Problem> {
    let budget = &environment.budget;
    budget.spend(2 * documents.len() * size_of::<&Property>())?;
    let common = Vec::from_iter(documents.iter().filter(|it| condition(it).is_none()));
    let root = &Property::overlay(&common, budget)?;
    let sources = Sources { environment, root };
    let filler = Filler::new(&sources);
    let mut active = None;

    let mut applying = Vec::with_capacity(documents.len());
    for document in documents {
        if let Some(key) = condition(document) {
            let active = match &active {
                Some(active) => active,
                None => active.insert(active_profiles(&sources, &filler, remarks)?),
            };
            let mut holds = false;
            for expression in words(&key, &filler)? {
                environment.note_profiles(expression.split(OPERATORS).flat_map(split));
                holds |= evaluate(&expression, active).map_err(|it| key.place.problem(it.cause))?;
            }
            if !holds {
                continue;
            }
        }
        if let Some(key) = Key::root(document).get("spring.config.activate.on-cloud-platform") {
            remarks.add(
                &key,
                "livepool does not detect platforms, and skips this document",
            );
            continue;
        }
        applying.push(document);
    }
    let is_same = |(a, b): (&&Property, &&Property)| std::ptr::eq(*a, *b);
    if applying.len() == common.len() && applying.iter().zip(&common).all(is_same) {
        return Ok(root.clone());
    }
    Property::overlay(&applying, budget)
}

/// The key that limits a document to some profiles. Before Boot 2.4 it was `spring.profiles`.
pub(super) fn condition(document: &Property) -> Option<Key<'_>> {
    let root = Key::root(document);
    let is_value = |key: &Key<'_>| key.property.is_list() || !key.has_children();
    (root.get("spring.config.activate.on-profile"))
        .or_else(|| root.get("spring.profiles").filter(is_value))
        .filter(|key| !key.is_blank())
}

fn active_profiles(
    sources: &Sources<'_>,
    filler: &Filler<'_>,
    remarks: &Remarks<'_>,
) -> Result<HashSet<String>, Problem> {
    let root = Key::root(sources.root);
    let listed = |name: &str| {
        let variable = format!("SPRING_PROFILES_{}", name.to_uppercase());
        if sources.environment.find(&variable).is_some() {
            let profiles = split(&sources.environment.variables()[&variable]);
            return Ok(profiles.map(String::from).collect());
        }
        let Some(key) = root.get(&format!("spring.profiles.{name}")) else {
            return Ok(Vec::new());
        };
        let mut profiles = words(&key, filler)?;
        for unknown in profiles.extract_if(.., |it| it.starts_with('@') || it.contains("${")) {
            let cause = format!("{} has no value here; set {variable}", Quoted(&unknown));
            remarks.add(&key, &cause);
        }
        Ok::<_, Problem>(profiles)
    };
    let mut waiting = [listed("active")?, listed("include")?].concat();
    if waiting.is_empty() {
        waiting = listed("default")?;
    }
    if waiting.is_empty() {
        waiting.push("default".into());
    }

    let groups = root.get("spring.profiles.group");
    let (mut active, mut expanded) = (HashSet::new(), HashSet::new());
    while let Some(profile) = waiting.pop() {
        if let Some(group) = groups.as_ref().and_then(|groups| groups.get(&profile))
            && expanded.insert(std::ptr::from_ref(group.property))
        {
            waiting.extend(words(&group, filler)?);
        }
        active.insert(profile);
    }
    Ok(active)
}

/// A list, written as one or with commas.
fn words(key: &Key<'_>, filler: &Filler<'_>) -> Result<Vec<String>, Problem> {
    let mut words = Vec::new();
    for item in key.values()? {
        let written = item.property.text.as_deref().unwrap_or_default();
        let filled = filler.fill_or_keep(written);
        for word in split(&filled.map_err(|it| item.place.problem(it))?) {
            // A profile passes through a list or two on its way to the set of active ones.
            let bytes = 2 * (map_entry::<String>() + allocation(word.len()));
            (filler.budget().spend(bytes)).map_err(|it| item.place.locate(it))?;
            words.push(word.into());
        }
    }
    Ok(words)
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(',').map(str::trim);
    words.filter(|it| !it.is_empty())
}

/// An expression such as `prod & (eu | !test)`.
fn evaluate(mut expression: &str, active: &HashSet<String>) -> Result<bool, Problem> {
    let holds = operands(&mut expression, active, 0)?;
    expression.is_empty().then_some(holds).ok_or_else(malformed)
}

fn operands(rest: &mut &str, active: &HashSet<String>, depth: usize) -> Result<bool, Problem> {
    let mut holds = operand(rest, active, depth)?;
    // Spring does not let the two operators mix without brackets.
    let operator = if rest.starts_with('&') { '&' } else { '|' };
    while take(rest, operator) {
        let next = operand(rest, active, depth)?;
        holds = if operator == '&' {
            holds && next
        } else {
            holds || next
        };
    }
    Ok(holds)
}

fn operand(rest: &mut &str, active: &HashSet<String>, depth: usize) -> Result<bool, Problem> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    if take(rest, '!') {
        return operand(rest, active, depth + 1).map(|holds| !holds);
    }
    if take(rest, '(') {
        let holds = operands(rest, active, depth + 1)?;
        return take(rest, ')').then_some(holds).ok_or_else(malformed);
    }
    let name;
    (name, *rest) = rest.split_at(rest.find(OPERATORS).unwrap_or(rest.len()));
    match name.trim() {
        "" => Err(malformed()),
        name => Ok(active.contains(name)),
    }
}

fn take(rest: &mut &str, symbol: char) -> bool {
    let after = rest.strip_prefix(symbol);
    *rest = after.map_or(rest, str::trim_start);
    after.is_some()
}

fn malformed() -> Problem {
    Problem::new("is not a profile expression such as \"prod & (eu | !test)\"")
}
