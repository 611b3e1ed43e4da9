//! Warnings about what a Java document says and livepool does not do.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};

use super::property::{Key, Property};
use crate::config::Problem;
use crate::config::budget::{Budget, map_entry};
use crate::config::spelling::{closest, fold};

const LINES_LISTED: usize = 5;
const MOST_WARNINGS: usize = 1000;

/// Collects one warning for each key and cause, however many pools have that key.
pub(super) struct Warnings<'a> {
    budget: &'a Budget,
    by_key_and_cause: RefCell<HashMap<(String, String), Repeated>>,
    has_left_out: Cell<bool>,
    /// The tables whose keys have been reviewed, so that a table that pools share is reviewed once.
    reviewed: RefCell<HashSet<*const Property>>,
}

struct Repeated {
    first: Problem,
    other_lines: BTreeSet<usize>,
}

impl<'a> Warnings<'a> {
    pub(super) fn new(budget: &'a Budget) -> Self {
        Self {
            budget,
            by_key_and_cause: RefCell::default(),
            has_left_out: Cell::new(false),
            reviewed: RefCell::default(),
        }
    }

    pub(super) fn add(&self, key: &Key<'_>, cause: &str) {
        let mut warnings = self.by_key_and_cause.borrow_mut();
        let (topic, line) = (
            (fold(&key.property.spelling), cause.into()),
            key.property.line(),
        );
        if let Some(warning) = warnings.get_mut(&topic) {
            if warning.first.line != Some(line) && warning.other_lines.insert(line) {
                self.budget.owe(map_entry::<usize>());
            }
        } else if warnings.len() < MOST_WARNINGS {
            self.budget
                .owe(topic.0.len() + 2 * cause.len() + key.place.path.len());
            let (first, other_lines) = (key.place.problem(cause), BTreeSet::new());
            warnings.insert(topic, Repeated { first, other_lines });
        } else {
            self.has_left_out.set(true);
        }
    }

    /// Warns of each key under `parent` that the reader does not use.
    pub(super) fn review(&self, parent: &Key<'_>, known: &KnownKeys) {
        if self.has_left_out.get() || !self.reviewed.borrow_mut().insert(parent.property) {
            return;
        }
        self.budget.owe(map_entry::<*const Property>());
        let is_unused = |name: &str| !known.used.iter().any(|it| is_named(it, name));
        for (name, key) in (parent.children(is_unused)).take_while(|_| !self.has_left_out.get()) {
            let is_listed = |unused: &&Unused| unused.keys.iter().any(|it| is_named(it, name));
            let text = key.property.text.as_deref().unwrap_or_default().trim();
            match known.unused.iter().find(is_listed) {
                Some(_) if key.is_blank() => {}
                Some(unused)
                    if unused
                        .unless
                        .is_some_and(|it| it.eq_ignore_ascii_case(text)) => {}
                Some(unused) if unused.cause == WEB_SERVER => self.add(&key, &limit_for(&key)),
                Some(unused) => self.add(&key, unused.cause),
                None => self.add(&key, &known.unknown(name)),
            }
        }
    }

    pub(super) fn in_order(self) -> Vec<Problem> {
        let warnings = self
            .by_key_and_cause
            .into_inner()
            .into_values()
            .map(|mut warning| {
                let lines = &warning.other_lines;
                let listed = Vec::from_iter(lines.iter().take(LINES_LISTED).map(usize::to_string));
                let listed = listed.join(", ");
                warning.first.cause += &match lines.len() {
                    0 => String::new(),
                    1 => format!(" (also on line {listed})"),
                    2..=LINES_LISTED => format!(" (also on lines {listed})"),
                    count => format!(
                        " (also on lines {listed} and {} more)",
                        count - LINES_LISTED
                    ),
                };
                warning.first
            });
        let mut warnings = Vec::from_iter(warnings);
        warnings.sort_by(|a, b| (a.line, &a.key, &a.cause).cmp(&(b.line, &b.key, &b.cause)));
        if self.has_left_out.get() {
            let cause = format!("warnings past the limit of {MOST_WARNINGS} are left out");
            warnings.push(Problem::new(cause));
        }
        warnings
    }
}

/// Says which limit does the job of a web server's pool.
fn limit_for(server: &Key<'_>) -> String {
    let size = ["maximumPoolSize", "max", "maxWorkerThreads"]
        .iter()
        .find_map(|key| {
            let text = server.get(key)?.property.text.as_deref()?;
            text.trim().parse::<usize>().ok().filter(|it| *it > 0)
        });
    let size = size.map_or("a max_size".into(), |it| format!("max_size = {it}"));
    format!(
        "{WEB_SERVER}; in livepool's own format, write [limits.http] with {size}, and give the \
         router that limit's layer()"
    )
}

fn is_named(key: &str, folded: &str) -> bool {
    let letters = key.bytes().filter(|it| *it != b'-');
    letters.map(|it| it.to_ascii_lowercase()).eq(folded.bytes())
}

/// The keys that one table may have.
pub(super) struct KnownKeys {
    /// The keys that get no warning, because they are read or would change nothing.
    pub(super) used: &'static [&'static str],
    pub(super) unused: &'static [Unused],
}

pub(super) struct Unused {
    keys: &'static [&'static str],
    /// A value that gets no warning, because livepool behaves that way anyway.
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

impl KnownKeys {
    fn unknown(&self, name: &str) -> String {
        let meant = closest(name, self.used.iter().copied());
        let advice = meant.map(|meant| format!("; did you mean \"{meant}\"?"));
        format!("ignored: unknown key{}", advice.unwrap_or_default())
    }
}

pub(super) const ADAPTER: &str = "ignored: it tunes a Java framework's own pool";
pub(super) const WEB_SERVER: &str = "ignored: a Rust server has no thread for each request";
pub(super) const CENTRE: &str = "ignored: to follow a config centre, open its URL";
pub(super) const METRICS: &str =
    "ignored: statistics are always on, and code chooses where they are exported";
pub(super) const NAMING: &str = "ignored: a pool and its threads go by the pool's one name";
pub(super) const SWITCH: &str = "ignored: the pools are created and followed all the same";
