//! `fleet_max_size`, divided among real registries, and among played instances where time matters.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use livepool::{External, Limit, Pool, Registry, Usage};
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{Gate, PATIENCE, becomes, eventually};

crate::on_each_database! {
    a_share_follows_the_demand_once_its_holder_has_let_go
    with_the_console_down_a_share_stays_and_a_newcomer_has_its_floor
    an_external_pool_is_resized_to_its_share_also_where_the_console_only_gets_reports
    floors_are_kept_and_shown_when_they_exceed_the_budget
    a_silent_share_is_given_away_only_after_six_rounds_in_which_another_was_heard
    a_restart_under_the_same_name_does_not_free_the_old_share
    nobody_grows_while_a_restored_database_may_lack_leases
    workers_that_each_die_young_do_not_use_up_the_budget
    a_budget_that_only_one_instance_has_lowered_binds_only_that_one
}

const DOCUMENT: &str =
    "[pools.a]\ncore_size = 1\nmax_size = 50\ngrowth = 'eager'\nfleet_max_size = 12";

fn limit(pool: &Pool) -> usize {
    pool.stats().limit
}

/// Gives the pool more tasks than any share could run.
fn flood(pool: &Pool) -> Gate {
    let gate = Gate::default();
    (0..30).for_each(|_| pool.execute(gate.task()).unwrap());
    gate
}

fn shown(console: &Client) -> Value {
    console.get("apps/shop/pools/a")
}

fn await_rounds(console: &Client, count: f64) {
    let rounds = || console.metric("round_seconds_count").unwrap_or(0.0);
    let before = rounds();
    eventually(|| rounds() >= before + count);
}

fn a_share_follows_the_demand_once_its_holder_has_let_go(database: &Database) {
    let replicas = [(); 2].map(|()| Replica::reporting_every("500ms", database));
    replicas[0].put("", DOCUMENT);
    let fleet = [0, 1].map(|it| replicas[it].instance(&it.to_string()).open().unwrap());
    let [one, two] = fleet.each_ref().map(|it| it.get("a").unwrap());
    let (settings, first) = (one.settings(), flood(&one));
    becomes([11, 1], || [one.stats().active, limit(&two)]);

    let second = flood(&two);
    becomes(6, || limit(&one));
    // Its eleven tasks go on, so what was taken from it is not free.
    await_rounds(&replicas[0], 1.0);
    assert_eq!([one.stats().active, limit(&two)], [11, 1]);
    let mut budgets = each(&shown(&replicas[1])["instances"], "budget");
    budgets
        .as_array_mut()
        .unwrap()
        .sort_by_key(|it| it["share"].as_u64());
    assert_eq!(budgets[1], json!({"share": 6, "holding": 11, "demand": 30}));

    first.open();
    becomes(11, || {
        // The growing pool is read first, or a move between the two readings would count twice.
        let (grown, shrunk) = (two.stats().threads, one.stats().threads);
        assert!(grown + shrunk <= 12, "{grown} + {shrunk}");
        grown
    });
    assert_eq!((one.settings(), one.settings().max_size), (settings, 50));
    assert_eq!(fleet[0].history().len() + fleet[0].warnings().len(), 0);
    assert_eq!(replicas[0].get("apps/shop/status")["version"], 1);

    second.open();
    assert!(fleet[1].shutdown(PATIENCE).is_empty());
    let last = flood(&one);
    becomes(12, || one.stats().active);
    last.open();
}

fn with_the_console_down_a_share_stays_and_a_newcomer_has_its_floor(database: &Database) {
    let mut console = Replica::reporting_every("500ms", database);
    console.put("", DOCUMENT);
    let (old, new) = (
        console.instance("old").open().unwrap(),
        console.instance("new"),
    );
    let gate = flood(&old.get("a").unwrap());
    becomes(12, || old.get("a").unwrap().stats().active);

    console.kill();
    eventually(|| !old.warnings().is_empty());
    let new = new
        .fallback(DOCUMENT)
        .timeout(Duration::from_millis(100))
        .open()
        .unwrap();
    let pools = [&old, &new].map(|it| it.get("a").unwrap());
    let other_gate = flood(&pools[1]);
    assert_eq!(pools.each_ref().map(limit), [12, 1]);

    console.restart();
    becomes(6, || limit(&pools[0]));
    assert_eq!(limit(&pools[1]), 1);
    let warnings = shown(&console)["budget"]["warnings"].to_string();
    assert!(
        warnings.contains("hold 13, which is over fleet_max_size 12"),
        "{warnings}"
    );
    gate.open();
    becomes(11, || limit(&pools[1]));
    other_gate.open();
}

fn an_external_pool_is_resized_to_its_share_also_where_the_console_only_gets_reports(
    database: &Database,
) {
    let console = Replica::reporting_every("200ms", database);
    console.put("", "[pools]");
    let file = database.folder.path().join("own.toml");
    std::fs::write(&file, "[external.a]\nfleet_max_size = 12").unwrap();
    let fleet = [("busy", 9), ("idle", 0)].map(|(name, waiting)| {
        let (registry, size) = (
            Registry::open(&file).unwrap(),
            Arc::new(AtomicUsize::new(50)),
        );
        let (read, set) = (Arc::clone(&size), Arc::clone(&size));
        let usage = move || {
            Usage::new(read.load(SeqCst), read.load(SeqCst) * waiting.min(1)).waiting(waiting)
        };
        registry
            .attach(
                "a",
                External::new(usage).on_resize(move |it| set.store(it, SeqCst)),
            )
            .unwrap();
        becomes(12, || size.load(SeqCst));
        let url = format!(
            "console://{}/shop?instance={name}&token={}",
            console.host(),
            console.for_instances().token
        );
        registry.report_to(&url).unwrap();
        (registry, size)
    });
    becomes([11, 1], || {
        fleet.each_ref().map(|(_, size)| size.load(SeqCst))
    });
    assert_eq!(fleet[0].0.warnings(), [""; 0]);
}

fn floors_are_kept_and_shown_when_they_exceed_the_budget(database: &Database) {
    let console = Replica::reporting_every("200ms", database);
    console.put("", "[pools]");
    let fleet = ["one", "two"].map(|it| console.instance(it).open().unwrap());
    let builder = || Limit::builder("a").min_size(4).fleet_max_size(6);
    let limits = fleet.each_ref().map(|it| it.limit(builder()).unwrap());
    becomes(json!(8), || {
        console.json("GET", "apps/shop/pools/a", "").1["budget"]["floors"].take()
    });
    becomes([4, 4], || limits.each_ref().map(|it| it.stats().limit));
    let plan = console.put("dry_run", "[limits.a]\nfleet_max_size = 7");
    assert!(
        plan["warnings"]
            .to_string()
            .contains("would come to 8, which is over"),
        "{plan}"
    );
    let pool = shown(&console);
    assert_eq!(pool["health"]["reason"], "floors exceed the budget");
    assert!(
        pool["budget"]["warnings"]
            .to_string()
            .contains("floors alone come to 8"),
        "{pool}"
    );
}

/// One process that a test plays. It wants all that it can get, and lets go at once.
struct Claimant {
    name: &'static str,
    run: u32,
    budget: u64,
    reports: u64,
    share: u64,
}

impl Claimant {
    fn new(name: &'static str, run: u32) -> Self {
        Self {
            name,
            run,
            budget: 12,
            reports: 0,
            share: 1,
        }
    }

    fn report(&mut self, console: &Client) -> u64 {
        let claim = json!({
            "budget": self.budget, "floor": 1, "most": 50, "share": self.share, "holding": self.share,
            "demand": 50, "is_granted": self.reports > 0,
        });
        let sequence = json!({"run": self.run, "number": self.reports + 1, "since": self.reports});
        let report = report_with(
            json!({"sequence": sequence, "pools": [idle_pool_with(json!({"claim": claim}))]}),
        );
        let send = || {
            console.ok(
                "POST",
                &format!("{APP}/reports?instance={}", self.name),
                &report,
            )
        };
        let answer = send();
        assert_eq!(
            send(),
            answer,
            "a report that is sent again gets the same answer"
        );
        (self.reports, self.share) = (self.reports + 1, answer["shares"]["a"].as_u64().unwrap());
        self.share
    }

    /// Returns its share after each of the next rounds.
    fn shares<const N: usize>(&mut self, database: &Database, console: &Client) -> [u64; N] {
        [(); N].map(|()| {
            database.begin_a_round();
            self.report(console)
        })
    }
}

fn a_silent_share_is_given_away_only_after_six_rounds_in_which_another_was_heard(
    database: &Database,
) {
    let mut console = Replica::start(database);
    let [mut silent, mut other] = [Claimant::new("silent", 1), Claimant::new("other", 2)];
    assert_eq!([silent.report(&console), other.report(&console)], [12, 1]);
    // The console is cut off from both, and restarts.
    (0..10).for_each(|_| database.begin_a_round());
    console.restart();
    assert_eq!(other.shares(database, &console), [1; 6]);
    assert_eq!(shown(&console)["budget"]["kept"], 12);
    assert_eq!(other.shares(database, &console), [12]);
    // A lease that has run out does not come back, whoever else comes and goes.
    console.ok(
        "POST",
        "apps/shop/reports?instance=other",
        json!({"leaving": true, "run": 2}),
    );
    let mut other = Claimant::new("third", 3);
    assert_eq!(other.report(&console), 12);
    // It was only cut off, so both must now give way.
    assert_eq!([silent.report(&console), other.report(&console)], [6, 6]);
}

fn a_restart_under_the_same_name_does_not_free_the_old_share(database: &Database) {
    let console = Replica::start(database);
    let [mut old, mut new] = [1, 2].map(|run| Claimant::new("web-0", run));
    assert_eq!([old.report(&console), new.report(&console)], [12, 1]);
    console.ok(
        "POST",
        "apps/shop/reports?instance=web-0",
        json!({"leaving": true, "run": 1}),
    );
    assert_eq!(new.shares(database, &console), [1, 1, 1, 1, 1, 1, 12]);
    console.ok(
        "POST",
        "apps/shop/reports?instance=web-0",
        json!({"leaving": true, "run": 2}),
    );
    assert_eq!(Claimant::new("web-1", 3).report(&console), 12);
}

fn nobody_grows_while_a_restored_database_may_lack_leases(database: &Database) {
    let console = Replica::start(database);
    let mut survivor = Claimant {
        reports: 9,
        share: 4,
        ..Claimant::new("one", 1)
    };
    assert_eq!(survivor.report(&console), 4);
    assert_eq!(survivor.shares(database, &console), [4, 4, 12]);
}

fn workers_that_each_die_young_do_not_use_up_the_budget(database: &Database) {
    let console = Replica::start(database);
    let mut shares =
        (0..9).map(|run| Claimant::new("worker", run).shares::<1>(database, &console)[0]);
    assert_eq!(shares.next(), Some(12));
    // The share of the first is free after six rounds. The last two that died still count as wanting some.
    assert_eq!(Vec::from_iter(shares.take(7)), [1, 1, 1, 1, 1, 1, 2]);
}

fn a_budget_that_only_one_instance_has_lowered_binds_only_that_one(database: &Database) {
    let console = Replica::start(database);
    let mut fleet = [
        Claimant {
            budget: 4,
            ..Claimant::new("first", 1)
        },
        Claimant::new("other", 2),
    ];
    let [.., shares] = [(); 3].map(|()| fleet.each_mut().map(|it| it.report(&console)));
    assert_eq!(shares, [2, 6]);
    let warnings = shown(&console)["budget"]["warnings"].to_string();
    assert!(warnings.contains("fleet_max_size of only 4"), "{warnings}");
}
