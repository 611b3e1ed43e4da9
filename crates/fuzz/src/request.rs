//! A change's query, on the first line, and its body.

#![no_main]

use std::time::Duration;

use livepool::for_console::{fuzz_query, read_edits};
use livepool_messages::pool::Kind;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |it| *it == b'\n');
    let target = [b"/?", parts.next().unwrap_or_default()].concat();
    if let Ok(request) = http::Request::patch(target).body(()) {
        let allowed = Duration::from_millis(1)..=Duration::from_secs(86_400);
        let lasting = fuzz_query(&request.into_parts().0, allowed.clone());
        assert!(lasting.is_none_or(|it| allowed.contains(&it)));
    }
    let kind = [Kind::Threads, Kind::Limit, Kind::External][bytes.len() % 3];
    match read_edits(parts.next().unwrap_or_default(), kind) {
        Err(refusal) => assert!(!refusal.message.contains(char::is_control), "{refusal:?}"),
        // What the API shows, it must take back.
        Ok(edits) => {
            let again = read_edits(livepool_messages::to_json(&edits).as_bytes(), kind);
            assert_eq!(again.unwrap(), edits);
        }
    }
});
