//! Puts the service together. Each bound on its concurrency gets a name in the registry.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;

use axum::Router;
use axum::middleware::from_fn_with_state;
use livepool::{External, Limit, Pool, Registry};
use serde::Deserialize;

use super::{billing, database, routes, sign_in};

/// The service's own part of the file.
#[derive(Deserialize)]
struct Config {
    listen: String,
    database: String,
    billing: String,
    console: Option<String>,
    staff: HashMap<String, sign_in::Account>,
}

pub struct App {
    pub address: String,
    pub registry: Registry,
    pub router: Router,
}

pub async fn start(file: &Path) -> Result<App, Box<dyn Error>> {
    let registry = Registry::builder(file).section("livepool").open()?;
    let config: Config = toml::from_str(&std::fs::read_to_string(file)?)?;
    if let Some(console) = &config.console {
        registry.report_to(console)?;
    }

    let db = database::open(&config.database).await?;
    registry.attach("db", database::as_external(&db))?;
    registry.attach("tokio", External::tokio(tokio::runtime::Handle::current()))?;
    let inbound = registry.limit(Limit::builder("inbound"))?;
    let files = routes::Files {
        scanner: registry.limit(Limit::builder("scanner"))?,
        hashing: registry.pool(Pool::builder("hashing"))?,
        billing: billing::open(&registry, config.billing)?,
        db,
    };

    // The page stays outside the inbound limit, so that an operator gets in during an overload.
    let admin = Router::new()
        .nest_service("/admin/pools", registry.admin_service())
        .layer(from_fn_with_state(config.staff.into(), sign_in::check));
    Ok(App {
        address: config.listen,
        router: routes::router(files).layer(inbound.layer()).merge(admin),
        registry,
    })
}
