//! Hashing passwords, and limiting guesses at them.

use std::sync::LazyLock;
use std::time::Duration;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::rules::context::Context;
use crate::store::audit::{Entry, LOCKED_OUT};
use crate::store::users::{self, EVERY_ADDRESS};
use crate::store::{Db, tokens};

const LENGTHS: std::ops::RangeInclusive<usize> = 10..=256;
/// The attempts allowed at one user from one address, and from all addresses. One address alone
/// therefore cannot lock a user out everywhere.
const MOST_ATTEMPTS: [i64; 2] = [5, 25];
const ATTEMPTS_LAST: Millis = 15 * 60 * 1000;
const TIME_FOR_TURN: Duration = Duration::from_secs(10);

/// This hash is checked for a user who does not exist, so that the answer takes as long.
static DECOY: LazyLock<String> = LazyLock::new(|| hash_now("").unwrap_or_default());

fn hash_now(password: &str) -> Result<String> {
    let hash = Argon2::default().hash_password(password.as_bytes());
    (hash.map(|it| it.to_string())).map_err(|it| Error::Internal(format!("cannot hash: {it}")))
}

pub async fn turn(turns: &Semaphore) -> Result<impl Drop> {
    let permit = timeout(TIME_FOR_TURN, turns.acquire()).await;
    let busy = || Error::Unavailable("too many are signing in; try again".into());
    permit.ok().and_then(Result::ok).ok_or_else(busy)
}

pub async fn hash(cx: &Context, password: String) -> Result<String> {
    if !LENGTHS.contains(&password.chars().count()) {
        let (least, most) = LENGTHS.into_inner();
        let cause = format!("a password has {least} to {most} characters");
        return Err(Error::Invalid(cause));
    }
    let _turn = turn(&cx.console.hashing).await?;
    spawn_blocking(move || hash_now(&password)).await?
}

/// Stores a password's hash, and ends the user's other sessions and any lock-out.
pub async fn set(cx: &Context, db: &mut Db, user: &str, hash: &str) -> Result {
    let action = match users::password_hash(db, user).await? {
        Some(_) => "changed the password of",
        None => "added the user",
    };
    users::set_password_hash(db, user, hash).await?;
    tokens::delete_other_sessions(db, user, &cx.who.hash).await?;
    cx.entry(action, user).record(db).await
}

/// Returns the user's stored hash if the password is right.
pub async fn verify(cx: &Context, user: &str, password: String) -> Result<Option<String>> {
    let _turn = turn(&cx.console.hashing).await?;
    let stored = users::password_hash(&mut cx.read().await?, user).await?;
    let (attempt, hash) = (Attempt::begin(cx, user).await?, stored.clone());
    let is_right = spawn_blocking(move || {
        let hash = hash.as_deref().unwrap_or(&DECOY);
        Argon2::default()
            .verify_password(password.as_bytes(), hash)
            .is_ok()
    });
    let is_right = is_right.await?;
    if stored.is_some() {
        attempt.end(is_right).await?;
    }
    Ok(stored.filter(|_| is_right))
}

/// One guess at a password. It is counted before the check, so that guesses sent together are limited too.
pub struct Attempt<'a> {
    cx: &'a Context,
    user: &'a str,
    is_last: bool,
}

impl<'a> Attempt<'a> {
    pub async fn begin(cx: &'a Context, user: &'a str) -> Result<Self> {
        let (mut db, client, mut is_last) = (cx.write().await?, cx.client.to_string(), false);
        for (address, most) in [&client, EVERY_ADDRESS].into_iter().zip(MOST_ATTEMPTS) {
            let expires = clock::now() + ATTEMPTS_LAST;
            let (count, expires) = users::count_attempt(&mut db, user, address, expires).await?;
            if count > most {
                let minutes = (expires - clock::now()) / 60_000 + 1;
                let cause = format!("too many attempts; try again in {minutes} min");
                return Err(Error::TooManyAttempts(cause));
            }
            is_last |= count == most;
        }
        db.commit().await?;
        Ok(Self { cx, user, is_last })
    }

    /// Only for a user who exists.
    pub async fn end(self, is_right: bool) -> Result {
        if !is_right && !self.is_last {
            return Ok(());
        }
        let (mut db, client) = (self.cx.write().await?, self.cx.client.to_string());
        if is_right {
            users::clear_attempts(&mut db, self.user, &client).await?;
        } else {
            let entry = Entry::new(&client, "", LOCKED_OUT, self.user);
            entry.record(&mut db).await?;
        }
        db.commit().await
    }
}
