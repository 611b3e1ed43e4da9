//! JSON text to a tree. `serde_json::Value` would lose lines, and let a duplicate key win silently.

use std::cell::Cell;
use std::fmt;

use serde_core::de::{
    self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::value::RawValue;

use super::tree::{Field, Fields, Lines, MAX_DEPTH, Node, refuse_duplicates, too_deep};
use crate::config::Problem;
use crate::config::budget::Budget;

/// Keys that lead away from the path `section` are left out.
pub(super) fn parse(text: &str, section: &[&str], budget: &Budget) -> Result<Fields, Problem> {
    if text.trim().is_empty() {
        return Ok(Fields::default());
    }
    let refusal = Cell::new(None);
    let root = Value {
        text,
        section,
        lines: &Lines::of(text),
        budget,
        refusal: &refusal,
        line: 1,
        depth: 0,
    };
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = root.deserialize(&mut json);
    match parsed.and_then(|root| json.end().map(|()| root)) {
        Ok(Node::Table(fields)) => Ok(fields),
        Ok(_) => Err(Problem::new("expected a JSON object").on_line(1)),
        Err(error) => {
            let cause = error
                .to_string()
                .replace(&format!(" line {}", error.line()), "");
            let invalid = || Problem::new(format!("invalid JSON: {cause}"));
            Err((refusal.take().unwrap_or_else(invalid)).on_line_if_unknown(error.line()))
        }
    }
}

/// Deserializes the next JSON value into a node.
#[derive(Clone, Copy)]
struct Value<'a> {
    text: &'a str,
    /// The keys from this value to the section. There are none inside it.
    section: &'a [&'a str],
    lines: &'a Lines<'a>,
    budget: &'a Budget,
    /// Carries our own error past serde's, which holds only a string.
    refusal: &'a Cell<Option<Problem>>,
    /// The line of the value's key.
    line: usize,
    depth: usize,
}

impl Value<'_> {
    fn refuse<E: de::Error>(self, problem: Problem) -> E {
        self.refusal.set(Some(problem));
        E::custom("refused")
    }

    fn check<T, E: de::Error>(self, outcome: Result<T, Problem>) -> Result<T, E> {
        outcome.map_err(|problem| self.refuse(problem))
    }

    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(self.refuse(too_deep()));
        }
        Ok(Self {
            depth: self.depth + 1,
            section: self.section.get(1..).unwrap_or_default(),
            ..self
        })
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Node, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.check(self.budget.text(text)).map(Node::Text)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Node, E> {
        self.visit_str(&flag.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Node, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Node, E> {
        self.visit_str(&number.to_string())
    }

    /// A float keeps its decimal point, so that `1.000` does not pass for 1.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Node, E> {
        self.visit_str(&format!("{number:?}"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let (item, mut items) = (self.inner()?, Vec::new());
        while let Some(value) = list.next_element_seed(item)? {
            let line = match &value {
                Node::Table(fields) if !fields.is_empty() => fields[0].line,
                _ => self.line,
            };
            let key = self.check(self.budget.text(""))?;
            self.check(self.budget.push(&mut items, Field { key, line, value }))?;
        }
        self.check(self.budget.share(items)).map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Node, A::Error> {
        let (inner, mut fields) = (self.inner()?, Vec::new());
        // A raw key is a slice of the text, so its address gives its line.
        while let Some(raw) = table.next_key::<&RawValue>()? {
            let offset = raw.get().as_ptr().addr() - self.text.as_ptr().addr();
            let line = self.lines.at(offset);
            let key = serde_json::from_str::<String>(raw.get());
            if let Some(wanted) = self.section.first()
                && !key.as_ref().is_ok_and(|it| it.eq_ignore_ascii_case(wanted))
            {
                table.next_value::<IgnoredAny>()?;
                continue;
            }
            let key =
                key.map_err(|_| self.refuse(Problem::new("a key has an invalid \\u escape")))?;
            let key = self.check(self.budget.text(&key))?;
            let value = table.next_value_seed(Self { line, ..inner })?;
            self.check(self.budget.push(&mut fields, Field { key, line, value }))?;
        }
        self.check(refuse_duplicates(&fields, self.budget))?;
        self.check(self.budget.share(fields)).map(Node::Table)
    }
}
