//! One pool as a fluid, in steps of half a second. Single tasks would take too long to simulate.

pub const TICK: f32 = 0.5;

#[derive(Clone, Copy)]
pub struct Settings {
    pub size: f32,
    pub queue_capacity: f32,
    /// True if a task that does not fit waits for room, and is not rejected.
    pub blocks: bool,
}

#[derive(Default)]
pub struct Queue {
    pub backlog: f32,
    pub in_use: f32,
}

/// What happened in one tick.
#[derive(Clone, Copy, Default)]
pub struct Flow {
    pub submitted: f32,
    pub completed: f32,
    pub rejected: f32,
    pub wait: f32,
    pub run: f32,
}

impl Queue {
    pub fn tick(&mut self, settings: Settings, submitted: f32, run: f32) -> Flow {
        let (size, capacity) = (settings.size, settings.size / run * TICK);
        let (earlier, present) = (self.backlog, self.backlog + submitted);
        let completed = present.min(capacity);
        let room = if settings.blocks {
            f32::MAX
        } else {
            settings.queue_capacity
        };
        self.backlog = (present - completed).min(room);
        self.in_use = size * completed / capacity;
        // Sakasegawa's formula gives the waits that chance causes within the tick.
        let load = (completed / capacity).min(0.9);
        let by_chance = run * load.powf((2.0 * size + 2.0).sqrt() - 1.0) / (size * (1.0 - load));
        Flow {
            submitted,
            completed,
            rejected: present - completed - self.backlog,
            wait: earlier.max(self.backlog) * run / size + by_chance,
            run,
        }
    }
}
