//! The document that the reader of each dialect produces.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::alerts::AlertRule;
use super::budget::{Budget, allocation, buffer, map_entry};
use super::error::Place;
use super::placeholder::Resolver;
use super::syntax::{Node, to_toml};
use super::{AlertSettings, MAX_POOLS, Problem, Quoted, alerts};
use crate::settings::{ByCpus, InvalidSettings, Kind, Layer, Layers, MOST_CPUS, Setting, Settings};

/// A valid configuration document, in whichever format it was written.
///
/// A service needs only [`Registry`](crate::Registry). This is for checking and converting a
/// document without creating its pools.
///
/// ```
/// let yaml = "
/// dynamictp:
///   executors:
///     - threadPoolName: query
///       maximumPoolSize: 16
/// ";
/// let document = livepool::Document::parse("application.yml", yaml)?;
/// let (name, settings) = document.pools().next().unwrap();
/// assert_eq!((name, settings.max_size), ("query", 16));
/// assert!(document.to_toml().starts_with("[pools.query]"));
/// # Ok::<(), livepool::ConfigError>(())
/// ```
///
/// Needs the feature `config`.
pub struct Document {
    pub(super) location: String,
    pub(super) defaults: Section,
    pub(super) entries: Vec<Entry>,
    positions: HashMap<String, usize>,
    pub(crate) alerts: Arc<AlertSettings>,
    /// The tables under `alerts`, as TOML. They may hold secrets.
    pub(super) alerts_toml: String,
    /// Warnings about what the reader could not carry over.
    pub(super) warnings: Vec<Problem>,
    #[cfg(feature = "console")]
    pub(crate) digest: Option<String>,
}

pub(super) struct Entry {
    pub(super) name: String,
    pub(super) section: Section,
    pub(super) alerts_toml: String,
    /// The pool's settings if code adds none.
    pub(super) settings: Settings,
}

/// The settings under one heading.
#[derive(Default)]
pub(super) struct Section {
    pub(super) heading: Place,
    pub(super) values: Vec<Written>,
    /// The keys whose placeholders only another process can fill, as they were written.
    pub(super) deferred: Vec<(&'static str, String)>,
}

pub(super) struct Written {
    pub(super) setting: Setting,
    pub(super) place: Place,
    /// The value as a native document would write it, if it has a placeholder.
    pub(super) template: Option<String>,
    /// True if the value had a placeholder that a native document would fill differently.
    pub(super) is_frozen: bool,
}

impl Document {
    /// Each thread pool in the document's order, with the settings that it has on this machine if
    /// code adds none.
    pub fn pools(&self) -> impl Iterator<Item = (&str, &Settings)> {
        self.members().filter(|(_, it)| it.kind() == Kind::Threads)
    }

    /// As [`pools`](Self::pools), followed by the limits and the external pools.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Settings)> {
        (self.entries.iter()).map(|entry| (entry.name.as_str(), &entry.settings))
    }

    /// Says, a line each, which keys have no counterpart in livepool and which settings cannot
    /// have any effect.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.reader_warnings();
        for entry in &self.entries {
            let placed = |cause| entry.section.heading.problem(cause).at(&self.location);
            let mut causes = entry.settings.warnings();
            // A document may be for other machines, so what depends on their CPUs is left to them.
            for cpus in [1, MOST_CPUS] {
                causes.retain(|it| self.layers_of(entry).merge_on(cpus).warnings().contains(it));
            }
            warnings.extend(causes.into_iter().map(|cause| placed(cause).to_string()));
        }
        warnings
    }

    /// Each of a member's keys with its value, spelled as in a document. It is for the `livepool`
    /// command, and is no public API.
    #[doc(hidden)]
    pub fn __spelled(&self, name: &str) -> Vec<(&'static str, String)> {
        Vec::from_iter(self.spelled(name).iter().map(|it| (it.key(), it.text())))
    }

    /// A member's settings if code adds none, with each size by CPUs as its expression.
    pub(crate) fn spelled(&self, name: &str) -> Vec<Setting> {
        let entry = self.positions.get(name).map(|it| &self.entries[*it]);
        entry.map_or_else(Vec::new, |it| self.layers_of(it).spelled())
    }

    fn layers_of(&self, entry: &Entry) -> Layers {
        self.layers_with(Some(&entry.section), entry.settings.kind())
    }

    pub(crate) fn empty(location: &str) -> Self {
        Self {
            location: location.to_owned(),
            defaults: Section::default(),
            entries: Vec::new(),
            positions: HashMap::new(),
            alerts: Arc::default(),
            alerts_toml: String::new(),
            warnings: Vec::new(),
            #[cfg(feature = "console")]
            digest: None,
        }
    }

    pub(super) fn with_defaults(defaults: Section) -> Result<Self, Problem> {
        let mut document = Self::empty("");
        document.defaults = defaults;
        let layers = document.layers_with(None, Kind::Threads);
        layers
            .resolve()
            .map_err(|it| document.defaults.blame(&it))?;
        Ok(document)
    }

    /// Adds a member, whose name the document must not have yet.
    pub(super) fn add(
        &mut self,
        name: &str,
        kind: Kind,
        mut section: Section,
        budget: &Budget,
    ) -> Result<(), Problem> {
        let settings = self.layers_with(Some(&section), kind).resolve();
        let settings = settings.map_err(|it| self.blame_with(name, Some(&section), &it))?;
        section.values.shrink_to_fit();
        // The name is stored up to three times: in the entry, in `positions` and in the alert settings.
        let bytes = section.bytes() + 3 * allocation(name.len()) + map_entry::<(String, usize)>();
        (budget.spend(bytes))
            .and_then(|()| budget.reserve(&mut self.entries, 1))
            .map_err(|it| section.heading.locate(it))?;
        self.positions.insert(name.to_owned(), self.entries.len());
        self.entries.push(Entry {
            name: name.to_owned(),
            section,
            alerts_toml: String::new(),
            settings,
        });
        Ok(())
    }

    /// Puts these values in place of a member's own, and adds the member if the document lacks it.
    #[cfg(feature = "console")]
    pub(super) fn replace_values(
        &mut self,
        name: &str,
        kind: Kind,
        heading: Place,
        values: Vec<Written>,
        budget: &Budget,
    ) -> Result<(), Problem> {
        let Some(&position) = self.positions.get(name) else {
            let deferred = Vec::new();
            let section = Section {
                heading,
                values,
                deferred,
            };
            return self.add(name, kind, section, budget);
        };
        let section = &mut self.entries[position].section;
        let stays = |key: &str| values.iter().all(|it| it.setting.key() != key);
        section.values.retain(|it| stays(it.setting.key()));
        section.deferred.retain(|(key, _)| stays(key));
        section.values.extend(values);
        let settings = self.layers(name, kind).resolve();
        self.entries[position].settings = settings.map_err(|it| self.blame(name, &it))?;
        Ok(())
    }

    /// Reads the root's `alerts` table. Call it before reading a pool's, which may name its channels.
    pub(super) fn set_alerts(
        &mut self,
        table: &Node,
        place: &Place,
        resolver: &Resolver<'_>,
    ) -> Result<(), Problem> {
        self.alerts = Arc::new(alerts::read_root(
            table,
            place,
            resolver,
            &mut self.warnings,
        )?);
        self.alerts_toml =
            to_toml(&["alerts"], table, resolver.budget()).map_err(|it| place.locate(it))?;
        Ok(())
    }

    /// Reads the table `alerts` of the pool that was added last.
    pub(super) fn set_pool_alerts(
        &mut self,
        table: &Node,
        place: &Place,
        resolver: &Resolver<'_>,
    ) -> Result<(), Problem> {
        let policy = alerts::read_pool(table, place, resolver, &self.alerts)?;
        let entry = self.entries.last_mut().expect("a pool was added");
        let mut bytes = policy.bytes() + map_entry::<(String, alerts::AlertPolicy)>();
        let is_idle = |rule: &AlertRule| {
            let applies = matches!(rule, AlertRule::Busy | AlertRule::Changed);
            entry.settings.kind() == Kind::External && !applies && policy.options(*rule).is_some()
        };
        let idle = AlertRule::ALL.into_iter().filter(is_idle);
        let idle = Vec::from_iter(idle.map(AlertRule::name)).join(", ");
        if !idle.is_empty() {
            let cause = format!("{idle} cannot fire: an external pool has only busy and changed");
            bytes += size_of::<Problem>() + allocation(cause.len()) + allocation(place.path.len());
            self.warnings.push(place.problem(cause));
        }
        let (keys, budget) = (
            [entry.settings.kind().table(), &entry.name, "alerts"],
            resolver.budget(),
        );
        let toml = budget
            .spend(bytes)
            .and_then(|()| to_toml(&keys, table, budget));
        entry.alerts_toml = toml.map_err(|it| place.locate(it))?;
        (Arc::make_mut(&mut self.alerts).pools).insert(entry.name.clone(), policy);
        Ok(())
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warnings.push(Problem::new(warning));
    }

    pub(crate) fn reader_warnings(&self) -> Vec<String> {
        let placed = self.warnings.iter().map(|it| it.clone().at(&self.location));
        placed.map(|warning| warning.to_string()).collect()
    }

    pub(crate) fn declares(&self, pool: &str) -> bool {
        self.positions.contains_key(pool)
    }

    pub(crate) fn kind_of(&self, name: &str) -> Option<Kind> {
        Some(self.entries[*self.positions.get(name)?].settings.kind())
    }

    /// Returns the layers of a member that has no values from code.
    pub(crate) fn layers(&self, name: &str, kind: Kind) -> Layers {
        let entry = self
            .section(name)
            .filter(|_| self.kind_of(name) == Some(kind));
        self.layers_with(entry, kind)
    }

    /// Points at the heading of a name that the program has as another kind.
    pub(crate) fn misplaced(&self, name: &str, kind: Kind) -> Problem {
        let heading = &self.section(name).unwrap_or(&self.defaults).heading;
        let (any, table) = (kind.any(), kind.table());
        heading.problem(format!(
            "this is {any} in the program, so it belongs under {table}"
        ))
    }

    /// Points at the line that makes a pool's settings invalid.
    pub(crate) fn blame(&self, pool: &str, invalid: &InvalidSettings) -> Problem {
        self.blame_with(pool, self.section(pool), invalid)
    }

    fn section(&self, pool: &str) -> Option<&Section> {
        Some(&self.entries[*self.positions.get(pool)?].section)
    }

    fn layers_with(&self, entry: Option<&Section>, kind: Kind) -> Layers {
        let defaults = (kind == Kind::Threads).then(|| self.defaults.layer());
        Layers {
            kind,
            defaults: defaults.unwrap_or_default(),
            entry: entry.map(Section::layer).unwrap_or_default(),
            ..Layers::default()
        }
    }

    fn blame_with(
        &self,
        pool: &str,
        entry: Option<&Section>,
        invalid: &InvalidSettings,
    ) -> Problem {
        let section = entry
            .filter(|entry| entry.get(invalid.key).is_some())
            .or(Some(&self.defaults).filter(|it| it.get(invalid.key).is_some()))
            .or(entry)
            .unwrap_or(&self.defaults);
        let mut problem = section.blame(invalid);
        let is_in_entry = |key: &String| entry.is_some_and(|it| key.starts_with(&it.heading.path));
        if !problem.key.as_ref().is_some_and(is_in_entry) {
            problem.cause += &format!(", in pool {}", Quoted(pool));
        }
        problem
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.members()).finish()
    }
}

impl Section {
    pub(super) fn get(&self, key: &str) -> Option<&Written> {
        self.values.iter().find(|it| it.setting.key() == key)
    }

    /// Returns the section's heap memory.
    fn bytes(&self) -> usize {
        let written =
            (self.values.iter()).flat_map(|it| it.template.iter().chain([&it.place.path]));
        let deferred = self.deferred.iter().map(|(_, text)| text);
        let texts = written.chain(deferred).chain([&self.heading.path]);
        let texts: usize = texts.map(|it| allocation(it.capacity())).sum();
        let expressions = self.values.iter().map(|it| match &it.setting {
            Setting::ByCpus(size) => {
                allocation(size_of::<([usize; 2], ByCpus)>()) + allocation(size.text.capacity())
            }
            _ => 0,
        });
        texts + expressions.sum::<usize>() + buffer(&self.values) + buffer(&self.deferred)
    }

    fn layer(&self) -> Layer {
        let mut layer = Layer::default();
        for written in &self.values {
            layer.set(written.setting.clone());
        }
        layer
    }

    fn blame(&self, invalid: &InvalidSettings) -> Problem {
        match self.get(invalid.key).map(|written| &written.place) {
            Some(place) if place.path != self.heading.path => place.problem(&invalid.problem),
            _ => self.heading.problem(invalid),
        }
    }
}

pub(super) fn check_pool_count(count: usize, place: &Place) -> Result<(), Problem> {
    if count > MAX_POOLS {
        return Err(place.problem(format!("{count} pools are over the limit of {MAX_POOLS}")));
    }
    Ok(())
}
