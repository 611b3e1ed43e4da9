//! Which text each instance should run.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use livepool_messages::console::Standing;
use livepool_messages::feed::{AfterOverride, Feed};
use tokio::task::spawn_blocking;

use crate::clock::{self, Millis};
use crate::document::{self, Outline, digest};
use crate::error::Result;
use crate::instance::Instance;
use crate::store::overrides::{self, Override};
use crate::store::versions::{self, Version};
use crate::store::{Db, apps};

const DIGEST_LENGTH: usize = 43;

/// A version's text, with or without an override written into it.
pub struct Edition {
    pub version: i64,
    pub text: String,
    pub digest: String,
}

/// The texts of one application's instances, at one revision.
#[derive(Default)]
pub struct Delivery {
    pub stamp: Millis,
    pub is_behind: bool,
    /// The digest of every text that this console knows an instance may have.
    pub known_digests: HashSet<String>,
    /// The digests that this replica has found on instances that are ahead, so that it stores each once.
    pub noted_digests: Mutex<HashSet<String>>,
    pub released: Option<Edition>,
    /// The outline of the released version.
    pub outline: Arc<Outline>,
    /// The version that is being rolled out, and the instances that get it first.
    pub staged: Option<(Edition, HashSet<String>)>,
    /// Each instance's override. It has no edition if it is invalid with that instance's version.
    pub overrides: HashMap<String, (Override, Option<Edition>)>,
}

impl Edition {
    fn new(version: i64, text: String) -> Self {
        Self {
            version,
            digest: digest(&text),
            text,
        }
    }
}

impl Delivery {
    /// Loads every override, or only that of the instance `only`.
    pub async fn load(db: &mut Db, name: &str, only: Option<&str>) -> Result<Self> {
        // The reads are consistent if the revision is the same before and after them.
        loop {
            let Some(app) = apps::find(db, name).await? else {
                return Ok(Self::default());
            };
            let mut delivery = Self {
                stamp: app.stamp,
                is_behind: app.is_behind(),
                known_digests: versions::by_digest(db, name).await?.into_keys().collect(),
                ..Self::default()
            };
            (delivery.known_digests).extend(apps::lost_digests(db, name).await?);
            let released = versions::text(db, name, app.version).await?;
            delivery.released = released.map(|it| Edition::new(app.version, it));
            if let Some(Version {
                number,
                stage: Some(stage),
                ..
            }) = versions::rolling_out(db, name).await?
            {
                let text = versions::text(db, name, number).await?;
                delivery.staged =
                    text.map(|it| (Edition::new(number, it), HashSet::from_iter(stage.first)));
            }
            let mut overrides = overrides::all(db, name).await?;
            overrides.retain(|it| only.is_none_or(|name| name == it.instance));
            if apps::find(db, name)
                .await?
                .is_some_and(|it| it.revision == app.revision)
            {
                return Ok(
                    spawn_blocking(move || delivery.with_overrides(&app.name, overrides)).await?,
                );
            }
        }
    }

    fn with_overrides(mut self, app: &str, overrides: Vec<Override>) -> Self {
        // Instances go on getting a text even if a later release of the console would refuse it.
        let released = self
            .released
            .as_ref()
            .and_then(|it| Outline::read(app, &it.text).ok());
        self.outline = Arc::new(released.unwrap_or_default());
        for entry in overrides {
            let edition = self.base_of(&entry.instance).and_then(|base| {
                let edited = document::edit(app, &base.text, &entry.pools, &entry.kinds);
                Some(Edition::new(base.version, edited.ok()?.text))
            });
            self.overrides
                .insert(entry.instance.clone(), (entry, edition));
        }
        self
    }

    pub fn is_first(&self, instance: &str) -> bool {
        (self.staged.as_ref()).is_some_and(|(_, first)| first.contains(instance))
    }

    /// What the instance would get without its override.
    pub fn base_of(&self, instance: &str) -> Option<&Edition> {
        let staged = self.staged.as_ref().filter(|_| self.is_first(instance));
        staged
            .map(|(edition, _)| edition)
            .or(self.released.as_ref())
    }

    pub fn override_of(&self, instance: &str) -> Option<(&Edition, Millis)> {
        let (entry, edition) = self.overrides.get(instance)?;
        (!entry.has_expired()).then_some((edition.as_ref()?, entry.expires))
    }

    pub fn edition_of(&self, instance: &str) -> Option<&Edition> {
        (self.override_of(instance).map(|(edition, _)| edition)).or(self.base_of(instance))
    }

    /// The standing of an instance that is not silent.
    pub fn standing(&self, instance: &Instance) -> Standing {
        match self.edition_of(&instance.name) {
            _ if !instance.follows => Standing::ReportsOnly,
            Some(edition) if edition.digest != instance.digest => Standing::Lagging,
            _ => Standing::Current,
        }
    }

    /// The tag differs whenever the instance's feed does.
    pub fn tag(&self, instance: &str) -> String {
        let digest_of = |it: Option<&Edition>| it.map_or("none".into(), |it| it.digest.clone());
        let base = digest_of(self.base_of(instance));
        match self.override_of(instance) {
            Some((edition, expires)) => format!("{base}.{}.{expires}", edition.digest),
            None => base,
        }
    }

    /// The digest of the version's text in a tag, and when any override in it ends.
    pub fn read_tag(tag: &str) -> (Option<&str>, Option<Millis>) {
        let mut parts = tag.split('.');
        let is_digest =
            |it: &&str| it.len() == DIGEST_LENGTH && it.bytes().all(|it| it.is_ascii_graphic());
        (
            parts.next().filter(is_digest),
            parts.nth(1).and_then(|it| it.parse().ok()),
        )
    }

    pub fn feed(&self, instance: &str) -> Feed {
        // The tag is taken first, so that the next poll returns at once if the override ends meanwhile.
        let tag = self.tag(instance);
        let then = self.override_of(instance).map(|(_, ends)| AfterOverride {
            in_seconds: clock::duration(ends - clock::now()).as_secs_f64(),
            document: self.base_of(instance).map(|it| it.text.clone()),
        });
        let edition = self.edition_of(instance);
        let (version, document) = edition.map(|it| (it.version, it.text.clone())).unzip();
        Feed {
            tag,
            version,
            document,
            then,
            stamp: Some(self.stamp),
        }
    }
}
