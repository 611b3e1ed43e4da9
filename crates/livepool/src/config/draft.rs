//! A document as the fleet console reads it: for other processes, whose variables it does not have.

use std::collections::BTreeSet;

use super::budget::{allocation, map_entry};
use super::placeholder::{Environment, MOST_PROFILES};
use super::syntax::Syntax;
use super::{ConfigError, Document, Problem, Quoted, decode, java};

/// A valid document. A value whose placeholder has no default has not been checked.
#[derive(Debug)]
pub struct Draft {
    /// Whether it is livepool's own TOML.
    pub is_toml: bool,
    /// The variables that reading it asks for.
    pub variables: BTreeSet<String>,
}

impl Draft {
    /// Gives `visit` what the text says with no profile, and then what it says where each Spring
    /// profile that it names is the active one. They come one at a time, as each may be large.
    ///
    /// # Errors
    /// As for [`Document::parse`], or that of `visit`.
    pub fn read<E: From<ConfigError>>(
        name: &str,
        text: &str,
        mut visit: impl FnMut(Option<&str>, Document) -> Result<(), E>,
    ) -> Result<Self, E> {
        let environment = Environment::elsewhere(None);
        let document = Document::parse_in(&environment, name, text.as_bytes())?;
        let asked = environment.into_asked();
        if asked.profiles.len() > MOST_PROFILES {
            let cause = format!("it names over the limit of {MOST_PROFILES} profiles");
            return Err(Problem::new(cause).at(name).into());
        }
        visit(None, document)?;
        let names = asked.variables.iter().chain(&asked.profiles);
        let held = names
            .map(|it| map_entry::<String>() + allocation(it.len()))
            .sum();
        for profile in asked.profiles {
            let place = format!("{name} in the profile {}", Quoted(&profile));
            let environment = Environment::elsewhere(Some(&profile));
            environment.budget.owe(held);
            match Document::parse_in(&environment, &place, text.as_bytes()) {
                Ok(document) => visit(Some(&profile), document)?,
                // It is meant to be active beside another.
                Err(error) if error.to_string().contains(java::INACTIVE) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self {
            is_toml: Syntax::of(name, text) == Syntax::Toml,
            variables: asked.variables,
        })
    }

    /// The text that a document's bytes stand for.
    ///
    /// # Errors
    /// If they are not text, or are too many.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<String, ConfigError> {
        decode(bytes).map(Into::into).map_err(|it| it.at(name))
    }
}
