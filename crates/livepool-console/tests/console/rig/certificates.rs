use std::fs;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// Writes `cert.pem` and `key.pem` for 127.0.0.1 into each folder, and the `ca.pem` of a new authority.
pub fn certify(folders: &[&Path]) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let (server, key) = (
        CertificateParams::new(["127.0.0.1".into()]).unwrap(),
        KeyPair::generate().unwrap(),
    );
    let certificate = server.signed_by(&key, &authority).unwrap();
    for folder in folders {
        fs::write(folder.join("ca.pem"), authority.pem()).unwrap();
        fs::write(folder.join("cert.pem"), certificate.pem()).unwrap();
        fs::write(folder.join("key.pem"), key.serialize_pem()).unwrap();
    }
}

pub fn ca_in(folder: &Path) -> String {
    folder.join("ca.pem").display().to_string()
}
