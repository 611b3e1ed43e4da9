//! The routes that change a pool.

use std::time::Duration;

use livepool_messages::admin::Amended;

use super::call::Call;
use super::reply::{Refusal, Reply};
use super::view;
use crate::config::{edits, read_duration};
use crate::registry::amend::{Edit, Lasting, Order, Unamended};
use crate::settings::{Kind, Setting};

const MAX_EXPIRY: Duration = Duration::from_secs(366 * 24 * 3600);

pub(super) fn set(call: &Call<'_>) -> Result<Reply, Refusal> {
    let kind = call.pool()?.kind;
    let range = Duration::from_millis(1)..=MAX_EXPIRY;
    let lasting = call.query.get("for", |text| match text {
        "same" => Ok(Lasting::Same),
        _ => read_duration(text, &range).map(Lasting::For),
    })?;
    let lasting = lasting.unwrap_or(Lasting::UntilCleared);
    let values = edits::read(&call.body, kind)?;
    if let Some((key, _)) = values
        .iter()
        .find(|(_, value)| value.is_none() && matches!(lasting, Lasting::For(_)))
    {
        let cause =
            format!("{key} cannot be cleared for a time; clear it for good, or give it a value");
        return Err(Refusal::new(422, cause).about(Some(key.to_string())));
    }
    amend(call, Edit::Set(values, lasting))
}

pub(super) fn clear(call: &Call<'_>) -> Result<Reply, Refusal> {
    let all = Setting::KEYS.iter().map(|key| (*key, None));
    amend(call, Edit::Set(all.collect(), Lasting::UntilCleared))
}

pub(super) fn undo(call: &Call<'_>) -> Result<Reply, Refusal> {
    amend(call, Edit::Undo)
}

fn amend(call: &Call<'_>, edit: Edit) -> Result<Reply, Refusal> {
    let is_dry_run = call.query.flag("dry_run")?;
    let order = Order {
        edit,
        version: call.query.number("version")?,
        incarnation: call.query.number("incarnation")?,
        is_dry_run,
        client: call.client.clone(),
    };
    let amended =
        call.service
            .registry
            .amend(&call.name, order)
            .map_err(|refusal| match refusal {
                Unamended::NoSuchPool => call.no_such_pool(),
                Unamended::Stale(version) => {
                    let cause = format!(
                        "the pool has changed meanwhile, and is at version {version}; look again"
                    );
                    Refusal::new(409, cause)
                }
                Unamended::Replaced => Refusal::new(
                    409,
                    "the pool has been made anew meanwhile, as at a restart; look again",
                ),
                Unamended::Invalid(invalid) => Refusal::new(422, invalid.to_string())
                    .about(invalid.setting().map(String::from)),
                Unamended::NothingToUndo => Refusal::new(409, "the pool has no change to undo"),
            })?;
    let mut description = view::description(&call.name, &amended.pool);
    // Only the member knows what the system has refused it, and how its callbacks are doing. A dry
    // run changes nothing about the callbacks.
    if let Ok(pool) = call.pool()
        && (!is_dry_run || pool.kind == Kind::External)
    {
        description.warnings = pool.probe.warnings();
    }
    Ok(Reply::json(&Amended {
        description,
        dry_run: is_dry_run,
        changes: view::changed_settings(&amended.change),
    }))
}
