//! The long poll by which an instance gets its document.

use std::time::Duration;

use livepool_messages::feed::Feed;
use tokio::time::timeout;

use super::context::Context;
use super::identity::{self, Need};
use crate::clock;
use crate::error::Result;

/// Returns the instance's feed once its tag is not `seen`, or `None` if the wait ends first.
pub async fn poll(
    cx: &Context,
    instance: &str,
    seen: Option<&str>,
    wait: Duration,
) -> Result<Option<Feed>> {
    let deadline = clock::now() + clock::millis(wait);
    let mut watch = cx.console.deliveries.watch(&cx.app);
    loop {
        let delivery = cx.console.delivery(&cx.app).await?;
        if seen != Some(&delivery.tag(instance)) {
            return Ok(Some(delivery.feed(instance)));
        } else if clock::now() >= deadline {
            return Ok(None);
        }
        let ends = delivery.override_of(instance).map(|(_, expires)| expires);
        let until = ends.unwrap_or(deadline).min(deadline);
        drop(delivery);
        let _ = timeout(clock::duration(until - clock::now()), watch.changed()).await;
        // The token may have been revoked, or have lost its role, during the wait.
        identity::authorise(&cx.console, &cx.who.hash, Need::Instance, &cx.app).await?;
    }
}
