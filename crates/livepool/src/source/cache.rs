//! The last good document, kept in a file for a start without its source.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use livepool_messages::cache::{CacheFile, CacheHeader};
use livepool_messages::to_json;
use tempfile::NamedTempFile;

const FORMAT: u64 = 1;

pub(crate) struct Cache {
    pub(crate) path: PathBuf,
    /// The source's name without its hosts, which may change while the document stays the same.
    source: String,
    section: Option<String>,
}

impl Cache {
    pub(crate) fn new(path: &Path, source: &str, section: Option<String>) -> Self {
        let without_hosts = source.split_once("://").and_then(|(scheme, rest)| {
            let (_, key) = rest.split_once('/')?;
            Some(format!("{scheme}:{key}"))
        });
        Self {
            path: path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            source: without_hosts.unwrap_or_else(|| source.to_owned()),
            section,
        }
    }

    pub(crate) fn load(&self) -> io::Result<CacheFile> {
        let saved: CacheFile = serde_json::from_slice(&self.read()?).map_err(|_| not_a_cache())?;
        if saved.source != self.source {
            return Err(io::Error::other("it was saved from another source"));
        }
        if saved.section.is_some() && saved.section != self.section {
            return Err(io::Error::other("it was saved from another section"));
        }
        Ok(saved)
    }

    /// Saves a document. Only the file's owner can read it, since a document may hold secrets.
    pub(crate) fn save(&self, document: &str) -> io::Result<()> {
        // A file that is no cache is never overwritten, in case the path is a mistake.
        if fs::metadata(&self.path).is_ok_and(|it| it.len() > 0) {
            self.read()?;
        }
        let folder = self.path.parent().ok_or_else(not_a_cache)?;
        fs::create_dir_all(folder)?;
        let saved = CacheFile {
            format: FORMAT,
            source: self.source.clone(),
            document: document.into(),
            section: self.section.clone(),
        };
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(to_json(&saved).as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        Ok(())
    }

    /// Returns the file's bytes, if it is a cache in the format that this release knows.
    fn read(&self) -> io::Result<Vec<u8>> {
        let bytes = fs::read(&self.path)?;
        let header = serde_json::from_slice::<CacheHeader>(&bytes).ok();
        match header.map(|it| it.format) {
            Some(FORMAT) => Ok(bytes),
            Some(newer) => Err(io::Error::other(format!(
                "it has format {newer}, and this version of livepool knows only {FORMAT}"
            ))),
            None => Err(not_a_cache()),
        }
    }
}

fn not_a_cache() -> io::Error {
    io::Error::other("it is not a cache of livepool's; delete it or name another file")
}
