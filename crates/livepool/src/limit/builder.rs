//! Describing a limit.

use std::sync::Arc;
use std::time::Duration;

use super::{Limit, Shared};
use crate::member::{Layered, Listener, Validator};
use crate::settings::{Capacity, Growth, InvalidSettings, Kind, Layer, Layers, Setting, Settings};

/// Describes a [`Limit`]. Made by [`Limit::builder`].
///
/// [`Settings`] explains each setting and gives its default. If only one of the minimum and maximum
/// sizes is given, the other yields to it where they would conflict.
///
/// ```
/// let payments = livepool::Limit::builder("payments")
///     .max_size(32)
///     .queue_timeout(std::time::Duration::from_millis(200))
///     .build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct LimitBuilder {
    pub(crate) name: String,
    pub(crate) values: Layer,
    pub(crate) validator: Option<Validator>,
}

impl LimitBuilder {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            values: Layer::default(),
            validator: None,
        }
    }

    /// Sets [`max_size`](Settings::max_size).
    pub fn max_size(self, size: usize) -> Self {
        self.set(Setting::MaxSize(size))
    }

    /// Sets [`min_size`](Settings::min_size).
    pub fn min_size(self, size: usize) -> Self {
        self.set(Setting::MinSize(size))
    }

    /// Sets [`queue_capacity`](Settings::queue_capacity): a `usize`, or [`Capacity::Unbounded`].
    /// It counts requests, whatever their weight.
    pub fn queue_capacity(self, capacity: impl Into<Capacity>) -> Self {
        self.set(Setting::QueueCapacity(capacity.into()))
    }

    /// Sets [`growth`](Settings::growth), to `Eager` or `Auto`.
    pub fn growth(self, growth: Growth) -> Self {
        self.set(Setting::Growth(growth))
    }

    /// Sets [`queue_timeout`](Settings::queue_timeout).
    pub fn queue_timeout(self, timeout: Duration) -> Self {
        self.set(Setting::QueueTimeout(Some(timeout)))
    }

    /// Sets [`run_timeout`](Settings::run_timeout).
    pub fn run_timeout(self, timeout: Duration) -> Self {
        self.set(Setting::RunTimeout(Some(timeout)))
    }

    /// Sets [`stop_on_run_timeout`](Settings::stop_on_run_timeout).
    pub fn stop_on_run_timeout(self, stop: bool) -> Self {
        self.set(Setting::StopOnRunTimeout(stop))
    }

    /// Sets [`target_run_time`](Settings::target_run_time).
    pub fn target_run_time(self, time: Duration) -> Self {
        self.set(Setting::TargetRunTime(Some(time)))
    }

    /// Sets [`group_max_size`](Settings::group_max_size).
    pub fn group_max_size(self, size: usize) -> Self {
        self.set(Setting::GroupMaxSize(Some(size)))
    }

    /// Sets [`fleet_max_size`](Settings::fleet_max_size).
    pub fn fleet_max_size(self, size: usize) -> Self {
        self.set(Setting::FleetMaxSize(Some(size)))
    }

    /// Holds the settings to a rule of your own, as [a pool's builder does](crate::Builder::validate).
    pub fn validate(
        mut self,
        rule: impl Fn(&Settings) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.validator = Some(Validator::new(rule));
        self
    }

    /// Makes the limit.
    ///
    /// # Errors
    /// If the name is empty, or the settings are invalid.
    pub fn build(self) -> Result<Limit, InvalidSettings> {
        let (layers, settings) = self.check()?;
        self.validator.iter().try_for_each(|it| it.ask(&settings))?;
        Ok(self.build_with(layers, settings, None))
    }

    /// What the builder's values come to by themselves. A document may yet change them, so the
    /// validator is not asked.
    pub(crate) fn check(&self) -> Result<(Layers, Settings), InvalidSettings> {
        InvalidSettings::check_name(&self.name)?;
        let layers = Layers {
            kind: Kind::Limit,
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
    ) -> Limit {
        let shared = Shared::new(self.name, settings);
        let layered = Layered::new(Arc::clone(&shared) as _, layers, listener, self.validator);
        Limit { shared, layered }
    }

    fn set(mut self, setting: Setting) -> Self {
        self.values.set(setting);
        self
    }
}
