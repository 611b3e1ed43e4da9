//! A console's process, and what it has used.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

pub const ROOT: &str = "benchmark";

pub struct Console(Child);

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Console {
    /// Also returns its address.
    pub fn start(database: &str) -> (Self, SocketAddr) {
        let binary = env::current_exe()
            .unwrap()
            .with_file_name("livepool-console");
        let mut command = Command::new(binary);
        command.args(["serve", "--listen", "127.0.0.1:0", "--database", database]);
        command
            .env("LIVEPOOL_CONSOLE_TOKEN", ROOT)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command
            .spawn()
            .expect("run `cargo build --release -p livepool-console` first");
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let first = lines.next().expect("the console starts").unwrap();
        let page = first.split_whitespace().last().unwrap();
        let address = page.trim_start_matches("http://").trim_end_matches('/');
        (Self(child), address.parse().unwrap())
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.0.id())).expect("this needs Linux")
    }

    pub fn peak_megabytes(&self) -> f64 {
        let status = self.proc_file("status");
        let kibibytes = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next();
        kibibytes.unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = self.proc_file("stat");
        let user_and_system = stat
            .rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .skip(11)
            .take(2);
        user_and_system
            .map(|it| it.parse::<f64>().unwrap())
            .sum::<f64>()
            / 100.0
    }
}
