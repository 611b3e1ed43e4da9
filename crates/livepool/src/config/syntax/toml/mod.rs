//! TOML text to a tree, from the events of `toml_parser`.
//!
//! The parser gets one statement at a time. The `toml` crate, which is built on it, would hold every
//! token, every event and a tree of its own at once, and so take up to 300 times the text's size.

mod tables;

use std::borrow::Cow;

use toml_parser::decoder::ScalarKind;
use toml_parser::lexer::{Lexer, Token, TokenKind};
use toml_parser::parser::{Event, EventKind, RecursionGuard, ValidateWhitespace, parse_document};
use toml_parser::{Expected, ParseError, Raw, Source};

use super::tree::{Field, Fields, Lines, MAX_DEPTH, Node, too_deep};
use crate::config::Problem;
use crate::config::budget::Budget;
use crate::config::error::is_bare;
use tables::{Heading, Key, Table};

pub(super) fn parse(text: &str, budget: &Budget) -> Result<Fields, Problem> {
    let tree = Tree {
        source: Source::new(text),
        lines: Lines::of(text),
        budget,
        root: Table::default(),
        heading: Heading::default(),
        key: Vec::new(),
        unfinished: Vec::new(),
    };
    tree.read().map_err(|problem| name_key(problem, text))
}

struct Tree<'a> {
    source: Source<'a>,
    lines: Lines<'a>,
    budget: &'a Budget,
    root: Table,
    heading: Heading,
    /// The parts of the dotted key that is being read.
    key: Vec<Key>,
    unfinished: Vec<Unfinished>,
}

/// A list or an inline table whose end has not come yet.
struct Unfinished {
    /// It is empty for an item of a list.
    key: Vec<Key>,
    line: usize,
    depth: usize,
    contents: Contents,
}

enum Contents {
    List(Vec<Field>),
    Table(Table),
}

impl Tree<'_> {
    fn read(mut self) -> Result<Fields, Problem> {
        // One lexer runs a statement ahead, so that a long one gets just the room that it needs.
        let (mut ahead, mut tokens) = (self.source.lex(), self.source.lex().peekable());
        while let Some(first) = tokens.peek() {
            let (length, mut statement) = (statement_length(&mut ahead), Vec::new());
            (self.budget.reserve(&mut statement, length))
                .map_err(|it| it.on_line(self.lines.at(first.span().start())))?;
            statement.extend(tokens.by_ref().take(length));
            self.read_statement(&statement)?;
            self.budget.free(statement);
        }
        (self.root.finish(self.budget)).map_err(|it| it.on_line_if_unknown(1))
    }

    fn read_statement(&mut self, tokens: &[Token]) -> Result<(), Problem> {
        let (source, mut outcome, mut error) = (self.source, Ok(()), None);
        let mut follow = |event: Event| {
            if outcome.is_ok() {
                let line = self.lines.at(event.span().start());
                outcome = (self.follow(event, line)).map_err(|it| it.on_line_if_unknown(line));
            }
        };
        let mut checked = ValidateWhitespace::new(&mut follow, source);
        let mut guarded = RecursionGuard::new(&mut checked, MAX_DEPTH as u32);
        parse_document(tokens, &mut guarded, &mut error);
        // After an error the parser's events are guesses, so its error comes before ours.
        error.map_or(outcome, |error| Err(self.explain(&error)))
    }

    fn follow(&mut self, event: Event, line: usize) -> Result<(), Problem> {
        match event.kind() {
            EventKind::SimpleKey => {
                let ((), name) = self.decode(event, |raw, to, error| raw.decode_key(to, error))?;
                let name = self.budget.text(&name)?;
                self.key.push(Key { name, line });
                Ok(())
            }
            EventKind::StdTableClose | EventKind::ArrayTableClose => {
                let is_item = event.kind() == EventKind::ArrayTableClose;
                self.heading = self.root.open(&self.key, is_item, self.budget)?;
                self.key.clear();
                Ok(())
            }
            EventKind::Scalar => {
                self.depth()?;
                let text = self.budget.text(&self.scalar(event)?)?;
                self.add(Node::Text(text), line)
            }
            EventKind::ArrayOpen => self.start(Contents::List(Vec::new()), line),
            EventKind::InlineTableOpen => self.start(Contents::Table(Table::default()), line),
            EventKind::ArrayClose | EventKind::InlineTableClose => self.end(),
            _ => Ok(()),
        }
    }

    /// How deep the value that comes next is, if that is within the limit.
    fn depth(&self) -> Result<usize, Problem> {
        let parent = (self.unfinished.last()).map_or(self.heading.depth, |it| it.depth);
        let depth = parent + self.key.len().max(1);
        (depth <= MAX_DEPTH).then_some(depth).ok_or_else(too_deep)
    }

    fn start(&mut self, contents: Contents, line: usize) -> Result<(), Problem> {
        let (depth, key) = (self.depth()?, std::mem::take(&mut self.key));
        self.unfinished.push(Unfinished {
            key,
            line,
            depth,
            contents,
        });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Problem> {
        let Some(ended) = self.unfinished.pop() else {
            return Ok(());
        };
        let value = match ended.contents {
            Contents::List(items) => Node::List(self.budget.share(items)?),
            Contents::Table(table) => Node::Table(table.finish(self.budget)?),
        };
        self.key = ended.key;
        self.add(value, ended.line)
    }

    fn add(&mut self, value: Node, line: usize) -> Result<(), Problem> {
        let table = match self.unfinished.last_mut().map(|it| &mut it.contents) {
            Some(Contents::List(items)) => {
                let key = self.budget.text("")?;
                return self.budget.push(items, Field { key, line, value });
            }
            Some(Contents::Table(table)) => table,
            None => self.root.under(&self.heading),
        };
        table.assign(&self.key, value, self.budget)?;
        self.key.clear();
        Ok(())
    }
}

impl<'a> Tree<'a> {
    fn decode<T>(
        &self,
        event: Event,
        decode: impl FnOnce(Raw<'a>, &mut Cow<'a, str>, &mut Option<ParseError>) -> T,
    ) -> Result<(T, Cow<'a, str>), Problem> {
        let (mut text, mut error) = (Cow::Borrowed(""), None);
        let raw = self.source.get(event).expect("an event is in its source");
        let kind = decode(raw, &mut text, &mut error);
        error.map_or(Ok((kind, text)), |error| Err(self.explain(&error)))
    }

    fn scalar(&self, event: Event) -> Result<Cow<'a, str>, Problem> {
        let (kind, text) = self.decode(event, |raw, to, error| raw.decode_scalar(to, error))?;
        Ok(match kind {
            ScalarKind::Integer(radix) => match i128::from_str_radix(&text, radix.value()) {
                Ok(number) => number.to_string().into(),
                Err(_) if radix.value() == 10 => text,
                // The digits come without their prefix, such as `0x`.
                Err(_) => [&self.source.input()[event.span().start()..][..2], &text]
                    .concat()
                    .into(),
            },
            ScalarKind::DateTime => {
                let time = text.parse::<toml_datetime::Datetime>();
                time.map_err(invalid)?.to_string().into()
            }
            ScalarKind::String | ScalarKind::Boolean(_) | ScalarKind::Float => text,
        })
    }

    fn explain(&self, error: &ParseError) -> Problem {
        let name = |expected: &Expected| match expected {
            Expected::Literal("\n") => Some("newline".into()),
            Expected::Literal(text) => Some(format!("`{text}`").replace(char::is_control, "")),
            Expected::Description(text) => Some(text.to_string()),
            _ => None,
        };
        let expected = Vec::from_iter(error.expected().into_iter().flatten().filter_map(name));
        let mut problem = match error.description() {
            cause if cause.contains("recurs") => too_deep(),
            cause if expected.is_empty() => invalid(cause),
            cause => invalid(format!("{cause}, expected {}", expected.join(", "))),
        };
        problem.line = error.unexpected().map(|it| self.lines.at(it.start()));
        problem
    }
}

/// Takes the tokens up to the end of a heading, a key with its value, or an empty line.
fn statement_length(tokens: &mut Lexer<'_>) -> usize {
    let (mut length, mut open, mut has_value) = (0, 0_usize, false);
    for token in tokens {
        length += 1;
        match token.kind() {
            TokenKind::Equals => has_value = true,
            // Only the brackets of a value let a statement go on past its line.
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket if has_value => open += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                open = open.saturating_sub(1);
            }
            TokenKind::Newline if open == 0 => break,
            _ => {}
        }
    }
    length
}

fn invalid(cause: impl std::fmt::Display) -> Problem {
    Problem::new(format!("invalid TOML: {cause}"))
}

/// Names the line's key but never shows its value, which may be a secret.
fn name_key(mut problem: Problem, text: &str) -> Problem {
    if let Some(line) = problem.line {
        let written = text.split('\n').nth(line - 1).unwrap_or("").trim();
        let key = match written.strip_prefix('[') {
            Some(heading) => heading.split_once(']'),
            None => written.split_once('='),
        };
        let key = key.map(|(key, _)| key.trim());
        let is_plain = |key: &&str| key.len() < 200 && key.split('.').all(is_bare);
        problem.key = key.filter(is_plain).map(str::to_owned);
    }
    problem
}

#[cfg(test)]
mod tests;
