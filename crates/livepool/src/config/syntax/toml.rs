//! TOML text to a tree.

use toml::de::{DeTable, DeValue, Error};

use super::tree::{Field, Fields, Lines, MAX_DEPTH, Node, too_deep};
use crate::config::Problem;
use crate::config::error::is_bare;

pub(super) fn parse(text: &str) -> Result<Fields, Problem> {
    let lines = Lines::of(text);
    let root = DeTable::parse(text).map_err(|error| explain(&error, text, &lines))?;
    fields(root.get_ref(), &lines, 1)
}

fn fields(table: &DeTable<'_>, lines: &Lines, depth: usize) -> Result<Fields, Problem> {
    let mut fields = Vec::with_capacity(table.len());
    for (key, value) in table {
        let line = lines.at(key.span().start);
        fields.push(Field {
            key: key.get_ref().as_ref().into(),
            value: node(value.get_ref(), lines, line, depth)?,
            line,
        });
    }
    Ok(fields.into())
}

fn node(value: &DeValue<'_>, lines: &Lines, line: usize, depth: usize) -> Result<Node, Problem> {
    if depth > MAX_DEPTH {
        return Err(too_deep().on_line(line));
    }
    let text = match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string(), |number| number.to_string()),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(time) => time.to_string(),
        DeValue::Array(items) => {
            let items = items.iter().map(|item| {
                let line = lines.at(item.span().start);
                let value = node(item.get_ref(), lines, line, depth + 1)?;
                let key = "".into();
                Ok(Field { key, line, value })
            });
            return items.collect::<Result<_, _>>().map(Node::List);
        }
        DeValue::Table(table) => return fields(table, lines, depth + 1).map(Node::Table),
    };
    Ok(Node::Text(text.into()))
}

/// Names the line's key but never shows its value, which may be a secret.
fn explain(error: &Error, text: &str, lines: &Lines) -> Problem {
    // The parser has its own limit on nesting, a little above ours.
    let mut problem = if error.message().contains("recurs") {
        too_deep()
    } else {
        Problem::new(format!("invalid TOML: {}", error.message()))
    };
    if let Some(span) = error.span() {
        let line = lines.at(span.start);
        let written = text.split('\n').nth(line - 1).unwrap_or("").trim();
        let key = match written.strip_prefix('[') {
            Some(heading) => heading.split_once(']'),
            None => written.split_once('='),
        };
        let key = key.map(|(key, _)| key.trim());
        let is_plain = |key: &&str| key.len() < 200 && key.split('.').all(is_bare);
        problem.key = key.filter(is_plain).map(str::to_owned);
        problem.line = Some(line);
    }
    problem
}
