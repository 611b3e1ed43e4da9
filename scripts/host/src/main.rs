//! Takes a file of root certificates, and a port for each of livepool's TLS clients.

#[path = "../../../crates/livepool/tests/provider/clients.rs"]
mod clients;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    for (client, port) in clients::CLIENTS.into_iter().zip(&arguments[1..]) {
        let error = clients::connect(client, port.parse().unwrap(), &arguments[0]);
        println!("{client}: {error}");
    }
    #[cfg(feature = "rustls")]
    {
        let installed = rustls::crypto::CryptoProvider::get_default();
        assert!(installed.is_none(), "livepool has installed a provider");
        // It panics unless the build has exactly one provider.
        #[allow(deprecated, reason = "programs and their dependencies still call it")]
        let _ = rustls::ClientConfig::builder();
    }
}
