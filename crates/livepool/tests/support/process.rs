//! A server's process, which keeps its ports and its data across restarts.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/servers");

/// Ports that no other test takes, even while nothing listens on them. They lie below the range
/// from which the system picks a client's port.
pub struct Ports {
    pub first: u16,
    _claim: TcpListener,
}

impl Ports {
    pub fn claim() -> Self {
        let claim = |first: u16| {
            let _claim = TcpListener::bind(("127.0.0.1", first + 3)).ok()?;
            let is_free = |offset| TcpStream::connect(("127.0.0.1", first + offset)).is_err();
            [0, 1, 2, 1000]
                .into_iter()
                .all(is_free)
                .then_some(Self { first, _claim })
        };
        // Not the ports of a test that has just ended, whose client may call once more.
        static NEXT: std::sync::atomic::AtomicU16 = std::sync::atomic::AtomicU16::new(0);
        let next = || NEXT.fetch_add(4, std::sync::atomic::Ordering::Relaxed);
        (0..250)
            .find_map(|_| claim(24_000 + next() % 1000))
            .expect("a free port")
    }
}

pub fn send_signal(child: &Child, signal: &str) {
    let kill = format!("kill -{signal} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
}

pub struct Process {
    name: &'static str,
    ports: Ports,
    folder: TempDir,
    child: Option<Child>,
}

impl Process {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            ports: Ports::claim(),
            folder: TempDir::new().unwrap(),
            child: None,
        }
    }

    pub fn port(&self) -> u16 {
        self.ports.first
    }

    /// Where its script looks for the files that it needs.
    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    pub fn start<T>(&mut self, once_ready: impl Fn(u16) -> Option<T>) -> T {
        let (port, log) = (self.port(), self.folder.path().join("log"));
        let output = File::create(&log).unwrap();
        let mut command = Command::new(SCRIPT);
        command
            .args(["run", self.name])
            .arg(self.folder.path())
            .arg(port.to_string());
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        let (child, began) = (self.child.insert(command.spawn().unwrap()), Instant::now());
        loop {
            if let Some(ready) = once_ready(port) {
                return ready;
            }
            assert!(
                child.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 120,
                "{} did not start; has `scripts/servers install` run?\n{}",
                self.name,
                fs::read_to_string(&log).unwrap()
            );
            thread::park_timeout(Duration::from_millis(50));
        }
    }

    pub fn signal(&self, signal: &str) {
        send_signal(self.child.as_ref().unwrap(), signal);
    }

    /// Returns once the signal has ended it.
    pub fn stop(&mut self, signal: &str) {
        self.signal(signal);
        self.child.take().unwrap().wait().unwrap();
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    pub fn wipe(&mut self) {
        self.kill();
        self.folder = TempDir::new().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
