//! The fleet console under simulated instances, while somebody changes their document and watches the pages.

mod caller;
mod console;
mod instance;

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use caller::{Caller, FAILURES};
use clap::Parser;
use console::{Console, ROOT};
use instance::{Fleet, PERIOD, POOLS, REPORT_BYTES, REPORTS};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

const APP: &str = "/api/v1/apps/bench";
const PAGES: [&str; 8] = [
    "status",
    "pools",
    "pools/pool-0",
    "pools/pool-0/samples",
    "pools/pool-0/workers",
    "instances",
    "instances/i0",
    "pools/pool-0/samples?instance=i0",
];
const BETWEEN_CHANGES: Duration = Duration::from_secs(15);

/// Measures `livepool-console`, which must have been built beside this program.
#[derive(Parser)]
struct Args {
    /// All belong to one application, which is the hardest case
    #[arg(long, default_value_t = 9000)]
    instances: usize,
    /// How many changes to time, 15 seconds apart
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    changes: u16,
    /// An empty database [default: a temporary SQLite file]
    #[arg(long)]
    database: Option<String>,
    /// The instances are dealt out among them
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    replicas: u16,
    /// Poll and compress as this release's instances do, and not as the first release's
    #[arg(long)]
    current: bool,
}

fn document(version: u16) -> Vec<u8> {
    let pool = |n| {
        format!(
            "[pools.pool-{n}]\ncore_size = 4\nmax_size = {}\n",
            16 + version
        )
    };
    String::from_iter((0..POOLS).map(pool)).into()
}

fn json(reply: Option<Vec<u8>>) -> Value {
    serde_json::from_slice(&reply.unwrap_or_default()).unwrap_or_default()
}

fn summary(mut times: Vec<Duration>) -> String {
    times.sort();
    let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
    format!(
        "median {} ms, worst {} ms",
        median.as_millis(),
        worst.as_millis()
    )
}

/// Asks for each page in turn, also while a change goes out. Returns their times, and the fewest
/// instances that the page of pools counted.
#[tokio::main(flavor = "current_thread")]
async fn watch_pages(address: SocketAddr, until: Instant) -> (Vec<Vec<Duration>>, u64) {
    let mut caller = Caller::new(address, ROOT);
    let (mut times, mut fewest) = (vec![Vec::new(); PAGES.len()], u64::MAX);
    while Instant::now() < until {
        for (page, times) in PAGES.iter().zip(&mut times) {
            let asked = Instant::now();
            let reply = caller.call(&format!("GET {APP}/{page}"), b"").await;
            times.push(asked.elapsed());
            if *page == "pools" {
                let counted = json(reply)["pools"][0]["fleet"]["instances"].as_u64();
                fewest = fewest.min(counted.unwrap_or(0));
            }
            sleep(Duration::from_millis(200)).await;
        }
    }
    (times, fewest)
}

async fn rounds_done(address: SocketAddr) -> u32 {
    let text = Caller::new(address, "").call("GET /metrics", b"").await;
    let text = String::from_utf8(text.unwrap()).unwrap();
    let count = text
        .lines()
        .find_map(|it| it.strip_prefix("livepool_console_round_seconds_count "));
    count.unwrap().parse().unwrap()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (args, folder) = (Args::parse(), tempfile::tempdir().unwrap());
    let mut files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    files.current = files.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, files).unwrap();
    let database =
        (args.database).unwrap_or(format!("sqlite://{}/console.db", folder.path().display()));
    let replicas = Vec::from_iter((0..args.replicas).map(|_| Console::start(&database)));
    let (address, put) = (replicas[0].1, format!("PUT {APP}/config"));
    let mut root = Caller::new(address, ROOT);
    assert_eq!(
        json(root.call(&put, &document(0)).await)["version"],
        1,
        "the database must be empty"
    );
    let token = json(
        root.call(&format!("POST {APP}/tokens"), br#"{"name": "fleet"}"#)
            .await,
    );

    let (arrival, mut arrivals) = mpsc::unbounded_channel();
    let fleet = Fleet::new(args.current, token["token"].as_str().unwrap(), arrival);
    for number in 0..args.instances {
        fleet.start_instance(number, replicas[number % replicas.len()].1);
        if number % (args.instances / 500 + 1) == 0 {
            sleep(PERIOD / 500).await;
        }
    }
    let mut last_arrival_of = async |version: u16| {
        let mut last = None;
        for _ in 0..args.instances {
            let next = timeout(60 * PERIOD, arrivals.recv()).await;
            let (arrived, time) = next.expect("every instance gets each version").unwrap();
            assert_eq!(arrived, i64::from(version));
            last = Some(time);
        }
        last.unwrap()
    };
    last_arrival_of(1).await;
    sleep(2 * PERIOD).await;

    let (began, reports) = (Instant::now(), REPORTS.load(Relaxed));
    let cpu = Vec::from_iter(replicas.iter().map(|(it, _)| it.cpu_seconds()));
    let until = began + BETWEEN_CHANGES * args.changes.into();
    let (pages, mut changes) = (
        std::thread::spawn(move || watch_pages(address, until)),
        Vec::new(),
    );
    for change in 1..=args.changes {
        let sent = Instant::now();
        root.call(&put, &document(change))
            .await
            .expect("the change is taken");
        changes.push(last_arrival_of(change + 1).await - sent);
        sleep(BETWEEN_CHANGES.saturating_sub(sent.elapsed())).await;
    }
    let (pages, fewest) = tokio::task::spawn_blocking(|| pages.join().unwrap())
        .await
        .unwrap();

    let (seconds, all_reports) = (began.elapsed().as_secs_f64(), REPORTS.load(Relaxed));
    let (rate, bytes) = (
        (all_reports - reports) as f64 / seconds,
        REPORT_BYTES.load(Relaxed) / all_reports,
    );
    println!(
        "Reports: {rate:.0} a second, of {bytes} bytes; {} requests failed",
        FAILURES.load(Relaxed)
    );
    println!(
        "Fewest instances on the page: {fewest} of {}",
        args.instances
    );
    println!("A change, to the last instance: {}", summary(changes));
    for (page, times) in PAGES.iter().zip(pages) {
        println!("The page {page}: {}", summary(times));
    }
    for ((replica, address), before) in replicas.iter().zip(cpu) {
        let (memory, cpu) = (
            replica.peak_megabytes(),
            (replica.cpu_seconds() - before) / seconds * 100.0,
        );
        let rounds = rounds_done(*address).await;
        println!("A replica: {memory:.0} MB at its peak, {cpu:.0}% of a core, {rounds} rounds");
    }
}
