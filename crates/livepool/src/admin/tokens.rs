//! The tokens of a server that has its own listener.

use std::io;
use std::net::SocketAddr;

use http::header::AUTHORIZATION;
use http::request::Parts;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::reply::Refusal;

/// A token is kept as a hash, so that a comparison takes the same time whatever the lengths.
type Hash = [u8; 32];

pub(super) struct Tokens {
    change: Option<Hash>,
    read: Option<Hash>,
    pub(super) is_on_loopback: bool,
}

impl Tokens {
    pub(super) fn new(addresses: &[SocketAddr], change: &str, read: &str) -> io::Result<Self> {
        let exposed = addresses
            .iter()
            .find(|it| !it.ip().to_canonical().is_loopback());
        let is_visible = |token: &str| token.bytes().all(|it| it == b' ' || it.is_ascii_graphic());
        let hash = |token: &str| (!token.is_empty()).then(|| Sha256::digest(token).into());
        let cause = match (change.trim(), read.trim(), exposed) {
            ("", "", Some(address)) => format!(
                "{address} is not loopback, so the admin server needs a token; set LIVEPOOL_TOKEN"
            ),
            (change, read, _) if !is_visible(change) || !is_visible(read) => {
                "an admin token must be visible ASCII, to fit in an HTTP header".into()
            }
            (change, read, _) if change == read && !read.is_empty() => {
                "the read-only token must differ from the one that changes pools".into()
            }
            (change, read, _) => {
                return Ok(Self {
                    change: hash(change),
                    read: hash(read),
                    is_on_loopback: exposed.is_none(),
                });
            }
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
    }

    pub(super) fn check_read(&self, request: &Parts) -> Result<(), Refusal> {
        match self.is_on_loopback {
            true => Ok(()),
            false => self.may_change(request).map(drop),
        }
    }

    pub(super) fn check_change(&self, request: &Parts) -> Result<(), Refusal> {
        let cause = match self.change {
            None => {
                "the server is read-only, since it has no token for changes; set LIVEPOOL_TOKEN in the service's own environment, and restart it"
            }
            Some(_) if self.may_change(request)? => return Ok(()),
            Some(_) => "this token is read-only",
        };
        Err(Refusal::new(403, cause))
    }

    /// Returns which of the two tokens the request has, or refuses it if it has neither.
    fn may_change(&self, request: &Parts) -> Result<bool, Refusal> {
        let header = request.headers.get(AUTHORIZATION);
        let given = match header.and_then(|it| it.to_str().ok()?.split_once(' ')) {
            Some((scheme, it)) if scheme.eq_ignore_ascii_case("Bearer") => {
                Sha256::digest(it.trim())
            }
            _ => {
                let cause = "this needs the header \"Authorization: Bearer TOKEN\"";
                return Err(Refusal::new(401, cause));
            }
        };
        let is = |token: Option<Hash>| token.is_some_and(|it| given[..].ct_eq(&it).into());
        match (is(self.change), is(self.read)) {
            (false, false) => Err(Refusal::new(401, "the token is wrong")),
            (may_change, _) => Ok(may_change),
        }
    }
}
