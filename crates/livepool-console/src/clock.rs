//! Times, which the database holds as milliseconds since 1970.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub type Millis = i64;

pub const DAY: Duration = Duration::from_secs(24 * 3600);

pub fn now() -> Millis {
    (SystemTime::now().duration_since(UNIX_EPOCH)).map_or(0, millis)
}

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis() as Millis
}

pub fn duration(millis: Millis) -> Duration {
    Duration::from_millis(millis.max(0) as u64)
}

pub fn text(time: Millis) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + duration(time)).to_string()
}

/// The error completes a sentence that starts with the text.
pub fn read(text: &str) -> Result<Millis, String> {
    let time = humantime::parse_rfc3339_weak(text).ok();
    let time = time.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    (time.map(millis)).ok_or_else(|| "is no time in UTC, such as 2030-01-31T12:00:00Z".into())
}

/// The database stores an absent time as zero.
pub fn text_if_set(time: Millis) -> Option<String> {
    (time > 0).then(|| text(time))
}
