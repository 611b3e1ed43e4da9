//! One item of `executors`, and what dynamic-tp and hippo4j have in common about it.

use std::time::Duration;

use super::property::{Key, Repeat};
use super::warnings::{KnownKeys, Warnings};
use crate::config::document::{Section, Written};
use crate::config::placeholder::Resolver;
use crate::config::spelling::{advice, fold};
use crate::config::{Problem, Quoted, value};
use crate::settings::{Capacity, Kind, MAX_THREADS, Rejection, Setting};

/// Java's largest `int`, which is how its users say "no limit".
const UNBOUNDED: usize = i32::MAX as usize;

/// Every pool reads a shared list again, so a list's size is limited.
const LONGEST_LIST: usize = 100;
const LONGEST_LIST_TEXT: usize = 8 << 10;

pub(super) struct Context<'a> {
    pub(super) spring: Resolver<'a>,
    /// Fills placeholders as a native document would.
    pub(super) native: Resolver<'a>,
    pub(super) warnings: &'a Warnings<'a>,
}

/// A value, and the key that gave it.
pub(super) struct Bound<'a, T> {
    pub(super) value: T,
    pub(super) key: Key<'a>,
}

/// A value that no message may show.
pub(super) struct Secret<'a> {
    pub(super) written: &'a str,
    pub(super) filled: String,
}

pub(super) type Binding<'a, T> = Result<Option<Bound<'a, T>>, Problem>;

pub(super) struct Entry<'a> {
    context: &'a Context<'a>,
    pub(super) own: &'a Key<'a>,
    /// The document's defaults for every pool.
    pub(super) shared: Option<&'a Key<'a>>,
    pub(super) section: Section,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Queue {
    Array,
    Linked,
    Variable,
    MemorySafe,
    HandOff,
    Unbounded,
    Sorted,
}

const QUEUES: [(&str, Queue); 10] = [
    ("VariableLinkedBlockingQueue", Queue::Variable),
    ("ResizableCapacityLinkedBlockingQueue", Queue::Linked),
    ("MemorySafeLinkedBlockingQueue", Queue::MemorySafe),
    ("ArrayBlockingQueue", Queue::Array),
    ("LinkedBlockingQueue", Queue::Linked),
    ("LinkedBlockingDeque", Queue::Linked),
    ("SynchronousQueue", Queue::HandOff),
    ("LinkedTransferQueue", Queue::Unbounded),
    ("PriorityBlockingQueue", Queue::Sorted),
    ("DelayQueue", Queue::Sorted),
];

const POLICIES: [(&str, Rejection); 6] = [
    ("AbortPolicy", Rejection::Abort),
    ("CallerRunsPolicy", Rejection::CallerRuns),
    ("DiscardPolicy", Rejection::Discard),
    ("DiscardOldestPolicy", Rejection::DiscardOldest),
    ("RunsOldestTaskPolicy", Rejection::RunOldest),
    ("SyncPutQueuePolicy", Rejection::Block),
];

impl<'a> Entry<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        own: &'a Key<'a>,
        shared: Option<&'a Key<'a>>,
    ) -> Self {
        let section = Section {
            heading: own.place.clone(),
            ..Section::default()
        };
        Self {
            context,
            own,
            shared,
            section,
        }
    }

    /// Returns a reader of another table.
    pub(super) fn for_table<'b>(&'b self, table: &'b Key<'b>) -> Entry<'b> {
        Entry::new(self.context, table, None)
    }

    /// Returns a reader of another table, and warns of that table's unused keys.
    pub(super) fn nested<'b>(&'b self, table: &'b Key<'b>, keys: &KnownKeys) -> Entry<'b> {
        self.context.warnings.review(table, keys);
        self.for_table(table)
    }

    pub(super) fn resolver(&self) -> &Resolver<'a> {
        &self.context.spring
    }

    pub(super) fn warn(&self, key: &Key<'_>, cause: &str) {
        self.context.warnings.add(key, cause);
    }

    /// Returns the entry's own key of that name, or else the shared one.
    pub(super) fn key(&self, name: &str) -> Option<Key<'a>> {
        let in_table = |table: &Key<'a>| {
            let key = table.get(name)?;
            if key.is_blank() {
                self.warn(&key, "ignored: it has no value");
            }
            Some(key).filter(|key| !key.is_blank())
        };
        in_table(self.own).or_else(|| in_table(self.shared?))
    }

    fn written(&self, key: &Key<'a>) -> Result<&'a str, Problem> {
        let text = key.property.text.as_deref().filter(|_| !key.has_children());
        let text = text.ok_or_else(|| key.place.problem("expected a single value"))?;
        match key.property.repeat {
            Some(Repeat { line, is_respelt }) if is_respelt => {
                let cause = format!("duplicate key; line {line} has it in another spelling");
                return Err(key.place.problem(cause));
            }
            Some(Repeat { line, .. }) => {
                self.warn(key, &format!("replaces the value on line {line}"));
            }
            None => {}
        }
        Ok(text)
    }

    pub(super) fn read<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Binding<'a, T> {
        let Some(key) = self.key(name) else {
            return Ok(None);
        };
        if self.resolver().defers(self.written(&key)?) {
            self.warn(&key, "not checked or shown: each instance fills it in");
            return Ok(None);
        }
        let parse = |text: &str| match text {
            "" => Ok(None),
            _ if text.starts_with('@') => Err("is a Maven token that no build has replaced".into()),
            _ => parse(text).map(Some),
        };
        let value = self.context.spring.read(self.written(&key)?, parse);
        let value = value.map_err(|cause| key.place.problem(cause))?;
        if value.is_none() {
            self.warn(&key, "ignored: its placeholder is empty");
        }
        Ok(value.map(|value| Bound { value, key }))
    }

    /// Reads a pool's name. As in Spring, a placeholder with no value stays in the name.
    pub(super) fn name(&self, name: &str) -> Result<Bound<'a, String>, Problem> {
        let missing = || self.own.place.problem(format!("a pool needs a {name}"));
        let key = self.own.get(name).ok_or_else(missing)?;
        let filled = self.context.spring.fill_or_keep(self.written(&key)?);
        let value = filled
            .map_err(|it| key.place.problem(it))?
            .trim()
            .to_owned();
        if value.is_empty() {
            return Err(key.place.problem("a pool's name must not be empty"));
        }
        if value.contains("${") || value.matches('@').count() > 1 {
            self.warn(
                &key,
                "has a placeholder with no value, which stays in the name",
            );
        }
        if value.starts_with(['“', '‘']) {
            self.warn(&key, "has curly quotes, which stay in the name");
        }
        Ok(Bound { value, key })
    }

    /// Reads a number of threads. Java's users write a huge one to say "no limit".
    pub(super) fn threads(&self, name: &str) -> Binding<'a, usize> {
        let mut bound = self.read(name, value::count)?;
        if let Some(Bound { value, key }) = bound.as_mut().filter(|it| it.value > MAX_THREADS) {
            self.warn(
                key,
                &format!("capped at {MAX_THREADS}, the most threads that a pool can have"),
            );
            *value = MAX_THREADS;
        }
        Ok(bound)
    }

    /// Reads an optional text, in which a placeholder with no value stays as it is.
    pub(super) fn text(&self, name: &str) -> Binding<'a, String> {
        let Some(key) = self.key(name) else {
            return Ok(None);
        };
        let filled = self.resolver().fill_or_keep(self.written(&key)?);
        let value = filled
            .map_err(|it| key.place.problem(it))?
            .trim()
            .to_owned();
        Ok((!value.is_empty()).then_some(Bound { value, key }))
    }

    pub(super) fn secret(&self, name: &str) -> Result<Option<Secret<'a>>, Problem> {
        let Some(key) = self.own.get(name).filter(|it| !it.is_blank()) else {
            return Ok(None);
        };
        let written = self.written(&key)?.trim();
        let filled = match self.resolver().defers(written) {
            true => Ok(written.to_owned()),
            false => self.resolver().read_secret(written, |it| Ok(it.to_owned())),
        };
        let filled = filled.map_err(|cause| key.place.problem(cause))?;
        Ok((!filled.is_empty()).then_some(Secret { written, filled }))
    }

    /// Reads a list, or one value with commas.
    pub(super) fn list(&self, name: &str) -> Binding<'a, Vec<String>> {
        let Some(key) = self.key(name) else {
            return Ok(None);
        };
        let (mut value, mut bytes) = (Vec::new(), 0);
        for (count, item) in (1..).zip(key.values()?) {
            let filled = self.resolver().fill_or_keep(self.written(&item)?);
            let filled = filled.map_err(|it| item.place.problem(it))?;
            let parts = filled.split(',').map(str::trim).filter(|it| !it.is_empty());
            value.extend(parts.take(LONGEST_LIST + 1).map(String::from));
            bytes += filled.len();
            if value.len().max(count) > LONGEST_LIST || bytes > LONGEST_LIST_TEXT {
                let cause = format!("is over the limit of {LONGEST_LIST} items or 8 KiB");
                return Err(key.place.problem(cause));
            }
        }
        Ok((!value.is_empty()).then_some(Bound { value, key }))
    }

    pub(super) fn seconds(&self, name: &str) -> Binding<'a, Duration> {
        self.read(name, |text| time(text, 1_000_000_000))
    }

    pub(super) fn flag(&self, name: &str) -> Binding<'a, bool> {
        self.read(name, |text| match text {
            "1" => Ok(true),
            "0" => Ok(false),
            _ => value::flag(text),
        })
    }

    /// Reads one of `choices`. For any other text, the value is advice on what to write.
    pub(super) fn choice<T: Clone>(
        &self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Binding<'a, Result<T, String>> {
        let mut is_respelt = false;
        let bound = self.read(name, |text| {
            let folded = fold(text);
            let chosen = (choices.iter()).find(|(it, _)| it.eq_ignore_ascii_case(&folded));
            // hippo4j itself once wrote `BlockIngQueue`.
            is_respelt = chosen.is_some_and(|(it, _)| *it != text.replace("BlockIng", "Blocking"));
            let names = || Vec::from_iter(choices.iter().map(|(name, _)| *name));
            Ok((chosen.map(|(_, it)| it.clone())).ok_or_else(|| advice(text, &names())))
        })?;
        if let Some(bound) = bound.as_ref().filter(|_| is_respelt) {
            let cause = "accepted, though Java does not know the name in this letter case";
            self.warn(&bound.key, cause);
        }
        Ok(bound)
    }

    pub(super) fn queue(&self, name: &str) -> Binding<'a, Result<Queue, String>> {
        let queue = self.choice(name, &QUEUES)?;
        match &queue {
            Some(Bound {
                value: Ok(Queue::MemorySafe),
                key,
            }) => {
                self.warn(
                    key,
                    "only the capacity limits the queue; free memory does not",
                );
            }
            Some(Bound {
                value: Ok(Queue::Sorted),
                key,
            }) => self.warn(
                key,
                "the queue is unbounded; code gives each task its priority or delay",
            ),
            _ => {}
        }
        Ok(queue)
    }

    /// Sets the capacity from the key `name`, unless the kind of queue has its own.
    pub(super) fn set_capacity(
        &mut self,
        queue: Queue,
        name: &str,
        default: Capacity,
    ) -> Result<(), Problem> {
        let (bound, default) = match queue {
            Queue::HandOff => (None, Capacity::Bounded(0)),
            Queue::Unbounded | Queue::Sorted => (None, Capacity::Unbounded),
            Queue::Array | Queue::Linked | Queue::Variable | Queue::MemorySafe => {
                (self.read(name, capacity)?, default)
            }
        };
        self.set(Setting::QueueCapacity, bound, Some(default));
        Ok(())
    }

    pub(super) fn set_rejection(&mut self, name: &str) -> Result<(), Problem> {
        let bound = match self.choice(name, &POLICIES)? {
            Some(Bound {
                value: Ok(value),
                key,
            }) => Some(Bound { value, key }),
            Some(Bound {
                value: Err(advice),
                key,
            }) => {
                let unknown = format!(
                    "ignored: {} is no built-in policy, so the pool aborts unless code gives it \
                     one; {advice}",
                    Quoted(self.written(&key)?)
                );
                self.warn(&key, &unknown);
                return Ok(());
            }
            None => None,
        };
        self.set(Setting::Rejection, bound, Some(Rejection::Abort));
        Ok(())
    }

    /// Sets the run timeout from the key `name`, which is in milliseconds and off at 0 or below.
    pub(super) fn set_run_timeout(
        &mut self,
        name: &str,
        is_off_if_missing: bool,
    ) -> Result<(), Problem> {
        let timeout = |millis: i128| (millis > 0).then(|| duration(millis as u128, 1_000_000));
        let bound = self.read(name, |text| value::integer(text).map(timeout))?;
        self.set_in(
            "ms",
            Setting::RunTimeout,
            bound,
            is_off_if_missing.then_some(None),
        );
        Ok(())
    }

    pub(super) fn set<T>(
        &mut self,
        setting: fn(T) -> Setting,
        bound: Option<Bound<'_, T>>,
        default: Option<T>,
    ) {
        self.set_in("", setting, bound, default);
    }

    /// Records a setting. `unit` is what a native document would write after the value.
    pub(super) fn set_in<T>(
        &mut self,
        unit: &str,
        setting: fn(T) -> Setting,
        bound: Option<Bound<'_, T>>,
        default: Option<T>,
    ) {
        let (setting, key) = match (bound, default) {
            (Some(Bound { value, key }), _) => (setting(value), key),
            (None, Some(default)) => (setting(default), self.own.clone()),
            (None, None) => return,
        };
        let means_the_same = |template: &String| {
            let read = |text: &str| value::setting(setting.key(), text, Kind::Threads);
            names_only_variables(template)
                && self.context.native.read(template, read).as_ref() == Ok(&setting)
        };
        let written = key.property.text.as_deref().filter(|it| it.contains("${"));
        let template = written.map(|it| format!("{}{unit}", it.trim()));
        let template = template.filter(means_the_same);
        self.section.values.push(Written {
            is_frozen: written.is_some() && template.is_none(),
            template,
            place: key.place,
            setting,
        });
    }
}

/// Whether each placeholder names a plain variable. Spring tries other spellings of other names.
fn names_only_variables(template: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_';
    let mut placeholders = template.split("${").skip(1);
    placeholders.all(|it| it.trim_start_matches(is_plain).starts_with([':', '}']))
}

fn capacity(text: &str) -> Result<Capacity, String> {
    match value::integer(text)? {
        ..=0 => Err("must be above zero; for a hand-off, use a SynchronousQueue".into()),
        number if number >= UNBOUNDED as i128 => Ok(Capacity::Unbounded),
        number => Ok(Capacity::Bounded(number as usize)),
    }
}

/// Reads a time that is written as a bare number of units.
pub(super) fn time(text: &str, unit_nanos: u64) -> Result<Duration, String> {
    let units = u128::try_from(value::integer(text)?).map_err(|_| "must not be negative")?;
    Ok(duration(units, unit_nanos))
}

/// Converts to a duration, and saturates where Java's `TimeUnit` does.
fn duration(units: u128, unit_nanos: u64) -> Duration {
    let nanos = units.saturating_mul(unit_nanos.into());
    Duration::from_nanos(nanos.min(i64::MAX as u128) as u64)
}
