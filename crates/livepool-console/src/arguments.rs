//! The commands and their flags.

use std::time::Duration;

use clap::{Args, Parser};

use crate::input::read_duration;

/// Shows and changes the thread pools of every instance of every service.
#[derive(Parser)]
#[command(name = "livepool-console", version)]
pub enum Command {
    /// Run the console
    ///
    /// The variable LIVEPOOL_CONSOLE_TOKEN, if it is set, is an administrator's token.
    Serve(Options),
    /// List the HTTP routes, and who may call each
    Routes,
}

#[derive(Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9899")]
    pub listen: String,
    /// sqlite://PATH, or postgres://USER:PASSWORD@HOST/DATABASE for any number of replicas
    #[arg(
        long,
        value_name = "URL",
        env = "LIVEPOOL_CONSOLE_DATABASE",
        hide_env_values = true,
        default_value = "sqlite://livepool-console.db"
    )]
    pub database: String,
    /// How long the charts' history is kept
    #[arg(long, value_name = "DURATION", default_value = "2h", value_parser = retention)]
    pub retention: Duration,
    /// How often instances report. Give every replica the same
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = period)]
    pub report_every: Duration,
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
