//! The jobs of all of the user's sessions. Each session's are kept beside its journal, and made anew
//! from it whenever that has grown, so the file can always be deleted.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Job, Logbook};
use crate::config::{Home, write_atomically};
use crate::journal;
use crate::protocol::Problem;

/// Raise it when the fold changes, and every digest is made anew.
const VERSION: u32 = 1;
/// What the router goes by, so that a long history holds up no choice.
const RECENT_SESSIONS: usize = 300;
const MOST_UNREAD_BYTES: u64 = 50_000_000;

#[derive(Serialize, Deserialize)]
struct Digest {
    version: u32,
    /// Of the journal that it was made from.
    length: u64,
    workspace: PathBuf,
    jobs: Vec<Job>,
}

#[derive(Default)]
pub struct History {
    /// Each with its workspace.
    pub jobs: Vec<(PathBuf, Job)>,
    /// Why a session is left out.
    pub problems: Vec<Problem>,
}

impl History {
    pub fn read(home: &Home) -> Self {
        let mut history = Self::default();
        for (id, length) in journal::sizes(home) {
            match kept(home, &id, length).map_or_else(|| make(home, &id, length), Ok) {
                Ok(Digest { workspace, jobs, .. }) => {
                    history.jobs.extend(jobs.into_iter().map(|job| (workspace.clone(), job)))
                }
                Err(problem) => history.problems.push(problem),
            }
        }
        history
    }
}

/// Those of the latest sessions but this one, oldest first. Blocks.
pub fn recent(home: &Home, own: &str) -> Vec<Job> {
    let mut room = MOST_UNREAD_BYTES;
    let others = journal::sizes(home).into_iter().filter(|(id, _)| id != own).take(RECENT_SESSIONS);
    let digests = others.filter_map(|(id, length)| {
        kept(home, &id, length).or_else(|| {
            room = room.checked_sub(length)?;
            make(home, &id, length).ok()
        })
    });
    let mut jobs: Vec<_> = digests.flat_map(|digest| digest.jobs).collect();
    jobs.sort_by_key(|job| job.began);
    jobs
}

fn path(home: &Home, id: &str) -> PathBuf {
    home.sessions().join(id).join("digest.json")
}

fn kept(home: &Home, id: &str, length: u64) -> Option<Digest> {
    let digest: Digest = serde_json::from_slice(&std::fs::read(path(home, id)).ok()?).ok()?;
    (digest.version == VERSION && digest.length == length).then_some(digest)
}

fn make(home: &Home, id: &str, length: u64) -> Result<Digest, Problem> {
    let (workspace, entries) = journal::read_with_workspace(home, id)?;
    let Logbook { mut jobs, is_evaluation, .. } = Logbook::of(&entries);
    if is_evaluation {
        jobs.clear();
    }
    let digest = Digest { version: VERSION, length, workspace, jobs };
    // Without it the next look is slower, and no more.
    let _ = serde_json::to_vec(&digest).map(|bytes| write_atomically(&path(home, id), &bytes));
    Ok(digest)
}
