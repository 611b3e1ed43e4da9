//! The tables of users, their roles, and their attempts to sign in.

use std::collections::BTreeMap;

use livepool_messages::console::{Grant, Role};

use super::{Db, execute_each, hash, sql};
use crate::clock::{self, Millis};
use crate::error::Result;

/// In a grant or a token, this stands in place of an application's name.
pub const EVERY_APP: &str = "*";
/// The attempts under this address are those from all addresses together.
pub const EVERY_ADDRESS: &str = "";

/// A user's role in each application.
pub type Roles = BTreeMap<String, Role>;

pub async fn any_is_local(db: &mut Db) -> Result<bool> {
    let query = sql!(query, "SELECT name FROM users WHERE subject = '' LIMIT 1");
    Ok(query.fetch_optional(db).await?.is_some())
}

pub async fn all(db: &mut Db) -> Result<BTreeMap<String, Roles>> {
    let find = "SELECT name, coalesce(app, ''), coalesce(role, '') FROM users LEFT JOIN grants ON person = name";
    let rows: Vec<(String, String, String)> = sql!(query_as, find).fetch_all(db).await?;
    let mut users = BTreeMap::<_, Roles>::new();
    for (name, app, role) in rows {
        let grant = Role::named(&role).map(|it| (app, it));
        users.entry(name).or_default().extend(grant);
    }
    Ok(users)
}

/// The hash is empty for a user from a directory.
pub async fn password_hash(db: &mut Db, user: &str) -> Result<Option<String>> {
    let find = "SELECT password FROM users WHERE name = $1";
    Ok(sql!(query_scalar, find, user).fetch_optional(db).await?)
}

/// Adds the user if they are new, and clears their attempts.
pub async fn set_password_hash(db: &mut Db, user: &str, password_hash: &str) -> Result {
    let set =
        "INSERT INTO users VALUES ($1, $2, '', 0) ON CONFLICT (name) DO UPDATE SET password = $2";
    let query = sql!(query, set, user, password_hash);
    query.execute(&mut *db).await?;
    execute_each(db, &["DELETE FROM attempts WHERE person = $1"], &hash(user)).await
}

/// Adds a user from a directory, or renews them.
pub async fn vouch(db: &mut Db, user: &str, subject: &str, until: Millis) -> Result {
    let set =
        "INSERT INTO users VALUES ($1, '', $2, $3) ON CONFLICT (name) DO UPDATE SET vouched = $3";
    sql!(query, set, user, subject, until).execute(db).await?;
    Ok(())
}

pub async fn with_subject(db: &mut Db, subject: &str) -> Result<Option<String>> {
    let find = "SELECT name FROM users WHERE subject = $1";
    Ok(sql!(query_scalar, find, subject).fetch_optional(db).await?)
}

/// Each one's name and subject.
pub async fn from_directories(db: &mut Db) -> Result<Vec<(String, String)>> {
    let find = "SELECT name, subject FROM users WHERE subject <> '' ORDER BY name";
    Ok(sql!(query_as, find).fetch_all(db).await?)
}

/// Whether the user is from a directory that no longer vouches for them.
pub async fn has_lapsed(db: &mut Db, user: &str) -> Result<bool> {
    let find = "SELECT name FROM users WHERE name = $1 AND subject <> '' AND vouched <= $2";
    Ok(sql!(query, find, user, clock::now())
        .fetch_optional(db)
        .await?
        .is_some())
}

pub async fn delete(db: &mut Db, user: &str) -> Result {
    let deletes = [
        "DELETE FROM users WHERE name = $1",
        "DELETE FROM grants WHERE person = $1",
        "DELETE FROM tokens WHERE person = $1 AND kind <> 'instance'",
    ];
    execute_each(db, &deletes, user).await
}

pub async fn roles_of(db: &mut Db, user: &str) -> Result<Roles> {
    let find = "SELECT app, role FROM grants WHERE person = $1";
    let rows: Vec<(String, String)> = sql!(query_as, find, user).fetch_all(db).await?;
    let known = |(app, role): (_, String)| Some((app, Role::named(&role)?));
    Ok(rows.into_iter().filter_map(known).collect())
}

/// The grants that hold in the application, those for every application included.
pub async fn grants_in(db: &mut Db, app: &str) -> Result<Vec<Grant>> {
    let find = "SELECT person, app, role FROM grants WHERE app IN ($1, $2) ORDER BY person, app";
    let rows = sql!(query_as, find, app, EVERY_APP).fetch_all(db).await?;
    let known = |(user, app, role): (_, _, String)| {
        Role::named(&role).map(|role| Grant { user, app, role })
    };
    Ok(rows.into_iter().filter_map(known).collect())
}

/// Returns the name of the role that the user had there, which is empty if they had none.
pub async fn set_role(db: &mut Db, user: &str, app: &str, role: Option<Role>) -> Result<String> {
    let delete = "DELETE FROM grants WHERE person = $1 AND app = $2 RETURNING role";
    let query = sql!(query_scalar, delete, user, app);
    let old: Option<String> = query.fetch_optional(&mut *db).await?;
    if let Some(role) = role {
        let insert = "INSERT INTO grants VALUES ($1, $2, $3)";
        let query = sql!(query, insert, user, app, role.name());
        query.execute(db).await?;
    }
    Ok(old.unwrap_or_default())
}

/// Counts one more attempt, in a window that ends at `expires` unless one is open already.
/// Returns the window's count and its end.
pub async fn count_attempt(
    db: &mut Db,
    user: &str,
    address: &str,
    expires: Millis,
) -> Result<(i64, Millis)> {
    let purge = "DELETE FROM attempts WHERE expires <= $1";
    sql!(query, purge, clock::now()).execute(&mut *db).await?;
    let count = "INSERT INTO attempts VALUES ($1, $2, 1, $3) \
        ON CONFLICT (person, address) DO UPDATE SET count = attempts.count + 1 RETURNING count, expires";
    let query = sql!(query_as, count, hash(user), address, expires);
    Ok(query.fetch_one(db).await?)
}

/// Clears the user's count for that address, and the one for all addresses.
pub async fn clear_attempts(db: &mut Db, user: &str, address: &str) -> Result {
    let delete = "DELETE FROM attempts WHERE person = $1 AND address IN ($2, $3)";
    let query = sql!(query, delete, hash(user), address, EVERY_ADDRESS);
    query.execute(db).await?;
    Ok(())
}
