//! Nacos's messages as gRPC carries them. Each is JSON in the same protobuf envelope.

use std::collections::HashMap;
use std::error::Error;

use prost::Message;
use prost::bytes::{Buf, Bytes, BytesMut};
use serde_json::Value;

const LONGEST_MESSAGE: usize = 1 << 20;

pub(super) type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
pub(super) type Headers = Vec<(&'static str, String)>;

#[derive(Message)]
struct Payload {
    #[prost(message, required, tag = "2")]
    metadata: Metadata,
    #[prost(message, required, tag = "3")]
    body: Any,
}

#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "3")]
    kind: String,
    #[prost(map = "string, string", tag = "7")]
    headers: HashMap<String, String>,
    #[prost(string, tag = "8")]
    client_ip: String,
}

#[derive(Message)]
struct Any {
    #[prost(bytes = "vec", tag = "2")]
    json: Vec<u8>,
}

/// gRPC puts a flag for compression and a 32-bit length before each message.
pub(super) fn frame(kind: &str, body: &Value, headers: Headers, ip: &str) -> Bytes {
    let headers = headers
        .into_iter()
        .map(|(name, it)| (name.into(), it))
        .collect();
    let payload = Payload {
        metadata: Metadata {
            kind: kind.into(),
            headers,
            client_ip: ip.into(),
        },
        body: Any {
            json: body.to_string().into(),
        },
    };
    let bytes = payload.encode_to_vec();
    [&[0][..], &(bytes.len() as u32).to_be_bytes(), &bytes]
        .concat()
        .into()
}

/// Takes the first message off what has been received, if it is whole, and returns its kind and body.
pub(super) fn take_message(received: &mut BytesMut) -> Result<Option<(String, Value)>> {
    let Some(([_, length @ ..], rest)) = received.split_first_chunk::<5>() else {
        return Ok(None);
    };
    let length = u32::from_be_bytes(*length) as usize;
    if length > LONGEST_MESSAGE {
        return Err("a message is over the limit of 1 MiB".into());
    }
    let Some(bytes) = rest.get(..length) else {
        return Ok(None);
    };
    let Payload { metadata, body } = Payload::decode(bytes)?;
    received.advance(5 + length);
    Ok(Some((metadata.kind, serde_json::from_slice(&body.json)?)))
}
