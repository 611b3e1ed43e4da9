//! The page and the API as a tower service, for the host's own server.

use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::Body;

use super::actor::Actor;
use super::call::Service;
use super::guard::Guard;
use super::reply::{Refusal, Reply};
use super::{body, routes, threads};
use crate::pool::Pool;
use crate::registry::Registry;

/// With two threads, one slow read does not hold up the page.
const READS_AT_ONCE: usize = 2;

/// The web page, the HTTP API and `/metrics` as a tower service, from [`Registry::admin_service`].
///
/// It keeps a clone of the registry.
///
/// ```
/// let registry = livepool::Registry::new();
/// // Put your sign-in around this, to give each request an `Actor`.
/// let app: axum::Router = axum::Router::new().nest_service("/pools", registry.admin_service());
/// ```
///
/// Needs the features `admin` and `tower`.
#[derive(Clone)]
pub struct AdminService {
    service: Arc<Service>,
    /// Handlers take locks and may run the user's code, so they stay off the host's runtime.
    reads: Pool,
    changes: Pool,
}

impl Registry {
    /// Returns the web page, the HTTP API and `/metrics` as a service, to mount under any path of
    /// your own router. The router has to take that path off the request's, as axum's
    /// `nest_service` does.
    ///
    /// It takes no token. Your sign-in puts an [`Actor`] in each request's extensions, and a request
    /// without one gets 401. Requests from other sites' pages get 403.
    ///
    /// The work is done on threads of its own, which exist only while it is in use.
    ///
    /// Needs the features `admin` and `tower`.
    pub fn admin_service(&self) -> AdminService {
        let (registry, guard) = (self.clone(), Guard::Actors);
        AdminService {
            service: Arc::new(Service { registry, guard }),
            reads: threads::up_to(READS_AT_ONCE),
            changes: threads::for_changes(),
        }
    }
}

impl AdminService {
    async fn answer<B>(self, request: Request<B>) -> Result<Reply, Refusal>
    where
        B: Body<Error: Into<Box<dyn Error + Send + Sync>>>,
    {
        let (service, (head, body)) = (self.service, request.into_parts());
        let handlers = if head.method.is_safe() {
            self.reads
        } else {
            self.changes
        };
        let client = Actor::of(&head)?.name.clone();
        let admitted = routes::admit(&service, head, client)?;
        let body = body::read(body).await?;
        let busy = || Refusal::new(503, "no thread is free to answer; try again");
        let handle = handlers.submit(move || admitted.answer(&service, body));
        let handle = handle.map_err(|_| busy())?;
        handle.await.map_err(|_| busy())?
    }
}

impl<B> tower_service::Service<Request<B>> for AdminService
where
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    type Response = Response<String>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<String>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let reply = self.clone().answer(request);
        Box::pin(async { Ok(reply.await.unwrap_or_else(Reply::from).into_response()) })
    }
}

impl fmt::Debug for AdminService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdminService").finish_non_exhaustive()
    }
}
