//! The line at fault, as a message may show it.

use super::Problem;
use super::spelling::{closest, fold};
use crate::settings::Setting;
use crate::text::printable;

/// Pasted from a web page or a word processor, these pass for a space, a quote or a colon.
const LOOK_ALIKES: &str = "\u{a0}\u{200b}\u{3000}“”‘’：";
const LONGEST_PART: usize = 100;

#[rustfmt::skip]
const JAVA_POOL_KEYS: [&str; 11] = [
    "corepoolsize", "maximumpoolsize", "keepalivetime", "unit", "allowcorethreadtimeout",
    "queuetype", "blockingqueue", "rejectedhandlertype", "rejectedhandler", "executetimeout",
    "tryinterrupt",
];

pub(super) fn add_excerpt(mut problem: Problem, text: &str) -> Problem {
    let code = problem.line.and_then(|line| code(text, line));
    problem.excerpt = code.and_then(|code| without_secrets(code.trim_end()));
    add_look_alike(problem, text)
}

pub(super) fn add_look_alike(mut problem: Problem, text: &str) -> Problem {
    let Some(line) = problem.line else {
        return problem;
    };
    // The YAML parser often reports an error one line late, so the line before is searched too.
    let odd = [line, line.saturating_sub(1)].into_iter().find_map(|line| {
        Some((
            line,
            code(text, line)?
                .chars()
                .find(|it| LOOK_ALIKES.contains(*it))?,
        ))
    });
    if let Some((line, odd)) = odd {
        problem.cause += &format!(" (line {line} has U+{:04X}; retype it)", u32::from(odd));
    }
    problem
}

/// Returns a line without its comment.
fn code(text: &str, line: usize) -> Option<&str> {
    let written = text.lines().nth(line.checked_sub(1)?)?;
    Some(written.split_once('#').map_or(written, |(code, _)| code))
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
