//! The service: each request blocks one of a few threads, and holds its body meanwhile.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use livepool::Pool;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::{CLIENT_PATIENCE, process};

const THREADS: usize = 4;
const WORK: Duration = Duration::from_millis(5);
/// This leaves time for the work, and for the request and its answer to pass a busy machine.
const LATEST_START: Duration = CLIENT_PATIENCE.saturating_sub(Duration::from_millis(50));

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Way {
    SpawnBlocking,
    Semaphore,
    SemaphoreWithTimeout,
    Livepool,
}

struct Service {
    way: Way,
    semaphore: Arc<Semaphore>,
    pool: Pool,
}

fn work(body: &[u8]) -> String {
    std::thread::sleep(WORK);
    body.len().to_string()
}

/// The requests a second that the threads can do, when they do nothing else.
pub fn capacity() -> f64 {
    const TRIES: u32 = 200;
    let began = Instant::now();
    (0..TRIES).for_each(|_| drop(work(&[])));
    THREADS as f64 / (began.elapsed() / TRIES).as_secs_f64()
}

async fn answer(State(service): State<Arc<Service>>, body: Bytes) -> Result<String, StatusCode> {
    let (deadline, task) = (Instant::now() + LATEST_START, move || work(&body));
    let permit = Arc::clone(&service.semaphore).acquire_owned();
    let busy = StatusCode::SERVICE_UNAVAILABLE;
    let permit = match service.way {
        Way::Livepool => {
            return service
                .pool
                .task()
                .deadline(deadline)
                .run(task)
                .await
                .or(Err(busy));
        }
        Way::SpawnBlocking => None,
        Way::Semaphore => Some(permit.await),
        Way::SemaphoreWithTimeout => Some(
            tokio::time::timeout_at(deadline.into(), permit)
                .await
                .or(Err(busy))?,
        ),
    };
    spawn_blocking(move || (task(), permit).0)
        .await
        .or(Err(busy))
}

/// Prints its address, and when standard input ends, its peak memory.
pub fn serve(way: Way) -> Result<(), Box<dyn Error>> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.max_blocking_threads(THREADS).enable_all().build()?;
    let service = Service {
        way,
        semaphore: Semaphore::new(THREADS).into(),
        pool: Pool::builder("work")
            .core_size(THREADS)
            .max_size(THREADS)
            .build()?,
    };
    let router = axum::Router::new().route("/", axum::routing::post(answer));
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    println!("{}", listener.local_addr()?);
    runtime.spawn(axum::serve(listener, router.with_state(service.into())).into_future());

    std::io::stdin().read_line(&mut String::new())?;
    println!("{}", process::peak_resident_bytes());
    runtime.shutdown_background();
    Ok(())
}
