//! Mail through an SMTP server.

use std::error::Error;
use std::sync::Arc;

use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::{self, SmtpTransport};
use lettre::{Message, Transport};

use super::digest::Digest;
use super::{DeliveryError, is_tls_failure, message_id, read_authorities};
use crate::alert::Alert;
use crate::config::Quoted;
use crate::config::alerts::{Mail, MailSecurity};
use crate::http::censor;
use crate::text::printable;

/// The limit on a mail's size is far below any provider's.
const DIGEST: Digest = Digest {
    bytes: 256 << 10,
    escape: str::to_owned,
};

pub(super) fn send(mail: &Mail, alerts: &[Arc<Alert>]) -> Result<String, DeliveryError> {
    let (transport, message) = (transport(mail)?, message(mail, alerts)?);
    let reply = transport.send(&message).map_err(|error| {
        let is_about_a_mailbox = error
            .status()
            .is_some_and(|it| (550..=553).contains(&u16::from(it)));
        match is_about_a_mailbox && mail.to.len() > 1 {
            true => {
                send_one_by_one(mail, &transport, &message).unwrap_or_else(|| failure(mail, &error))
            }
            false => failure(mail, &error),
        }
    })?;
    let answer = format!(
        "{} {}",
        reply.code(),
        reply.first_line().unwrap_or_default()
    );
    Ok(printable(&without_password(mail, &answer)))
}

/// Sends to each recipient separately, since one refused recipient aborts a mail for all of them.
fn send_one_by_one(
    mail: &Mail,
    transport: &SmtpTransport,
    message: &Message,
) -> Option<DeliveryError> {
    let (envelope, bytes) = (message.envelope(), message.formatted());
    let refusals = Vec::from_iter(envelope.to().iter().filter_map(|to| {
        let envelope = Envelope::new(envelope.from().cloned(), vec![to.clone()]).ok()?;
        Some((
            to,
            failure(mail, &transport.send_raw(&envelope, &bytes).err()?),
        ))
    }));
    let ((to, cause), all) = (refusals.first()?, envelope.to().len());
    let reached = all - refusals.len();
    Some(DeliveryError::permanent(format!(
        "it reached {reached} of {all} recipients; {to}: {cause}"
    )))
}

fn message(mail: &Mail, alerts: &[Arc<Alert>]) -> Result<Message, DeliveryError> {
    let mailbox = |text: &String| {
        let invalid = |error| DeliveryError::permanent(format!("{}: {error}", Quoted(text)));
        text.parse::<Mailbox>().map_err(invalid)
    };
    let (first, from) = (&alerts[0], mailbox(&mail.from)?);
    let more = (alerts.len() > 1).then(|| format!(", and {} more", alerts.len() - 1));
    let (service, more) = (Quoted(&first.service), more.unwrap_or_default());
    let mut message = Message::builder()
        .message_id(Some(format!(
            "<{:032x}@{}>",
            message_id(alerts),
            from.email.domain()
        )))
        .from(from)
        .subject(format!("{}{more} in {service}", first.headline()))
        .header(ContentType::TEXT_PLAIN);
    for recipient in &mail.to {
        message = message.to(mailbox(recipient)?);
    }
    (message.body(DIGEST.write(alerts))).map_err(DeliveryError::permanent)
}

fn transport(mail: &Mail) -> Result<SmtpTransport, DeliveryError> {
    let parameters = || {
        let mut parameters = TlsParameters::builder(mail.host.clone());
        if let Some(pem) = read_authorities(mail.ca.as_deref())? {
            let roots = Certificate::from_pem(&pem).map_err(DeliveryError::permanent)?;
            parameters =
                (parameters.certificate_store(CertificateStore::None)).add_root_certificate(roots);
        }
        // Like `tls::provider`, lettre prefers the program's provider and installs none.
        parameters.build_rustls().map_err(DeliveryError::permanent)
    };
    let tls = match mail.security {
        MailSecurity::StartTls => Tls::Required(parameters()?),
        MailSecurity::Implicit => Tls::Wrapper(parameters()?),
        MailSecurity::None => Tls::None,
    };
    let transport = SmtpTransport::builder_dangerous(&mail.host).port(mail.port);
    let mut transport = transport.tls(tls).timeout(Some(mail.timeout));
    if let Some(login) = &mail.login {
        transport = transport.credentials(login.clone().into());
    }
    Ok(transport.build())
}

/// A 4xx reply and a lost connection are temporary. A 5xx reply and a failed handshake are permanent.
fn failure(mail: &Mail, error: &smtp::Error) -> DeliveryError {
    let cause = without_password(mail, &error.to_string());
    let mut causes = std::iter::successors(error.source(), |&it| it.source());
    let is_tls = error.is_tls() || causes.any(|it| it.downcast_ref().is_some_and(is_tls_failure));
    match error.is_permanent() || error.is_client() || is_tls {
        true => DeliveryError::permanent(cause),
        false => DeliveryError::temporary(cause),
    }
}

fn without_password(mail: &Mail, text: &str) -> String {
    censor(text, mail.login.as_ref().map(|(_, password)| &**password))
}
