//! Workloads for what most peers cannot do. Their yardstick is a plain `spawn_blocking` task.

use std::convert::Infallible;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use livepool::{Pool, TaskBuilder};

use crate::pools::Executor;
use crate::proof;
use crate::workloads::{Workload, cores};

/// 64 async tasks on tokio, each of which awaits one blocking task after another.
pub fn awaited<F>(
    runtime: &tokio::runtime::Runtime,
    run: impl Fn(u64) -> F + Clone + Send + 'static,
) -> Vec<f64>
where
    F: Future<Output = ()> + Send,
{
    const CALLERS: u64 = 64;
    let mut next_id = 0;
    let mut nanos_each = |calls_each: u64| {
        let start = Instant::now();
        let callers = (0..CALLERS).map(|caller| {
            let (first, run) = (next_id + caller * calls_each, run.clone());
            runtime.spawn(async move {
                for id in first..first + calls_each {
                    run(id).await;
                }
            })
        });
        for caller in Vec::from_iter(callers) {
            runtime.block_on(caller).expect("no task panics");
        }
        next_id += CALLERS * calls_each;
        let took = start.elapsed();
        proof::await_all(0..next_id);
        took.as_nanos() as f64 / (CALLERS * calls_each) as f64
    };
    nanos_each(100);
    vec![nanos_each(2000)]
}

/// The time a task in a flood, and then to fill a queue behind blocked workers and empty it, at two
/// lengths.
pub fn backlogs(pool: &impl Executor, submit: impl Fn(u64)) -> Vec<f64> {
    let mut next_id = 0;
    let mut nanos_each = |tasks: u64, blocked_workers: usize| {
        let meeting = Arc::new(Barrier::new(blocked_workers + 1));
        for meeting in vec![Arc::clone(&meeting); blocked_workers] {
            pool.execute(move || {
                meeting.wait();
                meeting.wait();
            });
        }
        meeting.wait();
        let start = Instant::now();
        (next_id..next_id + tasks).for_each(&submit);
        next_id += tasks;
        meeting.wait();
        (proof::await_all(0..next_id) - start).as_nanos() as f64 / tasks as f64
    };
    nanos_each(10_000, 0);
    vec![
        nanos_each(200_000, 0),
        nanos_each(20_000, cores()),
        nanos_each(200_000, cores()),
    ]
}

/// [`backlogs`] of tasks that have the option that `workload` is named for.
pub fn backlogs_with_option(pool: &Pool, workload: Workload) -> Vec<f64> {
    fn each<'a>(
        pool: &'a Pool,
        options: impl Fn(TaskBuilder<'a>, u64) -> TaskBuilder<'a>,
    ) -> Vec<f64> {
        let submit = |id| options(pool.task(), proof::hash(id)).execute(proof::task(id, || {}));
        backlogs(pool, |id| submit(id).expect("accepted"))
    }

    const MINUTE: Duration = Duration::from_secs(60);
    let deadline = Instant::now() + MINUTE;
    match workload {
        Workload::Keyed => each(pool, |it, random| it.key(random % 1000)),
        Workload::Prioritised => each(pool, |it, random| it.priority((random % 100) as i32 + 1)),
        // The delays are short, so that waiting for the last task adds little to the time.
        Workload::Delayed => each(pool, |it, random| {
            it.after(Duration::from_micros(random % 1000 + 1))
        }),
        Workload::Named => each(pool, |it, _| it.name("invoice")),
        Workload::Grouped => each(pool, |it, random| it.group(random % 1000)),
        Workload::ManyGroups => each(pool, |it, random| it.group(random % 100_000)),
        Workload::WithDeadline => each(pool, |it, _| it.deadline(deadline)),
        Workload::WithState => {
            let view = pool.with_state(|| Ok::<u64, Infallible>(0));
            backlogs(pool, |id| {
                let task = proof::task(id, || {});
                view.execute(|calls| *calls += (task(), 1).1)
                    .expect("accepted");
            })
        }
        _ => {
            let timed =
                pool.update(|it| (it.queue_timeout, it.run_timeout) = (Some(MINUTE), Some(MINUTE)));
            timed.expect("valid settings");
            backlogs(pool, |id| Executor::execute(pool, proof::task(id, || {})))
        }
    }
}
