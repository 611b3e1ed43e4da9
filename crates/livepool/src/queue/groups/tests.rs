//! Groups on simulated workers and a simulated clock, where shares can be measured exactly.

use std::collections::{BTreeMap, VecDeque};

use super::*;

const MS: Nanos = 1_000_000;
const SECOND: Nanos = 1_000 * MS;

/// Keeps so many tasks under way between two times, and rests after each.
#[derive(Clone, Copy)]
struct Tenant {
    is_named: bool,
    tasks: usize,
    length: Nanos,
    from: Nanos,
    rest: Nanos,
    /// Each of its tasks has a group of its own.
    is_crowd: bool,
}

fn tenant(tasks: usize, length: Nanos) -> Tenant {
    Tenant {
        is_named: true,
        tasks,
        length,
        from: 0,
        rest: 0,
        is_crowd: false,
    }
}

#[derive(Clone, Copy)]
struct Task {
    tenant: usize,
    group: Option<(Link, Key)>,
    order: u64,
    arrived: Nanos,
}

enum Event {
    Arrives(usize),
    Ends(Task),
}

#[derive(Clone, Default)]
struct Outcome {
    ran: Nanos,
    waits: Vec<Nanos>,
}

#[derive(Default)]
struct World {
    groups: Groups,
    queued: Slots<Task>,
    ungrouped: VecDeque<Task>,
    ungrouped_running: usize,
    events: BTreeMap<(Nanos, u64), Event>,
    numbered: u64,
}

fn filing(task: &Task) -> Filing {
    Filing {
        priority: 0,
        order: Pair(0, task.order),
        is_ready: true,
        in_line: false,
    }
}

impl World {
    fn at(&mut self, time: Nanos, event: Event) {
        self.numbered += 1;
        self.events.insert((time, self.numbered), event);
    }

    fn ungrouped(&self) -> Ungrouped {
        Ungrouped {
            running: Load::of_threads(self.ungrouped_running),
            is_waiting: !self.ungrouped.is_empty(),
        }
    }

    fn queue(&mut self, index: usize, tenant: &Tenant, (now, order): (Nanos, u64)) {
        let name = if tenant.is_crowd {
            100 + order
        } else {
            index as u64
        };
        let group = tenant.is_named.then(|| Group::new(name));
        let task = Task {
            tenant: index,
            group: group.map(|it| (self.groups.enter(&it), it.key)),
            order,
            arrived: now,
        };
        match task.group {
            Some((link, _)) => {
                let slot = self.queued.insert_with(|| task);
                self.groups.file(link, filing(&task), Some(slot));
            }
            None => self.ungrouped.push_back(task),
        }
    }

    fn start_next(&mut self) -> Option<Task> {
        let turn = self.groups.next(self.ungrouped())?;
        self.groups.serve(turn.link);
        let Some(slot) = turn.task else {
            self.ungrouped_running += 1;
            return self.ungrouped.pop_front();
        };
        let task = self.queued.remove(slot);
        let (link, _) = task.group?;
        self.groups.file(link, filing(&task), None);
        self.groups.start(link, 1);
        self.groups.leave(link);
        Some(task)
    }
}

/// What each tenant got of the tasks that started in `span`.
fn simulate(workers: usize, tenants: &[Tenant], span: std::ops::Range<Nanos>) -> Vec<Outcome> {
    let (mut world, mut idle) = (World::default(), workers);
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcomes = vec![Outcome::default(); tenants.len()];
    for (index, tenant) in tenants.iter().enumerate() {
        (0..tenant.tasks).for_each(|_| world.at(tenant.from, Event::Arrives(index)));
    }
    while let Some(((now, order), event)) = world.events.pop_first().filter(|it| it.0.0 < span.end)
    {
        world.groups.advance(now, world.ungrouped(), false);
        match event {
            Event::Arrives(index) => world.queue(index, &tenants[index], (now, order)),
            Event::Ends(task) => {
                match task.group {
                    Some((_, key)) => world.groups.end(key, 1, Load::of_threads(1)),
                    None => world.ungrouped_running -= 1,
                }
                world.at(now + tenants[task.tenant].rest, Event::Arrives(task.tenant));
                idle += 1;
            }
        }
        while idle > 0
            && let Some(task) = world.start_next()
        {
            let length = tenants[task.tenant].length;
            let ran = random.u64(length / 10 * 9..=length / 10 * 11);
            if span.contains(&now) {
                outcomes[task.tenant].ran += ran;
                outcomes[task.tenant].waits.push(now - task.arrived);
            }
            world.at(now + ran, Event::Ends(task));
            idle -= 1;
        }
    }
    outcomes
}

#[track_caller]
fn assert_equal_shares(outcomes: &[Outcome]) {
    let ran = Vec::from_iter(outcomes.iter().map(|it| it.ran));
    let mean = ran.iter().sum::<Nanos>() / ran.len() as u64;
    assert!(
        ran.iter().all(|it| it.abs_diff(mean) < mean / 10),
        "{ran:?}"
    );
}

fn longest_wait(outcome: &Outcome) -> Nanos {
    *outcome.waits.iter().max().expect("it has run")
}

#[test]
fn long_tasks_and_many_tasks_buy_no_more_running_time() {
    for (workers, is_named) in [(1, true), (2, false), (3, true), (8, false), (8, true)] {
        let short = Tenant {
            is_named,
            ..tenant(20, 2 * MS)
        };
        let tenants = [tenant(20, 100 * MS), short, tenant(300, 10 * MS)];
        assert_equal_shares(&simulate(workers, &tenants, 0..10 * SECOND));
    }
}

#[test]
fn long_tasks_that_come_one_at_a_time_buy_no_more_either() {
    for is_named in [true, false] {
        let tenants = [
            tenant(1, 100 * MS),
            Tenant {
                is_named,
                ..tenant(20, MS)
            },
        ];
        assert_equal_shares(&simulate(1, &tenants, 0..10 * SECOND));
    }
}

#[test]
fn a_group_earns_no_credit_by_being_idle() {
    let late = Tenant {
        from: 5 * SECOND,
        ..tenant(50, MS)
    };
    let first_moments = 5 * SECOND..5 * SECOND + 100 * MS;
    assert_equal_shares(&simulate(4, &[tenant(50, MS), late], first_moments));
}

#[test]
fn a_quiet_group_waits_for_less_than_three_tasks() {
    for (workers, is_named) in [(1, true), (1, false), (4, true), (4, false)] {
        let quiet = Tenant {
            rest: 23 * MS,
            ..tenant(1, 5 * MS)
        };
        let tenants = [
            Tenant {
                is_named,
                ..tenant(500, 5 * MS)
            },
            quiet,
        ];
        let outcomes = simulate(workers, &tenants, 0..5 * SECOND);
        assert!(longest_wait(&outcomes[1]) < 15 * MS, "{workers} {is_named}");
    }
}

#[test]
fn a_newcomer_whose_tasks_hang_leaves_workers_to_the_others() {
    let hanging = Tenant {
        from: SECOND,
        ..tenant(100, 1000 * SECOND)
    };
    let outcomes = simulate(8, &[tenant(50, MS), hanging], 2 * SECOND..3 * SECOND);
    assert!(outcomes[0].ran > 29 * SECOND / 10, "{}", outcomes[0].ran);
}

#[test]
fn a_stream_of_newcomers_does_not_starve_a_group_that_stays() {
    let crowd = Tenant {
        is_crowd: true,
        ..tenant(100, MS)
    };
    let outcomes = simulate(1, &[tenant(1, MS), tenant(2, MS), crowd], 0..5 * SECOND);
    assert!(outcomes[0].waits.len() > 12 && outcomes[1].waits.len() > 12);
}

#[test]
fn time_that_nobody_waited_for_is_not_held_against_a_group() {
    let (mut groups, group) = (Groups::default(), Group::new("long"));
    let mut ungrouped = World::default().ungrouped();
    groups.advance(0, ungrouped, false);
    let link = groups.enter(&group);
    groups.start(link, 1);

    ungrouped.is_waiting = true;
    groups.advance(3600 * SECOND, ungrouped, false);
    let task = Task {
        tenant: 0,
        group: None,
        order: 0,
        arrived: 0,
    };
    groups.file(link, filing(&task), Some(7));
    ungrouped.running = Load {
        tasks: 4,
        weight: 4,
    };
    assert_eq!(groups.next(ungrouped).unwrap().task, Some(7));
}

#[test]
fn the_busiest_groups_have_the_most_running_and_then_the_most_waiting() {
    let mut groups = Groups::default();
    for (name, running, others) in [
        ("a", 0, 9),
        ("b", 2, 0),
        ("c", 1, 1),
        ("d", 1, 5),
        ("e", 0, 1),
    ] {
        let link = groups.enter(&Group::new(name));
        (0..others).for_each(|_| _ = groups.enter(&Group::new(name)));
        (0..running).for_each(|_| groups.start(link, 1));
        groups.leave(link);
    }
    let busiest = groups.busiest(4).into_iter().map(|it| it.name);
    assert_eq!(Vec::from_iter(busiest), ["b", "d", "c", "a"]);
}
