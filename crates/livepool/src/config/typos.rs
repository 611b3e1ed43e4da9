//! Mistakes that the eye passes over: a character that looks like another, and a `#` that starts no comment.
//!
//! Chinese text rightly has full-width punctuation, so a suspect is blamed only if mending it cures the error.

use super::Problem;
use super::budget::Budget;
use super::syntax::Syntax;

/// Each suspect has the document read again, so a line has at most this many.
const MOST_SUSPECTS: usize = 4;
const NO_COMMENT: &str =
    "in .properties, # starts no comment after a value; give the comment a line of its own";

/// Returns the problem with its true cause, if that is such a mistake. `read` says what is wrong with a text.
pub(super) fn explain(
    mut problem: Problem,
    text: &str,
    syntax: Syntax,
    read: impl Fn(&str) -> Option<Problem>,
) -> Problem {
    let Some(at) = problem
        .line
        .filter(|_| problem.cause != Budget::exceeded().cause)
    else {
        return problem;
    };
    let lines = || (text.lines().zip(1..)).filter(|(line, _)| !code(line).trim().is_empty());
    let own = lines().find(|(_, number)| *number == at);
    // A YAML parser takes such a line for plain text, and stumbles on the line before or after.
    let before = lines().take_while(|(_, number)| *number < at).last();
    let after = lines().find(|(_, number)| *number > at);

    for (line, number) in [own, before, after].into_iter().flatten() {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        let is_cure = |(mended, _): &(String, String)| {
            let then = read(&[&text[..start], mended, &text[start + line.len()..]].concat());
            let here = at.min(number)..=at.max(number);
            then.is_none_or(|it| it.line.is_some_and(|it| !here.contains(&it)))
        };
        let mut suspects = look_alikes_in(line, syntax);
        if syntax == Syntax::Properties && number == at && line.contains('#') {
            suspects.insert(0, (code(line).into(), NO_COMMENT.into()));
        }
        match suspects.into_iter().find(is_cure) {
            Some((_, cause)) if number != at => return Problem::new(cause).on_line(number),
            Some((_, cause)) => {
                problem.cause += &format!(" ({cause})");
                break;
            }
            None => {}
        }
    }
    problem
}

/// Finds such mistakes where they cause no error, and change what a document says. Returns each kind
/// of them with the text as it was probably meant.
pub(super) fn unnoticed(text: &str, syntax: Syntax) -> impl Iterator<Item = (Problem, String)> {
    let in_key = move |line: &str| {
        let key = match syntax {
            Syntax::Yaml => &line[..line.len() - line.trim_start().len()],
            Syntax::Properties => code(line.trim_start()).split(['=', ':']).next()?,
            _ => return None,
        };
        let is_structure = |it: &char| syntax == Syntax::Yaml || "。．＝：".contains(*it);
        let odd = key
            .chars()
            .filter(is_structure)
            .find(|it| look_alike(*it).is_some())?;
        let (name, plain) = look_alike(odd)?;
        Some((line.replace(odd, &plain), describe(odd, &name, &plain)))
    };
    let in_value = move |line: &str| {
        let is_suspect = syntax == Syntax::Properties && line.contains('#');
        let value = code(line)
            .strip_suffix([' ', '\t'])
            .filter(|it| is_suspect && !it.trim().is_empty())?;
        Some((value.to_owned(), NO_COMMENT.to_owned()))
    };
    let mend_all = move |mend: &dyn Fn(&str) -> Option<(String, String)>| {
        let (cause, number) =
            (text.lines().zip(1..)).find_map(|(it, number)| Some((mend(it)?.1, number)))?;
        let lines = text
            .lines()
            .map(|it| mend(it).map_or(it.into(), |it| it.0) + "\n");
        Some((Problem::new(cause).on_line(number), lines.collect()))
    };
    mend_all(&in_key).into_iter().chain(mend_all(&in_value))
}

fn describe(odd: char, name: &str, plain: &str) -> String {
    let advice = match plain {
        "" => "delete it".into(),
        _ => format!("retype it as '{plain}'"),
    };
    format!("the line has {name} (U+{:04X}); {advice}", u32::from(odd))
}

/// Returns the line as it would be without each of its look-alikes, and then without them all, with words that name one.
fn look_alikes_in(line: &str, syntax: Syntax) -> Vec<(String, String)> {
    let (mut suspects, mut all_mended) = (Vec::new(), line.to_owned());
    while suspects.len() < MOST_SUSPECTS
        && let Some((odd, (name, mut plain))) =
            (code(&all_mended).chars()).find_map(|it| Some((it, look_alike(it)?)))
    {
        if syntax == Syntax::Yaml && plain == ":" {
            plain.push(' ');
        }
        let cause = describe(odd, &name, &plain);
        suspects.push((line.replace(odd, &plain), cause));
        all_mended = all_mended.replace(odd, &plain);
    }
    if let [(_, cause), _, ..] = &suspects[..] {
        suspects.push((all_mended, format!("{cause}, and any others like it")));
    }
    suspects
}

/// Returns a line without what is, or was meant as, its comment.
pub(super) fn code(line: &str) -> &str {
    line.split_once('#').map_or(line, |(code, _)| code)
}

/// Returns a character's name, and what it passes for. These come from input methods, web pages and word processors.
fn look_alike(odd: char) -> Option<(String, String)> {
    let (name, plain) = match odd {
        '\u{a0}' | '\u{202f}' => ("a no-break space".into(), " "),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => ("a wide or narrow space".into(), " "),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character".into(), ""),
        '“' | '”' => (format!("the curly quote {odd}"), "\""),
        '‘' | '’' => (format!("the curly quote {odd}"), "'"),
        '\u{2010}'..='\u{2014}' | '−' => (format!("the dash {odd}"), "-"),
        '×' => (format!("the sign {odd}"), "*"),
        '。' => (format!("the full-width {odd}"), "."),
        '、' => (format!("the full-width {odd}"), ","),
        '【' => (format!("the full-width {odd}"), "["),
        '】' => (format!("the full-width {odd}"), "]"),
        // These lie in ASCII's own order.
        '！'..='～' => {
            let plain = char::from_u32(u32::from(odd) - u32::from('！') + u32::from('!'))?;
            return Some((format!("the full-width {odd}"), plain.into()));
        }
        _ => return None,
    };
    Some((name, plain.into()))
}
