use std::rc::Rc;
use std::thread::ThreadId;

use livepool::{Capacity, Pool, Reason, Rejection, TaskError, WithState};

use crate::support::*;

/// It is not `Send`, and logs whether it was dropped on the thread that made it.
struct Connection {
    number: usize,
    made_on: Rc<ThreadId>,
    dropped: Log<(usize, bool)>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.dropped.add((self.number, *self.made_on == here()));
    }
}

fn connections(pool: &Pool) -> (WithState<Connection>, Log<(usize, bool)>) {
    let (made, log) = (Counter::default(), Log::new());
    let dropped = log.clone();
    let view = pool.with_state(move || {
        Ok::<_, String>(Connection {
            number: made.add(),
            made_on: Rc::new(here()),
            dropped: dropped.clone(),
        })
    });
    (view, log)
}

fn number(view: &WithState<Connection>) -> usize {
    outcome(view.run(|it| it.number)).unwrap()
}

/// Has each of that many workers make its state.
fn connect_all(view: &WithState<Connection>, workers: usize) {
    let gate = Gate::default();
    let tasks = (0..workers)
        .map(|_| gate.task())
        .map(|pass| view.run(|_| pass()));
    let tasks = Vec::from_iter(tasks);
    gate.await_arrivals(workers);
    gate.open();
    tasks.into_iter().for_each(|it| outcome(it).unwrap());
}

fn sorted(log: &Log<(usize, bool)>) -> Vec<(usize, bool)> {
    let mut events = log.events();
    events.sort_unstable();
    events
}

#[test]
fn each_worker_makes_one_state_when_it_needs_it_and_drops_it_before_its_stop_hook() {
    let hook_log = Log::new();
    let pool = sized(3, 3, 100)
        .on_thread_stop(hook_log.task(()))
        .build()
        .unwrap();
    let (view, dropped) = connections(&pool);
    let stops = hook_log.clone();
    let seen_stops = Log::new();
    let seen = seen_stops.clone();
    let other = pool.with_state(move || {
        let (seen, stops) = (seen.clone(), stops.clone());
        Ok::<_, String>(OnDrop(move || seen.add(stops.events().len())))
    });
    connect_all(&view, 3);
    assert!((0..50).all(|_| number(&view.clone()) < 3));

    pool.update(|it| (it.core_size, it.max_size) = (1, 1))
        .unwrap();
    becomes(2, || hook_log.events().len());
    assert_eq!(dropped.events().len(), 2);
    outcome(other.run(|_| ())).unwrap();
    finish(&pool);
    assert_eq!(sorted(&dropped), [(0, true), (1, true), (2, true)]);
    assert_eq!(seen_stops.events(), [2]);
}

#[test]
fn a_state_that_cannot_be_made_fails_its_task_and_the_next_tries_again() {
    let (pool, tries) = (sized(1, 1, 4).build().unwrap(), Counter::default());
    let view = pool.with_state(move || match tries.add() {
        0 => Err("disk full"),
        1 => panic_quietly(),
        n => Ok(n),
    });
    assert_eq!(view.last_error(), None);
    for cause in ["disk full", "it panicked: on purpose"] {
        let panics_when_dropped = OnDrop(|| panic_quietly());
        let failed = outcome(view.run(move |_| drop(panics_when_dropped)));
        assert!(matches!(failed, Err(TaskError::NoState)));
        assert_eq!(view.last_error().as_deref(), Some(cause));
    }
    assert_eq!(
        outcome(view.try_run(|it| Err::<(), _>(*it))).unwrap(),
        Err(2)
    );
    assert_eq!(outcome(view.submit(|it| *it).unwrap()).unwrap(), 2);
    let stats = finish(&pool);
    assert_eq!((stats.completed, stats.failed, stats.panicked), (4, 3, 0));
}

#[test]
fn a_panic_discards_the_state_even_one_whose_destructor_panics_too() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (view, dropped) = connections(&pool);
    view.execute(|_| panic_quietly()).unwrap();
    assert_eq!((number(&view), dropped.events()), (1, vec![(0, true)]));

    let hostile = pool.with_state(|| Ok::<_, String>(OnDrop(|| panic_quietly())));
    let panicked = outcome(hostile.run(|_| panic_quietly()));
    assert!(matches!(panicked, Err(TaskError::Panicked(_))));
    assert_eq!((number(&view), finish(&pool).hook_panics), (1, 1));
}

#[test]
fn such_a_task_never_runs_on_a_submitter() {
    for policy in [Rejection::CallerRuns, Rejection::RunOldest] {
        let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
        let (gate, (view, _)) = (occupy(&pool, 1), connections(&pool));
        let queued = view.submit(|_| here()).unwrap();
        assert_eq!(pool.submit(here).unwrap().join().unwrap(), here());
        std::thread::scope(|scope| {
            let blocked = scope.spawn(|| view.submit(|_| here()).unwrap());
            becomes(1, || pool.stats().waiting);
            gate.open();
            let workers = [queued, blocked.join().unwrap()].map(|it| outcome(it).unwrap());
            assert!(workers[0] == workers[1] && workers[0] != here());
        });
        finish(&pool);
    }
}

#[test]
fn a_refused_task_is_given_back_and_a_shutdown_hands_none_out() {
    let handler = Rejection::custom(|it| it.into_task().run());
    let pool = sized(1, 1, 1).rejection(handler).build().unwrap();
    let (gate, view) = (occupy(&pool, 1), pool.with_state(|| Ok::<_, String>(1)));
    let queued = view.task().name("first").key(1).submit(|it| *it).unwrap();
    let refused = view.submit(|it| *it + 1).unwrap_err();
    assert_eq!(refused.reason(), Reason::Saturated);
    assert_eq!(refused.into_task()(&mut 6), 7);
    assert!(pool.shutdown_now().is_empty());
    assert!(matches!(outcome(queued), Err(TaskError::Cancelled)));
    gate.open();
    finish(&pool);
}

#[test]
fn a_task_that_is_joined_while_the_state_is_lent_gets_another() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (view, dropped) = connections(&pool);
    let inner = view.clone();
    let numbers = view.run(move |outer| {
        let nested = [(); 2].map(|()| inner.submit(|it| it.number).unwrap().join().unwrap());
        (outer.number, nested)
    });
    assert_eq!(outcome(numbers).unwrap(), (0, [1, 1]));
    assert_eq!((number(&view), dropped.events()), (0, vec![(1, true)]));
    finish(&pool);
}

#[test]
fn dropping_one_of_two_views_drops_its_states_on_sleeping_workers_after_its_last_task() {
    let pool = sized(3, 3, 10).build().unwrap();
    let ((view, dropped), (other, others_dropped)) = (connections(&pool), connections(&pool));
    connect_all(&view, 3);
    connect_all(&other, 3);
    let last = view.task().after(HOUR).submit(|_| ()).unwrap();
    drop(view);
    assert!(number(&other) < 3 && dropped.events().is_empty());

    last.cancel();
    becomes(vec![(0, true), (1, true), (2, true)], || sorted(&dropped));
    assert_eq!(
        (pool.stats().threads, others_dropped.events().len()),
        (3, 0)
    );
    finish(&pool);
}

#[test]
fn a_worker_drops_a_dropped_views_state_before_its_backlog() {
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    let (view, dropped) = connections(&pool);
    number(&view);
    let (gate, seen) = (occupy(&pool, 1), dropped.clone());
    let next = pool.submit(move || seen.events()).unwrap();
    drop(view);
    gate.open();
    assert_eq!(outcome(next).unwrap(), [(0, true)]);
    finish(&pool);
}

#[test]
fn a_worker_that_is_dropping_a_state_is_not_counted_on() {
    let pool = sized(1, 2, 10)
        .growth(livepool::Growth::Eager)
        .build()
        .unwrap();
    let gate = Gate::default();
    let slow = gate.clone();
    let view = pool.with_state(move || {
        let slow = slow.clone();
        Ok::<_, String>(OnDrop(move || slow.pass()))
    });
    outcome(view.run(|_| ())).unwrap();
    drop(view);
    gate.await_arrivals(1);
    outcome(pool.run(|| ())).unwrap();
    gate.open();
    finish(&pool);
}

#[test]
fn a_task_whose_deadline_comes_while_its_state_is_made_expires_and_the_state_is_kept() {
    let (pool, made) = (sized(1, 1, 4).build().unwrap(), Counter::default());
    let count = made.clone();
    let view = pool.with_state(move || {
        eventually(livepool::stop_requested);
        Ok::<_, String>(count.add())
    });
    let mut tries = 0;
    while made.get() == 0 {
        tries += 1;
        let task = view
            .task()
            .deadline(std::time::Instant::now() + BRIEF * tries);
        assert!(matches!(outcome(task.run(|_| ())), Err(TaskError::Expired)));
    }
    assert_eq!(outcome(view.run(|it| *it)).unwrap(), 0);
    assert_eq!(finish(&pool).expired, u64::from(tries));
}

#[test]
fn a_view_keeps_its_pool_running() {
    let (view, dropped) = connections(&sized(1, 1, 1).build().unwrap());
    assert_eq!(number(&view), 0);
    drop(view);
    becomes(vec![(0, true)], || dropped.events());
}
