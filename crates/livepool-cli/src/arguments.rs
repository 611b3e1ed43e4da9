//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser};

/// Watches and changes a service's thread pools, and checks their configuration.
///
/// Start with `livepool demo`. The exit status is 0 on success, 1 for a refusal, an invalid
/// document or a service that cannot be reached, and 2 for wrong usage.
#[derive(Parser)]
#[command(name = "livepool", version)]
pub enum Command {
    /// Run a small service under load, with its admin page
    Demo(Demo),
    /// Show a service's pools, limits and external pools
    List {
        #[command(flatten)]
        call: Call,
    },
    /// Watch a service's pools live
    Top {
        #[command(flatten)]
        service: Service,
    },
    /// Show what each of a pool's threads is running, or who holds a limit's permits
    #[command(visible_alias = "holders")]
    Threads {
        pool: String,
        #[command(flatten)]
        call: Call,
    },
    /// Show the latest changes, of one pool or of all
    History {
        pool: Option<String>,
        #[command(flatten)]
        call: Call,
    },
    /// Say what to set, and why, for one pool or for all
    Advise {
        pool: Option<String>,
        #[command(flatten)]
        call: Call,
    },
    /// Change a pool's settings, all of them or none
    Set {
        pool: String,
        /// Such as max_size=32 or run_timeout=10s
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = key_and_value)]
        settings: Vec<(String, String)>,
        /// End the override after this time, such as 30m
        #[arg(long = "for", value_name = "DURATION")]
        lasting: Option<String>,
        #[command(flatten)]
        change: Change,
        #[command(flatten)]
        fleet: FleetChange,
    },
    /// Clear a pool's overrides, so that it follows its document and code again
    Clear {
        pool: String,
        /// The settings to clear [default: all]
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        #[command(flatten)]
        change: Change,
    },
    /// Take back a pool's latest change; again, to take back the one before
    Undo {
        pool: String,
        #[command(flatten)]
        change: Change,
    },
    /// On the fleet console, stage a change that was rolled back again
    Restage {
        /// The version that was rolled back, as `history` numbers it
        #[arg(value_name = "VERSION")]
        number: u64,
        #[command(flatten)]
        change: Change,
        /// Why, for the history
        #[arg(long)]
        reason: Option<String>,
        /// The steps, such as 1,10%,50% [default: those that it had]
        #[arg(long, value_name = "INSTANCES")]
        stage: Option<String>,
        /// How long to watch each step [default: as long as it was]
        #[arg(long, value_name = "DURATION")]
        watch: Option<String>,
    },
    /// Show a document's pools as they would take effect, and its warnings
    Check {
        #[command(flatten)]
        source: Source,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a document, such as one of dynamic-tp or hippo4j, as livepool's own TOML
    Convert {
        #[command(flatten)]
        source: Source,
    },
    /// Print the JSON Schema of livepool's own document
    Schema,
    /// Send one real message to each of a document's alert channels, and show each answer
    TestAlert {
        #[command(flatten)]
        source: Source,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Source {
    /// A file, or a URL such as etcd://HOST:PORT/KEY or nacos://HOST:PORT/DATA_ID
    pub location: PathBuf,
    /// Read only this section of a service's own document, such as livepool or app.pools
    #[arg(long, value_name = "PATH")]
    pub section: Option<String>,
}

#[derive(Args)]
pub struct Demo {
    /// A file or a config centre's URL to follow [default: a temporary file]
    #[arg(long, value_name = "LOCATION")]
    pub config: Option<PathBuf>,
    /// Read only this section of that document
    #[arg(long, value_name = "PATH", requires = "config")]
    pub section: Option<String>,
    /// Where to serve the page [default: 127.0.0.1:9898, or any port if that is taken]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// Join the fleet console at this address, as an instance of the application `demo`
    ///
    /// The token is LIVEPOOL_CONSOLE_TOKEN. With --config, it only reports.
    #[arg(long, value_name = "URL")]
    pub join: Option<String>,
    /// Stop after this time, such as 90s [default: at Ctrl-C]
    #[arg(long = "for", value_name = "DURATION")]
    pub lasting: Option<humantime::Duration>,
}

#[derive(Args)]
pub struct Service {
    /// The address of the service's admin server or of the fleet console, or console://HOST:PORT/APP
    #[arg(
        long,
        env = "LIVEPOOL_URL",
        hide_env_values = true,
        default_value = "http://127.0.0.1:9898"
    )]
    pub url: String,
    /// On the fleet console, the application
    #[arg(long)]
    pub app: Option<String>,
    /// The token [default: LIVEPOOL_TOKEN, or for the console LIVEPOOL_CONSOLE_TOKEN]
    ///
    /// A variable keeps it out of the list of processes.
    #[arg(long)]
    pub token: Option<String>,
}

#[derive(Args)]
pub struct Call {
    #[command(flatten)]
    pub service: Service,
    /// Print the API's JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Change {
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Refuse unless the pool is at this version
    #[arg(long, value_name = "VERSION")]
    pub if_version: Option<u64>,
    #[command(flatten)]
    pub call: Call,
}

#[derive(Args)]
#[command(next_help_heading = "On the fleet console")]
pub struct FleetChange {
    /// Why, for the history
    #[arg(long)]
    pub reason: Option<String>,
    /// Give it to this many instances first, and compare them with the others: 1, or 10%, or steps such as 1,10%,50%
    #[arg(long, value_name = "INSTANCES")]
    pub stage: Option<String>,
    /// How long to compare them in each step [default: 2m]
    #[arg(long, value_name = "DURATION", requires = "stage")]
    pub watch: Option<String>,
    /// Override only this instance
    #[arg(
        long,
        value_name = "NAME",
        requires = "lasting",
        conflicts_with = "stage"
    )]
    pub instance: Option<String>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("expected KEY=VALUE, such as max_size=32")?;
    Ok((key.into(), value.into()))
}
