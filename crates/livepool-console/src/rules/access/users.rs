//! Users and their roles, and how the first user is added. Users' names are stored in lower case.

use livepool_messages::console::{Difference, Grants, Role, User, UserChange, Users};

use super::passwords;
use super::tokens::issue;
use crate::clock;
use crate::console::Console;
use crate::error::{Error, Result};
use crate::input::{check_name, quoted};
use crate::rules::apps;
use crate::rules::context::Context;
use crate::rules::identity::TOKEN_VARIABLE;
use crate::store::Db;
use crate::store::tokens::{self, Token};
use crate::store::users::{self, EVERY_APP};

/// While there is no user, returns the words that tell an operator how to sign in.
pub async fn first_steps(console: &Console, page: &str) -> Result<Option<String>> {
    let mut db = console.store.write().await?;
    if users::exist(&mut db).await? {
        return Ok(None);
    } else if console.root_token.is_some() {
        return Ok(Some(format!(
            "\nThere is no user yet. Sign in with the token in {TOKEN_VARIABLE}."
        )));
    }
    let token = Token {
        kind: tokens::SET_UP.into(),
        expires: clock::now() + clock::millis(clock::DAY),
        ..Token::default()
    };
    let secret = issue(&mut db, &token).await?.token;
    db.commit().await?;
    Ok(Some(format!(
        "\nThere is no user yet. Open this address within a day, and add the first administrator:\n\
         {page}#token={secret}"
    )))
}

pub async fn list(cx: &Context) -> Result<Users> {
    let all = users::all(&mut *cx.read().await?).await?.into_iter();
    let users = all.map(|(name, roles)| User { name, roles }).collect();
    Ok(Users { users })
}

pub async fn put(cx: &Context, name: &str, change: UserChange) -> Result {
    let (user, mut role) = (stored_name(name)?, change.role);
    let hash = match change.password {
        Some(password) => Some(passwords::hash(cx, password).await?),
        None => None,
    };
    let mut db = cx.write().await?;
    if !users::exist(&mut db).await? {
        role.get_or_insert(Some(Role::Administrator));
        tokens::delete_set_up(&mut db).await?;
    }
    match hash {
        Some(hash) => passwords::set(cx, &mut db, &user, &hash).await?,
        None if users::password_hash(&mut db, &user).await?.is_some() => {}
        None => return Err(Error::Invalid("a new user needs a password".into())),
    }
    if let Some(role) = role {
        set_role(cx, &mut db, &user, EVERY_APP, role).await?;
    }
    check_an_administrator_remains(&mut db).await?;
    db.commit().await
}

pub async fn delete(cx: &Context, name: &str) -> Result {
    let mut db = cx.write().await?;
    let user = existing(&mut db, name).await?;
    users::delete(&mut db, &user).await?;
    check_an_administrator_remains(&mut db).await?;
    cx.entry("removed the user", &user).record(&mut db).await?;
    db.commit().await
}

pub async fn grants(cx: &Context) -> Result<Grants> {
    let grants = users::grants_in(&mut *cx.read().await?, &cx.app).await?;
    Ok(Grants { grants })
}

/// Sets the user's role in the context's application.
pub async fn grant(cx: &Context, name: &str, role: Option<Role>) -> Result {
    let mut db = cx.write().await?;
    apps::get(&mut db, &cx.app).await?;
    let user = existing(&mut db, name).await?;
    set_role(cx, &mut db, &user, &cx.app, role).await?;
    db.commit().await
}

async fn set_role(cx: &Context, db: &mut Db, user: &str, app: &str, role: Option<Role>) -> Result {
    let old = users::set_role(db, user, app, role).await?;
    let (key, new) = (format!("role in {app}"), role.map_or("", Role::name));
    if let Some(change) = Difference::of(None, &key, old, new) {
        let entry = cx.entry("changed the role of", user);
        entry.with(&[change]).record(db).await?;
    }
    Ok(())
}

fn stored_name(name: &str) -> Result<String> {
    let user = name.to_lowercase();
    check_name("a user", &user).map(|()| user)
}

async fn existing(db: &mut Db, name: &str) -> Result<String> {
    let user = stored_name(name)?;
    let found = users::password_hash(db, &user).await?.map(|_| user);
    found.ok_or_else(|| Error::NotFound(format!("no user {}", quoted(name))))
}

async fn check_an_administrator_remains(db: &mut Db) -> Result {
    let grants = users::grants_in(db, EVERY_APP).await?;
    if grants.iter().any(|it| it.role == Role::Administrator) {
        return Ok(());
    }
    let cause = "one user at least must be an administrator of every application";
    Err(Error::Conflict(cause.into()))
}
