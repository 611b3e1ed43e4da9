//! Runs livepool beside its peers. `docs/benchmark.md` gives the method and the results.

mod features;
mod futures;
mod pools;
mod process;
mod proof;
mod report;
mod workloads;

use std::error::Error;
use std::process::Command;

use clap::{Parser, ValueEnum};
use pools::Contender;
use report::Results;
use workloads::Workload;

/// Runs livepool beside its peers, interleaved, each run in a fresh process.
#[derive(Parser)]
struct Args {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    /// The pools to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    pools: Vec<Contender>,
    /// How many runs each median is taken from
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// How many threads of this process spin beside the runs
    #[arg(long, default_value_t = 0)]
    busy: u8,
    /// Run the first workload on the first pool in this process, and print the bare figures
    #[arg(long)]
    here: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let args = Args::parse();
    let workloads = or_all(args.workloads);
    let mut pools = or_all(args.pools);
    if args.here {
        for figure in pools[0].measure(workloads[0]) {
            println!("{figure}");
        }
        return Ok(());
    }
    if pools.contains(&Contender::Jdk) && Command::new("java").arg("-version").output().is_err() {
        eprintln!("Leaving out the JDK: there is no `java` on the PATH.");
        pools.retain(|&pool| pool != Contender::Jdk);
    }
    for _ in 0..args.busy {
        std::thread::spawn(|| (0..u64::MAX).for_each(|it| _ = std::hint::black_box(it)));
    }
    for workload in workloads {
        let mut results = Results::new(workload);
        let mut entrants: Vec<_> = pools.iter().filter(|pool| pool.runs(workload)).collect();
        for _ in 0..args.rounds {
            for &&pool in &entrants {
                results.add(pool, run_in_child(workload, pool)?);
            }
            // So that no pool always follows the same one.
            entrants.reverse();
        }
        println!("{results}");
    }
    Ok(())
}

fn or_all<T: ValueEnum>(chosen: Vec<T>) -> Vec<T> {
    if chosen.is_empty() {
        T::value_variants().to_vec()
    } else {
        chosen
    }
}

fn name(value: &impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no variant is skipped");
    value.get_name().to_owned()
}

fn run_in_child(workload: Workload, pool: Contender) -> Result<Vec<f64>, Box<dyn Error>> {
    let mut command;
    if pool == Contender::Jdk {
        command = Command::new("java");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/Jdk.java"));
    } else {
        command = Command::new(std::env::current_exe()?);
        command.args(["--here", "--pools", &name(&pool)]);
    }
    let output = command.arg(name(&workload)).output()?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{} on {} failed: {cause}", name(&workload), name(&pool)).into());
    }
    let figures = String::from_utf8(output.stdout)?;
    Ok(figures.lines().map(str::parse).collect::<Result<_, _>>()?)
}
