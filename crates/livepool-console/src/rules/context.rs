//! What every rule is given.

use std::net::IpAddr;
use std::sync::Arc;

use livepool_messages::console::Role;

use super::identity::Identity;
use crate::console::Console;
use crate::error::Result;
use crate::store::audit::Entry;
use crate::store::{Read, Write};

/// A caller who has been let in.
#[derive(Clone)]
pub struct Context {
    pub console: Arc<Console>,
    pub who: Identity,
    pub client: IpAddr,
    /// The application that the caller is acting on, or empty if there is none.
    pub app: String,
}

impl Context {
    pub async fn read(&self) -> Result<Read> {
        self.console.store.read().await
    }

    pub async fn write(&self) -> Result<Write> {
        self.console.store.write().await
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
