//! Where each of a pool's settings comes from.

use std::cmp::Ordering;

use super::{InvalidSettings, Setting, Settings};

/// Values for some of the settings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layer(Vec<Setting>);

impl Layer {
    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.key() == key)
    }

    pub(crate) fn set(&mut self, setting: Setting) {
        self.0.retain(|held| held.key() != setting.key());
        self.0.push(setting);
    }
}

/// The layers above the built-in defaults, lowest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layers {
    /// The document's `[defaults]`.
    pub(crate) defaults: Layer,
    /// What the builder was given.
    pub(crate) code: Layer,
    /// The document's entry for the pool.
    pub(crate) entry: Layer,
    /// What `Pool::update` changed.
    pub(crate) overrides: Layer,
}

impl Layers {
    pub(crate) fn resolve(&self) -> Result<Settings, InvalidSettings> {
        let settings = self.merge();
        settings.validate()?;
        Ok(settings)
    }

    fn merge(&self) -> Settings {
        let mut settings = Settings::built_in();
        let layers = [&self.defaults, &self.code, &self.entry, &self.overrides];
        for setting in layers.iter().flat_map(|layer| &layer.0) {
            settings.set(setting.clone());
        }
        // Where core and max conflict, the one from the lower layer yields.
        let height = |key| layers.iter().rposition(|layer| layer.get(key).is_some());
        match height("core_size").cmp(&height("max_size")) {
            Ordering::Less => settings.core_size = settings.core_size.min(settings.max_size),
            Ordering::Greater => settings.max_size = settings.max_size.max(settings.core_size),
            Ordering::Equal => {}
        }
        settings
    }

    /// Overrides `edits`, and leaves every other setting as it is now. That takes one more
    /// override where a size has been yielding to the one edited, and would spring back.
    pub(crate) fn override_with(
        &mut self,
        edits: impl IntoIterator<Item = Setting>,
    ) -> Result<(), InvalidSettings> {
        let mut wanted = self.merge();
        for setting in edits {
            wanted.set(setting.clone());
            self.overrides.set(setting);
        }
        wanted.validate()?;
        for (setting, _) in wanted.differences(&self.merge()) {
            self.overrides.set(setting);
        }
        Ok(())
    }

    /// Takes the document's layers from `next`, and ends the override of each key that they change.
    #[cfg(feature = "config")]
    pub(crate) fn follow_document(&mut self, mut next: Self) {
        next.code = self.code.clone();
        for setting in &self.overrides.0 {
            if self.documented(setting.key()) == next.documented(setting.key()) {
                next.overrides.set(setting.clone());
            }
        }
        *self = next;
    }

    /// What the document says about `key` for this pool.
    #[cfg(feature = "config")]
    fn documented(&self, key: &str) -> Option<&Setting> {
        let default = self
            .defaults
            .get(key)
            .filter(|_| self.code.get(key).is_none());
        self.entry.get(key).or(default)
    }
}
