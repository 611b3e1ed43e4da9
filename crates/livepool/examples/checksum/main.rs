//! Prints the SHA-256 of every regular file under a folder, as `sha256sum` does.
//!
//! One pool reads and another hashes. Edit the `livepool.toml` beside this file while it runs.

mod digest;
mod report;

use std::collections::VecDeque;
use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::{env, thread};

use digest::{Digest, Pools};
use livepool::Registry;
use report::Progress;
use walkdir::WalkDir;

const CONFIG: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/examples/checksum/livepool.toml"
);
/// How many files may be under way. This bounds memory whatever the pools' settings are.
const WINDOW: usize = 256;

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let outcome = match &arguments[..] {
        [root] => run(root, Path::new(CONFIG)),
        [root, config] => run(root, config),
        _ => {
            eprintln!("usage: checksum DIR [CONFIG]");
            return ExitCode::from(2);
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("checksum: {error}");
        ExitCode::FAILURE
    })
}

fn run(root: &Path, config: &Path) -> Result<ExitCode, Box<dyn Error>> {
    let registry = Registry::open(config)?;
    let pools = Pools::of(&registry)?;
    eprintln!("following {}", config.display());

    let progress = Progress::default();
    thread::scope(|scope| {
        let (_running, finished) = mpsc::channel();
        scope.spawn(|| report::follow(&registry, &pools, &progress, finished));
        let files = files_under(root, &progress);
        print_sums(files, &pools, &progress, BufWriter::new(io::stdout()))
    })?;
    report::conclude(&registry, &pools, &progress);
    Ok(ExitCode::from(u8::from(progress.failures() > 0)))
}

/// Like `find ROOT -type f`, it passes over links, pipes and devices.
fn files_under(root: &Path, progress: &Progress) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(root).into_iter().filter_map(move |entry| {
        let report = |error: walkdir::Error| {
            let path = error.path().unwrap_or(root).to_owned();
            progress.fail(
                &path,
                &error
                    .into_io_error()
                    .unwrap_or_else(|| io::Error::other("a loop")),
            );
        };
        entry.map_err(report).ok()
    });
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path)
}

fn print_sums(
    mut files: impl Iterator<Item = PathBuf>,
    pools: &Pools,
    progress: &Progress,
    mut output: impl Write,
) -> io::Result<()> {
    let mut window = VecDeque::new();
    loop {
        let next = files.by_ref().take(WINDOW - window.len());
        window.extend(next.map(|path| (pools.start(path.clone()), path)));
        let Some((pending, path)) = window.pop_front() else {
            return output.flush();
        };
        match pending.finish() {
            Ok(digest) => {
                output.write_all(&line(&digest, &path))?;
                progress.succeed();
            }
            Err(error) => progress.fail(&path, &error),
        }
    }
}

/// `sha256sum` escapes three characters in a name, and then starts the line with a backslash.
fn line(digest: &Digest, path: &Path) -> Vec<u8> {
    let raw_name = path.as_os_str().as_encoded_bytes();
    let escaped = raw_name.iter().flat_map(|byte| match byte {
        b'\\' => b"\\\\",
        b'\n' => b"\\n",
        b'\r' => b"\\r",
        byte => std::slice::from_ref(byte),
    });
    let name: Vec<u8> = escaped.copied().collect();
    let mark = if name == raw_name { "" } else { "\\" };
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    [format!("{mark}{hex}  ").as_bytes(), &name, b"\n"].concat()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::ffi::OsStr;
    use std::fs;
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use livepool::{Capacity, Rejection};

    use super::*;

    #[test]
    fn it_prints_what_sha256sum_prints_and_goes_on_past_an_unreadable_file() {
        let root = tempfile::tempdir().unwrap();
        let odd_names = [&b"a\\b"[..], b"c\nd", b"e\rf", b"g h", b"\xff"].map(OsStr::from_bytes);
        let lengths = [0, 1, digest::CHUNK, digest::CHUNK + 1, 5 * digest::CHUNK];
        fs::create_dir(root.path().join("deep")).unwrap();
        for (name, length) in odd_names.into_iter().zip(lengths) {
            let content: Vec<_> = (0..length).map(|n| (n % 251) as u8).collect();
            fs::write(root.path().join("deep").join(name), content).unwrap();
        }
        for n in 0..2 * WINDOW {
            fs::write(root.path().join(n.to_string()), n.to_string()).unwrap();
        }
        std::os::unix::fs::symlink("0", root.path().join("link")).unwrap();
        let mut files: Vec<_> = files_under(root.path(), &Progress::default()).collect();
        assert_eq!(files.len(), 2 * WINDOW + 5);
        files.insert(1, root.path().join("missing"));
        let expected = Command::new("sha256sum")
            .args(&files)
            .output()
            .unwrap()
            .stdout;

        let registry = Registry::open(CONFIG).unwrap();
        let pools = Pools::of(&registry).unwrap();
        for policy in [Rejection::Block, Rejection::Abort] {
            for pool in registry.pools() {
                let tight = (policy.clone(), Capacity::Bounded(1));
                pool.update(|it| (it.rejection, it.queue_capacity) = tight)
                    .unwrap();
            }
            let (progress, mut output) = (Progress::default(), Vec::new());
            print_sums(files.iter().cloned(), &pools, &progress, &mut output).unwrap();
            assert_eq!((&output, progress.failures()), (&expected, 1));
        }
    }
}
