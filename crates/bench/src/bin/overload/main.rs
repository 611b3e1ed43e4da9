//! An axum service under too much load. `docs/benchmark.md` gives the method and the results.

mod clients;
mod plot;
#[path = "../../process.rs"]
#[allow(dead_code, reason = "only its memory is read")]
mod process;
mod server;

use std::error::Error;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::{Parser, ValueEnum};
use server::Way;

/// As multiples of what the service's threads can do.
const LOADS: [f64; 6] = [0.5, 0.9, 1.2, 1.5, 2.0, 3.0];
const CLIENT_PATIENCE: Duration = Duration::from_millis(200);

/// Runs each way to do blocking work at each load, in turn and in a fresh server.
#[derive(Parser)]
struct Args {
    /// How long each load lasts, in seconds
    #[arg(long, default_value_t = 5)]
    seconds: u64,
    /// Where to write the plot, as SVG
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Be the server, until standard input ends
    #[arg(long, hide = true)]
    serve: Option<Way>,
}

struct Outcome {
    /// The answers that came in time, as a share of the capacity.
    goodput: f64,
    /// In milliseconds, of those answers. It is not a number if there was none.
    p99: f64,
    /// The server's peak, in MiB.
    memory: f64,
}

fn name(way: Way) -> String {
    let value = way.to_possible_value().expect("no variant is skipped");
    value.get_name().into()
}

fn measure(
    way: Way,
    (load, capacity): (f64, f64),
    length: Duration,
) -> Result<Outcome, Box<dyn Error>> {
    let mut server = Command::new(std::env::current_exe()?);
    let server = server.args(["--serve", &name(way)]).stdin(Stdio::piped());
    let mut server = server.stdout(Stdio::piped()).spawn()?;
    let (mut output, mut line) = (
        BufReader::new(server.stdout.take().ok_or("no output")?),
        String::new(),
    );
    output.read_line(&mut line)?;

    let mut answers = clients::run(line.trim().parse()?, load * capacity, length)?;
    drop(server.stdin.take());
    line.clear();
    output.read_to_string(&mut line)?;
    server.wait()?;

    answers.sort_unstable();
    let p99 = answers.get(answers.len() * 99 / 100);
    Ok(Outcome {
        goodput: answers.len() as f64 / length.as_secs_f64() / capacity,
        p99: p99.map_or(f64::NAN, |it| it.as_secs_f64() * 1e3),
        memory: line.trim().parse::<f64>()? / f64::from(1 << 20),
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let args = Args::parse();
    if let Some(way) = args.serve {
        return server::serve(way);
    }
    let capacity = server::capacity();
    println!("The capacity is {capacity:.0} requests a second.\n");
    println!(
        "| Load | Way | Answers in time | Their p99, ms | Peak memory, MiB |\n|--:|---|--:|--:|--:|"
    );
    let mut series = Vec::from_iter(Way::value_variants().iter().map(|&it| (it, Vec::new())));
    for load in LOADS {
        for (way, outcomes) in &mut series {
            let outcome = measure(*way, (load, capacity), Duration::from_secs(args.seconds))?;
            let Outcome {
                goodput,
                p99,
                memory,
            } = outcome;
            println!(
                "| {load} | {} | {:.0}% | {p99:.0} | {memory:.0} |",
                name(*way),
                goodput * 100.0
            );
            outcomes.push(outcome);
        }
    }
    if let Some(path) = args.plot {
        std::fs::write(path, plot::svg(&series))?;
    }
    Ok(())
}
