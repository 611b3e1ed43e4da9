//! Passwords, tokens, approval and the audit log.

use serde_json::json;

use crate::rig::*;

crate::on_each_database! {
    with_approval_only_an_administrator_ends_an_override
    the_set_up_links_of_two_replicas_add_one_administrator
    guesses_are_limited_on_every_replica_and_for_a_time
    no_password_or_token_is_stored_or_printed
    a_token_ends_when_it_is_revoked_or_expires_and_has_no_more_than_its_user
    a_new_password_ends_other_sessions_and_one_administrator_stays
    a_change_waits_for_a_second_person_but_taking_it_back_does_not
}

const WRONG: (u16, &str) = (401, "the token is wrong");

fn guesses_are_limited_on_every_replica_and_for_a_time(database: &Database) {
    let replicas = [Replica::start(database), Replica::start(database)];
    replicas[0].put("", document(4));
    replicas[0].add_user("ada", "viewer");
    // The answers must not tell which users exist.
    for user in ["ada", "nobody"] {
        for replica in replicas.iter().cycle().take(5) {
            let guess = json!({"user": user, "password": "a wrong guess"});
            replica.refused(
                "POST session",
                guess,
                (401, "the user or the password is wrong"),
            );
        }
        let right = json!({"user": user, "password": PASSWORD});
        replicas[1].refused("POST session", right, (429, "try again in 15 min"));
    }
    assert_eq!(
        replicas[0].get("audit")["entries"][0]["action"],
        "was locked out of"
    );
    replicas[0].obtain("session", json!({"user": "first", "password": PASSWORD}));

    replicas[0].add_user("nobody", "viewer");
    database.run("UPDATE attempts SET expires = expires - 15 * 60 * 1000");
    replicas[0].obtain("session", json!({"user": "ada", "password": PASSWORD}));
}

fn no_password_or_token_is_stored_or_printed(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    let ada = console.add_user("ada", "viewer");
    let (personal, fleet) = (
        ada.obtain("tokens", json!({"name": "n"})),
        console.for_instances(),
    );
    let (_, refusal) = console.text(
        "POST",
        "session",
        json!({"user": PASSWORD, "password": [PASSWORD]}),
    );

    let hashes = database.run("SELECT password FROM users");
    assert!(hashes.iter().all(|it| it.starts_with("$argon2id$")) && hashes[0] != hashes[1]);
    let tokens = database.run("SELECT hash || name FROM tokens").concat();
    let listed = json!([
        ada.get("tokens"),
        console.get("apps/shop/tokens"),
        console.get("audit"),
        console.get("users")
    ]);
    let seen = format!(
        "{hashes:?} {tokens} {listed} {refusal} {}",
        console.output()
    );
    for secret in [
        PASSWORD,
        ROOT,
        "open-sesame",
        &ada.token,
        &personal.token,
        &fleet.token,
    ] {
        assert!(!seen.contains(secret), "{secret} in {seen}");
    }
}

fn a_token_ends_when_it_is_revoked_or_expires_and_has_no_more_than_its_user(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    console.ok("PUT", "apps/other", "{}");
    let ada = console.add_user("ada", "operator");
    let wide = ada.obtain("tokens", json!({"name": "wide", "role": "administrator"}));
    wide.put("", document(5));
    wide.refused("GET apps/shop/audit", "", (403, "administrator"));
    assert_eq!(each(&wide.get("apps")["apps"], "name"), json!(["shop"]));
    assert!(
        console
            .audit()
            .contains(&"ada (token wide) released version 2".into())
    );
    console.ok("PUT", "apps/shop/grants/ada", json!({"role": "viewer"}));
    wide.refused("PUT apps/shop/config", document(6), (403, "operator"));

    console.ok("PUT", "apps/other/grants/ada", json!({"role": "viewer"}));
    let narrow = ada.obtain(
        "tokens",
        json!({"name": "narrow", "app": "other", "for": "1h"}),
    );
    assert_eq!(each(&narrow.get("apps")["apps"], "name"), json!(["other"]));
    database.run("UPDATE tokens SET expires = expires - 3600 * 1000 WHERE name = 'narrow'");
    narrow.refused("GET apps", "", WRONG);

    let fleet = console.for_instances();
    let id = &console.get("apps/shop/tokens")["tokens"][0]["id"];
    ada.refused(&format!("DELETE tokens/{id}"), "", (404, "no such token"));
    assert_eq!(fleet.config(), document(5));
    console.ok("DELETE", &format!("apps/shop/tokens/{id}"), "");
    fleet.refused("GET apps/shop/config", "", WRONG);

    console.ok("DELETE", "users/ada", "");
    [ada, wide]
        .iter()
        .for_each(|it| it.refused("GET apps", "", WRONG));
}

fn a_new_password_ends_other_sessions_and_one_administrator_stays(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    let here = console.add_user("ada", "viewer");
    let there = console.obtain("session", json!({"user": "ada", "password": PASSWORD}));
    let new = "密码 is a longer one";
    here.refused(
        "PUT password",
        json!({"old": "not the one", "new": new}),
        (422, "old password"),
    );
    here.refused(
        "PUT password",
        json!({"old": PASSWORD, "new": "short"}),
        (422, "10 to 256"),
    );
    here.ok("PUT", "password", json!({"old": PASSWORD, "new": new}));
    there.refused("GET status", "", WRONG);
    here.ok("DELETE", "session", "");
    here.refused("GET status", "", WRONG);
    console.obtain("session", json!({"user": "ada", "password": new}));

    console.refused("DELETE users/first", "", (409, "one user at least"));
    console.refused(
        "PUT users/first",
        json!({"role": null}),
        (409, "one user at least"),
    );
}

fn a_change_waits_for_a_second_person_but_taking_it_back_does_not(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    console.ok("PUT", APP, json!({"needs_approval": true}));
    let [ada, bob] = ["ada", "bob"].map(|it| console.add_user(it, "operator"));
    let adas_token = ada.obtain("tokens", json!({"name": "n", "role": "operator"}));
    let already = console.audit().len();

    assert_eq!(ada.json("PUT", "apps/shop/config", document(8)).0, 202);
    assert_eq!(bob.put("", document(9))["state"], "proposed");
    assert_eq!(console.config(), document(4));
    for author in [&ada, &adas_token] {
        author.refused(
            "POST apps/shop/versions/2/approve",
            "",
            (409, "other than its author"),
        );
    }
    ada.refused(
        "POST apps/shop/versions/2/promote",
        "",
        (409, "is proposed"),
    );
    ada.refused(
        "POST apps/shop/versions/2/restore",
        "",
        (409, "never released"),
    );
    ada.refused(
        "PATCH apps/shop/pools/a?instance=one&for=1h",
        json!({"max_size": 8}),
        (403, "approval"),
    );

    assert_eq!(bob.decide(2, "approve")["approver"], "bob");
    assert_eq!(console.config(), document(8));
    // It was written against a version that is gone.
    ada.refused(
        "POST apps/shop/versions/3/approve",
        "",
        (409, "is rejected"),
    );
    assert_eq!(ada.decide(1, "restore")["state"], "released");
    assert_eq!(console.config(), document(4));
    assert_eq!(ada.decide(1, "restore")["state"], "unchanged");
    // A restore is a release like any other, so taking it back needs no approval. Going further back does.
    assert_eq!(ada.decide(2, "restore")["state"], "released");
    assert_eq!(ada.decide(1, "restore")["state"], "proposed");

    let expected = [
        "ada proposed version 2",
        "bob proposed version 3",
        "bob approved version 2",
        "the console superseded version 3",
        "bob released version 2",
        "ada released version 4",
        "ada released version 5",
        "ada proposed version 6",
    ];
    assert_eq!(console.audit()[already..], expected);
    let changes = &console.get("audit")["entries"][2]["changes"];
    assert_eq!(
        changes[0],
        json!({"pool": "a", "key": "max_size", "old": "8", "new": "4"})
    );
}

fn with_approval_only_an_administrator_ends_an_override(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    console.ok("PUT", APP, json!({"needs_approval": true}));
    let (operator, one) = (console.add_user("ada", "operator"), Actor(&console, "one"));
    one.report(tasks(1, 0));
    console.ok(
        "PATCH",
        "apps/shop/pools/a?instance=one&for=1h",
        json!({"max_size": 8}),
    );

    operator.refused(
        "DELETE apps/shop/instances/one/override",
        "",
        (403, "only an administrator"),
    );
    assert_eq!(one.document(), document(8));
    console.ok("DELETE", "apps/shop/instances/one/override", "");
    assert_eq!(one.document(), document(4));
}

fn the_set_up_links_of_two_replicas_add_one_administrator(database: &Database) {
    let replicas = [(); 2].map(|()| {
        let mut replica = Replica::stopped(database);
        replica.command.args(["--database", &database.url]);
        replica.restart();
        replica
    });
    // Each request is let in, and asked for its body, before either has sent that.
    let body = json!({"password": PASSWORD}).to_string();
    let admitted = replicas.each_ref().map(|replica| {
        let token = replica
            .output()
            .split_once("#token=")
            .unwrap()
            .1
            .trim()
            .to_owned();
        let request = format!("PUT /api/v1/users/user{}", replica.port);
        replica.with(&token).begin(&request, body.len())
    });
    assert_eq!(admitted.map(|it| it.finish(&body)), [200, 401]);
    assert_eq!(database.run("SELECT name FROM users").len(), 1);
}
