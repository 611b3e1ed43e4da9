//! Sizes by CPUs, as an operator sees and changes them.

use serde_json::{Value, json};

use crate::support::becomes;
use crate::{Service, TOKEN};

const PATCH: &str = "PATCH /api/v1/pools/a";
const UNDO: &str = "POST /api/v1/pools/a/undo";

fn cpus() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

fn changed(reply: &Value) -> Value {
    let change = &reply["changes"][0];
    json!([change["key"], change["old"], change["new"]])
}

#[test]
fn history_undo_and_expiry_keep_the_expression() {
    let service = Service::start();
    let expression = || service.get("pools/a")["expressions"]["max_size"].take();
    let reply = service.ask(PATCH, r#"{"max_size": "8*CPUS"}"#);
    assert_eq!(changed(&reply), json!(["max_size", "4", "8 * cpus"]));
    assert_eq!(reply["settings"]["max_size"], 8 * cpus());

    // The same number is another value.
    let same = json!({"max_size": 8 * cpus()}).to_string();
    assert_eq!(changed(&service.ask(PATCH, &same))[1], "8 * cpus");
    assert_eq!(expression(), Value::Null);
    service.ask(UNDO, "");
    assert_eq!(expression(), "8 * cpus");

    service.ask(&format!("{PATCH}?for=1ms"), r#"{"max_size": "9 * cpus"}"#);
    becomes(json!("8 * cpus"), expression);
    assert_eq!(service.sizes(), (2, 8 * cpus()));
}

#[test]
fn one_that_yields_goes_on_following_the_cpus() {
    let document = |core| format!("[pools.a]\ncore_size = {core}\nmax_size = 2\n");
    let service = Service::with(&document("'cpus + 1'"), "127.0.0.1:0", TOKEN);
    let core = || {
        let pool = service.get("pools/a");
        json!([
            pool["expressions"]["core_size"],
            pool["layers"]["core_size"]
        ])
    };
    service.ask(PATCH, r#"{"max_size": 9999}"#);
    assert_eq!(service.sizes(), (cpus() + 1, 9999));
    service.ask(UNDO, "");
    assert_eq!(
        (service.sizes(), core()),
        ((2, 2), json!(["cpus + 1", "document"]))
    );

    service.file.publish(&service.registry, &document("1"));
    service.ask(UNDO, "");
    assert_eq!(
        (service.sizes(), core()),
        ((2, 2), json!(["cpus + 1", "override"]))
    );
}
