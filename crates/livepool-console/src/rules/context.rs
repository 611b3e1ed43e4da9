//! What every rule is given.

use std::net::IpAddr;
use std::sync::Arc;

use livepool_messages::console::Role;

use super::identity::{self, Identity, Need};
use crate::console::Console;
use crate::error::Result;
use crate::store::Db;
use crate::store::audit::Entry;

/// A caller who has been let in.
#[derive(Clone)]
pub struct Context {
    pub console: Arc<Console>,
    pub who: Identity,
    /// What the caller had to be, to be let in.
    pub need: Need,
    pub client: IpAddr,
    /// The application that the caller is acting on, or empty if there is none.
    pub app: String,
}

impl Context {
    pub async fn read(&self) -> Result<Db> {
        self.console.store.read().await
    }

    /// Begins a change. The caller is checked again under the lock, since the change before may
    /// have ended their token or their role.
    pub async fn write(&self) -> Result<Db> {
        let mut db = self.console.store.write().await?;
        if self.need != Need::Nothing && !identity::is_root(&self.console, &self.who.hash) {
            let who = identity::identify(&mut db, &self.who.hash).await?;
            who.check(self.need, &self.app)?;
        }
        Ok(db)
    }

    pub async fn authorise_again(&self) -> Result {
        let who = identity::authorise(&self.console, &self.who.hash, self.need, &self.app);
        who.await.map(drop)
    }

    /// Whether the caller has at least that role in the application.
    pub fn has(&self, role: Role) -> bool {
        self.who.is(role, &self.app)
    }

    /// An entry for the audit log, about something that the caller did.
    pub fn entry<'a>(&'a self, action: &'a str, subject: &'a str) -> Entry<'a> {
        Entry::new(&self.who.actor, &self.app, action, subject)
    }
}
