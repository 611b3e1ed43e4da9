//! The config centres. Each part speaks its protocol to one host, and this module fails over
//! between hosts.

#[cfg(feature = "apollo")]
mod apollo;
#[cfg(feature = "console")]
pub(super) mod console;
#[cfg(feature = "consul")]
mod consul;
#[cfg(feature = "etcd")]
mod etcd;
#[cfg(any(
    feature = "apollo",
    feature = "console",
    feature = "consul",
    feature = "etcd",
    feature = "nacos",
    feature = "polaris"
))]
#[allow(dead_code, reason = "each centre uses a part")]
mod http;
#[cfg(feature = "nacos")]
mod nacos;
#[cfg(feature = "polaris")]
mod polaris;
#[cfg(any(feature = "apollo", feature = "etcd", feature = "zookeeper"))]
mod properties;
#[cfg(any(feature = "apollo", feature = "nacos"))]
mod signature;
#[cfg(any(feature = "nacos-grpc", feature = "zookeeper"))]
mod tls;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::io;
use std::time::Duration;

#[cfg(feature = "apollo")]
pub(super) use apollo::Apollo;
#[cfg(feature = "consul")]
pub(super) use consul::Consul;
#[cfg(feature = "etcd")]
pub(super) use etcd::Etcd;
#[cfg(feature = "nacos")]
pub(super) use nacos::Nacos;
#[cfg(feature = "polaris")]
pub(super) use polaris::Polaris;
#[cfg(feature = "zookeeper")]
pub(super) use zookeeper::ZooKeeper;

use super::follow::is_refusal;
use super::{Address, Source};

/// A centre's protocol with one host. `read` and `wait` work as those of [`Source`] do.
pub(super) trait Protocol: Sized + Send + 'static {
    /// Checks the address, and does not connect yet.
    fn new(host: &str, address: &Address) -> Result<Self, String>;
    fn read(&mut self) -> io::Result<Vec<u8>>;
    fn wait(&mut self, timeout: Duration) -> io::Result<()>;
    /// Takes on what the host that was used before has told.
    fn take_over(&mut self, _previous: &Self) {}
}

pub(super) fn connect<P: Protocol>(address: &Address) -> Result<Box<dyn Source>, String> {
    let hosts = address.access.hosts.iter();
    let hosts = hosts.map(|host| Ok((host.clone(), P::new(host, address)?)));
    Ok(Box::new(Cluster {
        name: address.name(),
        hosts: hosts.collect::<Result<_, String>>()?,
        current: 0,
    }))
}

/// A source over several hosts, which stays with one for as long as it answers.
struct Cluster<P> {
    name: String,
    hosts: Vec<(String, P)>,
    current: usize,
}

impl<P: Protocol> Source for Cluster<P> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let (count, mut failures) = (self.hosts.len(), Vec::new());
        let mut kind = io::ErrorKind::InvalidInput;
        loop {
            let (host, protocol) = &mut self.hosts[self.current];
            match protocol.read() {
                Err(error) if error.kind() != io::ErrorKind::NotFound && count > 1 => {
                    failures.push(format!("{host}: {error}"));
                    // The cluster refuses only if each of its hosts does.
                    if !is_refusal(&error) {
                        kind = io::ErrorKind::Other;
                    }
                }
                answer => return answer,
            }
            self.turn_to_next();
            if failures.len() == count {
                return Err(io::Error::new(kind, failures.join("; ")));
            }
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let waited = self.hosts[self.current].1.wait(timeout);
        // A read from a host that has stopped answering would only time out too.
        if waited
            .as_ref()
            .is_err_and(|it| it.kind() == io::ErrorKind::TimedOut)
        {
            self.turn_to_next();
        }
        waited
    }
}

impl<P: Protocol> Cluster<P> {
    fn turn_to_next(&mut self) {
        let next = (self.current + 1) % self.hosts.len();
        if let Ok([(_, previous), (_, next)]) = self.hosts.get_disjoint_mut([self.current, next]) {
            next.take_over(previous);
        }
        self.current = next;
    }
}

#[allow(dead_code, reason = "each centre uses a part")]
impl Address {
    /// Returns one host's share of the timeout, so that `open` has time to try the others.
    fn request_timeout(&self) -> Duration {
        let hosts = u32::try_from(self.access.hosts.len()).unwrap_or(u32::MAX);
        (self.access.timeout / hosts).clamp(Duration::from_secs(1), Duration::from_secs(60))
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        let found = self
            .parameters
            .iter()
            .chain(&self.options)
            .find(|(key, _)| *key == name);
        found.map(|(_, value)| value.as_str())
    }

    /// Returns the token of a centre that has no users. `TOKEN@HOST` and `anyone:TOKEN@HOST` give
    /// one too.
    fn token(&self) -> Option<String> {
        self.access.token.as_ref().or(self.login_secret()).cloned()
    }

    /// Returns the password, or the user if there is none, since the user may be a token.
    fn login_secret(&self) -> Option<&String> {
        let (user, password) = self.access.login.as_ref()?;
        Some(if password.is_empty() { user } else { password })
    }

    /// Returns the user and password of a centre that has no lasting tokens.
    fn login(&self) -> Result<Option<(String, String)>, String> {
        match (&self.access.login, &self.access.token) {
            (None, Some(_)) => Err("it takes a user and a password, not a token".into()),
            (login, _) => Ok(login.clone()),
        }
    }
}

fn absent(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, what.into())
}

/// Makes the error for an answer that would be the same if it were asked for again.
fn refused(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}
