//! Signing in and out, and a user's own password.

use livepool_messages::console::{Caller, PasswordChange, Session, SignIn};

use super::tokens::{LONGEST_SESSION, begin_session};
use super::users::{check_is_local, is_set_up};
use super::{outside, passwords};
use crate::clock;
use crate::directory::LDAP;
use crate::error::{Error, Result};
use crate::input::{check_name, label};
use crate::rules::context::Context;
use crate::store::{tokens, users};

/// A name is a local user's if there is one, and otherwise LDAP's. One that begins with `ldap:` is always LDAP's.
pub async fn sign_in(cx: &Context, SignIn { user, password }: SignIn) -> Result<Session> {
    let wrong = || Error::Unauthenticated("the user or the password is wrong".into());
    let user = label("a user", &user.trim().to_lowercase()).map_err(|_| wrong())?;
    let may_be_local = check_name("a user", &user).is_ok();
    let is_local = may_be_local
        && users::password_hash(&mut cx.read().await?, &user)
            .await?
            .is_some();
    let session = match &cx.console.directory.ldap {
        Some(ldap) if !is_local => {
            let name = user.strip_prefix(LDAP).unwrap_or(&user);
            outside::sign_in_by_ldap(cx, ldap, name, &password).await?
        }
        _ if may_be_local => sign_in_locally(cx, &user, password).await?,
        _ => None,
    };
    session.ok_or_else(wrong)
}

async fn sign_in_locally(cx: &Context, user: &str, password: String) -> Result<Option<Session>> {
    let Some(hash) = passwords::verify(cx, user, password).await? else {
        return Ok(None);
    };
    let mut db = cx.write().await?;
    // The password may have been changed during the check.
    if users::password_hash(&mut db, user).await? != Some(hash) {
        return Ok(None);
    }
    let session = begin_session(cx, &mut db, user, LONGEST_SESSION).await?;
    db.commit().await.map(|()| Some(session))
}

pub async fn sign_out(cx: &Context) -> Result {
    let mut db = cx.write().await?;
    tokens::delete_by_hash(&mut db, &cx.who.hash).await?;
    db.commit().await
}

pub async fn change_password(cx: &Context, change: PasswordChange) -> Result {
    let user = &cx.who.person;
    check_is_local(user)?;
    let wrong = || Error::Invalid("the old password is wrong".into());
    let new = passwords::hash(cx, change.new).await?;
    let old = passwords::verify(cx, user, change.old).await?;
    let old = old.ok_or_else(wrong)?;
    let mut db = cx.write().await?;
    if users::password_hash(&mut db, user).await? != Some(old) {
        return Err(wrong());
    }
    passwords::set(cx, &mut db, user, &new).await?;
    db.commit().await
}

pub async fn caller(cx: &Context) -> Result<Caller> {
    Ok(Caller {
        has_users: is_set_up(&cx.console, &mut cx.read().await?).await?,
        is_storage_failing: cx.console.silence.is_storage_failing(),
        livepool: env!("CARGO_PKG_VERSION").into(),
        time: clock::text(clock::now()),
        user: cx.who.person.clone(),
        is_session: cx.who.is_session(),
        role: cx.who.role(""),
        app: cx.who.only_app().map(String::from),
    })
}
