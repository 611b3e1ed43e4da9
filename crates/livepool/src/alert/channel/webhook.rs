//! A webhook of the user's own, signed as Standard Webhooks 1.0 has it.

use livepool_messages::to_json;

use super::DeliveryError;
use super::web::{Client, sign, unix_time};
use crate::alert::Alert;
use crate::config::alerts::Language;

pub(super) fn send(
    client: &Client,
    key: Option<&[u8]>,
    alert: &Alert,
    words: Language,
) -> Result<String, DeliveryError> {
    if client.is_gone.get() {
        let cause = "HTTP 410: the endpoint is gone, and gets nothing until the channel is changed";
        return Err(DeliveryError::permanent(cause));
    }
    let (id, body) = (
        format!("msg_{:032x}", alert.id),
        to_json(&alert.message_in(words)),
    );
    let reply = client.post(
        &client.url,
        &headers(key, id, unix_time().as_secs(), &body),
        &body,
    )?;
    client.is_gone.set(reply.status == 410);
    match reply.status {
        status @ 200..300 => Ok(format!("HTTP {status}")),
        _ => Err(client.refusal(&reply)),
    }
}

fn headers(
    key: Option<&[u8]>,
    id: String,
    seconds: u64,
    body: &str,
) -> Vec<(&'static str, String)> {
    let signature = key.map(|key| format!("v1,{}", sign(key, &format!("{id}.{seconds}.{body}"))));
    let mut headers = vec![
        ("webhook-id", id),
        ("webhook-timestamp", seconds.to_string()),
    ];
    headers.extend(signature.map(|it| ("webhook-signature", it)));
    headers
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signature_matches_that_of_the_standards_own_library() {
        let key = Some(&b"livepool-example-key-0001"[..]);
        let headers = super::headers(key, "msg_1".into(), 1_700_000_000, r#"{"a":1}"#);
        assert_eq!(
            headers[2].1,
            "v1,SuGLCM6BwFHuW4OqLGozQSHj8jSv6aEGwmkvQvIQRJw="
        );
    }
}
