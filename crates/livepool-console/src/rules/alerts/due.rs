//! When the waiting alerts of a topic become a message. Time is an argument, so tests choose it.

use std::collections::BTreeMap;

use crate::clock::Millis;
use crate::store::alerts::{FIRING, Group, QUIET, RESOLVED};

/// Returns the groups to send, the oldest first. Instances check their rules at different moments,
/// so a topic's alerts are gathered for `gathering` before they go.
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
        let [firing, resolved, quiet] = [FIRING, RESOLVED, QUIET]
            .map(|status| groups.iter().find(|it| it.status == status).copied());
        if let Some(firing) = firing.filter(|_| quiet.is_none_or(|it| it.last <= now)) {
            return (firing.first + gathering <= now).then(|| firing.clone());
        }
        // An instance that has only just fired may not have reported that yet.
        let last = firing.iter().chain(&resolved).map(|it| it.last).max()?;
        let resolved =
            resolved.filter(|_| last + gathering <= now && !is_firing_anywhere(topic))?;
        Some(Group {
            last,
            ..resolved.clone()
        })
    };
    let mut due = Vec::from_iter(topics.into_iter().filter_map(next));
    due.sort_by_key(|it| it.first);
    due
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(rows: &[(&str, Millis)], now: Millis, is_firing: bool) -> Option<String> {
        let group = |&(status, time): &(&str, _)| Group {
            topic: "a".into(),
            status: status.into(),
            first: time,
            last: time,
        };
        let groups = Vec::from_iter(rows.iter().map(group));
        due(&groups, now, 10, |_| is_firing)
            .pop()
            .map(|it| it.status)
    }

    #[test]
    fn alerts_are_gathered_and_later_ones_wait_for_the_quiet_period() {
        assert_eq!(sent(&[(FIRING, 0)], 9, true), None);
        assert_eq!(sent(&[(FIRING, 0)], 10, true).unwrap(), FIRING);
        assert_eq!(sent(&[(FIRING, 20), (QUIET, 300)], 299, true), None);
        assert_eq!(
            sent(&[(FIRING, 20), (QUIET, 300)], 300, true).unwrap(),
            FIRING
        );
    }

    #[test]
    fn a_topic_is_resolved_after_it_was_told_and_once_no_instance_has_it() {
        assert_eq!(
            sent(&[(FIRING, 0), (RESOLVED, 1)], 99, false).unwrap(),
            FIRING
        );
        assert_eq!(sent(&[(RESOLVED, 50)], 99, true), None);
        let late = [(RESOLVED, 50), (FIRING, 90), (QUIET, 300)];
        assert_eq!(sent(&late, 99, false), None);
        assert_eq!(sent(&late, 100, false).unwrap(), RESOLVED);
    }
}
