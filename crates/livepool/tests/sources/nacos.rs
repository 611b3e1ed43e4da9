//! What is particular to Nacos.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use livepool::Registry;
use serde_json::{Value, json};

use crate::centres::{Centre, Nacos, Real, SECRET, web};
use crate::fakes::{Fake, Nacos32, signed};
use crate::protocols::scripted;
use crate::web::Response::{Open, Whole};
use crate::web::{Request, Response, Server};
use crate::{await_size, size, with_size};

/// r-nacos behind a front that has only v3, as Nacos 3.2 does. It is never polled, so a change has to come over gRPC.
pub struct WithoutV1 {
    real: Real<Nacos>,
    front: Option<Server>,
    ports: crate::centres::Ports,
}

impl WithoutV1 {
    /// Returns the ports for HTTP and for gRPC.
    pub fn ports(&self) -> (u16, u16) {
        (self.ports.first, self.real.process.port() + 1000)
    }

    fn forward(port: u16, request: &Request) -> Option<Response> {
        let v1 = format!("http://127.0.0.1:{port}/nacos/v1");
        let sent = match request.path() {
            "/nacos/v3/auth/user/login" => web()
                .post(format!("{v1}/auth/users/login"))
                .content_type("application/x-www-form-urlencoded")
                .send(&request.body),
            "/nacos/v3/client/cs/config" => web()
                .get(format!(
                    "{v1}/cs/configs?dataId=pools.yaml&group=SHOP&tenant=test"
                ))
                .query(
                    "accessToken",
                    request.header("accessToken").unwrap_or_default(),
                )
                .call(),
            _ => return Some(Whole(404, String::new())),
        };
        let text = match sent {
            Ok(mut reply) => reply.body_mut().read_to_string().ok()?,
            Err(ureq::Error::StatusCode(404)) => {
                return Some(Whole(200, json!({"code": 20004}).to_string()));
            }
            Err(ureq::Error::StatusCode(status)) => return Some(Whole(status, String::new())),
            Err(_) => return None,
        };
        Some(match request.body.is_empty() {
            true => v3(json!({"content": text})),
            false => Whole(200, text),
        })
    }
}

impl Centre for WithoutV1 {
    fn new() -> Self {
        let (real, ports) = (Real::new(), crate::centres::Ports::claim());
        Self {
            real,
            front: None,
            ports,
        }
    }

    fn url(&self, secret: &str) -> String {
        let (port, grpc) = self.ports();
        format!(
            "nacos://admin:{secret}@127.0.0.1:{port}/pools.yaml?group=SHOP&namespace=test&poll=1h&grpc={grpc}"
        )
    }

    fn start(&mut self) {
        self.real.start();
        let port = self.real.process.port();
        let has_grpc = || std::net::TcpStream::connect(("127.0.0.1", port + 1000)).is_ok();
        crate::await_that(has_grpc, |it| *it);
        let answer =
            move |it: &Request| Self::forward(port, it).unwrap_or(Whole(502, String::new()));
        self.front = Some(Server::start(self.ports.first, None, answer));
    }

    fn kill(&mut self) {
        self.front = None;
        self.real.kill();
    }

    fn wipe(&mut self) {
        self.front = None;
        self.real.wipe();
    }

    fn write(&self, document: Option<&str>) {
        self.real.write(document);
    }
}

fn v3(data: Value) -> Response {
    Whole(200, json!({"code": 0, "data": data}).to_string())
}

/// Has a server answer only for v3.
fn without_v1(answer: impl Fn() -> Response) -> impl Fn(&Request) -> Response {
    move |request| match request.path() {
        "/nacos/v3/client/cs/config" => answer(),
        _ => Whole(404, String::new()),
    }
}

#[cfg(feature = "nacos-grpc")]
#[test]
#[ignore = "needs r-nacos"]
fn a_push_comes_over_a_connection_that_has_been_idle_and_was_kept() {
    let centre = WithoutV1::holding(&with_size(3));
    let (port, last_request) = crate::pushing::eavesdrop(centre.ports.first);
    let builder = Registry::builder(centre.url(SECRET)).hosts([format!("127.0.0.1:{port}")]);
    let registry = builder.open().unwrap();
    // A connection that fails its health check, or is never made, is followed by a read.
    let silence = || last_request.lock().unwrap().elapsed();
    crate::await_that(silence, |it| *it > Duration::from_secs(9));
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[test]
fn nacos_logs_in_again_when_its_token_has_expired() {
    let centre = Fake::<Nacos32>::holding(&with_size(3));
    let registry = Registry::open(centre.url(SECRET)).unwrap();
    centre.store.state.lock().unwrap().token += 1;
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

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

#[test]
fn a_host_that_has_no_such_api_is_not_taken_to_lack_the_document() {
    let (registry, _server) = scripted("nacos://HOST/k", |_| Whole(404, String::new()));
    assert!(
        registry
            .unwrap_err()
            .ends_with("refused the request (HTTP 404)")
    );
}

#[test]
fn a_reply_past_the_limit_is_refused() {
    let (registry, _server) = scripted("nacos://HOST/k", |_| Open("#".repeat(17 << 20)));
    assert!(registry.unwrap_err().contains("over the limit of 16 MiB"));
}

#[test]
fn without_pushes_nacos_is_polled_no_faster_than_it_is_told() {
    let (report, reads) = mpsc::channel();
    let (_registry, _server) = scripted(
        "nacos://HOST/k.yaml?poll=1S",
        without_v1(move || {
            let _ = report.send(Instant::now());
            v3(json!({"content": with_size(3)}))
        }),
    );
    let times = Vec::from_iter(reads.iter().take(5));
    // The first failure of gRPC is followed by a read too.
    assert!(times[4] - times[0] >= Duration::from_millis(2400));
}

#[cfg(feature = "nacos-grpc")]
#[test]
fn a_grpc_port_that_never_answers_leaves_the_document_to_polling() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let centre = Fake::<Nacos32>::holding(&with_size(3));
    let port = silent.local_addr().unwrap().port();
    let registry = Registry::open(format!("{}&grpc={port}", centre.url(SECRET))).unwrap();
    let _connection = silent.accept().unwrap();
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[test]
fn a_document_that_is_missing_only_during_a_write_is_no_error() {
    let reads = AtomicUsize::new(0);
    let server = Server::start(
        0,
        None,
        without_v1(move || match reads.fetch_add(1, SeqCst) {
            0 | 1 => Whole(200, json!({"code": 20004}).to_string()),
            _ => v3(json!({"content": with_size(3)})),
        }),
    );
    livepool::Document::load(format!("nacos://127.0.0.1:{}/k.yaml", server.port)).unwrap();
}

#[test]
fn an_encrypted_document_is_refused_by_name() {
    let answer = || v3(json!({"content": "8f3a", "encryptedDataKey": "a2V5"}));
    let (registry, _server) = scripted("nacos://HOST/cipher-aes-k.yaml", without_v1(answer));
    assert!(
        registry
            .unwrap_err()
            .contains("a cipher- document encrypted")
    );
}

#[test]
fn an_access_key_signs_the_namespace_and_group_under_any_base() {
    for (query, path, resource) in [
        ("base=/", "/v1/cs/configs", "DEFAULT_GROUP"),
        ("base=a/b&namespace=n&group=g", "/a/b/v1/cs/configs", "n+g"),
    ] {
        let url = format!("nacos://HOST/k.yaml?{query}&access_key=me&secret={SECRET}");
        let (registry, _server) = scripted(&url, move |it| {
            let expected = signed(&format!("{resource}+{}", it.header("Timestamp").unwrap()));
            let sent = ["Spas-AccessKey", "Spas-Signature"].map(|name| it.header(name).unwrap());
            match it.path() == path && sent == ["me", &expected] {
                true => Whole(200, with_size(3)),
                false => Whole(403, String::new()),
            }
        });
        assert_eq!(size(&registry.unwrap()), Some(3));
    }
}
