//! What is particular to Apollo, against fakes.

use livepool::Registry;
use serde_json::json;

use crate::centres::{Centre, SECRET};
use crate::fakes::{Apollo, Fake};
use crate::protocols::scripted;
use crate::web::Response::Whole;
use crate::web::Server;
use crate::{await_size, size, with_size};

#[test]
fn a_host_that_is_not_apollo_is_passed_over() {
    let server = Server::start(0, None, |_| Whole(404, String::new()));
    let centre = Fake::<Apollo>::holding(&with_size(3));
    let hosts = [server.port, centre.ports.first].map(|port| format!("127.0.0.1:{port}"));
    let builder = Registry::builder(centre.url(SECRET)).hosts(hosts);
    await_size(&builder.fallback("").open().unwrap(), 3);
}

#[test]
fn an_apollo_namespace_of_properties_is_read_for_its_label() {
    let (registry, _server) =
        scripted("apollo://HOST/shop/default/application?label=a%26b", |it| {
            let release = json!({"configurations": {
                "banner text": "one\ntwo \\u",
                "spring.dynamic.thread-pool.executors[0].thread-pool-id": it.parameter("label"),
            }});
            Whole(200, release.to_string())
        });
    assert!(registry.unwrap().get("a&b").is_some());
}

#[tokio::test]
async fn a_registry_opens_and_closes_inside_a_runtime() {
    let centre = Fake::<Apollo>::holding(&with_size(3));
    assert_eq!(size(&Registry::open(centre.url(SECRET)).unwrap()), Some(3));
}

#[test]
fn a_meta_server_leads_to_a_config_service_and_is_not_needed_to_find_another() {
    let mut services = [3, 5].map(|size| Fake::<Apollo>::holding(&with_size(size)));
    let listed = services
        .each_ref()
        .map(|it| json!({"homepageUrl": format!("http://127.0.0.1:{}/", it.ports.first)}));
    let url = format!("apollo://HOST/shop/default/pools.yaml?meta=true&secret={SECRET}");
    let (registry, meta) = scripted(&url, move |request| {
        assert_eq!(request.target, "/services/config?appId=shop");
        Whole(200, json!(listed).to_string())
    });
    let registry = registry.unwrap();
    let first = size(&registry).unwrap();
    drop(meta);
    services[usize::from(first == 5)].kill();
    await_size(&registry, 8 - first);
}

#[test]
fn a_base_is_signed_with_the_path_and_a_data_centre_is_asked_for() {
    let url = format!(
        "apollo://HOST/shop/default/pools.yaml?base=/conf/&dataCenter=east&secret={SECRET}"
    );
    let (registry, _server) = scripted(&url, |request| {
        let is_right = request.target == "/conf/configs/shop/default/pools.yaml?dataCenter=east";
        match is_right && Apollo::is_signed(request) == Some(true) {
            true => Whole(
                200,
                json!({"configurations": {"content": with_size(3)}}).to_string(),
            ),
            false => Whole(401, String::new()),
        }
    });
    assert_eq!(size(&registry.unwrap()), Some(3));
}
