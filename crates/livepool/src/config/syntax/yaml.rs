//! YAML text to trees. Scalars stay as they were written, so `no` and `010` are not guessed at.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use super::tree::{Field, Fields, MAX_DEPTH, Node, refuse_duplicates, too_deep};
use crate::config::Problem;
use crate::config::budget::{Budget, map_entry};

/// What aliases may add to a text, with each node counted as `NODE_BYTES` and its text.
const MAX_ALIASED_BYTES: usize = 16 << 20;
const NODE_BYTES: usize = 32;
/// The memory for an anchor: its node here, and its name in the parser.
const ANCHOR_BYTES: usize = map_entry::<(usize, Measured)>() + map_entry::<(String, usize)>();

/// Stands in for the `@` that opens a Maven token. Unicode keeps it for such private uses.
const MASK: &str = "\u{fdd0}";

pub(super) fn parse(text: &str, budget: &Budget) -> Result<Vec<Fields>, Problem> {
    let mut trees = Trees {
        budget,
        documents: Vec::new(),
        unfinished: Vec::new(),
        anchors: HashMap::new(),
        aliased_bytes: 0,
    };
    let masked = mask_maven_tokens(text);
    if let Cow::Owned(copy) = &masked {
        budget.spend(copy.capacity())?;
    }
    // The parser keeps each of these directives, and gives no event for it.
    budget.spend(text.matches("%TAG").count() * map_entry::<(String, String)>())?;
    for event in Parser::new_from_str(&masked) {
        let (event, span) = event.map_err(explain)?;
        let line = span.start.line();
        (trees.follow(event, line)).map_err(|problem| problem.on_line_if_unknown(line))?;
    }
    Ok(trees.documents)
}

/// YAML reserves a leading `@`, and a Java source tree has `@name@` until its build replaces it.
fn mask_maven_tokens(text: &str) -> Cow<'_, str> {
    let is_name = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
    let (mut masked, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices('@') {
        let starts_value = text[..at].ends_with([' ', '\t', '[', ',']);
        if starts_value && text[at + 1..].trim_start_matches(is_name).starts_with('@') {
            masked.extend([&text[copied..at], MASK]);
            copied = at + 1;
        }
    }
    if copied == 0 {
        return text.into();
    }
    (masked + &text[copied..]).into()
}

fn explain(error: ScanError) -> Problem {
    let cause = error.info().to_string();
    let problem = if cause.contains("recursion limit") {
        too_deep()
    } else {
        Problem::new(format!("invalid YAML: {}", cause.escape_default()).replace("\\'", "'"))
    };
    problem.on_line(error.marker().line())
}

/// A node, with its size and height as they would be if each alias in it were written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    height: usize,
}

/// A list or a table whose end has not come yet.
#[derive(Default)]
struct Unfinished {
    is_table: bool,
    anchor: usize,
    line: usize,
    fields: Vec<Field>,
    /// The last field has its key, and no value yet.
    awaits_value: bool,
    bytes: usize,
    height: usize,
}

struct Trees<'a> {
    budget: &'a Budget,
    documents: Vec<Fields>,
    unfinished: Vec<Unfinished>,
    anchors: HashMap<usize, Measured>,
    aliased_bytes: usize,
}

impl Trees<'_> {
    fn follow(&mut self, event: Event<'_>, line: usize) -> Result<(), Problem> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let is_null = ["", "~", "null", "Null", "NULL"].contains(&&*value);
                let node = if is_null && matches!(style, ScalarStyle::Plain { .. }) {
                    Node::Null
                } else if value.contains(MASK) {
                    Node::Text(self.budget.text(&value.replace(MASK, "@"))?)
                } else {
                    Node::Text(self.budget.text(&value)?)
                };
                let (bytes, height) = (NODE_BYTES + value.len(), 0);
                self.add(
                    Measured {
                        node,
                        bytes,
                        height,
                    },
                    anchor_id,
                    line,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(&anchor_id).cloned();
                let anchored = anchored.ok_or(Problem::new("an alias is inside its own anchor"))?;
                self.aliased_bytes += anchored.bytes;
                if self.aliased_bytes > MAX_ALIASED_BYTES {
                    let limit = MAX_ALIASED_BYTES >> 20;
                    let cause = format!("aliases expand to over the limit of {limit} MiB");
                    return Err(Problem::new(cause));
                }
                self.add(anchored, 0, line)
            }
            Event::SequenceStart { anchor_id, .. } => self.start(false, anchor_id, line),
            Event::MappingStart { anchor_id, .. } => self.start(true, anchor_id, line),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            _ => Ok(()),
        }
    }

    fn start(&mut self, is_table: bool, anchor: usize, line: usize) -> Result<(), Problem> {
        if self.unfinished.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.unfinished.push(Unfinished {
            is_table,
            anchor,
            line,
            ..Unfinished::default()
        });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Problem> {
        let ended = self.unfinished.pop().unwrap_or_default();
        let node = if ended.is_table {
            refuse_duplicates(&ended.fields, self.budget)?;
            Node::Table(merge(ended.fields, self.budget)?)
        } else {
            Node::List(self.budget.share(ended.fields)?)
        };
        let (bytes, height) = (ended.bytes + NODE_BYTES, ended.height + 1);
        self.add(
            Measured {
                node,
                bytes,
                height,
            },
            ended.anchor,
            ended.line,
        )
    }

    /// An `anchor` of 0 is none.
    fn add(&mut self, child: Measured, anchor: usize, line: usize) -> Result<(), Problem> {
        if self.unfinished.len() + child.height > MAX_DEPTH {
            return Err(too_deep());
        }
        if anchor != 0 {
            self.budget.spend(ANCHOR_BYTES)?;
            self.anchors.insert(anchor, child.clone());
        }
        let Some(parent) = self.unfinished.last_mut() else {
            match child.node {
                Node::Table(fields) => self.budget.push(&mut self.documents, fields)?,
                Node::Null => {}
                _ => return Err(Problem::new("expected keys with values").on_line(line)),
            }
            return Ok(());
        };
        parent.bytes += child.bytes;
        parent.height = parent.height.max(child.height);
        let (key, value) = match (child.node, parent.fields.last_mut()) {
            (value, Some(field)) if parent.awaits_value => {
                (field.value, parent.awaits_value) = (value, false);
                return Ok(());
            }
            (item, _) if !parent.is_table => (self.budget.text("")?, item),
            (Node::Text(key), _) => (key, Node::Null),
            (Node::Null, _) => (self.budget.text("null")?, Node::Null),
            _ => return Err(Problem::new("a key must be plain text").on_line(line)),
        };
        parent.awaits_value = parent.is_table;
        (self.budget).push(&mut parent.fields, Field { key, line, value })
    }
}

/// Replaces `<<` with those fields of its tables that are not there already.
fn merge(mut fields: Vec<Field>, budget: &Budget) -> Result<Fields, Problem> {
    let Some(at) = fields.iter().position(|field| &*field.key == "<<") else {
        return budget.share(fields);
    };
    let merged = fields.remove(at);
    let tables = match &merged.value {
        Node::List(tables) => tables,
        _ => std::slice::from_ref(&merged),
    };
    const KEY_BYTES: usize = map_entry::<Rc<str>>();
    budget.spend(fields.len() * KEY_BYTES)?;
    let mut keys: HashSet<_> = fields.iter().map(|field| field.key.clone()).collect();
    for table in tables {
        let Node::Table(inherited) = &table.value else {
            return Err(Problem::new("<< takes a table, or a list of them").on_line(table.line));
        };
        for field in inherited.iter().filter(|it| keys.insert(it.key.clone())) {
            budget.spend(KEY_BYTES)?;
            budget.push(&mut fields, field.clone())?;
        }
    }
    drop(keys);
    budget.refund(fields.len() * KEY_BYTES);
    budget.share(fields)
}
