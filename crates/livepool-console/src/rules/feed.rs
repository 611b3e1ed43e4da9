//! The long poll by which an instance gets its document.

use std::time::Duration;

use livepool_messages::feed::Feed;
use tokio::time::sleep;

use super::context::Context;
use super::hold::{self, Seen};
use crate::clock;
use crate::error::Result;

/// Returns the instance's feed once it is not the one seen, or `None` if the wait ends first.
pub async fn poll(
    cx: &Context,
    instance: &str,
    seen: Seen,
    wait: Duration,
) -> Result<Option<Feed>> {
    let deadline = clock::now() + clock::millis(wait);
    let (mut changes, mut _turn) = (cx.console.catalogue.changes(), None);
    loop {
        let delivery = cx.console.delivery(&cx.app).await?;
        // This is read before the tag, so that an end which falls between the two is not missed.
        let ends = delivery.next_end(instance);
        let differs = seen.tag != Some(delivery.tag(instance));
        if differs && !hold::keeps(cx, &delivery, instance, &seen).await? {
            return Ok(Some(delivery.feed(instance)));
        }
        let until = ends.unwrap_or(deadline).min(deadline);
        drop(delivery);
        _turn = None;
        tokio::select! {
            _ = changes.changed() => {}
            () = cx.console.drain_begun() => return Ok(None),
            () = sleep(clock::duration(until - clock::now())) => {
                if until == deadline {
                    return Ok(None);
                }
            }
        }
        _turn = cx.console.waking.acquire().await.ok();
        // The token may have been revoked, or have lost its role, during the wait.
        cx.authorise_again().await?;
    }
}
