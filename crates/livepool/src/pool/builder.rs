//! Describing a pool.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::{Owner, Pool};
use crate::engine::{Around, Callbacks, Shared, TaskInfo, WorkerThread, callback};
use crate::member::{Layered, Listener, Validator};
use crate::settings::{
    Capacity, Growth, InvalidSettings, Layer, Layers, Rejection, Setting, Settings,
};

/// Describes a [`Pool`]. Made by [`Pool::builder`].
///
/// [`Settings`](crate::Settings) explains each setting and gives its default. If only one of the
/// core and maximum sizes is given, the other yields to it where they would conflict.
///
/// Hooks run under none of the pool's locks, so they may use the pool. A panic in one never costs a
/// thread. It counts in [`hook_panics`](crate::Stats::hook_panics).
///
/// ```
/// use livepool::{Growth, Pool};
///
/// let pool = Pool::builder("query").core_size(2).max_size(16).growth(Growth::Eager).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder {
    pub(crate) name: String,
    pub(crate) values: Layer,
    pub(crate) validator: Option<Validator>,
    /// `None` unless one was given.
    callbacks: Option<Callbacks>,
}

impl Builder {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            values: Layer::default(),
            validator: None,
            callbacks: None,
        }
    }

    /// Sets [`core_size`](crate::Settings::core_size).
    pub fn core_size(self, size: usize) -> Self {
        self.set(Setting::CoreSize(size))
    }

    /// Sets [`max_size`](crate::Settings::max_size).
    pub fn max_size(self, size: usize) -> Self {
        self.set(Setting::MaxSize(size))
    }

    /// Sets [`keep_alive`](crate::Settings::keep_alive).
    pub fn keep_alive(self, keep_alive: Duration) -> Self {
        self.set(Setting::KeepAlive(keep_alive))
    }

    /// Sets [`allow_core_timeout`](crate::Settings::allow_core_timeout).
    pub fn allow_core_timeout(self, allow: bool) -> Self {
        self.set(Setting::AllowCoreTimeout(allow))
    }

    /// Sets [`queue_capacity`](crate::Settings::queue_capacity): a `usize`, or
    /// [`Capacity::Unbounded`].
    pub fn queue_capacity(self, capacity: impl Into<Capacity>) -> Self {
        self.set(Setting::QueueCapacity(capacity.into()))
    }

    /// Sets [`rejection`](crate::Settings::rejection).
    pub fn rejection(self, policy: Rejection) -> Self {
        self.set(Setting::Rejection(policy))
    }

    /// Sets [`growth`](crate::Settings::growth).
    pub fn growth(self, growth: Growth) -> Self {
        self.set(Setting::Growth(growth))
    }

    /// Sets [`queue_timeout`](crate::Settings::queue_timeout).
    pub fn queue_timeout(self, timeout: Duration) -> Self {
        self.set(Setting::QueueTimeout(Some(timeout)))
    }

    /// Sets [`run_timeout`](crate::Settings::run_timeout).
    pub fn run_timeout(self, timeout: Duration) -> Self {
        self.set(Setting::RunTimeout(Some(timeout)))
    }

    /// Sets [`stop_on_run_timeout`](crate::Settings::stop_on_run_timeout).
    pub fn stop_on_run_timeout(self, stop: bool) -> Self {
        self.set(Setting::StopOnRunTimeout(stop))
    }

    /// Sets [`target_run_time`](crate::Settings::target_run_time).
    pub fn target_run_time(self, time: Duration) -> Self {
        self.set(Setting::TargetRunTime(Some(time)))
    }

    /// Sets [`max_waiting`](crate::Settings::max_waiting): a `usize`, or [`Capacity::Unbounded`].
    pub fn max_waiting(self, limit: impl Into<Capacity>) -> Self {
        self.set(Setting::MaxWaiting(limit.into()))
    }

    /// Sets [`group_max_size`](crate::Settings::group_max_size).
    pub fn group_max_size(self, size: usize) -> Self {
        self.set(Setting::GroupMaxSize(Some(size)))
    }

    /// Sets [`fleet_max_size`](crate::Settings::fleet_max_size).
    pub fn fleet_max_size(self, size: usize) -> Self {
        self.set(Setting::FleetMaxSize(Some(size)))
    }

    /// Sets [`nice`](crate::Settings::nice).
    pub fn nice(self, nice: i32) -> Self {
        self.set(Setting::Nice(Some(nice)))
    }

    /// Holds the settings to a rule of your own, from the first that the pool has. No update,
    /// document, override, undo or expiry gets past it, and its words are the refusal.
    ///
    /// `rule` gets the settings exactly as they would be in force. It runs under no lock, so it may
    /// read the pool. It may run on any thread, on several at once, and for a change that is never
    /// made. A panic is a refusal, and so is taking over ten seconds for a document or an operator.
    ///
    /// ```
    /// let pool = livepool::Pool::builder("db")
    ///     .max_size(2)
    ///     .validate(|it| if it.max_size <= 8 { Ok(()) } else { Err("SQLite takes 8".into()) })
    ///     .build()?;
    /// let refusal = pool.update(|it| it.max_size = 500).unwrap_err();
    /// assert_eq!(refusal.to_string(), "SQLite takes 8");
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// ```
    pub fn validate(
        mut self,
        rule: impl Fn(&Settings) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.validator = Some(Validator::new(rule));
        self
    }

    /// Carries a context from each task's submitter to the thread that runs it.
    ///
    /// `capture` runs on the submitter. `around` gets its result and the task, which it must call;
    /// if it does not, the task fails as if it had panicked. The task's handle resolves inside that
    /// call. A periodic job's context is captured once, for all its runs.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    ///
    /// let pool = livepool::Pool::builder("billing")
    ///     .wrap_tasks(
    ///         || TENANT.get(),
    ///         |tenant, task| {
    ///             let outer = TENANT.replace(*tenant);
    ///             task();
    ///             TENANT.set(outer);
    ///         },
    ///     )
    ///     .build()?;
    /// TENANT.set(7);
    /// assert_eq!(pool.submit(|| TENANT.get())?.join()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wrap_tasks<C: Send + 'static>(
        self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        around: impl Fn(&C, &mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        let around = Arc::new(around);
        let capture = move || -> Around {
            let (context, around) = (capture(), Arc::clone(&around));
            Box::new(move |task| around(&context, task))
        };
        self.hook(|it| it.capture = callback(Box::new(capture)))
    }

    /// Calls `hook` on the worker before each task. If it panics, the task does not run and fails
    /// with that panic. Tasks that a rejection policy runs get no hooks.
    pub fn before_task(self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.hook(|it| it.hooks.before_task = callback(Box::new(hook)))
    }

    /// Calls `hook` on the worker after each task, with whether the task panicked, and before its
    /// handle resolves.
    pub fn after_task(self, hook: impl Fn(&TaskInfo<'_>, bool) + Send + Sync + 'static) -> Self {
        self.hook(|it| it.hooks.after_task = callback(Box::new(hook)))
    }

    /// Calls `hook` on each worker before its first task. For something that tasks cannot do without,
    /// use [`Pool::with_state`].
    pub fn on_thread_start(self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hook(|it| it.hooks.on_thread_start = callback(Box::new(hook)))
    }

    /// Calls `hook` on each worker as it leaves the pool.
    pub fn on_thread_stop(self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hook(|it| it.hooks.on_thread_stop = callback(Box::new(hook)))
    }

    /// Calls `hook` once, in the state [`Tidying`](crate::State::Tidying): on the last worker, or
    /// on the thread that shuts down a pool with none.
    pub fn on_terminated(self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hook(|it| it.hooks.on_terminated = callback(Box::new(hook)))
    }

    /// Names each thread from its number, which counts from 1.
    pub fn thread_name(self, name: impl Fn(u64) -> String + Send + Sync + 'static) -> Self {
        self.hook(|it| it.threads.name = callback(Box::new(name)))
    }

    /// Sets each thread's stack size, in bytes. A worker needs some itself, so it gets at least 64 KiB.
    pub fn stack_size(self, bytes: usize) -> Self {
        self.hook(|it| it.threads.stack_size = Some(bytes.max(64 << 10)))
    }

    /// Starts the pool's threads with `spawner`, which must have [`WorkerThread::run`] called on
    /// another thread with a stack of at least 64 KiB, or return an error. If the spawner itself submits a task to a pool whose
    /// first thread is still being started, it gets `NoThread` rather than wait.
    ///
    /// ```
    /// let pool = livepool::Pool::builder("pinned")
    ///     .spawner(|worker| {
    ///         let thread = std::thread::Builder::new().name(worker.name().to_owned());
    ///         thread.spawn(|| {
    ///             // Set the thread's affinity or priority here.
    ///             worker.run();
    ///         })?;
    ///         Ok(())
    ///     })
    ///     .build()?;
    /// assert_eq!(pool.submit(|| 1)?.join()?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawner(
        self,
        spawner: impl Fn(WorkerThread) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.hook(|it| it.threads.spawner = callback(Box::new(spawner)))
    }

    /// Makes the pool. It starts no worker until it has a task.
    ///
    /// On Linux, its workers get the nice value and the CPU affinity that the calling thread has
    /// now, unless a [`spawner`](Self::spawner) starts them, or [`nice`](Self::nice) is set.
    ///
    /// # Errors
    /// If the name is empty, or the settings are invalid.
    pub fn build(self) -> Result<Pool, InvalidSettings> {
        let (layers, settings) = self.check()?;
        self.validator.iter().try_for_each(|it| it.ask(&settings))?;
        Ok(self.build_with(layers, settings, None))
    }

    /// What the builder's values come to by themselves. A document may yet change them, so the
    /// validator is not asked.
    pub(crate) fn check(&self) -> Result<(Layers, Settings), InvalidSettings> {
        InvalidSettings::check_name(&self.name)?;
        let layers = Layers {
            code: self.values.clone(),
            ..Layers::default()
        };
        layers.resolve().map(|settings| (layers, settings))
    }

    /// `settings` is what `layers` resolve to.
    pub(crate) fn build_with(
        self,
        layers: Layers,
        settings: Settings,
        listener: Option<Listener>,
    ) -> Pool {
        let shared = Shared::new(self.name, settings, self.callbacks);
        let layered = Layered::new(Arc::clone(&shared) as _, layers, listener, self.validator);
        let owner = Arc::new(Owner(layered));
        Pool { shared, owner }
    }

    fn set(mut self, setting: Setting) -> Self {
        self.values.set(setting);
        self
    }

    fn hook(mut self, set: impl FnOnce(&mut Callbacks)) -> Self {
        set(self.callbacks.get_or_insert_default());
        self
    }
}

#[cfg(feature = "config")]
impl Pool {
    /// Gives a pool that has no hooks those of `builder`. False if it is too late for them.
    pub(crate) fn take_hooks_from(&self, builder: &mut Builder) -> bool {
        self.shared.take_callbacks(&mut builder.callbacks);
        builder.callbacks.is_none()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.name)
            .field("values", &self.values)
            .finish_non_exhaustive()
    }
}
