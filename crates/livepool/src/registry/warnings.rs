//! What is valid, but is probably not what was meant.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Interest, Registry};
use crate::config::{Quoted, closest};
use crate::events;
use crate::settings::Kind;

/// Comparing every name with every other would be quadratic.
const MAX_NAMES_CHECKED: usize = 32;

impl Registry {
    /// Says, a sentence each, which keys of the document have no counterpart in livepool, which
    /// settings cannot have any effect, which entries look like a misspelling of a pool that the
    /// program uses, whether a cache or a fallback stands in for the source, which callbacks of
    /// external pools are in trouble, which budgets no console divides, and why a console gets no
    /// reports.
    pub fn warnings(&self) -> Vec<String> {
        let (mut unused, mut undeclared) = (BTreeMap::new(), Vec::new());
        let contents = self.shared.contents.lock();
        let mut warnings = contents.document.reader_warnings();
        let (mut members, document) = (Vec::new(), &contents.document);
        for (name, settings) in document.members() {
            if settings.kind() == Kind::External && !contents.members.contains_key(name) {
                let name = Quoted(name);
                warnings.push(format!(
                    "external pool {name} is declared but the program has not attached it"
                ));
            }
        }
        for (name, entry) in &contents.members {
            members.push((entry.kind.noun(), Arc::clone(&entry.layered)));
            match (entry.interest, document.declares(name)) {
                (Interest::None, true) => drop(unused.insert(name.clone(), entry.kind.noun())),
                (Interest::Fetched | Interest::Described, false) => undeclared.push(name.clone()),
                _ => {}
            }
        }
        drop(contents);
        warnings.extend(self.monitor().failure.get().cloned());
        #[cfg(feature = "console")]
        warnings.extend(self.monitor().reporting.failures());

        for (noun, layered) in members {
            let named = |warning| format!("{noun} {}: {warning}", Quoted(layered.member.name()));
            warnings.extend(layered.warnings().into_iter().map(named));
        }
        for used in undeclared.iter().take(MAX_NAMES_CHECKED) {
            if let Some(entry) = closest(used, unused.keys().map(String::as_str)) {
                warnings.push(format!(
                    "{} {} is declared but the program has not asked for it; did you mean {}?",
                    unused[entry],
                    Quoted(entry),
                    Quoted(used)
                ));
            }
        }
        warnings
    }

    /// Adds a warning that lasts until the next good document.
    pub(crate) fn warn(&self, warning: String) {
        events::document_warning(&warning);
        self.shared.contents.lock().document.warn(warning);
    }
}
