//! What one thread or process does to itself does not leak into a pool. Each test runs in a process
//! of its own, since it is about what that process did first.

#![cfg(all(target_os = "linux", not(livepool_portable)))]

mod support;

use std::process::Command;
use std::{env, fs, thread};

use livepool::{Growth, Pool};
use rustix::process::{
    Pid, Resource, Rlimit, WaitOptions, getpriority_process, setpriority_process, setrlimit,
    waitpid,
};
use rustix::thread::{
    CapabilitySet, CpuSet, capabilities, sched_getaffinity, sched_getcpu, sched_setaffinity,
    set_capabilities,
};
use support::*;

/// Runs the calling test again in a new process, where it runs `test`.
fn in_own_process(test: impl FnOnce()) {
    const MARK: &str = "LIVEPOOL_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    // With one test thread, the test would run on the main thread.
    child.args(["--exact", &name, "--test-threads", "2"]);
    let output = child.env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
}

/// The calling thread's nice value, and how many CPUs it may use.
fn scheduling() -> (i32, u32) {
    scheduling_of(None)
}

fn scheduling_of(thread: Option<Pid>) -> (i32, u32) {
    let cpus = sched_getaffinity(thread).unwrap().count();
    (getpriority_process(thread).unwrap(), cpus)
}

fn pin() {
    let mut one = CpuSet::new();
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
}

/// Runs `act` on a thread that is pinned to one CPU, and nicer than this one.
fn in_the_background<T: Send>(act: impl FnOnce() -> T + Send) -> T {
    let background = || {
        pin();
        setpriority_process(None, scheduling().0 + 1).unwrap();
        act()
    };
    thread::scope(|threads| threads.spawn(background).join().unwrap())
}

/// Like most services, this thread and those that it starts can then only get nicer.
fn give_up_privileges() {
    let (current, maximum) = (Some(0), Some(0));
    setrlimit(Resource::Nice, Rlimit { current, maximum }).unwrap();
    let mut sets = capabilities(None).unwrap();
    sets.effective.remove(CapabilitySet::SYS_NICE);
    set_capabilities(None, sets).unwrap();
}

/// Each of the process's threads that has this name.
fn threads_named(name: &str) -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let has_name = |it: &fs::DirEntry| {
        fs::read_to_string(it.path().join("comm")).is_ok_and(|it| it.trim_end() == name)
    };
    let id = |it: fs::DirEntry| Pid::from_raw(it.file_name().to_str()?.parse().ok()?);
    threads.filter(has_name).filter_map(id).collect()
}

fn workers_follow_their_builder() {
    let foreground = scheduling();
    let background = in_the_background(scheduling);
    let nice_pool = in_the_background(|| sized(1, 1, 4).build().unwrap());
    let pool = sized(1, 2, 4).growth(Growth::Eager).build().unwrap();

    let first = in_the_background(|| pool.submit(scheduling).unwrap());
    assert_eq!(outcome(first).unwrap(), foreground);
    assert_eq!(on_worker(&nice_pool, |_| scheduling()), background);

    // It is the timer that finds that the second worker is needed.
    let gate = occupy(&pool, 1);
    let delayed = in_the_background(|| pool.task().after(BRIEF).run(scheduling));
    assert_eq!(outcome(delayed).unwrap(), foreground);
    let timers = threads_named("livepool-timer").into_iter();
    assert!(
        timers
            .map(|it| scheduling_of(Some(it)))
            .any(|it| it == foreground)
    );
    gate.open();
}

#[test]
fn a_worker_is_scheduled_like_the_thread_that_built_its_pool() {
    in_own_process(workers_follow_their_builder);
}

#[test]
fn that_holds_in_a_process_that_may_not_lower_a_nice_value() {
    in_own_process(|| {
        give_up_privileges();
        workers_follow_their_builder();
    });
}

/// The nice value of each worker of the pool `test`, in order of their numbers.
fn nice_values(pool: &Pool) -> Vec<i32> {
    let threads = (pool.workers().into_iter()).flat_map(|it| threads_named(&it.thread_name));
    threads.map(|it| scheduling_of(Some(it)).0).collect()
}

#[test]
fn nice_reaches_new_busy_and_sleeping_workers_and_no_other_thread() {
    in_own_process(|| {
        let own = scheduling().0;
        let (pool, other) = (sized(2, 2, 4).nice(own + 3), Pool::builder("other"));
        let (pool, other) = (pool.build().unwrap(), other.build().unwrap());
        let gate = occupy(&pool, 1);
        let on_other = move |_| on_worker(&other, |_| scheduling().0);
        assert_eq!(on_worker(&pool, on_other), own);
        assert_eq!(nice_values(&pool), [own + 3; 2]);

        pool.update(|it| it.nice = Some(own + 5)).unwrap();
        assert_eq!(
            (nice_values(&pool), scheduling().0),
            (vec![own + 5; 2], own)
        );
        let may_lower = thread::spawn(move || setpriority_process(None, own - 1).is_ok());
        let expected = if may_lower.join().unwrap() {
            own
        } else {
            own + 5
        };
        pool.update(|it| it.nice = None).unwrap();
        assert_eq!(nice_values(&pool), [expected; 2]);
        let refusal = pool.update(|it| it.nice = Some(20)).unwrap_err();
        assert_eq!(refusal.to_string(), "nice is 20, not from -20 to 19");
        gate.open();
    });
}

#[test]
fn a_spawners_thread_has_the_setting_only_while_it_is_a_worker() {
    in_own_process(|| {
        let (own, left, seen) = (scheduling().0, Gate::default(), Log::new());
        let (held, log) = (left.clone(), seen.clone());
        let builder = sized(0, 1, 4).keep_alive(BRIEF).nice(own + 2);
        let builder = builder.spawner(move |worker| {
            let (held, log) = (held.clone(), log.clone());
            thread::spawn(move || {
                worker.run();
                held.pass();
                log.add((scheduling().0, setpriority_process(None, own - 1).is_ok()));
            });
            Ok(())
        });
        let pool = builder.build().unwrap();
        assert_eq!(on_worker(&pool, |_| scheduling().0), own + 2);
        left.await_arrivals(1);
        pool.update(|it| it.nice = Some(own + 9)).unwrap();
        left.open();
        becomes(1, || seen.events().len());
        let (after, may_lower) = seen.events()[0];
        assert_eq!(after, if may_lower { own } else { own + 2 });
    });
}

#[cfg(feature = "config")]
#[test]
fn a_value_that_the_system_refuses_is_a_warning() {
    in_own_process(|| {
        give_up_privileges();
        let (own, registry) = (scheduling().0, livepool::Registry::new());
        let pool = registry.pool(sized(1, 1, 4).nice(own - 1)).unwrap();
        let assert_warns_of = |nice: &str| {
            let start = format!("pool \"test\": nice {nice} is not in force on every worker");
            let warnings = registry.warnings();
            assert!(warnings.concat().starts_with(&start), "{warnings:?}");
        };
        assert_warns_of(&(own - 1).to_string());
        assert_eq!(on_worker(&pool, |_| scheduling().0), own);
        assert_warns_of(&(own - 1).to_string());

        pool.update(|it| it.nice = Some(own + 4)).unwrap();
        assert_eq!(registry.warnings(), [""; 0]);
        pool.update(|it| it.nice = None).unwrap();
        assert_warns_of("none");
        assert_eq!(nice_values(&pool), [own + 4]);
    });
}

#[cfg(feature = "tracing")]
#[test]
fn a_value_that_the_system_refuses_is_one_event() {
    in_own_process(|| {
        give_up_privileges();
        let log = tempfile::NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap());
        tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
        let pool = sized(3, 3, 4).nice(scheduling().0 - 1).build().unwrap();
        occupy(&pool, 3).open();
        let log = fs::read_to_string(log.path()).unwrap();
        assert_eq!(log.matches("CAP_SYS_NICE").count(), 1, "{log}");
    });
}

#[test]
fn the_default_size_is_the_processs_cpus_even_on_a_pinned_thread() {
    in_own_process(|| {
        let default_size = || Pool::builder("any").build().unwrap().settings().max_size;
        let cpus = thread::available_parallelism().unwrap().get();
        assert_eq!(
            (in_the_background(default_size), default_size()),
            (cpus, cpus)
        );
    });
}

#[test]
fn the_name_that_the_system_shows_keeps_the_threads_number() {
    in_own_process(|| {
        let pool = Pool::builder("payment-gateway-calls").core_size(12);
        let pool = pool.build().unwrap();
        let gate = occupy(&pool, 12);
        assert_eq!(threads_named("payment-gatew-1").len(), 1);
        assert_eq!(threads_named("payment-gate-12").len(), 1);
        assert_eq!(pool.workers()[11].thread_name, "payment-gateway-calls-12");
        gate.open();
    });
}

/// Whether `act` returns true in a forked child.
#[allow(unsafe_code, reason = "there is no safe way to fork")]
fn holds_after_fork(act: impl FnOnce() -> bool + std::panic::UnwindSafe) -> bool {
    unsafe extern "C" {
        fn fork() -> i32;
        safe fn _exit(status: i32) -> !;
    }
    // SAFETY: the process's other threads are asleep and hold no lock, and the child never returns.
    match Pid::from_raw(unsafe { fork() }) {
        None => _exit((!std::panic::catch_unwind(act).unwrap_or(false)).into()),
        child => {
            waitpid(child, WaitOptions::empty())
                .unwrap()
                .unwrap()
                .1
                .exit_status()
                == Some(0)
        }
    }
}

#[test]
fn a_pool_works_in_full_in_a_forked_child_unless_it_had_workers_before() {
    fn runs_a_delayed_task(pool: &Pool) -> bool {
        let ran = pool.task().after(BRIEF).run(|| {}).wait(PATIENCE / 4);
        pool.shutdown();
        ran && pool.await_termination(PATIENCE)
    }

    in_own_process(|| {
        give_up_privileges();
        let build = || Pool::builder("any").build().unwrap();
        assert!(runs_a_delayed_task(&build()));
        let unused = build();
        assert!(holds_after_fork(|| runs_a_delayed_task(&build())));
        assert!(holds_after_fork(|| runs_a_delayed_task(&unused)));
        assert!(holds_after_fork(|| {
            pin();
            build().settings().max_size == 1
        }));
    });
}
