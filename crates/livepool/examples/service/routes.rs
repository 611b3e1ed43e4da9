//! The two handlers. Each gives its blocking work to its own pool.

use std::io::{self, Read};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use flate2::Compression;
use flate2::read::GzEncoder;
use livepool::{Pool, RegisterError, Registry, TaskError};
use sha2::{Digest, Sha256};

const LARGEST_BODY: usize = 16 << 20;

pub fn on_pools_of(registry: &Registry) -> Result<Router, RegisterError> {
    let uploads = registry.pool(Pool::builder("upload"))?;
    let queries = registry.pool(Pool::builder("query"))?;
    Ok(Router::new()
        .route("/upload", post(upload).with_state(uploads))
        .route("/query/{id}", get(query).with_state(queries))
        .layer(DefaultBodyLimit::max(LARGEST_BODY)))
}

// If the client hangs up, the handler is dropped, and with it a task that has not started.

async fn upload(State(pool): State<Pool>, body: Bytes) -> Result<String, Failure> {
    Ok(pool.run(move || summarise(&body)).await?)
}

async fn query(State(pool): State<Pool>, Path(id): Path<u64>) -> Result<String, Failure> {
    Ok(pool.run(move || look_up(id)).await?)
}

fn summarise(body: &[u8]) -> String {
    let hash: String = Sha256::digest(body)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let mut compressed = GzEncoder::new(body, Compression::best());
    let length = io::copy(compressed.by_ref(), &mut io::sink()).expect("memory can be read");
    format!("{hash} {} bytes, {length} compressed\n", body.len())
}

/// Stands for a call to a database through a blocking driver.
fn look_up(id: u64) -> String {
    std::thread::sleep(Duration::from_millis(10));
    format!("row {id}\n")
}

struct Failure(TaskError);

impl From<TaskError> for Failure {
    fn from(error: TaskError) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self.0 {
            TaskError::Panicked(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            never_ran => {
                let retry = [(header::RETRY_AFTER, "1")];
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    retry,
                    format!("{never_ran}\n"),
                )
                    .into_response()
            }
        }
    }
}
