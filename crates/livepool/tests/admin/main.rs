//! The admin server, over real connections. Each JSON reply is held against the OpenAPI file.

#![cfg(feature = "admin")]

#[path = "../support/file.rs"]
mod file;
#[path = "../support/mod.rs"]
mod support;

mod advice;
#[cfg(feature = "alerts")]
mod browser;
mod by_cpus;
mod changes;
mod guards;
mod kinds;
mod limits;
#[cfg(feature = "tower")]
mod mounted;
mod reads;
mod validators;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;

use file::File;
use livepool::{Admin, Registry};
use serde_json::{Value, json};
use support::PATIENCE;

const TOKEN: &str = "open-sesame";
const BEARER: &str = "Authorization: Bearer open-sesame";
const DOCUMENT: &str = "[defaults]\nkeep_alive = '9s'\n[pools.a]\ncore_size = 2\nmax_size = 4\n";

static OPENAPI: LazyLock<Value> = LazyLock::new(|| {
    let service = Service::start();
    let mut stream = service.connect();
    write!(
        stream,
        "GET /api/v1/openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n"
    )
    .unwrap();
    Reply::read(stream).json()
});

struct Service {
    file: File,
    registry: Registry,
    admin: Admin,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Service {
    fn start() -> Self {
        Self::with(DOCUMENT, "127.0.0.1:0", TOKEN)
    }

    fn with(document: &str, address: &str, token: &str) -> Self {
        let file = File::new(document);
        let registry = file.open();
        let admin = registry.serve_with_token(address, token).unwrap();
        Self {
            file,
            registry,
            admin,
        }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.admin.local_addr().port())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// `request` is a method and a target.
    fn send(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        let host = (!headers.iter().any(|it| it.starts_with("Host"))).then_some(&"Host: localhost");
        let headers = String::from_iter(headers.iter().chain(host).map(|it| format!("{it}\r\n")));
        let mut stream = self.connect();
        write!(
            stream,
            "{request} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let reply = Reply::read(stream);
        if reply.head.contains("application/json") {
            assert_described(request, &reply);
        }
        reply
    }

    /// With the token, and with no refusal.
    #[track_caller]
    fn ask(&self, request: &str, body: &str) -> Value {
        let reply = self.send(request, &[BEARER], body);
        assert_eq!(reply.status, 200, "{}", reply.body);
        reply.json()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.ask(&format!("GET /api/v1/{path}"), "")
    }

    /// The core and maximum sizes of pool `a`.
    fn sizes(&self) -> (usize, usize) {
        let settings = self.registry.get("a").unwrap().settings();
        (settings.core_size, settings.max_size)
    }
}

impl Reply {
    fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.into(),
        }
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, status: u16, words: &str) {
        let message = self.json()["error"]["message"].take();
        assert!(
            self.status == status && message.as_str().unwrap().contains(words),
            "{self:?}"
        );
    }
}

fn assert_described(request: &str, reply: &Reply) {
    let (method, target) = request.split_once(' ').unwrap();
    let mut parts = Vec::from_iter(target.split('?').next().unwrap().split('/'));
    if let ["", "api", "v1", "pools", name, ..] = &mut parts[..] {
        *name = "{name}";
    }
    let mut schema = match reply.status {
        200 => {
            OPENAPI["paths"][parts.join("/")][method.to_lowercase()]["responses"]["200"]["content"]
                ["application/json"]["schema"]
                .clone()
        }
        _ => json!({"$ref": "#/components/schemas/Error"}),
    };
    assert!(schema.is_object(), "{request} is not described");
    schema["components"] = OPENAPI["components"].clone();
    schema["unevaluatedProperties"] = target.ends_with("openapi.json").into();
    if let Err(error) = jsonschema::draft202012::validate(&schema, &reply.json()) {
        panic!("{request}: {error} at {}", error.instance_path());
    }
}
