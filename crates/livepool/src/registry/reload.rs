//! Applying a document, whole or not at all.

use super::join::Blueprint;
use super::{Contents, Entry, Interest, Origin, Registry};
use crate::config::{ConfigError, Document, MAX_POOLS, Problem};
use crate::events;
use crate::limit::Limit;
use crate::member::{Committed, Verdicts};
use crate::pool::Pool;
use crate::settings::{InvalidSettings, Kind, Layers, Settings};

impl Registry {
    /// Puts the source's latest version in force, or keeps the reason why it is not.
    pub(crate) fn load(&self, document: Result<Document, ConfigError>) -> Result<(), ConfigError> {
        let warnings = document
            .as_ref()
            .map(Document::reader_warnings)
            .unwrap_or_default();
        let mut document = document.map(Some);
        let applied = Verdicts::settle(Verdicts::PATIENCE, |verdicts| {
            let mut contents = self.shared.contents.lock();
            let applied = match &mut document {
                Ok(document) => (self.apply(&mut contents, document, verdicts))
                    .map_err(|problem| problem.at(&self.shared.location)),
                Err(error) => Err(error.clone()),
            };
            if !verdicts.are_pending() {
                (self.shared.monitor).note_load(applied.as_ref().map(|_| &contents.document));
            }
            applied
        });
        let (commits, _replaced) = applied?;
        Committed::finish_all(&commits);
        warnings.iter().for_each(|it| events::document_warning(it));
        Ok(())
    }

    /// Returns the changes to finish, and the members to drop, once the lock is released. It takes
    /// the document only if it applies it.
    fn apply(
        &self,
        contents: &mut Contents,
        unapplied: &mut Option<Document>,
        verdicts: &mut Verdicts,
    ) -> Result<(Vec<Committed>, Vec<Entry>), Problem> {
        const UNAPPLIED: &str = "no attempt follows one that has applied the document";
        let document = unapplied.as_ref().expect(UNAPPLIED);
        let (mut newcomers, mut total) = (Vec::new(), contents.members.len());
        for (name, settings) in document.members() {
            let (kind, member) = (settings.kind(), contents.members.get(name));
            let is_known = match member {
                // Nothing holds a member that only the document knows of, so it may change its kind.
                Some(entry) if entry.kind != kind && entry.interest != Interest::None => {
                    return Err(document.misplaced(name, entry.kind));
                }
                Some(entry) => entry.kind == kind,
                None => contents.document.kind_of(name) == Some(kind),
            };
            if !is_known && !contents.is_shut_down {
                total += usize::from(member.is_none() && kind != Kind::External);
                newcomers.push((name, settings));
            }
        }
        if total > MAX_POOLS {
            return Err(Problem::new(format!(
                "with those that the registry already has, there would be {total} pools, over the \
                 limit of {MAX_POOLS}"
            )));
        }

        // Each revision keeps other changes out of its pool, so none can go stale before its commit.
        let mut revisions = Vec::with_capacity(contents.members.len());
        for (name, entry) in &contents.members {
            let revision = entry.layered.revise(verdicts, |layers, _| {
                layers.follow_document(document.layers(name, entry.kind));
                Ok::<_, InvalidSettings>(())
            });
            match revision {
                Ok(revision) => revisions.push((name, revision)),
                // It goes on, so that one attempt finds the questions for all the validators.
                Err(_) if verdicts.are_pending() => {}
                Err(invalid) => return Err(document.blame(name, &invalid)),
            }
        }
        if verdicts.are_pending() {
            return Err(Problem::new("a validator has yet to be asked"));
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
        let mut replaced = Vec::new();
        for (name, settings) in newcomers {
            let layers = document.layers(name, settings.kind());
            replaced.extend(match self.declared(name, layers, settings.clone()) {
                Some(entry) => self.insert(contents, entry),
                None => self.evict(contents, name),
            });
        }
        contents.document = unapplied.take().expect(UNAPPLIED);
        Ok((committed, replaced))
    }

    /// Makes a member that so far only the document knows of. Only the program has an external pool.
    fn declared(&self, name: &str, layers: Layers, settings: Settings) -> Option<Entry> {
        let listener = self.listener(name);
        let entry = match layers.kind {
            Kind::Threads => Blueprint::build(Pool::builder(name), layers, settings, listener),
            Kind::Limit => Blueprint::build(Limit::builder(name), layers, settings, listener),
            Kind::External => return None,
        };
        let interest = Interest::None;
        Some(Entry { interest, ..entry })
    }
}
