#[path = "../../tests/support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::thread;

use support::{becomes, eventually, occupy};

use super::*;

/// The status and the body.
fn request(server: SocketAddr, line: &str, body: &str) -> (u16, String) {
    let (mut stream, length) = (TcpStream::connect(server).unwrap(), body.len());
    let head = format!("{line} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n");
    stream
        .write_all(format!("{head}Content-Length: {length}\r\n\r\n{body}").as_bytes())
        .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.to_owned())
}

#[test]
fn a_flood_of_uploads_leaves_queries_answering_and_sigterm_drains_it() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let registry = Registry::open(CONFIG).unwrap();
    for pool in registry.pools() {
        pool.update(|it| it.queue_timeout = None).unwrap();
    }
    let (listener, stop) = runtime.block_on(async {
        (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            stop_signal().unwrap(),
        )
    });
    let address = listener.local_addr().unwrap();
    let server = runtime.spawn(serve(listener, registry.clone(), stop));
    assert_eq!(
        request(address, "GET /query/1", ""),
        (200, "row 1\n".into())
    );

    let uploads = registry.get("upload").unwrap();
    let slow_uploads = occupy(&uploads, 2);
    let upload = move || thread::spawn(move || request(address, "POST /upload", "abc"));
    let flood = Vec::from_iter((0..40).map(|_| upload()));
    becomes((8, 32), || {
        (uploads.stats().queued, uploads.stats().refused)
    });
    for id in 0..10 {
        let answer = request(address, &format!("GET /query/{id}"), "");
        assert_eq!(answer, (200, format!("row {id}\n")));
    }

    let terminate = format!("kill -TERM {}", std::process::id());
    assert!(
        Command::new("sh")
            .args(["-c", &terminate])
            .status()
            .unwrap()
            .success()
    );
    eventually(|| TcpStream::connect(address).is_err());
    slow_uploads.open();
    let replies = flood.into_iter().map(|client| client.join().unwrap());
    let (served, refused): (Vec<_>, Vec<_>) = replies.partition(|(status, _)| *status == 200);
    assert_eq!(
        refused,
        vec![(503, "the task was rejected: the pool is saturated\n".into()); 32]
    );
    assert!(
        served
            .iter()
            .all(|(_, body)| body.starts_with("ba7816bf8f01cfea"))
    );
    assert!(runtime.block_on(server).unwrap().unwrap().is_empty());
    assert_eq!(uploads.state(), livepool::State::Terminated);
}
