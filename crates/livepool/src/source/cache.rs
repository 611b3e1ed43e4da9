//! The last good document, kept in a file for a start without its source.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

const FORMAT: u64 = 1;

pub(crate) struct Cache {
    pub(crate) path: PathBuf,
    /// The source's name without its hosts, which may change while the document stays the same.
    source: String,
}

impl Cache {
    pub(crate) fn new(path: &Path, source: &str) -> Self {
        let without_hosts = source.split_once("://").and_then(|(scheme, rest)| {
            let (_, key) = rest.split_once('/')?;
            Some(format!("{scheme}:{key}"))
        });
        Self {
            path: path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            source: without_hosts.unwrap_or_else(|| source.to_owned()),
        }
    }

    pub(crate) fn load(&self) -> io::Result<String> {
        let saved = self.saved()?;
        if saved["source"] != *self.source {
            return Err(io::Error::other("it was saved from another source"));
        }
        let document = saved["document"].as_str().ok_or_else(not_a_cache)?;
        Ok(document.to_owned())
    }

    /// Only the owner can read the file, since a document may hold secrets.
    pub(crate) fn save(&self, document: &str) -> io::Result<()> {
        // A slip in the path must not cost someone a file.
        if fs::metadata(&self.path).is_ok_and(|it| it.len() > 0) {
            self.saved()?;
        }
        let folder = self.path.parent().ok_or_else(not_a_cache)?;
        fs::create_dir_all(folder)?;
        let saved = json!({"format": FORMAT, "source": self.source, "document": document});
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(saved.to_string().as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        Ok(())
    }

    fn saved(&self) -> io::Result<Value> {
        let saved = serde_json::from_slice::<Value>(&fs::read(&self.path)?).unwrap_or_default();
        match saved["format"].as_u64() {
            Some(FORMAT) => Ok(saved),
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
