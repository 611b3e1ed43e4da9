//! People whom the company's directory vouches for. Their roles come from its groups alone, and
//! their sessions and tokens work only for as long as it has vouched.

use std::time::Duration;

use livepool_messages::console::{OidcBeginning, OidcCode, Role, Session, SignInMethods};
use tokio::task::spawn_blocking;

use super::passwords::{self, Attempt};
use super::tokens::{LONGEST_SESSION, begin_session};
use super::users::{CHANGED_ROLE, set_role};
use crate::clock;
use crate::console::Console;
use crate::directory::ldap::Ldap;
use crate::directory::oidc::Oidc;
use crate::directory::{LDAP, Person};
use crate::error::{Error, Result};
use crate::input::{label, quoted};
use crate::rules::context::Context;
use crate::rules::versions;
use crate::store::audit::{Entry, THE_CONSOLE};
use crate::store::users::{self, EVERY_APP, Roles};
use crate::store::{self, Db, tokens};

/// While LDAP cannot be reached, its people stay in for this long after it was last asked.
const LDAP_VOUCHES_FOR: Duration = Duration::from_secs(3600);

pub fn methods(cx: &Context) -> SignInMethods {
    SignInMethods {
        oidc: cx.console.directory.oidc.is_some(),
        ldap: cx.console.directory.ldap.is_some(),
    }
}

async fn ask_provider<T: Send + 'static>(
    cx: &Context,
    ask: impl FnOnce(Oidc) -> Result<T> + Send + 'static,
) -> Result<T> {
    let missing = || Error::NotFound("the console has no --oidc-issuer".into());
    let oidc = cx.console.directory.oidc.clone().ok_or_else(missing)?;
    let _turn = passwords::turn(&cx.console.directory.turns).await?;
    spawn_blocking(move || ask(oidc)).await?
}

pub async fn begin_oidc(cx: &Context) -> Result<OidcBeginning> {
    ask_provider(cx, |it| it.begin()).await
}

pub async fn finish_oidc(cx: &Context, code: OidcCode) -> Result<Session> {
    let finished = ask_provider(cx, |it| Ok((it.finish(code)?, it.valid_for))).await;
    // A wrong client secret looks like a wrong code, so the operator needs this too.
    if let Err(Error::Unauthenticated(cause)) = &finished {
        tracing::warn!(cause, "a sign-in through OpenID Connect failed");
    }
    let (person, valid_for) = finished?;
    admit(cx, person, valid_for, valid_for.min(LONGEST_SESSION)).await
}

/// Returns `None` if the name or the password is wrong.
pub(super) async fn sign_in_by_ldap(
    cx: &Context,
    ldap: &Ldap,
    name: &str,
    password: &str,
) -> Result<Option<Session>> {
    let _turn = passwords::turn(&cx.console.directory.turns).await?;
    // The search comes first, so that nobody is locked out for trying while the directory is down.
    let mut connection = ldap.connect().await?;
    let (found, user) = (connection.find(name).await?, format!("{LDAP}{name}"));
    let attempt = Attempt::begin(cx, &user).await?;
    let Some(found) = found else {
        return Ok(None);
    };
    let is_right = connection.check_password(&found, password).await?;
    attempt.end(is_right).await?;
    match is_right {
        true => admit(cx, found.person, LDAP_VOUCHES_FOR, LONGEST_SESSION)
            .await
            .map(Some),
        false => Ok(None),
    }
}

async fn admit(
    cx: &Context,
    person: Person,
    vouched_for: Duration,
    session_lasts: Duration,
) -> Result<Session> {
    let (roles, subject) = (
        cx.console.directory.roles_of(&person),
        store::hash(&person.subject),
    );
    let mut db = cx.write().await?;
    // People keep the name that they first came with, or one could approve their own change under another.
    let known = users::with_subject(&mut db, &subject).await?;
    if roles.is_empty() {
        if let Some(user) = known {
            remove(&mut db, &user).await?;
            db.commit().await?;
        }
        tracing::info!(user = person.name, groups = ?person.groups, "no --grant names any of this person's groups");
        let cause = format!(
            "{} is in no group that has a role in the console",
            quoted(&person.name)
        );
        return Err(Error::Forbidden(cause));
    }
    if known.is_none()
        && users::password_hash(
            &mut db,
            &label("the directory's name for you", &person.name)?,
        )
        .await?
        .is_some()
    {
        return Err(Error::Conflict(format!(
            "someone else has signed in as {}; an administrator can remove that user",
            quoted(&person.name)
        )));
    }
    let user = known.unwrap_or(person.name);
    if roles.get(EVERY_APP) == Some(&Role::Administrator) {
        tokens::delete_set_up(&mut db).await?;
    }
    vouch(&mut db, &user, &subject, &roles, vouched_for).await?;
    let session = begin_session(cx, &mut db, &user, session_lasts).await?;
    db.commit().await.map(|()| session)
}

async fn vouch(db: &mut Db, user: &str, subject: &str, roles: &Roles, lasting: Duration) -> Result {
    users::vouch(db, user, subject, clock::now() + clock::millis(lasting)).await?;
    let old = users::roles_of(db, user).await?;
    for app in old
        .keys()
        .chain(roles.keys())
        .filter(|it| old.get(*it) != roles.get(*it))
    {
        let entry = Entry::new(THE_CONSOLE, "", CHANGED_ROLE, user)
            .because("their groups in the directory");
        set_role(db, entry, user, app, roles.get(app).copied()).await?;
    }
    Ok(())
}

async fn remove(db: &mut Db, user: &str) -> Result {
    users::delete(db, user).await?;
    versions::reject_proposals_of(db, user).await?;
    let entry = Entry::new(THE_CONSOLE, "", "removed the user", user);
    entry
        .because("the directory no longer gives them a role")
        .record(db)
        .await
}

/// Looks up everyone who has signed in through LDAP, and follows what has changed there.
pub async fn recheck(console: &Console, ldap: &Ldap) -> Result {
    let everyone = users::from_directories(&mut console.store.read().await?).await?;
    let (mut connection, mut outcome) = (ldap.connect().await?, Ok(()));
    for (user, subject) in everyone {
        let Some(name) = user.strip_prefix(LDAP) else {
            continue;
        };
        // One person's lookup must not stop the others'.
        let found = match connection.find(name).await {
            Ok(found) => found.filter(|it| store::hash(&it.person.subject) == subject),
            Err(error) => {
                outcome = Err(error);
                continue;
            }
        };
        let roles = found
            .map(|it| console.directory.roles_of(&it.person))
            .unwrap_or_default();
        let mut db = console.store.write().await?;
        match users::with_subject(&mut db, &subject).await? {
            Some(user) if roles.is_empty() => remove(&mut db, &user).await?,
            Some(user) => vouch(&mut db, &user, &subject, &roles, LDAP_VOUCHES_FOR).await?,
            None => continue,
        }
        db.commit().await?;
    }
    outcome
}
