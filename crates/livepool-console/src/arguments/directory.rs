//! The flags for signing in through a directory.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::input::read_duration;

#[derive(Args)]
#[command(next_help_heading = "Signing in through a directory")]
pub struct DirectoryOptions {
    /// Give a group a role, as in operator:orders=sre, or with no application in all. It can be repeated
    #[arg(long, value_name = "ROLE[:APP]=GROUP")]
    pub grant: Vec<String>,
    /// The root certificates to trust for the directory, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    pub directory_ca: Option<PathBuf>,
    #[command(flatten)]
    pub oidc: OidcOptions,
    #[command(flatten)]
    pub ldap: LdapOptions,
}

#[derive(Args)]
pub struct OidcOptions {
    /// The OpenID Connect provider. The redirect address to register there is the page's
    #[arg(long, value_name = "URL", requires = "oidc_client_id")]
    pub oidc_issuer: Option<String>,
    /// The console's client at the provider. Its secret, if it has one, is in LIVEPOOL_CONSOLE_OIDC_SECRET
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    pub oidc_client_id: Option<String>,
    /// The scopes to ask for besides openid. Some providers need one for groups
    #[arg(
        long,
        value_name = "SCOPES",
        value_delimiter = ',',
        default_value = "profile,email"
    )]
    pub oidc_scopes: Vec<String>,
    /// The claim that lists a person's groups. Dots nest
    #[arg(long, value_name = "NAME", default_value = "groups")]
    pub oidc_groups_claim: String,
    /// How long after a sign-in that person's sessions and tokens work
    #[arg(long, value_name = "DURATION", default_value = "8h", value_parser = validity)]
    pub oidc_valid_for: Duration,
}

fn validity(text: &str) -> Result<Duration, String> {
    read_duration(
        text,
        Duration::from_secs(1)..=Duration::from_secs(90 * 24 * 3600),
    )
}

#[derive(Args)]
pub struct LdapOptions {
    /// ldaps://HOST, or ldap://HOST for StartTLS
    #[arg(long, value_name = "URL", requires = "ldap_base")]
    pub ldap_url: Option<String>,
    /// The entry under which people and groups are searched for
    #[arg(long, value_name = "DN", requires = "ldap_url")]
    pub ldap_base: Option<String>,
    /// The account that searches, whose password is in LIVEPOOL_CONSOLE_LDAP_PASSWORD [default: anonymous]
    #[arg(long, value_name = "DN", requires = "ldap_url")]
    pub ldap_bind_dn: Option<String>,
    /// The attribute that people type as their name. Active Directory's is sAMAccountName
    #[arg(long, value_name = "NAME", default_value = "uid")]
    pub ldap_name_attribute: String,
    /// What else a person's entry must match, such as that the account is not disabled
    #[arg(long, value_name = "FILTER", default_value = "(objectClass=*)")]
    pub ldap_filter: String,
    /// How often the people who have signed in are looked up again
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = period)]
    pub ldap_recheck_every: Duration,
}

fn period(text: &str) -> Result<Duration, String> {
    read_duration(
        text,
        Duration::from_millis(100)..=Duration::from_secs(30 * 60),
    )
}
