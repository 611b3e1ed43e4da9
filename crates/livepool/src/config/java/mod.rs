//! The documents of dynamic-tp and hippo4j, alone or inside a Spring application's file.

mod alarms;
mod builder;
mod dynamic_tp;
mod entry;
mod hippo4j;
mod platforms;
mod profiles;
mod property;
mod warnings;

use std::time::Duration;

use alarms::Alarms;
use builder::TableBuilder;
use entry::{Context, Entry};
use platforms::Platform;
use property::{Key, Property, Sources, variable_name};
use warnings::{KnownKeys, Warnings};

use super::alerts::{CHECK_PERIODS, DEFAULT_CHECK_PERIOD};
use super::document::check_pool_count;
use super::placeholder::{Environment, Resolver};
use super::syntax::Fields;
use super::{Document, Problem, Quoted};
use crate::settings::Kind;

struct Dialect {
    /// The keys that the dialect's section may be under, the newest first.
    prefixes: &'static [&'static str],
    name_key: &'static str,
    /// The key of the table with the defaults for every pool.
    shared_key: &'static str,
    duplicates: Duplicates,
    root: KnownKeys,
    pool: KnownKeys,
    read_pool: fn(&mut Entry<'_>) -> Result<(), Problem>,
    platforms_key: &'static str,
    /// The key that has the seconds between checks of alarms.
    period_key: &'static str,
    read_root_alarms: fn(&Entry<'_>, &mut TableBuilder) -> Result<(), Problem>,
    read_pool_alarms: fn(&Alarms<'_>, &Entry<'_>) -> Result<TableBuilder, Problem>,
}

/// What two entries with one name mean.
enum Duplicates {
    Refused,
    FirstWins,
}

const DIALECTS: [&Dialect; 2] = [&dynamic_tp::DIALECT, &hippo4j::DIALECT];
pub(super) const INACTIVE: &str =
    "the pools are under a profile that is not active; set SPRING_PROFILES_ACTIVE";

/// Reads a Java document. Returns `None` if nothing in the text looks like one.
pub(super) fn read(
    roots: &[Fields],
    environment: &Environment,
) -> Result<Option<Document>, Problem> {
    let (budget, mut documents) = (&environment.budget, Vec::new());
    for root in roots {
        (Property::of(root, budget))
            .and_then(|document| budget.push(&mut documents, document))
            .map_err(|it| it.on_line_if_unknown(root[0].line))?;
    }
    let warnings = Warnings::new(budget);
    let root = &profiles::merge(&documents, environment, &warnings)?;
    let Some((dialect, section)) = choose(&Key::root(root), &warnings)? else {
        return explain_absence(&documents, root).map_or(Ok(None), Err);
    };

    let sources = Sources { environment, root };
    let context = Context {
        spring: Resolver::new(&sources),
        native: Resolver::new(environment),
        warnings: &warnings,
    };
    let mut document = dialect.read(&Key::root(root), &section, &context)?;
    if document.entries.is_empty() {
        match inactive_profile(&documents, has_pools) {
            Some(condition) => warnings.add(&condition, INACTIVE),
            None => warnings.add(&section, "declares no pools: it has no executors"),
        }
    }
    warn_of_variables(&section, environment, &warnings);
    document.warnings.splice(..0, warnings.in_order());
    Ok(Some(document))
}

fn sections<'a>(root: &Key<'a>) -> Vec<(&'static Dialect, Key<'a>)> {
    let mut sections = Vec::new();
    for dialect in DIALECTS {
        let found = dialect.prefixes.iter().filter_map(|it| root.get(it));
        sections.extend(found.filter(Key::has_children).map(|key| (dialect, key)));
    }
    // dynamic-tp's JSON has no prefix.
    let has = |path: &&str| root.get(path).is_some();
    if sections.is_empty() && !has(&"pools") {
        if has(&"executors[0].thread-pool-id") {
            sections.push((&hippo4j::DIALECT, root.clone()));
        } else if (["executors", "globalExecutorProps"]
            .iter()
            .chain(dynamic_tp::WEB_SERVERS)
            .chain(dynamic_tp::ADAPTERS))
        .any(has)
        {
            sections.push((&dynamic_tp::DIALECT, root.clone()));
        }
    }
    sections
}

fn has_pools(section: &Key<'_>) -> bool {
    section.get("executors").is_some_and(|it| !it.is_blank())
}

/// Returns the profile condition of the first document that has a section for which `is_wanted` holds.
fn inactive_profile(documents: &[Property], is_wanted: fn(&Key<'_>) -> bool) -> Option<Key<'_>> {
    let has_section = |it: &&Property| sections(&Key::root(it)).iter().any(|(_, it)| is_wanted(it));
    documents
        .iter()
        .filter(has_section)
        .find_map(profiles::condition)
}

fn choose<'a>(
    root: &Key<'a>,
    warnings: &Warnings<'_>,
) -> Result<Option<(&'static Dialect, Key<'a>)>, Problem> {
    let mut sections = sections(root);
    sections.sort_by_key(|(_, section)| !has_pools(section));
    let mut sections = sections.into_iter();
    let Some((dialect, chosen)) = sections.next() else {
        return Ok(None);
    };
    let path = &chosen.place.path;
    let passed_over = format!("ignored: the pools are read from {path}");
    for (other_dialect, other) in sections {
        if has_pools(&other) && other_dialect.name_key != dialect.name_key {
            let cause = format!("{path} declares pools too; keep one of the two");
            return Err(other.place.problem(cause));
        }
        warnings.add(&other, &passed_over);
    }
    if let Some(native) = root.get("pools") {
        if !has_pools(&chosen) {
            let cause = "livepool's own keys need a document of their own";
            return Err(native.place.problem(cause));
        }
        warnings.add(&native, &passed_over);
    }
    Ok(Some((dialect, chosen)))
}

/// Explains why a Spring file has no pools, where the native reader would blame its other keys.
fn explain_absence(documents: &[Property], merged: &Property) -> Option<Problem> {
    if let Some(condition) = inactive_profile(documents, |_| true) {
        return Some(condition.place.problem(INACTIVE));
    }
    let has = |key| merged.find(key).is_some();
    let is_spring = has("spring") || has("server") || has("dynamictp");
    (is_spring && !Kind::ALL.iter().any(|it| has(it.table()))).then(super::native::no_pools)
}

/// Warns of environment variables that would override the file in Spring, and do not here.
fn warn_of_variables(section: &Key<'_>, environment: &Environment, warnings: &Warnings<'_>) {
    let prefix = variable_name(&section.place.path) + "_";
    let names = environment.variables().keys();
    for name in names.filter(|name| prefix.len() > 1 && name.starts_with(&prefix)) {
        let cause = format!(
            "the variable {} sets nothing; use a ${{placeholder}}",
            Quoted(name)
        );
        warnings.add(section, &cause);
    }
}

impl Dialect {
    fn read(
        &self,
        file: &Key<'_>,
        section: &Key<'_>,
        context: &Context<'_>,
    ) -> Result<Document, Problem> {
        let warnings = context.warnings;
        warnings.review(section, &self.root);
        let mut shared = section.get(self.shared_key).filter(|it| !it.is_blank());
        if let Some(odd) = shared.take_if(|it| it.property.is_list() || !it.has_children()) {
            warnings.add(&odd, "ignored: expected a table of keys and values");
        }
        if let Some(shared) = &shared {
            warnings.review(shared, &self.pool);
        }

        let mut document = Document::empty("");
        let root = Entry::new(context, section, None);
        let (platforms, check_every) = self.read_alarms(file, &root, &mut document)?;
        let alarms = Alarms {
            platforms: &platforms,
            check_every,
        };
        let Some(executors) = section.get("executors") else {
            return Ok(document);
        };
        let items = executors.items()?;
        check_pool_count(items.len(), &executors.place)?;
        for item in items {
            let item = &item;
            let mut entry = Entry::new(context, item, shared.as_ref());
            let name = entry.name(self.name_key)?;
            if document.declares(&name.value) {
                let cause = "an earlier pool has this name";
                match self.duplicates {
                    Duplicates::Refused => return Err(name.key.place.problem(cause)),
                    Duplicates::FirstWins => warnings.add(&name.key, &format!("ignored: {cause}")),
                }
                continue;
            }
            (self.read_pool)(&mut entry)?;
            warnings.review(item, &self.pool);
            let alerts = (self.read_pool_alarms)(&alarms, &entry)?.finish();
            document.add(
                &name.value,
                Kind::Threads,
                entry.section,
                context.spring.budget(),
            )?;
            if let Some(table) = alerts {
                document.set_pool_alerts(&table, &item.place, &context.spring)?;
            }
        }
        Ok(document)
    }

    /// Reads the root's alarm settings, and returns the platforms and the time between checks. With
    /// no platform, livepool's own defaults stay.
    fn read_alarms(
        &self,
        file: &Key<'_>,
        root: &Entry<'_>,
        document: &mut Document,
    ) -> Result<(Vec<Platform>, Duration), Problem> {
        let (mut table, mut platforms) = (TableBuilder::default(), Vec::new());
        let mut check_every = DEFAULT_CHECK_PERIOD;
        if let Some(period) = root.seconds(self.period_key)? {
            check_every = period
                .value
                .clamp(Duration::from_secs(1), *CHECK_PERIODS.end());
            if check_every != period.value {
                root.warn(&period.key, "checks are from 1 to 3600 seconds apart");
            }
            table.set(
                "check_every",
                &period.key,
                format!("{}s", check_every.as_secs()),
            );
        }
        if let Some(list) = root.key(self.platforms_key) {
            let application = root.for_table(file).text("spring.application.name")?;
            let names = [
                application.map(|it| it.value),
                root.text("env")?.map(|it| it.value),
            ];
            let is_filled = |name: &String| !name.contains(['$', '@']);
            let service = Vec::from_iter(names.into_iter().flatten().filter(is_filled)).join(" ");
            if !service.is_empty() {
                table.set("service", &list, service);
            }
            let channels;
            (platforms, channels) = platforms::read(root, &list, file)?;
            table.set_table("channels", &list, channels);
            (self.read_root_alarms)(root, &mut table)?;
        }
        if let Some(table) = table.finish() {
            document.set_alerts(&table, &root.own.place, root.resolver())?;
        }
        Ok((platforms, check_every))
    }
}
