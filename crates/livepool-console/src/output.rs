//! What the process prints. It goes on running if nobody reads that.

use std::fmt::Display;
use std::io::{self, Write};

use crate::clock;

pub fn say(text: impl Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

pub fn log(text: impl Display) {
    let _ = writeln!(io::stderr(), "{} {text}", clock::text(clock::now()));
}
