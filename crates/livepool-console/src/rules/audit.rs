//! Reading the audit log.

use livepool_messages::console::AuditLog;

use super::context::Context;
use crate::error::Result;
use crate::store::audit;

const PAGE: i64 = 100;

/// Lists the entries of the context's application, or all of them if it has none.
pub async fn list(cx: &Context, before: i64) -> Result<AuditLog> {
    let entries = audit::latest(&mut cx.read().await?, &cx.app, before, PAGE).await?;
    let more = entries.len() as i64 == PAGE;
    Ok(AuditLog { entries, more })
}
