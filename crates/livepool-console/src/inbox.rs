//! Reports that wait to be stored together. Each is answered only once it has been.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use tokio::sync::{Notify, oneshot};

use crate::budget::Grant;
use crate::error::{Error, Result};
use crate::store::instances::Update;

/// With reports of this size waiting, the database is not keeping up, and the next is refused.
const MOST_BYTES: usize = 128 << 20;
/// A batch ends at this size, so that the lock on reports is never held for long.
const BATCH_BYTES: usize = 16 << 20;
/// What each entry is taken to need besides its report.
const ENTRY_BYTES: usize = 500;

/// Gets the instance's grant for each pool that made a claim.
pub type Answer = oneshot::Sender<Result<Grants>>;
pub type Grants = Vec<(String, Grant)>;

/// What an instance has posted.
pub struct Post {
    pub update: Update,
    /// Which of the processes that have had its name it is.
    pub run: Option<u32>,
}

#[derive(Default)]
pub struct Inbox {
    waiting: Mutex<Waiting>,
    arrival: Notify,
}

#[derive(Default)]
struct Waiting {
    entries: VecDeque<(Post, Answer, usize)>,
    bytes: usize,
}

impl Inbox {
    /// Returns once the post is stored. `bytes` is the size of the report that it was read from.
    pub async fn deliver(&self, post: Post, bytes: usize) -> Result<Grants> {
        let ((answer, answered), bytes) = (oneshot::channel(), bytes + ENTRY_BYTES);
        {
            let mut waiting = self.waiting();
            if waiting.bytes > MOST_BYTES {
                let cause = "the console's database is not keeping up with the reports";
                return Err(Error::Unavailable(cause.into()));
            }
            waiting.bytes += bytes;
            waiting.entries.push_back((post, answer, bytes));
        }
        self.arrival.notify_one();
        let unstored = |_| {
            Err(Error::Unavailable(
                "the console cannot store reports now".into(),
            ))
        };
        answered.await.unwrap_or_else(unstored)
    }

    pub async fn wait_for_report(&self) {
        while self.waiting().entries.is_empty() {
            self.arrival.notified().await;
        }
    }

    /// To drop an answer tells its instance that the report was not stored.
    pub fn take_batch(&self) -> Vec<(Post, Answer)> {
        let (mut waiting, mut batch) = (self.waiting(), Vec::new());
        let before = waiting.bytes;
        while before - waiting.bytes < BATCH_BYTES
            && let Some((post, answer, bytes)) = waiting.entries.pop_front()
        {
            waiting.bytes -= bytes;
            batch.push((post, answer));
        }
        batch
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().expect("nothing panics under the lock")
    }
}
