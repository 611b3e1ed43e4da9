//! The commands and their flags.

pub mod directory;

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser};
use directory::DirectoryOptions;
use ipnet::IpNet;

use crate::input::read_duration;

/// Shows and changes the thread pools of every instance of every service.
#[derive(Parser)]
#[command(name = "livepool-console", version)]
pub enum Command {
    /// Run the console
    ///
    /// The variable LIVEPOOL_CONSOLE_TOKEN, if it is set, is an administrator's token.
    Serve(Box<Options>),
    /// Copy the database to a new file, while the console runs
    Backup(BackupOptions),
    /// Copy a backup to a new database of either kind
    Restore(BackupOptions),
    /// List the HTTP routes, and who may call each
    Routes,
}

#[derive(Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9899")]
    pub listen: String,
    #[command(flatten)]
    pub database: Database,
    /// How long the charts' history is kept
    #[arg(long, value_name = "DURATION", default_value = "2h", value_parser = retention)]
    pub retention: Duration,
    /// How often instances report. Give every replica the same
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = period)]
    pub report_every: Duration,
    /// The most instances that one application may have
    #[arg(long, value_name = "COUNT", default_value = "10000")]
    pub max_instances: NonZeroUsize,
    /// The console's certificate and its chain, in PEM. It is reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// The address at which people reach the console through a proxy, with any path
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// A proxy whose X-Forwarded-For is believed. It can be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    pub trusted_proxy: Vec<IpNet>,
    /// How the log on standard error is written
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: LogFormat,
    #[command(flatten)]
    pub directory: DirectoryOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Database {
    /// sqlite://PATH, or postgres://USER:PASSWORD@HOST/DATABASE for any number of replicas
    #[arg(
        long = "database",
        value_name = "URL",
        env = "LIVEPOOL_CONSOLE_DATABASE",
        hide_env_values = true,
        default_value = "sqlite://livepool-console.db"
    )]
    pub url: String,
}

#[derive(Args)]
pub struct BackupOptions {
    #[command(flatten)]
    pub database: Database,
    /// The backup, which is a SQLite file whatever the database is
    pub file: PathBuf,
}

fn network(text: &str) -> Result<IpNet, String> {
    let (text, wrong) = (
        text.trim(),
        "expected an address, or a network such as 10.0.0.0/8",
    );
    let single = || text.parse::<IpAddr>().map(|it| it.to_canonical().into());
    text.parse().or_else(|_| single()).map_err(|_| wrong.into())
}

fn retention(text: &str) -> Result<Duration, String> {
    read_duration(
        text,
        Duration::from_secs(1)..=Duration::from_secs(30 * 24 * 3600),
    )
}

fn period(text: &str) -> Result<Duration, String> {
    read_duration(text, Duration::from_millis(100)..=Duration::from_secs(300))
}
