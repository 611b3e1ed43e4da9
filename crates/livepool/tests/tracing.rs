//! Spans and events. This is one test, since it sets the process's subscriber.

#![cfg(feature = "tracing")]

mod support;

use std::io;

use livepool::Pool;
use support::*;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Span, info, info_span};

struct Lines(Log<String>);

impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.add(String::from_utf8_lossy(line).trim().to_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn subscriber(lines: &Log<String>) -> impl tracing::Subscriber + use<> {
    let lines = lines.clone();
    let format = tracing_subscriber::fmt().without_time().with_ansi(false);
    format.with_writer(move || Lines(lines.clone())).finish()
}

#[track_caller]
fn expect_line(lines: &Log<String>, parts: &[&str]) {
    let has_parts = |line: &String| parts.iter().all(|part| line.contains(part));
    eventually(|| lines.events().iter().any(has_parts));
}

/// The task logs and then panics, inside the span of its request.
fn serve_a_request(pool: &Pool, lines: &Log<String>) {
    let task = || {
        info!("working");
        std::panic::resume_unwind(Box::new("two\nlines"))
    };
    let handle = info_span!("request", id = 7).in_scope(|| pool.submit(task).unwrap());
    assert!(outcome::<()>(handle).is_err());
    expect_line(lines, &["request{id=7}", "working"]);
    let panic = [
        "ERROR request{id=7}: livepool: task panicked",
        file!(),
        r#"panic="two\nlines""#,
    ];
    expect_line(lines, &panic);
    assert!(outcome(pool.submit(|| Span::current().is_none()).unwrap()).unwrap());
}

fn each_poll_of_a_future_is_in_its_span(pool: &Pool, lines: &Log<String>) {
    let future = async {
        futures_lite::future::yield_now().await;
        info!("resumed");
    };
    let handle = info_span!("request", id = 8).in_scope(|| pool.spawn(future).unwrap());
    outcome(handle).unwrap();
    expect_line(lines, &["request{id=8}", "resumed"]);
}

struct Panicking;

impl tracing::Subscriber for Panicking {
    fn current_span(&self) -> tracing_core::span::Current {
        std::panic::resume_unwind(Box::new("no span"))
    }
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

fn a_scope_ends_though_the_subscriber_panics(pool: &Pool) {
    let pool = pool.clone();
    let scope = move || pool.scope(|scope| scope.execute(|| {}));
    let thread = std::thread::spawn(|| tracing::subscriber::with_default(Panicking, scope));
    eventually(|| thread.is_finished());
    assert_eq!(thread.join().unwrap_err().downcast_ref(), Some(&"no span"));
}

#[test]
fn spans_follow_tasks_and_the_pool_reports_its_events() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (local, lines) = (Log::new(), Log::new());
    tracing::subscriber::with_default(subscriber(&local), || serve_a_request(&pool, &local));
    tracing::subscriber::set_global_default(subscriber(&lines)).unwrap();
    serve_a_request(&pool, &lines);
    each_poll_of_a_future_is_in_its_span(&pool, &lines);
    a_scope_ends_though_the_subscriber_panics(&pool);

    let gate = Gate::default();
    pool.task().name("slow").execute(gate.task()).unwrap();
    pool.update(|it| it.run_timeout = Some(BRIEF)).unwrap();
    expect_line(
        &lines,
        &["INFO livepool: settings changed", "run_timeout none -> 5ms"],
    );
    expect_line(
        &lines,
        &["WARN", "run timeout", "pool=\"test\"", "task=\"slow\""],
    );
    gate.open();

    let refusing = Pool::builder("refusing").spawner(|_| Err(io::Error::other("no threads left")));
    assert!(refusing.build().unwrap().execute(|| {}).is_err());
    expect_line(&lines, &["could not start a thread", "no threads left"]);
}
