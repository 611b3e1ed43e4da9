//! The fleet console. `web` has the routes, `rules` decide what happens, and `store` has the SQL.

mod arguments;
mod budget;
mod catalogue;
mod channels;
mod clock;
mod console;
mod delivery;
mod directory;
mod document;
mod error;
mod evidence;
mod first_release;
mod fleet;
mod inbox;
mod input;
mod instance;
mod judge;
mod layer;
mod maintenance;
mod metrics;
mod output;
mod public_url;
mod rules;
mod silence;
mod stage;
mod store;
mod tls;
mod totals;
mod web;

use std::error::Error;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;

use arguments::{Command, Options};
use clap::Parser;
use console::Console;
use directory::Directory;
use fleet::Fleets;
use output::say;
use public_url::PublicUrl;
use rules::access::users::first_steps;
use silence::Silence;
use store::{Location, Store, backup};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use web::connection::Connections;
use web::routes;
use web::server::{self, Server};

/// With glibc's, a large fleet's reports spend a quarter of the CPU on allocating, and fragment the heap.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    run(Command::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[tokio::main]
async fn run(command: Command) -> Result<(), Box<dyn Error>> {
    tls::choose_provider();
    match command {
        Command::Serve(options) => serve(*options).await?,
        Command::Backup(it) => {
            let database = Location::parse(&it.database.url)?;
            backup::save(&database, &it.file).await?;
            say(format_args!(
                "Copied {} to {}.",
                database.name,
                it.file.display()
            ));
        }
        Command::Restore(it) => {
            let database = Location::parse(&it.database.url)?;
            backup::restore(&it.file, &database).await?;
            say(format_args!(
                "Copied {} to {}.",
                it.file.display(),
                database.name
            ));
        }
        Command::Routes => routes::listing().for_each(say),
    }
    Ok(())
}

async fn serve(options: Options) -> Result<(), Box<dyn Error>> {
    output::start_log(options.log_format);
    server::allow_many_connections();
    let files = options.tls_cert.zip(options.tls_key);
    let tls = files
        .map(|(certificate, key)| tls::follow(certificate, key))
        .transpose()?;
    let listener = TcpListener::bind(&options.listen).await.map_err(|error| {
        format!("cannot listen: {error}; --listen takes an address such as 127.0.0.1:9899")
    })?;
    let url = match options.public_url {
        Some(url) => PublicUrl::parse(&url).map_err(|cause| format!("--public-url: {cause}"))?,
        None => own_url(&listener, tls.is_some())?,
    };
    if !listener.local_addr()?.ip().is_loopback() && !url.page().starts_with("https:") {
        tracing::warn!(
            "this address is not loopback, and there is no TLS; give --tls-cert, or put a proxy that has it in front"
        );
    }
    let (root_token, directory) = (
        rules::identity::root_token()?,
        Directory::new(options.directory, url.page())?,
    );
    let (store, fleets) = (
        Store::open(Location::parse(&options.database.url)?).await?,
        Fleets::default(),
    );
    fleets.catch_up(&mut store.read().await?).await?;
    let console = Arc::new(Console {
        store,
        root_token,
        hashing: Semaphore::new(2),
        waking: Semaphore::new(400),
        directory,
        catalogue: Default::default(),
        inbox: Default::default(),
        silence: Silence::new(
            options.report_every,
            fleets.last_heard().unwrap_or_else(clock::now),
        ),
        fleets,
        metrics: Default::default(),
        own_round: Default::default(),
        is_draining: Default::default(),
        retention: options.retention,
        report_every: options.report_every,
        max_instances: options.max_instances.get(),
    });
    console.catalogue.look(&console.store).await?;
    // This finds out whether reports can be stored. If they cannot, the next attempt logs why.
    let _ = rules::reports::store_batch(&console).await;

    let (first_steps, stop) = (
        first_steps(&console, url.page()).await?,
        server::signal_to_stop()?,
    );
    let database = &console.store.location().name;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr()?, database, "serving");
    say(format_args!("Page      {}", url.page()));
    say(format_args!("Database  {database}"));
    first_steps.into_iter().for_each(say);

    maintenance::start(&console);
    let router = routes::router(Arc::clone(&console), url.prefix());
    let connections = Connections::new(Arc::clone(&console), router, options.trusted_proxy);
    Server { connections, tls }.run(listener, stop).await;
    console.store.close().await;
    tracing::info!("stopped");
    Ok(())
}

fn own_url(listener: &TcpListener, has_tls: bool) -> Result<PublicUrl, Box<dyn Error>> {
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let scheme = if has_tls { "https" } else { "http" };
    Ok(PublicUrl::parse(&format!("{scheme}://{address}"))?)
}
