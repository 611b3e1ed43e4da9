//! Applying a document, whole or not at all.

use super::{Contents, Origin, Registry};
use crate::config::{ConfigError, Document, MAX_POOLS, Problem};
use crate::events;
use crate::member::Committed;
use crate::settings::InvalidSettings;

impl Registry {
    /// Puts the source's latest version in force, or keeps the reason why it is not.
    pub(crate) fn load(&self, document: Result<Document, ConfigError>) -> Result<(), ConfigError> {
        let remarks = document.as_ref().map(Document::remarks).unwrap_or_default();
        let mut contents = self.shared.contents.lock();
        let applied = document.and_then(|document| {
            let applied = self.apply(&mut contents, document);
            applied.map_err(|problem| problem.at(&self.shared.location))
        });
        (self.shared.monitor).note_load(applied.as_ref().map(|_| &contents.document));
        drop(contents);
        for committed in applied? {
            committed.finish();
        }
        remarks.iter().for_each(|it| events::document_warning(it));
        Ok(())
    }

    fn apply(
        &self,
        contents: &mut Contents,
        document: Document,
    ) -> Result<Vec<Committed>, Problem> {
        let mut newcomers = Vec::new();
        for (name, _) in document.pools() {
            let is_known = contents.members.contains_key(name) || contents.document.declares(name);
            if !is_known && !contents.is_shut_down {
                let layers = document.layers(name);
                let settings = layers.resolve().map_err(|it| document.blame(name, &it))?;
                newcomers.push((name, layers, settings));
            }
        }
        let total = contents.members.len() + newcomers.len();
        if total > MAX_POOLS {
            return Err(Problem::new(format!(
                "with those that the registry already has, there would be {total} pools, over the \
                 limit of {MAX_POOLS}"
            )));
        }

        // Each revision keeps other changes out of its pool, so none can go stale before its commit.
        let mut revisions = Vec::with_capacity(contents.members.len());
        for (name, entry) in &contents.members {
            let revision = entry.layered.revise(|layers, _| {
                layers.follow_document(document.layers(name));
                Ok::<_, InvalidSettings>(())
            });
            revisions.push((name, revision.map_err(|it| document.blame(name, &it))?));
        }

        // The alerts change before the pools, so that the document's rules cover the notices of its
        // own changes.
        self.shared.monitor.set_alerts(&document.alerts);
        let (history, location) = (&self.shared.monitor.history, &self.shared.location);
        let commits = revisions.into_iter().map(|(name, revision)| {
            let origin = || Origin::Document(location.clone());
            revision.commit(|change| history.add(origin(), name, change))
        });
        let committed = commits.collect();
        for (name, layers, settings) in newcomers {
            self.insert(contents, self.declared_pool(name, layers, settings));
        }
        contents.document = document;
        Ok(committed)
    }
}
