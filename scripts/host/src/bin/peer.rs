//! Runs the host that it is given, and fails unless each of its clients completes a handshake.
//!
//! It is a process of its own, because one of the hosts has no rustls to serve with.

#[allow(dead_code, reason = "only the names are needed")]
#[path = "../../../../crates/livepool/tests/provider/clients.rs"]
mod clients;
#[path = "../../../../crates/livepool/tests/provider/server.rs"]
mod server;

use std::process::Command;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_file("cert.pem")?],
            PrivateKeyDer::from_pem_file("key.pem")?,
        )?;
    let servers = clients::CLIENTS.map(|_| server::start(config.clone()));
    let host = Command::new(std::env::args().nth(1).ok_or("name a host")?)
        .arg("cert.pem")
        .args(servers.iter().map(|(port, _)| port.to_string()))
        .output()?;
    assert!(host.status.success(), "{host:#?}");
    for (client, (_, suites)) in clients::CLIENTS.iter().zip(servers) {
        assert!(
            suites.try_recv().is_ok(),
            "no handshake by {client}: {host:#?}"
        );
    }
    Ok(())
}
