//! The jobs of all of the user's sessions. Each session's jobs are cached in a digest beside its
//! journal, and rebuilt when the journal has grown, so a digest can always be deleted.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{JobStats, UsageLog};
use crate::config::{Home, write_atomically};
use crate::journal;
use crate::protocol::Problem;

/// Raise this when `UsageLog` changes, to rebuild every digest.
const VERSION: u32 = 3;
/// The router reads only this many sessions, so that a long history delays no choice.
const RECENT_SESSIONS: usize = 300;
const MAX_UNDIGESTED_BYTES: u64 = 50_000_000;

#[derive(Serialize, Deserialize)]
struct Digest {
    version: u32,
    /// The length of the journal that the digest was built from.
    length: u64,
    workspace: PathBuf,
    jobs: Vec<JobStats>,
}

#[derive(Default)]
pub struct JobHistory {
    pub jobs: Vec<(PathBuf, JobStats)>,
    pub problems: Vec<Problem>,
}

impl JobHistory {
    pub fn read(home: &Home) -> Self {
        let mut history = Self::default();
        for (id, length) in journal::sizes(home) {
            match load_digest(home, &id, length).map_or_else(|| build_digest(home, &id, length), Ok)
            {
                Ok(Digest { workspace, jobs, .. }) => {
                    history.jobs.extend(jobs.into_iter().map(|job| (workspace.clone(), job)))
                }
                Err(problem) => history.problems.push(problem),
            }
        }
        history
    }
}

/// The jobs of the latest sessions except `own`, oldest first. Blocks.
pub fn recent(home: &Home, own: &str) -> Vec<JobStats> {
    let mut budget = MAX_UNDIGESTED_BYTES;
    let others = journal::sizes(home).into_iter().filter(|(id, _)| id != own).take(RECENT_SESSIONS);
    let digests = others.filter_map(|(id, length)| {
        load_digest(home, &id, length).or_else(|| {
            budget = budget.checked_sub(length)?;
            build_digest(home, &id, length).ok()
        })
    });
    let mut jobs: Vec<_> = digests.flat_map(|digest| digest.jobs).collect();
    jobs.sort_by_key(|job| job.began);
    jobs
}

fn path(home: &Home, id: &str) -> PathBuf {
    home.sessions().join(id).join("digest.json")
}

fn load_digest(home: &Home, id: &str, length: u64) -> Option<Digest> {
    let digest: Digest = serde_json::from_slice(&std::fs::read(path(home, id)).ok()?).ok()?;
    (digest.version == VERSION && digest.length == length).then_some(digest)
}

fn build_digest(home: &Home, id: &str, length: u64) -> Result<Digest, Problem> {
    let (workspace, entries) = journal::read_with_workspace(home, id)?;
    let UsageLog { mut jobs, is_evaluation, .. } = UsageLog::of(&entries);
    if is_evaluation {
        jobs.clear();
    }
    let digest = Digest { version: VERSION, length, workspace, jobs };
    // A failed write only makes the next read slower.
    let _ = serde_json::to_vec(&digest).map(|bytes| write_atomically(&path(home, id), &bytes));
    Ok(digest)
}
