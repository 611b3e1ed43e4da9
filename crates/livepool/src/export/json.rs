//! Metrics as JSON lines.

use std::io::{self, Write};
use std::time::Duration;

use livepool_messages::lines::{PoolLine, RegistryLine};
use livepool_messages::to_json;

use super::intervals::Intervals;
use super::messages::{channels, firing, interval, source, stats};
use crate::config::{kind_json, settings_json, timestamp};
use crate::events;
use crate::registry::{Monitor, Registry, Sample};

impl Registry {
    /// Writes a line of JSON for each pool and one for the registry, now and after each `period`,
    /// until the registry is dropped. Rates and percentiles cover the time since the line before.
    ///
    /// ```
    /// let registry = livepool::Registry::new();
    /// registry.export_json_lines(std::time::Duration::from_secs(60), std::io::stdout())?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// The writer is called on a thread of its own, once for each line. One that fails is tried
    /// again after the next period.
    ///
    /// # Errors
    /// If the period is under 10 ms, or the thread cannot be started.
    pub fn export_json_lines(
        &self,
        period: Duration,
        mut writer: impl Write + Send + 'static,
    ) -> io::Result<()> {
        let (mut intervals, mut was_failing) = (Intervals::default(), false);
        super::repeat(self, period, move |monitor| {
            let lines = lines(monitor, &mut intervals);
            let write = |line: &String| writer.write_all(format!("{line}\n").as_bytes());
            let written = lines
                .iter()
                .try_for_each(write)
                .and_then(|()| writer.flush());
            if let (Err(error), false) = (&written, was_failing) {
                events::export_failed(error);
            }
            was_failing = written.is_err();
        })
    }
}

fn lines(monitor: &Monitor, intervals: &mut Intervals) -> Vec<String> {
    let (snapshot, mut lines) = (monitor.snapshot(), Vec::new());
    let starts = intervals.advance(&snapshot.pools);
    for (pool, start) in snapshot.pools.iter().zip(starts) {
        lines.push(to_json(&PoolLine {
            time: timestamp(snapshot.time),
            pool: pool.tracked.name.clone(),
            kind: kind_json(pool.now.settings.kind()),
            state: pool.now.state.to_string(),
            settings: settings_json(&pool.now.settings),
            stats: stats(pool),
            interval: interval(&Sample::between(&start, &pool.now, snapshot.time)),
        }));
    }
    lines.push(to_json(&RegistryLine {
        time: timestamp(snapshot.time),
        source: source(monitor, &snapshot.health),
        firing: firing(monitor),
        channels: channels(monitor),
    }));
    lines
}
