//! What is valid, but is probably not what was meant.

use super::{Interest, Registry};
use crate::config::{Quoted, closest};
use crate::events;

/// Comparing every name with every other would be quadratic.
const MAX_NAMES_CHECKED: usize = 32;

impl Registry {
    /// Says, a sentence each, which keys of the document have no counterpart in livepool, which
    /// settings cannot have any effect, which entries look like a misspelling of a pool that the
    /// program uses, whether a cache or a fallback stands in for the source, and why a console gets
    /// no reports.
    pub fn warnings(&self) -> Vec<String> {
        let (mut unused, mut undeclared) = (Vec::new(), Vec::new());
        let contents = self.shared.contents.lock();
        let mut warnings = contents.document.remarks();
        for (name, entry) in &contents.members {
            match (entry.interest, contents.document.declares(name)) {
                (Interest::None, true) => unused.push(name.clone()),
                (Interest::Fetched | Interest::Described, false) => undeclared.push(name.clone()),
                _ => {}
            }
        }
        drop(contents);
        warnings.extend(self.monitor().failure.get().cloned());
        #[cfg(feature = "console")]
        warnings.extend(self.monitor().reporting.failures());

        for pool in self.members() {
            let named = |warning| format!("pool {}: {warning}", Quoted(pool.name()));
            warnings.extend(pool.settings().warnings().into_iter().map(named));
        }
        for used in undeclared.iter().take(MAX_NAMES_CHECKED) {
            if let Some(entry) = closest(used, unused.iter().map(String::as_str)) {
                warnings.push(format!(
                    "pool {} is declared but the program has not asked for it; did you mean {}?",
                    Quoted(entry),
                    Quoted(used)
                ));
            }
        }
        warnings
    }

    /// Adds a warning that lasts until the next good document.
    pub(crate) fn remark(&self, remark: String) {
        events::document_warning(&remark);
        self.shared.contents.lock().document.remark(remark);
    }
}
