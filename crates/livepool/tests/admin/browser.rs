//! The page, in a browser. This sets each scene, and a script plays the operator.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use livepool::{Admin, External, Limit, Pool, Rejection, Usage};

use crate::support::*;
use crate::{Service, TOKEN};

const HTML: &str = "<img src=x onerror=\"document.title='hacked'\"></td>";

fn browse(browser: &str, script: &str, arguments: &[&str]) {
    let ran = Command::new("node")
        .arg(format!(
            "{}/tests/admin/{script}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .args(arguments)
        .env("PAGE_BROWSER", browser)
        .output()
        .unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
}

fn url(admin: &Admin) -> String {
    format!("http://127.0.0.1:{}/", admin.local_addr().port())
}

#[test]
#[ignore = "needs Chromium, and `npm ci`"]
fn the_main_jobs_in_chromium() {
    an_operator_finds_a_pool_in_trouble_changes_it_and_undoes_that("chromium");
}

#[test]
#[ignore = "needs Firefox, and `npm ci`"]
fn the_main_jobs_in_firefox() {
    an_operator_finds_a_pool_in_trouble_changes_it_and_undoes_that("firefox");
}

fn an_operator_finds_a_pool_in_trouble_changes_it_and_undoes_that(browser: &str) {
    let idle = String::from_iter((0..500).map(|n| format!("[pools.idle-{n}]\n")));
    let document = format!(
        "[alerts]\ncheck_every = '200ms'\nrules.stalled.for = '0s'\n[pools.a]\ncore_size = 2\nmax_size = 4\n{idle}"
    );
    let service = Service::with(&document, "127.0.0.1:0", TOKEN);
    let exposed = service
        .registry
        .serve_with_token("0.0.0.0:0", TOKEN)
        .unwrap();
    service
        .registry
        .get("a")
        .unwrap()
        .every(BRIEF, || ())
        .unwrap();
    let stuck = Pool::builder(format!("z{HTML}")).max_size(1);
    let stuck = stuck.queue_capacity(1).rejection(Rejection::Block);
    let stuck = service.registry.pool(stuck).unwrap();
    // The browser may take longer than a gate waits.
    let (release, released) = std::sync::mpsc::channel::<()>();
    stuck
        .task()
        .name(HTML)
        .execute(move || released.recv().unwrap_or_default())
        .unwrap();
    stuck.execute(|| ()).unwrap();
    let _calls = line_up(&stuck, 1200);

    let memory = Limit::builder("memory").max_size(512 << 20);
    let memory = service.registry.limit(memory).unwrap();
    memory.try_acquire().unwrap().fail();
    let _permit = memory
        .task()
        .name(HTML)
        .group(HTML)
        .weight(3 << 20)
        .try_acquire();
    let db = External::new(|| Usage::new(10, 3)).on_resize(|_| ());
    service.registry.attach("db", db).unwrap();
    let broken = External::new(|| std::panic::resume_unwind(Box::new(())));
    service.registry.attach("broken", broken).unwrap();

    browse(
        browser,
        "page.js",
        &[&url(&service.admin), &url(&exposed), TOKEN, HTML],
    );
    drop(release);
    let history = service
        .registry
        .history()
        .into_iter()
        .map(|it| it.change.to_string());
    let expected = [
        "max_size 4 -> 16 for a time",
        "max_size 16 -> 4",
        "core_size 2 -> 1",
        "max_size 4 -> 9",
        "max_size 9 -> 4",
        "max_size 4 -> 4 * cpus",
        "max_size 536870912 -> 1073741824",
        "max_size 10 -> 20",
    ];
    assert_eq!(Vec::from_iter(history), expected);
}

#[test]
#[ignore = "needs Chromium, and `npm ci`"]
fn every_click_does_what_the_operator_saw() {
    let document = |seconds: u64| {
        let idle = String::from_iter((0..300).map(|n| format!("[pools.idle-{n}]\n")));
        format!(
            "[alerts]\ncheck_every = '200ms'\nrules.stalled.for = '0s'\n[defaults]\nkeep_alive = '{seconds}s'\n\
             [pools.a]\ncore_size = 2\nmax_size = 4\n[pools.remake]\n[pools.relent]\n{idle}"
        )
    };
    let service = Service::with(&document(9), "127.0.0.1:0", TOKEN);
    let registry = &service.registry;
    for seconds in 1..=4 {
        service.file.replace(&document(seconds));
        becomes(seconds, || {
            registry.get("a").unwrap().settings().keep_alive.as_secs()
        });
    }
    let admin = (registry.serve_with_tokens("0.0.0.0:0", TOKEN, "just-looking")).unwrap();
    let pool = |name: &str, size| {
        registry
            .pool(Pool::builder(name).core_size(size).max_size(size))
            .unwrap()
    };

    // The browser may take longer than a gate waits.
    let (stalls, lock) = (pool("odd-stalls", 20), Arc::new(RwLock::new(())));
    let _held = lock.write().unwrap();
    for n in 0..21 {
        let (task, lock) = (stalls.task().name(format!("job-{n}")), Arc::clone(&lock));
        task.execute(move || drop(lock.read())).unwrap();
    }
    pool("odd-fails", 1)
        .every(BRIEF, livepool::report_failure)
        .unwrap();
    let panics = pool("odd-panics", 1);
    for _ in 0..3 {
        (panics.execute(|| std::panic::resume_unwind(Box::new(())))).unwrap();
    }
    pool("odd-stopped", 1).shutdown();

    static HAS_RELENTED: AtomicBool = AtomicBool::new(false);
    let picky = Pool::builder("picky").max_size(2).validate(|it| {
        let is_taken = it.max_size == 2 || HAS_RELENTED.load(SeqCst);
        is_taken.then_some(()).ok_or("not just now".into())
    });
    registry.pool(picky).unwrap();
    pool("remade", 2);
    let own = registry.clone();
    let _subscription = registry.on_change(move |record| match &*record.pool {
        "relent" => HAS_RELENTED.store(true, SeqCst),
        "remake" => {
            own.remove("remade");
            own.pool(Pool::builder("remade").max_size(3)).unwrap();
        }
        _ => {}
    });
    browse(
        "chromium",
        "care.js",
        &[&url(&admin), TOKEN, "just-looking"],
    );
}
