//! Replays the scenarios recorded from the JDK's pool. `README.md` here gives their format.

#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use livepool::{Capacity, Handle, Pool, Rejection, Settings, State, TaskError};
use support::{HOUR, becomes, panic_quietly, sized};

const SHORT_KEEP_ALIVE: Duration = Duration::from_millis(2);

#[test]
fn every_recorded_scenario_replays() {
    assert_eq!(replay(include_str!("scenarios.txt")), 310);
}

#[test]
#[ignore = "needs Java"]
fn scenarios_fresh_from_the_jdk_replay() {
    let oracle = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/Oracle.java");
    let mut java = std::process::Command::new("java");
    let output = java
        .args([oracle, "generate", "300", "7"])
        .output()
        .unwrap();
    assert_eq!(replay(str::from_utf8(&output.stdout).unwrap()), 300);
}

/// Returns how many scenarios it played.
fn replay(text: &str) -> usize {
    let lines = text.lines().map(str::trim);
    let lines: Vec<_> = lines
        .filter(|it| !it.is_empty() && !it.starts_with('#'))
        .collect();
    let scenarios = lines.chunk_by(|_, next| !next.starts_with("scenario "));
    let play = |lines: &[&str]| {
        let mut scenario = Scenario::new(lines[0]);
        lines[1..].iter().for_each(|line| scenario.step(line));
        scenario.end();
    };
    scenarios.map(play).count()
}

#[derive(Default)]
struct Stage {
    /// Each task on a worker, and whether it has seen the stop signal.
    running: BTreeMap<u32, bool>,
    /// Whether each released task is to panic.
    released: BTreeMap<u32, bool>,
    ran_here: Vec<u32>,
    over: bool,
}

struct Scenario {
    name: String,
    pool: Pool,
    stage: Arc<(Mutex<Stage>, Condvar)>,
    /// Tasks that have not been seen to leave the queue without running.
    handles: BTreeMap<u32, Handle<()>>,
}

impl Scenario {
    fn new(header: &str) -> Self {
        let [_, name, core, max, bound, rejection, core_timeout] = words(header)[..] else {
            panic!("bad header: {header}");
        };
        let pool = sized(core.parse().unwrap(), max.parse().unwrap(), capacity(bound))
            .rejection(policy(rejection))
            .allow_core_timeout(core_timeout.parse().unwrap());
        Self {
            name: name.to_owned(),
            pool: pool.build().unwrap(),
            stage: Arc::default(),
            handles: BTreeMap::new(),
        }
    }

    fn step(&mut self, line: &str) {
        let (step, expected) = line.split_once("=>").unwrap();
        let (step, expected) = (words(step), words(expected));
        let place = format!("{}: {line}", self.name);
        // The one departure that the scenarios show: after a shutdown, every policy gives an error.
        let is_silent_drop = expected.last() == Some(&"@silent_drop");
        let outcome = if is_silent_drop {
            "rejected"
        } else {
            expected[0]
        };
        assert_eq!(self.act(&step), outcome, "{place}");

        let at_rest = (&place, expected[1..10].join(" "));
        becomes(at_rest.clone(), || (&place, self.observe()));
        if step == ["expire"] {
            // No event shows that a worker has stayed, so watch it for a few keep-alives.
            let matched = Instant::now();
            while matched.elapsed() < 4 * SHORT_KEEP_ALIVE {
                assert_eq!((&place, self.observe()), at_rest);
                thread::yield_now();
            }
            self.update(|settings| settings.keep_alive = HOUR);
        }
    }

    fn act(&mut self, step: &[&str]) -> String {
        match *step {
            ["execute", id] => self.execute(id.parse().unwrap()),
            [ending @ ("finish" | "panic"), id] => self.direct(|stage| {
                stage
                    .released
                    .insert(id.parse().unwrap(), ending == "panic");
            }),
            ["remove", id] => {
                assert!(self.handles.remove(&id.parse().unwrap()).unwrap().cancel());
                "ok".into()
            }
            ["resize", core, max] => self.update(|settings| {
                settings.core_size = core.parse().unwrap();
                settings.max_size = max.parse().unwrap();
            }),
            ["capacity", bound] => self.update(|it| it.queue_capacity = capacity(bound)),
            ["policy", name] => self.update(|it| it.rejection = policy(name)),
            ["core_timeout", on] => self.update(|it| it.allow_core_timeout = on.parse().unwrap()),
            ["expire"] => self.update(|it| it.keep_alive = SHORT_KEEP_ALIVE),
            ["prestart"] => format!("started:{}", self.pool.prestart()),
            ["shutdown"] => {
                self.pool.shutdown();
                "ok".into()
            }
            ["shutdown_now"] => {
                self.pool
                    .shutdown_now()
                    .into_iter()
                    .for_each(|task| task.run());
                let drained = self.take_ran_here();
                self.direct(|_| {});
                format!("drained:{}", list(drained))
            }
            _ => panic!("unknown step {step:?}"),
        }
    }

    fn execute(&mut self, id: u32) -> String {
        let (stage, caller) = (Arc::clone(&self.stage), thread::current().id());
        let Ok(handle) = self.pool.submit(move || perform(id, caller, &stage)) else {
            return "rejected".into();
        };
        self.handles.insert(id, handle);
        let handles = std::mem::take(&mut self.handles).into_iter();
        let finished: BTreeMap<_, _>;
        (finished, self.handles) = handles.partition(|(_, handle)| handle.is_finished());
        let outcomes = finished.into_iter().map(|(id, handle)| (id, handle.join()));
        let discarded = outcomes.filter(|(_, it)| matches!(it, Err(TaskError::Discarded)));
        let discarded: Vec<_> = discarded.map(|(id, _)| id).collect();
        if self.take_ran_here() == [id] {
            "caller_ran".into()
        } else if discarded == [id] {
            "discarded".into()
        } else if discarded.is_empty() {
            "accepted".into()
        } else {
            format!("evicted:{}", list(discarded))
        }
    }

    fn take_ran_here(&self) -> Vec<u32> {
        std::mem::take(&mut self.stage.0.lock().unwrap().ran_here)
    }

    /// Changes the stage, and has every running task look at it and at its stop signal.
    fn direct(&self, change: impl FnOnce(&mut Stage)) -> String {
        change(&mut self.stage.0.lock().unwrap());
        self.stage.1.notify_all();
        "ok".into()
    }

    fn update(&self, edit: impl FnOnce(&mut Settings)) -> String {
        self.pool.update(edit).map_or("invalid", |_| "ok").into()
    }

    fn observe(&self) -> String {
        let (state, stats) = (self.pool.state(), self.pool.stats());
        let running = &self.stage.0.lock().unwrap().running;
        let signalled = running.iter().filter(|(_, seen)| **seen).map(|(id, _)| *id);
        format!(
            "{state} {} {} {} {} {} {} {} {}",
            stats.threads,
            stats.active,
            stats.peak_threads,
            stats.queued,
            list(running.keys().copied()),
            list(signalled),
            stats.completed,
            stats.rejected
        )
    }

    fn end(self) {
        self.direct(|stage| stage.over = true);
        support::finish(&self.pool);
        assert_eq!(self.pool.state(), State::Terminated);
        assert!(self.handles.values().all(Handle::is_finished));
    }
}

fn perform(id: u32, caller: ThreadId, (stage, changed): &(Mutex<Stage>, Condvar)) {
    let mut stage = stage.lock().unwrap();
    if thread::current().id() == caller {
        return stage.ran_here.push(id);
    }
    while !stage.over && !stage.released.contains_key(&id) {
        stage.running.insert(id, livepool::stop_requested());
        stage = changed.wait(stage).unwrap();
    }
    stage.running.remove(&id);
    if stage.released.remove(&id) == Some(true) {
        drop(stage);
        panic_quietly();
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

fn list(ids: impl IntoIterator<Item = u32>) -> String {
    let ids: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    if ids.is_empty() {
        "-".into()
    } else {
        ids.join(",")
    }
}

fn capacity(text: &str) -> Capacity {
    match text {
        "unbounded" => Capacity::Unbounded,
        bound => Capacity::Bounded(bound.parse().unwrap()),
    }
}

fn policy(name: &str) -> Rejection {
    match name {
        "abort" => Rejection::Abort,
        "caller_runs" => Rejection::CallerRuns,
        "discard" => Rejection::Discard,
        "discard_oldest" => Rejection::DiscardOldest,
        _ => panic!("unknown policy {name}"),
    }
}
