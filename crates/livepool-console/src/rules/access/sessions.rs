//! Signing in and out, and a user's own password.

use livepool_messages::console::{Caller, PasswordChange, Role, Session, SignIn};

use super::passwords;
use super::tokens::issue;
use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::input::check_name;
use crate::rules::context::Context;
use crate::store::audit::Entry;
use crate::store::tokens::{self, Token};
use crate::store::users::{self, EVERY_APP};

const SESSION_LASTS: Millis = 12 * 3600 * 1000;

pub async fn sign_in(cx: &Context, given: SignIn) -> Result<Session> {
    let user = given.user.trim().to_lowercase();
    let wrong = || Error::Unauthenticated("the user or the password is wrong".into());
    check_name("a user", &user).map_err(|_| wrong())?;
    let hash = passwords::verify(cx, &user, given.password).await?;
    let hash = hash.ok_or_else(wrong)?;

    let mut db = cx.write().await?;
    // The password may have been changed during the check.
    if users::password_hash(&mut db, &user).await? != Some(hash) {
        return Err(wrong());
    }
    let session = Token {
        kind: tokens::SESSION.into(),
        person: user.clone(),
        app: EVERY_APP.into(),
        role: Role::Administrator.name().into(),
        expires: clock::now() + SESSION_LASTS,
        ..Token::default()
    };
    let (token, from) = (issue(&mut db, &session).await?.token, cx.client.to_string());
    let entry = Entry::new(&user, "", "signed in from", &from);
    entry.record(&mut db).await?;
    db.commit().await?;
    let expires = clock::text(session.expires);
    Ok(Session { token, expires })
}

pub async fn sign_out(cx: &Context) -> Result {
    let mut db = cx.write().await?;
    tokens::delete_by_hash(&mut db, &cx.who.hash).await?;
    db.commit().await
}

pub async fn change_password(cx: &Context, change: PasswordChange) -> Result {
    let user = &cx.who.person;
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
        has_users: users::exist(&mut *cx.read().await?).await?,
        livepool: env!("CARGO_PKG_VERSION").into(),
        time: clock::text(clock::now()),
        user: cx.who.person.clone(),
        is_session: cx.who.is_session(),
        role: cx.who.role(""),
    })
}
