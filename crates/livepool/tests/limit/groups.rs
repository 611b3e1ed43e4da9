use livepool::{Limit, Permit, Reason, TaskError};

use crate::support::{BRIEF, eventually};
use crate::{Polled, at_once, at_rest, sized};

type Request = Polled<Result<Permit, TaskError>>;

fn queued(limit: &Limit, group: &str, weight: usize) -> Request {
    Polled::pending(limit.task().group(group).weight(weight).acquire())
}

fn held(limit: &Limit, group: &str, weight: usize) -> Permit {
    at_once(limit.task().group(group).weight(weight).acquire()).unwrap()
}

#[test]
fn a_quiet_group_gets_the_next_permit_whichever_has_a_name() {
    for (noisy, quiet) in [
        (Some("noisy"), Some("quiet")),
        (None, Some("quiet")),
        (Some("noisy"), None),
    ] {
        let limit = sized(8, 100).build().unwrap();
        let task = |group: Option<&str>| {
            group
                .into_iter()
                .fold(limit.task(), |it, name| it.group(name))
        };
        let mut permits = Vec::from_iter((0..8).map(|_| task(noisy).try_acquire().unwrap()));
        let backlog = Vec::from_iter((0..40).map(|_| Polled::pending(task(noisy).acquire())));
        let quiet = Polled::pending(task(quiet).acquire());
        permits.pop();
        assert!(quiet.is_woken(), "{noisy:?}");
        drop((quiet, backlog, permits));
        at_rest(&limit);
    }
}

#[test]
fn each_named_group_may_take_half_of_what_is_free_in_the_queue() {
    let limit = sized(1, 8).build().unwrap();
    let permit = held(&limit, "a", 1);
    let waiting = ["a", "a", "a", "a", "b", "b", "c"].map(|it| queued(&limit, it, 1));
    for group in ["a", "b", "c"] {
        let refused = at_once(limit.task().group(group).acquire());
        assert!(matches!(
            refused,
            Err(TaskError::Rejected(Reason::Saturated))
        ));
    }
    let last = Polled::pending(limit.acquire());
    limit.shutdown_now();
    drop((permit, waiting, last));
    let stats = at_rest(&limit);
    assert_eq!((stats.rejected, stats.cancelled), (3, 8));
}

#[test]
fn a_full_group_holds_up_no_other_and_its_size_changes_live() {
    let limit = sized(100, 10).group_max_size(10).build().unwrap();
    let first = held(&limit, "a", 6);
    let (second, third) = (queued(&limit, "a", 6), queued(&limit, "a", 1));
    assert!(limit.task().group("a").try_acquire().is_none());
    let others = (
        held(&limit, "b", 10),
        limit.task().weight(50).try_acquire().unwrap(),
    );
    assert!(!second.is_woken() && !third.is_woken());

    limit.update(|it| it.group_max_size = Some(12)).unwrap();
    let second = second.woken().unwrap();
    assert!(!third.is_woken());
    drop(first);
    drop((third.woken().unwrap(), second, others));
    at_rest(&limit);
}

#[test]
fn a_request_that_is_heavier_than_a_group_may_be_runs_alone_in_its_group() {
    let limit = sized(100, 10).group_max_size(10).build().unwrap();
    let light = held(&limit, "a", 1);
    let heavy = queued(&limit, "a", 30);
    drop(light);
    let heavy = heavy.woken().unwrap();
    let next = queued(&limit, "a", 1);
    drop(heavy);
    drop(next.woken().unwrap());
    at_rest(&limit);
}

#[test]
fn light_requests_of_other_groups_do_not_starve_a_heavy_one() {
    let limit = sized(4, 100).build().unwrap();
    let light = held(&limit, "b", 1);
    let heavy = queued(&limit, "a", 4);
    let later = ["b", "c"].map(|it| queued(&limit, it, 1));
    drop(light);
    drop((heavy.woken().unwrap(), later));
    at_rest(&limit);
}

#[test]
fn a_group_that_is_ahead_stays_so_while_it_waits_alone_for_a_permit() {
    let limit = sized(1, 10).build().unwrap();
    let long = held(&limit, "long", 1);
    let (short, again) = (queued(&limit, "short", 1), queued(&limit, "long", 1));
    eventually(|| limit.holders()[0].running_for > 100 * BRIEF);
    drop(long);
    let mut permit = short.woken().unwrap();
    for group in ["other", "short", "other"] {
        let next = queued(&limit, group, 1);
        drop(permit);
        permit = next.woken().unwrap();
    }
    drop((again, permit));
    at_rest(&limit);
}

#[test]
fn a_granted_request_that_is_dropped_frees_its_place_in_the_group() {
    let limit = sized(4, 10).group_max_size(1).build().unwrap();
    let first = held(&limit, "a", 1);
    let [second, third] = [(); 2].map(|()| queued(&limit, "a", 1));
    drop(first);
    assert!(second.is_woken() && !third.is_woken());
    drop(second);
    drop(third.woken().unwrap());
    assert_eq!(at_rest(&limit).cancelled, 1);
}
