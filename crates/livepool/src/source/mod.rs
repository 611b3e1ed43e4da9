//! Where documents come from. A source only yields their bytes.

mod address;
mod backoff;
mod cache;
#[cfg(any(
    feature = "apollo",
    feature = "console",
    feature = "consul",
    feature = "etcd",
    feature = "nacos",
    feature = "polaris",
    feature = "zookeeper"
))]
mod centre;
mod file;
mod follow;
mod interrupt;

use std::io;
use std::path::Path;
use std::time::Duration;

pub(crate) use address::Access;
use address::Address;
pub(crate) use backoff::Backoff;
pub(crate) use cache::Cache;
#[cfg(feature = "console")]
pub(crate) use centre::console::Uplink;
use file::FileSource;
pub(crate) use follow::{Follower, Outwait, Reading};
pub(crate) use interrupt::Interrupt;

/// A place of your own that holds a configuration document.
///
/// The registry calls `read` and `wait` in turn on a thread of its own. It compares content, backs
/// off after errors, and keeps the last good settings, so a source need not.
///
/// ```
/// use std::io;
///
/// struct Table;
///
/// impl livepool::Source for Table {
///     fn name(&self) -> String {
///         "settings/pools.toml".into()
///     }
///
///     fn read(&mut self) -> io::Result<Vec<u8>> {
///         Ok("[pools.query]\nmax_size = 16".into())
///     }
/// }
///
/// let registry = livepool::Registry::builder_with_source(Table).open()?;
/// assert_eq!(registry.get("query").unwrap().settings().max_size, 16);
/// # Ok::<(), livepool::ConfigError>(())
/// ```
///
/// Needs the feature `config`.
pub trait Source: Send + 'static {
    /// Returns the name that messages and the history give the source, so it must hold no secret.
    /// An extension such as `.yaml` picks the syntax.
    fn name(&self) -> String;

    /// Returns the document as it is now. A read should give up after a few seconds.
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) if the document is absent, after which `wait` is
    /// called as usual. After any other error, `read` is tried again within five seconds.
    /// While a registry opens, it does not wait for a source whose error is `PermissionDenied`,
    /// `InvalidData` or `InvalidInput`.
    fn read(&mut self) -> io::Result<Vec<u8>>;

    /// Returns when the document may have changed since the last `read`, or after about `timeout`.
    ///
    /// It may return early. The default returns at once, which has the source polled a little more
    /// often than once a second.
    ///
    /// # Errors
    /// An error is logged, and otherwise counts as an early return.
    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let _ = timeout;
        Ok(())
    }
}

/// A location that cannot be used.
pub(crate) struct BadLocation {
    /// As much of the location as is safe to show.
    pub(crate) name: String,
    pub(crate) cause: String,
}

pub(crate) fn is_file(location: &Path) -> bool {
    !address::is_url_like(&location.to_string_lossy()) || location.exists()
}

/// Returns the source at a path or a URL, without reading it.
pub(crate) fn locate(
    location: &Path,
    access: Access,
    interrupt: &Interrupt,
    max_bytes: usize,
) -> Result<Box<dyn Source>, BadLocation> {
    if is_file(location) {
        return Ok(Box::new(FileSource::new(location, max_bytes)));
    }
    let mut address = Address::parse(location.to_string_lossy().trim(), access)?;
    address.interrupt.clone_from(interrupt);
    let connected = match address.scheme {
        #[cfg(feature = "apollo")]
        "apollo" => centre::connect::<centre::Apollo>(&address),
        #[cfg(feature = "console")]
        "console" => centre::console::follow(&address),
        #[cfg(feature = "consul")]
        "consul" => centre::connect::<centre::Consul>(&address),
        #[cfg(feature = "etcd")]
        "etcd" => centre::connect::<centre::Etcd>(&address),
        #[cfg(feature = "nacos")]
        "nacos" => centre::connect::<centre::Nacos>(&address),
        #[cfg(feature = "polaris")]
        "polaris" => centre::connect::<centre::Polaris>(&address),
        #[cfg(feature = "zookeeper")]
        "zookeeper" => centre::connect::<centre::ZooKeeper>(&address),
        feature => Err(format!(
            "livepool was built without its \"{feature}\" feature"
        )),
    };
    connected.map_err(|cause| address.refuse(cause))
}

/// Returns the connection for reports, if the location is a console's, and names the instance in
/// `access`.
#[cfg(feature = "console")]
pub(crate) fn uplink(location: &Path, access: &mut Access) -> Result<Option<Uplink>, BadLocation> {
    let text = location.to_string_lossy();
    if !text.trim().to_lowercase().starts_with("console://") {
        return Ok(None);
    }
    access.instance = Some(centre::console::new_instance_name());
    let address = Address::parse(text.trim(), access.clone())?;
    (Uplink::new(&address).map(Some)).map_err(|cause| address.refuse(cause))
}
