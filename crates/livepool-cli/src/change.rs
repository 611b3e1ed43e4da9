//! `set`, `clear`, `undo` and `restage`.

use std::collections::BTreeMap;

use livepool_messages::to_json;
use serde_json::Value;

use crate::Outcome;
use crate::arguments::{Change, FleetChange};
use crate::client::{Client, Failure, Reply, encode, pool_path};
use crate::replies::{Amended, ChangedSetting};
use crate::show::fetch_refusals;
use crate::text::{self, plain, printable};

impl Change {
    /// `send` gets the query that these flags make.
    pub fn run(
        self,
        output: &mut String,
        send: impl FnOnce(&Client, &str) -> Result<Reply, Failure>,
    ) -> Outcome {
        let version = self.if_version.map(|it| format!("&version={it}"));
        let query = format!("?dry_run={}{}", self.dry_run, version.unwrap_or_default());
        self.call.print(output, describe, |client| {
            // Just after the change, an instance's error would still be about the version before.
            // The refusals are only a remark, so failing to get them holds up no change.
            let refusals = fetch_refusals(client).unwrap_or_default().into_iter();
            let mut reply = send(client, &query)?;
            if let Some(Value::Array(warnings)) = reply.get_mut("warnings") {
                warnings.extend(refusals.map(|it| format!("before this change, {it}").into()));
            }
            Ok(reply)
        })
    }
}

pub fn set(
    client: &Client,
    pool: &str,
    settings: Vec<(String, String)>,
    lasting: Option<String>,
    fleet: FleetChange,
    query: &str,
) -> Result<Reply, Failure> {
    let mut body = BTreeMap::new();
    for (key, value) in settings {
        if body.insert(key.clone(), value).is_some() {
            return Err(Failure::new(format!("{key} is given twice")));
        }
    }
    let options = [
        ("for", lasting),
        ("reason", fleet.reason),
        ("stage", fleet.stage),
        ("watch", fleet.watch),
        ("instance", fleet.instance),
    ];
    let path = pool_path(pool, query) + &parameters(options);
    client.send("PATCH", &path, to_json(&body))
}

/// Spells those that have a value, to go on from a query.
fn parameters<const N: usize>(options: [(&str, Option<String>); N]) -> String {
    let spell = |(name, value): (_, Option<String>)| Some(format!("&{name}={}", encode(&value?)));
    options.into_iter().filter_map(spell).collect()
}

pub fn restage(
    client: &Client,
    version: u64,
    options: [(&str, Option<String>); 3],
    query: &str,
) -> Result<Reply, Failure> {
    if !client.is_console() {
        return Err(Failure::new(
            "only the fleet console stages changes; give --url console://HOST:PORT/APP",
        ));
    }
    let path = format!("versions/{version}/restage{query}{}", parameters(options));
    client.send("POST", &path, String::new())
}

pub fn clear(
    client: &Client,
    pool: &str,
    keys: Vec<String>,
    query: &str,
) -> Result<Reply, Failure> {
    if keys.is_empty() {
        return client.send(
            "DELETE",
            &(pool_path(pool, "/overrides") + query),
            String::new(),
        );
    }
    let nulls = BTreeMap::from_iter(keys.into_iter().map(|key| (key, None::<String>)));
    client.send("PATCH", &pool_path(pool, query), to_json(&nulls))
}

pub fn undo(client: &Client, pool: &str, query: &str) -> Result<Reply, Failure> {
    client.send("POST", &(pool_path(pool, "/undo") + query), String::new())
}

fn describe(reply: &Amended) -> String {
    // That the console's document gains an entry for the pool is no change to a setting.
    let changes = Vec::from_iter(reply.changes.iter().filter(|it| it.key != "declared"));
    let of_one_pool = |changes: &[&ChangedSetting]| {
        let name = plain(changes[0].pool.as_ref().or(reply.name.as_ref()));
        format!("{name}: {}", text::changes(changes.iter().copied()))
    };
    let mut changes =
        Vec::from_iter(changes.chunk_by(|a, b| a.pool == b.pool).map(of_one_pool)).join("\n");
    if changes.is_empty() {
        changes = format!("{}: no value changes", plain(reply.name.as_ref()));
    }
    let remark = match reply.dry_run {
        true => format!(
            " (dry run at version {}; nothing was changed)",
            reply.version
        ),
        false => String::new(),
    };
    let warnings = text::warnings(&reply.warnings);
    format!("{changes}{remark}\n{}{warnings}", reach(reply))
}

/// Says which instances a change on the fleet console goes to, and when.
fn reach(reply: &Amended) -> String {
    let version = (reply.number).map_or("It".into(), |it| format!("Version {it}"));
    let all = plain(reply.instances.as_ref().map(|it| it.count));
    let first = printable(
        &reply
            .first
            .as_ref()
            .map_or(String::new(), |it| it.names.join(", ")),
    );
    let reached = match reply.state.as_deref() {
        Some("released") => {
            format!("{version} goes to every instance, of which there are {all}.\n")
        }
        Some("staging") => {
            let later = reply
                .later_steps
                .iter()
                .map(|it| format!(", then to {}", printable(it)));
            let later = String::from_iter(later);
            format!("{version} goes first to {first}, of {all} instances{later}.\n")
        }
        Some("proposed") => format!("{version} waits for a second person's approval.\n"),
        _ => return String::new(),
    };
    let missed = reply.report_only.filter(|it| *it > 0).map(text::instances);
    let missed = missed.map(|it| format!("It cannot reach {it} with settings from elsewhere.\n"));
    reached + &missed.unwrap_or_default()
}
