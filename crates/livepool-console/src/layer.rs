//! An instance's override, as the layers that go over its version's text one after another.

use std::collections::BTreeSet;

use livepool_messages::feed::join_layer;
use livepool_messages::to_json;

use crate::clock::{self, Millis};
use crate::document::{self, Edits, Kinds, digest};
use crate::error::Result;
use crate::store::overrides::{Override, Value};

/// The values that are in force until one of them ends.
pub struct Layer {
    pub ends: Millis,
    pub text: String,
    /// What an instance reports once it runs the layer.
    pub digest: String,
    /// For an instance of the first release, which knows no layers: the document with the values
    /// written into it, and its digest. There is none if that would lose a profile or a placeholder.
    pub rewritten: Option<(String, String)>,
}

/// Each time at which some of the override's values end, the earliest first.
pub fn ends(entry: &Override) -> BTreeSet<Millis> {
    entry.at(clock::now()).map(|it| it.expires).collect()
}

/// The document with these values laid over it.
pub fn overlaid<'a>(base: &str, values: impl Iterator<Item = &'a Value>) -> String {
    join_layer(base, &text_of(values))
}

/// The values by pool and key.
pub fn edits_of<'a>(values: impl Iterator<Item = &'a Value>) -> Edits {
    let mut edits = Edits::new();
    for it in values {
        let settings = edits.entry(it.pool.clone()).or_default();
        settings.insert(it.key.clone(), Some(it.value.clone()));
    }
    edits
}

fn text_of<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    let mut values = Vec::from_iter(values.map(|it| (it.kind, &it.pool, &it.key, &it.value)));
    values.sort_by_key(|(_, pool, key, _)| (*pool, *key));
    to_json(&values)
}

impl Layer {
    /// The layer that is in force just before `ends`. It fails if that is invalid over the document.
    pub fn until(ends: Millis, entry: &Override, base: &str, rewrites: bool) -> Result<Self> {
        let values = entry.at(ends - 1);
        let text = text_of(values.clone());
        let whole = join_layer(base, &text);
        document::check_edited(&entry.app, &whole)?;
        let kinds = Kinds::from_iter(values.clone().map(|it| (it.pool.clone(), it.kind)));
        let edits = edits_of(values);
        let edited = rewrites.then(|| document::edit(&entry.app, base, &edits, &kinds).ok());
        Ok(Self {
            ends,
            text,
            digest: digest(&whole),
            rewritten: edited
                .flatten()
                .map(|it| (it.text.clone(), digest(&it.text))),
        })
    }

    pub fn has_digest(&self, digest: &str) -> bool {
        self.digest == digest || self.rewritten.as_ref().is_some_and(|(_, it)| it == digest)
    }
}
