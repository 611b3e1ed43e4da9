//! The value of one setting, from its text. An error completes a sentence that starts with the text.

use std::fmt::Display;
use std::num::IntErrorKind;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::expression;
use super::spelling::{advice, fold};
use crate::settings::{Capacity, Kind, MAX_WEIGHT, NICE_VALUES, Setting, Value};

/// Parses the value of `key`, which is one of [`Setting::KEYS`].
pub(crate) fn setting(key: &str, text: &str, kind: Kind) -> Result<Setting, String> {
    let default = Setting::default_of(key).expect("the key is known");
    let value = match default.value() {
        Value::Size(_) | Value::OptionalSize(_) | Value::Capacity(_)
            if expression::is_meant(text) =>
        {
            return by_cpus(&default, text, kind);
        }
        Value::ByCpus(_) => unreachable!("no default is an expression"),
        Value::Size(_) => Value::Size(size(text, kind)?),
        Value::OptionalSize(_) if is_none(text) => Value::OptionalSize(None),
        Value::OptionalSize(_) => {
            let hint = |cause| format!("{cause}; for no bound, write \"none\"");
            Value::OptionalSize(Some(size(text, kind).map_err(hint)?))
        }
        Value::Capacity(_) => Value::Capacity(capacity(text)?),
        Value::Duration(_) => Value::Duration(duration(text)?),
        Value::Timeout(_) => Value::Timeout(timeout(text)?),
        Value::Flag(_) => Value::Flag(flag(text)?),
        Value::Nice(_) => Value::Nice(nice(text)?),
        Value::Rejection(_) if fold(text) == "custom" => {
            return Err("can only be given in code".into());
        }
        word @ (Value::Rejection(_) | Value::Growth(_)) => one_of(text, &word.choices(kind))?,
    };
    Ok(default.with_value(value))
}

fn by_cpus(default: &Setting, text: &str, kind: Kind) -> Result<Setting, String> {
    let size = match default.value() {
        Value::Capacity(_) => expression::read(default.key(), text, &count),
        _ => expression::read(default.key(), text, &|it| size(it, kind)),
    }?;
    match default.value().largest(kind) {
        most if size.size_on(1) > most => {
            Err(format!("is over the limit of {most} even on one CPU"))
        }
        _ => Ok(Setting::ByCpus(size.into())),
    }
}

/// Parses a whole number. `1.000` is refused, since it is one to some readers and a thousand to others.
pub(super) fn integer(text: &str) -> Result<i128, String> {
    let digits = text.trim_start_matches(['+', '-']);
    if digits.len() > 1 && digits.starts_with('0') && digits.bytes().all(|it| it.is_ascii_digit()) {
        return Err("is ambiguous: a leading zero means octal to some readers".into());
    }
    let plain = text.replace('_', "");
    let parsed = match plain.strip_prefix("0x") {
        Some(hex) => i128::from_str_radix(hex, 16),
        None => plain.parse(),
    };
    parsed.map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow => "is too large".into(),
        _ => "is not a whole number written in plain digits".into(),
    })
}

pub(super) fn count(text: &str) -> Result<usize, String> {
    match integer(text)? {
        ..0 => Err("is not a whole number of 0 or more".into()),
        number => number.try_into().map_err(|_| "is too large".into()),
    }
}

fn size(text: &str, kind: Kind) -> Result<usize, String> {
    match kind {
        Kind::Threads => count(text),
        _ => weight(text),
    }
}

/// Parses a size that may be in bytes, such as `512MiB` or `2 GB`.
fn weight(text: &str) -> Result<usize, String> {
    let number = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let unit = text[number.len()..].to_ascii_lowercase();
    let power = unit
        .get(..1)
        .and_then(|it| "kmgt".find(it))
        .map(|it| it as u32 + 1);
    let scale = match (power, unit.get(1..)) {
        _ if text.starts_with("0x") || number.is_empty() || unit.is_empty() => {
            return count(text).and_then(|it| scaled(it, 1));
        }
        _ if unit == "b" => 1,
        (Some(power), Some("i" | "ib")) => 1024_u128.pow(power),
        (Some(power), Some("b")) => 1000_u128.pow(power),
        (Some(_), Some("")) => return Err("is ambiguous: write a unit such as MiB or MB".into()),
        _ => return Err("is not a whole number, or a size such as \"512MiB\"".into()),
    };
    let hint = |cause| format!("{cause}; for a part of a unit, use a smaller one");
    scaled(count(number.trim_end()).map_err(hint)?, scale)
}

fn scaled(count: usize, scale: u128) -> Result<usize, String> {
    let size = usize::try_from(count as u128 * scale).ok();
    (size.filter(|it| *it <= MAX_WEIGHT)).ok_or(format!("is over the largest size, {MAX_WEIGHT}"))
}

pub(super) fn flag(text: &str) -> Result<bool, String> {
    match fold(text).as_str() {
        "yes" | "on" => Ok(true),
        "no" | "off" => Ok(false),
        _ => one_of(text, &[true, false]),
    }
}

fn capacity(text: &str) -> Result<Capacity, String> {
    if fold(text) == "unbounded" {
        return Ok(Capacity::Unbounded);
    }
    let bounded = count(text).map(Capacity::Bounded);
    bounded.map_err(|cause| format!("{cause}; for no limit, write \"unbounded\""))
}

fn is_none(text: &str) -> bool {
    ["none", "off"].contains(&fold(text).as_str())
}

fn nice(text: &str) -> Result<Option<i32>, String> {
    let number = integer(text).ok().and_then(|it| it.try_into().ok());
    match number.filter(|it| NICE_VALUES.contains(it)) {
        None if !is_none(text) => Err("is not a whole number from -20 to 19, or \"none\"".into()),
        nice => Ok(nice),
    }
}

fn timeout(text: &str) -> Result<Option<Duration>, String> {
    if is_none(text) {
        return Ok(None);
    }
    let timeout = duration(text).map(Some);
    timeout.map_err(|cause| format!("{cause}; for no timeout, write \"none\""))
}

pub(crate) fn duration_in(
    text: &str,
    range: &RangeInclusive<Duration>,
) -> Result<Duration, String> {
    let [least, most] = [range.start(), range.end()].map(|it| humantime::format_duration(*it));
    (Some(duration(text)?).filter(|it| range.contains(it)))
        .ok_or(format!("is not from {least} to {most}"))
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    // To humantime, `M` is a month and `m` a minute.
    if text
        .split(|it: char| !it.is_alphabetic())
        .any(|unit| unit == "M")
    {
        return Err("is ambiguous: write \"m\" for minutes".into());
    }
    humantime::parse_duration(&text.to_lowercase()).map_err(|error| match error {
        humantime::DurationError::NumberOverflow => "is too long or too precise".into(),
        _ if text.parse::<f64>().is_ok_and(|number| number > 0.0) => {
            "needs a unit, as in \"500ms\" or \"60s\"".into()
        }
        _ => "is not a duration such as \"500ms\", \"60s\" or \"1m30s\"".into(),
    })
}

fn one_of<T: Clone + Display>(text: &str, choices: &[T]) -> Result<T, String> {
    let names: Vec<_> = choices.iter().map(T::to_string).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let folded = fold(text);
    let chosen = names.iter().position(|name| fold(name) == folded);
    let chosen = chosen.ok_or_else(|| format!("is not valid; {}", advice(text, &names)))?;
    Ok(choices[chosen].clone())
}
