//! The commands that talk to a service, and the demo.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;

use livepool::{Admin, External, Limit, Pool, Registry, Usage};
use serde_json::Value;

const TOKEN: &str = "open-sesame";

fn livepool(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_livepool"));
    command.env_clear().args(arguments.split(' '));
    command
}

/// The exit status, and the output followed by the errors.
fn run(url: &str, token: &str, arguments: &str) -> (i32, String) {
    let ran = livepool(arguments)
        .env("LIVEPOOL_TOKEN", token)
        .args(["--url", url])
        .output()
        .unwrap();
    (
        ran.status.code().unwrap(),
        String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap(),
    )
}

fn service() -> (Registry, Admin, String) {
    let registry = Registry::new();
    registry
        .pool(Pool::builder("a/b").core_size(2).max_size(4))
        .unwrap();
    let admin = registry.serve_with_token("127.0.0.1:0", TOKEN).unwrap();
    let url = admin.local_addr().to_string();
    (registry, admin, url)
}

#[test]
fn set_clear_and_undo_change_the_pool_and_show_in_the_history() {
    let (registry, _admin, url) = service();
    let pool = registry.get("a/b").unwrap();
    #[rustfmt::skip]
    let steps = [
        ("set a/b max_size=8 --dry-run", "a/b: max_size 4 -> 8 (dry run at version 1; nothing was changed)\n", 4),
        ("set a/b max_size=8 run_timeout=1m --if-version 1", "a/b: max_size 4 -> 8, run_timeout none -> 60s\n", 8),
        ("set a/b max_size=16 --for 1h", "a/b: max_size 8 -> 16 until 20", 16),
        ("undo a/b", "a/b: max_size 16 -> 8\n", 8),
        ("clear a/b run_timeout", "a/b: run_timeout 60s -> none\n", 8),
        ("clear a/b", "a/b: max_size 8 -> 4\n", 4),
    ];
    for (command, expected, max) in steps {
        let (status, output) = run(&url, TOKEN, command);
        assert!(
            status == 0 && output.starts_with(expected),
            "{command}: {output}"
        );
        assert_eq!(pool.settings().max_size, max);
    }
    let (_, history) = run(&url, "", "history a/b");
    assert!(
        history.contains("max_size 16 -> 8 (undoes 2)") && history.contains("admin 127.0.0.1"),
        "{history}"
    );
    let json: Value = serde_json::from_str(&run(&url, "", "history --json").1).unwrap();
    assert_eq!(json["changes"].as_array().unwrap().len(), 5);
}

#[test]
fn list_and_threads_show_names_as_text() {
    let (registry, _admin, url) = service();
    let pool = registry
        .pool(Pool::builder("订单\u{1b}[2J").max_size(1))
        .unwrap();
    let ((start, started), (_end, ended)) = (mpsc::channel(), mpsc::channel::<()>());
    let task = move || {
        start
            .send(())
            .ok()
            .and(ended.recv().ok())
            .unwrap_or_default()
    };
    pool.task().name("in\nvoice\u{202e}").execute(task).unwrap();
    started.recv().unwrap();

    let (_, list) = run(&url, "", "list");
    let row = Vec::from_iter(
        list.lines()
            .nth(2)
            .unwrap()
            .split("  ")
            .map(str::trim)
            .filter(|it| !it.is_empty()),
    );
    assert_eq!(
        (row[0], &row[2..8]),
        ("订单\\u{1b}[2J", &["1", "1", "1", "1", "0/1024", "0"][..])
    );
    let (_, threads) = run(&url, "", "threads 订单\u{1b}[2J");
    assert!(
        threads.contains("in\\nvoice\\u{202e}") && threads.contains(file!()),
        "{threads}"
    );
    let json: Value = serde_json::from_str(&run(&url, "", "list --json").1).unwrap();
    assert_eq!(json["pools"][1]["name"], pool.name());
}

/// The cells of a table's line that begins with that word.
fn cells<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let line = table.lines().find(|it| it.starts_with(first));
    let cells = line.unwrap_or_else(|| panic!("{table}")).split("  ");
    cells.map(str::trim).filter(|it| !it.is_empty()).collect()
}

#[test]
fn a_limit_is_listed_with_its_holders_and_changed() {
    let (registry, _admin, url) = service();
    let memory = Limit::builder("memory").max_size(512 << 20);
    let memory = registry.limit(memory).unwrap();
    assert_eq!(
        run(&url, "", "holders memory").1,
        "No permit is held now.\n"
    );
    let _permit = memory.task().name("pho\nto").weight(3 << 19).try_acquire();

    let (_, list) = run(&url, "", "list");
    let row = cells(&list, "memory");
    assert_eq!(row[2..7], ["1.5MiB", "-", "-", "512MiB", "0/1024"]);
    assert_eq!([row[13], cells(&list, "a/b")[13]], ["limit", "threads"]);
    let (_, holders) = run(&url, "", "threads memory");
    assert_eq!(
        cells(&holders, "WEIGHT")[1..],
        ["HELD FOR", "HOLDER", "REQUESTED AT"]
    );
    let row = cells(&holders, "1.5MiB");
    assert!(
        row[2] == "pho\\nto" && row[3].starts_with(file!()),
        "{holders}"
    );
    assert!(run(&url, "", "advise memory").1.starts_with("memory: "));

    let (_, output) = run(&url, TOKEN, "set memory max_size=1GiB");
    assert_eq!(output, "memory: max_size 512MiB -> 1GiB\n");
    assert_eq!(memory.settings().max_size, 1 << 30);
    run(&url, TOKEN, "set memory max_size=2500MB");
    assert_eq!(
        cells(&run(&url, "", "list").1, "memory")[2..6],
        ["1.6M", "-", "-", "2.5G"]
    );
    let (status, output) = run(&url, TOKEN, "set memory core_size=1");
    assert!(
        status == 1 && output.contains("a limit has min_size"),
        "{output}"
    );

    // A rate shows from the next sample on.
    while cells(&run(&url, "", "list").1, "memory")[12]
        .parse::<u32>()
        .unwrap_or(0)
        == 0
    {
        memory.try_acquire().unwrap().fail();
    }
}

#[test]
fn what_an_external_pool_does_not_report_is_not_zero() {
    let (registry, _admin, url) = service();
    let db = External::new(|| Usage::new(10, 3));
    registry.attach("db", db).unwrap();
    let broken = External::new(|| std::panic::resume_unwind(Box::new(())));
    registry.attach("broken", broken).unwrap();
    let mut lists = std::iter::repeat_with(|| run(&url, "", "list").1);
    let is_read = |it: &String| cells(it, "db")[2] == "3" && it.contains("callback panicked");
    let list = lists.find(is_read).unwrap();

    let figures = |name| cells(&list, name)[2..].join(" ");
    assert_eq!(figures("db"), "3 - - 10 ? - - - - - - external");
    assert_eq!(figures("broken"), "? - - ? ? - - - - - - external");
    assert!(
        list.contains("\nwarning: external pool \"broken\": its figures are unknown"),
        "{list}"
    );
    assert!(run(&url, "", "threads db").1.contains("does not report"));
    let (status, output) = run(&url, TOKEN, "set db max_size=20");
    assert!(status == 1 && output.contains("no on_resize"), "{output}");
}

#[test]
fn list_and_set_pass_on_the_warnings() {
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, "[limits.inbund]\n[external.cache]").unwrap();
    let registry = Registry::open(file.path()).unwrap();
    registry.limit(Limit::builder("inbound")).unwrap();
    let db = External::new(|| Usage::new(10, 3));
    let db = db.on_resize(|_| std::panic::resume_unwind(Box::new(())));
    registry.attach("db", db).unwrap();
    let admin = registry.serve_with_token("127.0.0.1:0", TOKEN).unwrap();
    let url = admin.local_addr().to_string();

    // A change waits only so long for its resize, and a later one reports the same trouble.
    let mut replies = std::iter::repeat_with(|| run(&url, TOKEN, "set db max_size=20").1).take(100);
    assert!(
        replies.any(|it| it.ends_with("\nwarning: its size may not be 20: on_resize panicked\n"))
    );
    let (_, list) = run(&url, "", "list");
    assert_eq!(cells(&list, "db")[1], "callback in trouble");
    for warning in ["did you mean \"inbound\"?", "has not attached it"] {
        assert!(list.contains(warning), "{list}");
    }
}

#[test]
fn a_hosts_sign_in_is_named_when_it_refuses() {
    let no_actor = r#"{"error": {"message": "nobody is signed in: ...", "key": null}}"#;
    for (token, body, words) in [
        ("", "", "refused a request without a token (HTTP 401)"),
        ("hunter2", "Who are you?", "refused the token (HTTP 401)"),
        ("hunter2", no_actor, "refused the token (HTTP 401)"),
    ] {
        let url = serve("401 Unauthorized", move |_| body.into());
        let (status, output) = run(&url, token, "list");
        assert!(
            status == 1 && output.contains("the sign-in at") && output.contains(words),
            "{output}"
        );
    }
}

#[test]
fn json_escapes_what_a_terminal_would_obey() {
    let (registry, _admin, url) = service();
    let name = "订单\u{7f}\u{9b}2J\u{202e}\u{e0001}";
    registry.pool(Pool::builder(name)).unwrap();
    let (_, list) = run(&url, "", "list --json");
    assert!(
        list.contains(r#""订单\u007f\u009b2J\u202e\udb40\udc01""#),
        "{list}"
    );
    let json: Value = serde_json::from_str(&list).unwrap();
    assert_eq!(json["pools"][1]["name"], name);
}

#[test]
fn a_refusal_exits_with_1_and_says_what_to_do() {
    let (registry, admin, url) = service();
    #[rustfmt::skip]
    let cases = [
        ("", "set a/b max_size=8", 1, "set LIVEPOOL_TOKEN"),
        ("hunter2", "undo a/b", 1, "the token is wrong"),
        (TOKEN, "set a/b max_size=1", 1, "core_size is 2, above max_size 1"),
        (TOKEN, "set a/b max_size=1 --json", 1, "\"key\": \"core_size\""),
        (TOKEN, "set a/b max_size=8 max_size=9", 1, "given twice"),
        (TOKEN, "set a/b max_size=8 --for soon", 1, "is not a duration"),
        (TOKEN, "set a/b max_size=8 --if-version 9", 1, "look again"),
        (TOKEN, "set a/b max_size", 2, "expected KEY=VALUE"),
        (TOKEN, "history zzz", 1, "`livepool list` shows them"),
        (TOKEN, "top", 1, "`livepool list`"),
    ];
    for (token, command, status, words) in cases {
        let (actual, output) = run(&url, token, command);
        assert!(
            actual == status && output.contains(words) && !output.contains("hunter2"),
            "{command}: {output}"
        );
    }
    assert!(registry.history().is_empty());
    assert!(
        run(&format!("{url}/elsewhere"), "", "list")
            .1
            .contains("no such route")
    );
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/#token=hunter2", silent.local_addr().unwrap());
    let hang_up = std::thread::spawn(move || drop(silent.accept()));
    let (status, output) = run(&url, "", "list");
    assert!(
        status == 1 && output.contains("Is the service running?") && !output.contains("hunter2"),
        "{output}"
    );
    drop((admin, hang_up));
}

/// Starts a server that gives the replies of the first release, after `edit` has been applied to each.
fn released_service(edit: fn(String) -> String) -> String {
    serve("200 OK", move |line| {
        let name = match line.strip_prefix("GET ") {
            Some(rest) => rest
                .split([' ', '?'])
                .next()
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap(),
            None => "amended",
        };
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../surface/first-release");
        edit(std::fs::read_to_string(format!("{folder}/{name}.json")).unwrap())
    })
}

/// Starts a server that answers with that status, and the body that a request's first line gives.
fn serve(status: &'static str, body: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
            let body = body(&head[0]);
            let head = format!("Connection: close\r\nContent-Length: {}", body.len());
            write!(stream, "HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").unwrap();
            // Closing with the request's body unread would reset the connection.
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
        }
    });
    url
}

#[test]
fn the_replies_of_the_first_release_are_shown() {
    let url = released_service(|body| body);
    for (command, expected) in [
        ("list", "query  rejecting tasks  2"),
        ("threads query", "43ms         simulated lookup 8636"),
        ("history query", "max_size 3 -> 2 until 20"),
        ("advise", "query: There is too little evidence"),
        ("set query max_size=2", "query: max_size 3 -> 2 until 20"),
    ] {
        let (status, output) = run(&url, TOKEN, command);
        assert!(
            status == 0 && output.contains(expected),
            "{command}: {output}"
        );
    }
}

#[test]
fn a_renamed_field_is_an_error_and_json_still_prints_the_reply_whole() {
    let url = released_service(|body| body.replace("\"active\"", "\"busy\""));
    let (status, output) = run(&url, "", "list");
    assert!(
        status == 1 && output.contains("missing field `active`"),
        "{output}"
    );
    let json: Value = serde_json::from_str(&run(&url, "", "list --json").1).unwrap();
    assert_eq!(json["pools"][0]["stats"]["busy"], 2);
}

#[test]
fn completions_know_the_commands() {
    let script = livepool("completions bash").output().unwrap().stdout;
    assert!(String::from_utf8(script).unwrap().contains("--dry-run"));
}

struct Demo(Child, Lines<BufReader<ChildStdout>>);

impl Demo {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    /// The rest of the next line that starts so.
    fn after(&mut self, start: &str) -> String {
        let line = self
            .1
            .find_map(|line| Some(line.unwrap().strip_prefix(start)?.trim().to_owned()));
        line.unwrap_or_else(|| panic!("the demo ended before it said {start}"))
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[cfg(unix)]
#[test]
fn the_demo_saturates_alerts_is_mended_recovers_and_drains() {
    let mut demo = Demo::start(&mut livepool("demo --listen 127.0.0.1:0 --for 5m"));
    let (page, config) = (demo.after("Page"), demo.after("Config"));
    demo.after("[FIRING] rejected: pool \"query\"");
    assert_eq!(run(&page, "", "set query max_size=32").0, 0);
    demo.after("Changed \"query\": max_size 4 -> 32");
    demo.after("[RESOLVED] rejected: pool \"query\"");
    assert!(run(&page, "", "advise").1.contains("search: "));
    while !run(&page, "", "holders payments").1.contains("simulated") {}
    std::fs::write(format!("{config}.new"), "[pools.query]\nmax_sise = 1").unwrap();
    std::fs::rename(format!("{config}.new"), &config).unwrap();
    assert!(demo.after("Refused").contains("max_sise"));
    assert!(run(&page, "", "list").1.contains("max_sise"));

    let interrupt = format!("kill -INT {}", demo.0.id());
    assert!(
        Command::new("sh")
            .args(["-c", &interrupt])
            .status()
            .unwrap()
            .success()
    );
    assert!(demo.after("upload:").ends_with("rejected"));
    assert!(demo.0.wait().unwrap().success() && !std::path::Path::new(&config).exists());
}

#[test]
fn the_demo_loads_each_pool_of_a_document_keeps_a_given_token_to_itself_and_stops_in_time() {
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(
        &file,
        "[pools.x]\nmax_size = 1\nqueue_capacity = 0\nrejection = 'block'\n[pools.y]",
    )
    .unwrap();
    let mut command = livepool("demo --listen 127.0.0.1:0 --for 5m --config");
    let mut demo = Demo::start(command.arg(file.path()).env("LIVEPOOL_TOKEN", TOKEN));
    let page = demo.after("Page");
    assert!(!page.contains("token") && run(&page, TOKEN, "set y queue_capacity=9").0 == 0);
    let has_run_tasks = |pool: &Value| pool["stats"]["completed"] != 0;
    // It fails to parse once the demo has ended.
    let pools =
        || serde_json::from_str::<Value>(&run(&page, "", "list --json").1).unwrap()["pools"].take();
    while !pools().as_array().unwrap().iter().all(has_run_tasks) {}

    let ran = livepool("demo --listen 127.0.0.1:0 --for 100ms")
        .output()
        .unwrap();
    assert!(ran.status.success() && String::from_utf8(ran.stdout).unwrap().contains("Draining"));
    let ran = livepool("demo --listen 0.0.0.0:0")
        .env("LIVEPOOL_TOKEN", "")
        .output()
        .unwrap();
    assert_eq!(ran.status.code(), Some(1));
}
