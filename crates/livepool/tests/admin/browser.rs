//! The page, in Chromium. This sets the scene, and `page.js` plays the operator.

use std::process::Command;

use livepool::{External, Limit, Pool, Rejection, Usage};

use crate::support::*;
use crate::{Service, TOKEN};

const HTML: &str = "<img src=x onerror=\"document.title='hacked'\"></td>";

#[test]
#[ignore = "needs Chromium, and `npm ci`"]
fn an_operator_finds_a_pool_in_trouble_changes_it_and_undoes_that() {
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

    let ran = Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/admin/page.js"))
        .args(
            [&service.admin, &exposed]
                .map(|it| format!("http://127.0.0.1:{}/", it.local_addr().port())),
        )
        .args([TOKEN, HTML])
        .output()
        .unwrap();
    drop(release);
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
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
