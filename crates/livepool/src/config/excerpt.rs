//! The line at fault, as a message may show it.

use super::Problem;
use super::spelling::{closest, fold};
use crate::settings::Setting;

/// Pasted from a web page or a word processor, these pass for a space, a quote or a colon.
const LOOK_ALIKES: &str = "\u{a0}\u{200b}\u{3000}“”‘’：";
const LONGEST_PART: usize = 100;

pub(super) fn illustrate(mut problem: Problem, text: &str) -> Problem {
    let Some(line) = (problem.line).and_then(|line| text.lines().nth(line.checked_sub(1)?)) else {
        return problem;
    };
    let code = line.split_once('#').map_or(line, |(code, _)| code);
    if let Some(odd) = code.chars().find(|it| LOOK_ALIKES.contains(*it)) {
        problem.cause += &format!(" (the line has U+{:04X}; retype it)", u32::from(odd));
    }
    problem.excerpt = without_secrets(code.trim_end());
    problem
}

/// Shows a heading or the line's first key, and the value only if the key is about a pool's size
/// or behaviour.
fn without_secrets(line: &str) -> Option<String> {
    let is_heading = line.starts_with('[') && line.ends_with(']') && !line.contains([':', '=']);
    let (key, value) = match line.find([':', '=']) {
        _ if is_heading => (line, ""),
        // A secret in base64 ends with `=`.
        Some(at) if !line.ends_with('=') => line.split_at(at + 1),
        _ => return None,
    };
    let name = key.trim_end_matches([':', '=', '"', '\'', ' ']);
    let name = name.rsplit(['.', ' ', '"', '\'']).next().unwrap_or(name);
    let shown = match is_harmless(name) {
        true => value.split(',').next().unwrap_or(value),
        false => "",
    };
    let more = match &value[shown.len()..] {
        "" => "",
        "," => ",",
        _ => " ...",
    };
    // In `.properties`, a space may be what parts a key from its value.
    let has_one_key = !key
        .trim_start_matches([' ', '\t', '-', '{'])
        .trim_end_matches([':', '=', ' '])
        .contains([' ', '\t']);
    let is_short = key.len().max(shown.len()) <= LONGEST_PART;
    (has_one_key && is_short).then(|| printable(&[key, shown, more].concat()))
}

fn is_harmless(key: &str) -> bool {
    let words = [
        "size", "capacity", "alive", "timeout", "reject", "queue", "unit",
    ];
    let folded = fold(key);
    words.iter().any(|word| folded.contains(word))
        || closest(key, Setting::KEYS.iter().copied()).is_some()
}

fn printable(text: &str) -> String {
    let shown = text.chars().map(|it| match it {
        '"' | '\'' | '\\' => it.to_string(),
        other => other.escape_debug().to_string(),
    });
    shown.collect()
}
