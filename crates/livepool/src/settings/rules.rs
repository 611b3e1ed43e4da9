//! Which settings are valid, alone and together.

use std::error::Error;
use std::fmt;

use super::declarations::Settings;
use super::kind::Kind;
use super::value::{Capacity, Growth, Value};
use crate::text::printable;

/// What stands for a key when the program's validator has refused the settings as a whole.
const VALIDATE: &str = "validate";
/// A validator's words go into reports and alerts, so only this many characters are kept.
const LONGEST_REFUSAL: usize = 500;

impl Settings {
    /// Says, a sentence each, which of these settings are valid but cannot have any effect.
    pub fn warnings(&self) -> Vec<String> {
        let reachable = self.reachable_size();
        let mut warnings = Vec::new();
        if self.max_size > reachable {
            warnings.push(format!(
                "max_size {} is never reached: an unbounded queue never fills, so the pool stops \
                 at {reachable}; bound queue_capacity or set growth to \"eager\"",
                self.max_size
            ));
        }
        if self.stop_on_run_timeout && self.run_timeout.is_none() {
            warnings.push("stop_on_run_timeout has no effect without a run_timeout".into());
        }
        if self.target_run_time.is_some() && self.growth != Growth::Auto {
            warnings.push("target_run_time has no effect unless growth is \"auto\"".into());
        }
        if self.growth == Growth::Auto && self.floor() == self.max_size {
            let floor = self.floor_of(0).key();
            warnings.push(format!(
                "growth \"auto\" has nothing to choose: {floor} equals max_size"
            ));
        }
        if let Some(budget) = self.fleet_max_size.filter(|it| *it < self.floor()) {
            let (key, floor) = (self.floor_of(0).key(), self.floor());
            warnings.push(format!(
                "{key} {floor} is never reached: it is above fleet_max_size {budget}"
            ));
        }
        if self.min_size > 1 && self.growth != Growth::Auto && self.fleet_max_size.is_none() {
            warnings.push("min_size has no effect unless growth is \"auto\"".into());
        }
        warnings
    }

    /// The most of its capacity that will ever be in use.
    pub(crate) fn reachable_size(&self) -> usize {
        match (self.queue_capacity, self.growth) {
            (Capacity::Unbounded, Growth::QueueFirst) => self.core_size.max(1),
            _ => self.max_size,
        }
    }

    /// What an instance has of `fleet_max_size` however small its share is.
    pub(crate) fn least_share(&self) -> usize {
        (self.floor().min(self.fleet_max_size.unwrap_or(usize::MAX))).max(1)
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSettings> {
        let invalid = |key, problem| Err(InvalidSettings { key, problem });
        let built_in = Self::built_in(self.kind);
        let mut changed = self.differences(&built_in).map(|(ours, _)| ours);
        if let Some(foreign) = changed.find(|it| !it.applies_to(self.kind)) {
            return Err(InvalidSettings::foreign(foreign.key(), self.kind));
        }
        for setting in self.fields() {
            let (value, least) = (setting.value(), setting.declaration().least);
            if let Some(problem) = value.problem(self.kind) {
                return invalid(setting.key(), problem);
            } else if matches!(value, Value::Size(size) if size < least) {
                return invalid(setting.key(), format!("must be at least {least}"));
            }
        }
        let (floor, max) = (self.floor(), self.max_size);
        if floor > max {
            let key = self.floor_of(floor).key();
            invalid(key, format!("is {floor}, above max_size {max}"))
        } else if self.allow_core_timeout && self.keep_alive.is_zero() {
            let problem = "must be above zero when allow_core_timeout is true";
            invalid("keep_alive", problem.into())
        } else {
            Ok(())
        }
    }
}

/// Settings that a pool or a limit cannot have. Nothing was built or changed.
///
/// ```
/// let error = livepool::Pool::builder("query").max_size(0).build().unwrap_err();
/// assert_eq!(error.key(), "max_size");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSettings {
    pub(crate) key: &'static str,
    pub(crate) problem: String,
}

impl InvalidSettings {
    pub(crate) fn foreign(key: &'static str, kind: Kind) -> Self {
        let problem = format!("is not a setting of {}", kind.any());
        Self { key, problem }
    }

    /// A validator's refusal. Its words are shown on terminals and in logs, so they become one line.
    pub(crate) fn refused(words: &str) -> Self {
        let words = words.trim();
        let problem = match words.char_indices().nth(LONGEST_REFUSAL) {
            _ if words.is_empty() => "validate refused these settings".into(),
            Some((end, _)) => printable(&words[..end]) + "...",
            None => printable(words),
        };
        let key = VALIDATE;
        Self { key, problem }
    }

    /// The setting at fault, unless a validator has refused them as a whole.
    pub(crate) fn setting(&self) -> Option<&'static str> {
        Some(self.key).filter(|it| *it != VALIDATE)
    }

    /// Every name is valid but the empty one.
    pub(crate) fn check_name(name: &str) -> Result<(), Self> {
        let (key, problem) = ("name", "must not be empty".into());
        (!name.is_empty())
            .then_some(())
            .ok_or(Self { key, problem })
    }

    /// The name of the setting at fault, or `validate` if the builder's
    /// [own rule](crate::Builder::validate) refused them.
    pub fn key(&self) -> &str {
        self.key
    }
}

impl fmt::Display for InvalidSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.setting() {
            Some(key) => write!(f, "{key} {}", self.problem),
            None => f.write_str(&self.problem),
        }
    }
}

impl Error for InvalidSettings {}
