//! Times configuration: from a publish to a resized pool, large reloads, and refusals.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../../livepool/tests/sources/centres/mod.rs"]
mod centres;
#[path = "../../../livepool/tests/formats/limits/hostile.rs"]
mod hostile;

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use centres::{Centre, Kind, Real, SECRET};
use livepool::{Document, Registry, Source};

const ROUNDS: usize = 11;

fn main() {
    println!("| What | Median ms | Worst ms | Target ms | |\n|---|--:|--:|--:|---|");
    for (syntax, document) in [("TOML", toml as fn(_, _) -> _), ("dynamic-tp YAML", yaml)] {
        for (pools, target) in [(1000, 100), (10_000, 1000)] {
            report(
                &format!("Reload {pools} pools, {syntax}"),
                target,
                reloads(pools, document),
            );
        }
    }
    report("Refuse input past a limit", 1000, refusals());
    if std::env::args().any(|it| it == "--centres") {
        publishes::<centres::Etcd>();
        publishes::<centres::Consul>();
        publishes::<centres::Nacos>();
        publishes::<centres::ZooKeeper>();
    }
}

fn report(what: &str, target_ms: u64, mut times: Vec<Duration>) {
    times.sort();
    let [median, worst] =
        [times.len() / 2, times.len() - 1].map(|at| times[at].as_secs_f64() * 1e3);
    let verdict = if worst < target_ms as f64 {
        "met"
    } else {
        "MISSED"
    };
    println!("| {what} | {median:.1} | {worst:.1} | {target_ms} | {verdict} |");
}

fn toml(pools: usize, max: usize) -> String {
    let rest = "keep_alive = '30s'\nqueue_capacity = 200\nrejection = 'caller_runs'";
    let pool = |n| format!("[pools.p{n:05}]\ncore_size = 1\nmax_size = {max}\n{rest}\n");
    (0..pools).map(pool).collect()
}

fn yaml(pools: usize, max: usize) -> String {
    let rest = "  keepAliveTime: 30\n  queueCapacity: 200\n  rejectedHandlerType: CallerRunsPolicy";
    let pool = |n| {
        format!("- threadPoolName: p{n:05}\n  corePoolSize: 1\n  maximumPoolSize: {max}\n{rest}\n")
    };
    "dynamictp.executors:\n".to_owned() + &String::from_iter((0..pools).map(pool))
}

/// Says when each document is handed over, and when the registry has finished with it.
struct Timed {
    documents: Receiver<String>,
    times: Sender<Duration>,
    handed_over: Instant,
}

impl Source for Timed {
    fn name(&self) -> String {
        "timed".into()
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let document = self.documents.recv().map_err(io::Error::other)?;
        self.handed_over = Instant::now();
        Ok(document.into())
    }

    fn wait(&mut self, _: Duration) -> io::Result<()> {
        self.times
            .send(self.handed_over.elapsed())
            .map_err(io::Error::other)
    }
}

/// Each reload changes every pool.
fn reloads(pools: usize, document: fn(usize, usize) -> String) -> Vec<Duration> {
    let ((publish, documents), (times, took)) = (mpsc::channel(), mpsc::channel());
    let source = Timed {
        documents,
        times,
        handed_over: Instant::now(),
    };
    publish.send(document(pools, 1)).unwrap();
    let registry = Registry::builder_with_source(source).open().unwrap();
    took.recv().unwrap();
    let reload = |max| {
        publish.send(document(pools, max)).unwrap();
        let took = took.recv().unwrap();
        let all = registry.pools();
        assert_eq!(
            all.iter()
                .filter(|it| it.settings().max_size == max)
                .count(),
            pools
        );
        took
    };
    (2..2 + ROUNDS).map(reload).collect()
}

fn refusals() -> Vec<Duration> {
    let refuse = |(name, text, _)| {
        let began = Instant::now();
        Document::parse(name, text).expect_err(name);
        began.elapsed()
    };
    hostile::documents().into_iter().map(refuse).collect()
}

fn publishes<K: Kind>() {
    let document = |max| format!("pools: {{a: {{max_size: {max}}}}}");
    let centre = Real::<K>::holding(&document(1));
    let registry = Registry::open(centre.url(SECRET)).unwrap();
    let pool = registry.get("a").unwrap();
    let publish = |max| {
        // Long enough that a watch which had fallen back on polling would show.
        thread::sleep(Duration::from_secs(2));
        let began = Instant::now();
        centre.write(Some(&document(max)));
        while pool.settings().max_size != max {
            thread::sleep(Duration::from_micros(200));
        }
        began.elapsed()
    };
    let times = (2..2 + ROUNDS).map(publish).collect();
    report(&format!("Publish to applied, {}", K::NAME), 200, times);
}
