//! The handlers. An upload is scanned by a downstream, hashed on a pool, and noted in the database.

use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use livepool::{Limit, Pool, TaskError};
use sha2::{Digest, Sha256};

use super::database::Database;

#[derive(Clone)]
pub struct Files {
    pub scanner: Limit,
    pub hashing: Pool,
    pub db: Database,
}

pub fn router(files: Files) -> Router {
    Router::new()
        .route("/files", post(upload))
        .route("/files/{hash}", get(length))
        .with_state(files)
}

// If the client hangs up, the handler is dropped, and with it any place that it had in a queue.

async fn upload(State(files): State<Files>, body: Bytes) -> Result<String, Failure> {
    files.scanner.try_run(scan(&body)).await??;
    let length = body.len() as i64;
    let hash = files.hashing.run(move || hex_hash(&body)).await?;
    let insert = sqlx::query("INSERT OR IGNORE INTO files VALUES (?, ?)");
    let mut db = files.db.get().await?;
    insert.bind(&hash).bind(length).execute(&mut *db).await?;
    Ok(hash)
}

async fn length(State(files): State<Files>, Path(hash): Path<String>) -> Result<String, Failure> {
    let select = sqlx::query_scalar("SELECT length FROM files WHERE hash = ?");
    let mut db = files.db.get().await?;
    let length: Option<i64> = select.bind(hash).fetch_optional(&mut *db).await?;
    Ok(length.ok_or(Failure(StatusCode::NOT_FOUND))?.to_string())
}

fn hex_hash(body: &[u8]) -> String {
    String::from_iter(Sha256::digest(body).iter().map(|it| format!("{it:02x}")))
}

/// Stands for a call to a virus scanner, which cannot take an empty file.
async fn scan(body: &[u8]) -> Result<(), Failure> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    match body {
        [] => Err(Failure(StatusCode::BAD_GATEWAY)),
        _ => Ok(()),
    }
}

struct Failure(StatusCode);

impl From<TaskError> for Failure {
    fn from(error: TaskError) -> Self {
        Self(match error {
            TaskError::Panicked(_) => StatusCode::INTERNAL_SERVER_ERROR,
            TaskError::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        })
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        deadpool::managed::PoolError::Backend(error).into()
    }
}

impl From<deadpool::managed::PoolError<sqlx::Error>> for Failure {
    fn from(error: deadpool::managed::PoolError<sqlx::Error>) -> Self {
        eprintln!("the database failed: {error}");
        Self(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self.0 {
            StatusCode::SERVICE_UNAVAILABLE => {
                (self.0, [(header::RETRY_AFTER, "1")]).into_response()
            }
            status => status.into_response(),
        }
    }
}
