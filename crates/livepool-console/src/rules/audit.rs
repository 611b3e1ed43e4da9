//! Reading the audit log.

use livepool_messages::console::AuditLog;

use super::context::Context;
use crate::error::Result;
use crate::store::audit;
pub use crate::store::audit::Filter;

const PAGE: i64 = 100;

/// Lists the entries of the context's application, or all of them if it has none.
pub async fn list(cx: &Context, filter: Filter, before: i64) -> Result<AuditLog> {
    let mut db = cx.read().await?;
    let (mut entries, total) = audit::latest(&mut db, &cx.app, &filter, before, PAGE + 1).await?;
    let more = entries.len() as i64 > PAGE;
    entries.truncate(PAGE as usize);
    Ok(AuditLog {
        entries,
        more,
        total,
    })
}
