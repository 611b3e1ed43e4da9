//! What each tenant has uploaded, in SQLite, with one connection for each thread of a pool.

use std::error::Error;

use livepool::{Pool, Registry, Settings, WithState};
use rusqlite::Connection;

pub type Billing = WithState<Connection>;

/// SQLite has one writer at a time, so more threads would only wait for its lock.
const MOST_CONNECTIONS: usize = 4;

pub fn open(registry: &Registry, path: String) -> Result<Billing, Box<dyn Error>> {
    let pool = registry.pool(Pool::builder("billing").max_size(2).validate(check))?;
    Ok(pool.with_state(move || {
        let db = Connection::open(&path)?;
        db.execute_batch("CREATE TABLE IF NOT EXISTS uploads (tenant text, bytes integer)")?;
        Ok::<_, rusqlite::Error>(db)
    }))
}

fn check(settings: &Settings) -> Result<(), String> {
    match settings.max_size {
        ..=MOST_CONNECTIONS => Ok(()),
        _ => Err(format!(
            "SQLite takes at most {MOST_CONNECTIONS} connections"
        )),
    }
}

pub fn charge(db: &Connection, tenant: &str, bytes: i64) -> rusqlite::Result<usize> {
    db.execute("INSERT INTO uploads VALUES (?, ?)", (tenant, bytes))
}

pub fn total(db: &Connection, tenant: &str) -> rusqlite::Result<i64> {
    let sum = "SELECT coalesce(sum(bytes), 0) FROM uploads WHERE tenant = ?";
    db.query_row(sum, [tenant], |row| row.get(0))
}
