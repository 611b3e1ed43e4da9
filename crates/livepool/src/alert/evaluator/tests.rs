//! The rules, on a clock that the test moves and a pool whose numbers it makes up.

use std::time::SystemTime;

use super::*;
use crate::config::alerts::{AlertPolicy, RuleOptions};
use crate::config::{AlertSettings, Document, Problem};
use crate::member::Observation;
use crate::pool::Pool;
use crate::registry::Health;
use crate::settings::Capacity;

const SECOND: Nanos = 1_000_000_000;

/// An evaluator that checks a pool `a`, of 10 threads and a queue of 100, every 5 s.
struct Fixture {
    evaluator: Evaluator,
    tracked: Arc<Tracked>,
    pool: Observation,
    is_registered: bool,
    busy_threads: u32,
    health: Health,
    code: AlertSettings,
    document: Arc<AlertSettings>,
    start: Nanos,
}

impl Fixture {
    fn new(document: &str) -> Self {
        let pool = Pool::builder("a").core_size(2).max_size(10);
        let pool = pool.queue_capacity(100).build().unwrap();
        let (tracked, mut pool) = (
            Arc::new(Tracked::new(pool.layered())),
            pool.layered().member.observe(),
        );
        (pool.at, pool.stats.peak_threads) = (tracked.at_joining().at, 10);
        let mut fixture = Self {
            evaluator: Evaluator::default(),
            start: pool.at,
            tracked,
            pool,
            is_registered: true,
            busy_threads: 0,
            health: Health::default(),
            code: AlertSettings::default(),
            document: Arc::default(),
        };
        fixture.load(document);
        fixture
    }

    fn load(&mut self, document: &str) {
        let document = Document::parse("a.toml", format!("[defaults]\n{document}"));
        self.document = document.unwrap().alerts;
    }

    fn check(&mut self, stage: Stage) -> Vec<Arc<Alert>> {
        let period = Duration::from_secs(5);
        self.pool.at += 5 * SECOND;
        self.pool.busy += (period * self.busy_threads).as_secs_f64();
        let (tracked, now) = (Arc::clone(&self.tracked), self.pool.clone());
        let snapshot = Snapshot {
            at: now.at,
            time: SystemTime::now(),
            pools: Vec::from_iter(self.is_registered.then_some(PoolView { tracked, now })),
            health: self.health.clone(),
            last_change: 0,
        };
        let check = Check {
            snapshot: &snapshot,
            stage,
            code: &self.code,
            document: &self.document,
            period,
            sender: &crate::alert::sender(&self.code, &self.document),
        };
        self.evaluator.check(&check, |_| Vec::new())
    }

    /// Checks until `second`, and calls `each` before every check. Returns each alert as `SECOND
    /// STATUS RULE`.
    fn until_with(&mut self, second: u64, each: impl Fn(&mut Observation)) -> Vec<String> {
        let mut said = Vec::new();
        while self.pool.at < self.start + second * SECOND {
            each(&mut self.pool);
            for alert in self.check(Stage::Routine) {
                let (second, status) = ((self.pool.at - self.start) / SECOND, alert.status);
                let folded = (alert.folded > 0).then(|| format!(" +{}", alert.folded));
                said.push(format!(
                    "{second} {status} {}{}",
                    alert.rule,
                    folded.unwrap_or_default()
                ));
            }
        }
        said
    }

    fn until(&mut self, second: u64) -> Vec<String> {
        self.until_with(second, |_| {})
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn failing_goes_by_the_share_of_failures_and_not_by_panics() {
    let ending = |completed, failed| {
        move |it: &mut Observation| {
            it.stats.completed += completed;
            it.stats.failed += failed;
        }
    };
    let mut fixture = Fixture::new("[alerts.rules.panicked]\nenabled = false");
    let panicking = |it: &mut Observation| {
        it.stats.completed += 100;
        it.stats.panicked += 100;
    };
    assert_eq!(fixture.until_with(100, panicking), NOTHING);
    assert_eq!(fixture.until_with(200, ending(100, 10)), NOTHING);
    assert_eq!(fixture.until(300), NOTHING);
    assert_eq!(fixture.until_with(320, ending(1, 1)), NOTHING);
    assert_eq!(
        fixture.until_with(400, ending(1, 1)),
        ["325 firing failing"]
    );
    assert_eq!(
        fixture.until_with(500, ending(100, 0)),
        ["435 resolved failing"]
    );

    fixture.load("[alerts.rules.failing]\nabove = '50%'\nwithin = '5s'\nquiet = '0s'");
    assert_eq!(fixture.until_with(600, ending(100, 50)), NOTHING);
    ending(100, 51)(&mut fixture.pool);
    let summary = &fixture.check(Stage::Closing)[0].summary;
    assert_eq!(
        summary,
        "51% of 100 tasks failed in the last 5s, above 50%."
    );
}

#[test]
fn the_defaults_wait_for_trouble_to_last() {
    let mut fixture = Fixture::new("");
    (
        fixture.busy_threads,
        fixture.pool.stats.queued,
        fixture.pool.has_work_due,
    ) = (10, 81, true);
    fixture.health.error = Some(Problem::new("down").at("a.toml"));
    let expected = [
        "15 firing queue_full",
        "15 firing source_failing",
        "35 firing stalled",
        "65 firing busy",
    ];
    assert_eq!(fixture.until(3600), expected);
    assert_eq!(fixture.evaluator.firing().len(), 4);

    (
        fixture.busy_threads,
        fixture.pool.stats.queued,
        fixture.pool.has_work_due,
    ) = (9, 80, false);
    fixture.health.error = None;
    let expected = ["stalled", "queue_full", "busy", "source_failing"];
    assert_eq!(
        fixture.until(7200),
        expected.map(|rule| format!("3635 resolved {rule}"))
    );
    assert!(fixture.evaluator.firing().is_empty());
}

#[test]
fn each_rule_goes_by_its_own_options() {
    let document = "[alerts.rules]
        busy = { above = '90%', for = '5s' }
        queue_full = { above = '10%', for = '20s' }
        stalled = { for = '45s' }
        rejected = { above = 7 }
        run_timeout = { above = 3 }
        queue_timeout = { above = 1 }
        panicked = { above = 5, within = '20s' }";
    let mut fixture = Fixture::new(document);
    fixture.busy_threads = 5;
    assert_eq!(fixture.until(100), NOTHING);
    (fixture.busy_threads, fixture.pool.stats.queued) = (0, 50);
    assert_eq!(fixture.until(200), ["125 firing queue_full"]);

    let one_of_each = |pool: &mut Observation| {
        let stats = &mut pool.stats;
        for count in [
            &mut stats.rejected,
            &mut stats.run_timeouts,
            &mut stats.expired,
            &mut stats.panicked,
        ] {
            *count += 1;
        }
        pool.has_work_due = true;
    };
    let expected = [
        "210 firing queue_timeout",
        "220 firing run_timeout",
        "240 firing rejected",
        "250 firing stalled",
    ];
    assert_eq!(fixture.until_with(400, one_of_each), expected);
}

#[test]
fn a_storm_is_told_at_once_and_then_once_in_each_quiet_period() {
    let mut fixture = Fixture::new("");
    let said = fixture.until_with(400, |pool| pool.stats.rejected += 10_000);
    assert_eq!(said, ["5 firing rejected", "305 firing rejected +600000"]);
    assert_eq!(fixture.until(1000), ["435 resolved rejected +190000"]);
}

#[test]
fn slow_progress_is_no_stall_and_nor_is_a_task_that_waits_for_its_time() {
    let mut fixture = Fixture::new("");
    fixture.pool.stats.queued = 1;
    assert_eq!(fixture.until(100), NOTHING);
    fixture.pool.has_work_due = true;
    for second in (125..500).step_by(25) {
        fixture.pool.stats.completed += 1;
        assert_eq!(fixture.until(second), NOTHING);
    }
}

#[test]
fn a_hand_off_is_full_only_while_submitters_keep_waiting() {
    let mut fixture = Fixture::new("");
    fixture.pool.settings.queue_capacity = Capacity::Bounded(0);
    let now_and_then = |pool: &mut Observation| pool.stats.waiting ^= 1;
    assert_eq!(fixture.until_with(100, now_and_then), NOTHING);
    fixture.pool.stats.waiting = 5000;
    assert_eq!(fixture.until(200), ["115 firing queue_full"]);
    fixture.pool.stats.waiting = 0;
    assert_eq!(fixture.until(300), ["235 resolved queue_full"]);
}

#[test]
fn busy_is_measured_against_the_threads_that_the_pool_can_reach() {
    let mut fixture = Fixture::new("[alerts.rules]\nbusy = { above = '100%', for = '0s' }");
    fixture.busy_threads = 2;
    assert_eq!(fixture.until(50), NOTHING);
    (
        fixture.pool.settings.queue_capacity,
        fixture.pool.stats.queued,
    ) = (Capacity::Unbounded, 1 << 30);
    assert_eq!(fixture.until(100), ["55 firing busy"]);
}

#[test]
fn a_reload_changes_the_rule_and_keeps_its_state() {
    let mut fixture = Fixture::new("[alerts.rules]\nqueue_full = { for = '1h' }");
    fixture.pool.stats.queued = 85;
    assert_eq!(fixture.until(100), NOTHING);
    fixture.load("[alerts.rules]\nqueue_full = { for = '2m' }");
    assert_eq!(fixture.until(200), ["125 firing queue_full"]);
    fixture.load("[alerts.rules]\nqueue_full = { above = '90%', resolve_after = '0s' }");
    assert_eq!(fixture.until(300), ["205 resolved queue_full"]);
}

#[test]
fn a_muted_pool_says_nothing_and_has_no_old_news_afterwards() {
    let mut fixture = Fixture::new("");
    let reject = |pool: &mut Observation| pool.stats.rejected += 1;
    assert_eq!(fixture.until_with(20, reject), ["5 firing rejected"]);
    fixture.load("[pools.a.alerts]\nenabled = false");
    assert_eq!(fixture.until_with(100, reject), NOTHING);
    assert!(fixture.evaluator.firing().is_empty());
    fixture.load("");
    assert_eq!(fixture.until(1000), NOTHING);
}

#[test]
fn options_come_from_the_highest_layer_that_has_them() {
    let above = |percent| {
        let options = RuleOptions::new()
            .above_percent(percent)
            .lasting(Duration::ZERO);
        AlertPolicy::new().rule(AlertRule::QueueFull, options)
    };
    let (all, own) = ("alerts.rules.queue_full", "pools.a.alerts.queue_full");
    let threshold = |layers: usize| {
        let mut fixture = Fixture::new(&match layers {
            1 => String::new(),
            2 | 3 => format!("[{all}]\nabove = '20%'"),
            _ => format!("[{all}]\nabove = '20%'\n[{own}]\nabove = '40%'"),
        });
        fixture.code.policy = above(10.0);
        fixture
            .code
            .pools
            .extend((layers >= 3).then(|| ("a".into(), above(30.0))));
        fixture.pool.stats.queued = 100;
        fixture.check(Stage::Routine)[0].threshold
    };
    assert_eq!([1, 2, 3, 4].map(threshold), [10.0, 20.0, 30.0, 40.0]);
}

#[test]
fn unmuting_a_pool_leaves_off_a_rule_that_is_off_by_name() {
    let mut fixture = Fixture::new(
        "[alerts]\nenabled = false\nrules.panicked.enabled = false\n[pools.a.alerts]\nenabled = true",
    );
    (fixture.pool.stats.rejected, fixture.pool.stats.panicked) = (1, 1);
    assert_eq!(fixture.until(10), ["5 firing rejected"]);
}

#[test]
fn a_pool_that_leaves_is_resolved() {
    let mut fixture = Fixture::new("");
    fixture.pool.stats.panicked = 1;
    assert_eq!(fixture.until(5), ["5 firing panicked"]);
    fixture.is_registered = false;
    assert_eq!(fixture.until(100), ["10 resolved panicked"]);
    assert!(fixture.evaluator.pools.is_empty());
}

#[test]
fn a_successor_speaks_after_the_pool_that_it_replaces() {
    let mut fixture = Fixture::new("");
    fixture.pool.stats.panicked = 1;
    fixture.until(5);
    fixture.tracked = Fixture::new("").tracked;
    assert_eq!(
        fixture.until(10),
        ["10 resolved panicked", "10 firing panicked"]
    );
}

#[test]
fn a_burst_over_a_threshold_is_resolved_once_it_has_left_the_window() {
    let mut fixture = Fixture::new("[alerts.rules]\nrejected = { above = 100, for = '10s' }");
    fixture.pool.stats.rejected = 5000;
    assert_eq!(
        fixture.until(500),
        ["15 firing rejected", "95 resolved rejected"]
    );
}

#[test]
fn a_recovery_goes_where_the_trouble_went() {
    let to = |name| format!("[alerts]\nsend_to = '{name}'\nchannels.{name}.kind = 'log'");
    let mut fixture = Fixture::new(&to("old"));
    fixture.pool.stats.panicked = 1;
    fixture.until(35);
    fixture.load(&to("new"));
    assert_eq!(
        fixture.check(Stage::Routine)[0].send_to,
        Some(vec!["old".into()])
    );
}

#[test]
fn a_shutdown_tells_what_was_folded_but_not_the_refusals_that_it_causes() {
    let mut fixture = Fixture::new("");
    fixture.until_with(20, |pool| pool.stats.rejected += 2);
    let said =
        |alerts: Vec<Arc<Alert>>| Vec::from_iter(alerts.iter().map(|it| (it.rule, it.folded)));
    assert_eq!(
        said(fixture.check(Stage::Closing)),
        [(AlertRule::Rejected, 6)]
    );
    (fixture.pool.stats.rejected, fixture.pool.stats.panicked) = (1000, 1);
    assert_eq!(
        said(fixture.check(Stage::Drained)),
        [(AlertRule::Panicked, 0)]
    );
    assert_eq!(fixture.until(1000), NOTHING);
}
