//! What a valid document says that the instances' programs cannot take.

use std::collections::BTreeMap;

use livepool_messages::pool::{Kind, SettingValue};
use livepool_messages::report::DOCUMENT_FORMAT;

use crate::document::Outline;
use crate::input::quoted;
use crate::instance::{Instance, Pool};

const MOST_NAMED: usize = 6;

/// Returns a warning for each pool and cause. These are no errors, because a document may come
/// ahead of the deploy that it is for.
pub fn foresee<'a>(
    document: &Outline,
    instances: impl Iterator<Item = &'a Instance>,
) -> Vec<String> {
    let (mut refusing, mut too_old) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for instance in instances.filter(|it| it.follows) {
        if instance.reads < DOCUMENT_FORMAT {
            too_old.push(quoted(&instance.name));
        }
        for pool in &instance.pools {
            if let Some(cause) = cause(document, pool) {
                let names = refusing.entry((&pool.name, cause)).or_default();
                names.push(quoted(&instance.name));
            }
        }
    }
    let newer = Vec::from_iter(
        document
            .unknown_to_first_release()
            .iter()
            .map(|it| quoted(it)),
    );
    let of_age = (!newer.is_empty() && !too_old.is_empty()).then(|| {
        let (newer, too_old) = (some_of(&newer), some_of(&too_old));
        format!("the livepool of {too_old} is too old for {newer}, so each will refuse this whole document")
    });
    let of_pools = (refusing.into_iter())
        .map(|((pool, cause), names)| format!("{} on {} {cause}", quoted(pool), some_of(&names)));
    of_age.into_iter().chain(of_pools).collect()
}

pub(super) fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((named, more @ [_, ..])) => format!("{} and {} more", named.join(", "), more.len()),
        _ => names.join(", "),
    }
}

fn cause(document: &Outline, pool: &Pool) -> Option<String> {
    let declared = *document.kinds.get(&pool.name)?;
    if declared != pool.kind {
        // A report does not say whether the program has asked for a pool that a document made.
        let condition = match pool.kind {
            Kind::External => "",
            _ => " if its program uses that pool",
        };
        let (right, wrong) = (pool.kind.table(), declared.table());
        return Some(format!(
            "belongs under {right}, not {wrong}, so each will refuse this whole document{condition}"
        ));
    }
    let settings = document
        .pools
        .get(&pool.name)
        .filter(|_| pool.has_fixed_size)?;
    let (key, wanted) = resizing(pool, |key| settings.get(key))?;
    let condition = match wanted.count() {
        None if key == "max_size" => " unless that is its size",
        _ => "",
    };
    Some(format!(
        "has no on_resize to take {key} {wanted}, so each will refuse this whole document{condition}"
    ))
}

/// The key and the value among these settings that would resize the external pool, if any would.
pub(super) fn resizing<'a>(
    pool: &Pool,
    setting: impl Fn(&str) -> Option<&'a SettingValue>,
) -> Option<(&'static str, &'a SettingValue)> {
    let is_a_size = |it: &&SettingValue| it.count().is_some() || it.to_string().contains("cpus");
    ["max_size", "fleet_max_size"].into_iter().find_map(|key| {
        let wanted = setting(key).filter(is_a_size)?;
        (pool.settings().get(key) != Some(wanted)).then_some((key, wanted))
    })
}
