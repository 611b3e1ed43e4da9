//! A document as the fleet console reads it: for other processes, whose variables it does not have.

use std::collections::{BTreeSet, HashMap};

use super::budget::{allocation, map_entry};
use super::placeholder::{Environment, MOST_PROFILES};
use super::syntax::Syntax;
use super::{ConfigError, Document, Problem, Quoted, decode, java, overlay};

/// A valid document. A value whose placeholder has no default has not been checked.
#[derive(Debug)]
pub struct Draft {
    /// Whether the text is in TOML.
    pub is_toml: bool,
    /// The environment variables that the text's placeholders look up.
    pub variables: BTreeSet<String>,
}

impl Draft {
    /// Gives `visit` the document with no profile active, and then with each Spring profile that
    /// the text names. The documents come one at a time, as each may be large. An override's layer
    /// is for one instance, whose profile is unknown, so it is left off those that it does not fit.
    ///
    /// # Errors
    /// As for [`Document::parse`], or that of `visit`, or if a layer fits no profile.
    pub fn read<E: From<ConfigError>>(
        name: &str,
        text: &str,
        mut visit: impl FnMut(Option<&str>, Document) -> Result<(), E>,
    ) -> Result<Self, E> {
        let (bare, layer) = livepool_messages::feed::split_layer(text.as_bytes());
        let (mut fits, mut misfit) = (false, None);
        let mut read = |environment: &Environment, place: &str| {
            let read = overlay::parse_in(environment, place, text.as_bytes());
            fits |= read.is_ok();
            match read {
                Err(error) if layer.is_some() => {
                    misfit.get_or_insert(error);
                    Document::parse_in(environment, place, bare)
                }
                read => read,
            }
        };
        let environment = Environment::of_other_process(None);
        let document = read(&environment, name)?;
        let dependencies = environment.into_dependencies();
        if dependencies.profiles.len() > MOST_PROFILES {
            let cause = format!("it names over the limit of {MOST_PROFILES} profiles");
            return Err(Problem::new(cause).at(name).into());
        }
        visit(None, document)?;
        let names = dependencies.variables.iter().chain(&dependencies.profiles);
        let held = names
            .map(|it| map_entry::<String>() + allocation(it.len()))
            .sum();
        for profile in dependencies.profiles {
            let place = format!("{name} in the profile {}", Quoted(&profile));
            let environment = Environment::of_other_process(Some(&profile));
            environment.budget.owe(held);
            match read(&environment, &place) {
                Ok(document) => visit(Some(&profile), document)?,
                // This profile has pools only when another one is active too.
                Err(error) if error.to_string().contains(java::INACTIVE) => {}
                Err(error) => return Err(error.into()),
            }
        }
        if let Some(error) = misfit.filter(|_| !fits) {
            return Err(error.into());
        }
        Ok(Self {
            is_toml: Syntax::of(name, text) == Syntax::Toml,
            variables: dependencies.variables,
        })
    }

    /// Reads the text with only these variables. A channel that needs any other is off.
    pub(crate) fn read_knowing(
        name: &str,
        text: &str,
        variables: HashMap<String, String>,
    ) -> Result<Document, ConfigError> {
        Document::parse_in(&Environment::knowing(variables), name, text.as_bytes())
    }

    /// Decodes a document's bytes to text.
    ///
    /// # Errors
    /// If they are not text, or are too many.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<String, ConfigError> {
        decode(bytes).map(Into::into).map_err(|it| it.at(name))
    }
}
