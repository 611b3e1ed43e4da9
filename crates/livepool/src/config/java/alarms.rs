//! The alarm keys of dynamic-tp and hippo4j, rewritten as the tables of a native document, which
//! the native reader and `convert` then take.

use std::time::Duration;

use super::builder::TableBuilder;
use super::entry::{Bound, Entry};
use super::platforms::Platform;
use super::warnings::{KnownKeys, Unused};
use crate::config::{Problem, value};

/// The document's settings that every pool's alarms depend on.
pub(super) struct Alarms<'a> {
    pub(super) platforms: &'a [Platform],
    pub(super) check_every: Duration,
}

const MAX_ITEMS: usize = 20;
const DTP_PERIOD: Duration = Duration::from_secs(120);
/// Each alarm type of dynamic-tp, with livepool's rule for it.
const DTP_TYPES: [(&str, &str); 6] = [
    ("liveness", "busy"),
    ("capacity", "queue_full"),
    ("reject", "rejected"),
    ("run_timeout", "run_timeout"),
    ("queue_timeout", "queue_timeout"),
    ("change", "changed"),
];

#[rustfmt::skip]
const DTP_ITEM: KnownKeys = KnownKeys {
    used: &[
        "type", "enabled", "threshold", "count", "period", "silencePeriod", "interval",
        "platformIds", "platforms", "receivers",
    ],
    unused: &[Unused::new(&["clusterLimit"], "ignored: each instance alerts for itself")],
};

/// Writes those defaults of dynamic-tp that differ from livepool's.
pub(super) fn dynamic_tp_root(root: &Entry<'_>, table: &mut TableBuilder) -> Result<(), Problem> {
    let (at, mut rules) = (root.own, TableBuilder::default());
    for (name, above) in [
        ("busy", "69.5%"),
        ("queue_full", "69.5%"),
        ("run_timeout", "9"),
        ("queue_timeout", "9"),
    ] {
        let mut rule = TableBuilder::default();
        rule.set("above", at, above);
        match above.ends_with('%') {
            true => rule.set("for", at, "0s"),
            false => rule.set("within", at, humantime::format_duration(DTP_PERIOD)),
        }
        rules.set_table(name, at, rule);
    }
    table.set("quiet", at, humantime::format_duration(DTP_PERIOD));
    table.set_table("rules", at, rules);
    Ok(())
}

pub(super) fn dynamic_tp_pool(
    alarms: &Alarms<'_>,
    entry: &Entry<'_>,
) -> Result<TableBuilder, Problem> {
    let mut table = TableBuilder::default();
    if let Some(Bound { value: false, key }) = entry.flag("notifyEnabled")? {
        table.set("enabled", &key, false);
    }
    route(alarms, entry, &mut table)?;

    let mut builders: [Option<TableBuilder>; 6] = Default::default();
    let mut items = Vec::new();
    if let Some(list) = entry.key("notifyItems") {
        items.extend(list.items()?.take(MAX_ITEMS + 1));
    }
    if let Some(excess) = items.get(MAX_ITEMS) {
        return Err((excess.place).problem(format!("is over the limit of {MAX_ITEMS} items")));
    }
    for item in &items {
        let item = entry.nested(item, &DTP_ITEM);
        let kind = item.read("type", |text| {
            Ok((DTP_TYPES.iter()).position(|(it, _)| it.eq_ignore_ascii_case(text)))
        })?;
        match kind.and_then(|it| it.value) {
            Some(kind) if builders[kind].is_none() => {
                builders[kind] = Some(dynamic_tp_item(alarms, &item, DTP_TYPES[kind].1)?);
            }
            Some(_) => item.warn(item.own, "ignored: an earlier item has this type"),
            None => item.warn(item.own, "ignored: its type is missing or unknown"),
        }
    }
    let wait = entry.read("queueTimeout", value::integer)?;
    let mut rules = TableBuilder::default();
    for ((_, name), builder) in DTP_TYPES.into_iter().zip(builders) {
        let mut builder = builder.unwrap_or_default();
        // dynamic-tp only reports a task that waits too long, while `queue_timeout` would drop it.
        if let Some(wait) = wait
            .as_ref()
            .filter(|it| name == "queue_timeout" && it.value > 0)
        {
            let millis = wait.value.min(i64::MAX.into());
            builder.set("longer_than", &wait.key, format!("{millis}ms"));
        }
        rules.set_table(name, entry.own, builder);
    }
    table.set_table("rules", entry.own, rules);
    Ok(table)
}

fn dynamic_tp_item(
    alarms: &Alarms<'_>,
    item: &Entry<'_>,
    rule: &str,
) -> Result<TableBuilder, Problem> {
    let mut builder = TableBuilder::default();
    let is_on = item.flag("enabled")?.is_none_or(|it| it.value);
    if !is_on {
        builder.set("enabled", item.own, false);
    }
    route(alarms, item, &mut builder)?;
    if rule == "changed" {
        return Ok(builder);
    }
    builder.set_mention(item, "receivers")?;
    let (silence, period) = (item.seconds("silencePeriod")?, item.seconds("period")?);
    let is_from_1_2_1 = silence.is_some() || period.is_some() || item.key("count").is_some();
    if let Some(quiet) = silence.or(item.seconds("interval")?) {
        builder.set_time("quiet", &quiet);
    }

    let number = |name| Ok(item.read(name, value::count)?.filter(|it| it.value > 0));
    let (threshold, count) = (number("threshold")?, number("count")?);
    if matches!(rule, "busy" | "queue_full") {
        match threshold {
            Some(Bound { value: 101.., key }) if is_on => builder.set("enabled", &key, false),
            // dynamic-tp rounds to a whole percent, and fires at the threshold rather than above it.
            Some(Bound { value, key }) => {
                builder.set(
                    "above",
                    &key,
                    format!("{}%", (value as f64 - 0.5).min(100.0)),
                );
            }
            None => {}
        }
        if let Some(Bound { value, key }) = count {
            if value > 1 && is_on {
                let cause =
                    "needs that many checks in a row, where dynamic-tp takes any within period";
                item.warn(&key, cause);
            }
            let value = alarms.check_every * (value - 1).min(1_000_000) as u32;
            builder.set_time("for", &Bound { value, key });
        }
    } else {
        if let Some(events) = count.or(threshold.filter(|_| !is_from_1_2_1)) {
            builder.set("above", &events.key, events.value - 1);
        }
        if let Some(period) = period.filter(|it| !it.value.is_zero()) {
            builder.set_time("within", &period);
        }
    }
    Ok(builder)
}

/// Sets `send_to`, from `platformIds`, which names platforms by id, or the older `platforms`, by kind.
fn route(alarms: &Alarms<'_>, entry: &Entry<'_>, table: &mut TableBuilder) -> Result<(), Problem> {
    let (by_id, by_kind) = (entry.list("platformIds")?, entry.list("platforms")?);
    let has_ids = by_id.is_some();
    let Some(Bound { value, key }) = by_id.or(by_kind).filter(|_| !alarms.platforms.is_empty())
    else {
        return Ok(());
    };
    let is_named = |platform: &Platform, name: &String| match has_ids {
        true => platform.id.as_ref() == Some(name),
        false => platform.kind.eq_ignore_ascii_case(name),
    };
    if !(value.iter()).all(|name| alarms.platforms.iter().any(|it| is_named(it, name))) {
        entry.warn(&key, "names a platform that is not under platforms");
    }
    let chosen = (alarms.platforms.iter()).filter(|it| value.iter().any(|name| is_named(it, name)));
    table.set_list("send_to", &key, chosen.filter_map(|it| it.channel.clone()));
    Ok(())
}

/// Writes those defaults of hippo4j that differ from livepool's, or the root keys of 1.2.0 to 1.4.0.
pub(super) fn hippo4j_root(root: &Entry<'_>, table: &mut TableBuilder) -> Result<(), Problem> {
    hippo4j_policy(root, table, true)
}

pub(super) fn hippo4j_pool(_: &Alarms<'_>, entry: &Entry<'_>) -> Result<TableBuilder, Problem> {
    let mut table = TableBuilder::default();
    hippo4j_policy(entry, &mut table, false)?;
    Ok(table)
}

/// hippo4j has moved its alarm keys between versions, so each has several names, the newest first.
fn hippo4j_policy(
    entry: &Entry<'_>,
    table: &mut TableBuilder,
    is_root: bool,
) -> Result<(), Problem> {
    let first = |names: &[&'static str]| {
        let has_value = |name: &&str| entry.key(name).is_some_and(|it| !it.has_children());
        names.iter().copied().find(has_value).unwrap_or(names[0])
    };
    if let Some(Bound { value, key }) = entry.flag(first(&["alarm", "notify.is-alarm"]))? {
        table.set("enabled", &key, value);
    }
    let minutes = entry.read(first(&["notify.interval", "alarm-interval"]), |text| {
        super::entry::time(text, 60_000_000_000)
    })?;
    if let Some(quiet) = minutes {
        table.set_time("quiet", &quiet);
    }
    let people = first(&["notify.receives", "notify.receive", "receives", "receive"]);
    match entry
        .key(people)
        .filter(|it| it.has_children() && !it.property.is_list())
    {
        Some(map) => entry.warn(&map, "ignored, as in hippo4j: it takes one list of people"),
        None => table.set_mention(entry, people)?,
    }

    let mut rules = TableBuilder::default();
    for (rule, names) in [
        ("busy", ["active-alarm", "notify.active-alarm"]),
        ("queue_full", ["capacity-alarm", "notify.capacity-alarm"]),
    ] {
        let mut builder = TableBuilder::default();
        match entry.read(first(&names), value::integer)? {
            Some(Bound {
                value: value @ 1..100,
                key,
            }) => {
                // The root may have turned the rule off.
                builder.set("enabled", &key, true);
                builder.set("above", &key, format!("{value}%"));
            }
            Some(Bound { key, .. }) => builder.set("enabled", &key, false),
            None if is_root => builder.set("above", entry.own, "80%"),
            None => {}
        }
        if is_root {
            builder.set("for", entry.own, "0s");
        }
        rules.set_table(rule, entry.own, builder);
    }
    table.set_table("rules", entry.own, rules);
    Ok(())
}
