//! The platforms of dynamic-tp and hippo4j, as native channels. A token keeps its placeholder, so
//! that `convert` prints no value from the environment.

use std::rc::Rc;

use super::alarms::Draft;
use super::entry::{Bound, Entry};
use super::property::Key;
use super::remarks::{Unused, Vocabulary};
use crate::config::alerts::{MAX_CHANNELS, read_channel};
use crate::config::{Problem, value};

pub(super) struct Platform {
    pub(super) id: Option<String>,
    /// Java's name for it, in lower case.
    pub(super) kind: String,
    /// `None` if it cannot be used.
    pub(super) channel: Option<Rc<str>>,
}

#[rustfmt::skip]
const PLATFORM: Vocabulary = Vocabulary {
    used: &[
        "platform", "platformId", "urlKey", "token", "secret-key", "secret", "webhook", "receivers",
        "timeout", "proxyType", "proxyHost", "proxyPort",
    ],
    unused: &[Unused::new(&["title"], "ignored: a mail's subject says what happened")],
};

/// Java's name, livepool's, the usual URL, and the parameter that holds the token.
#[rustfmt::skip]
const BOTS: [(&str, &str, &str, Option<&str>); 3] = [
    ("ding", "dingtalk", "https://oapi.dingtalk.com/robot/send", Some("access_token=")),
    ("wechat", "wecom", "https://qyapi.weixin.qq.com/cgi-bin/webhook/send", Some("key=")),
    ("lark", "lark", "https://open.feishu.cn/open-apis/bot/v2/hook", None),
];

/// A platform that cannot work costs a warning and not the document, since Java starts with it too.
pub(super) fn read(
    root: &Entry<'_>,
    list: &Key<'_>,
    file: &Key<'_>,
) -> Result<(Vec<Platform>, Draft), Problem> {
    let (mut platforms, mut channels) = (Vec::<Platform>::new(), Draft::default());
    let items = list.items()?;
    if items.len() > MAX_CHANNELS {
        return Err((list.place).problem(format!("has over the limit of {MAX_CHANNELS} platforms")));
    }
    for (index, item) in items.enumerate() {
        let item = &item;
        let entry = root.nested(item, &PLATFORM);
        let text = |name| Ok::<_, Problem>(entry.text(name)?.map(|it| it.value));
        let kind = text("platform")?.unwrap_or_default().to_lowercase();
        let id = text("platformId")?;
        let mut name = id.as_ref().unwrap_or(&kind).replace([',', '$'], "-");
        while platforms
            .iter()
            .any(|it| it.channel.as_deref() == Some(&name))
        {
            name = format!("{name}-{}", index + 1);
        }

        let draft = match &*kind {
            "email" => mail(&entry, file),
            _ => bot(&entry, &kind),
        };
        // Any number of platforms may repeat one long text, through an alias or Spring's mailer.
        // The name is kept as an id, as a channel, and as the key of the channel's table.
        let bytes = kind.len() + 3 * name.len() + draft.as_ref().map_or(0, Draft::text_bytes);
        (entry.filler().budget().spend(bytes)).map_err(|it| item.place.locate(it))?;
        let usable = draft.and_then(|draft| {
            let node = draft.clone().finish().expect("it has a kind");
            read_channel(&node, item.place.clone(), entry.filler(), &mut Vec::new())?;
            channels.set_table(&name, item, draft);
            Ok(name.into())
        });
        if let Err(problem) = &usable {
            let key = problem.key.as_deref().unwrap_or_default();
            let key = key.strip_prefix(&item.place.path).unwrap_or(key);
            let cause = format!("{} {}", key.trim_start_matches('.'), problem.cause);
            entry.remark(item, &format!("ignored: {}", cause.trim_start()));
        }
        let channel = usable.ok();
        platforms.push(Platform { id, kind, channel });
    }
    Ok((platforms, channels))
}

fn bot(entry: &Entry<'_>, platform: &str) -> Result<Draft, Problem> {
    let unknown = "the platform is none of ding, wechat, lark and email";
    let bot = BOTS.into_iter().find(|(name, ..)| *name == platform);
    let (_, kind, usual, parameter) = bot.ok_or_else(|| Problem::new(unknown))?;
    let tokens = ["urlKey", "token", "secret-key"].map(|name| entry.secret(name));
    let token = tokens.into_iter().find_map(Result::transpose).transpose()?;
    let webhook = entry.secret("webhook")?;
    let (base, filled) = (webhook.as_ref()).map_or((usual, usual), |it| (it.written, &it.filled));
    let url = match (&token, parameter) {
        (None, _) if webhook.is_none() => return Err(Problem::new("the platform has no token")),
        (Some(token), Some(parameter)) if !has_parameter(filled, parameter) => {
            let separator = if filled.contains('?') { '&' } else { '?' };
            format!("{base}{separator}{parameter}{}", token.written)
        }
        (Some(token), None) if filled.rsplit('/').next() != Some(&token.filled) => {
            format!("{}/{}", base.trim_end_matches('/'), token.written)
        }
        _ => base.into(),
    };

    let mut draft = Draft::default();
    draft.set("kind", entry.own, kind);
    draft.set("url", entry.own, url);
    if let Some(secret) = entry.secret("secret")?.filter(|_| kind != "wecom") {
        draft.set("secret", entry.own, secret.written);
    }
    draft.set_mention(entry, "receivers")?;
    if let Some(Bound {
        value: millis @ 1..,
        key,
    }) = entry.read("timeout", value::integer)?
    {
        draft.set("timeout", &key, format!("{}ms", millis.min(600_000)));
    }
    match entry
        .text("proxyType")?
        .map(|it| it.value.to_lowercase())
        .as_deref()
    {
        None | Some("direct") => {}
        Some("http") => {
            let (host, port) = (entry.secret("proxyHost")?, entry.secret("proxyPort")?);
            let missing = || Problem::new("the proxy needs a proxyHost and a proxyPort");
            let (host, port) = host.zip(port).ok_or_else(missing)?;
            let proxy = format!("http://{}:{}", host.written, port.written);
            draft.set("proxy", entry.own, proxy);
        }
        Some(_) => return Err(Problem::new("only a proxyType of HTTP or DIRECT works")),
    }
    Ok(draft)
}

fn has_parameter(url: &str, parameter: &str) -> bool {
    let mut pairs = url.split(['?', '&']).skip(1);
    pairs.any(|pair| pair.len() > parameter.len() && pair.starts_with(parameter))
}

/// dynamic-tp mails through Spring's mailer, as its user.
fn mail(entry: &Entry<'_>, file: &Key<'_>) -> Result<Draft, Problem> {
    let missing = || Problem::new("mail needs spring.mail.host and .username in the same document");
    let section = file.get("spring.mail").ok_or_else(missing)?;
    let mailer = entry.elsewhere(&section);
    let host = mailer.secret("host")?.ok_or_else(missing)?;
    let user = mailer.secret("username")?.ok_or_else(missing)?;
    let (port, password) = (mailer.secret("port")?, mailer.secret("password")?);
    let is_on = |name| Ok::<_, Problem>(mailer.flag(name)?.is_some_and(|it| it.value));
    let is_implicit = is_on("properties.mail.smtp.ssl.enable")?
        || is_on("ssl.enabled")?
        || mailer
            .text("protocol")?
            .is_some_and(|it| it.value == "smtps")
        || port.as_ref().is_some_and(|it| it.filled == "465");
    let starts_tls = password.is_some() || is_on("properties.mail.smtp.starttls.enable")?;
    let (tls, usual_port) = match (is_implicit, starts_tls) {
        (true, _) => ("implicit", "465"),
        (_, true) => ("starttls", "25"),
        _ => ("none", "25"),
    };

    let (mut draft, at) = (Draft::default(), entry.own);
    draft.set("kind", at, "email");
    draft.set("host", at, host.written);
    draft.set("port", at, port.map_or(usual_port, |it| it.written));
    draft.set("tls", at, tls);
    if let Some(password) = password {
        draft.set("user", at, user.written);
        draft.set("password", at, password.written);
    }
    draft.set("from", at, user.written);
    if let Some(to) = entry.list("receivers")? {
        draft.set_list("to", &to.key, to.value);
    }
    Ok(draft)
}
