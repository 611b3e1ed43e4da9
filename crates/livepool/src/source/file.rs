//! Following a file by its path.
//!
//! It polls and compares content. A watch on the file would die when another is renamed over it or
//! a link on its path is swapped, and a timestamp misses an edit within one tick of the clock.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

const POLL_EVERY: Duration = Duration::from_millis(200);
/// New content counts once it has lasted this long, so that a half-written file is passed over.
const SETTLE_FOR: Duration = Duration::from_millis(100);

/// The file's bytes, or why it has none.
type Reading = Result<Vec<u8>, String>;

pub(crate) struct FileSource {
    /// Absolute, since the process may change directory, and with its links left unresolved.
    path: PathBuf,
    max_bytes: usize,
    pub(crate) latest: Reading,
}

impl FileSource {
    /// Reads the file now. Of a file over `max_bytes`, it yields only enough to show that.
    pub(crate) fn open(path: &Path, max_bytes: usize) -> Self {
        let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self {
            latest: read(&path, max_bytes),
            path,
            max_bytes,
        }
    }

    /// Waits until the file has changed; false if `stop` was disconnected first.
    pub(crate) fn await_change(&mut self, stop: &Receiver<()>) -> bool {
        let mut unsettled = None;
        loop {
            let pause = unsettled.as_ref().map_or(POLL_EVERY, |_| SETTLE_FOR);
            if stop.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                return false;
            }
            if self.look(&mut unsettled) {
                return true;
            }
        }
    }

    fn look(&mut self, unsettled: &mut Option<Reading>) -> bool {
        let reading = read(&self.path, self.max_bytes);
        let has_settled = unsettled.take().is_some_and(|before| before == reading);
        if has_settled {
            self.latest = reading;
        } else if reading != self.latest {
            *unsettled = Some(reading);
        }
        has_settled
    }
}

fn read(path: &Path, max_bytes: usize) -> Reading {
    let read = || {
        // Opening a pipe would wait for a writer.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        let mut file = File::open(path)?.take(max_bytes as u64 + 1);
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    read().map_err(|error| format!("cannot read the file: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_counts_only_when_seen_twice_in_a_row() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut source = FileSource::open(file.path(), 100);
        let mut unsettled = None;
        let mut look_at = |content: &str| {
            fs::write(file.path(), content).unwrap();
            source.look(&mut unsettled)
        };
        let looks = ["max = 1", "max = 16", "max = 16", "max = 16", "max = 16"].map(&mut look_at);
        assert_eq!(looks, [false, false, true, false, false]);
        assert_eq!(source.latest.unwrap(), b"max = 16");
    }
}
