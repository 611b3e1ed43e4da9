//! What is particular to one centre.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use livepool::Registry;
use serde_json::{Value, json};

use crate::centres::{Centre, Etcd, Kind, Ports, Real, SECRET, ZooKeeper};
use crate::web::Response::{Open, Whole};
use crate::web::{Request, Response, Server};
use crate::{PATIENCE, await_error, await_size, size, with_size};

/// Opens `url`, with `HOST` for a server that gives these answers.
pub fn scripted(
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

#[cfg(feature = "zookeeper")]
#[tokio::test]
async fn zookeeper_is_given_up_inside_a_runtime() {
    let ports = Ports::claim();
    let url = format!("zookeeper://127.0.0.1:{}/pools", ports.first);
    let error = livepool::Document::load(url).unwrap_err();
    assert!(
        error.to_string().ends_with("cannot reach the server"),
        "{error}"
    );
}

#[cfg(feature = "etcd")]
#[test]
fn etcds_puzzling_refusals_are_given_their_causes() {
    let named = "CommonName of client sending a request against gateway will be ignored and not used as expected";
    for (status, words, cause) in [
        (400, named, "a client certificate that has no common name"),
        (404, "404 page not found", "set enable-grpc-gateway: true"),
    ] {
        let (registry, _server) = scripted("etcd://HOST/k", move |_| Whole(status, words.into()));
        let error = registry.unwrap_err();
        assert!(error.contains(cause) && error.contains(words), "{error}");
    }
}

#[cfg(feature = "polaris")]
#[test]
fn an_encrypted_polaris_file_is_refused_by_name() {
    let file = json!({"code": 200_000, "configFile": {"content": "a2V5", "encrypted": true}});
    let (registry, _server) = scripted("polaris://HOST/a/b/c", move |_| {
        Whole(200, file.to_string())
    });
    assert!(registry.unwrap_err().contains("the file is encrypted"));
}
