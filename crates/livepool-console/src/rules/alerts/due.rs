//! When the waiting alerts of a topic become a message. Time is an argument, so tests choose it.

use std::collections::BTreeMap;

use crate::clock::Millis;
use crate::store::alerts::{FIRING, Group, OPEN, QUIET, RESOLVED};

/// Returns the messages to send, the oldest first, each as a group whose status is firing or resolved.
/// Instances check their rules at different moments, so a topic's alerts are gathered for `gathering` before they go.
pub(super) fn due(
    groups: &[Group],
    now: Millis,
    gathering: Millis,
    is_firing_anywhere: impl Fn(&str) -> bool,
) -> Vec<Group> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    groups
        .iter()
        .for_each(|it| topics.entry(&it.topic).or_default().push(it));
    let next = |(topic, groups): (&String, Vec<&Group>)| {
        let [firing, resolved, open, quiet] = [FIRING, RESOLVED, OPEN, QUIET]
            .map(|status| groups.iter().find(|it| it.status == status).copied());
        if let Some(firing) = firing {
            // A fault that has more than doubled is news, so a large fleet gives only a few more messages.
            if quiet.is_none_or(|it| it.last <= now || firing.count > it.count) {
                return (firing.first + gathering <= now).then(|| firing.clone());
            }
            // Trouble that came back after its end was told has to be told before its own end is.
            open?;
        }
        // An instance that has only just fired may not have reported that yet.
        let last = [firing, resolved, open]
            .into_iter()
            .flatten()
            .map(|it| it.last)
            .max()?;
        let ended = resolved
            .or(open)
            .filter(|_| last + gathering <= now && !is_firing_anywhere(topic))?;
        Some(Group {
            status: RESOLVED.into(),
            last,
            ..ended.clone()
        })
    };
    let mut due = Vec::from_iter(topics.into_iter().filter_map(next));
    due.sort_by_key(|it| it.first);
    due
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a status, a time, and a number of instances.
    fn sent(rows: &[(&str, Millis, i64)], now: Millis, is_firing: bool) -> String {
        let group = |&(status, time, count): &(&str, _, _)| Group {
            topic: "a".into(),
            status: status.into(),
            first: time,
            last: time,
            count,
        };
        let groups = Vec::from_iter(rows.iter().map(group));
        due(&groups, now, 10, |_| is_firing)
            .pop()
            .map(|it| it.status)
            .unwrap_or_default()
    }

    #[test]
    fn alerts_are_gathered_and_later_ones_wait_for_the_quiet_period_unless_they_are_many() {
        assert_eq!(sent(&[(FIRING, 0, 1)], 9, true), "");
        assert_eq!(sent(&[(FIRING, 0, 1)], 10, true), FIRING);
        assert_eq!(sent(&[(FIRING, 20, 2), (QUIET, 300, 2)], 299, true), "");
        assert_eq!(sent(&[(FIRING, 20, 2), (QUIET, 300, 2)], 300, true), FIRING);
        assert_eq!(sent(&[(FIRING, 20, 3), (QUIET, 300, 2)], 30, true), FIRING);
    }

    #[test]
    fn a_topic_is_resolved_after_it_was_told_and_once_no_instance_has_it() {
        assert_eq!(sent(&[(FIRING, 0, 1), (RESOLVED, 1, 1)], 99, false), FIRING);
        assert_eq!(sent(&[(OPEN, 0, 1), (RESOLVED, 50, 1)], 99, true), "");
        assert_eq!(sent(&[(OPEN, 0, 1)], 99, false), RESOLVED);
        let late = [
            (OPEN, 0, 1),
            (RESOLVED, 50, 1),
            (FIRING, 90, 1),
            (QUIET, 300, 1),
        ];
        assert_eq!(sent(&late, 99, false), "");
        assert_eq!(sent(&late, 100, false), RESOLVED);
        assert_eq!(sent(&late[1..], 299, false), "");
    }
}
