//! One field of [`Settings`] with its value, for code that treats all fields alike.

use std::time::Duration;

use super::{Capacity, Growth, Rejection, Settings};

macro_rules! settings {
    ($($variant:ident($kind:ty) = $field:ident, shown by $show:expr;)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub(crate) enum Setting {
            $($variant($kind),)*
        }

        impl Setting {
            pub(crate) const KEYS: &[&str] = &[$(stringify!($field),)*];

            pub(crate) fn key(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($field),)*
                }
            }

            /// The value as a document spells it.
            pub(crate) fn text(&self) -> String {
                match self {
                    $(Self::$variant(value) => $show(value),)*
                }
            }
        }

        impl Settings {
            pub(crate) fn fields(&self) -> [Setting; Setting::KEYS.len()] {
                let Self { $($field,)* } = self.clone();
                [$(Setting::$variant($field),)*]
            }

            pub(crate) fn set(&mut self, setting: Setting) {
                match setting {
                    $(Setting::$variant(value) => self.$field = value,)*
                }
            }
        }
    };
}

settings! {
    CoreSize(usize) = core_size, shown by ToString::to_string;
    MaxSize(usize) = max_size, shown by ToString::to_string;
    KeepAlive(Duration) = keep_alive, shown by duration_text;
    AllowCoreTimeout(bool) = allow_core_timeout, shown by ToString::to_string;
    QueueCapacity(Capacity) = queue_capacity, shown by ToString::to_string;
    Rejection(Rejection) = rejection, shown by ToString::to_string;
    Growth(Growth) = growth, shown by ToString::to_string;
    QueueTimeout(Option<Duration>) = queue_timeout, shown by timeout_text;
    RunTimeout(Option<Duration>) = run_timeout, shown by timeout_text;
    StopOnRunTimeout(bool) = stop_on_run_timeout, shown by ToString::to_string;
    TargetRunTime(Option<Duration>) = target_run_time, shown by timeout_text;
    MaxWaiting(Capacity) = max_waiting, shown by ToString::to_string;
}

impl Settings {
    /// The fields that differ, as this value has them and as `other` does.
    pub(crate) fn differences(
        &self,
        other: &Self,
    ) -> impl Iterator<Item = (Setting, Setting)> + use<> {
        let pairs = self.fields().into_iter().zip(other.fields());
        pairs.filter(|(ours, theirs)| ours != theirs)
    }
}

/// A whole number of the largest unit, up to seconds, that holds the duration exactly.
fn duration_text(duration: &Duration) -> String {
    let nanos = duration.as_nanos();
    let (size, unit) = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")]
        .into_iter()
        .find(|&(size, _)| nanos.is_multiple_of(size))
        .unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}

fn timeout_text(timeout: &Option<Duration>) -> String {
    timeout.as_ref().map_or("none".into(), duration_text)
}
