//! The demo as one instance of a fleet.

use crate::Outcome;
use crate::arguments::Service;
use crate::client::Client;

const APP: &str = "demo";

pub struct Console {
    client: Client,
    /// The `console://` URL that a registry opens.
    pub location: String,
}

impl Console {
    pub fn at(url: String) -> Outcome<Self> {
        let (app, token) = (Some(APP.into()), None);
        let client = Service { url, app, token }.client();
        let client = client.map_err(|_| "--join takes an address such as http://127.0.0.1:9899")?;
        let (scheme, rest) = client.url.split_once("://").unwrap_or_default();
        let ((host, base), has_tls) = (
            rest.split_once('/').unwrap_or((rest, "")),
            scheme == "https",
        );
        let port = match (host.contains(':') && !host.ends_with(']'), has_tls) {
            (true, _) => "",
            (false, true) => ":443",
            (false, false) => ":80",
        };
        let location = format!("console://{host}{port}/{APP}?tls={has_tls}&base={base}");
        Ok(Self { client, location })
    }

    /// The first instance gives the application its document. Returns the location.
    pub fn with_a_document(&self, document: &str) -> Outcome<&str> {
        let path = "config?version=0&reason=The+demo%27s+own+document";
        match self.client.send("PUT", path, document.into()) {
            // A 409 says that the application has a document, and a 403 that the token is an instance's.
            Err(failure) if !matches!(failure.status, Some(403 | 409)) => Err(failure.into()),
            _ => Ok(&self.location),
        }
    }

    pub fn page(&self) -> String {
        format!("{}/#/apps/{APP}", self.client.url)
    }
}
