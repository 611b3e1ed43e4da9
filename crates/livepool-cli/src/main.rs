//! The `livepool` command.

mod arguments;
mod change;
mod check;
mod client;
mod demo;
mod replies;
mod show;
mod table;
mod test_alert;
mod text;
mod top;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use arguments::{Command, Source};
use clap::{CommandFactory, Parser};
use livepool::{ConfigError, Document};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) => return wrong_usage(&error),
    };
    let mut output = String::new();
    let outcome = run(command, &mut output);
    let written = io::stdout().write_all(output.as_bytes());
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    match written {
        // A broken pipe is no failure: a reader such as `head` has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: cannot write the output: {error}");
            ExitCode::FAILURE
        }
        _ if outcome.is_err() => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

fn run(command: Command, output: &mut String) -> Outcome {
    match command {
        Command::Demo(options) => demo::run(options)?,
        Command::Top { service } => top::run(service.client()?)?,
        Command::List { call } => call.print(output, show::list, show::fetch_list)?,
        Command::Threads { pool, call } => {
            call.print(output, show::threads, |it| show::fetch_threads(it, &pool))?;
        }
        Command::Advise { pool, call } => {
            let query = pool.map(|it| format!("?pool={}", client::encode(&it)));
            call.print(output, show::advice, |it| {
                it.get(&format!("advice{}", query.unwrap_or_default()))
            })?;
        }
        Command::History { pool, call } => {
            call.print(output, show::history, |it| {
                show::fetch_history(it, pool.as_deref())
            })?;
        }
        Command::Set {
            pool,
            settings,
            lasting,
            change,
            fleet,
        } => {
            change.run(output, |it, query| {
                change::set(it, &pool, settings, lasting, fleet, query)
            })?;
        }
        Command::Clear { pool, keys, change } => {
            change.run(output, |it, query| change::clear(it, &pool, keys, query))?;
        }
        Command::Undo { pool, change } => {
            change.run(output, |it, query| change::undo(it, &pool, query))?
        }
        Command::Restage {
            number,
            change,
            reason,
            stage,
            watch,
        } => {
            let options = [("reason", reason), ("stage", stage), ("watch", watch)];
            change.run(output, |it, query| {
                change::restage(it, number, options, query)
            })?;
        }
        Command::Check { source, json } if json => {
            let document = read(&source);
            *output = check::json(&document);
            document.map_err(|it| with_hint(&it, &source))?;
        }
        Command::Check { source, .. } => *output = check::text(&load(source)?),
        Command::Convert { source } => {
            let document = load(source)?;
            eprint!("{}", check::warnings(&document));
            *output = document.to_toml();
        }
        Command::Schema => *output = Document::json_schema(),
        Command::TestAlert { source } => {
            let document = load(source)?;
            eprint!("{}", check::warnings(&document));
            test_alert::run(&document, output)?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "livepool", &mut script);
            *output = String::from_utf8(script)?;
        }
    }
    Ok(())
}

fn read(Source { location, section }: &Source) -> Result<Document, ConfigError> {
    match section {
        Some(section) => Document::load_section(location, section),
        None => Document::load(location),
    }
}

fn load(source: Source) -> Result<Document, String> {
    read(&source).map_err(|it| with_hint(&it, &source))
}

/// A key at the top that is like none of livepool's is probably a host's own.
fn with_hint(error: &ConfigError, source: &Source) -> String {
    let text = format!("{error:#}");
    let is_at_top = (error.key()).is_some_and(|it| it.starts_with('"') || !it.contains('.'));
    let is_foreign = is_at_top && text.contains("unknown key") && !text.contains("did you mean");
    match (is_foreign || text.contains("declares no pool")) && source.section.is_none() {
        true => text + "\nIf livepool's keys are one section of this file, name it with --section.",
        false => text,
    }
}

/// clap repeats the argument at fault, and that may be a URL with a password.
fn wrong_usage(error: &clap::Error) -> ExitCode {
    let arguments = std::env::args_os().map(|it| it.to_string_lossy().into_owned());
    let urls = Vec::from_iter(arguments.filter_map(|it| Some(it.split_once("://")?.1.to_owned())));
    if urls.is_empty() || !error.use_stderr() {
        error.exit();
    }
    let hide = |text: String, url: &String| text.replace(&format!("://{url}"), "://...");
    eprint!("{}", urls.iter().fold(error.to_string(), hide));
    ExitCode::from(2)
}
