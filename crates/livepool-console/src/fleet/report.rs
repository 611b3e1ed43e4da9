//! A report, as an instance sends it. Instances of any release may report, so a field that is
//! missing has its default, and one that is unknown is ignored.

use std::collections::BTreeMap;

use livepool::Histogram;
use livepool::for_console::histogram;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub const MOST_POOLS: usize = 1000;
const MOST_TASKS: usize = 16;

/// It counts the items before it reads any, since `{}` stands for hundreds of bytes.
fn at_most<'a, D, T, const MOST: usize>(list: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'a>,
    T: Deserialize<'a>,
{
    let text = <&RawValue>::deserialize(list)?.get();
    let items: Vec<IgnoredAny> = serde_json::from_str(text).map_err(D::Error::custom)?;
    if items.len() > MOST {
        return Err(D::Error::custom(format!(
            "a list is over the limit of {MOST}"
        )));
    }
    serde_json::from_str(text).map_err(D::Error::custom)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Report {
    pub leaving: bool,
    pub livepool: String,
    /// Its document comes from the console.
    pub follows: bool,
    pub source: Option<String>,
    /// Of the text that it has applied, and of one that it refused since.
    pub digest: Option<String>,
    pub refused: Option<String>,
    /// It had that text at its last report too.
    pub settled: bool,
    pub error: Option<String>,
    #[serde(deserialize_with = "at_most::<_, _, MOST_POOLS>")]
    pub pools: Vec<PoolReport>,
    pub more_pools: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PoolReport {
    pub name: String,
    /// As text, since most instances have the same.
    pub settings: Box<RawValue>,
    pub stats: Stats,
    pub health: Health,
    #[serde(deserialize_with = "at_most::<_, _, MOST_TASKS>")]
    pub running: Vec<Task>,
    pub interval: Interval,
}

impl PoolReport {
    pub fn settings(&self) -> Value {
        let settings = serde_json::from_str(self.settings.get());
        Value::Object(settings.unwrap_or_default())
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    pub level: Level,
    pub reason: Option<String>,
}

/// The most worth a look comes last.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Stopped,
    #[default]
    Idle,
    Ok,
    Warning,
    #[serde(other)]
    Trouble,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    name: Option<String>,
    location: String,
    pub running_for_seconds: f64,
}

macro_rules! stats {
    ($($field:ident)*) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Stats {
            $(pub $field: u64,)*
        }

        impl Stats {
            pub fn add(&mut self, more: &Self) {
                $(self.$field = self.$field.saturating_add(more.$field);)*
            }
        }
    };
}

stats!(threads active thread_limit queued waiting submitted completed panicked rejected cancelled expired run_timeouts);

/// What a pool did since the report before.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Interval {
    pub seconds: f64,
    pub busy_threads: f64,
    pub reachable_threads: f64,
    pub submitted: f64,
    pub completed: f64,
    pub rejected: f64,
    pub expired: f64,
    pub run_timeouts: f64,
    pub wait: Times,
    pub run: Times,
}

/// A histogram, as the buckets that are not empty.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Times {
    sum: f64,
    buckets: Vec<(u8, u64)>,
}

/// JSON has no infinity, and evidence is stored as JSON.
fn add(total: &mut f64, more: f64) {
    *total = (*total + more.max(0.0)).min(1e30);
}

impl Interval {
    pub fn add(&mut self, more: &Self) {
        add(&mut self.busy_threads, more.busy_threads);
        add(&mut self.reachable_threads, more.reachable_threads);
        add(&mut self.submitted, more.submitted);
        add(&mut self.completed, more.completed);
        add(&mut self.rejected, more.rejected);
        add(&mut self.expired, more.expired);
        add(&mut self.run_timeouts, more.run_timeouts);
        self.wait.add(&more.wait);
        self.run.add(&more.run);
    }

    /// Of the tasks submitted.
    pub fn share(&self, tasks: f64) -> f64 {
        (tasks / self.submitted.max(1.0)).clamp(0.0, 1.0)
    }

    /// A first report covers next to no time.
    pub fn rate(&self, tasks: f64) -> f64 {
        tasks / self.seconds.max(0.05)
    }
}

impl Times {
    fn add(&mut self, more: &Self) {
        add(&mut self.sum, more.sum);
        let mut buckets = BTreeMap::<u8, u64>::from_iter(self.buckets.drain(..));
        for &(bucket, count) in &more.buckets {
            let total = buckets.entry(bucket).or_default();
            *total = total.saturating_add(count);
        }
        self.buckets.extend(buckets);
    }

    fn histogram(&self) -> Histogram {
        histogram(self.buckets.iter().copied())
    }

    /// In seconds.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        Some(self.histogram().quantile(fraction)?.as_secs_f64())
    }

    /// Null if it is empty.
    pub fn view(&self) -> Value {
        let histogram = self.histogram();
        let [p50, p95, p99] =
            [0.5, 0.95, 0.99].map(|it| histogram.quantile(it).map(|it| it.as_secs_f64()));
        let mean = (self.sum / histogram.count() as f64 * 1e9).round() / 1e9;
        json!(p50.map(|p50| json!({"mean": mean, "p50": p50, "p95": p95, "p99": p99})))
    }
}
