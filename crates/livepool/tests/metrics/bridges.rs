//! The `metrics` facade and OpenTelemetry. Each has one global, and so one test.

use std::collections::BTreeMap;

use livepool::Registry;
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};

use crate::support::*;
use crate::with_every_outcome;

type Series = BTreeMap<String, f64>;

const REFUSED: &str = "livepool_tasks_total outcome=refused pool=test";

/// With its labels in order, which is all that differs between exporters.
fn spelled(name: &str, labels: impl IntoIterator<Item = String>) -> String {
    let mut labels = Vec::from_iter(labels);
    labels.sort();
    format!("{name} {}", labels.join(" "))
}

#[cfg(feature = "prometheus")]
fn as_prometheus_has_it(registry: &Registry) -> Series {
    series_in(&registry.prometheus_text())
}

#[cfg(feature = "prometheus")]
fn series_in(text: &str) -> Series {
    let respell = |(series, value): (String, f64)| {
        let (name, labels) = series.trim_end_matches('}').split_once('{').unwrap();
        (
            spelled(
                name,
                labels
                    .split(',')
                    .filter(|it| !it.starts_with("otel_"))
                    .map(|it| it.replace('"', "")),
            ),
            value,
        )
    };
    crate::parse(text).into_iter().map(respell).collect()
}

/// Its numbers no longer move.
fn settled_registry() -> Registry {
    let registry = Registry::new();
    #[cfg(feature = "alerts")]
    registry.alerts().set_check_every(HOUR).unwrap();
    let pool = with_every_outcome(&Registry::new());
    registry.register(pool).unwrap();
    registry
}

#[cfg(feature = "metrics")]
#[test]
fn the_facade_gets_what_prometheus_does() {
    let (registry, recorder) = (settled_registry(), DebuggingRecorder::new());
    let snapshots = recorder.snapshotter();
    registry.export_metrics(BRIEF).unwrap_err();
    registry.export_metrics(2 * BRIEF).unwrap();
    recorder.install().unwrap();
    let recorded = || -> Series {
        let series = snapshots
            .snapshot()
            .into_vec()
            .into_iter()
            .map(|(key, _, _, value)| {
                let labels = key
                    .key()
                    .labels()
                    .map(|it| format!("{}={}", it.key(), it.value()));
                let value = match value {
                    DebugValue::Counter(count) => count as f64,
                    DebugValue::Gauge(level) => level.0,
                    DebugValue::Histogram(_) => panic!("no task is replayed"),
                };
                (spelled(key.key().name(), labels), value)
            });
        series.collect()
    };
    becomes(Some(2.0), || recorded().get(REFUSED).copied());
    #[cfg(feature = "prometheus")]
    becomes(as_prometheus_has_it(&registry), recorded);

    let successor = sized(1, 1, 1).build().unwrap();
    successor.shutdown();
    successor.execute(|| ()).unwrap_err();
    registry.register(successor).unwrap();
    becomes(2.0 + 1.0, || recorded()[REFUSED]);
    drop(registry);
    becomes(0.0, || recorded()["livepool_max_threads pool=test"]);
}

#[cfg(feature = "opentelemetry")]
#[test]
fn opentelemetry_gets_what_prometheus_does_as_it_is_at_each_collection() {
    let (registry, exporter) = (settled_registry(), InMemoryMetricExporter::default());
    let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone());
    let provider = provider.build();
    opentelemetry::global::set_meter_provider(provider.clone());
    registry.export_opentelemetry();
    let collected = || {
        exporter.reset();
        provider.force_flush().unwrap();
        let (mut series, batches) = (Series::new(), exporter.get_finished_metrics().unwrap());
        let scopes = batches.iter().flat_map(|it| it.scope_metrics());
        for metric in scopes.flat_map(|it| it.metrics()) {
            let mut add = |labels: Vec<&opentelemetry::KeyValue>, value| {
                let labels = labels.iter().map(|it| format!("{}={}", it.key, it.value));
                series.insert(spelled(metric.name(), labels), value);
            };
            match metric.data() {
                AggregatedMetrics::F64(MetricData::Gauge(gauge)) => {
                    gauge
                        .data_points()
                        .for_each(|it| add(it.attributes().collect(), it.value()));
                }
                AggregatedMetrics::F64(MetricData::Sum(sum)) => {
                    assert_eq!(sum.is_monotonic(), metric.name().ends_with("_total"));
                    sum.data_points()
                        .for_each(|it| add(it.attributes().collect(), it.value()));
                }
                other => panic!("{other:?}"),
            }
        }
        series
    };
    for max in [7, 9] {
        registry
            .get("test")
            .unwrap()
            .update(|it| it.max_size = max)
            .unwrap();
        let series = collected();
        assert_eq!(series[REFUSED], 2.0);
        assert_eq!(series["livepool_max_threads pool=test"], max as f64);
        #[cfg(feature = "prometheus")]
        {
            let mut expected = as_prometheus_has_it(&registry);
            expected.retain(|_, value| value.is_finite());
            assert_eq!(series, expected);
        }
    }
    drop(registry);
    assert_eq!(collected(), Series::new());
    #[cfg(feature = "prometheus")]
    names_stay_the_same_through_the_prometheus_exporter();
}

#[cfg(all(feature = "opentelemetry", feature = "prometheus"))]
fn names_stay_the_same_through_the_prometheus_exporter() {
    let (registry, scraped) = (settled_registry(), prometheus::Registry::new());
    let exporter = opentelemetry_prometheus::exporter().with_registry(scraped.clone());
    let exporter = exporter.without_target_info().build().unwrap();
    let provider = SdkMeterProvider::builder().with_reader(exporter).build();
    opentelemetry::global::set_meter_provider(provider.clone());
    registry.export_opentelemetry_for_prometheus();

    let text = prometheus::TextEncoder::new().encode_to_string(&scraped.gather());
    let mut expected = as_prometheus_has_it(&registry);
    expected.retain(|_, value| value.is_finite());
    assert_eq!(series_in(&text.unwrap()), expected);
}
