//! Who may ask for what.

use std::io;
use std::net::{IpAddr, SocketAddr};

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::reply::Refusal;

/// What a route needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// Anyone may ask, because the reply holds none of the service's data.
    Nothing,
    Read,
    Change,
}

pub(super) struct Guard {
    /// The token is kept as a hash, so that a comparison takes the same time whatever the lengths.
    token: Option<[u8; 32]>,
    is_on_loopback: bool,
}

impl Guard {
    pub(super) fn new(addresses: &[SocketAddr], token: &str) -> io::Result<Self> {
        let token = Some(token.trim()).filter(|it| !it.is_empty());
        let exposed = addresses
            .iter()
            .find(|it| !it.ip().to_canonical().is_loopback());
        let cause = match (token, exposed) {
            (None, Some(address)) => format!(
                "{address} is not loopback, so the admin server needs a token; set LIVEPOOL_TOKEN"
            ),
            (Some(token), _) if !token.bytes().all(|it| it == b' ' || it.is_ascii_graphic()) => {
                "the admin token must be visible ASCII, to fit in an HTTP header".into()
            }
            _ => {
                return Ok(Self {
                    token: token.map(|it| Sha256::digest(it).into()),
                    is_on_loopback: exposed.is_none(),
                });
            }
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
    }

    /// Keeps out the pages of other sites, which a browser lets reach loopback: under the other site's
    /// name (DNS rebinding), or under this server's.
    pub(super) fn check_site(&self, request: &Parts) -> Result<(), Refusal> {
        let mut hosts = request.headers.get_all(HOST).iter();
        let host = hosts.next().filter(|_| hosts.next().is_none());
        let host = host.and_then(|it| it.to_str().ok()).unwrap_or_default();
        if self.is_on_loopback && !names_loopback(host) {
            let cause = "on loopback, the Host must be localhost or a loopback address";
            return Err(Refusal::new(403, cause));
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
        // A request from another site's image or link has no Origin. That site cannot read the
        // reply, but could still make the server do the work.
        let site = request.headers.get("sec-fetch-site");
        if need != Need::Nothing && site.is_some_and(|it| it == "cross-site") {
            return Err(Refusal::new(403, "the request comes from another site"));
        }
        if need == Need::Nothing || need == Need::Read && self.is_on_loopback {
            return Ok(());
        }
        let read_only =
            "the server is read-only, since it was started with no token; set LIVEPOOL_TOKEN";
        let token = self
            .token
            .as_ref()
            .ok_or_else(|| Refusal::new(403, read_only))?;
        let header = request
            .headers
            .get(AUTHORIZATION)
            .and_then(|it| it.to_str().ok());
        match header.and_then(|it| it.split_once(' ')) {
            Some((scheme, given)) if scheme.eq_ignore_ascii_case("Bearer") => {
                let is_right: bool = Sha256::digest(given.trim())[..].ct_eq(token).into();
                is_right
                    .then_some(())
                    .ok_or_else(|| Refusal::new(401, "the token is wrong"))
            }
            _ => Err(Refusal::new(
                401,
                "this needs the header \"Authorization: Bearer TOKEN\"",
            )),
        }
    }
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
