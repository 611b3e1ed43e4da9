//! An external pool as a registry sees it. Readers get its latest reading, and never call the program.
//!
//! One thread takes the readings. A resize has a thread of its own, so a callback that hangs holds
//! up neither the other callback nor whoever made the change.

use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use super::{External, Read, Resize, Usage};
use crate::member::{Layered, Member, Observation, State, Verdicts};
use crate::settings::{InvalidSettings, Kind, Layers, MAX_WEIGHT, Setting, Settings, UNKNOWN_SIZE};
use crate::stats::{Detail, Stats, WorkerInfo};
use crate::sync::{Condvar, Mutex, Nanos, now};
use crate::task::{Contained, Task, attempt, contain};

const READ_EVERY: Duration = Duration::from_millis(100);
/// How long `attach` waits for the first reading, and a change for its resize, so that a quick
/// callback has had its effect when they return.
const PATIENCE: Duration = Duration::from_millis(250);
/// A callback that has run for this long is reported, as is a size that has been wrong for as long. A
/// resize that has failed is tried again after it.
const SLOW: Nanos = 1_000_000_000;

pub(crate) struct Watcher {
    name: String,
    /// The thread that resizes takes this lock, and at the end the one that reads.
    resize: Option<Contained<Mutex<Option<Resize>>>>,
    guarded: Mutex<Guarded>,
    changed: Condvar,
}

struct Guarded {
    settings: Settings,
    layered: Weak<Layered>,
    is_closed: bool,
    /// The latest reading that succeeded.
    usage: Option<Usage>,
    reading: Calls,
    resizing: Calls,
    /// The size that the pool has without livepool. It is the code's layer.
    own: Option<usize>,
    /// The size that was last given to the callback, unless the pool has its own size again.
    given: Option<usize>,
    /// The largest size that it may have had since the latest reading.
    unread: usize,
    /// Since when the readings have had another size than the settings.
    differs_since: Option<Nanos>,
    /// The use, integrated over the seconds up to the time beside it.
    busy: (f64, Nanos),
}

/// How one callback is doing.
#[derive(Default)]
struct Calls {
    running_since: Option<Nanos>,
    ended: Nanos,
    /// Why the latest call failed.
    failure: Option<String>,
}

impl Calls {
    fn trouble(&self) -> Option<String> {
        match self.running_since.map(|it| now().saturating_sub(it)) {
            Some(time @ SLOW..) => Some(format!("has not returned for {} s", time / SLOW)),
            _ => self.failure.clone(),
        }
    }

    fn end(&mut self, has_panicked: bool) {
        // The panic's message is left to the panic hook, since it may quote a connection string.
        (self.running_since, self.failure) = (None, has_panicked.then(|| "panicked".into()));
        self.ended = now();
    }

    fn refused(&mut self, error: &io::Error) {
        self.end(false);
        self.failure = Some(format!("has no thread: {error}"));
    }
}

impl Watcher {
    /// Starts the readings, and gives the first a moment to come.
    pub(crate) fn start(name: &str, external: External) -> Arc<Self> {
        let watcher = Arc::new(Self {
            name: name.to_owned(),
            resize: external
                .resize
                .map(|it| Contained::new(Mutex::new(Some(it)))),
            guarded: Mutex::new(Guarded {
                settings: Settings::built_in(Kind::External),
                layered: Weak::new(),
                is_closed: false,
                usage: None,
                reading: Calls::default(),
                resizing: Calls::default(),
                own: None,
                given: None,
                unread: 0,
                differs_since: None,
                busy: (0.0, now()),
            }),
            changed: Condvar::default(),
        });
        let (this, read) = (Arc::clone(&watcher), external.read);
        if let Err(error) = spawn(move || this.keep_reading(read)) {
            watcher.guarded.lock().reading.refused(&error);
        }
        drop((watcher.changed).wait_until(
            watcher.guarded.lock(),
            Some(PATIENCE),
            Guarded::has_read,
        ));
        watcher
    }

    /// Adds what the pool itself has to say to its layers.
    pub(crate) fn describe(&self, layers: &mut Layers) {
        layers.has_fixed_size = self.resize.is_none();
        if let Some(size) = self.guarded.lock().own {
            layers.code.set(Setting::MaxSize(size));
        }
    }

    pub(crate) fn belong_to(&self, layered: &Arc<Layered>) {
        self.guarded.lock().layered = Arc::downgrade(layered);
    }

    pub(crate) fn stop(&self) {
        self.guarded.lock().is_closed = true;
        self.changed.notify_all();
    }

    fn keep_reading(self: Arc<Self>, mut read: Read) {
        let (mut guarded, mut described) = (self.guarded.lock(), None);
        while !guarded.is_closed {
            let began = now();
            guarded.reading.running_since = Some(began);
            drop(guarded);
            let usage = attempt(&mut read);

            guarded = self.guarded.lock();
            let time = now();
            guarded.busy = (guarded.busy_at(time), time);
            guarded.reading.end(usage.is_none());
            usage
                .into_iter()
                .for_each(|it| guarded.take_reading(it, began));
            let (size, layered) = (guarded.own, Weak::clone(&guarded.layered));
            let is_budgeted = guarded.settings.fleet_max_size.is_some();
            let must_retry =
                guarded.resizing.failure.is_some() && time > guarded.resizing.ended + SLOW;
            drop(guarded);
            self.changed.notify_all();

            if let Some(layered) = layered.upgrade().filter(|_| size != described) {
                self.follow_own_size(&layered);
                described = size;
                // The program may have made its pool larger than its share.
                if is_budgeted {
                    Arc::clone(&self).follow_up();
                }
            }
            if must_retry {
                Arc::clone(&self).follow_up();
            }
            let is_closed = |it: &mut Guarded| it.is_closed;
            guarded = (self.changed).wait_until(self.guarded.lock(), Some(READ_EVERY), is_closed);
        }
        drop(guarded);
        contain(|| drop(read));
        let resize = self.resize.as_ref().and_then(|it| it.lock().take());
        contain(|| drop(resize));
    }

    /// The program may resize its pool without livepool, and the settings then say so.
    fn follow_own_size(&self, layered: &Layered) {
        // An external pool has no validator to ask.
        let revision = layered.revise(&mut Verdicts::default(), |layers, _| {
            self.describe(layers);
            Ok::<_, InvalidSettings>(())
        });
        if let Ok(revision) = revision {
            // This is no change of livepool's, so nothing is resized and nothing is recorded.
            drop(revision.commit(|_| {}));
        }
    }

    fn keep_resizing(&self, resize: &Mutex<Option<Resize>>) {
        // A slow first reading is waited for, since only it can tell which size to go back to.
        let longest = Some(Duration::from_nanos(SLOW));
        let mut guarded =
            (self.changed).wait_until(self.guarded.lock(), longest, Guarded::has_read);
        let (mut has_panicked, mut is_retry) = (false, guarded.resizing.failure.is_some());
        while let Some(size) = guarded.size_to_give(std::mem::take(&mut is_retry)) {
            (guarded.given, guarded.resizing.running_since) = (Some(size), Some(now()));
            guarded.unread = guarded.unread.max(size);
            drop(guarded);
            has_panicked = contain(|| resize.lock().iter_mut().for_each(|it| it(size)));
            guarded = self.guarded.lock();
        }
        guarded.resizing.end(has_panicked);
        if guarded.given == guarded.own && !has_panicked {
            guarded.given = None;
        }
        self.changed.notify_all();
    }
}

fn spawn(body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = thread::Builder::new().name("livepool-extern".into());
    thread.spawn(body).map(drop)
}

impl Guarded {
    fn has_read(&mut self) -> bool {
        self.usage.is_some() || self.reading.failure.is_some()
    }

    fn take_reading(&mut self, usage: Usage, began: Nanos) {
        self.usage = Some(usage);
        // A reading that began before the last resize ended may have the size from before it.
        if self.resizing.running_since.is_none() && began >= self.resizing.ended {
            self.unread = 0;
        }
        if self.given.is_none() && began >= self.resizing.ended {
            self.own = Some(usage.size).filter(|it| (1..=MAX_WEIGHT).contains(it));
        }
        let differs = usage.size != self.settings.max_size;
        self.differs_since = differs.then(|| self.differs_since.unwrap_or(began));
    }

    fn size_to_give(&self, is_retry: bool) -> Option<usize> {
        let (wanted, has) = (self.settings.max_size, self.given.or(self.own));
        let is_due = is_retry || Some(wanted) != has;
        (wanted != UNKNOWN_SIZE && is_due && !self.is_closed).then_some(wanted)
    }

    /// Says why the pool may not have the size in its settings.
    fn wrong_size(&self) -> Option<String> {
        let wanted = self.settings.max_size;
        if wanted == UNKNOWN_SIZE {
            let size = self.given?;
            return Some(format!("it keeps the size {size}: its own was never known"));
        } else if let Some(trouble) = self.resizing.trouble() {
            return Some(format!("its size may not be {wanted}: on_resize {trouble}"));
        }
        let since = self.differs_since?.max(self.resizing.ended);
        let size = self
            .usage
            .filter(|_| self.reading.ended > since + SLOW)?
            .size;
        Some(format!(
            "its library reports the size {size}, and not {wanted}"
        ))
    }

    fn busy_at(&self, time: Nanos) -> f64 {
        let in_use = self.usage.map_or(0, |it| it.in_use);
        self.busy.0 + in_use as f64 * time.saturating_sub(self.busy.1) as f64 / 1e9
    }
}

impl Member for Watcher {
    fn name(&self) -> &str {
        &self.name
    }

    fn state(&self) -> State {
        match self.guarded.lock().is_closed {
            true => State::Terminated,
            false => State::Running,
        }
    }

    fn settings(&self) -> Settings {
        self.guarded.lock().settings.clone()
    }

    fn apply(&self, settings: Settings) -> Settings {
        let mut guarded = self.guarded.lock();
        guarded.differs_since = None;
        std::mem::replace(&mut guarded.settings, settings)
    }

    fn follow_up(self: Arc<Self>) {
        let mut guarded = self.guarded.lock();
        // A thread that is resizing looks at the settings again when its call returns.
        let is_resizing = guarded.resizing.running_since.is_some();
        let size = guarded.size_to_give(guarded.resizing.failure.is_some());
        if self.resize.is_none() || is_resizing || size.is_none() {
            return;
        }
        guarded.resizing.running_since = Some(now());
        let this = Arc::clone(&self);
        if let Err(error) = spawn(move || this.resize.iter().for_each(|it| this.keep_resizing(it)))
        {
            guarded.resizing.refused(&error);
        }
    }

    fn await_follow_up(&self, began: Nanos) {
        let left = PATIENCE.saturating_sub(Duration::from_nanos(now().saturating_sub(began)));
        let has_ended = |it: &mut Guarded| it.resizing.running_since.is_none();
        drop((self.changed).wait_until(self.guarded.lock(), Some(left), has_ended));
    }

    fn observe(&self) -> Observation {
        let state = self.state();
        let (guarded, at) = (self.guarded.lock(), now());
        let is_current = state == State::Running && guarded.reading.trouble().is_none();
        let usage = guarded.usage.filter(|_| is_current);
        let stats = usage.map(|it| Stats {
            in_use: it.in_use,
            limit: it.size,
            queued: it.waiting.unwrap_or(0),
            ..Stats::default()
        });
        Observation {
            at,
            state,
            settings: guarded.settings.clone(),
            share: None,
            stats: stats.unwrap_or_default(),
            detail: match usage.map(|it| it.waiting) {
                None => Detail::Nothing,
                Some(None) => Detail::Use,
                Some(Some(_)) => Detail::Queue,
            },
            has_work_due: false,
            longest: Vec::new(),
            groups: Vec::new(),
            busy: guarded.busy_at(at),
        }
    }

    fn held(&self) -> usize {
        let guarded = self.guarded.lock();
        let read = guarded.usage.map(|it| it.size.max(it.in_use));
        read.unwrap_or(0).max(guarded.unread)
    }

    fn warnings(&self) -> Vec<String> {
        let guarded = self.guarded.lock();
        let reading = guarded.reading.trouble();
        let reading = reading.map(|it| format!("its figures are unknown: its callback {it}"));
        reading.into_iter().chain(guarded.wrong_size()).collect()
    }

    fn workers(&self) -> Vec<WorkerInfo> {
        Vec::new()
    }

    /// The pool is the program's to shut down, so this only ends the watching.
    fn close(self: Arc<Self>, _: State) -> Vec<Task> {
        self.stop();
        Vec::new()
    }

    fn await_termination(&self, _: Duration) -> bool {
        true
    }
}
