//! A test message to each of a document's channels.

use std::sync::Arc;
use std::thread;
use std::time::SystemTime;

use super::channel::{Route, Transport};
use super::words::Translated;
use super::{Alert, DeliveryError, sender};
use crate::config::alerts::{AlertRule, Destination, Language};
use crate::config::{AlertSettings, Document};

impl Document {
    /// Sends one test message to each channel, all at once and with no retry, and returns each
    /// channel's name with its answer. It leaves out those that are off or that code adds.
    ///
    /// It blocks until each channel has answered or timed out.
    ///
    /// Needs the feature `alerts`.
    pub fn send_test_alert(&self) -> Vec<(String, Result<String, DeliveryError>)> {
        let sender = sender(&AlertSettings::default(), &self.alerts);
        let summary = Translated::by(Language::test);
        let message = &[Arc::new(Alert {
            notice: Some("test"),
            ..Alert::new(AlertRule::Changed, &sender, SystemTime::now(), summary)
        })];
        let channels = self.alerts.channels.iter();
        let channels = channels
            .filter(|(_, it)| !matches!(it.destination, Destination::Off | Destination::Custom));
        thread::scope(|scope| {
            let sends = channels.map(|(name, spec)| {
                let send = move || Transport::default().send(Route::to(spec.clone()), message);
                (
                    name.clone(),
                    thread::Builder::new().spawn_scoped(scope, send),
                )
            });
            let answers = Vec::from_iter(sends).into_iter().map(|(name, thread)| {
                let answer = match thread.map(|it| it.join()) {
                    Ok(answer) => answer.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                    Err(error) => Err(DeliveryError::temporary(format!(
                        "cannot start a thread: {error}"
                    ))),
                };
                (name, answer)
            });
            answers.collect()
        })
    }
}
