//! The API's values, as a terminal shows them.

use livepool_messages::pool::{Health, in_bytes, scaled};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::replies::ChangedSetting;

/// Returns the text as one line that cannot move the cursor or turn the text around.
pub fn printable(text: &str) -> String {
    let is_kept = |it: char| matches!(it, '"' | '\'' | '\\') || it.is_alphanumeric();
    let shown = text.chars().map(|it| match is_kept(it) {
        true => it.to_string(),
        false => it.escape_debug().to_string(),
    });
    shown.collect()
}

/// Returns indented JSON that is as safe to print. `serde_json` escapes no control past U+001F.
pub fn printable_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("every map has text for keys") + "\n";
    let mut shown = String::new();
    for it in json.chars() {
        if it < '\x7f' || it.is_alphanumeric() || it.escape_debug().len() == 1 {
            shown.push(it);
        } else {
            let mut units = [0; 2];
            let units = it.encode_utf16(&mut units).iter();
            shown.extend(units.map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}

/// Returns the value as printable text, or `-` if there is none.
pub fn plain(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |it| printable(&it.to_string()))
}

/// Cuts the text to at most that many cells, and marks the cut.
pub fn fitted(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 1;
    let fits = |it: &char| {
        used += it.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

pub fn instances(count: u64) -> String {
    format!("{count} instance{}", if count == 1 { "" } else { "s" })
}

pub fn warnings<'a>(all: impl IntoIterator<Item = &'a String>) -> String {
    let line = |it: &String| format!("warning: {}\n", printable(it));
    all.into_iter().map(line).collect()
}

pub fn rate(rate: Option<f64>) -> String {
    match rate {
        None => "-".into(),
        Some(rate @ 1e6..) => format!("{:.1}M", rate / 1e6),
        Some(rate @ 1e4..) => format!("{:.0}k", rate / 1e3),
        Some(rate) => format!("{rate:.0}"),
    }
}

/// Shows a number of threads, permits or bytes in a few cells, or `?` if it is unknown.
pub fn amount(amount: Option<u64>, is_bytes: bool) -> String {
    match (amount, is_bytes) {
        (None, _) => "?".into(),
        (Some(exact @ 0), _) | (Some(exact @ ..1_000_000), false) => exact.to_string(),
        (Some(amount), _) => scaled(amount as f64, is_bytes),
    }
}

/// Shows a setting's value exactly, as a document may spell it.
pub fn setting(key: &str, value: &str) -> String {
    in_bytes(key, value).unwrap_or_else(|| printable(value))
}

pub fn duration(seconds: Option<f64>) -> String {
    let units = [
        (3600.0, "h"),
        (60.0, "m"),
        (1.0, "s"),
        (1e-3, "ms"),
        (1e-6, "µs"),
        (0.0, "ns"),
    ];
    let Some(seconds) = seconds.map(f64::abs) else {
        return "-".into();
    };
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| seconds >= *size)
        .unwrap_or_default();
    let amount = seconds / f64::max(size, 1e-9);
    format!("{amount:.*}{unit}", usize::from(amount < 10.0))
}

/// Shows a time of the API to the second, in UTC.
pub fn time(text: &str) -> String {
    let time = humantime::parse_rfc3339(text).ok();
    plain(time.map(humantime::format_rfc3339_seconds))
}

pub fn health(health: &Health) -> String {
    let level = || format!("{:?}", health.level).to_lowercase();
    health.reason.as_deref().map_or_else(level, printable)
}

/// Shows changes as in `max_size 4 -> 8, core_size 2 -> 4`.
pub fn changes<'a>(changes: impl IntoIterator<Item = &'a ChangedSetting>) -> String {
    let change = |it: &ChangedSetting| {
        let [old, new] = [&it.old, &it.new].map(|value| setting(&it.key, value));
        let lasting = match &it.expires {
            Some(expires) => format!(" until {}", time(expires)),
            None if old == new => " for good".into(),
            None => String::new(),
        };
        format!("{} {old} -> {new}{lasting}", printable(&it.key))
    };
    Vec::from_iter(changes.into_iter().map(change)).join(", ")
}
