//! `.properties` text, as Spring Boot reads it, to flat lists of keys.

use std::str::Chars;

use super::tree::{Field, Fields, MAX_DEPTH, Node, first_segment, segments, too_deep};
use crate::config::Problem;
use crate::config::budget::Budget;

const BLANKS: [char; 3] = [' ', '\t', '\u{c}'];

/// Keys that do not start with the path `section` are left out.
pub(super) fn parse(text: &str, section: &[&str], budget: &Budget) -> Result<Vec<Fields>, Problem> {
    let (mut documents, mut fields) = (Vec::new(), Vec::new());
    let mut end_document = |fields: Vec<Field>| match fields.last().map(|it| it.line) {
        Some(line) => (budget.share(fields))
            .and_then(|fields| budget.push(&mut documents, fields))
            .map_err(|it| it.on_line(line)),
        None => Ok(()),
    };
    let mut lines = text.lines().flat_map(|line| line.split('\r')).zip(1..);
    while let Some((written, line)) = lines.next() {
        if ["#---", "!---"].contains(&written.trim_end()) {
            end_document(std::mem::take(&mut fields))?;
        }
        // Pasting or joining files leaves odd spaces and byte order marks, which would hide the key.
        let mut part =
            written.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        if part.is_empty() || part.starts_with(['#', '!']) {
            continue;
        }
        let mut joined = String::new();
        while (part.len() - part.trim_end_matches('\\').len()) % 2 == 1 {
            joined += &part[..part.len() - 1];
            part = (lines.next()).map_or("", |(next, _)| next.trim_start_matches(BLANKS));
        }
        joined += part;

        let mut parts = segments(split(&joined).0);
        if !(section.iter()).all(|key| parts.next().is_some_and(|it| it.eq_ignore_ascii_case(key)))
        {
            continue;
        }
        (field(&joined, line, budget))
            .and_then(|field| budget.push(&mut fields, field))
            .map_err(|it| it.on_line(line))?;
    }
    end_document(fields)?;
    Ok(documents)
}

fn field(written: &str, line: usize, budget: &Budget) -> Result<Field, Problem> {
    let plain = |text| {
        let invalid = || Problem::new("\\u needs the four hex digits of a character");
        budget.text(&unescape(text).ok_or_else(invalid)?)
    };
    let (key, value) = split(written);
    let (key, value) = (plain(key)?, Node::Text(plain(value)?));
    Ok(Field { key, line, value })
}

fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let ends_key = |it: char| {
        let ends = !is_escaped && (it == '=' || it == ':' || BLANKS.contains(&it));
        is_escaped = !is_escaped && it == '\\';
        ends
    };
    let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
    (key, value.trim_start_matches(BLANKS))
}

fn unescape(text: &str) -> Option<String> {
    let (mut plain, mut chars) = (String::with_capacity(text.len()), text.chars());
    while let Some(next) = chars.next() {
        plain.push(match next {
            '\\' => match chars.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\u{c}',
                'u' => escaped_character(&mut chars)?,
                other => other,
            },
            other => other,
        });
    }
    Some(plain)
}

/// Java writes a character above U+FFFF as two escapes.
fn escaped_character(chars: &mut Chars<'_>) -> Option<char> {
    let unit = |chars: &mut Chars<'_>| {
        (0..4).try_fold(0, |sum, _| {
            Some(sum * 16 + chars.next()?.to_digit(16)? as u16)
        })
    };
    let first = unit(chars)?;
    char::from_u32(first.into()).or_else(|| {
        *chars = chars.as_str().strip_prefix("\\u")?.chars();
        char::decode_utf16([first, unit(chars)?]).next()?.ok()
    })
}

/// A field whose dotted key has been followed as far as `segment`.
struct Cursor<'a> {
    segment: &'a str,
    /// The part of the field's key after `segment`.
    rest: Option<&'a str>,
    field: &'a Field,
}

/// Turns dotted keys into tables. A repeated key stays repeated.
pub(in crate::config) fn nest(flat: &[Field], budget: &Budget) -> Result<Fields, Problem> {
    let mut cursors = Vec::new();
    for field in flat {
        if segments(&field.key).nth(MAX_DEPTH).is_some() {
            return Err(too_deep().on_line(field.line));
        }
        let cursor = Cursor {
            segment: "",
            rest: Some(&field.key),
            field,
        };
        (budget.push(&mut cursors, cursor)).map_err(|it| it.on_line(field.line))?;
    }
    let root = group(&mut cursors, budget);
    budget.free(cursors);
    root
}

/// Makes one table from fields whose keys are the same so far, and all have more parts.
fn group(cursors: &mut [Cursor<'_>], budget: &Budget) -> Result<Fields, Problem> {
    for cursor in &mut *cursors {
        (cursor.segment, cursor.rest) = first_segment(cursor.rest.unwrap_or_default());
    }
    cursors.sort_unstable_by_key(|it| (it.rest.is_some(), it.segment, it.field.line));
    let share_a_table = |a: &Cursor<'_>, b: &Cursor<'_>| a.rest.is_some() && a.segment == b.segment;
    let mut fields = Vec::new();
    for cursors in cursors.chunk_by_mut(share_a_table) {
        let Cursor {
            segment,
            rest,
            field,
        } = cursors[0];
        let line = field.line;
        let mut add = || {
            let value = match rest {
                None => field.value.clone(),
                Some(_) => Node::Table(group(cursors, budget)?),
            };
            let key = budget.text(segment)?;
            budget.push(&mut fields, Field { key, line, value })
        };
        add().map_err(|it| it.on_line_if_unknown(line))?;
    }
    fields.sort_unstable_by_key(|it| it.line);
    let line = fields.last().map_or(1, |it| it.line);
    budget.share(fields).map_err(|it| it.on_line(line))
}
