//! The company's directory, which says who a person is and which groups they are in.

pub mod ldap;
pub mod oidc;

use ldap::Ldap;
use livepool_messages::console::Role;
use oidc::Oidc;
use tokio::sync::Semaphore;

use crate::arguments::directory::DirectoryOptions;
use crate::input::{check_name, quoted};
use crate::store::users::{EVERY_APP, Roles};
use crate::tls;

/// A directory's names begin with one of these, and no local user's name has a colon.
pub const OIDC: &str = "oidc:";
pub const LDAP: &str = "ldap:";

struct Grant {
    role: Role,
    app: String,
    group: String,
}

impl Grant {
    fn parse(text: &str) -> Result<Self, String> {
        let wrong = "expected ROLE=GROUP or ROLE:APP=GROUP, where ROLE is viewer, operator or administrator";
        let (role, group) = text
            .split_once('=')
            .filter(|(_, it)| !it.trim().is_empty())
            .ok_or(wrong)?;
        let (role, app) = role
            .trim()
            .split_once(':')
            .unwrap_or((role.trim(), EVERY_APP));
        if app != EVERY_APP {
            check_name("an application", app).map_err(|it| it.to_string())?;
        }
        Ok(Self {
            role: Role::named(&role.to_lowercase()).ok_or(wrong)?,
            app: app.into(),
            group: group.trim().into(),
        })
    }
}

/// Someone whom a directory vouches for.
pub struct Person {
    /// This begins with [`OIDC`] or [`LDAP`], and is in lower case.
    pub name: String,
    /// What the directory identifies them by. Unlike a name, it is never given to someone else.
    pub subject: String,
    pub groups: Vec<String>,
}

pub struct Directory {
    pub oidc: Option<Oidc>,
    pub ldap: Option<Ldap>,
    /// Anyone can try to sign in, so this limits how many do at once.
    pub turns: Semaphore,
    grants: Vec<Grant>,
}

impl Directory {
    /// Checks the options, and connects to nothing yet. `page` is where a provider sends people back to.
    pub fn new(options: DirectoryOptions, page: &str) -> Result<Self, String> {
        let roots = options
            .directory_ca
            .as_deref()
            .map(tls::read_certificates)
            .transpose()?;
        let read = |text: &String| {
            Grant::parse(text).map_err(|cause| format!("--grant {}: {cause}", quoted(text)))
        };
        let grants = options
            .grant
            .iter()
            .map(read)
            .collect::<Result<Vec<_>, _>>()?;
        let oidc = Oidc::new(options.oidc, page, roots.as_deref())?;
        let ldap = Ldap::new(options.ldap, roots)?;
        if let Some(bare) = grants
            .iter()
            .find(|it| ldap.is_some() && oidc.is_none() && !it.group.contains('='))
        {
            let group = quoted(&bare.group);
            return Err(format!(
                "--grant: LDAP needs the whole name of the group {group}, as in cn=sre,dc=example,dc=com"
            ));
        }
        match (oidc.is_some() || ldap.is_some(), grants.is_empty()) {
            (true, true) => Err(
                "nobody could sign in through the directory; give a group a role with --grant"
                    .into(),
            ),
            (false, false) => Err("--grant needs --oidc-issuer or --ldap-url".into()),
            _ => Ok(Self {
                oidc,
                ldap,
                turns: Semaphore::new(8),
                grants,
            }),
        }
    }

    /// The highest role that the person's groups have in each application.
    pub fn roles_of(&self, person: &Person) -> Roles {
        let is_in = |wanted: &str| {
            person
                .groups
                .iter()
                .any(|group| match person.name.starts_with(LDAP) {
                    true => ldap::is_same_name(group, wanted),
                    false => group == wanted,
                })
        };
        let mut roles = Roles::new();
        for Grant { role, app, .. } in self.grants.iter().filter(|it| is_in(&it.group)) {
            let highest = roles.entry(app.clone()).or_insert(*role);
            *highest = (*role).max(*highest);
        }
        roles
    }

    /// Whether some group administers every application, so that the console needs no local user.
    pub fn has_administrators(&self) -> bool {
        (self.grants.iter()).any(|it| it.role == Role::Administrator && it.app == EVERY_APP)
    }
}
