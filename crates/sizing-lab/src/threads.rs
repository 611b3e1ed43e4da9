//! A load on real pools.

use std::sync::{Arc, mpsc};
use std::thread::{self, sleep};
use std::time::Duration;

use livepool::{Growth, Pool};
use rustix::time::{ClockId, clock_gettime};

use crate::live::{Live, Ticket};
use crate::load::{Arrivals, Load, Work};
use crate::record::{Record, Sizing};

#[derive(Clone)]
struct Client {
    live: Arc<Live>,
    pool: Pool,
}

fn compute(seconds: f64) {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let end = used() + Duration::from_secs_f64(seconds);
    while used() < end {}
}

impl Client {
    fn submit(&self, work: Work) {
        let (client, ticket) = (self.clone(), self.live.submit(work));
        if self.pool.execute(move || client.run(ticket)).is_err() && !self.live.is_over() {
            self.live.reject(ticket);
        }
    }

    fn run(self, ticket: Ticket) {
        let (live, load) = (&self.live, self.live.load);
        if live.is_over() {
            return;
        }
        live.start(ticket);
        let is_good = match load.arrivals {
            Arrivals::Parents(_) => self.in_child(ticket),
            _ => self.work(ticket),
        };
        live.end(ticket, is_good);
        if !is_good && load.reports_failures {
            livepool::report_failure();
        }
        if !matches!(load.arrivals, Arrivals::Random(..)) {
            self.submit(live.more_work());
        }
    }

    fn work(&self, ticket: Ticket) -> bool {
        compute(ticket.work.cpu);
        let (wait, is_good) = self.live.call(ticket);
        sleep(wait);
        is_good
    }

    fn in_child(&self, ticket: Ticket) -> bool {
        let (client, (done, child)) = (self.clone(), mpsc::channel());
        let _ = self
            .pool
            .execute(move || _ = done.send(client.work(ticket)));
        child.recv_timeout(self.live.until(f64::INFINITY)) == Ok(true)
    }
}

pub fn run(load: &Load, sizing: Sizing, seed: u64) -> Record {
    let pool = |_| {
        let pool = Pool::builder("lab").queue_capacity(load.queue_capacity);
        let pool = match sizing {
            Sizing::Fixed(size) => pool.core_size(size).max_size(size),
            _ => pool
                .core_size(1)
                .max_size(load.max_size)
                .growth(Growth::Auto),
        };
        let target = load.target_run_time.map(Duration::from_secs_f64);
        target
            .into_iter()
            .fold(pool, |pool, it| pool.target_run_time(it))
            .build()
            .unwrap()
    };
    let pools = Vec::from_iter((0..load.pools).map(pool));
    let schedules = Vec::from_iter((0..load.pools).map(|it| load.schedule(it, seed)));
    let live = &Arc::new(Live::new(load, seed));
    thread::scope(|scope| {
        for _ in 0..load.busy_neighbours {
            scope.spawn(|| while !live.is_over() {});
        }
        for (pool, schedule) in pools.iter().cloned().zip(schedules) {
            let client = Client {
                live: Arc::clone(live),
                pool,
            };
            scope.spawn(move || {
                for (time, work) in schedule {
                    sleep(live.until(time));
                    client.submit(work);
                }
            });
        }
        while !live.is_over() {
            live.note_size(pools.iter().map(|it| it.stats().threads).sum());
            sleep(Duration::from_millis(50));
        }
    });
    pools.iter().for_each(Pool::shutdown);
    assert!(
        pools
            .iter()
            .all(|it| it.await_termination(Duration::from_secs(600)))
    );
    live.record()
}
