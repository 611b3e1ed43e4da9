//! A watch that fails falls back on polling, which passes every other test.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use livepool::Registry;

use crate::centres::{Centre, Consul, Etcd, Kind, Nacos, Real, SECRET, ZooKeeper};
use crate::fakes::{Apollo, Fake};
use crate::{PATIENCE, await_size, await_that, with_size};

/// ZooKeeper's heartbeat is no request.
const PING_BYTES: usize = 12;

/// Passes connections on to `port`. Returns its own port, and the time of the last request.
pub fn eavesdrop(port: u16) -> (u16, Arc<Mutex<Instant>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let last_request = Arc::new(Mutex::new(Instant::now()));
    let result = (listener.local_addr().unwrap().port(), last_request.clone());
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut client, _) = listener.accept()?;
            let mut server = TcpStream::connect(("127.0.0.1", port))?;
            let (mut replies, mut asker) = (server.try_clone()?, client.try_clone()?);
            thread::spawn(move || io::copy(&mut replies, &mut asker));
            let (last_request, mut bytes) = (last_request.clone(), [0; 4096]);
            thread::spawn(move || {
                while let Ok(count @ 1..) = client.read(&mut bytes) {
                    if count > PING_BYTES {
                        *last_request.lock().unwrap() = Instant::now();
                    }
                    let _ = server.write_all(&bytes[..count]);
                }
            });
        }
    });
    result
}

fn is_watched_and_not_polled<C: Centre>(port_of: fn(&C) -> u16) {
    let centre = C::holding(&with_size(3));
    let (port, last_request) = eavesdrop(port_of(&centre));
    let builder = Registry::builder(centre.url(SECRET)).hosts([format!("127.0.0.1:{port}")]);
    let registry = builder.timeout(PATIENCE).open().unwrap();
    let silence = || last_request.lock().unwrap().elapsed();
    await_that(silence, |it| *it > Duration::from_millis(1500));
    centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
}

#[cfg(feature = "apollo")]
#[test]
fn apollo_pushes() {
    is_watched_and_not_polled::<Fake<Apollo>>(|it| it.ports.first);
}

#[cfg(feature = "polaris")]
#[test]
fn polaris_pushes() {
    is_watched_and_not_polled::<Fake<crate::fakes::Polaris>>(|it| it.ports.first);
}

/// A wait that merely ran out would take 30 s, which is past the tests' patience.
fn passes_over_a_frozen_host<K: Kind>() {
    let [frozen, other] = [3, 5].map(|size| Real::<K>::holding(&with_size(size)));
    let (port, last_request) = eavesdrop(frozen.process.port());
    let hosts = [port, other.process.port()].map(|it| format!("127.0.0.1:{it}"));
    let builder = Registry::builder(frozen.url(SECRET)).hosts(hosts);
    let registry = builder.timeout(PATIENCE).open().unwrap();
    let silence = || last_request.lock().unwrap().elapsed();
    await_that(silence, |it| *it > Duration::from_millis(500));
    frozen.process.signal("STOP");
    await_size(&registry, 5);
}

#[cfg(feature = "full")]
#[test]
#[ignore = "needs the four servers"]
fn a_frozen_host_is_passed_over_long_before_its_watch_is_due() {
    thread::scope(|scope| {
        scope.spawn(passes_over_a_frozen_host::<Consul>);
        scope.spawn(passes_over_a_frozen_host::<Etcd>);
        scope.spawn(passes_over_a_frozen_host::<Nacos>);
        scope.spawn(passes_over_a_frozen_host::<ZooKeeper>);
    });
}

#[cfg(feature = "consul")]
#[test]
fn a_dropped_registry_hangs_up_on_its_watch() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("consul://{}/k", listener.local_addr().unwrap());
    let opening = thread::spawn(|| Registry::builder(url).timeout(PATIENCE).open());
    let (mut stream, mut bytes) = (listener.accept().unwrap().0, [0; 4096]);
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    assert!(stream.read(&mut bytes).unwrap() > 0);
    let reply = "HTTP/1.1 200 OK\r\nX-Consul-Index: 7\r\nContent-Length: 9\r\n\r\n[pools.a]";
    stream.write_all(reply.as_bytes()).unwrap();
    let registry = opening.join().unwrap().unwrap();
    let length = stream.read(&mut bytes).unwrap();
    assert!(String::from_utf8_lossy(&bytes[..length]).contains("index=7"));
    drop(registry);
    assert_eq!(stream.read(&mut bytes).unwrap(), 0);
}

#[cfg(any(
    feature = "consul",
    feature = "etcd",
    feature = "nacos",
    feature = "zookeeper"
))]
#[test]
#[ignore = "needs the four servers"]
fn the_real_centres_push() {
    #[cfg(feature = "consul")]
    is_watched_and_not_polled::<Real<Consul>>(|it| it.process.port());
    #[cfg(feature = "etcd")]
    is_watched_and_not_polled::<Real<Etcd>>(|it| it.process.port());
    #[cfg(feature = "nacos")]
    is_watched_and_not_polled::<Real<Nacos>>(|it| it.process.port());
    #[cfg(feature = "zookeeper")]
    is_watched_and_not_polled::<Real<ZooKeeper>>(|it| it.process.port());
}
