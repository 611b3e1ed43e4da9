//! Each kind of advice: the situation on a real pool, the advice, and what following it does.
//!
//! The sleeps here are the load. What a test waits for is a condition.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use livepool::{Pool, Sample};
use serde_json::{Value, json};

use crate::support::*;
use crate::{Service, TOKEN};

const TASK: Duration = Duration::from_millis(50);

/// A service whose pool `a` gets tasks at a steady rate, until this is dropped.
struct Loaded {
    service: Service,
    pool: Pool,
    has_ended: Arc<AtomicBool>,
}

impl Loaded {
    fn new(settings: &str, rate: f64, task: impl Fn() + Clone + Send + 'static) -> Self {
        let service = Service::with(&format!("[pools.a]\n{settings}"), "127.0.0.1:0", TOKEN);
        let loaded = Self {
            pool: service.registry.get("a").unwrap(),
            service,
            has_ended: Arc::default(),
        };
        loaded.feed("a", rate, task);
        loaded
    }

    fn feed(&self, pool: &str, rate: f64, task: impl Fn() + Clone + Send + 'static) {
        let target = self.service.registry.get(pool).unwrap();
        let (stop, began) = (self.has_ended.clone(), Instant::now());
        thread::spawn(move || {
            for number in (0..).take_while(|_| !stop.load(SeqCst)) {
                thread::sleep(
                    Duration::from_secs_f64(f64::from(number) / rate)
                        .saturating_sub(began.elapsed()),
                );
                let _ = target.execute(task.clone());
            }
        });
    }

    fn advice(&self) -> Vec<Value> {
        self.service.get("advice?pool=a")["pools"][0]["advice"]
            .as_array()
            .unwrap()
            .clone()
    }

    #[track_caller]
    fn await_advice(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let began = Instant::now();
        loop {
            let advice = self.advice();
            if let Some(found) = advice.iter().find(|it| is_wanted(it)) {
                return found.clone();
            }
            assert!(began.elapsed() < PATIENCE, "{advice:#?}");
            thread::park_timeout(4 * TASK);
        }
    }

    /// Waits for advice of that kind that names settings, and applies them.
    #[track_caller]
    fn follow(&self, kind: &str) -> String {
        let advice = self.await_advice(|it| it["kind"] == kind && it["settings"] != json!({}));
        self.service
            .ask("PATCH /api/v1/pools/a", &advice["settings"].to_string());
        advice["text"].as_str().unwrap().into()
    }

    /// Waits for a sample that was taken wholly from now on.
    #[track_caller]
    fn sees(&self, holds: impl Fn(&Sample) -> bool) {
        let samples = || self.service.registry.samples("a");
        let seen = samples().len() + 1;
        eventually(|| samples().iter().skip(seen).any(&holds));
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.has_ended.store(true, SeqCst);
        self.pool.shutdown_now();
    }
}

fn wait() {
    thread::sleep(TASK);
}

fn keeps_up(sample: &Sample) -> bool {
    sample.queued() == 0 && sample.rejected_rate() == 0.0 && sample.completed_rate() > 0.0
}

#[test]
fn too_few_threads_and_before_that_too_little_evidence() {
    assert_eq!(
        Service::start().get("advice")["pools"][0]["advice"][0]["kind"],
        "too_little_evidence"
    );
    let loaded = Loaded::new(
        "core_size = 2\nmax_size = 2\nqueue_capacity = 20",
        200.0,
        wait,
    );
    assert!(loaded.follow("too_few_threads").contains("and it has 2"));
    loaded.sees(keeps_up);
    loaded.await_advice(|it| it["kind"] == "fine");
}

#[test]
fn submitters_that_wait_at_a_hand_off_show_too_few_threads() {
    let loaded = Loaded::new(
        "core_size = 2\nmax_size = 2\nqueue_capacity = 0\nrejection = 'block'",
        200.0,
        wait,
    );
    let advice = loaded.follow("too_few_threads");
    assert!(advice.ends_with("wait for room, 1 on average."), "{advice}");
}

#[test]
fn a_shorter_queue_is_not_said_to_reject_tasks_that_would_wait_for_room() {
    let loaded = Loaded::new(
        "core_size = 2\nmax_size = 2\nqueue_timeout = '500ms'\nrejection = 'block'",
        100.0,
        wait,
    );
    assert!(loaded.follow("queue_too_long").contains("set max_waiting"));
}

#[test]
fn a_maximum_that_the_queue_never_lets_it_reach() {
    let loaded = Loaded::new(
        "core_size = 2\nmax_size = 40\nqueue_capacity = 100000",
        100.0,
        wait,
    );
    assert!(
        loaded
            .follow("max_unreachable")
            .contains("does not reach max_size 40")
    );
    loaded.sees(keeps_up);
}

#[test]
fn a_queue_whose_wait_exceeds_the_timeout() {
    let loaded = Loaded::new(
        "core_size = 2\nmax_size = 2\nqueue_timeout = '500ms'",
        100.0,
        wait,
    );
    loaded.follow("queue_too_long");
    loaded.sees(|it| it.expired_rate() == 0.0 && it.rejected_rate() > 0.0);
}

#[test]
fn an_oversized_pool() {
    let loaded = Loaded::new(
        "core_size = 600\nmax_size = 600\nkeep_alive = '200ms'",
        20.0,
        wait,
    );
    loaded.pool.prestart();
    loaded.follow("oversized");
    loaded.sees(|it| it.threads() < 20 && keeps_up(it));
}

/// Returns a call to a downstream that serves one at a time, in turn.
fn one_at_a_time() -> impl Fn() + Clone + Send + 'static {
    let free_at = Arc::new(Mutex::new(Instant::now()));
    move || {
        let mut free_at = free_at.lock().unwrap();
        *free_at = Instant::now().max(*free_at) + TASK / 2;
        let answered_at = *free_at;
        drop(free_at);
        thread::sleep(answered_at.saturating_duration_since(Instant::now()));
    }
}

/// Returns a call to a downstream that turns away every caller after the third.
fn three_at_most() -> impl Fn() + Clone + Send + 'static {
    let callers = Arc::<AtomicUsize>::default();
    move || {
        if callers.fetch_add(1, SeqCst) >= 3 {
            livepool::report_failure();
        }
        wait();
        callers.fetch_sub(1, SeqCst);
    }
}

#[test]
fn failures_that_came_with_more_threads() {
    let loaded = Loaded::new(
        "core_size = 3\nmax_size = 3\nqueue_capacity = 20",
        200.0,
        three_at_most(),
    );
    eventually(|| loaded.service.registry.samples("a").len() > 4);
    loaded
        .pool
        .update(|it| (it.core_size, it.max_size) = (4, 4))
        .unwrap();
    let advice = loaded.follow("failing");
    assert!(advice.contains("Lower max_size to 3"), "{advice}");
    loaded.await_advice(|it| it["kind"] == "too_few_threads");
}

#[test]
fn a_pool_whose_tasks_have_always_failed_is_not_told_to_grow() {
    let loaded = Loaded::new(
        "core_size = 6\nmax_size = 6\nqueue_capacity = 20",
        200.0,
        three_at_most(),
    );
    let advice = loaded.await_advice(|it| it["kind"] != "too_little_evidence");
    assert_eq!(
        (&advice["kind"], &advice["settings"]),
        (&json!("failing"), &json!({ "growth": "auto" }))
    );
}

#[test]
fn pools_that_slow_down_together_are_said_to_share_a_downstream() {
    let sizes = "core_size = 1\nmax_size = 1\nqueue_capacity = 20";
    let (settings, call) = (
        format!("{sizes}\n[pools.b]\n{sizes}\n[pools.apart]\n{sizes}"),
        one_at_a_time(),
    );
    let loaded = Loaded::new(&settings, 100.0, call.clone());
    loaded.feed("b", 100.0, call);
    loaded.feed("apart", 100.0, wait);
    eventually(|| loaded.service.registry.samples("a").len() > 4);
    for pool in ["a", "b"].map(|it| loaded.service.registry.get(it).unwrap()) {
        pool.update(|it| (it.core_size, it.max_size) = (4, 4))
            .unwrap();
    }
    let advice = loaded.await_advice(|it| it["kind"] == "shared");
    assert!(
        advice["text"]
            .as_str()
            .unwrap()
            .contains("as that of b did"),
        "{advice}"
    );
}

#[test]
fn a_run_time_that_rises_with_concurrency() {
    let loaded = Loaded::new(
        "core_size = 1\nmax_size = 1\nqueue_capacity = 20",
        100.0,
        one_at_a_time(),
    );
    eventually(|| loaded.service.registry.samples("a").len() > 4);
    loaded
        .pool
        .update(|it| (it.core_size, it.max_size) = (16, 16))
        .unwrap();
    loaded.follow("crowded");
    loaded.sees(|it| {
        it.run_time().is_some_and(|it| it.mean < 3 * TASK) && it.completed_rate() > 20.0
    });
}

#[test]
fn a_hot_key_is_not_taken_for_too_few_threads() {
    let loaded = Loaded::new(
        "core_size = 8\nmax_size = 8\nqueue_capacity = 10",
        1.0,
        || (),
    );
    loaded.pool.prestart();
    let pool = loaded.pool.clone();
    let job = Pool::builder("clients").build().unwrap();
    job.every(BRIEF, move || drop(pool.task().key(1).execute(wait)))
        .unwrap();
    let advice = loaded.await_advice(|it| it["kind"] != "too_little_evidence");
    assert!(
        advice["kind"] == "saturated" && advice["text"].as_str().unwrap().contains("keys"),
        "{advice}"
    );
}

#[test]
fn stuck_tasks() {
    let calls = Counter::default();
    let loaded = Loaded::new("core_size = 2\nmax_size = 2", 20.0, move || {
        let hangs = calls.add() == 10;
        while hangs && !livepool::stop_requested() {
            wait();
        }
    });
    assert!(loaded.follow("stuck").contains(file!()));
    loaded.await_advice(|it| it["kind"] == "fine");
    assert_eq!(loaded.pool.stats().run_timeouts, 1);
}

#[cfg(all(target_os = "linux", not(livepool_portable)))]
#[test]
fn a_cpu_bound_pool() {
    let cpus = thread::available_parallelism().unwrap().get();
    let settings = format!(
        "core_size = {0}\nmax_size = {0}\nqueue_capacity = 100",
        6 * cpus
    );
    let loaded = Loaded::new(&settings, 200.0 * cpus as f64, || {
        let began = Instant::now();
        while began.elapsed() < TASK {}
    });
    assert!(
        loaded
            .follow("cpu_bound")
            .contains("more threads will not help")
    );
    loaded.await_advice(|it| it["kind"] == "cpu_bound" && it["settings"] == json!({}));
    assert!(loaded.pool.stats().threads <= 3 * cpus);
}
