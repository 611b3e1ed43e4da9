//! The bots of DingTalk, WeCom, Lark and Slack. Each gets its plainest kind of message.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::digest::Digest;
use super::web::{Client, Reply, sign, unix_time};
use super::{DeliveryError, Patience, message_id};
use crate::alert::Alert;
use crate::config::alerts::{Chat, Language, MAX_MENTIONS};
use crate::http::encode;

/// Returns a service's size limit and escaping. WeCom takes 2,048 bytes, and the others more than
/// anyone reads. Slack shows 4,000 characters, of which mentions need up to 1,400.
pub(super) fn digest(service: Chat, words: Language) -> Digest {
    let (bytes, escape): (_, fn(&str) -> _) = match service {
        Chat::WeCom => (2048, defuse),
        Chat::Slack => (2600, escape_for_slack),
        Chat::DingTalk | Chat::Lark => (4000, defuse),
    };
    Digest {
        bytes,
        escape,
        words,
    }
}

/// Replaces the signs of mentions and links with look-alikes, since these services have no escapes.
fn defuse(text: &str) -> String {
    (text.replace('<', "＜").replace('@', "＠")).replace("](", "]（")
}

fn escape_for_slack(text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('@', "＠")
        .replace('`', "｀");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

pub(super) fn send(
    service: Chat,
    client: &Client,
    secret: Option<&str>,
    usual_people: &[String],
    alerts: &[Arc<Alert>],
    words: Language,
) -> Result<String, DeliveryError> {
    let mut people = Vec::new();
    for alert in alerts.iter().filter(|it| it.is_trouble()) {
        for person in alert.mention.as_deref().unwrap_or(usual_people) {
            let person = person.trim_start_matches('@');
            if people.len() < MAX_MENTIONS && !people.contains(&person) {
                people.push(person);
            }
        }
    }
    let message = Message {
        text: digest(service, words).write(alerts),
        people,
        id: message_id(alerts),
    };
    let (url, body) = message.request(service, &client.url, secret, unix_time());
    verdict(service, client, &client.post(&url, &[], &body.to_string())?)
}

struct Message<'a> {
    text: String,
    people: Vec<&'a str>,
    /// A retry has the same id, so that the service can drop a duplicate.
    id: u128,
}

impl Message<'_> {
    fn request(
        self,
        service: Chat,
        url: &str,
        secret: Option<&str>,
        time: Duration,
    ) -> (String, Value) {
        let (mut url, mut text) = (url.to_owned(), self.text);
        let is_all = |person: &str| person.eq_ignore_ascii_case("all");
        let has_all = self.people.iter().any(|it| is_all(it));
        // Digits alone do not make a phone number, since a user's id may be all digits too.
        let is_phone = |it: &&str| it.starts_with('+') || it.len() == 11 && it.starts_with('1');
        let named = self.people.iter().copied().filter(|it| !is_all(it));
        let (phones, mut ids): (Vec<_>, Vec<_>) = named.clone().partition(is_phone);
        let body = match service {
            Chat::DingTalk => {
                if let Some(secret) = secret {
                    let (millis, separator) =
                        (time.as_millis(), if url.contains('?') { '&' } else { '?' });
                    let signature =
                        encode(&sign(secret.as_bytes(), &format!("{millis}\n{secret}")));
                    url += &format!("{separator}timestamp={millis}&sign={signature}");
                }
                json!({
                    "msgtype": "text",
                    "msgUuid": format!("{:032x}", self.id),
                    "text": {"content": text},
                    "at": {"isAtAll": has_all, "atMobiles": phones, "atUserIds": ids},
                })
            }
            Chat::WeCom => {
                ids.extend(has_all.then_some("@all"));
                json!({
                    "msgtype": "text",
                    "text": {"content": text, "mentioned_list": ids, "mentioned_mobile_list": phones},
                })
            }
            Chat::Lark => {
                let people = named.chain(has_all.then_some("all"));
                text += if self.people.is_empty() { "" } else { "\n" };
                text.extend(people.map(|it| format!("<at user_id=\"{it}\">{it}</at> ")));
                let mut body = json!({"msg_type": "text", "content": {"text": text}});
                if let Some(secret) = secret {
                    body["timestamp"] = time.as_secs().to_string().into();
                    body["sign"] =
                        sign(format!("{}\n{secret}", time.as_secs()).as_bytes(), "").into();
                }
                body
            }
            Chat::Slack => {
                // A mention needs markup turned on, so the rest of the text goes into a code block.
                let has_markup = !self.people.is_empty();
                if has_markup {
                    text = format!("```{text}```\n");
                }
                text.extend(named.map(|it| format!("<@{it}> ")));
                text.extend(has_all.then_some("<!channel>"));
                json!({"text": text, "mrkdwn": has_markup, "unfurl_links": false, "unfurl_media": false})
            }
        };
        (url, body)
    }
}

/// Reads a service's reply. Every service but Slack refuses with HTTP 200 and a code in the body.
fn verdict(service: Chat, client: &Client, reply: &Reply) -> Result<String, DeliveryError> {
    let (code_key, words_key) = match service {
        Chat::Slack if reply.status == 200 && reply.body.trim() == "ok" => return Ok("ok".into()),
        Chat::Slack => return Err(client.refusal(reply)),
        Chat::DingTalk | Chat::WeCom => ("errcode", "errmsg"),
        Chat::Lark => ("code", "msg"),
    };
    let json: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    let code = (json[code_key].as_i64()).or_else(|| json[code_key].as_str()?.parse().ok());
    let words = client.censor(json[words_key].as_str().unwrap_or_default());
    let answer = |code| {
        format!(
            "code {code}{}{words}",
            if words.is_empty() { "" } else { ": " }
        )
    };
    match (code, reply.status) {
        (Some(0), 200) => Ok(crate::text::printable(&answer(0))),
        (Some(code), _) if is_passing(service, code, &words) => {
            Err(DeliveryError::temporary(answer(code)).retry_after(reply.wait()))
        }
        (Some(code), 200 | 400) if is_final(service, code) => {
            Err(DeliveryError::permanent(answer(code)))
        }
        // The services keep adding codes that mean "too fast".
        (Some(code), 200 | 400) => {
            Err(DeliveryError::temporary(answer(code)).with(Patience::Brief))
        }
        _ => Err(client.refusal(reply)),
    }
}

/// Whether the service says that it is busy, or that messages come too fast.
fn is_passing(service: Chat, code: i64, words: &str) -> bool {
    match (service, code) {
        (Chat::DingTalk, -1 | 130_101 | 410_100 | 660_026)
        | (Chat::WeCom, -1 | 45_009 | 45_033)
        | (Chat::Lark, 11_232 | 11_233 | 99_991_400) => true,
        // With other words this code is a bad request.
        (Chat::Lark, 9499) => words.to_lowercase().contains("too many request"),
        _ => false,
    }
}

/// Whether the bot is missing or off, its checks refuse the message, or its quota is spent.
fn is_final(service: Chat, code: i64) -> bool {
    let codes: &[_] = match service {
        Chat::DingTalk => &[
            90_030, 300_001, 300_005, 310_000, 400_013, 400_101, 400_102, 400_106, 460_101,
        ],
        Chat::WeCom => &[40_008, 40_058, 44_004, 93_000, 93_004],
        Chat::Lark => &[9499, 19_001, 19_007, 19_021, 19_022, 19_024],
        Chat::Slack => &[],
    };
    codes.contains(&code)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(service: Chat, secret: &str) -> (String, Value) {
        let message = Message {
            text: String::new(),
            people: Vec::new(),
            id: 0,
        };
        let time = Duration::from_secs(1_700_000_000);
        message.request(service, "u?t=1", Some(secret), time)
    }

    #[test]
    fn signatures_match_those_of_an_independent_hmac() {
        let signed =
            "u?t=1&timestamp=1700000000000&sign=uroalHrWHORz59talE1o26b8HuX2kOp8WlAN91F9Pj0%3D";
        assert_eq!(request(Chat::DingTalk, "SECexample").0, signed);
        let (_, body) = request(Chat::Lark, "example");
        assert_eq!(body["timestamp"], "1700000000");
        assert_eq!(body["sign"], "IDYtqgwsyU5irwQ/8nvd4ncBjc/KPCpVGkxbLfWDsyg=");
    }
}
