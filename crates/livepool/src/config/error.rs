//! Why a document was refused.

use std::error::Error;
use std::fmt;

/// Messages show this many characters of any text that a user wrote.
const LONGEST_QUOTE: usize = 80;

/// A document that could not be read, or was refused. None of it was applied.
///
/// It displays as `livepool.toml:7: pools.query.max_sise: unknown key; did you mean "max_size"?`.
/// The alternate form, `{:#}`, adds the line at fault, without any value that may be a secret.
///
/// ```
/// let error = livepool::Document::parse("a.toml", "[pools.query]\nmax_sise = 4").unwrap_err();
/// assert_eq!((error.line(), error.key()), (Some(2), Some("pools.query.max_sise")));
/// assert_eq!(format!("{error:?}"), error.to_string());
/// ```
///
/// Needs the feature `config`.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError {
    location: String,
    problem: Box<Problem>,
}

impl ConfigError {
    /// The line at fault, counting from 1.
    pub fn line(&self) -> Option<usize> {
        self.problem.line
    }

    /// The key at fault, such as `pools.query.max_size`.
    pub fn key(&self) -> Option<&str> {
        self.problem.key.as_deref()
    }

    pub(crate) fn and(mut self, more: impl fmt::Display) -> Self {
        self.problem.cause += &format!("; {more}");
        self
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location)?;
        if let Some(line) = self.line() {
            write!(f, ":{line}")?;
        }
        if let Some(key) = self.key() {
            write!(f, ": {key}")?;
        }
        write!(f, ": {}", self.problem.cause)?;
        if let (true, Some(line), Some(text)) = (f.alternate(), self.line(), &self.problem.excerpt)
        {
            let margin = " ".repeat(line.to_string().len());
            write!(f, "\n{margin} |\n{line} | {text}\n{margin} |")?;
        }
        Ok(())
    }
}

/// This is what a `main` that returns the error prints, so it is the message too.
impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl Error for ConfigError {}

/// A [`ConfigError`] before it is known where the document came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub(super) line: Option<usize>,
    pub(super) key: Option<String>,
    pub(super) cause: String,
    pub(super) excerpt: Option<String>,
}

impl Problem {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self {
            line: None,
            key: None,
            cause: cause.into(),
            excerpt: None,
        }
    }

    pub(super) fn on_line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    pub(super) fn on_line_if_unknown(mut self, line: usize) -> Self {
        self.line.get_or_insert(line);
        self
    }

    pub(crate) fn at(self, location: &str) -> ConfigError {
        ConfigError {
            location: location.to_owned(),
            problem: Box::new(self),
        }
    }
}

/// A key, by its dotted path and its line.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub(super) path: String,
    pub(super) line: Option<usize>,
}

impl Place {
    pub(super) fn problem(&self, cause: impl ToString) -> Problem {
        Problem {
            line: self.line,
            key: Some(self.path.clone()).filter(|path| !path.is_empty()),
            ..Problem::new(cause.to_string())
        }
    }

    /// Gives this key and line to a problem that has no line yet.
    pub(super) fn locate(&self, problem: Problem) -> Problem {
        match problem.line {
            Some(_) => problem,
            None => self.problem(problem.cause),
        }
    }

    pub(super) fn child(&self, key: &str, line: usize) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let path = if is_bare(key) {
            [&self.path, dot, key].concat()
        } else {
            format!("{}{dot}{}", self.path, Quoted(key))
        };
        let line = Some(line);
        Self { path, line }
    }

    /// A key that is on no line of the text.
    #[cfg(feature = "console")]
    pub(super) fn unwritten(&self, key: &str) -> Self {
        let (path, line) = (self.child(key, 0).path, None);
        Self { path, line }
    }

    pub(super) fn item(&self, index: usize, line: usize) -> Self {
        let (path, line) = (format!("{}[{index}]", self.path), Some(line));
        Self { path, line }
    }
}

/// A user's text as a message shows it: in quotes, cut short, with control characters escaped.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(LONGEST_QUOTE) {
            Some((end, _)) => write!(f, "\"{}\"...", self.0[..end].escape_debug()),
            None => write!(f, "\"{}\"", self.0.escape_debug()),
        }
    }
}

/// Whether a key can be shown without quotes.
pub(super) fn is_bare(key: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=LONGEST_QUOTE).contains(&key.len()) && key.bytes().all(is_plain)
}
