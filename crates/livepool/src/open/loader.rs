//! From a source's readings to the registry and the cache.

use std::path::Path;

#[cfg(feature = "console")]
use crate::config::overlay;
use crate::config::{ConfigError, Document, Problem, decode, missing_section};
use crate::registry::Registry;
use crate::source::{Cache, Reading};

/// Loads a source's readings into the registry, and saves the good ones in the cache.
pub(super) struct Loader {
    name: String,
    section: Option<String>,
    cache: Option<Cache>,
    /// The section that was applied last, as TOML, and its warnings, which name lines.
    applied: Option<(String, Vec<String>)>,
}

impl Loader {
    pub(super) fn new(name: String, section: Option<String>, cache_file: Option<&Path>) -> Self {
        let section = section.filter(|_| !is_console(&name));
        Self {
            cache: cache_file.map(|path| Cache::new(path, &name, section.clone())),
            name,
            section,
            applied: None,
        }
    }

    pub(super) fn parse(&self, reading: &Reading) -> Result<Document, ConfigError> {
        let name = &self.name;
        let bytes = reading.as_ref().map_err(|it| Problem::new(it).at(name))?;
        match &self.section {
            #[cfg(feature = "console")]
            None if is_console(name) => overlay::parse(name, bytes),
            None => Document::parse(name, bytes),
            Some(section) => Document::parse_section(name, section, bytes)?
                .ok_or_else(|| missing_section(section).at(name)),
        }
    }

    pub(super) fn take(
        &mut self,
        registry: &Registry,
        reading: &Reading,
    ) -> Result<(), ConfigError> {
        let document = self.parse(reading);
        if self.section.is_some() {
            return self.take_section(registry, document);
        }
        let loaded = registry.load(document);
        #[cfg(feature = "console")]
        if let (Err(_), Ok(bytes)) = (&loaded, reading) {
            (registry.monitor()).note_refusal(&String::from_utf8_lossy(bytes));
        }
        loaded?;
        let (Some(_), Ok(bytes)) = (&self.cache, reading.as_deref()) else {
            return Ok(());
        };
        // The cache leaves an override out, since a process that starts from it could not end that.
        #[cfg(feature = "console")]
        let bytes = match is_console(&self.name) {
            true => livepool_messages::feed::split_layer(bytes).0,
            false => bytes,
        };
        if let Ok(text) = decode(bytes) {
            self.save(registry, &text);
        }
        Ok(())
    }

    /// The host's text goes no further than the parser: even its hash would let someone test guesses
    /// at a password.
    fn take_section(
        &mut self,
        registry: &Registry,
        document: Result<Document, ConfigError>,
    ) -> Result<(), ConfigError> {
        let content = (document.as_ref().ok()).map(|it| (it.to_toml(), it.reader_warnings()));
        let is_same = content.is_none() || content == self.applied;
        if is_same && document.as_ref().err() == registry.last_error().as_ref() {
            return Ok(());
        }
        registry.load(document)?;
        self.applied = content;
        if let Some((toml, _)) = &self.applied {
            self.save(registry, toml);
        }
        Ok(())
    }

    fn save(&self, registry: &Registry, text: &str) {
        if let Some(cache) = &self.cache
            && let Err(error) = cache.save(text)
        {
            let path = cache.path.display();
            registry.warn(format!("cannot save the cache {path}: {error}"));
        }
    }

    pub(super) fn cached(&self) -> Option<Result<Document, String>> {
        let cache = self.cache.as_ref()?;
        let path = cache.path.display();
        let document = cache.load().map_err(|it| it.to_string()).and_then(|saved| {
            let document = match saved.section {
                Some(_) => Document::parse("cache", saved.document),
                None => parse_stand_in(&self.name, self.section.as_deref(), &saved.document),
            };
            document.map_err(|it| it.to_string())
        });
        Some(match document {
            Ok(document) => Ok(with_warning(
                document,
                format!("in force is the copy cached in {path}"),
            )),
            Err(cause) => Err(format!("cannot use the cache {path}: {cause}")),
        })
    }
}

fn is_console(name: &str) -> bool {
    name.starts_with("console://")
}

pub(super) fn parse_fallback(section: Option<&str>, text: &str) -> Result<Document, ConfigError> {
    let document = match text.trim() {
        "" => Document::empty("fallback"),
        _ => parse_stand_in("fallback", section, text)?,
    };
    Ok(with_warning(
        document,
        "in force until the source has a good document".into(),
    ))
}

/// Reads the section if the text has it, and otherwise the whole text.
fn parse_stand_in(name: &str, section: Option<&str>, text: &str) -> Result<Document, ConfigError> {
    let part =
        section.and_then(|it| Document::parse_section(name, it, text.as_bytes()).transpose());
    part.unwrap_or_else(|| Document::parse(name, text))
}

pub(super) fn with_warning(mut document: Document, warning: String) -> Document {
    document.warn(warning);
    document
}
