//! What is particular to one centre.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use livepool::Registry;
use serde_json::{Value, json};

use crate::centres::{Centre, Etcd, Kind, Ports, Real, SECRET, ZooKeeper};
use crate::fakes::{Apollo, Fake, Nacos32};
use crate::web::Response::{Open, Whole};
use crate::web::{Request, Response, Server};
use crate::{PATIENCE, await_error, await_size, size, with_size};

/// Opens `url`, with `HOST` for a server that gives these answers.
fn scripted(
    url: &str,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> (Result<Registry, String>, (Server, Ports)) {
    let ports = Ports::claim();
    let server = Server::start(ports.first, None, answer);
    let url = url.replace("HOST", &format!("127.0.0.1:{}", ports.first));
    let opened = Registry::builder(url).timeout(PATIENCE).open();
    (opened.map_err(|it| it.to_string()), (server, ports))
}

fn follows_a_key_for_each_property<K: Kind>() {
    let centre = Real::<K>::holding("");
    let folder = K::USER_AND_KEY.1;
    let write =
        |key, value| centre.write_at(&format!("{folder}/dynamictp.executors[0].{key}"), value);
    write("threadPoolName", Some("a"));
    write("maximumPoolSize", Some("3\n"));
    let builder = Registry::builder(centre.url(SECRET) + "/");
    let registry = builder.timeout(PATIENCE).open().unwrap();
    assert_eq!(size(&registry), Some(3));
    write("maximumPoolSize", Some("5"));
    await_size(&registry, 5);
    write("corePoolSize", Some("many"));
    await_error(&registry, "corePoolSize");
    write("corePoolSize", None);
    await_size(&registry, 5);
}

#[cfg(feature = "etcd")]
#[test]
#[ignore = "needs etcd"]
fn etcd_follows_the_keys_under_a_prefix() {
    follows_a_key_for_each_property::<Etcd>();
}

#[cfg(feature = "zookeeper")]
#[test]
#[ignore = "needs ZooKeeper"]
fn zookeeper_follows_the_children_of_a_node() {
    follows_a_key_for_each_property::<ZooKeeper>();
}

#[cfg(feature = "zookeeper")]
#[test]
#[ignore = "needs ZooKeeper"]
fn zookeeper_is_followed_after_a_pause_that_outlasts_the_session() {
    let centre = Real::<ZooKeeper>::holding(&with_size(3));
    let registry = Registry::builder(centre.url(SECRET))
        .fallback("")
        .open()
        .unwrap();
    await_size(&registry, 3);
    centre.process.signal("STOP");
    await_error(&registry, "server");
    centre.process.signal("CONT");
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[cfg(feature = "etcd")]
#[test]
fn etcd_is_read_again_after_a_watch_that_stays_open_but_will_say_nothing() {
    for result in [
        json!({"header": {"revision": "9"}, "canceled": true, "compact_revision": "9"}),
        json!({"header": {"revision": "7"}, "created": true, "canceled": true, "cancel_reason": "token"}),
        json!({"header": {"revision": "2"}, "created": true}),
    ] {
        let size = AtomicUsize::new(3);
        let (registry, _server) = scripted("etcd://HOST/pools", move |request| {
            if request.path() == "/v3/watch" {
                let watch: Value = serde_json::from_str(&request.body).unwrap();
                if watch["create_request"]["start_revision"] == "8" {
                    size.store(5, SeqCst);
                }
                return Open(format!("{}\n", json!({"result": result})));
            }
            let value = BASE64_STANDARD.encode(with_size(size.load(SeqCst)));
            Whole(
                200,
                json!({"header": {"revision": "7"}, "kvs": [{"value": value}]}).to_string(),
            )
        });
        await_size(&registry.unwrap(), 5);
    }
}

#[cfg(feature = "nacos")]
#[test]
fn nacos_logs_in_again_when_its_token_has_expired() {
    let centre = Fake::<Nacos32>::holding(&with_size(3));
    let registry = Registry::open(centre.url(SECRET)).unwrap();
    centre.store.state.lock().unwrap().token += 1;
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[cfg(feature = "nacos")]
#[test]
fn nacos_is_asked_again_during_a_write_and_listened_to_by_checksum() {
    let (reads, has_listened) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let (registry, _server) = scripted("nacos://HOST/p.properties?namespace=public", move |it| {
        let expected = "p.properties\x02DEFAULT_GROUP\x02b628e6ed27131bc43e00622c3136120f\x01";
        if it
            .parameter("Listening-Configs")
            .is_some_and(|it| it == expected)
        {
            assert_eq!(it.parameter("group").unwrap(), "DEFAULT_GROUP");
            has_listened.store(2, SeqCst);
        }
        match reads.fetch_add(1, SeqCst) {
            0 => Whole(409, String::new()),
            _ => Whole(
                200,
                format!("pools.a.max_size={}", 3 + has_listened.load(SeqCst)),
            ),
        }
    });
    await_size(&registry.unwrap(), 5);
}

#[cfg(feature = "nacos")]
#[test]
fn a_host_that_has_no_such_api_is_not_taken_to_lack_the_document() {
    let (registry, _server) = scripted("nacos://HOST/k", |_| Whole(404, String::new()));
    assert!(
        registry
            .unwrap_err()
            .ends_with("refused the request (HTTP 404)")
    );
}

#[cfg(feature = "apollo")]
#[test]
fn a_host_that_is_not_apollo_is_passed_over() {
    let server = Server::start(0, None, |_| Whole(404, String::new()));
    let centre = Fake::<Apollo>::holding(&with_size(3));
    let hosts = [server.port, centre.ports.first].map(|port| format!("127.0.0.1:{port}"));
    let builder = Registry::builder(centre.url(SECRET)).hosts(hosts);
    await_size(&builder.fallback("").open().unwrap(), 3);
}

#[cfg(feature = "apollo")]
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

#[cfg(any(feature = "consul", feature = "nacos"))]
#[test]
fn what_a_server_says_is_shown_without_secrets_or_control_characters() {
    for url in [
        #[cfg(feature = "consul")]
        "consul://HOST/k?token=a%2Fsecret",
        #[cfg(feature = "nacos")]
        "nacos://me:a%2Fsecret@HOST/k",
    ] {
        let (registry, _server) = scripted(url, |it| {
            let token = it.header("X-Consul-Token").unwrap_or_default();
            Whole(
                403,
                format!("no\u{1b}[2J: {token} {} {}", it.body, "x".repeat(9000)),
            )
        });
        let error = registry.unwrap_err();
        assert!(
            error.contains("access is refused (HTTP 403: no\\u{1b}[2J"),
            "{error}"
        );
        assert!(!error.contains("secret") && error.len() < 400, "{error}");
    }
}

#[cfg(any(
    feature = "apollo",
    feature = "console",
    feature = "consul",
    feature = "etcd"
))]
#[test]
fn another_kind_of_server_is_not_taken_for_the_centre() {
    for url in [
        #[cfg(feature = "apollo")]
        "apollo://HOST/a/b/c",
        #[cfg(feature = "console")]
        "console://HOST/shop",
        #[cfg(feature = "consul")]
        "consul://HOST/k",
        #[cfg(feature = "etcd")]
        "etcd://HOST/k",
    ] {
        let (registry, _server) = scripted(url, |_| Whole(200, with_size(3)));
        assert!(
            registry
                .unwrap_err()
                .contains("the reply is not one of this config centre's")
        );
    }
}

#[cfg(feature = "nacos")]
#[test]
fn a_reply_past_the_limit_is_refused() {
    let (registry, _server) = scripted("nacos://HOST/k", |_| Open("#".repeat(17 << 20)));
    assert!(registry.unwrap_err().contains("over the limit of 16 MiB"));
}

#[cfg(feature = "apollo")]
#[tokio::test]
async fn a_registry_opens_and_closes_inside_a_runtime() {
    let centre = Fake::<Apollo>::holding(&with_size(3));
    assert_eq!(size(&Registry::open(centre.url(SECRET)).unwrap()), Some(3));
}

#[cfg(feature = "zookeeper")]
#[tokio::test]
async fn zookeeper_is_given_up_inside_a_runtime() {
    let ports = Ports::claim();
    let url = format!("zookeeper://127.0.0.1:{}/pools", ports.first);
    let error = Registry::builder(url).timeout(PATIENCE).open().unwrap_err();
    assert!(
        error.to_string().ends_with("cannot reach the server"),
        "{error}"
    );
}
