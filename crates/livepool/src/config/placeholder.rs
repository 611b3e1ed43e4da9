//! `${NAME}` and `${NAME:default}`.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::env;

use super::Quoted;
use super::budget::{Budget, allocation, map_entry};

const MAX_NESTING: usize = 32;
/// Work is counted in bytes scanned or copied, so that no chain of placeholders can blow up.
const MAX_WORK_FOR_VALUE: usize = 64 << 10;
const MAX_WORK_FOR_DOCUMENT: usize = 16 << 20;
const WORK_OF_LOOKUP: usize = 64;
/// Profiles are limited because the console reads the whole text once for each.
pub(super) const MOST_PROFILES: usize = 16;

/// The memory budget and the environment variables of one reading of a document.
pub(super) struct Environment {
    pub(super) budget: Budget,
    /// The variables are read once, and only if a placeholder needs them.
    variables: OnceCell<HashMap<String, String>>,
    /// This is set when reading for another process, whose variables are unknown.
    dependencies: Option<RefCell<Dependencies>>,
}

/// The variables and profiles that a document depends on.
#[derive(Default)]
pub(super) struct Dependencies {
    pub(super) variables: BTreeSet<String>,
    pub(super) profiles: BTreeSet<String>,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        Self {
            budget: Budget::default(),
            variables: OnceCell::new(),
            dependencies: None,
        }
    }

    /// Makes an environment whose only variable, if any, makes a Spring profile active.
    #[cfg(feature = "__console_server")]
    pub(super) fn of_other_process(profile: Option<&str>) -> Self {
        let active = profile.map(|it| ("SPRING_PROFILES_ACTIVE".into(), it.into()));
        Self::knowing(HashMap::from_iter(active))
    }

    /// Makes the environment of another process, of which only these variables are known.
    #[cfg(feature = "__console_server")]
    pub(super) fn knowing(variables: HashMap<String, String>) -> Self {
        Self {
            budget: Budget::default(),
            variables: variables.into(),
            dependencies: Some(RefCell::default()),
        }
    }

    #[cfg(feature = "__console_server")]
    pub(super) fn into_dependencies(self) -> Dependencies {
        self.dependencies.unwrap_or_default().into_inner()
    }

    /// Records profiles' names, up to one over the limit, which is enough to refuse the document.
    pub(super) fn note_profiles<'a>(&self, names: impl Iterator<Item = &'a str>) {
        if let Some(dependencies) = &self.dependencies {
            let profiles = &mut dependencies.borrow_mut().profiles;
            for name in names {
                if profiles.len() <= MOST_PROFILES && profiles.insert(name.into()) {
                    self.budget.owe(name.len());
                }
            }
        }
    }

    pub(super) fn variables(&self) -> &HashMap<String, String> {
        self.variables.get_or_init(|| {
            let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
            let variables = env::vars_os().map(|(name, value)| (text(name), text(value)));
            variables.collect()
        })
    }
}

pub(super) enum Found<'a> {
    /// A variable's value is taken as it is, since a password may have `${` in it.
    Variable(&'a str),
    /// A property's value may have placeholders of its own.
    Property(&'a str),
}

pub(super) trait Lookup {
    fn find(&self, name: &str) -> Option<Found<'_>>;
    fn environment(&self) -> &Environment;
}

impl Lookup for Environment {
    fn find(&self, name: &str) -> Option<Found<'_>> {
        if let Some(dependencies) = &self.dependencies
            && dependencies.borrow_mut().variables.insert(name.to_owned())
        {
            (self.budget).owe(map_entry::<String>() + allocation(name.len()));
        }
        Some(Found::Variable(self.variables().get(name)?))
    }

    fn environment(&self) -> &Environment {
        self
    }
}

/// Why a placeholder has no value.
enum Unfilled {
    Unset(String),
    Invalid(String),
}

impl From<Unfilled> for String {
    fn from(unfilled: Unfilled) -> Self {
        match unfilled {
            Unfilled::Unset(name) => format!("{} is not set and has no default", Quoted(&name)),
            Unfilled::Invalid(cause) => cause,
        }
    }
}

/// Fills the placeholders of one document.
pub(super) struct Resolver<'a> {
    lookup: &'a dyn Lookup,
    work: Cell<usize>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(lookup: &'a dyn Lookup) -> Self {
        let work = Cell::new(0);
        Self { lookup, work }
    }

    pub(super) fn budget(&self) -> &'a Budget {
        &self.lookup.environment().budget
    }

    /// Fills and parses a value. An error shows what was written, and never what was filled in.
    pub(super) fn read<T>(
        &self,
        written: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        let filled = self.fill(written)?;
        parse(filled.trim()).map_err(|cause| match filled {
            // A URL under the wrong key may still be a secret.
            _ if written.contains("://") => format!("the URL {cause}"),
            Cow::Borrowed(_) => format!("{} {cause}", Quoted(written)),
            Cow::Owned(_) => format!("the value of {} {cause}", Quoted(written)),
        })
    }

    /// Works as [`read`](Self::read) does, but an error shows at most the name of an unset variable.
    pub(super) fn read_secret<T>(
        &self,
        written: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        let is_whole = written.starts_with("${") && written.ends_with('}');
        let is_name = |name: &str| name.chars().all(|it| it.is_ascii_uppercase() || it == '_');
        let filled = self.fill(written).map_err(|unfilled| match unfilled {
            // What looks like a placeholder may be a piece of a password.
            Unfilled::Unset(name) if !is_whole && !is_name(&name) => {
                "has a placeholder that is not set and has no default".into()
            }
            other => String::from(other),
        })?;
        parse(filled.trim())
    }

    /// Whether the text has a placeholder that only another process can fill.
    pub(super) fn defers(&self, written: &str) -> bool {
        let is_for_other_process = self.lookup.environment().dependencies.is_some();
        is_for_other_process && matches!(self.fill(written), Err(Unfilled::Unset(_)))
    }

    /// Fills a text's placeholders, or leaves the text as it is if one of them has no value.
    pub(super) fn fill_or_keep<'t>(&self, written: &'t str) -> Result<Cow<'t, str>, String> {
        match self.fill(written) {
            Err(Unfilled::Unset(_)) => Ok(written.into()),
            filled => Ok(filled?),
        }
    }

    fn fill<'t>(&self, written: &'t str) -> Result<Cow<'t, str>, Unfilled> {
        if !written.contains("${") {
            return Ok(written.into());
        }
        let mut value = Expansion {
            resolver: self,
            work_before: self.work.get(),
            properties: Vec::new(),
        };
        let filled = value.expand(written, 0);
        // The result is counted, since a short placeholder may give a long text that the caller keeps.
        let spent = self.budget().spend(filled.as_ref().map_or(0, String::len));
        spent.map_err(|problem| Unfilled::Invalid(problem.cause))?;
        filled.map(Cow::Owned)
    }
}

struct Expansion<'a> {
    resolver: &'a Resolver<'a>,
    work_before: usize,
    /// The properties that are being expanded, outermost first, so that a cycle is noticed.
    properties: Vec<&'a str>,
}

impl Expansion<'_> {
    fn expand(&mut self, mut text: &str, depth: usize) -> Result<String, Unfilled> {
        if depth > MAX_NESTING {
            let cause = format!("placeholders nest over the limit of {MAX_NESTING} levels");
            return Err(Unfilled::Invalid(cause));
        }
        self.spend(text.len())?;
        let mut filled = String::new();
        while let Some((before, opened)) = text.split_once("${") {
            let unclosed = || Unfilled::Invalid("a placeholder has no closing }".into());
            let (inside, after) = split_outside_braces(opened, '}').ok_or_else(unclosed)?;
            filled.extend([before, &self.value_of(inside, depth + 1)?]);
            text = after;
        }
        Ok(filled + text)
    }

    fn value_of(&mut self, inside: &str, depth: usize) -> Result<String, Unfilled> {
        self.spend(WORK_OF_LOOKUP)?;
        let (name, default) = split_outside_braces(inside, ':').unzip();
        let name = name.unwrap_or(inside);
        let found = self.resolver.lookup.find(self.expand(name, depth)?.trim());
        match (found, default) {
            (Some(Found::Variable(value)), _) => self.spend(value.len()).map(|()| value.into()),
            (Some(Found::Property(value)), _) => {
                if self.properties.iter().any(|it| std::ptr::eq(*it, value)) {
                    let cause = format!("the placeholder {} refers to itself", Quoted(name));
                    return Err(Unfilled::Invalid(cause));
                }
                self.properties.push(value);
                let filled = self.expand(value, depth);
                self.properties.pop();
                filled
            }
            (None, Some(default)) => self.expand(default, depth),
            (None, None) => Err(Unfilled::Unset(name.to_owned())),
        }
    }

    fn spend(&self, work: usize) -> Result<(), Unfilled> {
        let total = self.resolver.work.get() + work;
        self.resolver.work.set(total);
        let limit = if total - self.work_before > MAX_WORK_FOR_VALUE {
            format!("{} KiB a value", MAX_WORK_FOR_VALUE >> 10)
        } else if total > MAX_WORK_FOR_DOCUMENT {
            format!("{} MiB a document", MAX_WORK_FOR_DOCUMENT >> 20)
        } else {
            return Ok(());
        };
        let cause = format!("placeholders expand to over the limit of {limit}");
        Err(Unfilled::Invalid(cause))
    }
}

fn split_outside_braces(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut open = 0_usize;
    text.split_once(|it| {
        let is_found = open == 0 && it == separator;
        open = (open + usize::from(it == '{')).saturating_sub(usize::from(it == '}'));
        is_found
    })
}
