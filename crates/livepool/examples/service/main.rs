//! An axum service that keeps every bound on its concurrency in livepool: an inbound limit, a limit on
//! a downstream, a hashing pool, a pool of SQLite connections, a deadpool and its tokio runtime.
//! `app.toml` sizes them, and its tenants get equal shares of them.
//!
//! ```sh
//! cargo run --release -p livepool --features full --example service
//! curl -H 'Tenant: acme' --data-binary @README.md localhost:3000/files
//! curl -H 'Tenant: acme' localhost:3000/bill
//! ```
//!
//! The page is at <http://localhost:3000/admin/pools>, for the staff that `app.toml` lists. Their
//! sign-in also takes `Bearer name:password`, which is how the command gets in:
//!
//! ```sh
//! livepool list --url localhost:3000/admin/pools --token guest:guest
//! ```

mod app;
mod billing;
mod database;
mod routes;
mod sign_in;
#[cfg(all(test, unix))]
mod tests;

use std::error::Error;
use std::io;
use std::time::{Duration, Instant};

use app::App;
use livepool::Leftovers;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/service/app.toml");
const GRACE: Duration = Duration::from_secs(20);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let file = std::env::args().nth(1).unwrap_or(CONFIG.into());
    let app = app::start(file.as_ref()).await;
    let app = app.map_err(|error| error.to_string())?;
    let stop = stop_signal()?;
    let listener = TcpListener::bind(&app.address).await;
    let listener =
        listener.map_err(|error| format!("cannot listen on {}: {error}", app.address))?;
    eprintln!("listening on {}, following {file}", listener.local_addr()?);

    for leftovers in serve(listener, app, stop).await {
        eprintln!("unfinished: {leftovers}");
    }
    eprintln!("stopped");
    Ok(())
}

/// After `stop`, requests under way and then the pools get `GRACE` in all to finish.
async fn serve(listener: TcpListener, app: App, stop: impl Future<Output = ()>) -> Vec<Leftovers> {
    let (open, closed) = oneshot::channel::<()>();
    let server = axum::serve(listener, app.router).with_graceful_shutdown(async {
        closed.await.ok();
    });
    let server = tokio::spawn(server.into_future());

    stop.await;
    let began = Instant::now();
    drop(open);
    if tokio::time::timeout(GRACE, server).await.is_err() {
        eprintln!("some requests did not finish in time");
    }
    let left = GRACE.saturating_sub(began.elapsed());
    app.registry.shutdown_async(left).await
}

/// SIGTERM or Ctrl-C.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_shutdown()?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}
