//! Metrics as Prometheus's text.

use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};

use super::catalogue::{Family, Kind, Series, collect};
use crate::registry::Registry;

impl Registry {
    /// The `Content-Type` to serve [`prometheus_text`](Self::prometheus_text) with.
    ///
    /// Needs the feature `prometheus`.
    pub const PROMETHEUS_CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// Every metric as it is now, in Prometheus's text format, for a route of your own server.
    ///
    /// ```
    /// let registry = livepool::Registry::new();
    /// registry.pool(livepool::Pool::builder("query").max_size(16))?;
    /// assert!(registry.prometheus_text().contains("livepool_max_threads{pool=\"query\"} 16\n"));
    /// # Ok::<(), livepool::RegisterError>(())
    /// ```
    ///
    /// Needs the feature `prometheus`.
    pub fn prometheus_text(&self) -> String {
        let mut text = String::new();
        for family in collect(self.monitor())
            .into_iter()
            .filter(|it| !it.series.is_empty())
        {
            let written = TextEncoder::new().encode_utf8(&[translate(family)], &mut text);
            written.expect("the family has a name and a series");
        }
        text
    }
}

fn translate(family: Family) -> MetricFamily {
    let mut translated = MetricFamily::default();
    translated.set_name(family.name.into());
    translated.set_help(family.help.into());
    translated.set_field_type(match family.kind {
        Kind::Counter => MetricType::COUNTER,
        Kind::Gauge => MetricType::GAUGE,
        Kind::Histogram => MetricType::HISTOGRAM,
    });
    translated.set_metric(
        family
            .series
            .iter()
            .map(|it| metric(family.kind, it))
            .collect(),
    );
    translated
}

fn metric(kind: Kind, series: &Series) -> Metric {
    let labels = series.labels.iter().map(|(name, value)| {
        let mut label = LabelPair::default();
        label.set_name((*name).into());
        label.set_value(value.to_string());
        label
    });
    let mut metric = Metric::from_label(labels.collect());
    match kind {
        Kind::Counter => {
            let mut counter = Counter::default();
            counter.set_value(series.value);
            metric.set_counter(counter);
        }
        Kind::Gauge => {
            let mut gauge = Gauge::default();
            gauge.set_value(series.value);
            metric.set_gauge(gauge);
        }
        Kind::Histogram => metric.set_histogram(histogram(series)),
    }
    metric
}

fn histogram(series: &Series) -> Histogram {
    let mut histogram = Histogram::default();
    // The encoder adds the infinite bucket itself, and only then spells it `+Inf`.
    let (all, finite) = series
        .buckets
        .split_last()
        .expect("it has an infinite bucket");
    let buckets = finite.iter().map(|&(bound, count)| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound);
        bucket.set_cumulative_count(count);
        bucket
    });
    histogram.set_bucket(buckets.collect());
    histogram.set_sample_count(all.1);
    histogram.set_sample_sum(series.value);
    histogram
}
