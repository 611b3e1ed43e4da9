//! Warnings about what a Java document says and livepool does not do.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};

use super::property::{Key, Property};
use crate::config::Problem;
use crate::config::budget::{Budget, map_entry};
use crate::config::spelling::{closest, fold};

const LINES_LISTED: usize = 5;
const MOST_REMARKS: usize = 1000;

/// One warning for each key and cause, however many pools have it.
pub(super) struct Remarks<'a> {
    budget: &'a Budget,
    by_key_and_cause: RefCell<HashMap<(String, String), Repeated>>,
    has_left_out: Cell<bool>,
    /// Every pool asks for a review of the tables that it shares with the others.
    reviewed: RefCell<HashSet<*const Property>>,
}

struct Repeated {
    first: Problem,
    other_lines: BTreeSet<usize>,
}

impl<'a> Remarks<'a> {
    pub(super) fn new(budget: &'a Budget) -> Self {
        Self {
            budget,
            by_key_and_cause: RefCell::default(),
            has_left_out: Cell::new(false),
            reviewed: RefCell::default(),
        }
    }

    pub(super) fn add(&self, key: &Key<'_>, cause: &str) {
        let mut remarks = self.by_key_and_cause.borrow_mut();
        let (topic, line) = (
            (fold(&key.property.spelling), cause.into()),
            key.property.line(),
        );
        if let Some(remark) = remarks.get_mut(&topic) {
            if remark.first.line != Some(line) && remark.other_lines.insert(line) {
                self.budget.owe(map_entry::<usize>());
            }
        } else if remarks.len() < MOST_REMARKS {
            self.budget
                .owe(topic.0.len() + 2 * cause.len() + key.place.path.len());
            let (first, other_lines) = (key.place.problem(cause), BTreeSet::new());
            remarks.insert(topic, Repeated { first, other_lines });
        } else {
            self.has_left_out.set(true);
        }
    }

    /// Warns of each key under `parent` that the reader does not use.
    pub(super) fn review(&self, parent: &Key<'_>, vocabulary: &Vocabulary) {
        if self.has_left_out.get() || !self.reviewed.borrow_mut().insert(parent.property) {
            return;
        }
        self.budget.owe(map_entry::<*const Property>());
        let is_unused = |name: &str| !vocabulary.used.iter().any(|it| is_named(it, name));
        for (name, key) in (parent.children(is_unused)).take_while(|_| !self.has_left_out.get()) {
            let is_listed = |unused: &&Unused| unused.keys.iter().any(|it| is_named(it, name));
            let text = key.property.text.as_deref().unwrap_or_default().trim();
            match vocabulary.unused.iter().find(is_listed) {
                Some(_) if key.is_blank() => {}
                Some(unused)
                    if unused
                        .unless
                        .is_some_and(|it| it.eq_ignore_ascii_case(text)) => {}
                Some(unused) => self.add(&key, unused.cause),
                None => self.add(&key, &vocabulary.unknown(name)),
            }
        }
    }

    pub(super) fn in_order(self) -> Vec<Problem> {
        let remarks = self
            .by_key_and_cause
            .into_inner()
            .into_values()
            .map(|mut remark| {
                let lines = &remark.other_lines;
                let listed = Vec::from_iter(lines.iter().take(LINES_LISTED).map(usize::to_string));
                let listed = listed.join(", ");
                remark.first.cause += &match lines.len() {
                    0 => String::new(),
                    1 => format!(" (also on line {listed})"),
                    2..=LINES_LISTED => format!(" (also on lines {listed})"),
                    count => format!(
                        " (also on lines {listed} and {} more)",
                        count - LINES_LISTED
                    ),
                };
                remark.first
            });
        let mut remarks = Vec::from_iter(remarks);
        remarks.sort_by(|a, b| (a.line, &a.key, &a.cause).cmp(&(b.line, &b.key, &b.cause)));
        if self.has_left_out.get() {
            let cause = format!("warnings past the limit of {MOST_REMARKS} are left out");
            remarks.push(Problem::new(cause));
        }
        remarks
    }
}

fn is_named(key: &str, folded: &str) -> bool {
    let letters = key.bytes().filter(|it| *it != b'-');
    letters.map(|it| it.to_ascii_lowercase()).eq(folded.bytes())
}

/// The keys of one table.
pub(super) struct Vocabulary {
    /// Those that are read, and those that change nothing.
    pub(super) used: &'static [&'static str],
    pub(super) unused: &'static [Unused],
}

pub(super) struct Unused {
    keys: &'static [&'static str],
    /// The value with which livepool does the same anyway.
    unless: Option<&'static str>,
    cause: &'static str,
}

impl Unused {
    pub(super) const fn new(keys: &'static [&'static str], cause: &'static str) -> Self {
        let unless = None;
        Self {
            keys,
            unless,
            cause,
        }
    }

    pub(super) const fn unless(self, value: &'static str) -> Self {
        let unless = Some(value);
        Self { unless, ..self }
    }
}

impl Vocabulary {
    fn unknown(&self, name: &str) -> String {
        let meant = closest(name, self.used.iter().copied());
        let advice = meant.map(|meant| format!("; did you mean \"{meant}\"?"));
        format!("ignored: unknown key{}", advice.unwrap_or_default())
    }
}

pub(super) const ADAPTER: &str = "ignored: it tunes a Java framework's own pool";
pub(super) const CENTRE: &str = "ignored: to follow a config centre, open its URL";
pub(super) const METRICS: &str =
    "ignored: statistics are always on, and code chooses where they are exported";
pub(super) const NAMING: &str = "ignored: a pool and its threads go by the pool's one name";
pub(super) const SWITCH: &str = "ignored: the pools are created and followed all the same";
