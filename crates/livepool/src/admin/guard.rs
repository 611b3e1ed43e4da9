//! Who may ask for what.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;

#[cfg(feature = "tower")]
use super::actor::Actor;
use super::reply::Refusal;
use super::tokens::Tokens;

/// What a route needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// Anyone may ask, because the reply holds none of the service's data.
    Nothing,
    Read,
    Change,
}

pub(super) enum Guard {
    /// The server has its own listener.
    Tokens(Tokens),
    /// It is mounted in the host's, whose sign-in gives each request an actor.
    #[cfg(feature = "tower")]
    Actors,
}

impl Guard {
    /// Keeps out the pages of other sites, which a browser lets reach loopback: under the other site's
    /// name (DNS rebinding), or under this server's.
    pub(super) fn check_site(&self, request: &Parts) -> Result<(), Refusal> {
        let host = host(request);
        match self {
            Self::Tokens(tokens) if tokens.is_on_loopback && !names_loopback(host) => {
                let cause = "on loopback, the Host must be localhost or a loopback address";
                return Err(Refusal::new(403, cause));
            }
            // No page can forge this header, and it still holds behind a proxy that rewrites `Host`.
            #[cfg(feature = "tower")]
            Self::Actors if fetch_site(request) == Some("same-origin") => return Ok(()),
            _ => {}
        }
        let is_ours = |origin: &http::HeaderValue| {
            let site = origin.to_str().ok().and_then(|it| it.split_once("://"));
            site.is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
        };
        match request.headers.get_all(ORIGIN).iter().all(is_ours) {
            true => Ok(()),
            false => Err(Refusal::new(403, "the request's Origin is another site")),
        }
    }

    pub(super) fn check(&self, request: &Parts, need: Need) -> Result<(), Refusal> {
        match (self, need, fetch_site(request)) {
            (_, Need::Nothing, _) => Ok(()),
            // A request from another site's image or link has no Origin. That site cannot read the
            // reply, but could still make the server do the work.
            (.., Some("cross-site")) => {
                Err(Refusal::new(403, "the request comes from another site"))
            }
            (Self::Tokens(tokens), Need::Read, _) => tokens.check_read(request),
            (Self::Tokens(tokens), Need::Change, _) => tokens.check_change(request),
            // A browser sends the host's cookies from a sibling domain's pages, whatever `SameSite` says.
            #[cfg(feature = "tower")]
            (Self::Actors, _, Some("same-site")) => {
                Err(Refusal::new(403, "the request comes from another origin"))
            }
            #[cfg(feature = "tower")]
            (Self::Actors, ..) => match Actor::of(request)?.may_change || need == Need::Read {
                true => Ok(()),
                false => Err(Refusal::new(403, "a viewer cannot change anything")),
            },
        }
    }
}

/// Returns the site that the request was sent to, or an empty text if that is unclear.
fn host(request: &Parts) -> &str {
    let mut hosts = request.headers.get_all(HOST).iter();
    match (hosts.next(), hosts.next()) {
        // HTTP/2 has it in the URI.
        (None, _) => request.uri.authority().map_or("", Authority::as_str),
        (Some(host), None) => host.to_str().unwrap_or_default(),
        _ => "",
    }
}

/// Returns what the browser says of the page that made the request.
fn fetch_site(request: &Parts) -> Option<&str> {
    request.headers.get("sec-fetch-site")?.to_str().ok()
}

/// Accepts any port, because a tunnel's port may differ from the server's.
fn names_loopback(host: &str) -> bool {
    let authority = host
        .parse::<Authority>()
        .ok()
        .filter(|_| !host.contains('@'));
    authority.is_some_and(|it| {
        let address = it.host().trim_matches(['[', ']']).parse::<IpAddr>();
        it.host().eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|it| it.to_canonical().is_loopback())
    })
}
