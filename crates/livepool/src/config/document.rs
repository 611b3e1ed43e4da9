//! What every reader produces.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::budget::{Budget, allocation, buffer, map_entry};
use super::error::Place;
use super::placeholder::Filler;
use super::syntax::Node;
use super::{AlertSettings, MAX_POOLS, Problem, Quoted, alerts, convert};
use crate::settings::{InvalidSettings, Layer, Layers, Setting, Settings};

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
pub struct Document {
    pub(super) location: String,
    pub(super) defaults: Section,
    pub(super) entries: Vec<Entry>,
    positions: HashMap<String, usize>,
    pub(crate) alerts: Arc<AlertSettings>,
    /// The tables under `alerts`, as TOML. They may hold secrets.
    pub(super) alerts_toml: String,
    /// What the reader could not carry over.
    pub(super) remarks: Vec<Problem>,
    #[cfg(feature = "console")]
    pub(crate) digest: Option<String>,
}

pub(super) struct Entry {
    pub(super) name: String,
    pub(super) section: Section,
    pub(super) alerts_toml: String,
    /// With nothing from code.
    settings: Settings,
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
    /// The text that a native document gives it by, if that has a placeholder.
    pub(super) template: Option<String>,
    /// It had a placeholder that a native document would fill differently.
    pub(super) is_frozen: bool,
}

impl Document {
    /// Each pool in the document's order, with the settings that it has if code adds none.
    pub fn pools(&self) -> impl Iterator<Item = (&str, &Settings)> {
        (self.entries.iter()).map(|entry| (entry.name.as_str(), &entry.settings))
    }

    /// Says, a line each, which keys have no counterpart in livepool and which settings cannot
    /// have any effect.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.remarks();
        for entry in &self.entries {
            let placed = |cause| entry.section.heading.problem(cause).at(&self.location);
            let causes = entry.settings.warnings().into_iter();
            warnings.extend(causes.map(|cause| placed(cause).to_string()));
        }
        warnings
    }

    pub(crate) fn empty(location: &str) -> Self {
        Self {
            location: location.to_owned(),
            defaults: Section::default(),
            entries: Vec::new(),
            positions: HashMap::new(),
            alerts: Arc::default(),
            alerts_toml: String::new(),
            remarks: Vec::new(),
            #[cfg(feature = "console")]
            digest: None,
        }
    }

    pub(super) fn with_defaults(defaults: Section) -> Result<Self, Problem> {
        let mut document = Self::empty("");
        document.defaults = defaults;
        (document.layers_with(None).resolve()).map_err(|it| document.defaults.blame(&it))?;
        Ok(document)
    }

    /// The name must be new.
    pub(super) fn add(
        &mut self,
        name: &str,
        mut section: Section,
        budget: &Budget,
    ) -> Result<(), Problem> {
        let settings = self.layers_with(Some(&section)).resolve();
        let settings = settings.map_err(|it| self.blame_with(name, Some(&section), &it))?;
        section.values.shrink_to_fit();
        // The name is here, among the positions, and perhaps among the alerts.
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

    /// Reads the table `alerts`. It comes before any pool's, which may name its channels.
    pub(super) fn set_alerts(
        &mut self,
        table: &Node,
        place: &Place,
        filler: &Filler<'_>,
    ) -> Result<(), Problem> {
        self.alerts = Arc::new(alerts::read_root(table, place, filler, &mut self.remarks)?);
        self.alerts_toml =
            convert::tree(&["alerts"], table, filler.budget()).map_err(|it| place.locate(it))?;
        Ok(())
    }

    /// Reads the table `alerts` of the pool that was added last.
    pub(super) fn set_pool_alerts(
        &mut self,
        table: &Node,
        place: &Place,
        filler: &Filler<'_>,
    ) -> Result<(), Problem> {
        let policy = alerts::read_pool(table, place, filler, &self.alerts)?;
        let entry = self.entries.last_mut().expect("a pool was added");
        let bytes = policy.bytes() + map_entry::<(String, alerts::AlertPolicy)>();
        let (keys, budget) = (["pools", &entry.name, "alerts"], filler.budget());
        let toml = budget
            .spend(bytes)
            .and_then(|()| convert::tree(&keys, table, budget));
        entry.alerts_toml = toml.map_err(|it| place.locate(it))?;
        (Arc::make_mut(&mut self.alerts).pools).insert(entry.name.clone(), policy);
        Ok(())
    }

    pub(crate) fn remark(&mut self, remark: String) {
        self.remarks.push(Problem::new(remark));
    }

    pub(crate) fn remarks(&self) -> Vec<String> {
        let placed = self.remarks.iter().map(|it| it.clone().at(&self.location));
        placed.map(|remark| remark.to_string()).collect()
    }

    pub(crate) fn declares(&self, pool: &str) -> bool {
        self.positions.contains_key(pool)
    }

    /// The layers of a pool that has no values from code.
    pub(crate) fn layers(&self, pool: &str) -> Layers {
        self.layers_with(self.section(pool))
    }

    /// Points at the line that makes a pool's settings invalid.
    pub(crate) fn blame(&self, pool: &str, invalid: &InvalidSettings) -> Problem {
        self.blame_with(pool, self.section(pool), invalid)
    }

    fn section(&self, pool: &str) -> Option<&Section> {
        Some(&self.entries[*self.positions.get(pool)?].section)
    }

    fn layers_with(&self, entry: Option<&Section>) -> Layers {
        Layers {
            defaults: self.defaults.layer(),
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
        f.debug_map().entries(self.pools()).finish()
    }
}

impl Section {
    pub(super) fn get(&self, key: &str) -> Option<&Written> {
        self.values.iter().find(|it| it.setting.key() == key)
    }

    /// The memory that it points to.
    fn bytes(&self) -> usize {
        let written =
            (self.values.iter()).flat_map(|it| it.template.iter().chain([&it.place.path]));
        let deferred = self.deferred.iter().map(|(_, text)| text);
        let texts = written.chain(deferred).chain([&self.heading.path]);
        let texts: usize = texts.map(|it| allocation(it.capacity())).sum();
        texts + buffer(&self.values) + buffer(&self.deferred)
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
