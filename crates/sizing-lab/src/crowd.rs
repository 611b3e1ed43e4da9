//! What very many automatic pools cost the timer's thread.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use livepool::{Growth, Pool};

use crate::record::quantile;

const RUN: Duration = Duration::from_secs(10);

/// Returns the seconds of CPU that the timer's thread has used. It needs Linux.
pub fn timer_cpu() -> f64 {
    let threads = std::fs::read_dir("/proc/self/task")
        .expect("this needs Linux")
        .flatten();
    let read =
        |thread: &std::fs::DirEntry, file| std::fs::read_to_string(thread.path().join(file)).ok();
    let timers =
        threads.filter(|it| read(it, "comm").is_some_and(|name| name.trim() == "livepool-timer"));
    timers
        .filter_map(|it| {
            read(&it, "schedstat")?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        })
        .sum::<f64>()
        / 1e9
}

/// Gives each pool a task of 400 ms at this interval. Returns the timer's share of a core, and the
/// 99th percentile of how late another pool's delayed tasks were meanwhile.
pub fn run(pools: usize, growth: Growth, every: Duration) -> (f64, f64) {
    let pool = |_| {
        Pool::builder("lab")
            .core_size(1)
            .max_size(2)
            .growth(growth)
            .build()
            .unwrap()
    };
    let pools = Vec::from_iter((0..pools as u32).map(pool));
    let other = Pool::builder("delays").build().unwrap();
    let (began, cpu, (done, lateness)) = (Instant::now(), timer_cpu(), mpsc::channel());
    for (index, pool) in (0..)
        .zip(pools.iter().cycle())
        .take_while(|_| began.elapsed() < RUN)
    {
        sleep((every * index / pools.len() as u32).saturating_sub(began.elapsed()));
        pool.execute(|| sleep(Duration::from_millis(400))).unwrap();
        if index % 20 == 0 {
            let (delay, done) = (Duration::from_millis(7), done.clone());
            let due = Instant::now() + delay;
            other
                .task()
                .after(delay)
                .execute(move || _ = done.send(due.elapsed().as_secs_f64()))
                .unwrap();
        }
    }
    let share = (timer_cpu() - cpu) / began.elapsed().as_secs_f64();
    pools.iter().for_each(|it| drop(it.shutdown_now()));
    assert!(pools.iter().all(|it| it.await_termination(RUN)));
    (share, quantile(lateness.try_iter(), 0.99))
}
