//! The handlers. An upload is scanned by a downstream, hashed on a pool, noted in the database, and
//! billed to its tenant.

use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use livepool::{Limit, Pool, TaskError};
use sha2::{Digest, Sha256};

use super::billing::{self, Billing};
use super::database::Database;

/// Clients give up after this long, and then nobody wants the work.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Files {
    pub scanner: Limit,
    pub hashing: Pool,
    pub billing: Billing,
    pub db: Database,
}

pub fn router(files: Files) -> Router {
    Router::new()
        .route("/files", post(upload))
        .route("/files/{hash}", get(length))
        .route("/bill", get(bill))
        .with_state(files)
}

// If the client hangs up, the handler is dropped, and with it any place that it had in a queue.

async fn upload(
    State(files): State<Files>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<String, Failure> {
    let (tenant, deadline) = (tenant_of(&headers), Instant::now() + PATIENCE);
    let scanner = files.scanner.task().group(&tenant).deadline(deadline);
    scanner.try_run(scan(&body)).await??;
    let length = body.len() as i64;
    let hashing = files.hashing.task().group(&tenant).deadline(deadline);
    let hash = hashing.run(move || hex_hash(&body)).await?;
    let insert = sqlx::query("INSERT OR IGNORE INTO files VALUES (?, ?)");
    insert
        .bind(&hash)
        .bind(length)
        .execute(&mut *files.db.get().await?)
        .await?;
    let task = files.billing.task().group(&tenant);
    task.try_run(move |db| billing::charge(db, &tenant, length))
        .await??;
    Ok(hash)
}

async fn bill(State(files): State<Files>, headers: HeaderMap) -> Result<String, Failure> {
    let tenant = tenant_of(&headers);
    let task = files.billing.task().group(&tenant);
    let bytes = task
        .try_run(move |db| billing::total(db, &tenant))
        .await??;
    Ok(bytes.to_string())
}

/// A real service would take the tenant from the caller's credentials.
fn tenant_of(headers: &HeaderMap) -> String {
    let tenant = headers.get("tenant").and_then(|it| it.to_str().ok());
    tenant.unwrap_or("anonymous").into()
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

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        eprintln!("billing failed: {error}");
        Self(StatusCode::INTERNAL_SERVER_ERROR)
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
