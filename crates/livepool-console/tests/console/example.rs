//! The library's `service` example, reporting to a console.

#[path = "../../../livepool/examples/service/app.rs"]
mod app;
#[path = "../../../livepool/examples/service/billing.rs"]
mod billing;
#[path = "../../../livepool/examples/service/database.rs"]
mod database;
#[path = "../../../livepool/examples/service/routes.rs"]
mod routes;
#[path = "../../../livepool/examples/service/sign_in.rs"]
mod sign_in;

use serde_json::{Value, json};

use crate::rig::*;
use crate::support::becomes;

#[test]
fn the_console_shows_each_member_of_the_example_and_its_overload() {
    let database = Database::sqlite();
    let console = Replica::reporting_every("100ms", &database);
    console.put("", document(4));
    let (host, token) = (console.host(), console.for_instances().token);
    let text = include_str!("../../../livepool/examples/service/app.toml");
    let text = format!("console = 'console://{host}/shop?token={token}'\n{text}");
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, text.replace(":3000", ":0")).unwrap();

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let app = runtime.block_on(app::start(file.path())).unwrap();
    let listener = tokio::net::TcpListener::bind(&app.address);
    let listener = runtime.block_on(listener).unwrap();
    let url = format!("http://{}/files", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, app.router).into_future());

    let inbound = app.registry.get_limit("inbound").unwrap();
    inbound.update(|it| it.queue_capacity = 0.into()).unwrap();
    let _overload = inbound.task().weight(200).try_acquire();
    let refused = ureq::post(url).config().proxy(None).build().send("abc");
    assert!(matches!(refused, Err(ureq::Error::StatusCode(503))));

    let expected = json!([
        ["billing", "threads", 2, 0],
        ["db", "external", 4, null],
        ["hashing", "threads", 2, 0],
        ["inbound", "limit", 200, 1],
        ["scanner", "limit", 16, 0],
        ["tokio", "external", runtime.metrics().num_workers(), null],
    ]);
    becomes(expected, || {
        let pools = console.get("apps/shop/pools")["pools"].take();
        let reported = pools
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["name"] != "a");
        let figures = |it: &Value| {
            json!([
                it["name"],
                it["kind"],
                it["stats"]["limit"],
                it["stats"]["rejected"]
            ])
        };
        Value::from_iter(reported.map(figures))
    });
}
