//! Checks of what people type: names, lines of text, durations and small files.

use std::path::Path;

pub use livepool::for_console::read_duration;
use livepool::for_console::{self, Draft};

use crate::error::{Error, Result};

const LONGEST_NAME: usize = 64;
const LONGEST_LABEL: usize = 300;

/// A user's text as a message shows it: in quotes, escaped, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    for_console::quoted(text)
}

/// Checks the name of an application or a user.
pub fn check_name(what: &str, name: &str) -> Result {
    let is_plain = |it: char| it.is_alphanumeric() || "-_.@".contains(it);
    let starts_well = name.starts_with(char::is_alphanumeric);
    if starts_well && name.chars().count() <= LONGEST_NAME && name.chars().all(is_plain) {
        return Ok(());
    }
    let rule = format!("up to {LONGEST_NAME} letters, digits and - _ . @, and starts with no sign");
    let cause = format!("{} cannot name {what}: a name is {rule}", quoted(name));
    Err(Error::Invalid(cause))
}

/// Checks a line of free text, and returns it.
pub fn label(what: &str, text: &str) -> Result<String> {
    if text.chars().count() > LONGEST_LABEL || text.contains(char::is_control) {
        let cause = format!("{what} must be one line of at most {LONGEST_LABEL} characters");
        return Err(Error::Invalid(cause));
    }
    Ok(text.into())
}

/// Reads a file in any encoding that a document may have.
pub fn read_text_file(path: &Path) -> Result<String, String> {
    let name = path.to_string_lossy();
    let bytes =
        std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", quoted(&name)))?;
    Draft::decode(&name, &bytes).map_err(|error| error.to_string())
}

/// The database stores an absent text as an empty one.
pub fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

/// A secret that was made with `echo` ends with a line break, which is no part of it.
pub fn secret_from(variable: &str) -> Option<String> {
    non_empty(std::env::var(variable).ok()?.trim_end_matches(['\r', '\n']))
}
