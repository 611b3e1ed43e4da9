//! One file's way through the two pools.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use livepool::{Handle, Pool, RegisterError, Registry};
use sha2::{Digest as _, Sha256};

/// A file has at most two of these in memory: one being hashed, and the next.
pub const CHUNK: usize = 128 << 10;

pub type Digest = [u8; 32];

#[derive(Clone)]
pub struct Pools {
    read: Pool,
    hash: Pool,
    bytes_read: Arc<AtomicU64>,
}

/// A file that is being read, and whose last chunk will then be hashed.
pub struct PendingDigest(Step<io::Result<Step<Sha256>>>);

impl PendingDigest {
    pub fn finish(self) -> io::Result<Digest> {
        Ok(self.0.join()??.join()?.finalize().into())
    }
}

impl Pools {
    pub fn of(registry: &Registry) -> Result<Self, RegisterError> {
        Ok(Self {
            read: registry.pool(Pool::builder("read"))?,
            hash: registry.pool(Pool::builder("hash"))?,
            bytes_read: Arc::default(),
        })
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    pub fn start(&self, path: PathBuf) -> PendingDigest {
        let pools = self.clone();
        PendingDigest(Step::on(&self.read, move || pools.read_file(&path)))
    }

    fn read_file(&self, path: &Path) -> io::Result<Step<Sha256>> {
        let file = File::open(path)?;
        let expected_length = file.metadata()?.len().min(CHUNK as u64) as usize;
        let mut hashing = Step::Done(Sha256::new());
        loop {
            let mut chunk = Vec::with_capacity(expected_length);
            let length = (&file).take(CHUNK as u64).read_to_end(&mut chunk)?;
            self.bytes_read.fetch_add(length as u64, Relaxed);
            let hasher = hashing.join()?;
            hashing = Step::on(&self.hash, || hasher.chain_update(chunk));
            if length < CHUNK {
                return Ok(hashing);
            }
        }
    }
}

enum Step<T> {
    Submitted(Handle<T>),
    Done(T),
}

impl<T: Send + 'static> Step<T> {
    /// The file may set any policy, so a task that comes back refused runs here.
    fn on(pool: &Pool, task: impl FnOnce() -> T + Send + 'static) -> Self {
        match pool.submit(task) {
            Ok(handle) => Self::Submitted(handle),
            Err(rejected) => Self::Done(rejected.into_task()()),
        }
    }

    fn join(self) -> io::Result<T> {
        match self {
            Self::Submitted(handle) => handle.join().map_err(io::Error::other),
            Self::Done(value) => Ok(value),
        }
    }
}
