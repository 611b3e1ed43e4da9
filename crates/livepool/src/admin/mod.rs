//! The HTTP API and its page. A request comes through `server`, which has connections of its own, or
//! through `mounted`, from the host's. `guard` decides who may ask what, and `routes` finds the
//! handler in `reads`, `changes`, `advice` or `page`. The replies are the types of
//! `livepool_messages::admin`, and `openapi` describes them.

#[cfg(feature = "tower")]
mod actor;
mod advice;
mod body;
mod call;
mod changes;
mod form;
mod guard;
#[cfg(feature = "tower")]
mod mounted;
mod openapi;
pub(crate) mod page;
pub(crate) mod query;
mod reads;
pub(crate) mod reply;
mod routes;
mod server;
mod threads;
mod tokens;
mod view;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::thread::{self, JoinHandle};
use std::{env, fmt, io};

#[cfg(feature = "tower")]
pub use actor::Actor;
use call::Service;
use guard::Guard;
#[cfg(feature = "tower")]
pub use mounted::AdminService;
use tokens::Tokens;
use tokio::sync::oneshot;

use crate::registry::Registry;

/// A running admin server, from [`Registry::serve`]. Dropping it stops the server.
///
/// It keeps a clone of the registry.
///
/// ```
/// let admin = livepool::Registry::new().serve_with_token("127.0.0.1:0", "a long secret")?;
/// println!("The page is at http://{}", admin.local_addr());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Needs the feature `admin`.
#[must_use = "dropping it stops the server"]
pub struct Admin {
    address: SocketAddr,
    /// The server ends when the sender is dropped.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Registry {
    /// Serves the web page, the HTTP API and `/metrics`, on a thread of its own.
    ///
    /// ```
    /// let registry = livepool::Registry::new();
    /// let admin = registry.serve("127.0.0.1:0")?;
    /// println!("http://{}", admin.local_addr());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// A change needs the token in the variable `LIVEPOOL_TOKEN`, and without one the server is
    /// read-only. On an address other than loopback, reads need that token or the one in
    /// `LIVEPOOL_READ_TOKEN`, which cannot change anything. There is no TLS.
    ///
    /// Needs the feature `admin`.
    ///
    /// # Errors
    /// If it cannot listen there, if the address is not loopback and there is no token, if a
    /// token has a character that is not visible ASCII, or if the two are the same.
    pub fn serve(&self, address: impl ToSocketAddrs) -> io::Result<Admin> {
        let [token, read_token] =
            ["LIVEPOOL_TOKEN", "LIVEPOOL_READ_TOKEN"].map(|it| env::var_os(it).unwrap_or_default());
        self.serve_with_tokens(
            address,
            &token.to_string_lossy(),
            &read_token.to_string_lossy(),
        )
    }

    /// [`serve`](Self::serve), with a token from code. An empty one is none.
    ///
    /// Needs the feature `admin`.
    ///
    /// # Errors
    /// As for `serve`.
    pub fn serve_with_token(&self, address: impl ToSocketAddrs, token: &str) -> io::Result<Admin> {
        self.serve_with_tokens(address, token, "")
    }

    /// [`serve`](Self::serve), with both tokens from code. An empty one is none.
    ///
    /// Needs the feature `admin`.
    ///
    /// # Errors
    /// As for `serve`.
    pub fn serve_with_tokens(
        &self,
        address: impl ToSocketAddrs,
        token: &str,
        read_token: &str,
    ) -> io::Result<Admin> {
        let candidates = Vec::from_iter(address.to_socket_addrs()?);
        let guard = Guard::Tokens(Tokens::new(&candidates, token, read_token)?);
        let listener = TcpListener::bind(&candidates[..]).map_err(|error| {
            let place = candidates.first().map(|it| format!(" on {it}"));
            let cause = format!("cannot listen{}: {error}", place.unwrap_or_default());
            io::Error::new(error.kind(), cause)
        })?;
        let (address, registry) = (listener.local_addr()?, self.clone());
        let running = server::start(listener, Service { registry, guard })?;
        Ok(Admin {
            address,
            running: Some(running),
        })
    }
}

impl Admin {
    /// The address that it listens on, with the port that the system chose for 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Admin {
    fn drop(&mut self) {
        if let Some((stop, server)) = self.running.take() {
            drop(stop);
            // Joining the thread makes sure that the port is free afterwards.
            if server.thread().id() != thread::current().id() {
                let _ = server.join();
            }
        }
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}
