//! Following a file by its path.
//!
//! It polls and compares content. A watch on the file would die when another is renamed over it or
//! a link on its path is swapped, and a timestamp misses an edit within one tick of the clock.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::{Reading, Source};
use crate::text::printable;

const POLL_EVERY: Duration = Duration::from_millis(200);
/// New content counts once it has lasted this long, so that a half-written file is passed over.
const SETTLE_FOR: Duration = Duration::from_millis(100);
/// A wait is short, so that the thread soon notices when its registry is gone.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(super) struct FileSource {
    name: String,
    /// The path is absolute, since the process may change directory. Its links are left unresolved.
    path: PathBuf,
    /// Only one byte more than this is read, which is enough to show that a file is too large.
    max_bytes: usize,
    settled: Option<Reading>,
    unsettled: Option<Reading>,
}

impl FileSource {
    pub(super) fn new(path: &Path, max_bytes: usize) -> Self {
        Self {
            name: printable(&path.to_string_lossy()),
            path: path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            max_bytes,
            settled: None,
            unsettled: None,
        }
    }

    /// Reads the file, and returns whether new content has just been seen for the second time in a row.
    fn look(&mut self) -> bool {
        let reading = Some(read(&self.path, self.max_bytes));
        let has_settled = self.unsettled.take() == reading;
        if has_settled {
            self.settled = reading;
        } else if reading != self.settled {
            self.unsettled = reading;
        }
        has_settled
    }
}

impl Source for FileSource {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let first = || read(&self.path, self.max_bytes);
        let reading = self.settled.get_or_insert_with(first).clone();
        // Every error counts as `NotFound`, after which `wait` is called and notices the repair.
        reading.map_err(|cause| io::Error::new(io::ErrorKind::NotFound, cause))
    }

    fn wait(&mut self, _: Duration) -> io::Result<()> {
        let began = Instant::now();
        while began.elapsed() < LONGEST_WAIT {
            thread::sleep(self.unsettled.as_ref().map_or(POLL_EVERY, |_| SETTLE_FOR));
            if self.look() {
                break;
            }
        }
        Ok(())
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
        let mut source = FileSource::new(file.path(), 100);
        let mut look_at = |content: &str| {
            fs::write(file.path(), content).unwrap();
            source.look()
        };
        let looks = ["max = 1", "max = 16", "max = 16", "max = 16", "max = 16"].map(&mut look_at);
        assert_eq!(looks, [false, false, true, false, false]);
        assert_eq!(source.read().unwrap(), b"max = 16");
    }
}
