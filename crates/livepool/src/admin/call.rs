//! What a handler is given.

use std::sync::Arc;

use http::request::Parts;
use hyper::body::Bytes;

use super::guard::Guard;
use super::query::Query;
use super::reply::Refusal;
use crate::config::{Quoted, closest};
use crate::registry::{Monitor, Registry, Tracked};

/// The state that all requests share.
pub(super) struct Service {
    pub(super) registry: Registry,
    pub(super) guard: Guard,
}

/// A request that the guard has admitted.
pub(super) struct Call<'a> {
    pub(super) service: &'a Service,
    pub(super) head: &'a Parts,
    /// The client's address, or the actor's name.
    pub(super) client: String,
    /// The path's `{name}`.
    pub(super) name: String,
    pub(super) query: Query,
    pub(super) body: Bytes,
}

impl Call<'_> {
    pub(super) fn monitor(&self) -> &Monitor {
        self.service.registry.monitor()
    }

    /// The name of the user whom the host signed in, if the server is mounted in one.
    pub(super) fn actor(&self) -> Option<String> {
        (!matches!(self.service.guard, Guard::Tokens(_))).then(|| self.client.clone())
    }

    pub(super) fn pool(&self) -> Result<Arc<Tracked>, Refusal> {
        (self.monitor().tracked(&self.name)).ok_or_else(|| self.no_such_pool())
    }

    pub(super) fn no_such_pool(&self) -> Refusal {
        self.none_named(&self.name)
    }

    pub(super) fn none_named(&self, name: &str) -> Refusal {
        let names = self.monitor().names();
        let meant = closest(name, names.iter().map(String::as_str));
        let advice = meant.map(|it| format!("; did you mean {}?", Quoted(it)));
        Refusal::new(
            404,
            format!("no pool {}{}", Quoted(name), advice.unwrap_or_default()),
        )
    }
}
