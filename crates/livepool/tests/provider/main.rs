//! rustls's provider belongs to the program. It is set once in a process, so this binary has one test.

#![cfg(all(feature = "consul", feature = "email", feature = "zookeeper"))]

#[path = "../support/authority.rs"]
mod authority;
mod clients;
mod server;

use rustls::CipherSuite::{TLS13_AES_256_GCM_SHA384, TLS13_CHACHA20_POLY1305_SHA256};
use rustls::crypto::{CryptoProvider, aws_lc_rs};

#[test]
fn no_provider_is_installed_and_the_programs_own_is_used() {
    let (authority, ca) = (
        authority::Authority::new(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    std::fs::write(&ca, authority.0.pem()).unwrap();
    let assert_agrees_on = |suite, client| {
        let (port, suites) = server::start(authority.server("127.0.0.1", false));
        let error = clients::connect(client, port, ca.path().to_str().unwrap());
        assert_eq!(suites.try_recv(), Ok(suite), "{client}: {error}");
    };

    for client in clients::CLIENTS {
        assert_agrees_on(TLS13_AES_256_GCM_SHA384, client);
        assert!(CryptoProvider::get_default().is_none(), "{client}");
    }

    // The suite tells this provider from the built-in one.
    let (mut own, rare) = (
        aws_lc_rs::default_provider(),
        TLS13_CHACHA20_POLY1305_SHA256,
    );
    own.cipher_suites.retain(|it| it.suite() == rare);
    own.install_default().unwrap();
    for client in clients::CLIENTS {
        assert_agrees_on(rare, client);
    }
}
