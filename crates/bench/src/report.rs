//! Medians, ratios and targets, as a Markdown table.

use std::collections::BTreeMap;
use std::fmt;

use crate::name;
use crate::pools::Contender;
use crate::workloads::Workload;

enum Target {
    /// Times as fast as the best Rust peer.
    Ratio(f64),
    AtMost(f64),
}

/// Within the noise between runs.
const LEVEL: Target = Target::Ratio(0.95);
/// How many times as long as the plain pool the one that production runs may take.
const PRICE_OF_WATCHING: f64 = 1.3;
const ABOVE_FLOOR: f64 = 1.5;

fn target(workload: Workload) -> Target {
    let is_one_core = std::thread::available_parallelism().is_ok_and(|it| it.get() == 1);
    match workload {
        Workload::Flood | Workload::FanIn | Workload::Wide if is_one_core => Target::Ratio(2.5),
        Workload::RoundTrip if is_one_core => Target::Ratio(1.0),
        Workload::WithTimeouts => Target::Ratio(10.0),
        Workload::Named | Workload::WithState | Workload::WithDeadline => Target::Ratio(8.0),
        Workload::Flood => Target::Ratio(7.0),
        Workload::FanIn | Workload::Wide => Target::Ratio(6.0),
        Workload::Keyed | Workload::Prioritised | Workload::RoundTrip => Target::Ratio(4.0),
        Workload::Crowd | Workload::Grouped => Target::Ratio(3.0),
        Workload::Work | Workload::Wake | Workload::Blocking | Workload::Spawn => LEVEL,
        Workload::Async => Target::Ratio(2.0),
        Workload::Delayed | Workload::ManyGroups => Target::Ratio(1.0),
        Workload::Backlog => Target::Ratio(1.0 / 1.15),
        Workload::Idle => Target::AtMost(0.0),
        Workload::Unused => Target::AtMost(32.0 * 1024.0),
    }
}

pub struct Results {
    workload: Workload,
    runs: BTreeMap<Contender, Vec<Vec<f64>>>,
}

impl Results {
    pub fn new(workload: Workload) -> Self {
        let runs = BTreeMap::new();
        Self { workload, runs }
    }

    pub fn add(&mut self, pool: Contender, figures: Vec<f64>) {
        self.runs.entry(pool).or_default().push(figures);
    }

    fn sorted(&self, pool: Contender, column: usize) -> Vec<f64> {
        let mut values: Vec<_> = self.runs[&pool].iter().map(|run| run[column]).collect();
        values.sort_by(f64::total_cmp);
        values
    }

    fn median(&self, pool: Contender, column: usize) -> f64 {
        let values = self.sorted(pool, column);
        values[values.len() / 2]
    }

    /// How many times better than the best Rust peer.
    fn ratio(&self, pool: Contender) -> Option<f64> {
        let peers = self.runs.keys().filter(|pool| pool.is_rust_peer());
        let best = peers.map(|&peer| self.median(peer, 0)).reduce(f64::min)?;
        Some(best / self.median(pool, 0)).filter(|ratio| ratio.is_finite())
    }

    fn verdict(&self) -> Option<String> {
        let pool = Contender::Livepool;
        self.runs.get(&pool)?;
        let (goal, met) = match target(self.workload) {
            Target::Ratio(least) => (format!("{least:.2}x"), self.ratio(pool)? >= least),
            Target::AtMost(most) => (format!("at most {most}"), self.median(pool, 0) <= most),
        };
        let word = |is_met| if is_met { "met" } else { "MISSED" };
        let mut verdict = format!("Target {goal}: {}", word(met));
        if self.runs.contains_key(&Contender::LivepoolWatched) && self.median(pool, 0) > 0.0 {
            let price = self.median(Contender::LivepoolWatched, 0) / self.median(pool, 0);
            let word = word(price <= PRICE_OF_WATCHING);
            verdict += &format!(
                "\nWatched takes {price:.2}x as long; target {PRICE_OF_WATCHING}x: {word}"
            );
        }
        if self.runs.contains_key(&Contender::Floor) {
            let times = self.median(pool, 0) / self.median(Contender::Floor, 0);
            let word = word(times <= ABOVE_FLOOR);
            verdict += &format!("\nIt takes {times:.2}x the floor; target {ABOVE_FLOOR}x: {word}");
        }
        Some(verdict)
    }
}

fn rounded(value: f64) -> String {
    format!("{value:.*}", if value < 10.0 { 2 } else { 0 })
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.workload.columns();
        let title = name(&self.workload);
        writeln!(
            f,
            "| {title:16} | {} | range | to best peer |",
            columns.join(" | ")
        )?;
        writeln!(f, "|---|{}", "--:|".repeat(columns.len() + 2))?;
        for &pool in self.runs.keys() {
            write!(f, "| {:16} |", name(&pool))?;
            for (index, column) in columns.iter().enumerate() {
                write!(
                    f,
                    " {:>1$} |",
                    rounded(self.median(pool, index)),
                    column.len()
                )?;
            }
            let all = self.sorted(pool, 0);
            let ratio = self
                .ratio(pool)
                .map(|ratio| format!("{ratio:.2}x"))
                .unwrap_or_default();
            writeln!(
                f,
                " {} to {} | {ratio} |",
                rounded(all[0]),
                rounded(all[all.len() - 1])
            )?;
        }
        self.verdict()
            .map_or(Ok(()), |verdict| writeln!(f, "\n{verdict}"))
    }
}
