//! Signing in through OpenLDAP and through an OpenID Connect provider.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::process::Process;
use crate::proxies::start_nginx;
use crate::rig::*;
use crate::support::{becomes, eventually};

const WRONG: (u16, &str) = (401, "the user or the password is wrong");

fn start(server: &mut Process) {
    server.start(|port| TcpStream::connect(("127.0.0.1", port)).ok());
}

fn person(name: &str) -> String {
    let classes = "objectClass: account\nobjectClass: simpleSecurityObject";
    format!("dn: uid={name},dc=example\n{classes}\nuid: {name}\nuserPassword: ldap-{name}\n\n")
}

/// `ada` and `c(y)*` are administrators, `bob` is in `sre`, and `eve` is in no group.
fn start_slapd(slapd: &mut Process) {
    let mut entries = "dn: dc=example\nobjectClass: domain\ndc: example\n\n".to_owned();
    entries.extend(["search", "ada", "bob", "c(y)*", "eve"].map(person));
    for (group, members) in [
        ("admins", ["ada", "c(y)*"]),
        ("sre", ["bob", "search"]),
        (r"staff\, EU", ["bob", "search"]),
    ] {
        let members = members
            .map(|it| format!("member: uid={it},dc=example\n"))
            .concat();
        entries += &format!("dn: cn={group},dc=example\nobjectClass: groupOfNames\n{members}\n");
    }
    fs::write(slapd.folder().join("entries.ldif"), entries).unwrap();
    start(slapd);
}

fn modify(slapd: &Process, changes: &str) {
    let (file, url) = (
        slapd.folder().join("changes.ldif"),
        format!("ldap://127.0.0.1:{}", slapd.port()),
    );
    fs::write(&file, changes).unwrap();
    let mut command = Command::new("ldapmodify");
    command.args([
        "-a",
        "-x",
        "-H",
        &url,
        "-D",
        "cn=root,dc=example",
        "-w",
        "open-sesame",
        "-f",
    ]);
    let (status, output) = outcome_of(command.arg(file));
    assert_eq!(status, 0, "{output}");
}

fn with_ldap(database: &Database, url: &str, ca: &str) -> Replica {
    let mut console = Replica::configured("5m", database);
    (console.command)
        .args([
            "--ldap-url",
            url,
            "--directory-ca",
            ca,
            "--ldap-base",
            "dc=example",
        ])
        .args([
            "--ldap-bind-dn",
            "uid=search,dc=example",
            "--ldap-recheck-every",
            "100ms",
        ])
        .args(["--grant", "administrator=CN=Admins, DC=example"])
        .args([
            "--grant",
            "operator:shop=cn=sre,dc=example",
            "--grant",
            r"viewer:shop=cn=staff\, EU,dc=example",
        ])
        .env("LIVEPOOL_CONSOLE_LDAP_PASSWORD", "ldap-search\n");
    console
}

fn credentials(user: &str, password: &str) -> Value {
    json!({"user": user, "password": password})
}

#[test]
#[ignore = "needs slapd: `scripts/servers install`"]
fn ldap_lets_in_only_the_right_person_with_the_right_password() {
    let (database, mut slapd) = (Database::sqlite(), Process::new("slapd"));
    certify(&[slapd.folder()]);
    start_slapd(&mut slapd);
    let url = format!("ldaps://127.0.0.1:{}", slapd.port() + 1);
    let mut console = with_ldap(&database, &url, &ca_in(slapd.folder()));
    console.restart();
    let who = |user, password| {
        let status = console
            .obtain("session", credentials(user, password))
            .get("status");
        json!([status["user"], status["role"]])
    };
    assert_eq!(
        who(" ADA ", "ldap-ada"),
        json!(["ldap:ada", "administrator"])
    );
    assert_eq!(
        who("c(y)*", "ldap-c(y)*"),
        json!(["ldap:c(y)*", "administrator"])
    );
    // This server takes an empty password as an anonymous bind, and matches the full-width letters.
    for (user, password) in [
        ("ada", ""),
        ("ada", "ldap-bob"),
        ("ad*", "ldap-ada"),
        ("ada)(uid=*", "ldap-ada"),
        ("ａｄａ", "ldap-ada"),
        ("(", "x"),
    ] {
        console.refused("POST session", credentials(user, password), WRONG);
    }
    console.refused(
        "POST session",
        credentials("eve", "ldap-eve"),
        (403, "in no group"),
    );

    // A local user of the same name is someone else.
    console.ok("PUT", "users/ada", json!({"password": PASSWORD}));
    console.refused("POST session", credentials("ada", "ldap-ada"), WRONG);
    assert_eq!(who("ada", PASSWORD), json!(["ada", null]));
    assert_eq!(
        who("ldap:ada", "ldap-ada"),
        json!(["ldap:ada", "administrator"])
    );
    console.refused(
        "PUT users/ldap:ada",
        json!({"password": PASSWORD}),
        (409, "come from the directory"),
    );

    (0..5).for_each(|_| console.refused("POST session", credentials("bob", "a guess"), WRONG));
    console.refused(
        "POST session",
        credentials("ldap:Bob", "ldap-bob"),
        (429, "too many attempts"),
    );
    assert!(!console.output().contains("ldap-"), "{}", console.output());

    let stranger = Database::sqlite();
    certify(&[stranger.folder.path()]);
    let mut distrustful = with_ldap(&stranger, &url, &ca_in(stranger.folder.path()));
    distrustful.restart();
    distrustful.refused(
        "POST session",
        credentials("ada", "ldap-ada"),
        (503, "directory"),
    );
    assert!(distrustful.output().contains("certificate"));
}

crate::on_each_database! {
    #[ignore = "needs slapd: `scripts/servers install`"]
    roles_sessions_and_tokens_follow_ldap
}

fn roles_sessions_and_tokens_follow_ldap(database: &Database) {
    let mut slapd = Process::new("slapd");
    certify(&[slapd.folder()]);
    start_slapd(&mut slapd);
    let mut console = with_ldap(
        database,
        &format!("ldap://127.0.0.1:{}", slapd.port()),
        &ca_in(slapd.folder()),
    );
    console.restart();
    console.put("", document(4));
    let bob = console.obtain("session", credentials("bob", "ldap-bob"));
    let token = bob.obtain("tokens", json!({"name": "deploy", "role": "operator"}));
    let role = || token.json("GET", "apps/shop/status", "").1["role"].take();
    assert_eq!(role(), "operator");
    console.ok("PUT", APP, json!({"needs_approval": true}));
    bob.put("", document(5));
    modify(
        &slapd,
        "dn: cn=sre,dc=example\nchangetype: modify\ndelete: member\nmember: uid=bob,dc=example\n",
    );
    becomes(json!("viewer"), role);

    // While the directory is down, its people stay in for an hour.
    slapd.stop("TERM");
    eventually(|| console.output().contains("cannot look people up"));
    assert_eq!(role(), "viewer");
    database.run("UPDATE users SET vouched = vouched - 3600 * 1000");
    token.refused("GET status", "", (401, "through the directory"));
    start(&mut slapd);
    console.restart();
    becomes(json!("viewer"), role);

    // Someone new who gets the name, and the group that still lists it, gets nothing of the old one's.
    console.kill();
    modify(
        &slapd,
        &format!(
            "dn: uid=bob,dc=example\nchangetype: delete\n\n{}",
            person("bob")
        ),
    );
    console.restart();
    becomes(json!([]), || console.get("users")["users"].take());
    console.obtain("session", credentials("bob", "ldap-bob"));
    assert_eq!(console.version(2)["state"], "rejected");
    for old in [bob, token] {
        old.refused("GET status", "", (401, "revoked"));
    }
    assert!(
        console
            .get("audit")
            .to_string()
            .contains("the directory no longer gives them a role")
    );
}

/// This sets the scene, and `sign-in.js` plays the people.
#[test]
#[ignore = "needs Chromium, nginx, slapd and `npm ci`"]
fn people_sign_in_through_both_directories_behind_nginx() {
    let database = Database::sqlite();
    let [mut nginx, mut slapd, mut provider] = ["nginx", "slapd", "oidc"].map(Process::new);
    certify(&[nginx.folder(), slapd.folder(), provider.folder()]);
    let page = format!("https://127.0.0.1:{}/livepool/", nginx.port());
    let account =
        |name: &str, groups: &[&str]| json!({"preferred_username": name, "groups": groups});
    let accounts = json!({
        "1": account("First", &["sre"]),
        "2": account("eve", &["staff"]),
        "3": account("first", &["sre"]),
    });
    let accounts_file = provider.folder().join("accounts.json");
    fs::write(&accounts_file, accounts.to_string()).unwrap();
    fs::write(provider.folder().join("redirect"), &page).unwrap();
    start(&mut provider);
    start_slapd(&mut slapd);

    let mut console = with_ldap(
        &database,
        &format!("ldaps://127.0.0.1:{}", slapd.port() + 1),
        &ca_in(slapd.folder()),
    );
    let issuer = format!("https://127.0.0.1:{}", provider.port());
    (console.command)
        .args([
            "--public-url",
            &page,
            "--oidc-issuer",
            &issuer,
            "--oidc-client-id",
            "console",
        ])
        .args([
            "--oidc-scopes",
            "profile,groups",
            "--grant",
            "operator:shop=sre",
        ])
        .env("LIVEPOOL_CONSOLE_OIDC_SECRET", "open-sesame");
    console.restart();
    start_nginx(&mut nginx, &console, false);
    console.put("", document(4));
    console.ok(
        "PUT",
        "users/first",
        json!({"password": PASSWORD, "role": "administrator"}),
    );

    browse(
        "chromium",
        "sign-in.js",
        &[&page, accounts_file.to_str().unwrap()],
    );
    let users = console.get("users")["users"].take();
    assert_eq!(
        each(&users, "name"),
        json!(["first", "ldap:ada", "oidc:first"])
    );
    assert_eq!(users[2]["roles"], json!({"shop": "operator"}));
    let hours = "SELECT CAST((vouched - created + 60000) / 3600000 AS text) FROM users JOIN tokens ON person = users.name WHERE kind = 'personal'";
    assert_eq!(database.run(hours), ["8"]);
    assert!(!console.output().contains("open-sesame"));
}

#[test]
fn flags_that_cannot_work_are_refused_at_the_start() {
    let database = Database::sqlite();
    let ldap = "--ldap-url ldaps://127.0.0.1:1 --ldap-base dc=example";
    for (flags, cause) in [
        (ldap.to_owned(), "give a group a role with --grant"),
        ("--grant viewer=staff".into(), "--grant needs"),
        (format!("{ldap} --grant viewer=staff"), "the whole name"),
        ("--grant king=staff".into(), "ROLE is viewer"),
        (
            format!("{ldap} --grant viewer=a --ldap-bind-dn cn=a"),
            "LIVEPOOL_CONSOLE_LDAP_PASSWORD",
        ),
        (
            format!("{ldap} --grant viewer=a --ldap-filter cn=a"),
            "in parentheses",
        ),
        (
            "--ldap-url ldaps://a:hunter2@127.0.0.1:1 --ldap-base dc=a".into(),
            "must be ldaps://HOST",
        ),
        (
            "--oidc-issuer http://provider.invalid --oidc-client-id a".into(),
            "must begin with https://",
        ),
        (
            "--public-url https://console.invalid/{app}".into(),
            "only letters",
        ),
        ("--trusted-proxy 10.0.0.0/33".into(), "10.0.0.0/8"),
    ] {
        let mut command = serve();
        command
            .current_dir(&database.folder)
            .args(["--listen", "127.0.0.1:0"]);
        let (status, output) = outcome_of(command.args(flags.split(' ')));
        assert!(
            status != 0 && output.contains(cause) && !output.contains("hunter2"),
            "{flags}: {output}"
        );
    }
}
