//! Tests of the repository as a whole.

#[allow(dead_code, reason = "the binary reads the values")]
#[path = "../../../livepool-cli/src/arguments.rs"]
mod cli;
#[allow(dead_code, reason = "the binary reads the values")]
#[path = "../../../livepool-console/src/arguments/mod.rs"]
mod console;
mod console_layers;
mod features;
mod fresh_machine;
mod imports;
mod manual;
mod messages;
mod released;
mod surface;
mod typescript;

use std::path::{Path, PathBuf};

use clap::CommandFactory;
// The console's arguments read their durations through `crate::input`.
use livepool::for_console as input;

fn root() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

fn files(path: &str, extension: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(root().join(path)).into_iter();
    let paths = entries.map(|it| it.unwrap().into_path());
    paths.filter(move |it| it.extension().is_some_and(|it| it == extension))
}

fn binaries() -> [clap::Command; 2] {
    [cli::Command::command(), console::Command::command()]
}
