//! The options for opening a registry.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::registry::Registry;
use crate::source::{Access, Source};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// Opens a [`Registry`] with a section, credentials, TLS, several hosts, a cache or a fallback.
///
/// ```no_run
/// let registry = livepool::Registry::builder("nacos://nacos-1,nacos-2/pools.yaml?group=ORDERS")
///     .credentials("orders", std::env::var("NACOS_PASSWORD")?)
///     .cache_file("/var/cache/orders/pools.json")
///     .fallback("[pools.query]\nmax_size = 8")
///     .open()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// What is given here takes the place of what the URL has. A file or a source of your own ignores
/// the options that are about a connection, so one program can take either.
///
/// Needs the feature `config`.
#[must_use]
pub struct RegistryBuilder {
    pub(super) target: Target,
    pub(super) access: Access,
    pub(super) section: Option<String>,
    pub(super) cache_file: Option<PathBuf>,
    pub(super) fallback: Option<String>,
}

pub(super) enum Target {
    Location(PathBuf),
    Custom(Box<dyn Source>),
}

impl Registry {
    /// Like [`open`](Self::open), with options.
    pub fn builder(location: impl AsRef<Path>) -> RegistryBuilder {
        RegistryBuilder::new(Target::Location(location.as_ref().to_owned()))
    }

    /// Like [`builder`](Self::builder), for a source of your own.
    pub fn builder_with_source(source: impl Source) -> RegistryBuilder {
        RegistryBuilder::new(Target::Custom(Box::new(source)))
    }
}

impl RegistryBuilder {
    fn new(target: Target) -> Self {
        let access = Access {
            timeout: DEFAULT_TIMEOUT,
            ..Access::default()
        };
        Self {
            target,
            access,
            section: None,
            cache_file: None,
            fallback: None,
        }
    }

    /// Reads only this section of the document, which is then your program's own. Dots nest, so
    /// `"app.livepool"` is the table `livepool` inside `app`.
    ///
    /// The rest is neither checked nor expanded, and none of it is shown, reported or cached. The
    /// fleet console's documents have no sections, so a `console://` URL ignores this.
    pub fn section(mut self, path: impl Into<String>) -> Self {
        self.section = Some(path.into());
        self
    }

    /// Sets the config centre's servers, each `HOST` or `HOST:PORT`. They are tried in order.
    pub fn hosts(mut self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.access.hosts = hosts.into_iter().map(Into::into).collect();
        self
    }

    /// Logs in as a user of etcd, Nacos or ZooKeeper (digest).
    pub fn credentials(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.access.login = Some((user.into(), password.into()));
        self
    }

    /// Sets the console's token, Consul's or Polaris's token, or the secret of Apollo's or Nacos's access key.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.access.token = Some(token.into()).filter(|it| !it.is_empty());
        self
    }

    /// Connects with TLS, and trusts the authorities that the system trusts.
    pub fn tls(mut self) -> Self {
        self.access.tls = true;
        self
    }

    /// Connects with TLS, and trusts only the authorities in this PEM text.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.access.roots = Some(pem.into());
        self
    }

    /// Connects with TLS, and presents this certificate chain. Both arguments are PEM text.
    pub fn client_certificate(
        mut self,
        chain: impl Into<Vec<u8>>,
        key: impl Into<Vec<u8>>,
    ) -> Self {
        self.access.identity = Some((chain.into(), key.into()));
        self
    }

    /// Saves each good document in this file, and starts from it if the source has none to give.
    pub fn cache_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.cache_file = Some(path.into());
        self
    }

    /// The text of a document to start from if neither the source nor the cache has a good one.
    /// An empty text starts with no pools. A text that lacks the [`section`](Self::section) is read
    /// whole. While it stands in, its alert channels are the only ones, so give it one to hear of that.
    pub fn fallback(mut self, document: impl Into<String>) -> Self {
        self.fallback = Some(document.into());
        self
    }

    /// Sets how long `open` waits for a source that is down or slow. The default is five seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.access.timeout = timeout;
        self
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder")
            .field("section", &self.section)
            .field("cache_file", &self.cache_file)
            .field("timeout", &self.access.timeout)
            .finish_non_exhaustive()
    }
}
