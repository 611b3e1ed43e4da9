//! What a console learns of a host's document.

use std::sync::mpsc;

use livepool::Registry;
use serde_json::Value;

use crate::PATIENCE;
use crate::web::{Response, Server};

#[test]
fn a_report_has_nothing_of_the_hosts_text_and_no_hash_of_it() {
    let (sender, reports) = mpsc::channel();
    let console = Server::start(0, None, move |request| {
        let _ = sender.send(request.body.clone());
        Response::Whole(204, String::new())
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = r#"{"max_size": "hunter2", "livepool": {"pools": {"a": {"max_size": 0}}}}"#;
    std::fs::write(&file, text).unwrap();
    let builder = Registry::builder(&file).section("livepool").fallback("");
    let registry = builder.open().unwrap();
    let url = format!("console://127.0.0.1:{}/shop", console.port);
    registry.report_to(&url).unwrap();
    let text = reports.recv_timeout(PATIENCE).unwrap();
    let report: Value = text.parse().unwrap();
    assert!(
        text.contains("livepool.pools.a.max_size") && !text.contains("hunter2"),
        "{text}"
    );
    assert!(
        report["digest"].is_null() && report["refused"].is_null(),
        "{text}"
    );
}
