//! Brings all that has changed in the user's folder into a worktree, so that its agent can resolve
//! the conflicts there.

use std::collections::HashMap;

use crate::engine::blocking::blocking;
use crate::engine::files::checkout;
use crate::engine::files::merge::{self, Merge};
use crate::engine::folder::files::{StoreWritable, WriteFiles};
use crate::engine::services::{Tracker, UserDir};
use crate::protocol::{MergeBase, Node, ObjectId, Problem, Record, TreeChange};

/// What the worktree has at each path that has changed in the user's folder.
type OwnFiles = HashMap<String, Option<Node>>;

struct Rebased {
    base: MergeBase,
    /// What is to be written in the worktree.
    steps: Vec<TreeChange>,
    conflicts: Vec<String>,
}

/// Returns the files that now have a conflict.
pub async fn onto_user_dir(tracker: &Tracker, base: MergeBase) -> Result<Vec<String>, Problem> {
    let (user_dir, log) = (tracker.user_dir(), tracker.log());
    let origin = user_dir.snapshot_of(user_dir.dir(), log).await?;
    let origin = origin.ok_or_else(|| unmerged("the workspace has no snapshot"))?;
    let (store, from, to) = (tracker.store().clone(), base.origin.clone(), origin.clone());
    let mut upstream = blocking(move || store.compare(&from, &to)).await.map_err(unmerged)?;
    upstream.retain(|change| !checkout::is_unstored(change));
    let paths = upstream.iter().map(|change| change.path.clone()).collect();
    let own: OwnFiles =
        tracker.dir().perform(StoreWritable(paths)).await?.map_err(unmerged)?.into_iter().collect();
    upstream.retain(|change| own.contains_key(&change.path));
    let user_dir = user_dir.clone();
    let Rebased { base, steps, conflicts } =
        blocking(move || rebase(&user_dir, base, origin, &upstream, &own)).await?;
    tracker.dir().perform(WriteFiles(steps)).await?.map_err(unmerged)?;
    tracker.dir().set_has_base_commit(false);
    let work = tracker.user_dir().snapshot_of(tracker.dir(), log).await?;
    let work = Some(work.ok_or_else(|| unmerged("the worktree has no snapshot"))?);
    log.record(Record::Worktree(MergeBase { work, ..base }))?;
    Ok(conflicts)
}

/// Blocks.
fn rebase(
    user_dir: &UserDir,
    old: MergeBase,
    origin: ObjectId,
    upstream: &[TreeChange],
    own_files: &OwnFiles,
) -> Result<Rebased, Problem> {
    let store = user_dir.store();
    let (mut steps, mut conflicts, mut contested) = (Vec::new(), Vec::new(), old.contested);
    for TreeChange { path, old: before, new: present } in upstream {
        let own = TreeChange {
            path: path.clone(),
            old: store.find(&old.base, path).map_err(unmerged)?,
            new: own_files.get(path).cloned().flatten(),
        };
        let merged = if own.old == own.new {
            Merge::Clean(present.clone())
        } else {
            merge::onto(store, present, &own).map_err(unmerged)?
        };
        let new = match merged {
            Merge::Clean(new) => new,
            Merge::Conflict(new) => {
                let old = with_merged_work(user_dir, path, before.clone());
                contested.push(TreeChange { path: path.clone(), old, new: present.clone() });
                conflicts.push(path.clone());
                new
            }
        };
        if own.new != new {
            steps.push(TreeChange { path: path.clone(), old: own.new, new });
        }
    }
    let base = store.amend(&old.base, upstream).map_err(unmerged)?;
    Ok(Rebased { base: MergeBase { origin, base, contested, work: None }, steps, conflicts })
}

/// `file` with what other tasks have merged into it. The rest of its changes are then the user's.
fn with_merged_work(user_dir: &UserDir, path: &str, mut file: Option<Node>) -> Option<Node> {
    for step in
        user_dir.log().state(|state| state.tasks.merged.get(path).cloned()).unwrap_or_default()
    {
        if let Ok(Merge::Clean(merged)) = merge::onto(user_dir.store(), &file, &step) {
            file = merged;
        }
    }
    file
}

pub fn unmerged(why: impl std::fmt::Display) -> Problem {
    Problem::state(
        format!("the work cannot be merged: {why}"),
        "Your files are as they were. Fix that, and retry the task.",
    )
}
