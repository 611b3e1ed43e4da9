//! Users, roles, sessions and tokens. Many of these hold a secret, so none is `Debug`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::nullable;

messages! {
    /// Each role may do all that those before it may.
    #[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "lowercase")]
    pub enum Role { Viewer, Operator, Administrator }

    /// Who is calling.
    pub struct Caller {
        /// The console's version.
        pub livepool: String,
        pub time: String,
        pub user: String,
        pub is_session: bool,
        /// The caller's role in every application.
        pub role: Option<Role>,
        /// The one application that the caller's token is for, if it is not for every one.
        #[serde(default)]
        pub app: Option<String>,
        pub has_users: bool,
        /// True while this replica cannot store reports, as when its database is full or read-only.
        #[serde(default)]
        pub is_storage_failing: bool,
    }

    pub struct SignIn {
        pub user: String,
        pub password: String,
    }

    /// How people can sign in, besides as a local user.
    pub struct SignInMethods {
        pub oidc: bool,
        pub ldap: bool,
    }

    /// The page keeps `state` and `verifier`, and goes to `url`. The provider sends it back with a code and the state.
    pub struct OidcBeginning {
        pub url: String,
        pub state: String,
        pub verifier: String,
    }

    pub struct OidcCode {
        pub code: String,
        pub verifier: String,
    }

    pub struct Session {
        pub token: String,
        pub expires: String,
    }

    pub struct PasswordChange {
        pub old: String,
        pub new: String,
    }

    pub struct Users {
        pub users: Vec<User>,
    }

    pub struct User {
        pub name: String,
        /// By application, where `*` is every one.
        pub roles: BTreeMap<String, Role>,
    }

    /// What is left out stays as it is.
    #[serde(deny_unknown_fields)]
    pub struct UserChange {
        pub password: Option<String>,
        /// The role in every application. Null takes it away.
        #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
        pub role: Option<Option<Role>>,
        /// Refuse with 409 if the user exists.
        #[serde(default)]
        pub is_new: bool,
        /// Refuse with 409 unless the user exists, and has this role in every application.
        pub was: Option<HeldRole>,
    }

    /// A role that is left out is not compared, and null is none.
    #[serde(deny_unknown_fields)]
    pub struct HeldRole {
        #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
        pub role: Option<Option<Role>>,
    }

    pub struct Grants {
        pub grants: Vec<Grant>,
    }

    pub struct Grant {
        pub user: String,
        pub app: String,
        pub role: Role,
    }

    #[serde(deny_unknown_fields)]
    pub struct GrantChange {
        /// Null takes the role away.
        #[serde(deserialize_with = "nullable")]
        pub role: Option<Role>,
        /// Refuse with 409 unless the user has this role in the application.
        pub was: Option<HeldRole>,
    }

    pub struct Tokens {
        pub tokens: Vec<ListedToken>,
    }

    pub struct ListedToken {
        pub id: i64,
        pub name: String,
        pub app: String,
        /// The highest role that it can have, or `instance`.
        pub role: String,
        /// What a user's token can do now, by application, given that user's roles.
        #[serde(default)]
        pub roles: BTreeMap<String, Role>,
        pub created: String,
        pub expires: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct TokenRequest {
        pub name: String,
        /// The one application that a user's token is for. The default is every one.
        pub app: Option<String>,
        /// The highest role that a user's token has. The default is viewer.
        pub role: Option<Role>,
        /// How long the token lasts, such as `90d`. The default is for good.
        #[serde(rename = "for")]
        pub lasting: Option<String>,
    }

    pub struct NewToken {
        pub id: i64,
        /// The token itself, which is never shown again.
        pub token: String,
        pub expires: Option<String>,
        #[serde(default)]
        pub warnings: Vec<String>,
    }
}

/// Tells a field that is null from one that is absent.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<Role>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Administrator => "administrator",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Viewer, Self::Operator, Self::Administrator];
        all.into_iter().find(|it| it.name() == name)
    }
}
