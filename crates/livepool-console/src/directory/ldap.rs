//! LDAP, always over TLS. The console finds a person's entry, and binds as it to check a password.

use std::sync::Arc;
use std::time::Duration;

use ldap3::{LdapConnAsync, LdapConnSettings, LdapError, Scope, SearchEntry, ldap_escape};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use tokio::time::timeout;
use url::Url;

use super::{LDAP, Person};
use crate::arguments::directory::LdapOptions;
use crate::error::{Error, Result};
use crate::input::secret_from;
use crate::tls;

const PASSWORD_VARIABLE: &str = "LIVEPOOL_CONSOLE_LDAP_PASSWORD";
/// The page waits five seconds for an answer.
const PATIENCE: Duration = Duration::from_secs(4);
const INVALID_CREDENTIALS: u32 = 49;

pub struct Ldap {
    pub recheck_every: Duration,
    url: Url,
    tls: Option<Arc<ClientConfig>>,
    base: String,
    /// The name and password of the account that searches.
    account: Option<(String, String)>,
    name_attribute: String,
    filter: String,
}

/// A person, and the name of their entry.
pub struct Found {
    pub person: Person,
    dn: String,
}

pub struct Connection<'a>(&'a Ldap, ldap3::Ldap);

impl Ldap {
    pub(super) fn new(
        options: LdapOptions,
        roots: Option<Vec<CertificateDer<'static>>>,
    ) -> Result<Option<Self>, String> {
        let (Some(url), Some(base)) = (options.ldap_url, options.ldap_base) else {
            return Ok(None);
        };
        let is_plain = |it: &Url| {
            it.has_host()
                && it.username().is_empty()
                && it.password().is_none()
                && it.path().len() <= 1
        };
        let url = Url::parse(&url)
            .ok()
            .filter(|it| matches!(it.scheme(), "ldap" | "ldaps") && is_plain(it));
        let with_password = |dn| {
            let missing = format!("--ldap-bind-dn needs its password in {PASSWORD_VARIABLE}");
            secret_from(PASSWORD_VARIABLE)
                .map(|it| (dn, it))
                .ok_or(missing)
        };
        let ldap = Self {
            recheck_every: options.ldap_recheck_every,
            url: url.ok_or(
                "--ldap-url must be ldaps://HOST[:PORT], or ldap://HOST[:PORT] for StartTLS",
            )?,
            tls: roots.map(tls::client_trusting),
            base,
            account: options.ldap_bind_dn.map(with_password).transpose()?,
            name_attribute: options.ldap_name_attribute,
            filter: options.ldap_filter,
        };
        match ldap3::parse_filter(ldap.filter_for("someone")) {
            Ok(_) => Ok(Some(ldap)),
            Err(()) => Err("--ldap-filter must be a filter in parentheses, and --ldap-name-attribute one attribute".into()),
        }
    }

    fn filter_for(&self, name: &str) -> String {
        format!(
            "(&({}={}){})",
            self.name_attribute,
            ldap_escape(name),
            self.filter
        )
    }

    /// Returns a connection that is ready to search.
    pub async fn connect(&self) -> Result<Connection<'_>> {
        let mut settings = LdapConnSettings::new().set_starttls(true);
        if let Some(tls) = &self.tls {
            settings = settings.set_config(Arc::clone(tls));
        }
        let connect = LdapConnAsync::from_url_with_settings(settings, &self.url);
        let (driver, mut handle) = in_time("connect", connect).await?;
        // This task ends when the handle is dropped.
        tokio::spawn(driver.drive());
        if let Some((dn, password)) = &self.account {
            let bind = async { handle.simple_bind(dn, password).await?.success() };
            in_time("bind as --ldap-bind-dn", bind).await?;
        }
        Ok(Connection(self, handle))
    }
}

impl Connection<'_> {
    /// `name` is in lower case. A name that several entries have is nobody's.
    pub async fn find(&mut self, name: &str) -> Result<Option<Found>> {
        let attribute = self.0.name_attribute.as_str();
        let wanted = [attribute, "memberOf", "entryUUID", "objectGUID"];
        let Ok([entry]) = <[_; 1]>::try_from(self.search(&self.0.filter_for(name), &wanted).await?)
        else {
            return Ok(None);
        };
        // A server also matches other spellings, each of which would get its own count of attempts.
        if !values(&entry, attribute).any(|it| it.to_lowercase() == name) {
            return Ok(None);
        }
        let (dn, uid) = (ldap_escape(&entry.dn), ldap_escape(name));
        let filter = format!("(|(member={dn})(uniqueMember={dn})(memberUid={uid}))");
        // The attribute 1.1 asks for no attribute.
        let groups = self
            .search(&filter, &["1.1"])
            .await?
            .into_iter()
            .map(|it| it.dn);
        let guid = entry
            .bin_attrs
            .values()
            .flatten()
            .next()
            .map(|it| format!("{it:?}"));
        let id = values(&entry, "entryUUID")
            .chain(values(&entry, "objectGUID"))
            .next();
        let person = Person {
            name: format!("{LDAP}{name}"),
            subject: format!("{LDAP}{}", id.or(guid.as_ref()).unwrap_or(&entry.dn)),
            groups: groups.chain(values(&entry, "memberOf").cloned()).collect(),
        };
        Ok(Some(Found {
            person,
            dn: entry.dn,
        }))
    }

    async fn search(&mut self, filter: &str, attributes: &[&str]) -> Result<Vec<SearchEntry>> {
        let search = self
            .1
            .search(&self.0.base, Scope::Subtree, filter, attributes);
        let (entries, _) = in_time("search --ldap-base", async { search.await?.success() }).await?;
        Ok(entries.into_iter().map(SearchEntry::construct).collect())
    }

    pub async fn check_password(mut self, found: &Found, password: &str) -> Result<bool> {
        // A bind with no password is anonymous, and succeeds. Some servers stop reading at a NUL.
        if password.is_empty() || password.contains('\0') {
            return Ok(false);
        }
        let bind = async {
            match self.1.simple_bind(&found.dn, password).await? {
                refusal if refusal.rc == INVALID_CREDENTIALS => Ok(false),
                other => other.success().map(|_| true),
            }
        };
        in_time("check a password", bind).await
    }
}

fn values<'a>(entry: &'a SearchEntry, attribute: &'a str) -> impl Iterator<Item = &'a String> {
    let found = entry
        .attrs
        .iter()
        .filter(|(name, _)| name.eq_ignore_ascii_case(attribute));
    found.flat_map(|(_, values)| values)
}

async fn in_time<T>(step: &str, call: impl Future<Output = Result<T, LdapError>>) -> Result<T> {
    let outcome = timeout(PATIENCE, call)
        .await
        .map_err(|_| "it did not answer in time".to_owned());
    let outcome = outcome.and_then(|it| it.map_err(|error| error.to_string()));
    outcome.map_err(|cause| Error::Directory(format!("LDAP: cannot {step}: {cause}")))
}

/// Compares two distinguished names without letter case, spaces beside their commas, or the way
/// that a sign is escaped.
pub(super) fn is_same_name(a: &str, b: &str) -> bool {
    let parts = |dn: &str| {
        let in_hex = |dn: String, sign: char| {
            dn.replace(&format!("\\{sign}"), &format!("\\{:x}", sign as u8))
        };
        let dn = r##"\,+"<>;=#"##.chars().fold(dn.to_lowercase(), in_hex);
        Vec::from_iter(dn.split(',').map(|it| it.trim().to_owned()))
    };
    parts(a) == parts(b)
}
