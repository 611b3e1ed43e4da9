//! Metrics as OpenTelemetry's observable instruments.

use std::sync::{Arc, Weak};

use opentelemetry::metrics::AsyncInstrument;
use opentelemetry::{InstrumentationScope, KeyValue, global};

use super::catalogue::{Flat, Kind, collect_flat};
use crate::registry::{Monitor, Registry};
use crate::sync::Mutex;

impl Registry {
    /// Adds every metric to the global meter provider of `opentelemetry` 0.33, which reads them as
    /// it collects, until the registry is dropped. Call it once, **after** `set_meter_provider`.
    ///
    /// The names are Prometheus's. A histogram goes as the sums `NAME_bucket`, `NAME_count` and
    /// `NAME_sum`. The SDK keeps 2,000 series of an instrument unless a view says otherwise, and
    /// each pool has 25 buckets.
    ///
    /// Needs the feature `opentelemetry`.
    pub fn export_opentelemetry(&self) {
        self.add_instruments(|name| name);
    }

    /// Like [`export_opentelemetry`](Self::export_opentelemetry), for a provider whose reader is
    /// `opentelemetry-prometheus`. That exporter adds `_total` to every counter's name, so here the
    /// counters go without it, and Prometheus gets the usual names.
    ///
    /// Needs the feature `opentelemetry`.
    pub fn export_opentelemetry_for_prometheus(&self) {
        self.add_instruments(|name| name.trim_end_matches("_total"));
    }

    fn add_instruments(&self, counter_name: fn(&str) -> &str) {
        let scope =
            InstrumentationScope::builder("livepool").with_version(env!("CARGO_PKG_VERSION"));
        let meter = global::meter_with_scope(scope.build());
        let collection = Arc::new(Collection {
            monitor: Arc::downgrade(self.monitor()),
            latest: Mutex::default(),
        });
        for (
            index,
            Flat {
                name, kind, help, ..
            },
        ) in collect_flat(self.monitor()).into_iter().enumerate()
        {
            let collection = Arc::clone(&collection);
            let observe =
                move |instrument: &dyn AsyncInstrument<f64>| collection.observe(index, instrument);
            match kind {
                Kind::Counter => {
                    let counter = meter.f64_observable_counter(counter_name(&name).to_owned());
                    counter
                        .with_description(help)
                        .with_callback(observe)
                        .build();
                }
                Kind::Gauge => {
                    let gauge = meter.f64_observable_gauge(name);
                    gauge.with_description(help).with_callback(observe).build();
                }
                // A counter would get `_total` added on its way to Prometheus.
                Kind::Histogram => {
                    let sum = meter.f64_observable_up_down_counter(name);
                    sum.with_description(help).with_callback(observe).build();
                }
            }
        }
    }
}

/// Lets the instruments share one snapshot. The SDK calls them in order, so an index that does not
/// rise marks the start of another collection.
struct Collection {
    monitor: Weak<Monitor>,
    /// The snapshot is kept with the index of the instrument that read it last.
    latest: Mutex<Option<(usize, Arc<[Flat]>)>>,
}

impl Collection {
    fn observe(&self, index: usize, instrument: &dyn AsyncInstrument<f64>) {
        let Some(monitor) = self.monitor.upgrade().filter(|it| !it.is_closed()) else {
            return;
        };
        let kept = self.latest.lock().take().filter(|(last, _)| *last < index);
        let families = kept.map_or_else(|| collect_flat(&monitor).into(), |(_, it)| it);
        *self.latest.lock() = Some((index, Arc::clone(&families)));
        // Not every backend takes an infinite value.
        let series = families[index].series.iter();
        for (labels, value) in series.filter(|(_, value)| value.is_finite()) {
            let labels = labels
                .iter()
                .map(|(key, value)| KeyValue::new(*key, value.clone()));
            instrument.observe(*value, &Vec::from_iter(labels));
        }
    }
}
