//! The journal's copy of a task's work: how it is kept up to date, and written into another worktree.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::executor::Executor;
use super::worktrees::no_worktree;
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::is_unstored;
use crate::engine::folder::files::{StoreUncovered, StoreWritable, TakeSnapshot, WriteFiles};
use crate::protocol::{MergeBase, Node, Problem, Record, TreeChange};

pub struct Restored {
    /// What the work in the new worktree is to be merged against.
    pub base: MergeBase,
    /// The task's files that could not be written, as too large, protected or secret.
    pub missing: Vec<String>,
}

/// Journals the work in the task's own worktree, and returns whether its snapshot has changed.
/// `just_edited` are files of a call whose result is not journaled yet.
pub async fn secure_work(exec: &Executor, just_edited: Vec<String>) -> Result<bool, Problem> {
    let (has_changed, status) = (exec.tracker().record_changes().await?, exec.log().task_status());
    let intended =
        BTreeSet::from_iter(status.declared().chain(&status.edited).cloned().chain(just_edited));
    if status.merge_base.is_some() && !intended.is_empty() {
        let found = exec.dir().perform(StoreUncovered(intended.into_iter().collect())).await?;
        let files = found.into_iter().filter_map(|(path, node)| Some((path, node?))).collect();
        if files != status.ignored {
            exec.log().record(Record::IgnoredFiles { files })?;
        }
    }
    Ok(has_changed)
}

/// Brings the worktree of `exec` to the journal's copy of the task's work, whose merge base is `base`.
pub async fn restore_work(exec: &Executor, base: MergeBase) -> Result<Restored, Problem> {
    let (dir, store, status) =
        (exec.dir(), exec.tracker().store().clone(), exec.log().task_status());
    let failed = |error: io::Error| no_worktree(error.to_string());
    let (latest, present) = (
        status.latest_snapshot.unwrap_or(base.base.clone()),
        dir.perform(TakeSnapshot).await?.map_err(no_worktree)?,
    );
    let (own_store, first) = (store.clone(), base.base.clone());
    let compared = blocking(move || {
        Ok((own_store.compare(&present, &latest)?, own_store.compare(&first, &latest)?))
    });
    let (mut changes, work) = compared.await.map_err(failed)?;

    let mut wanted: BTreeMap<_, Option<Node>> =
        changes.iter().map(|it| (it.path.clone(), it.new.clone())).collect();
    wanted.extend(status.ignored.iter().map(|(path, node)| (path.clone(), Some(node.clone()))));
    let writable =
        dir.perform(StoreWritable(wanted.keys().cloned().collect())).await?.map_err(no_worktree)?;
    let mut steps = Vec::new();
    for (path, old) in writable {
        let step = wanted.get(&path).map(|new| TreeChange { path, old, new: new.clone() });
        if let Some(step) = step.filter(|step| step.old == step.new || !is_unstored(step)) {
            wanted.remove(&step.path);
            steps.extend((step.old != step.new).then_some(step));
        }
    }
    dir.perform(WriteFiles(steps)).await?.map_err(no_worktree)?;

    // What differs, but was neither written nor the task's own change, must not come to count as that.
    let own =
        BTreeSet::from_iter(work.iter().map(|change| &change.path).chain(status.ignored.keys()));
    changes.retain(|change| wanted.contains_key(&change.path) && !own.contains(&change.path));
    let missing = wanted.into_keys().filter(|path| own.contains(path)).collect();
    let (undone, first) = (Vec::from_iter(changes.iter().map(TreeChange::inverse)), base.base);
    let amended = blocking(move || store.amend(&first, &undone)).await.map_err(failed)?;
    let work = Some(dir.perform(TakeSnapshot).await?.map_err(no_worktree)?);
    Ok(Restored { base: MergeBase { base: amended, work, ..base }, missing })
}
