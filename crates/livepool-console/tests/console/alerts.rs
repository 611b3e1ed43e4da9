//! Real instances whose alerts the console sends, to a webhook of the test's.

use livepool::Registry;
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{Counter, Log, becomes, eventually};
use crate::web::Response::Whole;
use crate::web::Server;

crate::on_each_database! {
    one_fault_on_many_instances_is_one_message_from_two_replicas
    an_instance_sends_its_own_when_the_console_cannot
    the_console_tells_of_proposals_and_rollbacks_and_retries
    trouble_ends_only_when_each_instance_is_known_to_be_well
    after_a_lost_message_the_instances_send_their_own
}

fn receiver() -> (Server, Log<Value>) {
    receiver_unless(|| false)
}

/// Logs the requests that it does not refuse.
fn receiver_unless(is_busy: impl Fn() -> bool + Send + Sync + 'static) -> (Server, Log<Value>) {
    let messages = Log::new();
    let log = messages.clone();
    let server = Server::start(0, None, move |request| {
        if is_busy() {
            return Whole(503, "busy".into());
        }
        log.add(serde_json::from_str(&request.body).unwrap());
        Whole(200, String::new())
    });
    (server, messages)
}

/// The pool `a` is `queue_full` once it is filled, and not while one task passes through.
fn alerting(url: &str, max_size: usize) -> String {
    format!(
        "[alerts]\ncheck_every = '20ms'\nrules.changed.enabled = false\nrules.busy.enabled = false\n\
         rules.stalled.enabled = false\nrules.queue_full.for = '0s'\n\
         [alerts.channels.ops]\nkind = 'webhook'\nurl = '{url}'\n{}queue_capacity = 2\n",
        document(max_size)
    )
}

fn url_of(server: &Server) -> String {
    format!("http://127.0.0.1:{}/hook", server.port)
}

/// Returns once the instance has heard the answer to a report, and so knows who sends its alerts.
fn reporting(console: &Replica, name: &str) -> Registry {
    reporting_through(console.port, console, name)
}

fn reporting_through(port: u16, console: &Replica, name: &str) -> Registry {
    let registry = console
        .instance(name)
        .hosts([format!("127.0.0.1:{port}")])
        .open()
        .unwrap();
    for done in 1..=2 {
        registry.get("a").unwrap().execute(|| ()).unwrap();
        let instance = || {
            console
                .json("GET", &format!("{APP}/instances/{name}"), "")
                .1
        };
        becomes(json!(done), || {
            instance()["pools"][0]["stats"]["completed"].clone()
        });
    }
    registry
}

fn fill(registry: &Registry) -> crate::support::Gate {
    let pool = registry.get("a").unwrap();
    let gate = crate::support::occupy(&pool, 1);
    (0..2).for_each(|_| pool.execute(|| ()).unwrap());
    gate
}

fn fields(messages: &Log<Value>, names: [&str; 3]) -> Value {
    Value::from_iter(
        messages
            .events()
            .iter()
            .map(|it| json!(names.map(|name| &it[name]))),
    )
}

fn one_fault_on_many_instances_is_one_message_from_two_replicas(database: &Database) {
    let replicas = [(); 2].map(|()| Replica::reporting_every("1s", database));
    let (server, messages) = receiver();
    replicas[0].put("", alerting(&url_of(&server), 1));
    replicas[0].ok("PUT", APP, json!({"sends_alerts": true}));
    let fleet = std::thread::scope(|scope| {
        let replicas = &replicas;
        let start =
            |n: usize| scope.spawn(move || reporting(&replicas[n % 2], &format!("web-{n}")));
        [0, 1, 2, 3].map(start).map(|it| it.join().unwrap())
    });
    let told = || fields(&messages, ["rule", "status", "instances"]);
    let firing = json!(["queue_full", "firing", ["web-0", "web-1", "web-2"]]);

    let gates = Vec::from_iter(fleet[..3].iter().map(fill));
    becomes(json!([firing]), told);
    let text = messages.events()[0]["text"].to_string();
    assert!(text.contains("on 3 of 4 instances"), "{text}");

    gates.iter().for_each(|it| it.open());
    let resolved = json!(["queue_full", "resolved", ["web-0", "web-1", "web-2"]]);
    becomes(json!([firing, resolved]), told);
    let sent = |it: &Replica| it.metric("alerts_total{outcome=\"sent\"}").unwrap_or(0.0);
    becomes(2.0, || replicas.iter().map(sent).sum::<f64>());
}

fn an_instance_sends_its_own_when_the_console_cannot(database: &Database) {
    let (mut console, (server, messages)) =
        (Replica::reporting_every("100ms", database), receiver());
    let told = || fields(&messages, ["status", "rule", "instances"]);
    // Only the console's messages list instances. Here it has another address for the channel than the instances have.
    console
        .command
        .env("LIVEPOOL_ALERT_HOOK", url_of(&server) + "?other");
    console.restart();
    console.put("", alerting(&format!("${{HOOK:{}}}", url_of(&server)), 1));
    console.ok("PUT", APP, json!({"sends_alerts": true}));
    let one = reporting(&console, "one");
    let _gate = fill(&one);
    becomes(json!([["firing", "queue_full", null]]), told);

    console.put("", alerting(&url_of(&server), 1));
    let two = reporting(&console, "two");
    console.kill();
    let _gate = fill(&two);
    becomes(json!(["firing", "queue_full", null]), || told()[1].clone());
}

fn the_console_tells_of_proposals_and_rollbacks_and_retries(database: &Database) {
    let recoveries = Counter::default();
    let seen = recoveries.clone();
    let (console, (server, messages)) = (
        Replica::reporting_every("100ms", database),
        receiver_unless(move || seen.get() == 0),
    );
    let warnings = || console.get(&format!("{APP}/status"))["alert_warnings"].to_string();
    console.put("", alerting("${HOOK:}", 1));
    console.ok("PUT", APP, json!({"sends_alerts": true}));
    assert!(warnings().contains("needs a variable LIVEPOOL_ALERT_NAME"));

    console.put("", alerting(&url_of(&server), 1));
    console.ok("PUT", APP, json!({"needs_approval": true}));
    let [ada, bob] = ["ada", "bob"].map(|it| console.add_user(it, "administrator"));
    ada.put("reason=peak", alerting(&url_of(&server), 2));
    eventually(|| warnings().contains("HTTP 503: busy"));
    recoveries.add();
    becomes(1, || messages.events().len());
    let text = messages.events()[0]["text"].to_string();
    for part in [
        "Version 3 by ada waits for approval",
        "Why: peak",
        "max_size 1 -> 2",
    ] {
        assert!(text.contains(part), "{text}");
    }
    becomes("[]".to_owned(), warnings);

    bob.decide(3, "reject");
    console.ok("PUT", APP, json!({"needs_approval": false}));
    let _fleet = ["one", "two"].map(|name| reporting(&console, name));
    ada.put("stage=1", alerting(&url_of(&server), 3));
    bob.decide(4, "abort");
    becomes(json!(["proposed", "rolled_back"]), || {
        each(&json!(messages.events()), "rule")
    });
}

fn trouble_ends_only_when_each_instance_is_known_to_be_well(database: &Database) {
    let (console, (server, messages)) = (Replica::reporting_every("100ms", database), receiver());
    console.put("", alerting(&url_of(&server), 1));
    console.ok("PUT", APP, json!({"sends_alerts": true}));
    let told = || fields(&messages, ["status", "instances", "summary"]);
    let cuts = Counter::default();
    let seen = cuts.clone();
    let relay = Relay::to(console.port, move |_| {
        if seen.get() > 0 {
            Fate::Lost
        } else {
            Fate::Passed
        }
    });
    let (lost, other) = (
        reporting_through(relay.port, &console, "lost"),
        reporting(&console, "other"),
    );
    let _gate = fill(&lost);
    becomes(json!("firing"), || told()[0][0].clone());

    // It goes silent while it is in trouble. The next instance's trouble is within the quiet period, and ends.
    cuts.add();
    drop(lost);
    let state = || console.get(&format!("{APP}/instances/lost"))["standing"].clone();
    becomes(json!("silent"), state);
    let gate = fill(&other);
    let rows = |status| {
        database
            .run(&format!(
                "SELECT instance FROM alerts WHERE status = '{status}'"
            ))
            .len()
    };
    becomes(1, || rows("firing"));
    gate.open();
    becomes(1, || rows("resolved"));
    // A later message is the sign that a false end would have gone by now.
    console.ok("PUT", APP, json!({"needs_approval": true}));
    let _witness = reporting(&console, "witness");
    console
        .add_user("ada", "operator")
        .put("", alerting(&url_of(&server), 2));
    becomes(json!(["queue_full", "proposed"]), || {
        each(&json!(messages.events()), "rule")
    });

    let _restarted = reporting(&console, "lost");
    becomes(json!(["resolved", ["lost", "other"]]), || {
        json!([told()[2][0], told()[2][1]])
    });
}

fn after_a_lost_message_the_instances_send_their_own(database: &Database) {
    let (calls, own) = (Counter::default(), Log::new());
    let log = own.clone();
    let server = Server::start(0, None, move |request| {
        log.add(request.body.contains("\"instances\""));
        Whole(if calls.add() == 0 { 403 } else { 200 }, String::new())
    });
    let console = Replica::reporting_every("100ms", database);
    console.put("", alerting(&url_of(&server), 1));
    console.ok("PUT", APP, json!({"sends_alerts": true}));
    let [one, two] = ["one", "two"].map(|name| reporting(&console, name));
    let _gate = fill(&one);
    eventually(|| {
        console.get(&format!("{APP}/status"))["alert_warnings"]
            .to_string()
            .contains("403")
    });
    let _gate = fill(&two);
    becomes(vec![true, false], || own.events());
}
