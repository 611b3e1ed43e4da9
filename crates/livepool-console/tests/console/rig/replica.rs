use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use livepool::{Registry, RegistryBuilder};

use super::{Client, Database};
use crate::process::{Ports, send_signal};
use crate::support::eventually;

pub const ROOT: &str = "the-root-token";

pub const CONSOLE: &str = env!("CARGO_BIN_EXE_livepool-console");

pub fn serve() -> Command {
    let mut command = Command::new(CONSOLE);
    command.env_clear().arg("serve");
    command
}

/// The `livepool` command, with the root token.
pub fn livepool(arguments: &str) -> Command {
    let mut command = Command::new(Path::new(CONSOLE).with_file_name("livepool"));
    command.env_clear().env("LIVEPOOL_CONSOLE_TOKEN", ROOT);
    command.args(arguments.split(' '));
    command
}

/// Returns the exit status, and the output followed by the errors.
pub fn outcome_of(command: &mut Command) -> (i32, String) {
    let ran = command.output().unwrap();
    let text = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
    (ran.status.code().unwrap(), text)
}

/// Runs one of the scripts that drive a page, in `chromium` or `firefox`.
pub fn browse(browser: &str, script: &str, arguments: &[&str]) {
    let script = format!("{}/tests/console/{script}", env!("CARGO_MANIFEST_DIR"));
    let (status, output) = outcome_of(
        Command::new("node")
            .arg(script)
            .args(arguments)
            .env("PAGE_BROWSER", browser),
    );
    assert_eq!(status, 0, "{output}");
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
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
        Self::with_flags(database, &[])
    }

    pub fn with_flags(database: &Database, flags: &[&str]) -> Self {
        let mut replica = Self::configured("5m", database);
        replica.command.args(flags);
        replica.restart();
        // The round at its start must not come late, and count the test's reports.
        database.wait_for_a_round();
        replica
    }

    pub fn reporting_every(period: &str, database: &Database) -> Self {
        let mut replica = Self::configured(period, database);
        replica.restart();
        replica
    }

    /// It is not started yet.
    pub fn configured(period: &str, database: &Database) -> Self {
        let mut replica = Self::stopped(database);
        (replica.command)
            .args(["--database", &database.url, "--report-every", period])
            .env("LIVEPOOL_CONSOLE_TOKEN", ROOT);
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
                || self.has_tls() && self.output().contains("Database")
        });
        self.child = Some(child);
    }

    fn has_tls(&self) -> bool {
        self.command.get_args().any(|it| it == "--tls-cert")
    }

    /// Has it run that program from its next start on, with the same flags.
    pub fn switch_to(&mut self, program: impl AsRef<OsStr>) {
        let mut command = Command::new(program);
        command.env_clear().env("LIVEPOOL_CONSOLE_TOKEN", ROOT);
        command.args(self.command.get_args());
        self.command = command;
    }

    pub fn signal(&self, signal: &str) {
        send_signal(self.child.as_ref().unwrap(), signal);
    }

    /// Waits for it to end by itself, and returns whether it succeeded.
    pub fn wait(&mut self) -> bool {
        self.child.take().unwrap().wait().unwrap().success()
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
