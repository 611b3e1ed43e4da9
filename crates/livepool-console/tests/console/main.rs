//! The console as a process, over HTTP. Each test runs on SQLite, and again on a real PostgreSQL.

mod access;
mod alerts;
mod budgets;
mod care;
mod clients;
mod connections;
mod directory;
mod documents;
mod example;
mod first_release;
mod fleet;
mod instances;
mod kinds;
mod mixed_versions;
mod operations;
mod outages;
#[path = "../../../livepool/tests/support/process.rs"]
mod process;
mod proxies;
mod replicas;
mod reports;
mod restores;
mod rig;
mod rollouts;
mod routes;
mod starting;
#[path = "../../../livepool/tests/support/mod.rs"]
mod support;
#[path = "../../../livepool/tests/support/web.rs"]
mod web;

/// Makes two tests of each function, which takes its database.
#[macro_export]
macro_rules! on_each_database {
    ($($(#[$attribute:meta])* $test:ident)*) => {
        mod sqlite {
            $(
                #[test]
                $(#[$attribute])*
                fn $test() {
                    super::$test(&$crate::rig::Database::sqlite());
                }
            )*
        }

        mod postgres {
            $(
                #[test]
                #[ignore = "needs PostgreSQL: `scripts/servers install`"]
                fn $test() {
                    super::$test(&$crate::rig::Database::postgres());
                }
            )*
        }
    };
}
