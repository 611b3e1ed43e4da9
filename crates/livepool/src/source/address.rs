//! A config centre's URL. No message shows a part of it that may be a secret.
//!
//! A URL library would refuse the list of hosts, and would tidy the slashes and dots of a key.

use std::fs;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::{BadLocation, Interrupt};
use crate::text::printable;

/// A scheme, its default port, the parameters that choose its document, and those that only say how to reach it.
type Centre = (
    &'static str,
    u16,
    &'static [&'static str],
    &'static [&'static str],
);

#[rustfmt::skip]
const CENTRES: [Centre; 7] = [
    ("apollo", 8080, &["ip", "label", "dataCenter"], &["base", "meta"]),
    ("console", 9899, &["instance"], &["base"]),
    ("consul", 8500, &["dc"], &["base"]),
    ("etcd", 2379, &[], &["base"]),
    ("nacos", 8848, &["group", "namespace"], &["base", "access_key", "poll", "grpc"]),
    ("polaris", 8090, &[], &["base"]),
    ("zookeeper", 2181, &[], &[]),
];

/// How to reach a config centre. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) hosts: Vec<String>,
    /// A user and a password.
    pub(crate) login: Option<(String, String)>,
    pub(crate) token: Option<String>,
    pub(crate) tls: bool,
    /// The root certificates to trust, in PEM.
    pub(crate) roots: Option<Vec<u8>>,
    /// A certificate chain and its key, in PEM.
    pub(crate) identity: Option<(Vec<u8>, Vec<u8>)>,
    pub(crate) timeout: Duration,
    /// The name that this registry has on a console, unless the URL gives one.
    #[cfg(feature = "console")]
    pub(crate) instance: Option<String>,
}

pub(super) struct Address {
    pub(super) scheme: &'static str,
    /// The path, decoded, without the slash that follows the hosts.
    pub(super) path: String,
    pub(super) parameters: Vec<(&'static str, String)>,
    /// The same document may be reached in other ways, so these are no part of its name.
    pub(super) options: Vec<(&'static str, String)>,
    pub(super) interrupt: Interrupt,
    /// Here every host has its port.
    pub(super) access: Access,
}

/// Whether the text is a URL, or a mistyped one whose secret an error about a file would show.
pub(super) fn is_url_like(text: &str) -> bool {
    let has_in_order = |a, b| text.split_once(a).is_some_and(|(_, rest)| rest.contains(b));
    let starts_as_url = |(scheme, ..): &Centre| text.to_lowercase().starts_with(scheme);
    let has_secret = has_in_order(':', '@') || has_in_order('?', '=');
    text.contains("://")
        || has_secret && (CENTRES.iter().any(starts_as_url) || !text.contains('\\'))
}

impl Address {
    /// Parses a URL. The options in `given` take the place of those in the URL.
    pub(super) fn parse(url: &str, given: Access) -> Result<Self, BadLocation> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let is_word = (1..=16).contains(&scheme.len()) && scheme.chars().all(char::is_alphanumeric);
        let centre = CENTRES.iter().find(|it| it.0.eq_ignore_ascii_case(scheme));
        let parsed = match centre {
            Some(centre) => Self::of_centre(centre, rest, given),
            None => Err(format!(
                "expected the path of a file, or a URL that starts with one of {}",
                CENTRES.map(|it| format!("{}://", it.0)).join(", ")
            )),
        };
        parsed.map_err(|cause| BadLocation {
            name: match is_word {
                true => format!("{scheme}://..."),
                false => "the location".into(),
            },
            cause,
        })
    }

    fn of_centre(
        &(scheme, port, parameters, options): &Centre,
        rest: &str,
        mut access: Access,
    ) -> Result<Self, String> {
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        // A password with a raw `/` would otherwise pass for a host and a key, and be shown.
        if rest.contains(['@', '#']) {
            return Err(
                "percent-encode each / ? # of a password (%2F %3F %23), and each @ # \
                        after the host (%40 %23)"
                    .into(),
            );
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (user, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        if access.login.is_none() && !user.is_empty() {
            let (user, password) = user.split_once(':').unwrap_or((user, ""));
            access.login = Some((decode(user)?, decode(password)?));
        }
        if access.hosts.is_empty() {
            access.hosts.push(hosts.to_owned());
        }
        let hosts = access.hosts.iter().flat_map(|it| it.split(','));
        access.hosts = (hosts.map(|it| with_port(it.trim(), port))).collect::<Result<_, _>>()?;

        let path = decode(path.strip_prefix('/').unwrap_or(path))?;
        if path.is_empty() {
            return Err("the document's key must follow the host".into());
        }
        let mut address = Self {
            scheme,
            path,
            parameters: Vec::new(),
            options: Vec::new(),
            interrupt: Interrupt::default(),
            access,
        };
        address.take_query(query, parameters, options)?;
        if scheme == "console" && address.access.token.is_none() && address.access.login.is_none() {
            let token = std::env::var("LIVEPOOL_CONSOLE_TOKEN").ok();
            address.access.token = token.filter(|it| !it.is_empty());
        }
        let mut values = address
            .options
            .iter()
            .map(|it| it.1.clone())
            .chain([address.name()]);
        if values.any(|it| {
            ["token=", "secret="]
                .iter()
                .any(|key| it.to_lowercase().contains(key))
        }) {
            return Err("the first parameter must follow a ?, and each other an &".into());
        }
        Ok(address)
    }

    fn take_query(
        &mut self,
        query: &str,
        parameters: &[&'static str],
        options: &[&'static str],
    ) -> Result<(), String> {
        let known = [parameters, options, &["token", "secret", "tls", "ca"]].concat();
        let mut seen = Vec::new();
        for pair in query.split('&').filter(|it| !it.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let Some(&name) = known.iter().find(|it| it.eq_ignore_ascii_case(name)) else {
                let (nth, known) = (seen.len() + 1, known.join(", "));
                return Err(format!(
                    "parameter {nth} is unknown; expected one of {known}"
                ));
            };
            if seen.contains(&name) {
                return Err(format!("\"{name}\" is given twice"));
            }
            seen.push(name);
            let (access, value) = (&mut self.access, decode(value)?);
            match (name, value.to_lowercase().as_str()) {
                ("tls", "true") => access.tls = true,
                ("tls", "false") => {}
                ("tls", _) => return Err("\"tls\" must be true or false".into()),
                ("ca", "") => return Err("\"ca\" is empty".into()),
                // An empty value, such as an unset shell variable leaves, counts as no value.
                (_, "") => {}
                ("token" | "secret", _) => drop(access.token.get_or_insert(value)),
                ("ca", _) if access.roots.is_some() => {}
                ("ca", _) => {
                    let unread = |error| format!("cannot read {}: {error}", printable(&value));
                    access.roots = Some(fs::read(&value).map_err(unread)?);
                }
                _ if options.contains(&name) => self.options.push((name, value)),
                _ => self.parameters.push((name, value)),
            }
        }
        self.access.tls |= self.access.roots.is_some() || self.access.identity.is_some();
        Ok(())
    }

    pub(super) fn refuse(&self, cause: String) -> BadLocation {
        let name = self.name();
        BadLocation { name, cause }
    }

    /// Returns the URL without its credentials.
    pub(super) fn name(&self) -> String {
        let hosts = self.access.hosts.join(",");
        let mut name = format!("{}://{hosts}/{}", self.scheme, self.path);
        for (nth, (key, value)) in self.parameters.iter().enumerate() {
            name += &format!("{}{key}={value}", if nth == 0 { '?' } else { '&' });
        }
        printable(&name)
    }
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    (decoded.map(Into::into)).map_err(|_| "a percent-encoded part is not UTF-8".into())
}

fn with_port(host: &str, default: u16) -> Result<String, String> {
    let (name, port) = match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
        Some((name, port)) => (name, port.parse().ok()),
        None => (host, Some(default)),
    };
    let is_valid = match name.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(ip) => ip.parse::<std::net::Ipv6Addr>().is_ok(),
        None => (name.bytes()).all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it)),
    };
    match port {
        Some(port @ 1..) if is_valid && !name.is_empty() => Ok(format!("{name}:{port}")),
        _ => Err("expected HOST or HOST:PORT, with commas between several".into()),
    }
}
