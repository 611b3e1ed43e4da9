//! What a valid document says that the instances' programs cannot take.

use std::collections::BTreeMap;

use livepool_messages::pool::{Kind, SettingValue};
use livepool_messages::report::PoolReport;

use crate::document::Outline;
use crate::fleet::Fleet;
use crate::input::quoted;

const MOST_NAMED: usize = 6;

/// Returns a warning for each pool and cause. These are no errors, because a document may come
/// ahead of the deploy that it is for.
pub fn foresee(document: &Outline, fleet: &Fleet) -> Vec<String> {
    let mut refusing = BTreeMap::<_, Vec<_>>::new();
    for (instance, report) in fleet.0.iter().filter(|(it, _)| it.follows()) {
        for pool in &report.pools {
            if let Some(cause) = cause(document, pool) {
                let names = refusing.entry((&pool.name, cause)).or_default();
                names.push(&instance.name);
            }
        }
    }
    let warning = |((pool, cause), names): ((&String, String), Vec<&String>)| {
        let mut on = Vec::from_iter(names.iter().take(MOST_NAMED).map(|it| quoted(it))).join(", ");
        if names.len() > MOST_NAMED {
            on += &format!(" and {} more", names.len() - MOST_NAMED);
        }
        format!("{} on {on} {cause}", quoted(pool))
    };
    refusing.into_iter().map(warning).collect()
}

fn cause(document: &Outline, pool: &PoolReport) -> Option<String> {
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
    (pool.has_fixed_size && pool.settings.get("max_size") != Some(wanted)).then(|| {
        format!(
            "has no on_resize to take max_size {wanted}, so each will refuse this whole document{condition}"
        )
    })
}
