//! The applications and their instances' tokens, which every request of an instance needs.
//!
//! No replica may serve an older text than another has, or take a token that was revoked. So each
//! request waits for a look at the database that began after it came, and all who wait share that look.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::{Notify, OnceCell, watch};

use crate::delivery::Delivery;
use crate::error::Result;
use crate::store::Store;
use crate::store::apps::{self, App};
use crate::store::tokens::{self, Token};

/// An application's texts are loaded when they are first needed, and kept until it changes.
type LazyDelivery = Arc<OnceCell<Arc<Delivery>>>;

/// The catalogue at one revision of the console.
#[derive(Default)]
pub struct Contents {
    revision: Option<i64>,
    apps: HashMap<String, (App, LazyDelivery)>,
    /// The keys are the tokens' hashes.
    pub instance_tokens: HashMap<String, Token>,
}

impl Contents {
    pub fn has(&self, app: &str) -> bool {
        self.apps.contains_key(app)
    }

    pub fn sends_alerts(&self, app: &str) -> bool {
        self.apps.get(app).is_some_and(|(it, _)| it.sends_alerts())
    }

    pub fn apps(&self) -> impl Iterator<Item = &App> {
        self.apps.values().map(|(app, _)| app)
    }

    pub async fn delivery(&self, store: &Store, app: &str) -> Result<Arc<Delivery>> {
        let Some((_, cell)) = self.apps.get(app) else {
            return Ok(Arc::default());
        };
        // The box keeps this large future out of the state of every poll that waits.
        let load = || {
            Box::pin(async {
                Delivery::load(&mut store.read().await?, app, None)
                    .await
                    .map(Arc::new)
            })
        };
        cell.get_or_try_init(load).await.cloned()
    }

    fn unchanged(&self, app: &App) -> Option<&LazyDelivery> {
        let (old, delivery) = self.apps.get(&app.name)?;
        (old.revision == app.revision).then_some(delivery)
    }
}

pub struct Catalogue {
    /// Its receivers wake when an application's texts or the instances' tokens change.
    contents: watch::Sender<Arc<Contents>>,
    looks_begun: AtomicU64,
    /// The number of the latest look that ended, and how it went.
    look_ended: watch::Sender<(u64, Result)>,
    wanted: Notify,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self {
            contents: watch::Sender::default(),
            looks_begun: AtomicU64::new(0),
            look_ended: watch::Sender::new((0, Ok(()))),
            wanted: Notify::new(),
        }
    }
}

impl Catalogue {
    /// The contents when this replica last looked.
    pub fn as_known(&self) -> Arc<Contents> {
        Arc::clone(&self.contents.borrow())
    }

    /// The contents now. The caller must not hold a connection, since the look needs one.
    pub async fn fresh(&self) -> Result<Arc<Contents>> {
        let (too_early, mut ended) = (self.looks_begun.load(SeqCst), self.look_ended.subscribe());
        self.wanted.notify_one();
        let look = ended.wait_for(|(number, _)| *number > too_early).await;
        look.expect("the sender is in self").1.clone()?;
        Ok(self.as_known())
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Contents>> {
        self.contents.subscribe()
    }

    pub async fn wait_until_wanted(&self) {
        self.wanted.notified().await;
    }

    /// Only one task may call this.
    pub async fn look(&self, store: &Store) -> Result {
        let number = self.looks_begun.fetch_add(1, SeqCst) + 1;
        let outcome = self.reload(store).await;
        let _ = self.look_ended.send_replace((number, outcome.clone()));
        outcome
    }

    async fn reload(&self, store: &Store) -> Result {
        let (old, revision) = (self.as_known(), Some(store.revision().await?));
        if revision == old.revision {
            return Ok(());
        }
        let mut db = store.read().await?;
        let (apps, tokens) = (
            apps::all(&mut db).await?,
            tokens::of_instances(&mut db).await?,
        );
        let instance_tokens =
            HashMap::from_iter(tokens.into_iter().map(|it| (it.hash.clone(), it)));
        let is_same = instance_tokens == old.instance_tokens
            && apps.len() == old.apps.len()
            && apps.iter().all(|it| old.unchanged(it).is_some());
        let entry = |app: App| {
            let delivery = old.unchanged(&app).cloned().unwrap_or_default();
            (app.name.clone(), (app, delivery))
        };
        let new = Contents {
            revision,
            apps: apps.into_iter().map(entry).collect(),
            instance_tokens,
        };
        self.contents.send_if_modified(|contents| {
            *contents = Arc::new(new);
            !is_same
        });
        Ok(())
    }
}
