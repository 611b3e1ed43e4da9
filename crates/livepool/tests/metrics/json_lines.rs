//! JSON lines.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use livepool::Registry;
use serde_json::{Value, json};

use crate::file::File;
use crate::support::*;
use crate::with_every_outcome;

struct Lines<F>(Sender<Value>, F);

impl<F: FnMut() -> io::Result<()>> Write for Lines<F> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        (self.1)()?;
        assert_eq!(
            line.iter().position(|it| *it == b'\n'),
            Some(line.len() - 1)
        );
        let _ = self.0.send(serde_json::from_slice(line)?);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn export(
    registry: &Registry,
    before_each: impl FnMut() -> io::Result<()> + Send + 'static,
) -> Receiver<Value> {
    let (sender, lines) = mpsc::channel();
    registry
        .export_json_lines(2 * BRIEF, Lines(sender, before_each))
        .unwrap();
    lines
}

#[test]
fn each_reader_sees_every_task_once() {
    let file = File::new("[alerts.channels.ops]\nkind = 'custom'");
    let registry = file.open();
    with_every_outcome(&registry);
    for lines in [export(&registry, || Ok(())), export(&registry, || Ok(()))] {
        let [first, whole, second] = [(); 3].map(|()| lines.recv_timeout(PATIENCE).unwrap());
        assert_eq!(
            (&first["pool"], &first["state"]),
            (&json!("test"), &json!("terminated"))
        );
        assert_eq!(first["settings"]["queue_capacity"], 6);
        assert_eq!(
            (&first["stats"]["rejected"], &second["stats"]["rejected"]),
            (&json!(9), &json!(9))
        );
        assert!(first["interval"]["rejected_rate"].as_f64().unwrap() > 0.0);
        assert!(first["interval"]["run_seconds"]["p99"].as_f64().unwrap() > 0.0);
        assert_eq!(second["interval"]["rejected_rate"], 0.0);
        assert_eq!(second["interval"]["run_seconds"], Value::Null);
        assert_eq!(whole["source"]["healthy"], true);
        #[cfg(feature = "alerts")]
        assert_eq!(whole["channels"][0]["name"], "ops");
    }
}

#[test]
fn a_writer_that_is_stuck_fails_or_panics_disturbs_nothing_and_ends_with_the_registry() {
    let (registry, gate, calls) = (Registry::new(), Gate::default(), Counter::default());
    registry.pool(sized(1, 1, 1)).unwrap();
    let held = gate.clone();
    let lines = export(&registry, move || {
        held.pass();
        match calls.add() {
            0 => Err(io::Error::other("the disk is full")),
            1 => panic_quietly(),
            _ => Ok(()),
        }
    });
    gate.await_arrivals(1);
    eventually(|| !registry.samples("test").is_empty());
    gate.open();
    assert_eq!(lines.recv_timeout(PATIENCE).unwrap()["pool"], "test");
    drop(registry);
    eventually(|| lines.recv_timeout(BRIEF) == Err(RecvTimeoutError::Disconnected));
}
