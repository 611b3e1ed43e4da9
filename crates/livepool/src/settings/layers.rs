//! Where each of a pool's settings comes from.

use std::cmp::Ordering;
use std::time::SystemTime;

use super::by_cpus::MOST_CPUS;
use super::declarations::cpus;
use super::{InvalidSettings, Kind, Setting, Settings};
use crate::sync::Nanos;

/// The most temporary overrides that one key may have at once. Each record of a change keeps them
/// all for undo, so more would cost quadratic memory.
const MOST_TEMPORARY: usize = 16;

/// Values for some of the settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layer(Vec<Setting>);

impl Layer {
    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.0.iter().rfind(|setting| setting.key() == key)
    }

    pub(crate) fn set(&mut self, setting: Setting) {
        self.remove(setting.key());
        self.0.push(setting);
    }

    fn remove(&mut self, key: &str) {
        self.0.retain(|held| held.key() != key);
    }
}

/// When a temporary override ends, by the monotonic clock and for people to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Expiry {
    pub(crate) at: Nanos,
    pub(crate) time: SystemTime,
}

/// The layers above the built-in defaults, lowest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layers {
    pub(crate) kind: Kind,
    /// True if no layer above the code's may change the size.
    pub(crate) has_fixed_size: bool,
    /// The document's `[defaults]`.
    pub(crate) defaults: Layer,
    /// What the builder was given, or the size that an external pool came with.
    pub(crate) code: Layer,
    /// The document's entry for the pool.
    pub(crate) entry: Layer,
    pub(crate) overrides: Overrides,
}

/// What `Pool::update` and the admin API changed. When a temporary value ends, the one under it
/// comes back.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Overrides {
    lasting: Layer,
    /// A key may be here several times. Its last value is in force, and is the one that ends
    /// soonest.
    temporary: Layer,
    /// When each of `temporary` ends.
    expiries: Vec<Expiry>,
}

impl Overrides {
    pub(crate) fn expiry(&self, key: &str) -> Option<Expiry> {
        self.held(key).last().and_then(|(_, expiry)| expiry)
    }

    #[cfg(feature = "admin")]
    pub(crate) fn first_expiry(&self) -> Option<Nanos> {
        self.expiries.iter().map(|it| it.at).min()
    }

    fn check_depth(&self) -> Result<(), InvalidSettings> {
        let depth = |key: &str| self.temporary.0.iter().filter(|it| it.key() == key).count();
        let Some(key) = Setting::KEYS.iter().find(|key| depth(key) > MOST_TEMPORARY) else {
            return Ok(());
        };
        let problem = format!(
            "is at the limit of {MOST_TEMPORARY} temporary overrides that end later than this \
             one; clear it, or give this one longer"
        );
        Err(InvalidSettings { key, problem })
    }

    /// The key's values, the one in force last.
    pub(crate) fn held(&self, key: &str) -> impl Iterator<Item = (&Setting, Option<Expiry>)> {
        let temporary = self
            .temporary
            .0
            .iter()
            .zip(self.expiries.iter().copied().map(Some));
        let all = self.lasting.0.iter().map(|it| (it, None)).chain(temporary);
        all.filter(move |(setting, _)| setting.key() == key)
    }

    /// Adds an override. It replaces any temporary one of the key that has the same value or ends
    /// no later.
    pub(super) fn set(&mut self, setting: Setting, expiry: Option<Expiry>) {
        self.end_temporary(|held, ends| {
            let is_outlasted = expiry.is_none_or(|it| ends.at <= it.at);
            held.key() == setting.key() && (is_outlasted || *held == setting)
        });
        match expiry {
            Some(expiry) => {
                self.lasting.0.retain(|held| *held != setting);
                self.temporary.0.push(setting);
                self.expiries.push(expiry);
            }
            None => self.lasting.set(setting),
        }
    }

    /// Removes the temporary overrides that `ends` picks, and returns them.
    pub(super) fn end_temporary(
        &mut self,
        ends: impl Fn(&Setting, Expiry) -> bool,
    ) -> Vec<Setting> {
        let all = std::mem::take(&mut self.temporary.0)
            .into_iter()
            .zip(std::mem::take(&mut self.expiries));
        let (ended, kept): (Vec<_>, Vec<_>) =
            all.partition(|(setting, expiry)| ends(setting, *expiry));
        (self.temporary.0, self.expiries) = kept.into_iter().unzip();
        ended.into_iter().map(|(setting, _)| setting).collect()
    }

    #[cfg(feature = "config")]
    pub(crate) fn clear(&mut self, key: &str) {
        self.end_temporary(|held, _| held.key() == key);
        self.lasting.remove(key);
    }
}

impl Layers {
    pub(crate) fn resolve(&self) -> Result<Settings, InvalidSettings> {
        let settings = self.merge();
        settings.validate()?;
        self.check_sizes_can_agree(settings.floor_of(0).key())?;
        let is_resized = || self.code.get("max_size") != Some(&Setting::MaxSize(settings.max_size));
        let key = match settings.fleet_max_size {
            _ if !self.has_fixed_size => return Ok(settings),
            _ if self.height("max_size").is_some() && is_resized() => "max_size",
            Some(_) => "fleet_max_size",
            None => return Ok(settings),
        };
        let problem = "cannot change: this external pool has no on_resize, so it is only \
                       watched; to bound its use, put a limit in front of it"
            .into();
        Err(InvalidSettings { key, problem })
    }

    /// A size by CPUs yields where it conflicts, but to conflict on every machine is a mistake.
    fn check_sizes_can_agree(&self, key: &'static str) -> Result<(), InvalidSettings> {
        let is_by_cpus = self.by_cpus(key).or(self.by_cpus("max_size")).is_some();
        let (Some(floor), Some(max)) = (self.given(key), self.given("max_size")) else {
            return Ok(());
        };
        let agree = |cpus| {
            let settings = self.stacked_on(cpus);
            settings.floor() <= settings.max_size
        };
        // The gap between the two is a straight line, so it is widest at one end.
        if !is_by_cpus
            || self.height(key) != self.height("max_size")
            || agree(1)
            || agree(MOST_CPUS)
        {
            return Ok(());
        }
        let (floor, max) = (floor.text(), max.text());
        let problem = format!("is {floor}, above max_size {max} on any number of CPUs");
        Err(InvalidSettings { key, problem })
    }

    pub(super) fn stack(&self) -> [&Layer; 5] {
        let (lasting, temporary) = (&self.overrides.lasting, &self.overrides.temporary);
        [&self.defaults, &self.code, &self.entry, lasting, temporary]
    }

    /// The index in the stack of the layer that gives the key its value.
    pub(super) fn height(&self, key: &str) -> Option<usize> {
        self.stack().iter().rposition(|it| it.get(key).is_some())
    }

    /// The key's value in its highest layer.
    fn given(&self, key: &str) -> Option<&Setting> {
        self.stack().into_iter().rev().find_map(|it| it.get(key))
    }

    /// That value, if it is a size by CPUs.
    pub(crate) fn by_cpus(&self, key: &str) -> Option<&Setting> {
        self.given(key).filter(|it| it.is_by_cpus())
    }

    /// Each setting as its highest layer has it.
    pub(super) fn stacked_on(&self, cpus: usize) -> Settings {
        let mut settings = Settings::built_in(self.kind);
        for setting in self.stack().iter().flat_map(|layer| &layer.0) {
            settings.set(setting.on(cpus, self.kind));
        }
        settings
    }

    pub(crate) fn merge(&self) -> Settings {
        self.merge_on(cpus())
    }

    pub(crate) fn merge_on(&self, cpus: usize) -> Settings {
        let mut settings = self.stacked_on(cpus);
        // Where the two sizes conflict, the one from the lower layer yields, and in one layer a size
        // by CPUs does. Two overrides that are numbers can conflict only when a temporary one has
        // ended, and that cannot be refused.
        // Nothing yields to a maximum of zero, which must get the blame itself.
        let lowered = settings.floor_of(settings.floor().min(settings.max_size.max(1)));
        let are_overrides = self.overrides.held(lowered.key()).next().is_some();
        match self.height(lowered.key()).cmp(&self.height("max_size")) {
            Ordering::Less => settings.set(lowered),
            Ordering::Equal if self.by_cpus(lowered.key()).is_some() => settings.set(lowered),
            Ordering::Equal if !are_overrides && self.by_cpus("max_size").is_none() => {}
            _ => settings.max_size = settings.max_size.max(settings.floor()),
        }
        settings
    }

    /// The fields of the merged settings, with each size by CPUs as its expression.
    pub(crate) fn spelled(&self) -> Vec<Setting> {
        let fields = self.merge().fields().into_iter();
        let spelled = fields.map(|it| self.by_cpus(it.key()).cloned().unwrap_or(it));
        spelled.collect()
    }

    /// Overrides `edits`, and leaves every other setting as it is now. If one size has been
    /// yielding to the size that is edited, it gets an override too, or it would return to its own
    /// layer's value. A size by CPUs gets none, and goes on following them.
    pub(crate) fn override_with(
        &mut self,
        edits: impl IntoIterator<Item = Setting>,
        expiry: Option<Expiry>,
    ) -> Result<(), InvalidSettings> {
        self.override_each(edits.into_iter().map(|it| (it, expiry)))
    }

    /// As `override_with`, with an expiry for each. The size that yielded ends with the edited one.
    pub(crate) fn override_each(
        &mut self,
        edits: impl IntoIterator<Item = (Setting, Option<Expiry>)>,
    ) -> Result<(), InvalidSettings> {
        let (mut wanted, mut expiry) = (self.merge(), None);
        for (setting, ends) in edits {
            if ["max_size", wanted.floor_of(0).key()].contains(&setting.key()) {
                expiry = ends;
            }
            wanted.set(setting.clone());
            self.overrides.set(setting, ends);
        }
        let merged = self.merge().fields().into_iter();
        (merged.filter(|it| self.by_cpus(it.key()).is_some())).for_each(|it| wanted.set(it));
        wanted.validate()?;
        for (setting, _) in wanted.differences(&self.merge()) {
            self.overrides.set(setting, expiry);
        }
        self.overrides.check_depth()
    }

    /// Takes the document's layers from `next`, and ends the override of each key that they change.
    #[cfg(feature = "config")]
    pub(crate) fn follow_document(&mut self, mut next: Self) {
        next.code = self.code.clone();
        for key in Setting::KEYS {
            if self.overrides.held(key).next().is_some()
                && self.documented(key) != next.documented(key)
            {
                self.overrides.clear(key);
            }
        }
        (self.defaults, self.entry) = (next.defaults, next.entry);
    }

    /// What the document says about `key` for this pool.
    #[cfg(feature = "config")]
    fn documented(&self, key: &str) -> Option<&Setting> {
        let default = self
            .defaults
            .get(key)
            .filter(|_| self.code.get(key).is_none());
        self.entry.get(key).or(default)
    }
}
