//! What a Nacos server sends over gRPC. It must read the same however the network cuts it up.

#![no_main]

#[path = "../../livepool/src/source/centre/nacos/envelope.rs"]
mod envelope;

use prost::bytes::BytesMut;
use serde_json::Value;

/// Returns the messages up to the first error, and whether there was one.
fn read(bytes: &[u8], piece: usize) -> (Vec<(String, Value)>, bool) {
    let (mut received, mut messages) = (BytesMut::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        received.extend_from_slice(piece);
        while let Some(next) = envelope::take_message(&mut received).transpose() {
            match next {
                Ok(message) => messages.push(message),
                Err(_) => return (messages, true),
            }
        }
    }
    (messages, false)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A good message goes first, to show that what follows cannot spoil it.
    let text = String::from_utf8_lossy(bytes);
    let good = envelope::frame(&text, &text.as_ref().into(), Vec::new(), "");
    let stream = [&good, bytes].concat();
    let whole = read(&stream, usize::MAX);
    assert_eq!(whole.0[0], (text.to_string(), text.into()));
    assert_eq!(whole, read(&stream, 1 + bytes.len() % 7));
});
