//! One fleet console, with simulated instances that poll and report as real ones do.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use clap::Parser;
use livepool_messages::pool::{Health, Level};
use livepool_messages::report::{IntervalCounts, PoolReport, Report, Times};
use livepool_messages::to_json;
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;

const POOLS: usize = 10;
const PERIOD: Duration = Duration::from_secs(5);
const ROOT: &str = "benchmark";

static REPORTS: AtomicUsize = AtomicUsize::new(0);
static FAILURES: AtomicUsize = AtomicUsize::new(0);

/// Measures `livepool-console`, which must have been built beside this program.
#[derive(Parser)]
struct Args {
    /// All belong to one application, which is the hardest case
    #[arg(long, default_value_t = 1000)]
    instances: usize,
    /// How many changes to time, ten seconds apart
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    changes: u16,
    /// An empty database [default: a temporary SQLite file]
    #[arg(long)]
    database: Option<String>,
}

struct Console(Child);

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Console {
    /// Also returns the URL of the application.
    fn start(database: &str) -> (Self, String) {
        let binary = env::current_exe()
            .unwrap()
            .with_file_name("livepool-console");
        let mut command = Command::new(binary);
        command.args(["serve", "--listen", "127.0.0.1:0", "--database", database]);
        command
            .env("LIVEPOOL_CONSOLE_TOKEN", ROOT)
            .stdout(Stdio::piped());
        let mut child = command
            .spawn()
            .expect("run `cargo build --release -p livepool-console` first");
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let first = lines.next().expect("the console starts").unwrap();
        let page = first.split_whitespace().last().unwrap();
        (Self(child), format!("{page}api/v1/apps/bench"))
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.0.id())).expect("this needs Linux")
    }

    fn peak_megabytes(&self) -> f64 {
        let status = self.proc_file("status");
        let kibibytes = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next();
        kibibytes.unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    fn cpu_seconds(&self) -> f64 {
        let stat = self.proc_file("stat");
        let user_and_system = stat
            .rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .skip(11)
            .take(2);
        user_and_system
            .map(|it| it.parse::<f64>().unwrap())
            .sum::<f64>()
            / 100.0
    }
}

/// With one connection of its own.
struct Caller {
    agent: Agent,
    app: String,
    token: String,
}

impl Caller {
    fn new(app: &str, token: &str) -> Self {
        let config = Agent::config_builder().proxy(None);
        let config = config
            .input_buffer_size(16 << 10)
            .output_buffer_size(32 << 10)
            .max_response_header_size(8 << 10);
        let (agent, app, token) = (config.build().into(), app.into(), token.into());
        Self { agent, app, token }
    }

    /// Null if the reply is empty or a failure.
    fn call(&self, method: &str, path: &str, body: &str) -> Value {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/{path}", self.app));
        let request = request.header("Authorization", format!("Bearer {}", self.token));
        let reply = self.agent.run(request.body(body).unwrap());
        match reply.and_then(|mut it| it.body_mut().read_to_vec()) {
            Ok(body) => serde_json::from_slice(&body).unwrap_or_default(),
            Err(_) => {
                FAILURES.fetch_add(1, Relaxed);
                thread::sleep(Duration::from_millis(100));
                Value::Null
            }
        }
    }
}

fn document(version: u16) -> String {
    let pool = |n| {
        format!(
            "[pools.pool-{n}]\ncore_size = 4\nmax_size = {}\n",
            16 + version
        )
    };
    (0..POOLS).map(pool).collect()
}

/// Of busy pools: each has three running tasks, and times that span a factor of a thousand.
fn report(digest: &str) -> String {
    let released = include_str!("../../../../surface/first-release/report.json");
    let mut report: Report = serde_json::from_str(released).expect("a test replays it");
    let mut pool = report.pools.remove(0);
    pool.health = Health {
        level: Level::Ok,
        reason: None,
    };
    pool.running = vec![pool.running[0].clone(); 3];
    let times = Times {
        sum: 1.234567,
        buckets: (50..90).map(|it| (it, 125)).collect(),
    };
    pool.interval = IntervalCounts {
        seconds: 5.0,
        busy_threads: 3.5,
        reachable_threads: 16,
        submitted: 5000,
        completed: 5000,
        wait: times.clone(),
        run: times,
        ..IntervalCounts::default()
    };
    let named = |n| PoolReport {
        name: format!("pool-{n}"),
        ..pool.clone()
    };
    (report.pools, report.digest) = ((0..POOLS).map(named).collect(), Some(digest.into()));
    to_json(&report)
}

/// Tells `arrivals` of each version that it gets.
fn start_instance(number: usize, app: &str, token: &str, arrivals: Sender<(u64, Instant)>) {
    static TEMPLATE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| report("DIGEST"));
    let (poller, reporter) = (Caller::new(app, token), Caller::new(app, token));
    let (applied, digests) = mpsc::channel::<String>();
    let poll = move || {
        let mut seen = String::new();
        loop {
            let feed = poller.call(
                "GET",
                &format!("feed?instance=i{number}&seen={seen}&wait=30s"),
                "",
            );
            if let (Some(tag), Some(version)) = (feed["tag"].as_str(), feed["version"].as_u64()) {
                // With no override, the tag is the document's digest.
                seen = tag.into();
                let _ = (
                    arrivals.send((version, Instant::now())),
                    applied.send(tag.into()),
                );
            }
        }
    };
    let send_reports = move || {
        let mut digest = digests.recv().unwrap();
        thread::sleep(PERIOD.mul_f64(fastrand::f64()));
        loop {
            let body = TEMPLATE.replacen("DIGEST", &digest, 1);
            let reply = reporter.call("POST", &format!("reports?instance=i{number}"), &body);
            REPORTS.fetch_add(reply.is_object().into(), Relaxed);
            // A new document is reported at once.
            digest = digests
                .recv_timeout(PERIOD.mul_f64(1.0 - fastrand::f64() / 10.0))
                .unwrap_or(digest);
        }
    };
    let small = || thread::Builder::new().stack_size(256 << 10);
    small().spawn(poll).expect("two threads for each instance");
    small()
        .spawn(send_reports)
        .expect("two threads for each instance");
}

fn summary(mut times: Vec<Duration>) -> String {
    times.sort();
    format!(
        "median {:.0?}, worst {:.0?}",
        times[times.len() / 2],
        times[times.len() - 1]
    )
}

fn main() {
    let (args, folder) = (Args::parse(), tempfile::tempdir().unwrap());
    let mut files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    files.current = files.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, files).unwrap();
    let sqlite = format!("sqlite://{}/console.db", folder.path().display());
    let (console, app) = Console::start(&args.database.unwrap_or(sqlite));
    let root = Caller::new(&app, ROOT);
    assert_eq!(
        root.call("PUT", "config", &document(0))["version"],
        1,
        "the database must be empty"
    );
    let token = root.call("POST", "tokens", r#"{"name": "fleet"}"#)["token"].take();

    let (arrival, arrivals) = mpsc::channel();
    (0..args.instances)
        .for_each(|it| start_instance(it, &app, token.as_str().unwrap(), arrival.clone()));
    let last_arrival_of = |version: u16| {
        let next = |_| {
            arrivals
                .recv_timeout(60 * PERIOD)
                .expect("every instance gets each version")
        };
        let all = (0..args.instances)
            .map(next)
            .inspect(|it| assert_eq!(it.0, u64::from(version)));
        all.map(|(_, time)| time).max().unwrap()
    };
    last_arrival_of(1);
    thread::sleep(2 * PERIOD);

    let (began, cpu, reports) = (Instant::now(), console.cpu_seconds(), REPORTS.load(Relaxed));
    let (mut changes, mut pages, mut fewest) = (Vec::new(), Vec::new(), u64::MAX);
    for change in 1..=args.changes {
        let sent = Instant::now();
        root.call("PUT", "config", &document(change));
        changes.push(last_arrival_of(change + 1) - sent);
        // Meanwhile somebody watches the application's page.
        for _ in 0..10 {
            let asked = Instant::now();
            let pools = root.call("GET", "pools", "");
            pages.push(asked.elapsed());
            fewest = fewest.min(
                pools["pools"][0]["fleet"]["instances"]
                    .as_u64()
                    .unwrap_or(0),
            );
            thread::sleep(Duration::from_secs(1));
        }
    }
    let (seconds, bytes) = (began.elapsed().as_secs_f64(), report("").len());
    let rate = (REPORTS.load(Relaxed) - reports) as f64 / seconds;
    println!(
        "Reports: {rate:.0} a second, of {bytes} bytes; {} requests failed",
        FAILURES.load(Relaxed)
    );
    println!(
        "Fewest instances on the page: {fewest} of {}",
        args.instances
    );
    println!("A change, to the last instance: {}", summary(changes));
    println!("The page of pools: {}", summary(pages));
    println!("Peak memory: {:.0} MB", console.peak_megabytes());
    println!(
        "CPU: {:.0}% of a core",
        (console.cpu_seconds() - cpu) / seconds * 100.0
    );
}
