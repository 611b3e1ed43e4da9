//! Which text each instance should run.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use livepool_messages::console::Standing;
use livepool_messages::feed::{AfterOverride, Feed, OverrideLayer};
use tokio::task::spawn_blocking;

use crate::channels::{self, Channel, Channels};
use crate::clock::{self, Millis};
use crate::document::{self, Outline, digest};
use crate::error::Result;
use crate::instance::Instance;
use crate::layer::{self, Layer};
use crate::store::overrides::{self, Override};
use crate::store::versions::{self, Version};
use crate::store::{Db, apps};

const DIGEST_LENGTH: usize = 43;

/// A version's text.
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
    pub outline: Outline,
    /// True if the released text cannot be changed by one pool's settings.
    pub is_text_only: bool,
    pub sends_alerts: bool,
    channels: OnceLock<Result<Channels, String>>,
    /// The version that is being rolled out, and the instances that get it first.
    pub staged: Option<(Edition, HashSet<String>)>,
    /// Each instance's override, and those of its layers that are valid over that instance's version.
    pub overrides: HashMap<String, (Override, Vec<Layer>)>,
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
                return Ok(spawn_blocking(move || {
                    let sends_alerts = app.sends_alerts();
                    if sends_alerts {
                        delivery.channels(&app.name);
                    }
                    Self {
                        sends_alerts,
                        ..delivery
                    }
                    .with_overrides(&app.name, overrides)
                })
                .await?);
            }
        }
    }

    /// The released version's channels, or why the console cannot read them. They outlast the
    /// setting `sends_alerts`, so that the alerts that the console has taken still go.
    pub fn channels(&self, app: &str) -> &Result<Channels, String> {
        let read = |it: &Edition| channels::read(app, &it.text);
        (self.channels).get_or_init(|| self.released.as_ref().map_or(Ok(Channels::new()), read))
    }

    pub fn channel(&self, app: &str, name: &str) -> Option<&Arc<Channel>> {
        self.channels(app).as_ref().ok()?.get(name)?.as_ref()
    }

    fn with_overrides(mut self, app: &str, overrides: Vec<Override>) -> Self {
        // Instances go on getting a text even if a later release of the console would refuse it.
        let released = self
            .released
            .as_ref()
            .and_then(|it| Outline::read(app, &it.text).ok());
        self.outline = released.unwrap_or_default();
        self.is_text_only =
            (self.released.as_ref()).is_some_and(|it| !document::is_editable(app, &it.text));
        for entry in overrides {
            // Each end leads to a new revision, so only the next layer can be needed before that.
            let layer = |(index, ends)| {
                let base = self.base_of(&entry.instance)?;
                Layer::until(ends, &entry, &base.text, index < 2).ok()
            };
            let ends = layer::ends(&entry).into_iter().enumerate();
            let layers = ends.filter_map(layer).collect();
            self.overrides
                .insert(entry.instance.clone(), (entry, layers));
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

    /// When the next value of the instance's override ends.
    pub fn next_end(&self, instance: &str) -> Option<Millis> {
        layer::ends(&self.overrides.get(instance)?.0).pop_first()
    }

    /// The layer that the instance should run now, and those that follow it without a gap.
    pub fn layers_of(&self, instance: &str) -> Vec<&Layer> {
        let Some((entry, layers)) = self.overrides.get(instance) else {
            return Vec::new();
        };
        let until = |ends| layers.iter().find(|it| it.ends == ends);
        layer::ends(entry).into_iter().map_while(until).collect()
    }

    /// The layer that the instance should run now, if its livepool can.
    pub fn layer_for(&self, instance: &Instance) -> Option<&Layer> {
        let layer = self.layers_of(&instance.name).first().copied();
        layer.filter(|it| instance.takes_layers() || it.rewritten.is_some())
    }

    /// Whether the digest is that of the text which the instance should run.
    pub fn is_for(&self, instance: &Instance, digest: &str) -> bool {
        match self.layer_for(instance) {
            Some(layer) => layer.has_digest(digest),
            None => (self.base_of(&instance.name)).is_none_or(|it| it.digest == digest),
        }
    }

    /// The standing of an instance that is not silent.
    pub fn standing(&self, instance: &Instance) -> Standing {
        match self.is_for(instance, &instance.digest) {
            _ if !instance.follows => Standing::ReportsOnly,
            true => Standing::Current,
            false => Standing::Lagging,
        }
    }

    /// The tag differs whenever the instance's feed does.
    pub fn tag(&self, instance: &str) -> String {
        self.tag_with(instance, &self.layers_of(instance))
    }

    fn tag_with(&self, instance: &str, layers: &[&Layer]) -> String {
        let base = self.base_of(instance).map_or("none", |it| &it.digest);
        let layers = layers
            .iter()
            .map(|it| format!(".{}.{}", it.digest, it.ends));
        format!("{base}{}", String::from_iter(layers))
    }

    /// The digest of the version's text in a tag, and when the first layer in it ends.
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
        let (base, layers) = (self.base_of(instance), self.layers_of(instance));
        let text = base.map(|it| &it.text);
        let in_seconds = |it: &Layer| clock::duration(it.ends - clock::now()).as_secs_f64();
        let rewritten = layers.first().and_then(|it| it.rewritten.as_ref());
        let sent = layers.iter().map(|it| OverrideLayer {
            in_seconds: in_seconds(it),
            text: it.text.clone(),
        });
        Feed {
            tag: self.tag_with(instance, &layers),
            version: base.map(|it| it.version),
            document: rewritten.map(|(text, _)| text).or(text).cloned(),
            then: layers.first().map(|it| AfterOverride {
                in_seconds: in_seconds(it),
                document: text.cloned(),
            }),
            layers: sent.collect(),
            stamp: Some(self.stamp),
        }
    }
}
