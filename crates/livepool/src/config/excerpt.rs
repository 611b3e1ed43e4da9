//! The line at fault, as a message may show it.

use super::Problem;
use super::spelling::{closest, fold};
use super::typos::code;
use crate::settings::Setting;
use crate::text::printable;

const LONGEST_PART: usize = 100;

#[rustfmt::skip]
const JAVA_POOL_KEYS: [&str; 11] = [
    "corepoolsize", "maximumpoolsize", "keepalivetime", "unit", "allowcorethreadtimeout",
    "queuetype", "blockingqueue", "rejectedhandlertype", "rejectedhandler", "executetimeout",
    "tryinterrupt",
];

pub(super) fn add_excerpt(mut problem: Problem, text: &str) -> Problem {
    let line = (problem.line).and_then(|line| text.lines().nth(line.checked_sub(1)?));
    problem.excerpt = line.and_then(|line| without_secrets(code(line).trim_end()));
    problem
}

/// Returns a heading or the line's first key. The value is kept only if the key is about a pool's
/// size or behaviour.
fn without_secrets(line: &str) -> Option<String> {
    let is_heading = line.starts_with('[') && line.ends_with(']') && !line.contains([':', '=']);
    let (key, value) = match line.find([':', '=']) {
        _ if is_heading => (line, ""),
        // A line that ends with `=` may be a secret in base64, and not a key.
        Some(at) if !line.ends_with('=') && !line[at..].starts_with("==") => line.split_at(at + 1),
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
    // In `.properties` a space may separate a key from its value, so such a line is not shown.
    let has_one_key = !key
        .trim_start_matches([' ', '\t', '-', '{'])
        .trim_end_matches([':', '=', ' '])
        .contains([' ', '\t', '：', '＝']);
    let is_short = key.len().max(shown.len()) <= LONGEST_PART;
    (has_one_key && is_short).then(|| printable(&[key, shown, more].concat()))
}

fn is_harmless(key: &str) -> bool {
    JAVA_POOL_KEYS.contains(&&*fold(key)) || closest(key, Setting::KEYS.iter().copied()).is_some()
}
