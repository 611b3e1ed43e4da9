//! `.properties` text, as Spring Boot reads it, to flat lists of keys.

use std::collections::HashMap;
use std::str::Chars;

use super::tree::{Field, Fields, MAX_DEPTH, Node, segments, too_deep};
use crate::config::Problem;

const BLANKS: [char; 3] = [' ', '\t', '\u{c}'];

pub(super) fn parse(text: &str) -> Result<Vec<Fields>, Problem> {
    let (mut documents, mut fields) = (Vec::new(), Vec::new());
    let mut lines = text.lines().flat_map(|line| line.split('\r')).zip(1..);
    while let Some((written, line)) = lines.next() {
        if ["#---", "!---"].contains(&written.trim_end()) {
            documents.push(std::mem::take(&mut fields).into());
        }
        // Left by pasting, or by joining files; they would make the key one that nobody reads.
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

        let (key, value) = split(&joined);
        let plain = |text| {
            let invalid = || Problem::new("\\u needs the four hex digits of a character");
            unescape(text).ok_or_else(|| invalid().on_line(line))
        };
        let (key, value) = (plain(key)?.into(), Node::Text(plain(value)?.into()));
        fields.push(Field { key, line, value });
    }
    documents.push(fields.into());
    Ok(documents)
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

/// Turns dotted keys into tables. A repeated key stays repeated.
pub(in crate::config) fn nest(flat: &[Field]) -> Result<Fields, Problem> {
    let mut paths = Vec::with_capacity(flat.len());
    for field in flat {
        let path: Vec<_> = segments(&field.key).take(MAX_DEPTH + 1).collect();
        if path.len() > MAX_DEPTH {
            return Err(too_deep().on_line(field.line));
        }
        paths.push((path, field));
    }
    Ok(group(paths.iter().collect(), 0))
}

fn group(members: Vec<&(Vec<&str>, &Field)>, depth: usize) -> Fields {
    let (mut groups, mut tables) = (Vec::<Vec<_>>::new(), HashMap::new());
    for member @ (path, _) in members {
        let is_leaf = path.len() == depth + 1;
        let at = match is_leaf {
            true => groups.len(),
            false => *tables.entry(path[depth]).or_insert(groups.len()),
        };
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(member);
    }
    let fields = groups.into_iter().map(|members| {
        let (path, first) = members[0];
        let value = match path.len() == depth + 1 {
            true => first.value.clone(),
            false => Node::Table(group(members, depth + 1)),
        };
        let (key, line) = (path[depth].into(), first.line);
        Field { key, line, value }
    });
    fields.collect()
}
