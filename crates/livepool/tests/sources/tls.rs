//! Real handshakes, with certificates made on the spot.

use std::sync::Arc;
use std::time::Duration;

use livepool::Registry;
use rcgen::{CertificateRevocationListParams, KeyIdMethod, KeyPair, RevokedCertParams};
use rustls::ServerConfig;

use crate::authority::Authority;
use crate::centres::{Centre, SECRET};
use crate::fakes::{Apollo, Fake};
use crate::pushing::eavesdrop;
use crate::{PATIENCE, await_size, await_that, handshakes, size, with_size};

impl Authority {
    fn centre(&self, name: &str, wants_client: bool) -> Fake<Apollo> {
        let mut centre = Fake::new();
        centre.start_with(Some(self.server(name, wants_client)));
        centre.write(Some(&with_size(3)));
        centre
    }
}

fn builder(centre: &Fake<Apollo>) -> livepool::RegistryBuilder {
    Registry::builder(centre.url(SECRET)).timeout(PATIENCE)
}

#[cfg(feature = "apollo")]
#[test]
fn a_centre_is_followed_over_tls() {
    let (authority, file) = (Authority::new(), tempfile::NamedTempFile::new().unwrap());
    let centre = authority.centre("127.0.0.1", false);
    std::fs::write(&file, authority.0.pem()).unwrap();
    let url = format!("{}&ca={}", centre.url(SECRET), file.path().display());
    let registry = Registry::builder(url).timeout(PATIENCE).open().unwrap();
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[cfg(feature = "apollo")]
#[test]
fn a_server_with_another_authority_or_name_is_refused() {
    let authority = Authority::new();
    let (stranger, misnamed) = (
        Authority::new().centre("127.0.0.1", false),
        authority.centre("other.test", false),
    );
    for centre in [&stranger, &misnamed] {
        let error = builder(centre)
            .root_certificates(authority.0.pem())
            .open()
            .unwrap_err();
        assert!(
            error.to_string().contains("invalid peer certificate"),
            "{error}"
        );
    }
    let error = builder(&stranger).tls().open().unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");
}

#[cfg(feature = "apollo")]
#[test]
fn a_client_certificate_is_presented() {
    let authority = Authority::new();
    let (centre, (certificate, key)) =
        (authority.centre("127.0.0.1", true), authority.issue("shop"));
    let trusting = || builder(&centre).root_certificates(authority.0.pem());
    assert!(trusting().open().is_err());
    let known = trusting().client_certificate(certificate.pem(), key.serialize_pem());
    assert_eq!(size(&known.open().unwrap()), Some(3));

    let other_key = KeyPair::generate().unwrap().serialize_pem();
    let error = trusting()
        .client_certificate(certificate.pem(), other_key)
        .open()
        .unwrap_err();
    assert!(error.to_string().contains("do not fit"), "{error}");
    let error = builder(&centre)
        .root_certificates("ca.pem")
        .open()
        .unwrap_err();
    assert!(
        error.to_string().contains("not certificates in PEM"),
        "{error}"
    );
}

#[cfg(feature = "zookeeper")]
#[test]
#[ignore = "needs ZooKeeper"]
fn zookeeper_is_followed_over_tls() {
    let (authority, centre) = (
        Authority::new(),
        crate::centres::Real::<crate::centres::ZooKeeper>::holding(&with_size(3)),
    );
    let port = centre.process.port();
    let (plain_port, last_request) = eavesdrop(port);
    let tls_port = terminate_tls(authority.server("127.0.0.1", false), plain_port);
    let url = centre
        .url(SECRET)
        .replace(&port.to_string(), &tls_port.to_string());
    let builder = || Registry::builder(&url).timeout(PATIENCE);
    assert!(
        builder()
            .root_certificates(Authority::new().0.pem())
            .open()
            .is_err()
    );
    let registry = builder()
        .root_certificates(authority.0.pem())
        .open()
        .unwrap();
    // This server ends a silent session after 4 s, so only pings can have kept it.
    let silence = || last_request.lock().unwrap().elapsed();
    await_that(silence, |it| *it > Duration::from_secs(5));
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[cfg(feature = "nacos-grpc")]
#[test]
#[ignore = "needs r-nacos"]
fn nacos_pushes_over_grpc_with_tls() {
    let (authority, centre) = (
        Authority::new(),
        crate::nacos::WithoutV1::holding(&with_size(3)),
    );
    let (http, grpc) = centre.ports();
    let (http, last_request) = eavesdrop(http);
    let mut for_grpc = authority.server("127.0.0.1", true);
    for_grpc.alpn_protocols = vec![b"h2".into()];
    let url = (centre.url(SECRET)).replace(
        &format!("grpc={grpc}"),
        &format!("grpc={}", terminate_tls(for_grpc, grpc)),
    );
    let (certificate, key) = authority.issue("shop");
    let registry = Registry::builder(url)
        .hosts([format!(
            "127.0.0.1:{}",
            terminate_tls(authority.server("127.0.0.1", true), http)
        )])
        .root_certificates(authority.0.pem())
        .client_certificate(certificate.pem(), key.serialize_pem())
        .timeout(PATIENCE)
        .open()
        .unwrap();
    // Once the reads have ended, only a push can bring the change.
    let silence = || last_request.lock().unwrap().elapsed();
    await_that(silence, |it| *it > Duration::from_secs(2));
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[cfg(feature = "zookeeper")]
#[test]
fn zookeeper_checks_the_servers_name_and_presents_a_client_certificate() {
    let authority = Authority::new();
    let (certificate, key) = authority.issue("shop");
    let shakes_hands = |name, has_identity| {
        let (port, completed) = handshakes::start(authority.server(name, true));
        let mut builder = zookeeper(port, authority.0.pem());
        if has_identity {
            builder = builder.client_certificate(certificate.pem(), key.serialize_pem());
        }
        builder.open().unwrap_err();
        completed.try_recv().is_ok()
    };
    assert!(shakes_hands("127.0.0.1", true));
    assert!(!shakes_hands("127.0.0.1", false));
    assert!(!shakes_hands("other.test", true));
}

#[cfg(feature = "zookeeper")]
#[test]
fn zookeeper_heeds_a_revocation_list_among_the_roots() {
    let (authority, key) = (Authority::new(), KeyPair::generate().unwrap());
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    params.serial_number = Some(7.into());
    let chain = vec![params.signed_by(&key, &authority.0).unwrap().into()];
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key.serialize_der().try_into().unwrap());
    let (port, _) = handshakes::start(config.unwrap());

    let list = CertificateRevocationListParams {
        this_update: params.not_before,
        next_update: params.not_after,
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: vec![RevokedCertParams {
            serial_number: 7.into(),
            revocation_time: params.not_before,
            reason_code: None,
            invalidity_date: None,
        }],
        key_identifier_method: KeyIdMethod::Sha256,
    };
    let roots = authority.0.pem() + &list.signed_by(&authority.0).unwrap().pem().unwrap();
    let error = zookeeper(port, roots).open().unwrap_err().to_string();
    assert!(error.to_lowercase().contains("revoked"), "{error}");
}

fn zookeeper(port: u16, roots: String) -> livepool::RegistryBuilder {
    let builder = Registry::builder(format!("zookeeper://127.0.0.1:{port}/pools"));
    builder.root_certificates(roots).timeout(PATIENCE)
}

/// Listens for TLS, and passes the plain bytes to and from `port`.
fn terminate_tls(config: ServerConfig, port: u16) -> u16 {
    use tokio::net::{TcpListener, TcpStream};

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (tls_port, acceptor) = (
        listener.local_addr().unwrap().port(),
        tokio_rustls::TlsAcceptor::from(Arc::new(config)),
    );
    let accept = async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handshake = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut plain = TcpStream::connect(("127.0.0.1", port)).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut plain).await
            });
        }
    };
    std::thread::spawn(move || runtime.block_on(accept));
    tls_port
}
