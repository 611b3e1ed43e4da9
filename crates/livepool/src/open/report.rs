//! Wires a registry's reports to the fleet console.

use std::path::Path;

use crate::config::{ConfigError, Problem};
use crate::export::report;
use crate::registry::Registry;
use crate::source::{self, Access, Uplink};

impl Registry {
    /// Shows this registry's pools on the fleet console at `console://HOST:PORT/APP`, which then
    /// cannot change their settings. It does divide any [`fleet_max_size`](crate::Settings::fleet_max_size),
    /// unless the registry has another console already. A registry that was [opened](Self::open) at such a URL reports already.
    ///
    /// ```no_run
    /// let registry = livepool::Registry::open("livepool.toml")?;
    /// registry.report_to("console://console.internal/orders")?;
    /// # Ok::<(), livepool::ConfigError>(())
    /// ```
    ///
    /// The token is the URL's, or else the variable `LIVEPOOL_CONSOLE_TOKEN`. Reports go from a
    /// thread of their own until the registry is shut down or dropped. While they fail,
    /// [`warnings`](Self::warnings) says why.
    ///
    /// Needs the feature `console`.
    ///
    /// # Errors
    /// If the URL is invalid. A console that is down is no error.
    pub fn report_to(&self, url: &str) -> Result<(), ConfigError> {
        let mut access = Self::builder(url).access;
        let not_ours = || Problem::new("expected console://HOST:PORT/APP").at("the location");
        let uplink = uplink(url.as_ref(), &mut access)?.ok_or_else(not_ours)?;
        self.start_reporting(uplink, false)
    }

    pub(super) fn start_reporting(&self, uplink: Uplink, follows: bool) -> Result<(), ConfigError> {
        let name = uplink.name.clone();
        let divides = self.leave_budgets_to_console();
        report::start(self.monitor(), uplink, follows, divides).map_err(|error| {
            Problem::new(format!("cannot start a thread to report to it: {error}")).at(&name)
        })
    }
}

/// Returns the connection for reports, or `None` unless the location is a console's.
pub(super) fn uplink(location: &Path, access: &mut Access) -> Result<Option<Uplink>, ConfigError> {
    source::uplink(location, access).map_err(|bad| Problem::new(bad.cause).at(&bad.name))
}
