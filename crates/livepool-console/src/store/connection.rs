//! Connections to the database, on which nothing waits for good.
//!
//! After a failover a connection may stay open and never answer, so the server's own timeouts are
//! not enough. Each query has a deadline here, and a connection that misses one is thrown away.
//! The pool is deadpool's, because sqlx's pings a returned connection with no deadline.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use deadpool::Runtime;
use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleResult};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::{Any, AnyConnection, Connection, Either, Execute, Executor, SqlStr};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, timeout, timeout_at};

use super::location::Location;
use crate::error::{Error, Result};

const CONNECTIONS: usize = 8;
const TIME_FOR_QUERY: Duration = Duration::from_secs(10);
/// This includes the wait for this replica's earlier transactions.
const TIME_FOR_TRANSACTION: Duration = Duration::from_secs(20);
/// A query that has lasted this long is overdue, and a ping that has is given up.
const SLOW: Duration = Duration::from_secs(2);
/// The codes of PostgreSQL and SQLite for "read-only". A new connection may reach a new primary.
const READ_ONLY: [&str; 2] = ["25006", "8"];

impl Manager for Location {
    type Type = AnyConnection;
    type Error = Error;

    async fn create(&self) -> Result<AnyConnection> {
        self.connect().await
    }

    async fn recycle(&self, connection: &mut AnyConnection, _: &Metrics) -> RecycleResult<Error> {
        if self.is_postgres {
            connection.ping().await.map_err(Error::from)?;
        }
        Ok(())
    }
}

pub(super) struct Connections {
    pool: Pool<Location>,
    /// Each overdue query holds a clone.
    overdue: Arc<()>,
}

impl Connections {
    pub(super) fn to(location: Location) -> Self {
        let pool = Pool::builder(location)
            .max_size(CONNECTIONS)
            .queue_mode(QueueMode::Lifo)
            .recycle_timeout(Some(SLOW))
            .runtime(Runtime::Tokio1);
        Self {
            pool: pool.build().expect("it has a runtime"),
            overdue: Arc::default(),
        }
    }

    pub(super) fn location(&self) -> &Location {
        self.pool.manager()
    }

    pub(super) fn has_overdue_query(&self) -> bool {
        Arc::strong_count(&self.overdue) > 1
    }

    pub(super) async fn get(&self) -> Result<Db> {
        let got = timeout(TIME_FOR_QUERY, self.pool.get()).await;
        let connection = got.map_err(|_| late())?.map_err(|error| match error {
            PoolError::Backend(error) => error,
            other => Error::Database(other.to_string()),
        })?;
        Ok(Db {
            connection: Some(connection),
            transaction: None,
            overdue: Arc::downgrade(&self.overdue),
        })
    }

    /// Waits for its turn, and begins a transaction with those statements.
    pub(super) async fn begin(&self, turn: &Arc<Mutex<()>>, begin: &'static str) -> Result<Db> {
        let deadline = Instant::now() + TIME_FOR_TRANSACTION;
        let turn = timeout_at(deadline, Arc::clone(turn).lock_owned()).await;
        let _turn = turn.map_err(|_| late())?;
        let mut db = self.get().await?;
        db.transaction = Some(Transaction { deadline, _turn });
        sqlx::raw_sql(begin).execute(&mut db).await?;
        Ok(db)
    }

    /// Leaves a SQLite database as one file with no log. One that has a log cannot even be read
    /// on a disk that is full or read-only.
    pub(super) async fn close(&self) {
        let idle = self.pool.retain(|_, _| false).removed;
        self.pool.close();
        let close = async {
            for connection in idle {
                connection.close().await?;
            }
            if !self.location().is_postgres {
                let last = self
                    .location()
                    .connect_with("PRAGMA journal_mode = DELETE")
                    .await?;
                last.close().await?;
            }
            Result::<()>::Ok(())
        };
        let _ = timeout(SLOW, close).await;
    }

    pub(super) fn is_closed(&self) -> bool {
        self.pool.is_closed()
    }
}

fn late() -> sqlx::Error {
    std::io::Error::other("it did not answer in time").into()
}

/// One connection. If it is in a transaction, that is rolled back unless it is committed.
pub struct Db {
    /// This is `None` once the connection has been thrown away.
    connection: Option<Object<Location>>,
    transaction: Option<Transaction>,
    overdue: std::sync::Weak<()>,
}

struct Transaction {
    deadline: Instant,
    _turn: OwnedMutexGuard<()>,
}

impl Db {
    pub async fn commit(mut self) -> Result {
        match sqlx::raw_sql("COMMIT").execute(&mut self).await {
            Ok(_) => self.transaction = None,
            Err(refused @ sqlx::Error::Database(_)) => return Err(refused.into()),
            Err(lost) => return Err(Error::CommitUnanswered(lost.to_string())),
        }
        Ok(())
    }

    async fn in_time<T>(
        &mut self,
        query: impl AsyncFnOnce(&mut AnyConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        let connection = self.connection.as_mut().ok_or_else(late)?;
        let own = Instant::now() + TIME_FOR_QUERY;
        let deadline = (self.transaction.as_ref()).map_or(own, |it| it.deadline.min(own));
        let outcome = {
            let mut query = pin!(query(connection));
            match timeout(SLOW, &mut query).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    let _overdue = self.overdue.upgrade();
                    (timeout_at(deadline, query).await).unwrap_or_else(|_| Err(late()))
                }
            }
        };
        if outcome.as_ref().is_err_and(spoils_connection) {
            self.connection.take().map(Object::take);
        }
        outcome
    }
}

fn spoils_connection(error: &sqlx::Error) -> bool {
    let Some(refusal) = error.as_database_error() else {
        return true;
    };
    refusal.code().is_some_and(|it| READ_ONLY.contains(&&*it))
}

impl Drop for Db {
    fn drop(&mut self) {
        let (Some(mut connection), Some(transaction)) =
            (self.connection.take(), self.transaction.take())
        else {
            return;
        };
        tokio::spawn(async move {
            let rolled_back = timeout(SLOW, connection.execute("ROLLBACK")).await;
            let rolled_back = rolled_back.unwrap_or_else(|_| Err(late()));
            if rolled_back.as_ref().is_err_and(spoils_connection) {
                drop(Object::take(connection));
            }
            drop(transaction);
        });
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Db")
    }
}

impl<'c> Executor<'c> for &'c mut Db {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<AnyQueryResult, AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let all = self.in_time(async |it| it.fetch_many(query).try_collect::<Vec<_>>().await);
        let each = all.map_ok(|all| stream::iter(all).map(Ok));
        each.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        (self.in_time(async |it| it.fetch_optional(query).await)).boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<AnyStatement>>
    where
        'c: 'e,
    {
        (self.in_time(async |it| it.prepare_with(sql, parameters).await)).boxed()
    }
}
