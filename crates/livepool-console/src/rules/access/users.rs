//! Users and their roles, and how the first user is added. Users' names are stored in lower case.

use livepool_messages::console::{
    Difference, Grant, GrantChange, Grants, HeldRole, Role, User, UserChange, Users,
};

use super::passwords;
use super::tokens::issue;
use crate::clock;
use crate::console::Console;
use crate::directory::{LDAP, OIDC};
use crate::error::{Error, Result};
use crate::input::{check_name, label, quoted};
use crate::rules::apps;
use crate::rules::context::Context;
use crate::rules::identity::TOKEN_VARIABLE;
use crate::store::Db;
use crate::store::audit::Entry;
use crate::store::tokens::{self, Token};
use crate::store::users::{self, EVERY_APP};

pub(super) const CHANGED_ROLE: &str = "changed the role of";

/// Whether there is a local user, or a group in the directory that administers everything.
pub(super) async fn is_set_up(console: &Console, db: &mut Db) -> Result<bool> {
    Ok(console.directory.has_administrators() || users::any_is_local(db).await?)
}

/// While there is no user, returns the words that tell an operator how to sign in.
pub async fn first_steps(console: &Console, page: &str) -> Result<Option<String>> {
    if is_set_up(console, &mut console.store.read().await?).await? {
        return Ok(None);
    } else if console.root_token.is_some() {
        return Ok(Some(format!(
            "\nThere is no user yet. Sign in with the token in {TOKEN_VARIABLE}."
        )));
    }
    let mut db = console.store.write().await?;
    // Another replica may have added the first user meanwhile.
    if is_set_up(console, &mut db).await? {
        return Ok(None);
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
    let all = users::all(&mut cx.read().await?).await?.into_iter();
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
    if change.is_new && users::password_hash(&mut db, &user).await?.is_some() {
        return Err(Error::Conflict(format!(
            "the user {} exists already",
            quoted(&user)
        )));
    }
    check_as_seen(&mut db, &user, EVERY_APP, change.was).await?;
    if !is_set_up(&cx.console, &mut db).await? {
        role.get_or_insert(Some(Role::Administrator));
        tokens::delete_set_up(&mut db).await?;
    }
    match hash {
        Some(hash) => passwords::set(cx, &mut db, &user, &hash).await?,
        None if users::password_hash(&mut db, &user).await?.is_some() => {}
        None => return Err(Error::Invalid("a new user needs a password".into())),
    }
    if let Some(role) = role {
        set_role(
            &mut db,
            cx.entry(CHANGED_ROLE, &user),
            &user,
            EVERY_APP,
            role,
        )
        .await?;
    }
    check_an_administrator_remains(cx, &mut db).await?;
    db.commit().await
}

async fn check_as_seen(db: &mut Db, user: &str, app: &str, was: Option<HeldRole>) -> Result {
    let Some(HeldRole { role: seen }) = was else {
        return Ok(());
    };
    let role = users::roles_of(db, user).await?.get(app).copied();
    let problem = match users::password_hash(db, user).await? {
        None => "has been removed meanwhile",
        Some(_) if seen.is_some_and(|it| it != role) => {
            "has got another role meanwhile; look again"
        }
        Some(_) => return Ok(()),
    };
    Err(Error::Conflict(format!(
        "the user {} {problem}",
        quoted(user)
    )))
}

pub async fn delete(cx: &Context, name: &str, reason: &str) -> Result {
    let mut db = cx.write().await?;
    let user = existing(&mut db, name).await?;
    users::delete(&mut db, &user).await?;
    if is_local(&user) {
        check_an_administrator_remains(cx, &mut db).await?;
    }
    let entry = cx.entry("removed the user", &user).because(reason);
    entry.record(&mut db).await?;
    db.commit().await
}

pub async fn grants(cx: &Context) -> Result<Grants> {
    let grants = users::grants_in(&mut cx.read().await?, &cx.app).await?;
    Ok(Grants { grants })
}

/// Sets the user's role in the context's application.
pub async fn grant(cx: &Context, name: &str, change: GrantChange, reason: &str) -> Result {
    let mut db = cx.write().await?;
    apps::get(&mut db, &cx.app).await?;
    check_is_local(name)?;
    let user = existing(&mut db, name).await?;
    check_as_seen(&mut db, &user, &cx.app, change.was).await?;
    let entry = cx.entry(CHANGED_ROLE, &user).because(reason);
    set_role(&mut db, entry, &user, &cx.app, change.role).await?;
    db.commit().await
}

pub(super) async fn set_role(
    db: &mut Db,
    entry: Entry<'_>,
    user: &str,
    app: &str,
    role: Option<Role>,
) -> Result {
    let old = users::set_role(db, user, app, role).await?;
    let (key, new) = (format!("role in {app}"), role.map_or("", Role::name));
    if let Some(change) = Difference::of(None, &key, old, new) {
        entry.with(&[change]).record(db).await?;
    }
    Ok(())
}

fn is_local(name: &str) -> bool {
    !name.starts_with(OIDC) && !name.starts_with(LDAP)
}

pub(super) fn check_is_local(name: &str) -> Result {
    let cause = || {
        format!(
            "the password and the roles of {} come from the directory",
            quoted(name)
        )
    };
    is_local(&name.to_lowercase())
        .then_some(())
        .ok_or_else(|| Error::Conflict(cause()))
}

fn stored_name(name: &str) -> Result<String> {
    check_is_local(name)?;
    let user = name.to_lowercase();
    check_name("a user", &user).map(|()| user)
}

async fn existing(db: &mut Db, name: &str) -> Result<String> {
    let user = match is_local(name) {
        true => stored_name(name)?,
        false => label("a user", &name.to_lowercase())?,
    };
    let found = users::password_hash(db, &user).await?.map(|_| user);
    found.ok_or_else(|| Error::NotFound(format!("no user {}", quoted(name))))
}

async fn check_an_administrator_remains(cx: &Context, db: &mut Db) -> Result {
    let mut grants = users::grants_in(db, EVERY_APP).await?.into_iter();
    let is_enough = |it: Grant| it.role == Role::Administrator && is_local(&it.user);
    if cx.console.directory.has_administrators() || grants.any(is_enough) {
        return Ok(());
    }
    let cause = "one user at least must be an administrator of every application";
    Err(Error::Conflict(cause.into()))
}
