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

fn some_of(names: &[String]) -> String {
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
    let wanted = document.pools.get(&pool.name)?.get("max_size")?;
    let condition = match wanted {
        SettingValue::Text(text) if text.contains("cpus") => " unless that is its size",
        _ => wanted.count().map(|_| "")?,
    };
    (pool.has_fixed_size && pool.settings().get("max_size") != Some(wanted)).then(|| {
        format!(
            "has no on_resize to take max_size {wanted}, so each will refuse this whole document{condition}"
        )
    })
}
