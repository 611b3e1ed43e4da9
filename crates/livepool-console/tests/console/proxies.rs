//! The console's own TLS, and nginx in front of it.

use std::fs;
use std::process::{Command, Stdio};

use livepool::Registry;
use serde_json::json;

use crate::process::Process;
use crate::rig::*;
use crate::support::{becomes, eventually};

#[test]
fn a_new_certificate_is_used_without_a_restart_and_a_broken_one_is_not() {
    let database = Database::sqlite();
    let folder = database.folder.path();
    Replica::start(&database).put("", document(4));
    certify(&[folder]);
    let flags = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
    let console = Replica::with_flags(&database, &flags);
    let url = format!(
        "console://{}/shop?token={ROOT}&ca={}",
        console.host(),
        ca_in(folder)
    );
    let can_join = || Registry::open(&url).is_ok_and(|it| max_size(&it) == 4);
    assert!(can_join() && console.output().contains("Page      https://"));
    assert_eq!(console.try_send("GET", "/healthz", b""), None);

    certify(&[folder]);
    // Notepad saves a file with a byte order mark and CRLF.
    let key = fs::read_to_string(folder.join("key.pem")).unwrap();
    fs::write(
        folder.join("key.pem"),
        format!("\u{feff}{}", key.replace('\n', "\r\n")),
    )
    .unwrap();
    eventually(can_join);

    let other = tempfile::tempdir().unwrap();
    certify(&[other.path()]);
    fs::rename(other.path().join("key.pem"), folder.join("key.pem")).unwrap();
    eventually(|| console.output().contains("with the key"));
    assert!(can_join());
    let (status, output) = outcome_of(serve().current_dir(folder).args(flags));
    assert!(
        status == 1 && output.contains(r#"cannot use "cert.pem" with the key "key.pem""#),
        "{output}"
    );
}

/// The manual's own configuration, under the prefix `/livepool`. Its address is 127.0.0.9 to the console.
pub fn start_nginx(nginx: &mut Process, console: &Replica, strips_prefix: bool) {
    let manual = include_str!("../../../../docs/deploying.md");
    let location = manual
        .split("```nginx")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let upstream = format!("{}{}", console.host(), if strips_prefix { "/" } else { "" });
    let server = format!(
        "proxy_bind 127.0.0.9; {}",
        location.replace("127.0.0.1:9899", &upstream)
    );
    fs::write(nginx.folder().join("server.conf"), server).unwrap();
    nginx.start(|port| std::net::TcpStream::connect(("127.0.0.1", port)).ok());
}

#[test]
#[ignore = "needs nginx: `scripts/servers install`"]
fn instances_and_the_command_work_under_a_prefix_that_nginx_keeps_or_strips() {
    for strips_prefix in [false, true] {
        let (database, mut nginx) = (Database::sqlite(), Process::new("nginx"));
        let (host, ca) = (format!("127.0.0.1:{}", nginx.port()), ca_in(nginx.folder()));
        let page = format!("https://{host}/livepool");
        let console = Replica::with_flags(&database, &["--public-url", &page]);
        certify(&[nginx.folder()]);
        start_nginx(&mut nginx, &console, strips_prefix);
        // This is above the limit that nginx has by default.
        console.put("", document(4) + &"# A comment.\n".repeat(100_000));

        let url = format!("console://{host}/shop?base=/livepool&ca={ca}");
        let registry = Registry::builder(&url)
            .token(console.for_instances().token)
            .open()
            .unwrap();
        let (status, output) = outcome_of(&mut livepool(&format!("set a max_size=5 --url {url}")));
        assert_eq!(status, 0, "{output}");
        becomes(5, || max_size(&registry));
        becomes(json!([2]), || {
            each(&console.get("apps/shop/instances")["instances"], "version")
        });

        let mut demo = livepool(&format!("demo --listen 127.0.0.1:0 --join {page}/"));
        let _demo = Running(
            demo.env("SSL_CERT_FILE", &ca)
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let mut list = livepool(&format!("list --url {page} --app demo"));
        list.env("SSL_CERT_FILE", &ca);
        becomes(json!(1), || {
            console.json("GET", "apps/demo/status", "").1["instances"].take()
        });
        assert!(outcome_of(&mut list).1.contains("query"));
    }
}

#[test]
#[ignore = "needs nginx: `scripts/servers install`"]
fn behind_a_trusted_proxy_wrong_passwords_lock_out_only_the_address_that_sent_them() {
    let (database, mut nginx) = (Database::sqlite(), Process::new("nginx"));
    let console = Replica::with_flags(&database, &["--trusted-proxy", "127.0.0.9/32"]);
    certify(&[nginx.folder()]);
    start_nginx(&mut nginx, &console, true);
    console.put("", document(4));
    console.add_user("ada", "viewer");
    let sign_in = |origin: &str, from: &str, claimed: &str, password: &str| {
        let mut curl = Command::new("curl");
        curl.args([
            "-s",
            "--noproxy",
            "*",
            "--cacert",
            &ca_in(nginx.folder()),
            "--interface",
            from,
        ]);
        curl.args([
            "-H",
            &format!("X-Forwarded-For: {claimed}"),
            &format!("{origin}/api/v1/session"),
        ]);
        outcome_of(curl.args([
            "-d",
            &json!({"user": "ada", "password": password}).to_string(),
        ]))
        .1
    };
    let origins = [
        format!("https://127.0.0.1:{}/livepool", nginx.port()),
        format!("http://{}", console.host()),
    ];
    // The guesser claims a new address each time, through the proxy and past it.
    for nth in 0..5 {
        let reply = sign_in(
            &origins[nth % 2],
            "127.0.0.2",
            &format!("192.0.2.{nth}"),
            "a guess",
        );
        assert!(reply.contains("is wrong"), "{reply}");
    }
    assert!(sign_in(&origins[0], "127.0.0.2", "127.0.0.3", PASSWORD).contains("too many attempts"));
    assert!(sign_in(&origins[0], "127.0.0.3", "127.0.0.2", PASSWORD).contains("token"));
    assert_eq!(console.get("audit")["entries"][0]["subject"], "127.0.0.3");
}
