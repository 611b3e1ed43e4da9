//! TLS for the protocols that have a socket of their own.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateRevocationListDer, ServerName};
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore};

use crate::source::Access;
use crate::tls;

pub(super) struct Tls {
    pub(super) config: Arc<ClientConfig>,
    pub(super) name: ServerName<'static>,
}

impl Tls {
    /// `protocols` are offered through ALPN.
    pub(super) fn new(host: &str, access: &Access, protocols: &[&str]) -> Result<Self, String> {
        let provider = tls::provider();
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(verifier(access.roots.as_deref())?);
        let mut config = match &access.identity {
            Some(pair) => {
                let identity = SingleCertAndKey::from(tls::identity(pair, &provider)?);
                config.with_client_cert_resolver(Arc::new(identity))
            }
            None => config.with_no_client_auth(),
        };
        config.alpn_protocols = protocols.iter().map(|it| it.as_bytes().into()).collect();
        let name = host.rsplit_once(':').map_or(host, |(name, _port)| name);
        let name = ServerName::try_from(name.trim_matches(['[', ']']).to_owned());
        Ok(Self {
            config: Arc::new(config),
            name: name.map_err(|_| "the host's name is not valid for TLS")?,
        })
    }
}

/// Trusts the given roots, and heeds any revocation list among them. With none, it trusts the system's.
fn verifier(roots: Option<&[u8]>) -> Result<Arc<dyn ServerCertVerifier>, String> {
    let unusable =
        |error: &dyn std::fmt::Display| format!("the root certificates cannot be used: {error}");
    let Some(pem) = roots else {
        #[cfg(feature = "nacos-grpc")]
        return Ok(Arc::new(
            rustls_platform_verifier::Verifier::new(tls::provider()).map_err(|it| unusable(&it))?,
        ));
        #[cfg(not(feature = "nacos-grpc"))]
        return Err(unusable(&"there are none"));
    };
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(tls::certificates(pem, "root")?);
    let builder = WebPkiServerVerifier::builder_with_provider(store.into(), tls::provider())
        .with_crls(CertificateRevocationListDer::pem_slice_iter(pem).flatten());
    Ok(builder.build().map_err(|it| unusable(&it))?)
}
