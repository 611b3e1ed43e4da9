//! The console's own metrics. No label holds a name that a user chose, so anyone may read them.

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub connections: IntGauge,
    pub instances: IntGaugeVec,
    pub applications_behind: IntGauge,
    pub storage_failing: IntGauge,
    pub rounds: Histogram,
    pub job_failures: IntCounterVec,
    pub alerts: IntCounterVec,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        let named = |name: &str, help: &str| Opts::new(format!("livepool_console_{name}"), help);
        let timed = |name, help| HistogramOpts::from(named(name, help));
        Self {
            requests: add(
                &registry,
                IntCounterVec::new(
                    named("requests_total", "Requests that were answered."),
                    &["method", "route", "status"],
                ),
            ),
            request_seconds: add(
                &registry,
                HistogramVec::new(
                    timed(
                        "request_seconds",
                        "How long requests took. A poll of the feed includes its wait.",
                    ),
                    &["method", "route"],
                ),
            ),
            alerts: add(
                &registry,
                IntCounterVec::new(
                    named(
                        "alerts_total",
                        "Merged alerts that this replica sent, or gave up on.",
                    ),
                    &["outcome"],
                ),
            ),
            connections: add(
                &registry,
                IntGauge::with_opts(named("connections", "Connections that are open.")),
            ),
            instances: add(
                &registry,
                IntGaugeVec::new(
                    named(
                        "instances",
                        "Instances of all applications, live or silent. Every replica counts them all.",
                    ),
                    &["state"],
                ),
            ),
            applications_behind: add(
                &registry,
                IntGauge::with_opts(named(
                    "applications_behind",
                    "Applications whose instances run changes that the database has lost.",
                )),
            ),
            storage_failing: add(
                &registry,
                IntGauge::with_opts(named(
                    "storage_failing",
                    "1 while reports cannot be stored.",
                )),
            ),
            rounds: add(
                &registry,
                Histogram::with_opts(timed(
                    "round_seconds",
                    "How long the rounds that this replica did took.",
                )),
            ),
            job_failures: add(
                &registry,
                IntCounterVec::new(
                    named("job_failures_total", "Failures of background work."),
                    &["job_name"],
                ),
            ),
            registry,
        }
    }
}

fn add<T: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<T>) -> T {
    let metric = metric.expect("its name is valid");
    registry
        .register(Box::new(metric.clone()))
        .expect("its name is new");
    metric
}

impl Metrics {
    pub fn text(&self) -> String {
        let families = self.registry.gather();
        TextEncoder::new()
            .encode_to_string(&families)
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_recorded_surface_has_every_metric_and_its_labels() {
        let metrics = Metrics::default();
        // A metric with labels is listed only once it has a series.
        metrics.requests.with_label_values(&[""; 3]);
        metrics.request_seconds.with_label_values(&[""; 2]);
        metrics.instances.with_label_values(&[""]);
        metrics.job_failures.with_label_values(&[""]);
        metrics.alerts.with_label_values(&[""]);
        let line = |family: &prometheus::proto::MetricFamily| {
            let labels = family.get_metric()[0].get_label();
            let labels = Vec::from_iter(labels.iter().map(|it| it.name()));
            format!(
                "{} {:?} {labels:?}\n",
                family.name(),
                family.get_field_type()
            )
        };
        let listing = String::from_iter(metrics.registry.gather().iter().map(line));
        expect_test::expect_file!["../../../surface/console-metrics.txt"].assert_eq(&listing);
    }
}
