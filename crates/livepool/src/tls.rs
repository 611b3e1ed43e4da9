//! What every TLS client here has in common.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

pub(crate) const NO_KEY: &str = "the client's key is not a private key in PEM";

/// The provider that the program has installed, or else that of our features.
///
/// Hand it to rustls explicitly: a builder that is given none installs one for the whole process.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    #[cfg(feature = "__aws_lc_rs")]
    let built_in = rustls::crypto::aws_lc_rs::default_provider;
    #[cfg(not(feature = "__aws_lc_rs"))]
    #[allow(deprecated, reason = "the program has asked for ring")]
    let built_in = rustls::crypto::ring::default_provider;
    let installed = CryptoProvider::get_default().cloned();
    installed.unwrap_or_else(|| Arc::new(built_in()))
}

pub(crate) fn certificates(
    pem: &[u8],
    whose: &str,
) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    (found.ok().filter(|it| !it.is_empty()))
        .ok_or_else(|| format!("the {whose} certificates are not certificates in PEM"))
}

/// Reads a client's chain and key from PEM, and checks that they are a pair.
pub(crate) fn identity(
    (chain, key): &(Vec<u8>, Vec<u8>),
    provider: &CryptoProvider,
) -> Result<CertifiedKey, String> {
    let chain = certificates(chain, "client")?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| NO_KEY)?;
    CertifiedKey::from_der(chain, key, provider)
        .map_err(|error| format!("the client's certificate and key do not fit: {error}"))
}

/// Whether the error is a failed handshake, which a retry would not mend.
pub(crate) fn is_failure(error: &std::io::Error) -> bool {
    let passing = rustls::Error::AlertReceived(rustls::AlertDescription::InternalError);
    let failure = (error.get_ref()).and_then(|it| it.downcast_ref::<rustls::Error>());
    failure.is_some_and(|it| *it != passing)
}
