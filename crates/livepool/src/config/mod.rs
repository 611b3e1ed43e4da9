//! From a document's bytes to each pool's settings. Nothing here touches a pool or a file.
//!
//! `syntax` gives a tree, and `native` or `java` gives its keys a meaning.

#[cfg_attr(
    not(feature = "alerts"),
    allow(dead_code, unreachable_pub, unused_imports)
)]
pub(crate) mod alerts;
mod budget;
mod convert;
mod document;
#[cfg(feature = "__console_server")]
pub(crate) mod draft;
#[cfg(feature = "admin")]
pub(crate) mod edits;
mod error;
mod excerpt;
mod expression;
mod java;
mod json;
mod native;
#[cfg(feature = "console")]
pub(crate) mod overlay;
mod placeholder;
mod schema;
mod section;
mod spelling;
mod syntax;
mod table;
mod typos;
mod value;

pub(crate) use alerts::AlertSettings;
pub use document::Document;
pub use error::ConfigError;
use error::Place;
pub(crate) use error::{Problem, Quoted};
#[cfg(feature = "__console_server")]
pub(crate) use json::setting_json;
#[cfg(any(feature = "admin", feature = "alerts", feature = "console"))]
pub(crate) use json::task_json;
pub(crate) use json::{kind_json, settings_json, timestamp};
use placeholder::Environment;
pub(crate) use section::missing as missing_section;
pub(crate) use spelling::closest;
use syntax::Syntax;
pub(crate) use syntax::decode;
#[cfg(feature = "admin")]
pub(crate) use value::{duration_in as read_duration, setting as read_setting};

pub(crate) const MAX_BYTES: usize = 4 << 20;
pub(crate) const MAX_POOLS: usize = 10_000;

impl Document {
    /// Reads a document of livepool, dynamic-tp or hippo4j, and fills its placeholders from the
    /// process's environment.
    ///
    /// Messages call it `name`. An extension (`.toml`, `.yaml`, `.yml`, `.json`, `.properties`)
    /// picks the syntax, and without one the first line does.
    ///
    /// # Errors
    /// If the document is invalid, empty or over a limit.
    pub fn parse(name: &str, content: impl AsRef<[u8]>) -> Result<Self, ConfigError> {
        Self::parse_in(&Environment::of_process(), name, content.as_ref())
    }

    fn parse_in(environment: &Environment, name: &str, bytes: &[u8]) -> Result<Self, ConfigError> {
        let text = decode(bytes).map_err(|problem| problem.at(name))?;
        let whole = |syntax, text: &str, environment: &_| read(syntax, text, environment).map(Some);
        let mut document = read_explaining(name, &text, environment, whole)
            .and_then(|it| it.ok_or_else(native::empty))
            .map_err(|problem| excerpt::add_excerpt(problem, &text).at(name))?;
        document.location = name.to_owned();
        #[cfg(feature = "console")]
        document.digest.replace(digest(&text));
        Ok(document)
    }

    /// Reads a section of a host's document. Returns `None` if it has no such section.
    pub(crate) fn parse_section(
        name: &str,
        section: &str,
        bytes: &[u8],
    ) -> Result<Option<Self>, ConfigError> {
        let text = decode(bytes).map_err(|problem| problem.at(name))?;
        let read =
            |syntax, text: &str, environment: &_| section::read(section, syntax, text, environment);
        // An error gets no excerpt, since its line may have the host's values too.
        let mut document = read_explaining(name, &text, &Environment::of_process(), read)
            .map_err(|problem| problem.at(name))?;
        if let Some(document) = &mut document {
            document.location = name.to_owned();
        }
        Ok(document)
    }
}

/// Returns the hash by which an instance tells a console which text it runs.
#[cfg(feature = "console")]
pub(crate) fn digest(text: &str) -> String {
    use base64::Engine;
    use sha2::Digest;
    base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(sha2::Sha256::digest(text))
}

/// Reads a text, and names the typos that refuse it or change its meaning. `None` is a missing section.
fn read_explaining(
    name: &str,
    text: &str,
    environment: &Environment,
    read: impl Fn(Syntax, &str, &Environment) -> Result<Option<Document>, Problem>,
) -> Result<Option<Document>, Problem> {
    let read_as = |text: &str| read(Syntax::of(name, text), text, environment);
    let syntax = Syntax::of(name, text);
    let mut document = read_as(text).map_err(|problem| {
        typos::explain(problem, text, syntax, |mended| {
            environment.budget.start_over();
            read_as(mended).err()
        })
    })?;
    for (typo, mended) in typos::unnoticed(text, syntax) {
        match (&mut document, read_as(&mended)) {
            (None, Ok(Some(_))) => return Err(typo),
            (Some(it), Ok(Some(meant))) if it.to_toml() != meant.to_toml() => {
                it.warnings.push(typo)
            }
            _ => {}
        }
    }
    Ok(document)
}

fn read(syntax: Syntax, text: &str, environment: &Environment) -> Result<Document, Problem> {
    let budget = &environment.budget;
    budget.spend(text.len())?;
    let roots = syntax.parse(text, budget)?;
    let mut root_keys = roots.iter().flat_map(|root| root.iter());
    let may_be_java = syntax != Syntax::Toml && !root_keys.all(|it| native::is_root_key(&it.key));
    if may_be_java && let Some(document) = java::read(&roots, environment)? {
        return Ok(document);
    }
    match roots.as_slice() {
        [] => Err(native::empty()),
        [flat] if syntax == Syntax::Properties => {
            native::read(&syntax::nest(flat, budget)?, Place::default(), environment)
        }
        [root] => native::read(root, Place::default(), environment),
        [_, second, ..] => Err(Problem::new(
            "a second document starts here; livepool's own format has only one",
        )
        .on_line(second[0].line)),
    }
}
