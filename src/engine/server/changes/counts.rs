//! Counts the changed lines of each file. That takes a diff of each, so most are counted in the
//! background.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::diff::CONTEXT_LINES;
use crate::engine::blocking::blocking;
use crate::engine::files::compare;
use crate::engine::services::UserDir;
use crate::protocol::{Event, FileStat, TreeChange};

/// How long a list waits for its counts.
const FIRST_BATCH_TIME: Duration = Duration::from_millis(30);
/// How often counts from the background are announced.
const BATCH_TIME: Duration = Duration::from_millis(500);
const MAX_CACHED: usize = 20_000;

/// `None` for a file that cannot be compared, so that it is tried only once.
type Known = Arc<Mutex<HashMap<TreeChange, Option<FileStat>>>>;

pub struct Counts {
    user_dir: Arc<UserDir>,
    known: Known,
    batch: JoinSet<()>,
}

impl Counts {
    pub fn new(user_dir: Arc<UserDir>) -> Self {
        Self { user_dir, known: Known::default(), batch: JoinSet::new() }
    }

    pub fn of(&self, file: &TreeChange) -> Option<FileStat> {
        self.known.lock().get(file)?.clone()
    }

    /// Counts `files`. A batch in the background ends with `FilesChanged`, on which clients ask for
    /// the next.
    pub async fn ask_for(&mut self, files: Vec<TreeChange>) {
        self.batch.try_join_next();
        if !self.batch.is_empty() {
            return;
        } else if self.known.lock().len() > MAX_CACHED {
            self.known.lock().clear();
        }
        let rest = count(self.user_dir.clone(), self.known.clone(), files, FIRST_BATCH_TIME).await;
        if !rest.is_empty() {
            let (user_dir, known) = (self.user_dir.clone(), self.known.clone());
            self.batch.spawn(async move {
                count(user_dir.clone(), known, rest, BATCH_TIME).await;
                user_dir.log().bus().broadcast(&Event::FilesChanged);
            });
        }
    }
}

/// Returns the files that there was no time for.
async fn count(
    user_dir: Arc<UserDir>,
    known: Known,
    mut files: Vec<TreeChange>,
    time: Duration,
) -> Vec<TreeChange> {
    let began = Instant::now();
    blocking(move || {
        files.retain(|file| !known.lock().contains_key(file));
        let mut files = files.into_iter();
        while began.elapsed() < time
            && let Some(file) = files.next()
        {
            let stat = compare::diff(
                user_dir.store(),
                &file,
                CONTEXT_LINES,
                user_dir.workspace().charset_of(&file.path),
            )
            .ok()
            .map(|diff| diff.stat);
            known.lock().insert(file, stat);
        }
        files.collect()
    })
    .await
}
