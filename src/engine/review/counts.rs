//! How many lines changed in each file. That takes a diff of each, so most are counted on the side.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::versions::compare;
use crate::diff::CONTEXT_LINES;
use crate::engine::blocking;
use crate::engine::session::Session;
use crate::protocol::{Event, FileStat, TreeChange};

/// How long a list waits for its counts.
const AT_ONCE: Duration = Duration::from_millis(30);
/// How often the rest are announced.
const BATCH: Duration = Duration::from_millis(500);
const MOST_KEPT: usize = 20_000;

/// `None` for a file that cannot be compared, so that it is tried only once.
type Known = Arc<Mutex<HashMap<TreeChange, Option<FileStat>>>>;

pub struct Counts {
    session: Arc<Session>,
    known: Known,
    batch: JoinSet<()>,
}

impl Counts {
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, known: Known::default(), batch: JoinSet::new() }
    }

    pub fn of(&self, file: &TreeChange) -> Option<FileStat> {
        self.known.lock().get(file)?.clone()
    }

    /// A batch ends by announcing a change, on which whoever still looks asks for the next.
    pub async fn ask_for(&mut self, files: Vec<TreeChange>) {
        self.batch.try_join_next();
        if !self.batch.is_empty() {
            return;
        } else if self.known.lock().len() > MOST_KEPT {
            self.known.lock().clear();
        }
        let rest = count(self.session.clone(), self.known.clone(), files, AT_ONCE).await;
        if !rest.is_empty() {
            let (session, known) = (self.session.clone(), self.known.clone());
            self.batch.spawn(async move {
                count(session.clone(), known, rest, BATCH).await;
                session.hub().broadcast(&Event::FilesChanged);
            });
        }
    }
}

/// Returns the files that there was no time for.
async fn count(
    session: Arc<Session>,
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
            let stat = compare(&session.store, &file, CONTEXT_LINES).ok().map(|diff| diff.stat);
            known.lock().insert(file, stat);
        }
        files.collect()
    })
    .await
}
