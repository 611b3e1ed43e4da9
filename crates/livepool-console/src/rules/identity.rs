//! Who is calling, and what they may do.

use std::env;

use livepool_messages::console::Role;
use subtle::ConstantTimeEq;

use crate::console::Console;
use crate::error::{Error, Result};
use crate::store::tokens::{self, Token};
use crate::store::users::{self, EVERY_APP, Roles};
use crate::store::{self, Db};

pub const TOKEN_VARIABLE: &str = "LIVEPOOL_CONSOLE_TOKEN";

/// Who may do something. A role must be held in the application concerned, or in every application
/// if none is concerned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// A user who signed in, and not one of their tokens.
    Session,
    /// Anyone but an instance.
    Person,
    /// The application's instances, or its operators.
    Instance,
    ViewerOrInstance,
    Viewer,
    Operator,
    Administrator,
}

impl Need {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nothing => "anyone",
            Self::Session => "session",
            Self::Person => "person",
            Self::Instance => "instance,operator",
            Self::ViewerOrInstance => "instance,viewer",
            Self::Viewer => Role::Viewer.name(),
            Self::Operator => Role::Operator.name(),
            Self::Administrator => Role::Administrator.name(),
        }
    }
}

/// The default is an anonymous caller.
#[derive(Clone, Default)]
pub struct Identity {
    /// What the audit log calls the caller.
    pub actor: String,
    /// The user's name, which is the same for all of their tokens.
    pub person: String,
    /// The hash of the caller's token.
    pub hash: String,
    kind: String,
    /// The one application that the token is for, or every one.
    app: String,
    /// The token has no higher role than this, whatever its user has.
    highest_role: Option<Role>,
    grants: Roles,
}

/// The hash of the administrator's token in the environment, if one is set.
pub fn root_token() -> Result<Option<String>, String> {
    let token = env::var_os(TOKEN_VARIABLE).unwrap_or_default();
    let token = token.to_string_lossy();
    let token = token.trim();
    if !token.bytes().all(|it| it == b' ' || it.is_ascii_graphic()) {
        return Err(format!(
            "{TOKEN_VARIABLE} must be visible ASCII, to fit in an HTTP header"
        ));
    }
    Ok((!token.is_empty()).then(|| store::hash(token)))
}

impl Identity {
    /// The caller's role in that application. An empty name asks for their role in every one.
    pub fn role(&self, app: &str) -> Option<Role> {
        let granted = self.grants.get(EVERY_APP).max(self.grants.get(app));
        let is_covered = self.app == EVERY_APP || self.app == app;
        granted
            .copied()
            .min(self.highest_role)
            .filter(|_| is_covered)
    }

    pub fn is(&self, role: Role, app: &str) -> bool {
        self.role(app) >= Some(role)
    }

    /// The one application that the caller's token is for, if it is not for every one.
    pub fn only_app(&self) -> Option<&str> {
        (self.app != EVERY_APP).then_some(&self.app)
    }

    /// What one of the caller's own tokens may do. A role that adds nothing to the one in every
    /// application is left out.
    pub fn roles_of_token(&self, token: &Token) -> Roles {
        let holder = Self::holding(token.clone(), String::new(), self.grants.clone());
        let apps = self.grants.keys().chain([&token.app]);
        let roles = apps.filter_map(|app| Some((app.clone(), holder.role(app)?)));
        let adds = |(app, role): &(String, Role)| app == EVERY_APP || !holder.is(*role, EVERY_APP);
        roles.filter(adds).collect()
    }

    pub fn is_session(&self) -> bool {
        self.kind == tokens::SESSION
    }

    pub fn meets(&self, need: Need, app: &str) -> bool {
        let is_instance = self.kind == tokens::INSTANCE;
        let is_its_instance = is_instance && self.app == app;
        match need {
            Need::Nothing => true,
            Need::Session => self.is_session(),
            Need::Person => !is_instance && !self.hash.is_empty(),
            Need::Instance => is_its_instance || self.is(Role::Operator, app),
            Need::ViewerOrInstance => is_its_instance || self.is(Role::Viewer, app),
            Need::Viewer => self.is(Role::Viewer, app),
            Need::Operator => self.is(Role::Operator, app),
            Need::Administrator => self.is(Role::Administrator, app),
        }
    }

    pub(super) fn check(&self, need: Need, app: &str) -> Result {
        if self.meets(need, app) {
            return Ok(());
        }
        let roles = need.name().replace(',', " or ");
        Err(Error::Forbidden(match need {
            Need::Session => {
                "this needs a user who has signed in, with a password or through the directory"
                    .into()
            }
            Need::Person => "an instance's token can only read its document and report".into(),
            _ if app.is_empty() => format!("this needs the role {roles} in every application"),
            _ => format!("this needs the role {roles} in this application"),
        }))
    }

    fn holding(token: Token, actor: String, grants: Roles) -> Self {
        Self {
            actor,
            grants,
            highest_role: Role::named(&token.role),
            person: token.person,
            hash: token.hash,
            kind: token.kind,
            app: token.app,
        }
    }

    fn instance(token: Token) -> Self {
        let actor = format!("token {}", token.name);
        Self::holding(token, actor, Roles::new())
    }

    fn administrator(name: &str, hash: &str) -> Self {
        Self {
            actor: name.into(),
            person: name.into(),
            hash: hash.into(),
            kind: String::new(),
            app: EVERY_APP.into(),
            highest_role: Some(Role::Administrator),
            grants: [(EVERY_APP.into(), Role::Administrator)].into(),
        }
    }
}

pub async fn authenticate(
    console: &Console,
    token: &str,
    need: Need,
    app: &str,
) -> Result<Identity> {
    authorise(console, &store::hash(token), need, app).await
}

/// Finds the holder of the token with that hash, and fails unless they meet the need.
pub(super) async fn authorise(
    console: &Console,
    hash: &str,
    need: Need,
    app: &str,
) -> Result<Identity> {
    let who = if is_root(console, hash) {
        Identity::administrator("root token", hash)
    } else if console
        .catalogue
        .as_known()
        .instance_tokens
        .contains_key(hash)
    {
        let contents = console.catalogue.fresh().await?;
        Identity::instance(unexpired(contents.instance_tokens.get(hash).cloned())?)
    } else {
        // The box keeps this large future out of the state of every poll that waits.
        Box::pin(async { identify(&mut console.store.read().await?, hash).await }).await?
    };
    who.check(need, app).map(|()| who)
}

pub(super) fn is_root(console: &Console, hash: &str) -> bool {
    let is_it = |root: &String| root.as_bytes().ct_eq(hash.as_bytes()).into();
    console.root_token.as_ref().is_some_and(is_it)
}

fn unexpired(token: Option<Token>) -> Result<Token> {
    let wrong = || Error::Unauthenticated("the token is wrong, has expired or was revoked".into());
    token.filter(|it| !it.has_expired()).ok_or_else(wrong)
}

pub(super) async fn identify(db: &mut Db, hash: &str) -> Result<Identity> {
    let token = unexpired(tokens::find(db, hash).await?)?;
    let actor = match token.kind.as_str() {
        tokens::SET_UP => return Ok(Identity::administrator("set-up token", hash)),
        tokens::SESSION => token.person.clone(),
        tokens::PERSONAL => format!("{} (token {})", token.person, token.name),
        _ => return Ok(Identity::instance(token)),
    };
    if users::has_lapsed(db, &token.person).await? {
        let cause = "this token works again once its user has signed in through the directory";
        return Err(Error::Unauthenticated(cause.into()));
    }
    let grants = users::roles_of(db, &token.person).await?;
    Ok(Identity::holding(token, actor, grants))
}
