//! The fleet console. `web` has the routes, `rules` decide what happens, and `store` has the SQL.

mod arguments;
mod clock;
mod console;
mod delivery;
mod document;
mod error;
mod evidence;
mod fleet;
mod inbox;
mod input;
mod maintenance;
mod output;
mod rules;
mod store;
mod totals;
mod web;

use std::error::Error;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;

use arguments::{Command, Options};
use clap::Parser;
use console::Console;
use output::{log, say};
use rules::access::users::first_steps;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use web::{routes, server};

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(options) => serve(options),
        Command::Routes => {
            routes::listing().for_each(say);
            Ok(())
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[tokio::main]
async fn serve(options: Options) -> Result<(), Box<dyn Error>> {
    server::allow_many_connections();
    let listener = TcpListener::bind(&options.listen).await.map_err(|error| {
        format!("cannot listen: {error}; --listen takes an address such as 127.0.0.1:9899")
    })?;
    let console = Arc::new(Console {
        root_token: rules::identity::root_token()?,
        hashing: Semaphore::new(2),
        store: store::Store::open(&options.database).await?,
        deliveries: Default::default(),
        inbox: Default::default(),
        fleets: Default::default(),
        retention: options.retention,
        report_every: options.report_every,
    });

    let mut address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        log("this address is not loopback, and there is no TLS; put a proxy that has it in front");
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let first_steps = first_steps(&console, &format!("http://{address}/")).await?;
    say(format_args!("Page      http://{address}/"));
    say(format_args!("Database  {}", console.store.name));
    first_steps.into_iter().for_each(say);

    maintenance::start(&console);
    tokio::select! {
        () = server::accept(listener, routes::router(console)) => Ok(()),
        // Whatever was acknowledged is stored, so there is nothing to finish.
        stopped = server::signal_to_stop() => Ok(stopped?),
    }
}
