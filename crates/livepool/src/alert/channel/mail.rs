//! Mail through an SMTP server. The dialogue is led from here, since lettre's own gives up on all
//! recipients when one is refused.

use std::error::Error;
use std::sync::Arc;

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::DEFAULT_MECHANISMS;
use lettre::transport::smtp::client::{
    Certificate, CertificateStore, SmtpConnection, TlsParameters,
};
use lettre::transport::smtp::extension::{ClientId, Extension, MailBodyParameter, MailParameter};
use lettre::transport::smtp::{self, commands};
use lettre::{Address, Message};

use super::digest::Digest;
use super::{DeliveryError, Patience, message_id, read_authorities};
use crate::alert::Alert;
use crate::config::Quoted;
use crate::config::alerts::{Language, Mail, MailSecurity};
use crate::http::censor;
use crate::text::printable;

/// The limit on a mail's size is far below any provider's.
const MOST_BYTES: usize = 256 << 10;

/// Who has got the latest message, so that a retry sends nobody a second copy.
#[derive(Default)]
pub(super) struct Reached {
    message: u128,
    recipients: Vec<Address>,
}

pub(super) fn send(
    mail: &Mail,
    alerts: &[Arc<Alert>],
    words: Language,
    reached: &mut Reached,
) -> Result<String, DeliveryError> {
    if std::mem::replace(&mut reached.message, message_id(alerts)) != reached.message {
        reached.recipients.clear();
    }
    let message = message(mail, alerts, words)?;
    let mut connection = connect(mail)?;
    let outcome = deliver(&mut connection, &message, &mut reached.recipients);
    connection.abort();
    let (answer, refusals) = outcome.map_err(|error| failure(mail, &error))?;

    // A recipient who may yet get it decides whether there is another attempt.
    let refusal = refusals
        .iter()
        .min_by_key(|(_, error)| error.is_permanent());
    let Some((recipient, error)) = refusal else {
        return Ok(printable(&without_password(mail, &answer)));
    };
    let (error, all) = (failure(mail, error), message.envelope().to().len());
    let count = all - refusals.len();
    let cause = format!("it reached {count} of {all} recipients; {recipient}: {error}");
    Err(match (error.is_temporary(), count) {
        (true, 0) => DeliveryError::temporary(cause),
        (true, _) => DeliveryError::temporary(cause).with(Patience::WhileIdle),
        (false, 0) => DeliveryError::permanent(cause),
        (false, _) => DeliveryError::permanent(cause).with(Patience::WhileIdle),
    })
}

/// Returns the server's last answer, and the recipients that it refused. An error concerns them all.
fn deliver(
    connection: &mut SmtpConnection,
    message: &Message,
    reached: &mut Vec<Address>,
) -> Result<(String, Vec<(Address, smtp::Error)>), smtp::Error> {
    let (envelope, bytes, mut answer) = (message.envelope(), message.formatted(), String::new());
    let mut addresses = envelope.to().iter().chain(envelope.from());
    let needs_utf8 = addresses.any(|it| !it.to_string().is_ascii());
    let has = |extension| connection.server_info().supports_feature(extension);
    let options = [
        (needs_utf8 && has(Extension::SmtpUtfEight)).then_some(MailParameter::SmtpUtfEight),
        (!bytes.is_ascii() && has(Extension::EightBitMime))
            .then_some(MailParameter::Body(MailBodyParameter::EightBitMime)),
    ];
    let options = Vec::from_iter(options.into_iter().flatten());
    loop {
        connection.command(commands::Mail::new(
            envelope.from().cloned(),
            options.clone(),
        ))?;
        let (mut accepted, mut refusals) = (Vec::new(), Vec::new());
        for recipient in envelope
            .to()
            .iter()
            .filter(|it| !reached.contains(it))
            .cloned()
        {
            match connection.command(commands::Rcpt::new(recipient.clone(), Vec::new())) {
                Ok(_) => accepted.push(recipient),
                // With 421 the server hangs up.
                Err(error) if error.status().is_some_and(|it| u16::from(it) != 421) => {
                    refusals.push((recipient, error))
                }
                Err(error) => return Err(error),
            }
        }
        if accepted.is_empty() {
            return Ok((answer, refusals));
        }
        connection.command(commands::Data)?;
        let reply = connection.message(&bytes)?;
        answer = format!(
            "{} {}",
            reply.code(),
            reply.first_line().unwrap_or_default()
        );
        reached.append(&mut accepted);
        // A server that takes only so many recipients at once refuses the rest with 452, or if it is old with 552.
        let is_full = |(_, error): &(_, smtp::Error)| {
            error
                .status()
                .is_some_and(|it| matches!(u16::from(it), 452 | 552))
        };
        if !refusals.iter().any(is_full) {
            return Ok((answer, refusals));
        }
    }
}

fn message(mail: &Mail, alerts: &[Arc<Alert>], words: Language) -> Result<Message, DeliveryError> {
    let mailbox = |text: &String| {
        let invalid = |error| DeliveryError::permanent(format!("{}: {error}", Quoted(text)));
        text.parse::<Mailbox>().map_err(invalid)
    };
    let (first, from) = (&alerts[0], mailbox(&mail.from)?);
    let headline = match alerts.len() - 1 {
        0 => first.headline(words),
        more => words.and_more(first.headline(words), more),
    };
    let id = format!("<{:032x}@{}>", message_id(alerts), from.email.domain());
    let mut message = Message::builder()
        .message_id(Some(id))
        .from(from)
        .subject(words.subject(headline, Quoted(&first.service)))
        .header(ContentType::TEXT_PLAIN);
    for recipient in &mail.to {
        message = message.to(mailbox(recipient)?);
    }
    let digest = Digest {
        bytes: MOST_BYTES,
        escape: str::to_owned,
        words,
    };
    (message.body(digest.write(alerts))).map_err(DeliveryError::permanent)
}

fn connect(mail: &Mail) -> Result<SmtpConnection, DeliveryError> {
    let tls = (mail.security != MailSecurity::None)
        .then(|| tls(mail))
        .transpose()?;
    let open = || {
        let (server, us) = ((mail.host.as_str(), mail.port), ClientId::default());
        let implicit = tls
            .as_ref()
            .filter(|_| mail.security == MailSecurity::Implicit);
        let mut connection =
            SmtpConnection::connect(server, Some(mail.timeout), &us, implicit, None)?;
        if let (Some(tls), MailSecurity::StartTls) = (&tls, mail.security) {
            connection.starttls(tls, &us)?;
        }
        if let Some(login) = &mail.login {
            connection.auth(DEFAULT_MECHANISMS, &login.clone().into())?;
        }
        Ok(connection)
    };
    open().map_err(|error| failure(mail, &error))
}

fn tls(mail: &Mail) -> Result<TlsParameters, DeliveryError> {
    let mut parameters = TlsParameters::builder(mail.host.clone());
    if let Some(pem) = read_authorities(mail.ca.as_deref())? {
        let roots = Certificate::from_pem(&pem).map_err(DeliveryError::permanent)?;
        parameters =
            (parameters.certificate_store(CertificateStore::None)).add_root_certificate(roots);
    }
    // Like `tls::provider`, lettre prefers the program's provider and installs none.
    parameters.build_rustls().map_err(DeliveryError::permanent)
}

/// A 4xx reply and a lost connection are temporary. A 5xx reply and a failed handshake are permanent.
fn failure(mail: &Mail, error: &smtp::Error) -> DeliveryError {
    let cause = without_password(mail, &error.to_string());
    let mut causes = std::iter::successors(error.source(), |&it| it.source());
    let is_tls =
        error.is_tls() || causes.any(|it| it.downcast_ref().is_some_and(crate::tls::is_failure));
    match error.is_permanent() || error.is_client() || is_tls {
        true => DeliveryError::permanent(cause),
        false => DeliveryError::temporary(cause),
    }
}

fn without_password(mail: &Mail, text: &str) -> String {
    censor(text, mail.login.as_ref().map(|(_, password)| &**password))
}
