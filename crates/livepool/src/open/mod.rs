//! Wires a source and alerts to a registry.

mod builder;
mod loader;
#[cfg(feature = "console")]
mod report;

use std::path::Path;

pub use builder::RegistryBuilder;
use builder::Target;
use loader::{Loader, parse_fallback, with_warning};

use crate::config::{ConfigError, Document, MAX_BYTES, Problem};
use crate::events;
use crate::registry::Registry;
use crate::source::{self, Access, Follower, Interrupt, Outwait, Reading};

impl Registry {
    /// A registry with no document.
    pub fn new() -> Self {
        wired(String::new(), None)
    }

    /// Loads a document, creates the pools that it declares, and applies each later version of it
    /// within a second, until the last clone of the registry is dropped.
    ///
    /// The location is a file's path or, with the feature of the same name, one of these:
    ///
    /// - `etcd://HOST:PORT/KEY`
    /// - `nacos://HOST:PORT/DATA_ID?group=G&namespace=N`
    /// - `zookeeper://HOST:PORT/PATH`
    /// - `consul://HOST:PORT/KEY`
    /// - `apollo://HOST:PORT/APP/CLUSTER/NAMESPACE`
    /// - `polaris://HOST:PORT/NAMESPACE/GROUP/FILE`
    /// - `console://HOST:PORT/APP`, to which it also reports
    ///
    /// An invalid version or a failing source changes nothing, and shows in
    /// [`last_error`](Self::last_error). [`builder`](Self::builder) has more options.
    ///
    /// It blocks while it reads the first document.
    ///
    /// # Errors
    /// If the document is invalid now, or cannot be read. It waits five seconds for a config centre
    /// that is down or lacks the document, and does not wait for a file.
    pub fn open(location: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::builder(location).open()
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

fn wired(location: String, follower: Option<Follower>) -> Registry {
    #[cfg(feature = "alerts")]
    let observer = Some(crate::alert::observer());
    #[cfg(not(feature = "alerts"))]
    let observer = None;
    Registry::with_parts(location, follower, observer)
}

impl Document {
    /// Reads, once, the document at a location that [`Registry::open`] takes. It blocks meanwhile.
    ///
    /// # Errors
    /// If it is invalid, or cannot be read within five seconds.
    pub fn load(location: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Registry::builder(location).load()
    }

    /// Like [`load`](Self::load), for one [section](RegistryBuilder::section) of a program's own
    /// document.
    ///
    /// # Errors
    /// As for `load`, or if there is no such section.
    pub fn load_section(location: impl AsRef<Path>, section: &str) -> Result<Self, ConfigError> {
        Registry::builder(location).section(section).load()
    }
}

impl RegistryBuilder {
    /// Opens the registry, as [`Registry::open`] does. It blocks while it reads the document.
    ///
    /// If it starts from the cache or the fallback, [`Registry::warnings`] says so and
    /// [`Registry::last_error`] says why, until the source has a good document.
    ///
    /// # Errors
    /// If the location, an option or the fallback is invalid, or if there is no good document to
    /// start from.
    pub fn open(self) -> Result<Registry, ConfigError> {
        // The fallback is checked now, so that it is not found broken on the day that it is needed.
        let fallback = (self.fallback.as_deref())
            .map(|text| parse_fallback(self.section.as_deref(), text))
            .transpose()?;
        #[cfg_attr(not(feature = "console"), allow(unused_mut))]
        let mut access = self.access;
        #[cfg(feature = "console")]
        let uplink = match &self.target {
            Target::Location(location) => report::uplink(location, &mut access)?,
            Target::Custom(_) => None,
        };
        let outwait = match &self.target {
            Target::Location(location) if source::is_file(location) => Outwait::Nothing,
            // It is usual to start from a fallback until someone writes the document.
            _ if fallback.is_some() || self.cache_file.is_some() => Outwait::Outage,
            _ => Outwait::OutageOrAbsence,
        };
        let (name, follower, first) = start(self.target, access, outwait)?;
        let registry = wired(name.clone(), Some(follower));
        let mut loader = Loader::new(name, self.section, self.cache_file.as_deref());

        if let Err(error) = loader.take(&registry, &first) {
            let stand_in = match (loader.cached(), fallback) {
                (Some(Ok(cached)), _) => Ok(cached),
                (Some(Err(cause)), Some(fallback)) => Ok(with_warning(fallback, cause)),
                (None, Some(fallback)) => Ok(fallback),
                (Some(Err(cause)), None) => Err(error.clone().and(cause)),
                (None, None) => Err(error.clone()),
            };
            registry.load(stand_in)?;
            report(registry.load(Err(error)));
        }
        registry.follow(move |registry, reading| report(loader.take(registry, reading)));
        #[cfg(feature = "console")]
        if let Some(uplink) = uplink {
            registry.start_reporting(uplink, true)?;
        }
        Ok(registry)
    }

    fn load(self) -> Result<Document, ConfigError> {
        let (name, _, reading) = start(self.target, self.access, Outwait::Nothing)?;
        Loader::new(name, self.section, None).parse(&reading)
    }
}

/// Starts to follow a source. Returns its name, its thread and its first reading.
fn start(
    target: Target,
    access: Access,
    outwait: Outwait,
) -> Result<(String, Follower, Reading), ConfigError> {
    let (timeout, interrupt) = (access.timeout, Interrupt::default());
    let source = match target {
        Target::Custom(source) => source,
        Target::Location(location) => source::locate(&location, access, &interrupt, MAX_BYTES)
            .map_err(|bad| Problem::new(bad.cause).at(&bad.name))?,
    };
    let name = source.name();
    let (follower, first) =
        Follower::start(source, interrupt, timeout, outwait).map_err(|error| {
            Problem::new(format!("cannot start a thread to follow it: {error}")).at(&name)
        })?;
    Ok((name, follower, first))
}

fn report(loaded: Result<(), ConfigError>) {
    loaded.unwrap_or_else(|error| events::document_refused(&error));
}
