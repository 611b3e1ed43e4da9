//! Named members, and the document that sets them. Each kind of member has a file of its own.
//!
//! The registry's lock comes before every lock of a pool, and no user code runs under it: pools and
//! builders that it lets go of are dropped after it is released, and validators are asked between
//! two holds of it.

#[cfg(feature = "admin")]
pub(crate) mod amend;
mod externals;
mod history;
mod join;
mod limits;
mod monitor;
mod pools;
mod reload;
#[cfg(feature = "console")]
mod reporting;
mod sample;
mod sampler;
mod shutdown;
mod subscription;
mod warnings;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use history::{ChangeRecord, Origin};
pub use join::RegisterError;
#[allow(unused_imports, reason = "alerts and exporters are features")]
pub(crate) use monitor::{Health, Monitor, Observer, PoolView, Snapshot, Stage, Tracked};
pub(crate) use sample::Totals;
pub use sample::{Latency, Sample};
pub use shutdown::Leftovers;
pub use subscription::Subscription;

use crate::config::{ConfigError, Document};
use crate::member::{Cause, Layered, Listener, Member};
use crate::settings::Kind;
use crate::source::{Follower, Reading};
use crate::sync::Mutex;

/// A service's thread pools, limits and external pools, in one set of names, with the document that
/// sets them and a history of their changes.
///
/// ```no_run
/// use livepool::{Pool, Registry};
///
/// let registry = Registry::open("livepool.toml")?;
/// let query = registry.get("query").expect("declared in the file");
/// let mail = registry.pool(Pool::builder("mail").core_size(2))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Each setting comes from the last of these that has it: the built-in default, the document's
/// `[defaults]`, the builder, the document's entry for the pool, and
/// [`Pool::update`](crate::Pool::update). What
/// `update` set lasts until the document changes that key.
///
/// Clones share the registry, and it keeps its pools alive. **Keep one**: dropping the last clone
/// ends the watching, and pools that are held elsewhere stay as they are.
///
/// Needs the feature `config`.
#[derive(Clone)]
pub struct Registry {
    shared: Arc<Shared>,
}

struct Shared {
    location: String,
    contents: Mutex<Contents>,
    monitor: Arc<Monitor>,
    follower: Option<Follower>,
}

struct Contents {
    members: BTreeMap<String, Entry>,
    document: Document,
    is_shut_down: bool,
    /// True once a console divides the members' budgets.
    #[cfg(feature = "console")]
    has_console: bool,
}

struct Entry {
    kind: Kind,
    layered: Arc<Layered>,
    /// What the program gets when it asks for the member. Holding it keeps the member running.
    handle: Box<dyn Any + Send + Sync>,
    interest: Interest,
}

/// How far the program has gone with a member.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    /// Only the document knows of it.
    None,
    /// The program has asked for it by name.
    Fetched,
    /// The program has given it a builder, or has registered it.
    Described,
}

impl Registry {
    pub(crate) fn with_parts(
        location: String,
        follower: Option<Follower>,
        observer: Option<Arc<dyn Observer>>,
    ) -> Self {
        let monitor = Monitor::new(follower.as_ref().map(|_| location.clone()), observer);
        sampler::start(&monitor);
        let contents = Contents {
            members: BTreeMap::new(),
            document: Document::empty(&location),
            is_shut_down: false,
            #[cfg(feature = "console")]
            has_console: false,
        };
        let shared = Arc::new(Shared {
            location,
            contents: Mutex::new(contents),
            monitor,
            follower,
        });
        Self { shared }
    }

    /// The latest changes to the registry's pools, oldest first: up to 1,024 each by operators, by
    /// documents and by code.
    pub fn history(&self) -> Vec<ChangeRecord> {
        self.shared.monitor.history.since(0)
    }

    /// A pool's last five minutes, a sample for each second, oldest first. Empty if there is no
    /// such pool.
    pub fn samples(&self, pool: &str) -> Vec<Sample> {
        let tracked = self.shared.monitor.tracked(pool);
        tracked.map_or_else(Vec::new, |it| it.samples(usize::MAX))
    }

    /// Why the document's latest version is not in force: it is invalid or missing, or its source
    /// is down or refuses access. `None` once a good one is.
    pub fn last_error(&self) -> Option<ConfigError> {
        self.shared.monitor.health().error
    }

    pub(crate) fn monitor(&self) -> &Arc<Monitor> {
        &self.shared.monitor
    }

    /// Every member, in order of name.
    fn members(&self) -> Vec<Arc<dyn Member>> {
        let contents = self.shared.contents.lock();
        let member = |entry: &Entry| Arc::clone(&entry.layered.member);
        contents.members.values().map(member).collect()
    }

    /// Records the changes that a member gets from code or from an expiry.
    fn listener(&self, name: &str) -> Listener {
        let (history, name) = (Arc::clone(&self.shared.monitor.history), name.to_owned());
        Box::new(move |change, cause| {
            let origin = match cause {
                Cause::Update => Origin::Code,
                #[cfg(feature = "admin")]
                Cause::Expiry => Origin::Expiry,
            };
            history.add(origin, &name, change);
        })
    }

    /// Returns the entry that had the name, to be dropped once the lock is released.
    fn insert(&self, contents: &mut Contents, entry: Entry) -> Option<Entry> {
        // The member is tracked first, so that the report which it asks for has it.
        self.shared.monitor.track(&entry.layered);
        #[cfg(feature = "console")]
        if contents.has_console {
            self.leave_budget_to_console(&entry.layered);
        }
        let name = entry.layered.member.name().to_owned();
        let replaced = contents.members.insert(name, entry)?;
        replaced.layered.stop_reporting();
        Some(replaced)
    }

    /// Calls `listener` with each new reading of the source, for as long as the registry lives.
    pub(crate) fn follow(&self, mut listener: impl FnMut(&Self, &Reading) + Send + 'static) {
        let weak = Arc::downgrade(&self.shared);
        if let Some(follower) = &self.shared.follower {
            follower.report_to(move |reading| {
                if let Some(shared) = weak.upgrade() {
                    listener(&Self { shared }, reading);
                }
            });
        }
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("pools", &self.pools())
            .field("last_error", &self.last_error())
            .finish_non_exhaustive()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.monitor.close();
        for entry in self.contents.lock().members.values() {
            entry.layered.stop_reporting();
        }
    }
}
