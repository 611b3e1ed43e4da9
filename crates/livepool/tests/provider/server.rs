//! A server that shakes hands and hangs up. The program in `scripts/host` uses it too.

use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::thread;

use rustls::{CipherSuite, ServerConfig, ServerConnection};

/// Returns its port, and the cipher suite of each handshake, which is sent before it hangs up.
pub fn start(config: ServerConfig) -> (u16, mpsc::Receiver<CipherSuite>) {
    let (listener, config) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(config));
    let (port, (sender, suites)) = (listener.local_addr().unwrap().port(), mpsc::channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut tls = ServerConnection::new(config.clone()).unwrap();
            if tls.complete_io(&mut stream).is_ok() && !tls.is_handshaking() {
                let _ = sender.send(tls.negotiated_cipher_suite().unwrap().suite());
            }
        }
    });
    (port, suites)
}
