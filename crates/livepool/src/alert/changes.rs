//! The `changed` notices: one for each pool and check, however many changes it had.

use std::collections::{BTreeMap, VecDeque};

use super::Alert;
use super::check::Check;
use super::words::{Noun, Translated};
use crate::config::alerts::AlertRule::Changed;
use crate::registry::{ChangeRecord, Stage};
use crate::sync::{Nanos, nanos};

const CHANGES_LISTED: usize = 5;

#[derive(Default)]
pub(super) struct Changes {
    last_read: u64,
    pools: BTreeMap<String, Pending>,
}

#[derive(Default)]
struct Pending {
    latest: VecDeque<ChangeRecord>,
    count: u64,
    last_sent: Option<Nanos>,
}

impl Changes {
    pub(super) fn check(
        &mut self,
        check: &Check<'_>,
        history: impl FnOnce(u64) -> Vec<ChangeRecord>,
    ) -> Vec<Alert> {
        let (now, last) = (check.snapshot.at, check.snapshot.last_change);
        let mut missed = last.saturating_sub(self.last_read);
        for record in history(self.last_read)
            .into_iter()
            .filter(|it| it.number <= last)
        {
            let pending = self.pools.entry(record.pool.clone()).or_default();
            if pending.latest.len() == CHANGES_LISTED {
                pending.latest.pop_front();
            }
            pending.latest.push_back(record);
            pending.count += 1;
            missed -= 1;
        }
        self.last_read = self.last_read.max(last);

        let mut alerts = Vec::new();
        self.pools.retain(|pool, pending| {
            let Some(options) = check.options(Some(pool), Changed) else {
                return false;
            };
            let is_quiet = (pending.last_sent).is_some_and(|it| now - it < nanos(options.quiet));
            let count = pending.count;
            if count == 0 || is_quiet && check.stage == Stage::Routine {
                return is_quiet;
            }
            let changes = Vec::from(std::mem::take(pending).latest);
            pending.last_sent = Some(now);
            let summary = Translated::by(|words| match &changes[..] {
                [only] => words.one_change(words.change(only)),
                _ if changes.len() as u64 == count => words.had_changes(count),
                _ => words.had_more_changes(count),
            });
            alerts.push(Alert {
                value: count as f64,
                changes,
                ..check.alert(Changed, Some(pool), &options, summary)
            });
            true
        });
        if let Some(options) = check.options(None, Changed).filter(|_| missed > 0) {
            let summary = Translated::by(|it| it.too_fast(it.count(missed, Noun::MORE_CHANGE)));
            alerts.push(Alert {
                value: missed as f64,
                ..check.alert(Changed, None, &options, summary)
            });
        }
        alerts
    }
}
