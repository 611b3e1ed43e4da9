//! Certificates: the console's own, which is reloaded when its files change, and those that it trusts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::input::{quoted, read_text_file};

const LOOK_EVERY: Duration = Duration::from_secs(1);

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// With two providers compiled in, the libraries that make connections cannot choose by themselves.
pub fn choose_provider() {
    let _ = aws_lc_rs::default_provider().install_default();
}

pub fn client_trusting(certificates: Vec<CertificateDer<'static>>) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    let config =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = config.expect("the provider has the default versions");
    Arc::new(config.with_root_certificates(roots).with_no_client_auth())
}

fn read_pem(path: &Path) -> Result<String, String> {
    read_text_file(path).map_err(|cause| format!("expected a file in PEM, which is text: {cause}"))
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let text = read_pem(path)?;
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    let none = || {
        format!(
            "{} is not one or more certificates in PEM",
            quoted(&path.to_string_lossy())
        )
    };
    all.ok().filter(|it| !it.is_empty()).ok_or_else(none)
}

fn load(certificate: &Path, key: &Path) -> Result<TlsAcceptor, String> {
    let [certificate_name, key_name] = [certificate, key].map(|it| quoted(&it.to_string_lossy()));
    let chain = read_certificates(certificate)?;
    // The parser's error is not shown, because it may quote the key.
    let key = PrivateKeyDer::from_pem_slice(read_pem(key)?.as_bytes());
    let key =
        key.map_err(|_| format!("{key_name} is not a private key in PEM with no password"))?;
    let config =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = config.and_then(|it| it.with_no_client_auth().with_single_cert(chain, key));
    let config = config.map_err(|error| {
        format!("cannot use {certificate_name} with the key {key_name}, whose certificate must come first: {error}")
    })?;
    Ok(Arc::new(config).into())
}

/// Returns the latest pair of certificate and key that was good.
pub fn follow(certificate: PathBuf, key: PathBuf) -> Result<watch::Receiver<TlsAcceptor>, String> {
    let files = [certificate, key];
    // The contents are compared, because Kubernetes replaces a file by moving a link.
    let contents = |files: &[PathBuf; 2]| files.each_ref().map(|it| fs::read(it).ok());
    let mut seen = contents(&files);
    let (latest, receiver) = watch::channel(load(&files[0], &files[1])?);
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(LOOK_EVERY);
            if std::mem::replace(&mut seen, contents(&files)) == seen {
                continue;
            }
            match load(&files[0], &files[1]).map(|it| latest.send_replace(it)) {
                Ok(_) => tracing::info!("the certificate was reloaded"),
                Err(cause) => tracing::error!(cause, "the old certificate stays in use"),
            }
        }
    });
    Ok(receiver)
}
