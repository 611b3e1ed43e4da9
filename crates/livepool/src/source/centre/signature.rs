//! How Apollo and Nacos sign a request with an access key.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

/// Returns the time in milliseconds.
pub(super) fn timestamp() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.as_millis().to_string()
}

pub(super) fn sign(secret: &str, text: &str) -> String {
    let mac =
        Hmac::<Sha1>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signature_matches_a_known_vector() {
        let text = "1700000000000\n/configs/app/default/application?releaseKey=r1";
        assert_eq!(super::sign("example", text), "W0Hi5nzNFMdDMFMtScFaym+RQiE=");
    }
}
