//! What the runs on real threads and real tasks share: the clock, the downstream and the record.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::load::{Load, Work};
use crate::record::{Ended, Record};
use crate::service::Service;

pub struct Live {
    pub load: Load,
    began: Instant,
    service: Mutex<Service>,
    record: Mutex<Record>,
    random: Mutex<Rng>,
}

/// A task that has been submitted.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub work: Work,
    place: usize,
}

impl Live {
    pub fn new(load: &Load, seed: u64) -> Self {
        Self {
            load: *load,
            began: Instant::now(),
            service: Mutex::default(),
            record: Mutex::default(),
            random: Mutex::new(Rng::with_seed(!seed)),
        }
    }

    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn is_over(&self) -> bool {
        self.now() >= self.load.seconds
    }

    /// Returns how long it is until then, or until the end of the run if that comes first.
    pub fn until(&self, time: f64) -> Duration {
        Duration::from_secs_f64((time.min(self.load.seconds) - self.now()).max(0.0))
    }

    pub fn more_work(&self) -> Work {
        self.load
            .work(self.load.length, &mut self.random.lock().unwrap())
    }

    pub fn submit(&self, work: Work) -> Ticket {
        let (tasks, end) = (&mut self.record.lock().unwrap().tasks, self.load.seconds);
        tasks.push(Ended {
            submitted: self.now(),
            started: end,
            ended: end,
            useful: 0.0,
        });
        Ticket {
            work,
            place: tasks.len() - 1,
        }
    }

    pub fn reject(&self, ticket: Ticket) {
        let mut record = self.record.lock().unwrap();
        record.rejections.push(self.now());
        let never = f64::INFINITY;
        record.tasks[ticket.place] = Ended {
            submitted: never,
            started: never,
            ended: never,
            useful: 0.0,
        };
    }

    pub fn start(&self, ticket: Ticket) {
        self.record.lock().unwrap().tasks[ticket.place].started = self.now();
    }

    /// Returns for how long the caller has to wait, and whether its call then succeeds.
    pub fn call(&self, ticket: Ticket) -> (Duration, bool) {
        let (end, is_good) = self
            .service
            .lock()
            .unwrap()
            .call(&self.load, self.now(), ticket.work);
        (self.until(end), is_good)
    }

    pub fn end(&self, ticket: Ticket, is_good: bool) {
        let task = &mut self.record.lock().unwrap().tasks[ticket.place];
        task.ended = self.now();
        task.useful = if is_good {
            ticket.work.length() / self.load.length
        } else {
            0.0
        };
    }

    pub fn note_size(&self, size: usize) {
        self.record.lock().unwrap().sizes.push((self.now(), size));
    }

    pub fn record(&self) -> Record {
        self.record.lock().unwrap().clone()
    }
}
