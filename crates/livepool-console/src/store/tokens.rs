//! The table of tokens, sessions included. It holds each token's hash, and never the token.

use super::{Db, execute_each, sql};
use crate::clock::{self, Millis};
use crate::error::Result;

pub const SESSION: &str = "session";
/// A user's own token, which has at most that user's roles.
pub const PERSONAL: &str = "personal";
pub const INSTANCE: &str = "instance";
/// An administrator's token that lasts until the first user is added.
pub const SET_UP: &str = "set-up";

#[derive(Clone, Default, PartialEq, sqlx::FromRow)]
pub struct Token {
    /// [`insert`] sets this, `id` and `created`.
    pub hash: String,
    pub id: i64,
    pub created: Millis,
    /// One of this module's constants.
    pub kind: String,
    pub name: String,
    /// The user who holds the token, or the application whose instances do.
    pub person: String,
    pub app: String,
    pub role: String,
    pub expires: Millis,
}

impl Token {
    pub fn has_expired(&self) -> bool {
        (1..=clock::now()).contains(&self.expires)
    }
}

/// Returns the new token's id.
pub async fn insert(db: &mut Db, hash: &str, token: &Token) -> Result<i64> {
    let insert = "INSERT INTO tokens SELECT $1, revision, $2, $3, $4, $5, $6, $7, $8 FROM console RETURNING id";
    let query = sql!(query_scalar, insert, hash, &token.kind, &token.name);
    let query = query.bind(&token.person).bind(&token.app).bind(&token.role);
    let query = query.bind(clock::now()).bind(token.expires);
    Ok(query.fetch_one(db).await?)
}

pub async fn find(db: &mut Db, hash: &str) -> Result<Option<Token>> {
    let find = "SELECT * FROM tokens WHERE hash = $1";
    Ok(sql!(query_as, find, hash).fetch_optional(db).await?)
}

pub async fn of_instances(db: &mut Db) -> Result<Vec<Token>> {
    let find = "SELECT * FROM tokens WHERE kind = $1";
    Ok(sql!(query_as, find, INSTANCE).fetch_all(db).await?)
}

pub async fn held_by(db: &mut Db, kind: &str, holder: &str) -> Result<Vec<Token>> {
    let find = "SELECT * FROM tokens WHERE kind = $1 AND person = $2 ORDER BY id";
    Ok(sql!(query_as, find, kind, holder).fetch_all(db).await?)
}

/// Returns the deleted token's name.
pub async fn delete(db: &mut Db, kind: &str, holder: &str, id: i64) -> Result<Option<String>> {
    let delete = "DELETE FROM tokens WHERE kind = $1 AND person = $2 AND id = $3 RETURNING name";
    let query = sql!(query_scalar, delete, kind, holder, id);
    Ok(query.fetch_optional(db).await?)
}

pub async fn delete_by_hash(db: &mut Db, hash: &str) -> Result {
    execute_each(db, &["DELETE FROM tokens WHERE hash = $1"], hash).await
}

pub async fn delete_set_up(db: &mut Db) -> Result {
    execute_each(db, &["DELETE FROM tokens WHERE kind = $1"], SET_UP).await
}

pub async fn delete_other_sessions(db: &mut Db, user: &str, kept_hash: &str) -> Result {
    let delete = "DELETE FROM tokens WHERE kind = $1 AND person = $2 AND hash <> $3";
    let query = sql!(query, delete, SESSION, user, kept_hash);
    query.execute(db).await?;
    Ok(())
}
