//! `livepool demo`: a small service under load, with its admin page.

mod calls;
mod fleet;
mod load;

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, process};

use livepool::{Admin, AlertRule, ConfigError, Registry};
use load::Load;

use crate::Outcome;
use crate::arguments::Demo;
use crate::text::printable;

const DOCUMENT: &str = include_str!("livepool.toml");
const HEADING: &str =
    "# The demo follows this file. Edit it, and the change applies within a second.\n\n";
/// The one limit that gets a load.
const LIMIT: &str = "payments";
const TICK: Duration = Duration::from_millis(20);
const TIME_TO_DRAIN: Duration = Duration::from_secs(10);

pub fn run(options: Demo) -> Outcome {
    let (interrupt, interrupted) = mpsc::channel();
    // The send fails once the demo is draining, so a second signal exits at once.
    ctrlc::set_handler(move || interrupt.send(()).unwrap_or_else(|_| process::exit(130)))?;

    let console = options.join.map(fleet::Console::at).transpose()?;
    let (location, folder) = match (options.config, &console) {
        (Some(location), _) => (location, None),
        (None, Some(console)) => (console.with_a_document(DOCUMENT)?.into(), None),
        (None, None) => {
            let folder = tempfile::Builder::new()
                .prefix("livepool-demo-")
                .tempdir()?;
            let path = folder.path().join("livepool.toml");
            fs::write(&path, format!("{HEADING}{DOCUMENT}"))?;
            (path, Some(folder))
        }
    };
    let registry = match options.section {
        Some(section) => Registry::builder(&location).section(section).open()?,
        None => Registry::open(&location)?,
    };
    if let Some(console) = &console {
        if location != Path::new(&console.location) {
            registry.report_to(&console.location)?;
        }
        say(format_args!("Console   {}", console.page()));
    }
    let fresh_token = env::var_os("LIVEPOOL_TOKEN")
        .is_none()
        .then(fresh_token)
        .transpose()?;
    let admin = serve(&registry, options.listen.as_deref(), fresh_token.as_deref())?;
    greet(
        &registry,
        admin.local_addr(),
        fresh_token.as_deref(),
        &location,
        folder.is_some(),
    );

    let (began, mut load, mut news) = (Instant::now(), Load::new()?, News::default());
    while options.lasting.is_none_or(|it| began.elapsed() < *it)
        && interrupted.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)
    {
        let limit = registry.get_limit(LIMIT);
        load.offer(&registry.pools(), limit.as_ref(), began.elapsed());
        news.tell(&registry);
    }

    drop(interrupted);
    say("Draining the pools and sending the last alerts. Press Ctrl-C to leave at once.");
    drop(load);
    for leftovers in registry.shutdown(TIME_TO_DRAIN) {
        say(format_args!("Unfinished: {leftovers}"));
    }
    news.checked = None;
    news.tell(&registry);
    for channel in registry
        .alerts()
        .channels()
        .iter()
        .filter(|it| it.queued > 0)
    {
        say(format_args!(
            "Unsent: {} alerts for {}",
            channel.queued,
            printable(&channel.name)
        ));
    }
    let pools = registry.pools().into_iter();
    let pools = pools.map(|it| (printable(it.name()), it.stats()));
    let limit = (registry.get_limit(LIMIT)).map(|it| (LIMIT.into(), it.stats()));
    for (name, stats) in pools.chain(limit) {
        say(format_args!(
            "{name}: {} completed, {} rejected",
            stats.completed, stats.rejected
        ));
    }
    Ok(())
}

/// Ignores a closed standard output, so that the demo goes on if nobody is reading.
fn say(text: impl Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

fn fresh_token() -> Outcome<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| format!("cannot make a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn serve(registry: &Registry, address: Option<&str>, token: Option<&str>) -> Outcome<Admin> {
    let serve = |address: &str| match token {
        Some(token) => registry.serve_with_token(address, token),
        None => registry.serve(address),
    };
    let admin = match (serve(address.unwrap_or("127.0.0.1:9898")), address) {
        (Err(error), None) if error.kind() == ErrorKind::AddrInUse => serve("127.0.0.1:0"),
        (admin, _) => admin,
    };
    Ok(admin
        .map_err(|error| format!("{error}; --listen takes an address such as 127.0.0.1:9898"))?)
}

fn greet(
    registry: &Registry,
    mut address: SocketAddr,
    token: Option<&str>,
    location: &Path,
    is_ours: bool,
) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = format!(
        "http://{address}/{}",
        token.map(|it| format!("#token={it}")).unwrap_or_default()
    );
    // A config centre's URL may have a password in it.
    let location = match location.exists() {
        true => printable(&location.to_string_lossy()),
        false => "not a file, but a console or a config centre".into(),
    };
    say(format_args!("Page      {url}"));
    say(format_args!("Config    {location}"));
    let program = env::args_os().next().unwrap_or_default();
    say(format_args!(
        "Terminal  {} top --url http://{address}\n",
        program.display()
    ));
    say(
        "Tasks wait for a simulated downstream, except in a pool named `upload`, where they compute.",
    );
    say("The load swells for ten seconds, stays high for a minute, falls, and starts again.");
    if is_ours {
        say("`query` is about to saturate. Open it on the page, and raise its max size to 32.");
        say("`search` has the same load, and finds its own size.");
        say("`payments` is a limit on async calls. Its page shows who holds its permits.");
    }
    for warning in registry.warnings() {
        say(format_args!("warning: {warning}"));
    }
    say("Ctrl-C stops the demo.\n");
}

/// What the demo has printed so far, so that it prints each change, alert and error once.
#[derive(Default)]
struct News {
    checked: Option<Instant>,
    last_change: u64,
    last_alert: Option<SystemTime>,
    error: Option<ConfigError>,
    channel_errors: HashMap<String, Option<String>>,
}

impl News {
    fn tell(&mut self, registry: &Registry) {
        if self.checked.is_some_and(|it| it.elapsed() < 10 * TICK) {
            return;
        }
        self.checked = Some(Instant::now());
        for record in registry.history() {
            if record.number > self.last_change {
                say(format_args!("Changed {}\n", printable(&record.to_string())));
                self.last_change = record.number;
            }
        }
        let mut alerts = registry.alerts().recent();
        alerts.retain(|it| Some(it.time) > self.last_alert && it.rule != AlertRule::Changed);
        for alert in alerts {
            say(format_args!("{alert}\n"));
            self.last_alert = Some(alert.time);
        }
        for channel in registry.alerts().channels() {
            let before = self
                .channel_errors
                .insert(channel.name.clone(), channel.last_error.clone());
            if let Some(error) = channel
                .last_error
                .filter(|it| before.flatten().as_ref() != Some(it))
            {
                say(format_args!(
                    "The channel {} failed: {error}\n",
                    printable(&channel.name)
                ));
            }
        }
        let error = registry.last_error();
        match &error {
            _ if error == self.error => {}
            Some(error) => say(format_args!(
                "Refused, so the last good settings stay: {error}\n"
            )),
            None => say("The document is good again.\n"),
        }
        self.error = error;
    }
}
