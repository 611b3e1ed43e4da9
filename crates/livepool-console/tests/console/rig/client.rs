use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::Request;

use super::{APP, PASSWORD};
use crate::support::PATIENCE;

/// Calls the API with one token. A path that starts with a slash is not under `/api/v1`.
#[derive(Clone)]
pub struct Client {
    pub port: u16,
    pub token: String,
}

impl Client {
    pub fn with(&self, token: &str) -> Self {
        let (port, token) = (self.port, token.into());
        Self { port, token }
    }

    pub fn try_send(&self, method: &str, path: &str, body: &[u8]) -> Option<(u16, String)> {
        let prefix = if path.starts_with('/') {
            ""
        } else {
            "/api/v1/"
        };
        let url = format!("http://127.0.0.1:{}{prefix}{path}", self.port);
        let mut request = Request::builder().method(method).uri(url);
        if !self.token.is_empty() {
            request = request.header("Authorization", format!("Bearer {}", self.token));
        }
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .proxy(None)
            .timeout_global(Some(PATIENCE));
        let agent = Agent::from(config.build());
        let mut reply = agent.run(request.body(body).unwrap()).ok()?;
        let text = reply.body_mut().read_to_string().ok()?;
        Some((reply.status().as_u16(), text))
    }

    #[track_caller]
    pub fn text(&self, method: &str, path: &str, body: impl ToString) -> (u16, String) {
        let reply = self.try_send(method, path, body.to_string().as_bytes());
        reply.expect("the console answers")
    }

    #[track_caller]
    pub fn json(&self, method: &str, path: &str, body: impl ToString) -> (u16, Value) {
        let (status, text) = self.text(method, path, body);
        (status, serde_json::from_str(&text).unwrap())
    }

    #[track_caller]
    pub fn ok(&self, method: &str, path: &str, body: impl ToString) -> Value {
        let (status, reply) = self.json(method, path, body);
        assert!(matches!(status, 200 | 202), "{method} {path}: {reply}");
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok("GET", path, "")
    }

    /// `request` is a method and a path, and `expected` a status and a part of the message.
    #[track_caller]
    pub fn refused(&self, request: &str, body: impl ToString, expected: (u16, &str)) {
        let (method, path) = request.split_once(' ').unwrap();
        let (status, reply) = self.json(method, path, body);
        let message = reply["error"]["message"].as_str().unwrap_or_default();
        let is_expected = status == expected.0 && message.contains(expected.1);
        assert!(is_expected, "{request}: {status} {reply}");
    }

    #[track_caller]
    pub fn put(&self, query: &str, document: impl ToString) -> Value {
        self.ok("PUT", &format!("{APP}/config?{query}"), document)
    }

    pub fn config(&self) -> String {
        self.text("GET", &format!("{APP}/config"), "").1
    }

    pub fn version(&self, number: u32) -> Value {
        self.get(&format!("{APP}/versions/{number}"))
    }

    #[track_caller]
    pub fn decide(&self, number: u32, verb: &str) -> Value {
        self.ok("POST", &format!("{APP}/versions/{number}/{verb}"), "")
    }

    /// With the token that the path answers with.
    #[track_caller]
    pub fn obtain(&self, path: &str, body: Value) -> Self {
        self.with(self.ok("POST", path, body)["token"].as_str().unwrap())
    }

    /// Adds a user with that role in the application, and signs them in.
    pub fn add_user(&self, name: &str, role: &str) -> Self {
        // The first user is an administrator of everything.
        if self.get("status")["has_users"] == false {
            self.ok("PUT", "users/first", json!({"password": PASSWORD}));
        }
        let user = json!({"user": name, "password": PASSWORD});
        self.ok(
            "PUT",
            &format!("users/{name}"),
            json!({"password": PASSWORD}),
        );
        self.ok(
            "PUT",
            &format!("{APP}/grants/{name}"),
            json!({"role": role}),
        );
        self.with("").obtain("session", user)
    }

    pub fn for_instances(&self) -> Self {
        self.obtain(&format!("{APP}/tokens"), json!({"name": "fleet"}))
    }

    /// Sends a request's head, and returns once the console has let it in and waits for its body.
    pub fn begin(&self, request: &str, length: usize) -> Admitted {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers = format!(
            "Authorization: Bearer {}\r\nContent-Length: {length}",
            self.token
        );
        write!(
            stream,
            "{request} HTTP/1.1\r\n{headers}\r\nExpect: 100-continue\r\n\r\n"
        )
        .unwrap();
        let mut admitted = Admitted(BufReader::new(stream));
        assert_eq!(admitted.status(), 100);
        admitted
    }

    /// The value of the line of `/metrics` that begins with `livepool_console_` and that.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (text, name) = (
            self.text("GET", "/metrics", "").1,
            format!("livepool_console_{series} "),
        );
        text.lines()
            .find_map(|it| it.strip_prefix(&name)?.parse().ok())
    }

    /// Each entry's actor, action and subject, the oldest first.
    pub fn audit(&self) -> Vec<String> {
        let log = self.get(&format!("{APP}/audit"));
        let entries = log["entries"].as_array().unwrap().iter().rev();
        let line = |it: &Value| {
            ["actor", "action", "subject"]
                .map(|key| it[key].as_str().unwrap().to_owned())
                .join(" ")
        };
        entries.map(line).collect()
    }
}

pub struct Admitted(BufReader<TcpStream>);

impl Admitted {
    /// Returns the reply's status.
    pub fn finish(mut self, body: &str) -> u16 {
        self.0.get_mut().write_all(body.as_bytes()).unwrap();
        self.status()
    }

    fn status(&mut self) -> u16 {
        let mut lines = self.0.by_ref().lines().map(Result::unwrap);
        let status = lines.find_map(|it| it.strip_prefix("HTTP/1.1 ")?[..3].parse().ok());
        status.expect("the console answers")
    }
}
