//! The keys under `alerts` and `pools.NAME.alerts`.

use std::collections::BTreeMap;

use super::channel::{MAX_MENTIONS, mention, read_channel};
use super::policy::NO_POOLS_RULE;
use super::{AlertPolicy, AlertRule, AlertSettings, ChannelSpec, RuleOptions};
use super::{CHECK_PERIODS, MAX_CHANNELS};
use crate::config::error::Place;
use crate::config::placeholder::Filler;
use crate::config::spelling::closest;
use crate::config::syntax::{Field, Node};
use crate::config::table::{Table, fields_of};
use crate::config::{Problem, Quoted, value};

pub(super) const POLICY_KEYS: [&str; 5] = ["enabled", "send_to", "mention", "quiet", "rules"];
pub(super) const ROOT_KEYS: [&str; 4] = ["check_every", "service", "instance", "channels"];
const ROUTING: &str = "to choose among the channels, write send_to";

type Channels = BTreeMap<String, ChannelSpec>;

pub(in crate::config) fn read_root(
    node: &Node,
    heading: &Place,
    filler: &Filler<'_>,
    remarks: &mut Vec<Problem>,
) -> Result<AlertSettings, Problem> {
    let known = [&ROOT_KEYS[..], &POLICY_KEYS].concat();
    let advise = |field: &Field| is_rule(field).then_some("a rule belongs under alerts.rules");
    let fields = fields_of(node, heading)?;
    let table = Table::new(fields, heading.clone(), filler, &known, advise)?;
    let channels = channels(&table, remarks)?;
    let name = |text: &str| Ok(Some(text.to_owned()).filter(|it| !it.is_empty()));
    Ok(AlertSettings {
        check_every: table.get("check_every", |it| value::duration_in(it, &CHECK_PERIODS))?,
        service: table.get("service", name)?.flatten(),
        instance: table.get("instance", name)?.flatten(),
        policy: policy(&table, &channels, false)?,
        channels,
        ..AlertSettings::default()
    })
}

/// Here a rule may also stand without `rules.` before it.
pub(in crate::config) fn read_pool(
    node: &Node,
    heading: &Place,
    filler: &Filler<'_>,
    root: &AlertSettings,
) -> Result<AlertPolicy, Problem> {
    let known = [&POLICY_KEYS[..], &AlertRule::ALL.map(AlertRule::name)].concat();
    let fields = fields_of(node, heading)?;
    let table = Table::new(fields, heading.clone(), filler, &known, advise_on_routing)?;
    let policy = policy(&table, &root.channels, true)?;
    with_rules(policy, &table, &root.channels, true)
}

fn is_rule(field: &Field) -> bool {
    (AlertRule::ALL.iter()).any(|rule| rule.name().eq_ignore_ascii_case(&field.key))
}

fn advise_on_routing(field: &Field) -> Option<&'static str> {
    closest(&field.key, ["channels"]).map(|_| ROUTING)
}

fn channels(table: &Table<'_>, remarks: &mut Vec<Problem>) -> Result<Channels, Problem> {
    let mut channels = Channels::new();
    let Some((heading, node)) = table.node("channels") else {
        return Ok(channels);
    };
    let misplaced = |_| heading.problem(format!("expected each channel by its name; {ROUTING}"));
    let fields = fields_of(node, heading).map_err(misplaced)?;
    if fields.len() > MAX_CHANNELS {
        return Err(heading.problem(format!("has over the limit of {MAX_CHANNELS} channels")));
    }
    for field in fields {
        let place = heading.child(&field.key, field.line);
        if field.key.is_empty() || field.key.contains(',') || field.key.trim() != &*field.key {
            let cause =
                "a channel's name must not be empty, have a comma, or start or end with a space";
            return Err(place.problem(cause));
        }
        // The channel keeps copies of its texts, which aliases may have given to many channels.
        (table.filler.budget().spend(field.text_bytes())).map_err(|it| place.locate(it))?;
        let channel = read_channel(&field.value, place.clone(), table.filler, remarks)?;
        if channels.insert(field.key.to_string(), channel).is_some() {
            return Err(place.problem("duplicate key"));
        }
    }
    Ok(channels)
}

fn policy(table: &Table<'_>, channels: &Channels, of_pool: bool) -> Result<AlertPolicy, Problem> {
    let mut policy = AlertPolicy::new();
    policy.general = options(table, channels)?;
    let Some((heading, node)) = table.node("rules") else {
        return Ok(policy);
    };
    let (fields, names) = (
        fields_of(node, heading)?,
        AlertRule::ALL.map(AlertRule::name),
    );
    let rules = Table::new(fields, heading.clone(), table.filler, &names, |_| None)?;
    with_rules(policy, &rules, channels, of_pool)
}

/// Adds those of the table's keys that name a rule.
fn with_rules(
    mut policy: AlertPolicy,
    rules: &Table<'_>,
    channels: &Channels,
    of_pool: bool,
) -> Result<AlertPolicy, Problem> {
    for rule in AlertRule::ALL {
        let Some((heading, node)) = rules.node(rule.name()) else {
            continue;
        };
        if of_pool && rule == AlertRule::SourceFailing {
            return Err(heading.problem(NO_POOLS_RULE));
        } else if policy.options(rule).is_some() {
            return Err(heading.problem("duplicate of the one under rules"));
        }
        let not_a_table = |_| heading.problem("expected a table, such as { enabled = false }");
        let (fields, keys) = (fields_of(node, heading).map_err(not_a_table)?, rule.keys());
        let table = Table::new(
            fields,
            heading.clone(),
            rules.filler,
            &keys,
            advise_on_routing,
        )?;
        let mut options = options(&table, channels)?;
        match rule.measures_share() {
            true => options.percent = table.get("above", percent)?,
            false => options.count = table.get("above", value::count)?.map(|it| it as u64),
        }
        policy = policy.rule(rule, options);
    }
    Ok(policy)
}

fn options(table: &Table<'_>, channels: &Channels) -> Result<RuleOptions, Problem> {
    let channel = |name: &str| match channels.contains_key(name) {
        true => Ok(name.to_owned()),
        false => Err(match closest(name, channels.keys().map(String::as_str)) {
            Some(meant) => format!("names no channel; did you mean {}?", Quoted(meant)),
            None => "names no channel under alerts.channels; declare one that code adds with \
                     kind = \"custom\""
                .into(),
        }),
    };
    let shared = |list: Option<Vec<String>>| {
        let shared = list.map(|it| table.filler.budget().list(&it)).transpose();
        shared.map_err(|it| table.heading.locate(it))
    };
    Ok(RuleOptions {
        enabled: table.get("enabled", value::flag)?,
        send_to: shared(table.list("send_to", MAX_CHANNELS, channel)?)?,
        mention: shared(table.list("mention", MAX_MENTIONS, mention)?)?,
        quiet: table.get("quiet", value::duration)?,
        lasting: table.get("for", value::duration)?,
        resolve_after: table.get("resolve_after", value::duration)?,
        within: table.get("within", value::duration)?,
        longer_than: table.get("longer_than", value::duration)?,
        ..RuleOptions::default()
    })
}

/// A bare number is refused: 1 could be 1% or all of it, and 80 could be tasks.
fn percent(text: &str) -> Result<f64, String> {
    let number = text.strip_suffix(['%', '％']).map(str::trim_end);
    let percent = number.and_then(|it| it.parse().ok());
    (percent.filter(|it| (0.0..=100.0).contains(it)))
        .ok_or("is not a percentage from \"0%\" to \"100%\", with its sign".into())
}
