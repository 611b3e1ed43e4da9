//! A user's own tokens, or those of an application's instances if the context has an application.

use std::time::Duration;

use livepool_messages::console::{
    Difference, ListedToken, NewToken, Role, Session, TokenRequest, Tokens,
};

use crate::clock;
use crate::error::{Error, Result};
use crate::input::{check_name, label, quoted, read_duration};
use crate::rules::apps;
use crate::rules::context::Context;
use crate::store::audit::{Entry, SIGNED_IN};
use crate::store::tokens::{self, INSTANCE, PERSONAL, Token};
use crate::store::users::EVERY_APP;
use crate::store::{self, Db};

pub(super) const LONGEST_SESSION: Duration = Duration::from_secs(12 * 3600);

pub(super) async fn issue(db: &mut Db, token: &Token) -> Result<NewToken> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|it| Error::Internal(format!("no randomness: {it}")))?;
    let digits = String::from_iter(bytes.map(|it| format!("{it:02x}")));
    let secret = format!("lp_{digits}");
    Ok(NewToken {
        id: tokens::insert(db, &store::hash(&secret), token).await?,
        token: secret,
        expires: clock::text_if_set(token.expires),
        warnings: Vec::new(),
    })
}

pub(super) async fn begin_session(
    cx: &Context,
    db: &mut Db,
    user: &str,
    lasting: Duration,
) -> Result<Session> {
    let session = Token {
        kind: tokens::SESSION.into(),
        person: user.into(),
        app: EVERY_APP.into(),
        role: Role::Administrator.name().into(),
        expires: clock::now() + clock::millis(lasting),
        ..Token::default()
    };
    let (token, from) = (issue(db, &session).await?.token, cx.client.to_string());
    Entry::new(user, "", SIGNED_IN, &from).record(db).await?;
    let expires = clock::text(session.expires);
    Ok(Session { token, expires })
}

/// The kind of the tokens that the caller means, and the user or application that holds them.
fn holder(cx: &Context) -> (&str, &str) {
    match cx.app.as_str() {
        "" => (PERSONAL, &cx.who.person),
        app => (INSTANCE, app),
    }
}

pub async fn list(cx: &Context) -> Result<Tokens> {
    let (kind, holder) = holder(cx);
    let held = tokens::held_by(&mut cx.read().await?, kind, holder).await?;
    let listed = |token: Token| ListedToken {
        roles: cx.who.roles_of_token(&token),
        id: token.id,
        name: token.name,
        app: token.app,
        role: token.role,
        created: clock::text(token.created),
        expires: clock::text_if_set(token.expires),
    };
    let tokens = held.into_iter().map(listed).collect();
    Ok(Tokens { tokens })
}

pub async fn create(cx: &Context, wanted: TokenRequest) -> Result<NewToken> {
    let (kind, holder) = holder(cx);
    let (app, role) = match (kind, wanted.app.as_deref(), wanted.role) {
        (INSTANCE, None, None) => (holder, INSTANCE),
        (INSTANCE, ..) => {
            let cause = "an instance's token takes no app or role";
            return Err(Error::Invalid(cause.into()));
        }
        (_, app, role) => (
            app.unwrap_or(EVERY_APP),
            role.unwrap_or(Role::Viewer).name(),
        ),
    };
    let name = label("a token's name", wanted.name.trim())?;
    if name.is_empty() {
        return Err(Error::Invalid("a token needs a name".into()));
    } else if app != EVERY_APP {
        check_name("an application", app)?;
    }
    let lasting = |text: String| {
        let lasting = read_duration(&text, Duration::from_millis(1)..=3650 * clock::DAY);
        lasting.map_err(|cause| Error::Invalid(format!("for: {} {cause}", quoted(&text))))
    };
    let lasting = wanted.lasting.map(lasting).transpose()?;
    let token = Token {
        kind: kind.into(),
        name,
        person: holder.into(),
        app: app.into(),
        role: role.into(),
        expires: lasting.map_or(0, |it| clock::now() + clock::millis(it)),
        ..Token::default()
    };

    let mut db = cx.write().await?;
    if kind == INSTANCE {
        apps::get(&mut db, app).await?;
    }
    let mut new = issue(&mut db, &token).await?;
    // Whoever has no role in an application is not told whether it exists.
    let is_unseen = kind == PERSONAL
        && app != EVERY_APP
        && !(cx.who.is(Role::Viewer, app) && store::apps::find(&mut db, app).await?.is_some());
    new.warnings.extend(is_unseen.then(|| {
        format!(
            "there is no application {} in which you have a role, so the token can do nothing yet",
            quoted(app)
        )
    }));
    let change = Difference::of(None, &format!("role in {app}"), "", role);
    let entry = cx.entry("made the token", &token.name);
    entry.with(change.as_slice()).record(&mut db).await?;
    db.commit().await?;
    Ok(new)
}

pub async fn revoke(cx: &Context, id: i64, reason: &str) -> Result {
    let ((kind, holder), mut db) = (holder(cx), cx.write().await?);
    let name = tokens::delete(&mut db, kind, holder, id).await?;
    let name = name.ok_or_else(|| Error::NotFound("there is no such token".into()))?;
    let entry = cx.entry("revoked the token", &name).because(reason);
    entry.record(&mut db).await?;
    db.commit().await
}
