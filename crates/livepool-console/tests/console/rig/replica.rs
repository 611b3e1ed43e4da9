use std::fs::{self, File};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command};

use livepool::{Registry, RegistryBuilder};

use super::{Client, Database};
use crate::process::Ports;
use crate::support::eventually;

pub const ROOT: &str = "the-root-token";

pub fn serve() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_livepool-console"));
    command.env_clear().arg("serve");
    command
}

/// A console's process. As a client it has the root token.
pub struct Replica {
    root: Client,
    pub command: Command,
    log: PathBuf,
    child: Option<Child>,
    _ports: Ports,
}

impl Replica {
    /// It takes no round but those that the test asks for.
    pub fn start(database: &Database) -> Self {
        let replica = Self::reporting_every("5m", database);
        // The round at its start must not come late, and count the test's reports.
        database.wait_for_a_round();
        replica
    }

    pub fn reporting_every(period: &str, database: &Database) -> Self {
        let mut replica = Self::stopped(database);
        (replica.command)
            .args(["--database", &database.url, "--report-every", period])
            .env("LIVEPOOL_CONSOLE_TOKEN", ROOT);
        replica.restart();
        replica
    }

    /// With no argument but its address. It runs in the database's folder.
    pub fn stopped(database: &Database) -> Self {
        let (ports, mut command) = (Ports::claim(), serve());
        let (port, token) = (ports.first, ROOT.into());
        command.current_dir(&database.folder);
        command.args(["--listen", &format!("127.0.0.1:{port}")]);
        Self {
            root: Client { port, token },
            command,
            log: database.folder.path().join(format!("{port}.log")),
            child: None,
            _ports: ports,
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        let log = File::create(&self.log).unwrap();
        self.command.stdout(log.try_clone().unwrap()).stderr(log);
        let mut child = self.command.spawn().unwrap();
        eventually(|| {
            assert!(child.try_wait().unwrap().is_none(), "{}", self.output());
            self.try_send("GET", "/healthz", b"").is_some()
        });
        self.child = Some(child);
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn instance(&self, name: &str) -> RegistryBuilder {
        let url = format!("console://{}/shop?instance={name}", self.host());
        Registry::builder(url).token(self.for_instances().token)
    }
}

impl Deref for Replica {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.root
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The console printed:\n{}", self.output());
        }
    }
}
