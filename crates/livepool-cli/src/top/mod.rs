//! `livepool top`. One thread asks the service and one reads the keys, so neither holds up the screen.

mod draw;
mod state;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use livepool_messages::admin::{Pools, Samples, Workers};
use ratatui::crossterm::event::{self, Event};
use state::{Detail, Reading, State};

use crate::Outcome;
use crate::client::{Client, Failure, pool_path};

const REFRESH: Duration = Duration::from_secs(1);

enum Message {
    Terminal(Event),
    Service(Box<Result<Reading, Failure>>),
    Quit,
}

pub fn run(client: Client) -> Outcome {
    if !io::stdout().is_terminal() {
        return Err("top needs a terminal; `livepool list` prints the same once".into());
    }
    let mut state = State::new(client.url.clone(), read(&client, None)?);
    let ((sender, messages), (choose, choices)) = (mpsc::channel(), mpsc::channel());
    let (keys, signals) = (sender.clone(), sender.clone());
    // Signals are caught, so that a `kill` leaves the terminal as it was.
    ctrlc::set_handler(move || drop(signals.send(Message::Quit)))?;
    let mut terminal = ratatui::try_init()?;
    thread::spawn(move || poll(&client, &choices, &sender));
    thread::spawn(move || {
        while keys
            .send(event::read().map_or(Message::Quit, Message::Terminal))
            .is_ok()
        {}
    });

    let outcome = loop {
        if let Err(error) = terminal.draw(|frame| draw::screen(frame, &mut state)) {
            break Err(error);
        }
        let watched = state.watched().map(String::from);
        match messages.recv() {
            Ok(Message::Service(reading)) => state.take(*reading),
            Ok(Message::Terminal(Event::Key(key)))
                if key.is_press() && state.press(key).is_break() =>
            {
                break Ok(());
            }
            Ok(Message::Terminal(_)) => {}
            Ok(Message::Quit) | Err(_) => break Ok(()),
        }
        if state.watched() != watched.as_deref() {
            let _ = choose.send(state.watched().map(String::from));
        }
    };
    ratatui::restore();
    Ok(outcome?)
}

/// `choices` says which pool's detail is on the screen.
fn poll(client: &Client, choices: &Receiver<Option<String>>, messages: &Sender<Message>) {
    let mut watched = None;
    loop {
        match choices.recv_timeout(REFRESH) {
            Ok(choice) => watched = choices.try_iter().last().unwrap_or(choice),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let _ = messages.send(Message::Service(read(client, watched.as_deref()).into()));
    }
}

fn read(client: &Client, watched: Option<&str>) -> Result<Reading, Failure> {
    // A failure to read the detail is no error, because the pool may have been removed.
    let detail = |pool: &str| {
        Some(Detail {
            pool: pool.into(),
            samples: client
                .read::<Samples<_>>(&pool_path(pool, "/samples"))
                .ok()?
                .samples,
            workers: client
                .read::<Workers>(&pool_path(pool, "/workers"))
                .ok()?
                .workers,
        })
    };
    Ok(Reading {
        status: client.read("status")?,
        pools: client.read::<Pools<_>>("pools")?.pools,
        detail: watched.and_then(detail),
    })
}
