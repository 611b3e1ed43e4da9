//! Metrics through the `metrics` facade.

#![allow(clippy::mutable_key_type, reason = "a key only caches its own labels")]

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::Duration;

use metrics::{Key, Label, Level, Metadata, Recorder};

use super::catalogue::{Flat, Kind, collect_flat};
use crate::registry::Registry;

const METADATA: &Metadata<'_> = &Metadata::new("livepool", Level::INFO, None);

impl Registry {
    /// Gives every metric to the global recorder of `metrics` 0.25, now and after each `period`,
    /// until the registry is dropped. The recorder may be installed later.
    ///
    /// A histogram goes as the counters `NAME_bucket` and `NAME_count`, and the gauge `NAME_sum`.
    ///
    /// Needs the feature `metrics`.
    ///
    /// # Errors
    /// If the period is under 10 ms, or a thread cannot be started.
    pub fn export_metrics(&self, period: Duration) -> io::Result<()> {
        let mut recorded = Recorded::default();
        super::repeat(self, period, move |monitor| {
            let families = collect_flat(monitor);
            metrics::with_recorder(|recorder| recorded.renew(recorder, families));
        })
    }
}

/// What earlier periods exported, kept because the facade can neither forget a series nor lower a counter.
#[derive(Default)]
struct Recorded {
    /// A gauge whose series has gone is set to zero.
    gauges: HashSet<Key>,
    /// Each total's last value, and what the earlier pools of that name had reached.
    totals: HashMap<Key, (f64, f64)>,
}

impl Recorded {
    fn renew(&mut self, recorder: &dyn Recorder, families: Vec<Flat>) {
        let mut gone = std::mem::take(&mut self.gauges);
        for Flat {
            name,
            kind,
            help,
            series,
        } in families
        {
            // The facade's counters are whole numbers.
            let is_gauge = kind == Kind::Gauge || name.ends_with("_sum");
            match is_gauge {
                true => recorder.describe_gauge(name.clone().into(), None, help.into()),
                false => recorder.describe_counter(name.clone().into(), None, help.into()),
            }
            for (labels, mut value) in series {
                let labels = labels
                    .into_iter()
                    .map(|(key, value)| Label::new(key, value));
                let key = Key::from_parts(name.clone(), Vec::from_iter(labels));
                if kind == Kind::Gauge {
                    gone.remove(&key);
                    self.gauges.insert(key.clone());
                } else {
                    value = self.total(&key, value);
                }
                match is_gauge {
                    true => recorder.register_gauge(&key, METADATA).set(value),
                    false => recorder
                        .register_counter(&key, METADATA)
                        .absolute(value as u64),
                }
            }
        }
        for key in gone {
            recorder.register_gauge(&key, METADATA).set(0.0);
        }
    }

    fn total(&mut self, key: &Key, value: f64) -> f64 {
        let (last, earlier) = self.totals.entry(key.clone()).or_default();
        if value < *last {
            *earlier += *last;
        }
        *last = value;
        *earlier + value
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        metrics::with_recorder(|recorder| self.renew(recorder, Vec::new()));
    }
}
