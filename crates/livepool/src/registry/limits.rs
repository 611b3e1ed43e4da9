//! Limits as members of a registry.

use std::sync::Arc;

use super::join::{Blueprint, RegisterError};
use super::{Entry, Registry};
use crate::limit::{Limit, LimitBuilder};
use crate::member::{Listener, Validator};
use crate::settings::{InvalidSettings, Kind, Layers, Settings};

impl Registry {
    /// The limit of that name.
    pub fn get_limit(&self, name: &str) -> Option<Limit> {
        self.fetch(name)
    }

    /// Builds a limit whose values lie below its entry under the document's `limits`. The document
    /// need not declare it. If it does, this completes and returns that same limit.
    ///
    /// # Errors
    /// If code has already described something live of that name, the document declares the name as
    /// another kind, or the settings are invalid.
    pub fn limit(&self, builder: LimitBuilder) -> Result<Limit, RegisterError> {
        self.build(builder)
    }
}

impl Blueprint for LimitBuilder {
    type Handle = Limit;

    fn describe(&self) -> Result<(String, Layers), InvalidSettings> {
        Ok((self.name.clone(), self.check()?.0))
    }

    fn validator(&self) -> Option<&Validator> {
        self.validator.as_ref()
    }

    fn build(self, layers: Layers, settings: Settings, listener: Listener) -> Entry {
        let limit = self.build_with(layers, settings, Some(listener));
        Entry::new(Kind::Limit, Arc::clone(limit.layered()), limit)
    }
}
