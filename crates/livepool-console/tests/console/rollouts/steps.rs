//! Rollouts in several steps, and staging a change again.

use serde_json::json;

use super::{assert_ends, round, stage};
use crate::rig::*;

crate::on_each_database! {
    a_change_goes_in_steps_and_harm_in_a_later_one_rolls_all_back
    a_person_takes_a_held_change_to_its_next_step
    a_change_is_staged_again_on_top_of_what_was_released_since
}

/// Has ten instances report, with that many rejections on those that have the text.
fn report_ten(console: &Client, text: &str, rejected: u32) -> usize {
    let names = Vec::from_iter((0..10).map(|it| format!("web-{it}")));
    let report = |name: &&String| {
        let actor = Actor(console, name);
        let has_it = actor.document() == text;
        actor.report(tasks(1000, if has_it { rejected } else { 0 }));
        has_it
    };
    names.iter().filter(report).count()
}

fn a_change_goes_in_steps_and_harm_in_a_later_one_rolls_all_back(database: &Database) {
    let (console, new) = (Replica::start(database), document(8));
    console.put("", document(4));
    report_ten(&console, &new, 0);
    for (steps, cause) in [
        ("1,,2", "neither"),
        ("50%25,1,10%25", "no larger"),
        ("100%25", "neither"),
    ] {
        console.refused(
            &format!("PUT apps/shop/config?stage={steps}"),
            &new,
            (400, cause),
        );
    }
    // A tenth is the one instance again, so that step is skipped.
    let plan = console.put("stage=1,10%25,+30%25,50%25,100%25&watch=15m", &new);
    assert_eq!(plan["later_steps"], json!(["30%", "50%"]));
    let step = |rejected| {
        (
            report_ten(&console, &new, rejected),
            round(database, &console)["stage"]["step"].take(),
        )
    };
    let steps = [0, 0, 0, 0, 0, 0, 500, 500].map(step);
    assert_eq!(
        json!(steps),
        json!([
            [1, 1],
            [1, 1],
            [1, 3],
            [3, 3],
            [3, 3],
            [3, 4],
            [5, 4],
            [5, 4]
        ])
    );
    assert_ends(
        &console.version(2),
        "rolled_back",
        "50.0% of its tasks were rejected",
    );
    assert_eq!(report_ten(&console, &new, 0), 0);
    let widened = console
        .audit()
        .into_iter()
        .filter(|it| it == "the console widened the rollout of version 2");
    assert_eq!(widened.count(), 2);
}

fn a_person_takes_a_held_change_to_its_next_step(database: &Database) {
    let (console, new) = (Replica::start(database), document(8));
    console.put("", document(4));
    report_ten(&console, &new, 0);
    console.put("stage=1,50%25&watch=15m", &new);
    let [.., version] = [(); 3].map(|()| round(database, &console));
    assert_eq!(version["state"], "held");
    console.refused(
        "POST apps/shop/versions/2/continue?step=2",
        "",
        (409, "at step 1"),
    );
    for (state, instances) in [("staging", 5), ("released", 10)] {
        assert_eq!(console.decide(2, "continue")["state"], state);
        assert_eq!(report_ten(&console, &new, 0), instances);
    }
}

fn a_change_is_staged_again_on_top_of_what_was_released_since(database: &Database) {
    let console = Replica::start(database);
    let changed = "[pools.a]\nmax_size = '${SIZE:8}'\n[pools.A]\n[limits.b]\nmax_size = 2\n";
    stage(&console, "20m", changed.into());
    console.refused(
        "POST apps/shop/versions/2/restage",
        "",
        (409, "not a staged change that was rolled back"),
    );
    console.ok("POST", "apps/shop/versions/2/abort?reason=too+soon", "");
    let url = format!("--url console://{}/shop", console.host());
    let (_, history) = outcome_of(&mut livepool(&format!("history a {url}")));
    assert!(
        history.ends_with("Version 2: Rolled back by root token: too soon\n"),
        "{history}"
    );

    console.put("", "# Ours.\n[pools.a]\nMAX_SIZE = 4\ncore_size = 1\n");
    let (status, said) = outcome_of(&mut livepool(&format!("restage 2 {url}")));
    assert!(
        status == 0
            && said.contains("a: max_size 4 -> ${SIZE:8}")
            && said.contains("Version 4 goes first to"),
        "{said}"
    );
    let version = console.version(4);
    assert_eq!(
        json!([
            version["stage"]["steps"],
            version["stage"]["watch_seconds"],
            version["reason"]
        ]),
        json!([["10%"], 1200.0, "Version 2 again"])
    );
    let expected = "# Ours.\n[pools.a]\nMAX_SIZE = '${SIZE:8}'\ncore_size = 1\n\n[pools.A]\n\n[limits.b]\nmax_size = 2\n";
    assert_eq!(version["text"], expected);
}
