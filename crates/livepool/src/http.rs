//! What every HTTP client here has in common.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use crate::tls::{self, NO_KEY, certificates};

pub(crate) const USER_AGENT: &str = concat!("livepool/", env!("CARGO_PKG_VERSION"));
const LONGEST_MESSAGE: usize = 200;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// `roots`, and the chain and key of `identity`, are PEM.
pub(crate) fn client(
    roots: Option<&[u8]>,
    identity: Option<&(Vec<u8>, Vec<u8>)>,
) -> Result<ConfigBuilder<AgentScope>, String> {
    // A redirect, or a proxy that nobody asked for, would take the credentials to another host.
    Ok(Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .max_redirects_will_error(false)
        .http_status_as_error(false)
        .user_agent(USER_AGENT)
        .tls_config(tls(roots, identity)?))
}

pub(crate) fn describe(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => format!("cannot reach the server: {error}"),
        ureq::Error::Timeout(_) => "the server did not answer in time".into(),
        // It would show the query.
        ureq::Error::BadUri(_) => "the address is invalid".into(),
        other => format!("cannot reach the server: {other}"),
    }
}

/// What a server said, cut short, and with the secrets blanked in case it repeats them.
pub(crate) fn censor<'a>(message: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut message = message.to_owned();
    for secret in secrets.into_iter().filter(|it| !it.is_empty()) {
        message = message
            .replace(secret, "***")
            .replace(&encode(secret), "***");
    }
    message.chars().take(LONGEST_MESSAGE).collect()
}

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn tls(roots: Option<&[u8]>, identity: Option<&(Vec<u8>, Vec<u8>)>) -> Result<TlsConfig, String> {
    let provider = tls::provider();
    let for_ureq = |chain: &[CertificateDer<'_>]| {
        Vec::from_iter(chain.iter().map(|it| Certificate::from_der(it).to_owned()))
    };
    let roots = match roots {
        Some(pem) => RootCerts::new_with_certs(&for_ureq(&certificates(pem, "root")?)),
        None => RootCerts::PlatformVerifier,
    };
    let mut client = None;
    if let Some(pair @ (_, key)) = identity {
        // ureq panics on a pair that does not match.
        let chain = tls::identity(pair, &provider)?.cert;
        let key = PrivateKey::from_pem(key).map_err(|_| NO_KEY)?;
        client = Some(ClientCert::new_with_certs(&for_ureq(&chain), key));
    }
    let config = TlsConfig::builder().root_certs(roots).client_cert(client);
    Ok(config.unversioned_rustls_crypto_provider(provider).build())
}

/// Whether the request would fail in the same way again.
pub(crate) fn is_permanent(error: &ureq::Error) -> bool {
    use ureq::Error::{BadUri, Http, Io, Rustls, Tls};
    matches!(error, Tls(_) | Rustls(_) | BadUri(_) | Http(_))
        || matches!(error, Io(it) if tls::is_failure(it))
}
