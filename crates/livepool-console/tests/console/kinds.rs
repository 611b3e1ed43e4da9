//! Limits and external pools, in real registries that follow the console.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use livepool::{External, Limit, Registry, State, Usage};
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{BRIEF, becomes, eventually, panic_quietly};

crate::on_each_database! {
    their_figures_add_up_and_what_is_unknown_stays_so
    an_edit_goes_under_the_table_of_its_kind
    an_edit_is_checked_against_its_kind
    a_size_by_cpus_is_left_to_each_instance
    a_rule_of_the_code_and_failures_reach_the_console
    a_document_that_instances_will_refuse_gets_a_warning
    a_name_keeps_its_case_and_a_change_of_kind_shows
    an_override_keeps_the_kind_of_what_the_document_lacks
    a_harmful_change_to_a_limit_is_rolled_back_and_a_harmless_one_promoted
    a_change_to_an_external_pool_waits_for_a_person
}

const DOCUMENT: &str =
    "[defaults]\nqueue_timeout = '9s'\n\n[limits.pay]\nmax_size = 8 # theirs\nqueue_capacity = 0\n";

/// An instance with the document's limit `pay`, and three members that only its code has: the limit
/// `memory`, the external pool `db`, and `io`, which cannot be resized.
struct Service {
    registry: Registry,
    pay: Limit,
    db_size: Arc<AtomicUsize>,
}

fn fleet<const N: usize>(console: &Replica, names: [&str; N]) -> [Service; N] {
    console.put("", DOCUMENT);
    let fleet = names.map(|name| {
        let registry = console.instance(name).open().unwrap();
        registry.limit(Limit::builder("memory")).unwrap();
        let [db_size, read, set] = {
            let size = Arc::new(AtomicUsize::new(10));
            [(); 3].map(|()| Arc::clone(&size))
        };
        let db = External::new(move || Usage::new(read.load(SeqCst), 3));
        let db = db.on_resize(move |size| set.store(size, SeqCst));
        registry.attach("db", db).unwrap();
        let io = External::new(|| Usage::new(2, 1).waiting(5));
        registry.attach("io", io).unwrap();
        let pay = registry.get_limit("pay").unwrap();
        Service {
            registry,
            pay,
            db_size,
        }
    });
    for (name, size) in [("db", 10), ("io", 2)] {
        becomes(json!(size * N), || {
            pool(console, name)["fleet"]["max_size"].take()
        });
    }
    fleet
}

fn pool(console: &Client, name: &str) -> Value {
    console.json("GET", &format!("{APP}/pools/{name}"), "").1
}

fn set(console: &Client, target: &str, settings: Value) -> Value {
    console.ok("PATCH", &format!("{APP}/pools/{target}"), settings)
}

fn fields<const N: usize>(object: &Value, keys: [&str; N]) -> Value {
    keys.map(|key| object[key].clone()).into()
}

fn their_figures_add_up_and_what_is_unknown_stays_so(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    let fleet = fleet(&console, ["one", "two"]);
    let _permits = fleet.each_ref().map(|it| {
        it.pay.try_acquire().unwrap().fail();
        it.pay
            .task()
            .name("refund")
            .weight(3)
            .try_acquire()
            .unwrap()
    });
    let broken = External::new(|| panic_quietly());
    fleet[0].registry.attach("broken", broken).unwrap();

    let keys = ["in_use", "limit", "queued", "failed", "threads"];
    for (name, kind, figures) in [
        ("pay", "limit", json!([6, 16, 0, 2, null])),
        ("db", "external", json!([6, 20, null, null, null])),
        ("io", "external", json!([2, 4, 10, null, null])),
        ("broken", "external", json!([null, null, null, null, null])),
    ] {
        becomes(json!([kind, figures]), || {
            let pool = pool(&console, name);
            json!([pool["kind"], fields(&pool["stats"], keys)])
        });
    }
    let holders = console.get("apps/shop/pools/pay/workers");
    let holder = fields(&holders["workers"][1]["task"], ["name", "weight"]);
    assert_eq!(
        json!([holders["kind"], holder]),
        json!(["limit", ["refund", 3]])
    );
    assert_eq!(pool(&console, "pay")["layers"]["queue_timeout"], "instance");
    eventually(|| {
        let warnings = pool(&console, "broken")["instances"][0]["warnings"].to_string();
        warnings.contains("its callback panicked")
    });

    let keys = ["in_use", "utilisation", "completed_rate", "queue_capacity"];
    let latest = |name: &str| {
        let history = console.get(&format!("{APP}/pools/{name}/samples"));
        let samples = history["samples"].as_array().unwrap();
        samples.last().map(|it| fields(it, keys))
    };
    becomes(Some(json!([6, 0.3, null, null])), || latest("db"));
    becomes(Some(json!([null, null, null, null])), || latest("broken"));
    let trends = each(&console.get("apps/shop/pools")["pools"], "trend");
    assert_eq!(
        trends[0],
        json!({"completed_rate": [], "utilisation_percent": []})
    );
    assert_eq!(trends[1]["completed_rate"], json!([]));
    assert_ne!(trends[1]["utilisation_percent"], json!([]));
}

fn an_edit_goes_under_the_table_of_its_kind(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    let [one] = fleet(&console, ["one"]);
    let plan = set(&console, "pay", json!({"max_size": 100_000}));
    let change = json!({"pool": "pay", "key": "max_size", "old": "8", "new": "100000"});
    assert_eq!(plan["changes"], json!([change]));
    set(&console, "memory", json!({"max_size": "512 MiB"}));
    set(&console, "db", json!({"max_size": 30}));

    let added = "\n[limits.memory]\nmax_size = \"512MiB\"\n\n[external.db]\nmax_size = 30\n";
    assert_eq!(console.config(), DOCUMENT.replace('8', "100000") + added);
    let memory = one.registry.get_limit("memory").unwrap();
    becomes([100_000, 512 << 20, 30], || {
        let [pay, memory] = [&one.pay, &memory].map(|it| it.settings().max_size);
        [pay, memory, one.db_size.load(SeqCst)]
    });
    assert_eq!(pool(&console, "db")["layers"]["max_size"], "document");
    let history = console.get("apps/shop/changes?pool=db");
    assert_eq!(each(&history["changes"], "number"), json!([4]));

    set(&console, "db", json!({"max_size": null}));
    becomes(10, || one.db_size.load(SeqCst));
}

fn an_edit_is_checked_against_its_kind(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    let _fleet = fleet(&console, ["one"]);
    for (target, settings, cause) in [
        ("pay", json!({"core_size": 1}), "a limit has min_size"),
        ("pay", json!({"min_size": 9}), "above max_size 8"),
        (
            "pay",
            json!({"max_size": 0}),
            "max_size: must be at least 1",
        ),
        ("db", json!({"queue_capacity": 1}), "only max_size"),
        (
            "io",
            json!({"max_size": 4}),
            "on \"one\", this external pool has no on_resize",
        ),
        (
            "io?instance=one&for=1h",
            json!({"max_size": 4}),
            "no on_resize",
        ),
    ] {
        console.refused(
            &format!("PATCH {APP}/pools/{target}"),
            settings,
            (422, cause),
        );
    }
    assert_eq!(console.config(), DOCUMENT);
    let is_fixed = |name| pool(&console, name)["has_fixed_size"].take();
    assert_eq!(["db", "io"].map(is_fixed), [false, true]);
}

fn a_document_that_instances_will_refuse_gets_a_warning(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    let _fleet = fleet(&console, ["one", "two"]);
    let harmless =
        "[external.io]\nmax_size = 2\n[external.db]\nmax_size = 4\n[pools.new]\n[limits.pay]";
    assert_eq!(console.put("dry_run=true", harmless)["warnings"], json!([]));
    let warnings = json!([
        r#""io" on "one", "two" has no on_resize to take max_size 4, so each will refuse this whole document"#,
        r#""pay" on "one", "two" belongs under limits, not pools, so each will refuse this whole document if its program uses that pool"#,
    ]);
    for query in ["dry_run=true", ""] {
        let plan = console.put(query, "[pools.pay]\n[external.io]\nmax_size = 4");
        assert_eq!(plan["warnings"], warnings);
    }
    assert_eq!(pool(&console, "pay")["kind"], "limit");
}

fn a_name_keeps_its_case_and_a_change_of_kind_shows(database: &Database) {
    let console = Replica::start(database);
    let text =
        "[LIMITS.Pay]\nMax_Size = 8\n[LIMITS.pay]\nmax_size = 2\n[External.DB]\nmax_size = 5\n";
    console.put("", text);
    for (name, old) in [("Pay", "8"), ("DB", "5")] {
        assert_eq!(pool(&console, name)["written"], json!({"max_size": old}));
        let plan = set(&console, name, json!({"max_size": 9}));
        assert_eq!(each(&plan["changes"], "pool"), json!([name]));
    }
    assert_eq!(console.config(), text.replace(['8', '5'], "9"));
    assert_eq!(pool(&console, "DB")["stats"]["in_use"], Value::Null);

    let plan = console.put("", console.config().replace("LIMITS.pay", "pools.pay"));
    let change = json!({"pool": "pay", "key": "kind", "old": "limit", "new": "threads"});
    assert_eq!(plan["changes"], json!([change]));
    assert_eq!(pool(&console, "pay")["stats"]["threads"], 0);

    console.put("", "limits:\n  Pay: {max_size: 8}\n");
    set(&console, "Pay", json!({"max_size": 7}));
    assert_eq!(console.config().trim(), "[limits.Pay]\nmax_size = 7");
}

fn an_override_keeps_the_kind_of_what_the_document_lacks(database: &Database) {
    let mut console = Replica::reporting_every("100ms", database);
    let fleet = fleet(&console, ["one", "two"]);
    let sizes = || {
        fleet.each_ref().map(|it| {
            let memory = it.registry.get_limit("memory").unwrap();
            let [pay, memory] = [&it.pay, &memory].map(|it| it.settings().max_size);
            [pay, memory, it.db_size.load(SeqCst)]
        })
    };
    for name in ["pay", "memory", "db"] {
        let target = format!("{name}?instance=one&for=1h");
        set(&console, &target, json!({"max_size": 20}));
    }
    becomes([[20, 20, 20], [8, 100, 10]], sizes);

    console.restart();
    set(&console, "pay", json!({"max_size": 9}));
    becomes([[9, 20, 20], [9, 100, 10]], sizes);
    console.ok("DELETE", "apps/shop/instances/one/override", "");
    becomes([[9, 100, 10]; 2], sizes);
}

/// Takes four permits at a time, for as long as the limit runs.
fn load(fleet: &[Service]) {
    for limit in fleet.iter().map(|it| it.pay.clone()) {
        thread::spawn(move || {
            while limit.state() == State::Running {
                drop([(); 4].map(|()| limit.try_acquire()));
                thread::park_timeout(BRIEF);
            }
        });
    }
}

/// Stages a size, and returns the state and the outcome that follow from the watch.
fn stage(console: &Client, name: &str, size: u32, watch: &str) -> String {
    let target = format!("{name}?stage=1&watch={watch}");
    let number = set(console, &target, json!({"max_size": size}))["number"].as_u64();
    let version = || console.version(number.unwrap() as u32);
    eventually(|| version()["state"] != "staging");
    fields(&version(), ["state", "outcome"]).to_string()
}

fn a_harmful_change_to_a_limit_is_rolled_back_and_a_harmless_one_promoted(database: &Database) {
    let console = Replica::reporting_every("500ms", database);
    let fleet = fleet(&console, ["one", "two"]);
    let sizes = || fleet.each_ref().map(|it| it.pay.settings().max_size);
    load(&fleet);
    let end = stage(&console, "pay", 1, "1h");
    assert!(
        end.contains("rolled_back") && end.contains("were rejected, against 0.0%"),
        "{end}"
    );
    becomes([8; 2], sizes);

    let end = stage(&console, "pay", 16, "5s");
    assert!(
        end.contains("released") && end.contains("no worse"),
        "{end}"
    );
    becomes([16; 2], sizes);
    fleet.iter().for_each(|it| it.pay.shutdown());
}

fn a_change_to_an_external_pool_waits_for_a_person(database: &Database) {
    let console = Replica::reporting_every("500ms", database);
    let fleet = fleet(&console, ["one", "two"]);
    // The limit's traffic must not vouch for the external pool.
    load(&fleet);
    let end = stage(&console, "db", 1, "3s");
    assert!(
        end.contains("held") && end.contains("does not count its tasks"),
        "{end}"
    );
    assert_eq!(
        each(&console.version(2)["stage"]["pools"], "name"),
        json!(["pay"])
    );
    console.decide(2, "promote");
    becomes([1; 2], || {
        fleet.each_ref().map(|it| it.db_size.load(SeqCst))
    });
    fleet.iter().for_each(|it| it.pay.shutdown());
}

fn a_size_by_cpus_is_left_to_each_instance(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    console.put(
        "",
        "[defaults]\ncore_size = 'cpus'\n\n[pools.a]\nmax_size = 1\n",
    );
    let plan = set(&console, "a", json!({"max_size": "3*CPUS"}));
    assert_eq!(
        fields(&plan["changes"][0], ["old", "new"]),
        json!(["1", "3 * cpus"])
    );
    assert!(
        Actor(&console, "any")
            .document()
            .ends_with("max_size = \"3 * cpus\"\n")
    );
    let expressions = json!({"core_size": "cpus", "max_size": "3 * cpus"});
    assert_eq!(pool(&console, "a")["settings"]["max_size"], "3 * cpus");
    assert_eq!(pool(&console, "a")["expressions"], expressions);

    let registry = console.instance("one").open().unwrap();
    let cpus = thread::available_parallelism().unwrap().get();
    becomes(json!(3 * cpus), || {
        pool(&console, "a")["settings"]["max_size"].take()
    });
    set(
        &console,
        "a?instance=one&for=1h",
        json!({"max_size": "cpus + 40"}),
    );
    becomes(cpus + 40, || max_size(&registry));
}

fn a_rule_of_the_code_and_failures_reach_the_console(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    console.put("", DOCUMENT);
    let registry = console.instance("one").open().unwrap();
    let pay = Limit::builder("pay").validate(|it| match it.max_size {
        ..=8 => Ok(()),
        _ => Err("they take 8".into()),
    });
    let pay = registry.limit(pay).unwrap();
    set(&console, "pay", json!({"max_size": 500}));
    eventually(|| {
        let instance = console.json("GET", &format!("{APP}/instances/one"), "").1;
        (instance["error"].as_str()).is_some_and(|it| it.ends_with("limits.pay: they take 8"))
    });
    assert_eq!(pay.settings().max_size, 8);

    (0..500).for_each(|_| pay.try_acquire().unwrap().fail());
    becomes(json!("tasks are failing"), || {
        pool(&console, "pay")["health"]["reason"].take()
    });
}
