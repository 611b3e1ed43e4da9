//! The HTTP API and its page. `server` has the connections, `guard` decides who may ask what, and
//! `routes` finds the handler in `reads`, `changes`, `advice` or `page`. The replies are the types of
//! `livepool_messages::admin`, and `openapi` describes them.

mod advice;
mod call;
mod changes;
mod form;
mod guard;
mod openapi;
pub(crate) mod page;
pub(crate) mod query;
mod reads;
pub(crate) mod reply;
mod routes;
mod server;
mod view;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::thread::{self, JoinHandle};
use std::{env, fmt, io};

use call::Service;
use guard::Guard;
use tokio::sync::oneshot;

use crate::registry::Registry;

/// A running admin server, from [`Registry::serve`]. Dropping it stops the server.
///
/// It keeps a clone of the registry.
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
    /// read-only. On an address other than loopback, reads need the token too. There is no TLS.
    ///
    /// # Errors
    /// If it cannot listen there, if the address is not loopback and there is no token, or if the
    /// token has a character that is not visible ASCII.
    pub fn serve(&self, address: impl ToSocketAddrs) -> io::Result<Admin> {
        let token = env::var_os("LIVEPOOL_TOKEN").unwrap_or_default();
        self.serve_with_token(address, &token.to_string_lossy())
    }

    /// [`serve`](Self::serve), with a token from code. An empty one is none.
    ///
    /// # Errors
    /// As for `serve`.
    pub fn serve_with_token(&self, address: impl ToSocketAddrs, token: &str) -> io::Result<Admin> {
        let candidates = Vec::from_iter(address.to_socket_addrs()?);
        let guard = Guard::new(&candidates, token)?;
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
