//! Spring's model of a file: one tree, whatever the syntax, the nesting and the spelling of its keys.

use std::rc::Rc;

use crate::config::Problem;
use crate::config::budget::Budget;
use crate::config::error::Place;
use crate::config::placeholder::{Environment, Found, Lookup};
use crate::config::spelling::fold;
use crate::config::syntax::{Field, MAX_DEPTH, Node, first_segment, segments, too_deep};

#[derive(Clone)]
pub(super) struct Property {
    name: Name<Rc<str>>,
    /// The last part of its key, as written.
    pub(super) spelling: Rc<str>,
    line: u32,
    pub(super) text: Option<Rc<str>>,
    /// An earlier, different value in the same document.
    pub(super) repeat: Option<Repeat>,
    /// In the order of their names. A vector takes a fraction of a map's memory.
    children: Option<Rc<Vec<Property>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub(super) line: u32,
    pub(super) is_respelt: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name<Text> {
    Index(usize),
    Folded(Text),
}

impl Name<String> {
    fn of(segment: &str) -> Self {
        (segment.parse().map(Self::Index)).unwrap_or_else(|_| Self::Folded(fold(segment)))
    }
}

impl<Text: std::ops::Deref<Target = str>> Name<Text> {
    fn as_deref(&self) -> Name<&str> {
        match self {
            Self::Index(index) => Name::Index(*index),
            Self::Folded(text) => Name::Folded(text),
        }
    }
}

/// A field on its way down to the property that it gives a value to.
struct Member<'a> {
    name: Name<Rc<str>>,
    /// `None` for an item of a list.
    segment: Option<&'a str>,
    /// The part of its key after `segment`.
    rest: Option<&'a str>,
    field: &'a Field,
}

impl<'a> Member<'a> {
    /// `key` is the field's, or the end of it.
    fn of(key: &'a str, field: &'a Field, budget: &Budget) -> Result<Self, Problem> {
        let (segment, rest) = first_segment(key);
        let name = match Name::of(segment) {
            Name::Index(index) => Name::Index(index),
            Name::Folded(folded) => {
                Name::Folded(budget.text(&folded).map_err(|it| it.on_line(field.line))?)
            }
        };
        let segment = Some(segment);
        Ok(Self {
            name,
            segment,
            rest,
            field,
        })
    }

    /// Adds to `inner` what it has for the next level down.
    fn descend(&self, inner: &mut Vec<Self>, budget: &Budget) -> Result<(), Problem> {
        match (self.rest, &self.field.value) {
            (Some(rest), _) => budget.push(inner, Self::of(rest, self.field, budget)?)?,
            (None, Node::Table(fields)) => Self::add_all(fields, inner, budget)?,
            (None, Node::List(items)) => {
                budget.reserve(inner, items.len())?;
                inner.extend(items.iter().enumerate().map(|(index, field)| Self {
                    name: Name::Index(index),
                    segment: None,
                    rest: None,
                    field,
                }));
            }
            (None, Node::Text(_) | Node::Null) => {}
        }
        Ok(())
    }

    fn add_all(fields: &'a [Field], to: &mut Vec<Self>, budget: &Budget) -> Result<(), Problem> {
        budget.reserve(to, fields.len())?;
        for field in fields {
            to.push(Self::of(&field.key, field, budget)?);
        }
        Ok(())
    }
}

impl Property {
    pub(super) fn of(document: &[Field], budget: &Budget) -> Result<Self, Problem> {
        let (mut root, mut members) = (Self::empty(budget)?, Vec::new());
        Member::add_all(document, &mut members, budget)?;
        root.adopt(&mut members, 1, budget)?;
        budget.free(members);
        Ok(root)
    }

    fn empty(budget: &Budget) -> Result<Self, Problem> {
        Ok(Self {
            name: Name::Index(0),
            spelling: budget.text("")?,
            line: 0,
            text: None,
            repeat: None,
            children: None,
        })
    }

    /// Makes one child for each name among the members.
    fn adopt(
        &mut self,
        members: &mut [Member<'_>],
        depth: usize,
        budget: &Budget,
    ) -> Result<(), Problem> {
        if members.is_empty() {
            return Ok(());
        }
        // The sort is stable, since a later value replaces an earlier one, and so it needs room.
        budget.afford(size_of_val(members))?;
        members.sort_by(|a, b| a.name.cmp(&b.name));
        let mut children = Vec::new();
        budget.reserve(
            &mut children,
            members.chunk_by(|a, b| a.name == b.name).count(),
        )?;
        for members in members.chunk_by_mut(|a, b| a.name == b.name) {
            let line = members[0].field.line;
            let child = Self::gather(members, depth, budget);
            children.push(child.map_err(|it| it.on_line_if_unknown(line))?);
        }
        self.children = Some(budget.share_in_place(children)?);
        Ok(())
    }

    /// The property that the members all name.
    fn gather(members: &mut [Member<'_>], depth: usize, budget: &Budget) -> Result<Self, Problem> {
        let first = &members[0];
        if depth > MAX_DEPTH && first.segment.is_some() {
            return Err(too_deep());
        }
        let mut property = Self {
            name: first.name.clone(),
            spelling: budget.text(first.segment.unwrap_or_default())?,
            line: first.field.line as u32,
            text: None,
            repeat: None,
            children: None,
        };
        // The many keys of a flat file pass their common prefix without being copied.
        if members.iter().all(|it| it.rest.is_some()) {
            for member in &mut *members {
                *member = Member::of(member.rest.unwrap_or_default(), member.field, budget)?;
            }
            property.adopt(members, depth + 1, budget)?;
            return Ok(property);
        }
        let mut inner = Vec::new();
        for member in &*members {
            member.descend(&mut inner, budget)?;
            if member.rest.is_none() {
                property.assign(member, budget)?;
            }
        }
        property.adopt(&mut inner, depth + 1, budget)?;
        budget.free(inner);
        Ok(property)
    }

    fn assign(&mut self, member: &Member<'_>, budget: &Budget) -> Result<(), Problem> {
        let text = match &member.field.value {
            Node::Table(_) => return Ok(()),
            Node::List(items) if !items.is_empty() => return Ok(()),
            Node::Text(text) => Rc::clone(text),
            Node::Null | Node::List(_) => budget.text("")?,
        };
        if self.text.as_ref().is_some_and(|earlier| *earlier != text) {
            let spelling = budget.text(member.segment.unwrap_or_default())?;
            self.repeat = Some(Repeat {
                line: self.line,
                is_respelt: self.spelling != spelling,
            });
            self.spelling = spelling;
        }
        (self.text, self.line) = (Some(text), member.field.line as u32);
        Ok(())
    }

    /// Lays each of them over those before it. Tables merge, and a list is replaced whole.
    pub(super) fn overlay(layers: &[&Self], budget: &Budget) -> Result<Self, Problem> {
        let (mut lowest, mut has_children) = (0, false);
        for (at, later) in layers.iter().enumerate() {
            if later.is_list()
                || later.text.is_some() && (layers[lowest].is_list() || !has_children)
            {
                (lowest, has_children) = (at, false);
            }
            has_children |= later.children.is_some();
        }
        let (layers, mut merged) = match &layers[lowest..] {
            [] => return Self::empty(budget),
            layers => (layers, layers[0].clone()),
        };
        if let Some(last) = layers[1..]
            .iter()
            .rev()
            .find_map(|it| it.children().first())
        {
            let children = Self::overlay_children(layers, budget);
            merged.children = Some(children.map_err(|it| it.on_line_if_unknown(last.line()))?);
        }
        Ok(merged)
    }

    fn overlay_children(layers: &[&Self], budget: &Budget) -> Result<Rc<Vec<Self>>, Problem> {
        let (mut all, mut children) = (Vec::new(), Vec::new());
        budget.reserve(&mut all, layers.iter().map(|it| it.children().len()).sum())?;
        all.extend(layers.iter().flat_map(|it| it.children()));
        budget.afford(size_of_val(&*all))?;
        all.sort_by(|a, b| a.name.cmp(&b.name));
        let by_name = || all.chunk_by(|a, b| a.name == b.name);
        budget.reserve(&mut children, by_name().count())?;
        for layers in by_name() {
            children.push(Self::overlay(layers, budget)?);
        }
        budget.free(all);
        budget.share_in_place(children)
    }

    pub(super) fn line(&self) -> usize {
        self.line as usize
    }

    fn children(&self) -> &[Self] {
        self.children.as_deref().map_or(&[], Vec::as_slice)
    }

    fn child(&self, segment: &str) -> Option<&Self> {
        let (name, children) = (Name::of(segment), self.children());
        let at = children.binary_search_by_key(&name.as_deref(), |it| it.name.as_deref());
        Some(&children[at.ok()?])
    }

    pub(super) fn is_list(&self) -> bool {
        (self.children().first()).is_some_and(|it| matches!(it.name, Name::Index(_)))
    }

    pub(super) fn find(&self, path: &str) -> Option<&Self> {
        segments(path).try_fold(self, Self::child)
    }
}

/// A property, with its place in the document.
#[derive(Clone)]
pub(super) struct Key<'a> {
    pub(super) property: &'a Property,
    pub(super) place: Place,
}

impl<'a> Key<'a> {
    pub(super) fn root(property: &'a Property) -> Self {
        let place = Place::default();
        Self { property, place }
    }

    pub(super) fn get(&self, path: &str) -> Option<Self> {
        let mut found: Option<Self> = None;
        for segment in segments(path) {
            let parent = found.as_ref().unwrap_or(self);
            found = Some(parent.enter(parent.property.child(segment)?));
        }
        found
    }

    fn enter(&self, property: &'a Property) -> Self {
        let place = match property.name {
            Name::Index(index) => self.place.item(index, property.line()),
            Name::Folded(_) => self.place.child(&property.spelling, property.line()),
        };
        Self { property, place }
    }

    /// The keys under it for which `is_wanted` holds, each with its folded name.
    pub(super) fn children(
        &self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (&'a str, Self)> {
        (self.property.children().iter()).filter_map(move |child| match &child.name {
            Name::Folded(folded) if is_wanted(folded) => Some((&**folded, self.enter(child))),
            _ => None,
        })
    }

    pub(super) fn has_children(&self) -> bool {
        self.property.children.is_some()
    }

    /// Whether it has neither a value nor keys under it.
    pub(super) fn is_blank(&self) -> bool {
        let text = self.property.text.as_deref().unwrap_or_default();
        !self.has_children() && text.trim().is_empty()
    }

    /// Each item gets its place only when it is reached, as a list may be far too long.
    pub(super) fn items(&self) -> Result<impl ExactSizeIterator<Item = Self>, Problem> {
        if !self.property.is_list() && !self.is_blank() {
            return Err(self.place.problem("expected a list"));
        }
        let children = self.property.children();
        for (expected, child) in children.iter().enumerate() {
            let cause = match child.name {
                Name::Index(index) if index == expected => continue,
                Name::Index(_) => {
                    format!("the list has no [{expected}]; its indices must count up from 0")
                }
                Name::Folded(_) => "expected an index, such as [0]".into(),
            };
            return Err(self.enter(child).place.problem(cause));
        }
        Ok(children.iter().map(|child| self.enter(child)))
    }

    /// The items of a list, or else the key itself.
    pub(super) fn values(&self) -> Result<impl Iterator<Item = Self>, Problem> {
        let items = self.property.is_list().then(|| self.items()).transpose()?;
        let single = items.is_none().then(|| self.clone());
        Ok(items.into_iter().flatten().chain(single))
    }
}

/// Where Spring looks a placeholder up: in the environment, and then in the file.
pub(super) struct Sources<'a> {
    pub(super) environment: &'a Environment,
    pub(super) root: &'a Property,
}

impl Lookup for Sources<'_> {
    fn environment(&self) -> &Environment {
        self.environment
    }

    fn find(&self, name: &str) -> Option<Found<'_>> {
        let canonical = || variable_name(name);
        let legacy = || name.replace(['.', '-'], "_").to_uppercase();
        (self.environment.find(name))
            .or_else(|| self.environment.find(&canonical()))
            .or_else(|| self.environment.find(&legacy()))
            .or_else(|| Some(Found::Property(self.root.find(name)?.text.as_deref()?)))
    }
}

/// The environment variable that Spring binds to a key.
pub(super) fn variable_name(key: &str) -> String {
    let parts = segments(key).map(|part| part.replace('-', "").to_uppercase());
    Vec::from_iter(parts).join("_")
}
