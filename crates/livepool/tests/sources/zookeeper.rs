//! ZooKeeper's wire protocol, with replies that a real server gives seldom or never.

use std::io::{self, Write};
use std::net::TcpListener;
use std::thread;

use livepool::Registry;

use crate::{PATIENCE, await_error, await_size, with_size};

fn ints(numbers: &[i32]) -> Vec<u8> {
    numbers.iter().flat_map(|it| it.to_be_bytes()).collect()
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&ints(&[bytes.as_ref().len() as i32]), bytes.as_ref()].concat()
}

fn greeting(session_millis: i32) -> Vec<u8> {
    sized([ints(&[0, session_millis, 0, 1]), sized([0; 16])].concat())
}

fn reply(xid: i32, code: i32, body: &[u8]) -> Vec<u8> {
    sized([&ints(&[xid, 0, 0, code]), body].concat())
}

/// Returns the URL of `path` on a server that says this on its first connection, and takes no other.
fn scripted(path: &str, script: &[Vec<u8>]) -> String {
    let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), script.concat());
    let url = format!("zookeeper://{}/{path}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept()?;
        stream.write_all(&script)?;
        io::copy(&mut stream, &mut io::sink())?;
        // It hangs up on the rest, and keeps its port from other tests.
        listener.incoming().for_each(drop);
        io::Result::Ok(())
    });
    url
}

fn open(path: &str, script: &[Vec<u8>]) -> Result<Registry, String> {
    let opened = Registry::builder(scripted(path, script))
        .timeout(PATIENCE)
        .open();
    opened.map_err(|it| it.to_string())
}

/// Long enough that no ping comes into a test.
const HOUR: i32 = 3_600_000;

#[test]
fn a_reply_that_breaks_the_protocol_is_refused() {
    let after_greeting = |reply| vec![greeting(HOUR), reply];
    for (path, script) in [
        ("k", vec![b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec()]),
        ("k", vec![sized([])]),
        ("k", vec![greeting(0)]),
        ("k", after_greeting(reply(9, 0, &sized(with_size(3))))),
        ("k", after_greeting(reply(1, 0, &ints(&[i32::MAX])))),
        ("k/", after_greeting(reply(1, 0, &ints(&[i32::MAX])))),
    ] {
        let error = open(path, &script).unwrap_err();
        assert!(error.contains("not one of this config centre's"), "{error}");
    }
}

#[test]
fn an_error_code_is_reported() {
    for (code, cause) in [(-124, "requires SASL"), (-127, "error -127")] {
        let url = scripted("k", &[greeting(HOUR), reply(1, code, &[])]);
        let error = livepool::Document::load(url).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_event_during_a_read_leads_to_another_read() {
    let data = |xid, size| reply(xid, 0, &sized(with_size(size)));
    let script = [greeting(HOUR), reply(-1, 0, &[]), data(1, 3), data(2, 5)];
    await_size(&open("k", &script).unwrap(), 5);
}

#[test]
fn a_server_that_answers_no_ping_is_given_up() {
    let script = [greeting(500), reply(1, 0, &sized(with_size(3)))];
    await_error(&open("k", &script).unwrap(), "cannot reach the server");
}

#[test]
fn a_connection_that_a_starting_server_never_answers_is_given_up_for_another() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("zookeeper://{}/k", listener.local_addr().unwrap());
    let script = [greeting(HOUR), reply(1, 0, &sized(with_size(3)))].concat();
    thread::spawn(move || {
        let _unanswered = listener.accept()?;
        let (mut stream, _) = listener.accept()?;
        stream.write_all(&script)?;
        io::copy(&mut stream, &mut io::sink())
    });
    await_size(&Registry::builder(url).timeout(PATIENCE).open().unwrap(), 3);
}

#[test]
fn many_children_are_listed_again_when_one_has_gone() {
    let name = |n| sized(format!("pools.p{n}.max_size"));
    let list = |xid, count| {
        let names = (0..count).flat_map(name);
        reply(
            xid,
            0,
            &Vec::from_iter(ints(&[count]).into_iter().chain(names)),
        )
    };
    let gone_and_looked_for = [list(1, 1), reply(2, -101, &[]), reply(3, 0, &[])];
    let mut script = [&[greeting(HOUR)][..], &gone_and_looked_for, &[list(4, 100)]].concat();
    script.extend((0..100).map(|n| reply(5 + n, 0, &sized((100 + n).to_string()))));
    let registry = open("k/", &script).unwrap();
    for n in 0..100 {
        let pool = registry.get(&format!("p{n}")).unwrap();
        assert_eq!(pool.settings().max_size, 100 + n);
    }
}

#[test]
fn a_node_without_data_is_an_empty_document() {
    let error = open("k", &[greeting(HOUR), reply(1, 0, &ints(&[-1]))]).unwrap_err();
    assert!(error.contains("the document is empty"), "{error}");
}
