//! The alarm keys of dynamic-tp and hippo4j, rewritten as the tables of a native document, which
//! the native reader and `convert` then take.

use std::rc::Rc;
use std::time::Duration;

use super::entry::{Bound, Entry};
use super::platforms::Platform;
use super::property::Key;
use super::remarks::{Unused, Vocabulary};
use crate::config::syntax::{Field, Node};
use crate::config::{Problem, alerts, value};

/// A native table in the making.
#[derive(Clone, Default)]
pub(super) struct Draft(Vec<Field>);

impl Draft {
    pub(super) fn set(&mut self, name: &str, from: &Key<'_>, value: impl ToString) {
        self.add(name, from, Node::Text(value.to_string().into()));
    }

    pub(super) fn set_list(
        &mut self,
        name: &str,
        from: &Key<'_>,
        items: impl IntoIterator<Item = impl Into<Rc<str>>>,
    ) {
        let mut list = Self::default();
        for item in items {
            list.add("", from, Node::Text(item.into()));
        }
        self.add(name, from, Node::List(list.0.into()));
    }

    pub(super) fn set_table(&mut self, name: &str, from: &Key<'_>, table: Self) {
        if let Some(table) = table.finish() {
            self.add(name, from, table);
        }
    }

    fn set_time(&mut self, name: &str, time: &Bound<'_, Duration>) {
        self.set(name, &time.key, humantime::format_duration(time.value));
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.0.iter().map(Field::text_bytes).sum()
    }

    /// `None` if it has nothing.
    pub(super) fn finish(self) -> Option<Node> {
        (!self.0.is_empty()).then(|| Node::Table(self.0.into()))
    }

    fn add(&mut self, name: &str, from: &Key<'_>, value: Node) {
        let (key, line) = (name.into(), from.property.line());
        self.0.push(Field { key, line, value });
    }

    /// For a key that holds people to mention.
    pub(super) fn set_mention(&mut self, entry: &Entry<'_>, name: &str) -> Result<(), Problem> {
        let Some(Bound { value, key }) = entry.list(name)? else {
            return Ok(());
        };
        let id = |person: &String| alerts::mention(&person.replace("所有人", "all")).ok();
        let people = Vec::from_iter(value.iter().filter_map(id).take(alerts::MAX_MENTIONS));
        if people.len() < value.len() {
            let cause = "only the first 20 that are an id, a phone number or \"all\" are mentioned";
            entry.remark(&key, cause);
        }
        self.set_list("mention", &key, people);
        Ok(())
    }
}

/// What a document's alarms have in common.
pub(super) struct Alarms<'a> {
    pub(super) platforms: &'a [Platform],
    pub(super) check_every: Duration,
}

const MAX_ITEMS: usize = 20;
const DTP_PERIOD: Duration = Duration::from_secs(120);
/// dynamic-tp's types, and the rules that they are.
const DTP_TYPES: [(&str, &str); 6] = [
    ("liveness", "busy"),
    ("capacity", "queue_full"),
    ("reject", "rejected"),
    ("run_timeout", "run_timeout"),
    ("queue_timeout", "queue_timeout"),
    ("change", "changed"),
];

#[rustfmt::skip]
const DTP_ITEM: Vocabulary = Vocabulary {
    used: &[
        "type", "enabled", "threshold", "count", "period", "silencePeriod", "interval",
        "platformIds", "platforms", "receivers",
    ],
    unused: &[Unused::new(&["clusterLimit"], "ignored: each instance alerts for itself")],
};

/// The defaults that differ from livepool's.
pub(super) fn dynamic_tp_root(root: &Entry<'_>, table: &mut Draft) -> Result<(), Problem> {
    let (at, mut rules) = (root.own, Draft::default());
    for (name, above) in [
        ("busy", "69.5%"),
        ("queue_full", "69.5%"),
        ("run_timeout", "9"),
        ("queue_timeout", "9"),
    ] {
        let mut rule = Draft::default();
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

pub(super) fn dynamic_tp_pool(alarms: &Alarms<'_>, entry: &Entry<'_>) -> Result<Draft, Problem> {
    let mut table = Draft::default();
    if let Some(Bound { value: false, key }) = entry.flag("notifyEnabled")? {
        table.set("enabled", &key, false);
    }
    route(alarms, entry, &mut table)?;

    let mut drafts: [Option<Draft>; 6] = Default::default();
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
            Some(kind) if drafts[kind].is_none() => {
                drafts[kind] = Some(dynamic_tp_item(alarms, &item, DTP_TYPES[kind].1)?);
            }
            Some(_) => item.remark(item.own, "ignored: an earlier item has this type"),
            None => item.remark(item.own, "ignored: its type is missing or unknown"),
        }
    }
    let wait = entry.read("queueTimeout", value::integer)?;
    let mut rules = Draft::default();
    for ((_, name), draft) in DTP_TYPES.into_iter().zip(drafts) {
        let mut draft = draft.unwrap_or_default();
        // dynamic-tp only reports such a task, while livepool's setting would drop it.
        if let Some(wait) = wait
            .as_ref()
            .filter(|it| name == "queue_timeout" && it.value > 0)
        {
            let millis = wait.value.min(i64::MAX.into());
            draft.set("longer_than", &wait.key, format!("{millis}ms"));
        }
        rules.set_table(name, entry.own, draft);
    }
    table.set_table("rules", entry.own, rules);
    Ok(table)
}

fn dynamic_tp_item(alarms: &Alarms<'_>, item: &Entry<'_>, rule: &str) -> Result<Draft, Problem> {
    let mut draft = Draft::default();
    let is_on = item.flag("enabled")?.is_none_or(|it| it.value);
    if !is_on {
        draft.set("enabled", item.own, false);
    }
    route(alarms, item, &mut draft)?;
    if rule == "changed" {
        return Ok(draft);
    }
    draft.set_mention(item, "receivers")?;
    let (silence, period) = (item.seconds("silencePeriod")?, item.seconds("period")?);
    let is_from_1_2_1 = silence.is_some() || period.is_some() || item.key("count").is_some();
    if let Some(quiet) = silence.or(item.seconds("interval")?) {
        draft.set_time("quiet", &quiet);
    }

    let number = |name| Ok(item.read(name, value::count)?.filter(|it| it.value > 0));
    let (threshold, count) = (number("threshold")?, number("count")?);
    if matches!(rule, "busy" | "queue_full") {
        match threshold {
            Some(Bound { value: 101.., key }) if is_on => draft.set("enabled", &key, false),
            // It fires at the threshold, after rounding to a whole percent.
            Some(Bound { value, key }) => {
                draft.set(
                    "above",
                    &key,
                    format!("{}%", (value as f64 - 0.5).min(100.0)),
                );
            }
            None => {}
        }
        if let Some(Bound { value, key }) = count {
            let value = alarms.check_every * (value - 1).min(1_000_000) as u32;
            draft.set_time("for", &Bound { value, key });
        }
    } else {
        if let Some(events) = count.or(threshold.filter(|_| !is_from_1_2_1)) {
            draft.set("above", &events.key, events.value - 1);
        }
        if let Some(period) = period.filter(|it| !it.value.is_zero()) {
            draft.set_time("within", &period);
        }
    }
    Ok(draft)
}

/// `platformIds` names platforms by id, and the older `platforms` by kind.
fn route(alarms: &Alarms<'_>, entry: &Entry<'_>, table: &mut Draft) -> Result<(), Problem> {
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
        entry.remark(&key, "names a platform that is not under platforms");
    }
    let chosen = (alarms.platforms.iter()).filter(|it| value.iter().any(|name| is_named(it, name)));
    table.set_list("send_to", &key, chosen.filter_map(|it| it.channel.clone()));
    Ok(())
}

/// The defaults that differ from livepool's, and the keys that set them in 1.2.0 to 1.4.0.
pub(super) fn hippo4j_root(root: &Entry<'_>, table: &mut Draft) -> Result<(), Problem> {
    hippo4j_policy(root, table, true)
}

pub(super) fn hippo4j_pool(_: &Alarms<'_>, entry: &Entry<'_>) -> Result<Draft, Problem> {
    let mut table = Draft::default();
    hippo4j_policy(entry, &mut table, false)?;
    Ok(table)
}

/// Each key has had several places; the newest comes first.
fn hippo4j_policy(entry: &Entry<'_>, table: &mut Draft, is_root: bool) -> Result<(), Problem> {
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
        Some(map) => entry.remark(&map, "ignored, as in hippo4j: it takes one list of people"),
        None => table.set_mention(entry, people)?,
    }

    let mut rules = Draft::default();
    for (rule, names) in [
        ("busy", ["active-alarm", "notify.active-alarm"]),
        ("queue_full", ["capacity-alarm", "notify.capacity-alarm"]),
    ] {
        let mut draft = Draft::default();
        match entry.read(first(&names), value::integer)? {
            Some(Bound {
                value: value @ 1..100,
                key,
            }) => {
                // The root may have turned it off.
                draft.set("enabled", &key, true);
                draft.set("above", &key, format!("{value}%"));
            }
            Some(Bound { key, .. }) => draft.set("enabled", &key, false),
            None if is_root => draft.set("above", entry.own, "80%"),
            None => {}
        }
        if is_root {
            draft.set("for", entry.own, "0s");
        }
        rules.set_table(rule, entry.own, draft);
    }
    table.set_table("rules", entry.own, rules);
    Ok(())
}
