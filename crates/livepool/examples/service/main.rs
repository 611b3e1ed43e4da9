//! An HTTP service with two isolated pools, so that a flood of uploads cannot starve queries.
//!
//! ```sh
//! cargo run --release -p livepool --features config,tracing --example service
//! curl --data-binary @README.md localhost:3000/upload
//! curl localhost:3000/query/7
//! ```

mod routes;
#[cfg(all(test, unix))]
mod tests;

use std::error::Error;
use std::io;
use std::time::{Duration, Instant};

use livepool::{Leftovers, Registry};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

const CONFIG: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/examples/service/livepool.toml"
);
const GRACE: Duration = Duration::from_secs(20);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let registry = Registry::open(CONFIG).map_err(|error| error.to_string())?;
    let stop = stop_signal()?;
    let listener = TcpListener::bind(&address).await;
    let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}"))?;
    eprintln!(
        "listening on {}, following {CONFIG}",
        listener.local_addr()?
    );

    for leftovers in serve(listener, registry, stop).await? {
        eprintln!("unfinished: {leftovers}");
    }
    eprintln!("stopped");
    Ok(())
}

/// After `stop`, requests under way and then the pools get `GRACE` in all to finish.
async fn serve(
    listener: TcpListener,
    registry: Registry,
    stop: impl Future<Output = ()>,
) -> io::Result<Vec<Leftovers>> {
    let routes = routes::on_pools_of(&registry).map_err(io::Error::other)?;
    let (open, closed) = oneshot::channel::<()>();
    let server = axum::serve(listener, routes).with_graceful_shutdown(async {
        closed.await.ok();
    });
    let server = tokio::spawn(server.into_future());

    stop.await;
    let began = Instant::now();
    drop(open);
    if tokio::time::timeout(GRACE, server).await.is_err() {
        eprintln!("some requests did not finish in time");
    }
    Ok(registry
        .shutdown_async(GRACE.saturating_sub(began.elapsed()))
        .await)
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
