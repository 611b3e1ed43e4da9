//! A user's own source, and through it the loop that all sources share.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use livepool::{Registry, RegistryBuilder, Source};

use crate::{PATIENCE, await_error, await_size, size, with_size};

/// Each read waits for the test to give it an answer. `None` is a panic.
struct Scripted(Receiver<Option<io::Result<String>>>);

impl Source for Scripted {
    fn name(&self) -> String {
        "script".into()
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let answer = self.0.recv().map_err(io::Error::other)?;
        answer
            .unwrap_or_else(|| std::panic::resume_unwind(Box::new(())))
            .map(Into::into)
    }
}

fn scripted() -> (Sender<Option<io::Result<String>>>, RegistryBuilder) {
    let (answers, source) = mpsc::channel();
    (
        answers,
        Registry::builder_with_source(Scripted(source)).timeout(PATIENCE),
    )
}

#[test]
fn a_source_that_fails_or_panics_is_reported_and_read_again() {
    let (answers, builder) = scripted();
    answers.send(Some(Ok(with_size(3)))).unwrap();
    let registry = builder.open().unwrap();
    answers
        .send(Some(Err(io::Error::other("down\nfor now"))))
        .unwrap();
    await_error(&registry, "script: down\\nfor now");
    answers.send(None).unwrap();
    await_error(&registry, "script: the source panicked");
    answers.send(Some(Ok(with_size(3)))).unwrap();
    await_size(&registry, 3);
    assert!(registry.history().is_empty());
}

#[test]
fn open_waits_out_an_outage_but_not_a_refusal() {
    use io::ErrorKind::{ConnectionRefused, NotFound, PermissionDenied};
    for (kind, has_fallback, expected) in [
        (ConnectionRefused, false, Some(5)),
        (ConnectionRefused, true, Some(5)),
        (NotFound, false, Some(5)),
        (NotFound, true, Some(3)),
        (PermissionDenied, false, None),
        (PermissionDenied, true, Some(3)),
    ] {
        let (answers, mut builder) = scripted();
        (0..2).for_each(|_| answers.send(Some(Err(kind.into()))).unwrap());
        if expected == Some(5) {
            answers.send(Some(Ok(with_size(5)))).unwrap();
        }
        if has_fallback {
            builder = builder.fallback(with_size(3));
        }
        assert_eq!(
            builder.open().ok().and_then(|it| size(&it)),
            expected,
            "{kind}"
        );
    }
}

#[test]
fn open_gives_up_on_a_source_that_hangs() {
    let (_answers, builder) = scripted();
    let error = builder
        .timeout(Duration::from_millis(10))
        .open()
        .unwrap_err();
    assert_eq!(error.to_string(), "script: no answer within 10ms");
}

#[test]
fn a_first_answer_that_comes_late_takes_over_from_the_fallback() {
    let (answers, builder) = scripted();
    let registry = builder
        .timeout(Duration::ZERO)
        .fallback(with_size(3))
        .open()
        .unwrap();
    assert_eq!(size(&registry), Some(3));
    answers.send(Some(Ok(with_size(5)))).unwrap();
    await_size(&registry, 5);
}

/// Says when it is read, and never waits.
struct Restless(Sender<Instant>, io::ErrorKind);

impl Source for Restless {
    fn name(&self) -> String {
        "restless".into()
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        self.0.send(Instant::now()).unwrap();
        Err(self.1.into())
    }
}

#[test]
fn a_source_that_never_waits_is_not_read_in_a_spin_and_is_dropped_with_its_registry() {
    for kind in [io::ErrorKind::NotFound, io::ErrorKind::ConnectionRefused] {
        let (report, reads) = mpsc::channel();
        let builder = Registry::builder_with_source(Restless(report, kind));
        let registry = builder.timeout(Duration::ZERO).fallback("").open().unwrap();
        let times = Vec::from_iter(reads.iter().take(5));
        // A lower bound, which a slow machine cannot break.
        assert!(times[4] - times[0] >= Duration::from_millis(150));
        drop(registry);
        assert!(reads.iter().take(10).count() < 10);
    }
}
