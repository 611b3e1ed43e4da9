//! One entry of `[alerts.channels]`. Nothing here has `Debug`, and no error shows a secret.

use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use crate::config::error::Place;
use crate::config::placeholder::Resolver;
use crate::config::spelling::{advice, fold};
use crate::config::syntax::{Field, Node};
use crate::config::table::{Table, fields_of, is_deferred, text_of};
use crate::config::{Problem, value};

pub(crate) const MAX_MENTIONS: usize = 20;
const MAX_RECIPIENTS: usize = 100;
const LONGEST_MENTION: usize = 64;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

pub(in crate::config) const KINDS: [&str; 8] = [
    "dingtalk", "wecom", "lark", "slack", "email", "webhook", "log", "custom",
];

#[derive(Clone, PartialEq)]
pub(crate) struct ChannelSpec {
    pub(crate) destination: Destination,
    /// The least time from one message to the next.
    pub(crate) gap: Duration,
    pub(crate) language: Language,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    English,
    Chinese,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Destination {
    Chat {
        service: Chat,
        web: Web,
        secret: Option<String>,
        mention: Vec<String>,
    },
    Webhook {
        web: Web,
        key: Option<Vec<u8>>,
    },
    Mail(Mail),
    Log,
    /// The channel that code adds under the same name.
    Custom,
    Off,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Chat {
    DingTalk,
    WeCom,
    Lark,
    Slack,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Web {
    pub(crate) url: String,
    pub(crate) proxy: Option<String>,
    pub(crate) ca: Option<PathBuf>,
    pub(crate) timeout: Duration,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Mail {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) security: MailSecurity,
    /// A user and a password.
    pub(crate) login: Option<(String, String)>,
    pub(crate) from: String,
    pub(crate) to: Vec<String>,
    pub(crate) ca: Option<PathBuf>,
    pub(crate) timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MailSecurity {
    StartTls,
    Implicit,
    None,
}

pub(in crate::config) fn keys_of(kind: &str) -> Vec<&'static str> {
    let connection = ["ca", "timeout", "per_minute", "language"];
    let own: &[_] = match kind {
        "dingtalk" | "lark" => &["url", "proxy", "secret", "mention"],
        "wecom" | "slack" => &["url", "proxy", "mention"],
        "webhook" => &["url", "proxy", "secret"],
        "email" => &["host", "port", "tls", "user", "password", "from", "to"],
        "log" => return vec!["kind", "enabled", "language"],
        _ => return vec!["kind", "enabled"],
    };
    [&["kind", "enabled"], own, &connection].concat()
}

/// Returns the service's limit on messages in a minute, and livepool's default.
fn rates_of(kind: &str) -> (Option<u32>, Option<u32>) {
    match kind {
        "dingtalk" | "wecom" => (Some(20), Some(20)),
        "lark" => (Some(100), Some(60)),
        "slack" => (Some(60), Some(60)),
        "email" => (None, Some(20)),
        _ => (None, None),
    }
}

/// Reads one channel, and adds any warning about it to `warnings`.
pub(in crate::config) fn read_channel(
    channel: &Node,
    heading: Place,
    resolver: &Resolver<'_>,
    warnings: &mut Vec<Problem>,
) -> Result<ChannelSpec, Problem> {
    let fields = fields_of(channel, &heading)?;
    let kind = kind(fields, &heading, resolver)?;
    let table = Table::new(fields, heading, resolver, &keys_of(kind), |_| None)?;
    let (limit, usual) = rates_of(kind);
    let per_minute = table.get("per_minute", |text| {
        let most = limit.unwrap_or(60_000);
        let rate = u32::try_from(value::count(text)?).ok();
        (rate.filter(|it| (1..=most).contains(it))).ok_or(format!("is not from 1 to {most}"))
    })?;
    let gap = (per_minute.or(usual)).map_or(Duration::ZERO, |it| Duration::from_secs(60) / it);

    let destination = match table.get("enabled", value::flag)? {
        Some(false) => Destination::Off,
        _ if table
            .fields
            .iter()
            .any(|(.., it)| is_deferred(it, resolver)) =>
        {
            Destination::Off
        }
        _ => destination(kind, &table)?.unwrap_or_else(|| {
            warnings.push(table.heading.problem("is off, since its address is empty"));
            Destination::Off
        }),
    };
    let lacking = match destination {
        Destination::Off => None,
        Destination::Mail(_) => (!cfg!(feature = "email")).then_some("email"),
        _ => (!cfg!(feature = "alerts")).then_some("alerts"),
    };
    warnings.extend(lacking.map(|feature| {
        let cause = format!("gets nothing: livepool was built without its \"{feature}\" feature");
        table.heading.problem(cause)
    }));
    Ok(ChannelSpec {
        destination,
        gap,
        language: table.get("language", language)?.unwrap_or_default(),
    })
}

/// Takes the usual tags, such as `zh-CN`. The Chinese is simplified, so `zh-TW` is refused.
fn language(text: &str) -> Result<Language, String> {
    match &*fold(text) {
        "" | "en" | "enus" | "engb" => Ok(Language::English),
        "zh" | "zhcn" | "zhhans" | "zhhanscn" => Ok(Language::Chinese),
        _ => Err("is not valid; expected en, or zh for simplified Chinese".into()),
    }
}

fn kind(
    fields: &[Field],
    heading: &Place,
    resolver: &Resolver<'_>,
) -> Result<&'static str, Problem> {
    let field = fields.iter().find(|it| it.key.eq_ignore_ascii_case("kind"));
    let missing = format!("needs the key \"kind\": one of {}", KINDS.join(", "));
    let field = field.ok_or_else(|| heading.problem(missing))?;
    let place = heading.child(&field.key, field.line);
    let parse = |text: &str| match &*fold(text) {
        "feishu" => Ok("lark"),
        folded => (KINDS.into_iter().find(|it| *it == folded))
            .ok_or_else(|| format!("is no kind of channel; {}", advice(text, &KINDS))),
    };
    let kind = resolver.read_secret(text_of(&field.value, &place)?, parse);
    kind.map_err(|cause| place.problem(cause))
}

/// Returns `None` if the channel's address is empty, as `${NAME:}` is when the variable is not set.
fn destination(kind: &str, table: &Table<'_>) -> Result<Option<Destination>, Problem> {
    let service = match kind {
        "dingtalk" => Chat::DingTalk,
        "wecom" => Chat::WeCom,
        "lark" => Chat::Lark,
        "slack" => Chat::Slack,
        "webhook" => {
            let key = table.secret("secret", unless_empty(signing_key))?.flatten();
            return Ok(web(table)?.map(|web| Destination::Webhook { web, key }));
        }
        "email" => return Ok(mail(table)?.map(Destination::Mail)),
        "log" => return Ok(Some(Destination::Log)),
        _ => return Ok(Some(Destination::Custom)),
    };
    let secret = table.secret("secret", unless_empty(any_text))?.flatten();
    let mention = table.list("mention", MAX_MENTIONS, mention)?;
    Ok(web(table)?.map(|web| Destination::Chat {
        service,
        web,
        secret,
        mention: mention.unwrap_or_default(),
    }))
}

fn web(table: &Table<'_>) -> Result<Option<Web>, Problem> {
    let address = table.secret("url", unless_empty(url))?;
    let proxy = table.secret("proxy", unless_empty(url))?.flatten();
    let (ca, timeout) = connection(table)?;
    let address = address.ok_or_else(|| table.missing("url"))?;
    Ok(address.map(|url| Web {
        url,
        proxy,
        ca,
        timeout,
    }))
}

fn connection(table: &Table<'_>) -> Result<(Option<PathBuf>, Duration), Problem> {
    let ca = table.get("ca", unless_empty(any_text))?.flatten();
    let range = Duration::from_millis(1)..=Duration::from_secs(600);
    let timeout = table.get("timeout", |text| value::duration_in(text, &range))?;
    Ok((ca.map(PathBuf::from), timeout.unwrap_or(DEFAULT_TIMEOUT)))
}

fn mail(table: &Table<'_>) -> Result<Option<Mail>, Problem> {
    let host = table.secret("host", unless_empty(host))?;
    let Some(host) = host.ok_or_else(|| table.missing("host"))? else {
        return Ok(None);
    };
    let port = table.get("port", |text| {
        let port = u16::try_from(value::count(text)?).ok().filter(|it| *it > 0);
        port.ok_or("is not from 1 to 65535".into())
    })?;
    let security = table.get("tls", |text| match &*fold(text) {
        "starttls" => Ok(MailSecurity::StartTls),
        "implicit" => Ok(MailSecurity::Implicit),
        "none" => Ok(MailSecurity::None),
        _ => Err("is not valid; expected one of starttls, implicit, none".into()),
    })?;
    let (security, port) = match (security, port) {
        (Some(security), Some(port)) => (security, port),
        (Some(MailSecurity::Implicit), None) | (None, Some(465)) => (MailSecurity::Implicit, 465),
        (Some(MailSecurity::None), None) => (MailSecurity::None, 25),
        (_, port) => (MailSecurity::StartTls, port.unwrap_or(587)),
    };

    let user = table.get("user", unless_empty(any_text))?.flatten();
    let password = table.secret("password", unless_empty(any_text))?.flatten();
    let login = match (user, password) {
        (None, None) => None,
        (None, Some(_)) => return Err(table.missing("user")),
        (Some(_), None) => return Err(table.missing("password")),
        _ if security == MailSecurity::None => {
            let cause = "a password is never sent without TLS; set tls to starttls or implicit";
            return Err(table.heading.problem(cause));
        }
        (user, password) => user.zip(password),
    };
    let to = table.list("to", MAX_RECIPIENTS, mailbox)?;
    let (ca, timeout) = connection(table)?;
    Ok(Some(Mail {
        host,
        port,
        security,
        login,
        from: (table.get("from", mailbox)?).ok_or_else(|| table.missing("from"))?,
        to: (to.filter(|it| !it.is_empty())).ok_or_else(|| table.missing("to"))?,
        ca,
        timeout,
    }))
}

fn unless_empty<T>(
    parse: fn(&str) -> Result<T, String>,
) -> impl Fn(&str) -> Result<Option<T>, String> {
    move |text| (!text.is_empty()).then(|| parse(text)).transpose()
}

fn any_text(text: &str) -> Result<String, String> {
    Ok(text.into())
}

fn url(text: &str) -> Result<String, String> {
    let uri = text.parse::<http::Uri>().ok().filter(|_| text.is_ascii());
    let is_web = |uri: &http::Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    let has_host = |uri: &http::Uri| uri.host().is_some_and(|it| !it.is_empty());
    // The URL is kept as it was parsed, without a fragment, so that a signature can be appended.
    (uri.filter(is_web).filter(has_host).map(|it| it.to_string())).ok_or(
        "is not a URL that starts with https:// or http://, in ASCII and with no space".into(),
    )
}

fn host(text: &str) -> Result<String, String> {
    let is_name = (text.chars()).all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    (is_name || text.parse::<std::net::IpAddr>().is_ok())
        .then(|| text.into())
        .ok_or("is not a host's name or address alone; the port has a key of its own".into())
}

/// Standard Webhooks writes a key in base64 after `whsec_`. Any other text is the key itself.
fn signing_key(text: &str) -> Result<Vec<u8>, String> {
    let decode = |encoded| STANDARD_PAD_INDIFFERENT.decode(encoded).ok();
    let key = text
        .strip_prefix("whsec_")
        .map_or(Some(text.into()), decode);
    (key.filter(|it| !it.is_empty())).ok_or("has no key in base64 after whsec_".into())
}

/// Checks an address only roughly. The mailer checks it fully when it sends.
fn mailbox(text: &str) -> Result<String, String> {
    let has_both_parts =
        (text.split_once('@')).is_some_and(|(a, b)| !a.is_empty() && !b.is_empty());
    (has_both_parts && !text.contains(char::is_control))
        .then(|| text.into())
        .ok_or("is not a mail address".into())
}

/// Checks a person to mention. It allows no character from which a service's markup could be made.
pub(crate) fn mention(text: &str) -> Result<String, String> {
    let is_plain = |it: char| it.is_alphanumeric() || "_-+.@".contains(it);
    let id = text.strip_prefix('@').unwrap_or(text);
    ((1..=LONGEST_MENTION).contains(&id.len()) && id.chars().all(is_plain))
        .then(|| id.into())
        .ok_or("is not a user's id, a phone number or \"all\"".into())
}
