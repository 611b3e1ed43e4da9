//! What an operator asks of the layers: where a value comes from, expiry, and undo.

use super::declarations::cpus;
use super::{Expiry, InvalidSettings, Layers, Setting, Settings};
use crate::sync::Nanos;

const NAMES: [&str; 5] = ["defaults", "code", "document", "override", "override"];

impl Layers {
    /// The name of the layer that gives the key its value.
    pub(crate) fn layer_of(&self, key: &str) -> &'static str {
        self.height(key).map_or("built_in", |height| NAMES[height])
    }

    /// The size that does not have its layer's value, since it yields to the other.
    pub(crate) fn yielding(&self) -> Option<&'static str> {
        let mut differences = self.stacked_on(cpus()).differences(&self.merge());
        differences.next().map(|(setting, _)| setting.key())
    }

    /// Ends the temporary overrides that are due. If ending one would give settings that `resolve`
    /// refuses, that one becomes lasting instead, and the error says why.
    pub(crate) fn expire(
        &mut self,
        now: Nanos,
        mut resolve: impl FnMut(&Self) -> Result<Settings, InvalidSettings>,
    ) -> Result<(), InvalidSettings> {
        let before = self.spelled();
        let ended = self.overrides.end_temporary(|_, expiry| expiry.at <= now);
        let outcome = resolve(self).map(drop);
        let in_force = Vec::from_iter(ended.iter().filter(|it| before.contains(it)).cloned());
        let keeping = |settings: &[Setting]| {
            let mut layers = self.clone();
            settings
                .iter()
                .for_each(|it| layers.overrides.set(it.clone(), None));
            Some(layers).filter(|it| resolve(it).is_ok())
        };
        // A size that was yielding is not in force, but its end may still be what is refused.
        let mut choices = in_force.chunks(1).chain([&in_force[..], &ended]);
        if outcome.is_err()
            && let Some(valid) = choices.find_map(keeping)
        {
            *self = valid;
        }
        outcome
    }

    /// Gives settings their former overrides back. If a lower layer has changed since, one more
    /// override restores the former value. A temporary value that would have ended by now stays
    /// ended.
    pub(crate) fn restore(
        &mut self,
        former: Vec<Former>,
        now: Nanos,
    ) -> Result<(), InvalidSettings> {
        let (mut wanted, mut has_lapsed) = (self.spelled(), false);
        for Former { value, overrides } in former {
            self.overrides.clear(value.key());
            has_lapsed |= overrides
                .last()
                .and_then(|it| it.1)
                .is_some_and(|it| it.at <= now);
            for (setting, expiry) in overrides {
                if expiry.is_none_or(|it| it.at > now) {
                    self.overrides.set(setting, expiry);
                }
            }
            if let Some(held) = wanted.iter_mut().find(|it| it.key() == value.key()) {
                *held = value;
            }
        }
        // It takes two passes, since restoring one size may make the other yield.
        for _ in 0..if has_lapsed { 0 } else { 2 } {
            let present = self.spelled();
            for setting in wanted.iter().filter(|it| !present.contains(it)) {
                self.overrides.set(setting.clone(), None);
            }
        }
        self.resolve().map(drop)
    }
}

/// One setting before a change.
pub(crate) struct Former {
    pub(crate) value: Setting,
    pub(crate) overrides: Vec<(Setting, Option<Expiry>)>,
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::settings::Setting::{AllowCoreTimeout, CoreSize, KeepAlive, MaxSize};

    fn at(at: Nanos) -> Option<Expiry> {
        let time = SystemTime::UNIX_EPOCH;
        Some(Expiry { at, time })
    }

    fn sizes(layers: &Layers) -> (usize, usize) {
        let settings = layers.resolve().unwrap();
        (settings.core_size, settings.max_size)
    }

    fn documented(core: usize, max: usize) -> Layers {
        let mut layers = Layers::default();
        layers.entry.set(CoreSize(core));
        layers.entry.set(MaxSize(max));
        layers
    }

    #[test]
    fn a_temporary_value_gives_way_to_the_lasting_one_under_it() {
        let mut layers = documented(1, 2);
        layers.override_with([MaxSize(16)], None).unwrap();
        layers.override_with([MaxSize(64)], at(10)).unwrap();
        layers.override_with([MaxSize(99)], at(5)).unwrap();
        assert_eq!(sizes(&layers), (1, 99));
        layers.expire(9, Layers::resolve).unwrap();
        assert_eq!(sizes(&layers), (1, 64));
        layers.override_with([CoreSize(32)], None).unwrap();
        layers.expire(10, Layers::resolve).unwrap();
        assert_eq!(
            (sizes(&layers), layers.yielding()),
            ((32, 32), Some("max_size"))
        );
    }

    #[test]
    fn a_value_whose_end_would_be_invalid_stays() {
        let mut layers = documented(1, 2);
        layers.entry.set(KeepAlive(Duration::ZERO));
        layers
            .override_with([KeepAlive(Duration::MAX), MaxSize(9)], at(10))
            .unwrap();
        layers
            .override_with([AllowCoreTimeout(true)], None)
            .unwrap();
        assert_eq!(
            layers.expire(10, Layers::resolve).unwrap_err().key(),
            "keep_alive"
        );
        assert_eq!(layers.resolve().unwrap().keep_alive, Duration::MAX);
        assert_eq!(
            (layers.overrides.expiry("keep_alive"), sizes(&layers)),
            (None, (1, 2))
        );
    }

    fn former(layers: &Layers, value: Setting) -> Former {
        let overrides = layers.overrides.held(value.key());
        let overrides = overrides.map(|(it, expiry)| (it.clone(), expiry)).collect();
        Former { value, overrides }
    }

    #[test]
    fn restoring_brings_back_an_expiry_and_what_was_under_it() {
        for (now, expected) in [(9, 8), (10, 4)] {
            let mut layers = documented(1, 2);
            layers.override_with([MaxSize(4)], None).unwrap();
            layers.override_with([MaxSize(8)], at(10)).unwrap();
            let before = former(&layers, MaxSize(8));
            layers.override_with([MaxSize(64)], None).unwrap();
            layers.restore(vec![before], now).unwrap();
            assert_eq!(sizes(&layers), (1, expected));
            layers.expire(10, Layers::resolve).unwrap();
            assert_eq!(sizes(&layers), (1, 4));
        }
    }

    #[test]
    fn any_run_of_changes_can_be_walked_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let (mut layers, mut undone) = (documented(2, 4), Vec::new());
            for _ in 0..6 {
                let (before, mut next) = (layers.merge(), layers.clone());
                let size = [CoreSize, MaxSize][random.usize(..2)](random.usize(1..9));
                if random.u8(..4) == 0 {
                    next.overrides.clear(size.key());
                } else if next
                    .override_with([size], at(random.u64(1..9)).filter(|_| random.bool()))
                    .is_err()
                {
                    continue;
                }
                let after = next.resolve().unwrap();
                let changed = before
                    .differences(&after)
                    .map(|(old, _)| former(&layers, old));
                undone.push((Vec::from_iter(changed), before));
                layers = next;
            }
            for (former, before) in undone.into_iter().rev() {
                layers.restore(former, 0).unwrap();
                assert_eq!(layers.merge(), before);
            }
        }
    }
}
