//! Measures automatic sizing. `docs/sizing.md` has the results.
//!
//! Every load can run in a simulation, which compiles the library's own controller, or for real.

#[allow(dead_code, unused_imports, reason = "the library uses the rest")]
#[path = "../../livepool/src/controller/mod.rs"]
mod controller;
mod crowd;
mod futures;
mod generator;
mod live;
mod load;
mod named;
mod peers;
mod plot;
mod race;
mod record;
mod service;
mod simulation;
#[cfg(test)]
mod tests;
mod threads;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};
use generator::{Score, best_fixed, generate};
use livepool::Growth;
use load::Load;
use peers::Peer;
use rayon::prelude::*;
use record::{Record, Sizing, quantile};

/// The controller is tuned on seeds below this one, and reported on those from it.
const FIRST_REPORTED_SEED: u64 = 100_000;

#[derive(Parser)]
struct Args {
    /// Use real threads and tasks, and not the simulation. The loads are made for two cores
    #[arg(long, global = true)]
    real: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the named loads against their targets
    Named {
        /// The loads to run [default: all]
        names: Vec<String>,
        /// Write a plot of step-in-arrivals to this SVG file
        #[arg(long)]
        plot: Option<PathBuf>,
    },
    /// Run generated loads against the best fixed size for each
    Survey {
        #[arg(long, default_value_t = 1000)]
        loads: usize,
        #[arg(long, default_value_t = FIRST_REPORTED_SEED)]
        first_seed: u64,
    },
    /// Compare the usual formulas for a pool's size with the best size
    Formulas,
    /// Race an automatic limit against tower-acc
    Race,
    /// Measure what 2,000 real pools cost the timer's thread
    Crowd,
}

type Runner = fn(&Load, Sizing, u64) -> Record;

fn run_named(run: Runner, names: &[String], plot: Option<PathBuf>) -> std::io::Result<()> {
    println!("| Load | Result | Timer |\n|---|---|--:|");
    for named in named::all()
        .iter()
        .filter(|it| names.is_empty() || names.contains(&it.name.into()))
    {
        let (load, cpu) = (&named.load, crowd::timer_cpu());
        let record = run(load, Sizing::Pool, 0);
        let cpu = (crowd::timer_cpu() - cpu) / load.seconds / load.pools as f64;
        let verdicts = named.judge(&record, || {
            run(load, Sizing::Fixed(named.best / load.pools), 0)
        });
        let verdicts = verdicts.into_iter().map(|it| {
            if it.is_met {
                it.text
            } else {
                format!("**{}**", it.text)
            }
        });
        println!(
            "| {} | {} | {:.2}% |",
            named.name,
            Vec::from_iter(verdicts).join(", "),
            100.0 * cpu
        );
        if let Some(path) = plot.as_ref().filter(|_| named.name == "step-in-arrivals") {
            std::fs::write(path, plot::plot(load, &record))?;
        }
    }
    Ok(())
}

fn print_scores(title: &str, scores: &[Score]) {
    let row = |name, value: fn(&Score) -> f64, shares: [f64; 3]| {
        let [median, tail, worst] = shares.map(|it| quantile(scores.iter().map(value), it));
        println!("| {name} | {median:.2} | {tail:.2} | {worst:.2} |");
    };
    println!(
        "\n| {title}, {} loads | Median | 5th percentile | Worst |\n|---|--:|--:|--:|",
        scores.len()
    );
    row("Good throughput", |it| it.throughput, [0.5, 0.05, 0.0]);
    row("p99 wait", |it| it.p99_wait, [0.5, 0.95, 1.0]);
    row("Threads", |it| it.threads, [0.5, 0.95, 1.0]);
}

fn survey(is_real: bool, count: usize, first_seed: u64) {
    // Real runs go two at a time, so they are the short loads that leave the CPUs free.
    let is_fit = |load: &Load| !is_real || load.seconds == 60.0 && load.cpu_share == 0.0;
    let loads = (first_seed..)
        .map(|it| (it, generate(it)))
        .filter(|it| is_fit(&it.1));
    let loads = Vec::from_iter(loads.take(count));
    let simulate = |(seed, load): &(u64, Load)| {
        let best = best_fixed(load, *seed);
        (
            best.0,
            Score::of(generator::figures(load, Sizing::Pool, *seed), best),
        )
    };
    let (sizes, scores): (Vec<_>, Vec<_>) = loads.par_iter().map(simulate).unzip();
    print_scores("Simulated", &scores);
    if is_real {
        let confirm = |((seed, load), size): (&(u64, Load), usize)| {
            let run = |sizing| threads::run(load, sizing, *seed).during(0.0..load.seconds);
            let (own, best) = rayon::join(|| run(Sizing::Pool), || run(Sizing::Fixed(size)));
            Score::of(own, (size, best))
        };
        return print_scores(
            "Real",
            &Vec::from_iter(loads.iter().zip(sizes).map(confirm)),
        );
    }
    for thrashes in [false, true] {
        let is_kind =
            |load: &Load| matches!(load.downstream, load::Downstream::Thrashing(_)) == thrashes;
        let scores = loads
            .iter()
            .zip(&scores)
            .filter(|it| is_kind(&it.0.1))
            .map(|it| *it.1);
        print_scores(
            if thrashes {
                "Thrashing"
            } else {
                "Not thrashing"
            },
            &Vec::from_iter(scores),
        );
    }
}

fn run_formulas(run: Runner) {
    println!(
        "| Load | CPUs + 1 | 2 x CPUs | By waiting | Automatic | Best size |\n|---|--:|--:|--:|--:|--:|"
    );
    let names = [
        "computing",
        "mixed",
        "waiting",
        "thrashing",
        "shedding-quickly",
    ];
    for named in named::all().iter().filter(|it| names.contains(&it.name)) {
        let load = &named.load;
        let throughput = |sizing| {
            run(load, sizing, 0)
                .during(named.measured.clone())
                .throughput
        };
        // The third formula is CPUs x (1 + waiting / computing). A task that only waits is taken to compute for 1%.
        let sizes = [
            load.cpus + 1.0,
            2.0 * load.cpus,
            load.cpus / load.cpu_share.max(0.01),
        ];
        let sizings = sizes
            .map(|it| Sizing::Fixed(it as usize))
            .into_iter()
            .chain([Sizing::Pool]);
        let best = throughput(Sizing::Fixed(named.best));
        let shares =
            Vec::from_iter(sizings.map(|it| format!("{:.0}%", 100.0 * throughput(it) / best)));
        println!(
            "| {} | {} | {} |",
            named.name,
            shares.join(" | "),
            named.best
        );
    }
}

fn run_race(run: Runner) {
    println!("| Load | AIMD | Vegas | Gradient2 | p99 |\n|---|--:|--:|--:|--:|");
    let heats = race::loads().into_iter().map(|(name, load)| {
        let heat = race::Heat::run(run, &load, 0);
        let [aimd, vegas, gradient] = heat.leads();
        println!(
            "| {name} | {aimd:.2} | {vegas:.2} | {gradient:.2} | {:.2} |",
            heat.p99_beside_best()
        );
        heat
    });
    let heats = Vec::from_iter(heats);
    let leads = [0, 1, 2].map(|peer| race::lead_over_all(&heats, peer));
    for (peer, lead) in Peer::ALL.iter().zip(leads) {
        println!("Over all the loads, {lead:.2} times the good throughput of {peer:?}");
    }
}

fn run_crowd() {
    println!("| Pools | Growth | Timer | p99 lateness of a delay |\n|---|---|--:|--:|");
    for (name, every) in [("Busy", 500), ("Overloaded", 150)] {
        for growth in [Growth::Eager, Growth::Auto] {
            let (cpu, late) = crowd::run(2000, growth, Duration::from_millis(every));
            println!(
                "| {name} | {growth} | {:.1}% | {:.2} ms |",
                100.0 * cpu,
                1e3 * late
            );
        }
    }
}

fn main() -> std::io::Result<()> {
    let Args { real, command } = Args::parse();
    let runner = |for_real: Runner| if real { for_real } else { simulation::simulate };
    match command {
        Command::Named { names, plot } => run_named(runner(threads::run), &names, plot)?,
        Command::Survey { loads, first_seed } => survey(real, loads, first_seed),
        Command::Formulas => run_formulas(runner(threads::run)),
        Command::Race => run_race(runner(futures::run)),
        Command::Crowd => run_crowd(),
    }
    Ok(())
}
