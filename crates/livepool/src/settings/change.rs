//! What an update changed.

use std::fmt;

use super::{Expiry, Layers, Settings};

/// The settings that one update changed. It displays as `core_size 4 -> 8, max_size 8 -> 16`.
///
/// ```
/// let pool = livepool::Pool::builder("query").max_size(8).build()?;
/// let change = pool.update(|it| it.max_size = 16)?;
/// assert_eq!(change.to_string(), "max_size 8 -> 16");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change(Vec<ChangedSetting>);

/// One setting's old and new value, spelled as in a configuration file. A size by CPUs is its expression.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangedSetting {
    /// The name of the field of [`Settings`].
    pub key: &'static str,
    /// The value before.
    pub old: String,
    /// The value after. It is the same if only the expiry of a temporary override changed.
    pub new: String,
    /// What an undo restores. It is not `old` for a size by CPUs that has only yielded differently.
    pub(crate) restored: String,
    /// The overrides that the setting had, the one in force last. They are text, so that the
    /// history keeps no rejection handler alive.
    pub(crate) former: Vec<(String, Option<Expiry>)>,
    pub(crate) new_expiry: Option<Expiry>,
}

impl Change {
    pub(crate) fn between(
        (old, before): (&Settings, &Layers),
        (new, after): (&Settings, &Layers),
    ) -> Self {
        let spelled = before.spelled().into_iter().zip(after.spelled());
        let in_force = old.fields().into_iter().zip(new.fields());
        let (before, after) = (&before.overrides, &after.overrides);
        let changed = spelled.zip(in_force).filter_map(|((was, is), (old, new))| {
            let (key, has_only_yielded) = (was.key(), was == is && old != new);
            let (old, new) = if has_only_yielded {
                (&old, &new)
            } else {
                (&was, &is)
            };
            (old != new || before.expiry(key) != after.expiry(key)).then(|| ChangedSetting {
                key,
                old: old.text(),
                new: new.text(),
                restored: was.text(),
                former: (before.held(key).map(|(it, expiry)| (it.text(), expiry))).collect(),
                new_expiry: after.expiry(key),
            })
        });
        Self(changed.collect())
    }

    /// The settings that changed, in the order of the fields of [`Settings`].
    pub fn settings(&self) -> &[ChangedSetting] {
        &self.0
    }

    /// True if the update left every setting as it was.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("no change");
        }
        for (index, changed) in self.0.iter().enumerate() {
            let (separator, ChangedSetting { key, old, new, .. }) =
                (if index == 0 { "" } else { ", " }, changed);
            write!(f, "{separator}{key} {old} -> {new}")?;
            if changed.new_expiry.is_some() {
                f.write_str(" for a time")?;
            } else if changed
                .former
                .last()
                .is_some_and(|(_, expiry)| expiry.is_some())
                && old == new
            {
                f.write_str(" for good")?;
            }
        }
        Ok(())
    }
}
