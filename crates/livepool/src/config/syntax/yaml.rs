//! YAML text to trees. Scalars stay as they were written, so `no` and `010` are not guessed at.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use super::tree::{Field, Fields, MAX_DEPTH, Node, refuse_duplicates, too_deep};
use crate::config::Problem;
use crate::config::budget::{Budget, map_entry};

/// Aliases may add this many bytes to a document. A node counts as `NODE_BYTES` plus its text.
const MAX_ALIASED_BYTES: usize = 16 << 20;
const NODE_BYTES: usize = 32;
/// The memory for an anchor: its node here, and its name in the parser.
const ANCHOR_BYTES: usize = map_entry::<(usize, Measured)>() + map_entry::<(String, usize)>();

/// This noncharacter stands in for the `@` that opens a Maven token.
const MASK: &str = "\u{fdd0}";

/// Unless `is_strict`, valid YAML that livepool has no use for is let through, because it may be a
/// host's. No part can be skipped, since an alias may refer to it. What a tree cannot hold becomes an
/// empty key, which a reader refuses if it gets there, as it does a repeated key or a stray `<<`.
pub(super) fn parse(text: &str, is_strict: bool, budget: &Budget) -> Result<Vec<Fields>, Problem> {
    let mut trees = Trees {
        budget,
        is_strict,
        documents: Vec::new(),
        unfinished: Vec::new(),
        anchors: HashMap::new(),
        aliased_bytes: 0,
    };
    let masked = mask_maven_tokens(text);
    if let Cow::Owned(copy) = &masked {
        budget.spend(copy.capacity())?;
    }
    // The parser keeps each `%TAG` directive and gives no event for it, so they are counted here.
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
    } else if cause.contains("comments must be separated") {
        Problem::new("invalid YAML: put a space before the # of a comment")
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
    /// True if the last field has its key and no value yet.
    awaits_value: bool,
    bytes: usize,
    height: usize,
}

struct Trees<'a> {
    budget: &'a Budget,
    is_strict: bool,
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
                let anchored = match self.anchors.get(&anchor_id) {
                    Some(anchored) => anchored.clone(),
                    None => {
                        self.stand_in(Problem::new("an alias is inside its own anchor"), line)?
                    }
                };
                self.aliased_bytes = self.aliased_bytes.saturating_add(anchored.bytes);
                if self.is_strict && self.aliased_bytes > MAX_ALIASED_BYTES {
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

    /// Refuses a node that a tree cannot hold, or returns a table with an empty key in its place.
    fn stand_in(&self, problem: Problem, line: usize) -> Result<Measured, Problem> {
        if self.is_strict {
            return Err(problem);
        }
        let (mut fields, key, value) = (Vec::new(), self.budget.text("")?, Node::Null);
        self.budget.push(&mut fields, Field { key, line, value })?;
        Ok(Measured {
            node: Node::Table(self.budget.share(fields)?),
            bytes: NODE_BYTES,
            // With any height, it could make the tables around it too deep in turn.
            height: 0,
        })
    }

    fn start(&mut self, is_table: bool, anchor: usize, line: usize) -> Result<(), Problem> {
        // The parser has a higher limit of its own.
        if self.is_strict && self.unfinished.len() == MAX_DEPTH {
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
            if self.is_strict {
                // Readers disagree on which of two merge keys wins.
                if let Some(second) = ended.fields.iter().filter(|it| &*it.key == "<<").nth(1) {
                    let cause = "a table takes one << key; write <<: [*first, *second], where the first wins";
                    return Err(Problem::new(cause).on_line(second.line));
                }
                refuse_duplicates(&ended.fields, self.budget)?;
            }
            Node::Table(merge(ended.fields, self.is_strict, self.budget)?)
        } else {
            Node::List(self.budget.share(ended.fields)?)
        };
        let (bytes, height) = (ended.bytes.saturating_add(NODE_BYTES), ended.height + 1);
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

    /// Adds a finished node to its parent. An `anchor` of 0 means that the node has none.
    fn add(&mut self, mut child: Measured, anchor: usize, line: usize) -> Result<(), Problem> {
        if self.unfinished.len() + child.height > MAX_DEPTH {
            child = self.stand_in(too_deep(), line)?;
        }
        if anchor != 0 {
            self.budget.spend(ANCHOR_BYTES)?;
            self.anchors.insert(anchor, child.clone());
        }
        let Some(parent) = self.unfinished.last_mut() else {
            match child.node {
                Node::Table(fields) => self.budget.push(&mut self.documents, fields)?,
                Node::Null => {}
                _ if !self.is_strict => {}
                _ => return Err(Problem::new("expected keys with values").on_line(line)),
            }
            return Ok(());
        };
        parent.bytes = parent.bytes.saturating_add(child.bytes);
        parent.height = parent.height.max(child.height);
        // Spring's `[/a/**]:` protects a key's odd characters, and to YAML it is a list of one.
        if let (true, false, Node::List(items)) =
            (parent.is_table, parent.awaits_value, &child.node)
            && let [only] = &**items
        {
            child.node = only.value.clone();
        }
        let (key, value) = match (child.node, parent.fields.last_mut()) {
            (value, Some(field)) if parent.awaits_value => {
                (field.value, parent.awaits_value) = (value, false);
                return Ok(());
            }
            (item, _) if !parent.is_table => (self.budget.text("")?, item),
            (Node::Text(key), _) => (key, Node::Null),
            (Node::Null, _) => (self.budget.text("null")?, Node::Null),
            _ if !self.is_strict => (self.budget.text("")?, Node::Null),
            _ => {
                return Err(
                    Problem::new("a key must be plain text; put it in quotes").on_line(line)
                );
            }
        };
        parent.awaits_value = parent.is_table;
        (self.budget).push(&mut parent.fields, Field { key, line, value })
    }
}

/// Applies a merge key: replaces `<<` with those fields of its tables that are not there already.
fn merge(mut fields: Vec<Field>, is_strict: bool, budget: &Budget) -> Result<Fields, Problem> {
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
        let inherited = match &table.value {
            Node::Table(inherited) => inherited,
            _ if !is_strict => std::slice::from_ref(&merged),
            _ => {
                return Err(Problem::new("<< takes a table, or a list of them").on_line(table.line));
            }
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
