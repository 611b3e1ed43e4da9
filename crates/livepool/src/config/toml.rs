//! TOML text to a tree.

use toml::de::{DeTable, DeValue, Error};

use super::Problem;
use super::error::is_bare;
use super::tree::{Field, Lines, MAX_DEPTH, Node, too_deep};

pub(super) fn parse(text: &str) -> Result<Vec<Field>, Problem> {
    let lines = Lines::of(text);
    let root = DeTable::parse(text).map_err(|error| explain(&error, text, &lines))?;
    fields(root.get_ref(), &lines, 1)
}

fn fields(table: &DeTable<'_>, lines: &Lines, depth: usize) -> Result<Vec<Field>, Problem> {
    let mut fields = Vec::with_capacity(table.len());
    for (key, value) in table {
        let line = lines.at(key.span().start);
        fields.push(Field {
            key: key.get_ref().to_string(),
            value: node(value.get_ref(), lines, line, depth)?,
            line,
        });
    }
    Ok(fields)
}

fn node(value: &DeValue<'_>, lines: &Lines, line: usize, depth: usize) -> Result<Node, Problem> {
    if depth > MAX_DEPTH {
        return Err(too_deep().on_line(line));
    }
    Ok(match value {
        DeValue::String(text) => Node::Text(text.to_string()),
        DeValue::Integer(number) => Node::Text(
            i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
        ),
        DeValue::Float(number) => Node::Text(number.to_string()),
        DeValue::Boolean(flag) => Node::Text(flag.to_string()),
        DeValue::Datetime(time) => Node::Text(time.to_string()),
        DeValue::Array(items) => {
            for item in items.iter() {
                node(item.get_ref(), lines, line, depth + 1)?;
            }
            Node::List
        }
        DeValue::Table(table) => Node::Table(fields(table, lines, depth + 1)?),
    })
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
        // Pasted from a web page or a word processor, these pass for a space or a quote.
        if let Some(odd) = written
            .chars()
            .find(|it| "\u{a0}\u{200b}\u{3000}“”‘’".contains(*it))
        {
            problem.cause += &format!(" (the line has U+{:04X}; retype it)", u32::from(odd));
        }
    }
    problem
}
