//! Mail that some recipients refuse, against a scripted server.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use crate::support::*;
use crate::{OFTEN, closed_pool, open, reject, status, try_channel};

/// Answers a recipient, given how many others this mail has, and which connection this is.
type Script = fn(&str, usize, usize) -> u16;

/// Returns a channel's keys, and a log of the recipients that got a mail.
fn server(script: Script) -> (String, Log<String>) {
    let (listener, delivered) = (TcpListener::bind("127.0.0.1:0").unwrap(), Log::new());
    let (port, log) = (listener.local_addr().unwrap().port(), delivered.clone());
    thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            talk(&stream, &log, |name, others| script(name, others, number));
        }
    });
    let keys = format!(
        "kind = 'email'\nhost = '127.0.0.1'\nport = {port}\ntls = 'none'\nper_minute = 6000\n\
         from = 'p@example.com'\nto = ['a@example.com', 'b@example.com', 'c@example.com']\n"
    );
    (keys, delivered)
}

fn talk(mut stream: &TcpStream, delivered: &Log<String>, answer: impl Fn(&str, usize) -> u16) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let mut say = |code| drop(write!(stream, "{code} words\r\n"));
    let mut accepted = Vec::new();
    say(220);
    while let Some(line) = lines.next() {
        let mut code = 250;
        if let Some(address) = line.strip_prefix("RCPT TO:<") {
            code = answer(&address[..1], accepted.len());
            accepted.extend((code == 250).then(|| address[..1].to_owned()));
        } else if line == "DATA" {
            say(354);
            lines.find(|it| it == ".");
            accepted.drain(..).for_each(|it| delivered.add(it));
        }
        say(code);
    }
}

#[test]
fn one_refused_recipient_silences_nobody_else_whatever_the_code() {
    let scripts: [(Script, _); 3] = [
        (|name, _, _| if name == "b" { 554 } else { 250 }, false),
        (|name, _, _| if name == "b" { 450 } else { 250 }, true),
        (|name, _, _| if name == "b" { 452 } else { 250 }, true),
    ];
    for (script, is_temporary) in scripts {
        let (keys, delivered) = server(script);
        let error = try_channel(&keys).unwrap_err();
        let expected = "it reached 2 of 3 recipients; b@example.com: ";
        assert!(error.to_string().starts_with(expected), "{error}");
        assert_eq!(error.is_temporary(), is_temporary, "{error}");
        assert_eq!(delivered.events(), ["a", "c"]);
    }
}

#[test]
fn a_server_that_takes_one_recipient_at_a_time_gets_them_all() {
    let (keys, delivered) = server(|_, others, _| if others > 0 { 452 } else { 250 });
    try_channel(&keys).unwrap();
    assert_eq!(delivered.events(), ["a", "b", "c"]);
}

#[test]
fn a_retry_goes_only_to_the_recipient_who_was_put_off() {
    let (keys, delivered) =
        server(|name, _, call| if name == "b" && call == 0 { 450 } else { 250 });
    let (_file, registry) = open(&format!(
        "{OFTEN}rules.rejected.resolve_after = '1h'\n[alerts.channels.mail]\n{keys}"
    ));
    reject(&closed_pool(&registry, "a"), 1);
    becomes(1, || status(&registry, "mail").sent);
    assert_eq!(delivered.events(), ["a", "c", "b"]);
}
