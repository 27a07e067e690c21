//! Writes a task's work so far into a new worktree, from what the journal and the store have of it.

use std::collections::BTreeMap;

use super::executor::Executor;
use super::worktrees::{Worktrees, no_worktree};
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::is_unstored;
use crate::engine::folder::files::{StoreWritable, TakeSnapshot, WriteFiles};
use crate::protocol::{Node, Problem, TreeChange};

/// `exec` is the task's own, in the new worktree. Returns the paths that could not be written.
pub async fn restore_work(worktrees: &Worktrees, exec: &Executor) -> Result<Vec<String>, Problem> {
    let (log, dir, store) = (exec.log(), exec.dir(), exec.tracker().store().clone());
    let status = log.session().state(|state| state.tasks.status(log.id()));
    let Some(latest) = status.latest_snapshot else { return Ok(Vec::new()) };
    let present = dir.perform(TakeSnapshot).await?.map_err(no_worktree)?;
    let (users, root) = (exec.users_folder().clone(), worktrees.locate(&log.id().to_string()).root);
    let wanted = blocking(move || {
        let changes = store.compare(&present, &latest)?.into_iter();
        let mut wanted: BTreeMap<_, _> = changes.map(|change| (change.path, change.new)).collect();
        // No snapshot has an ignored file, but the store has what a file tool last wrote in it.
        let is_ignored =
            |path: &str| !users.workspace().covers(&users.workspace().root().join(path));
        for path in status.edited.into_iter().filter(|path| is_ignored(path)) {
            if let Some((content, _)) = status.written.get(&root.join(&path).to_string_lossy())
                && store.has(content)
                && store.find(&latest, &path)?.is_none()
            {
                wanted.entry(path).or_insert(Some(Node::plain(content.clone())));
            }
        }
        std::io::Result::Ok(wanted)
    });
    let mut wanted = wanted.await.map_err(|error| no_worktree(error.to_string()))?;

    let writable =
        dir.perform(StoreWritable(wanted.keys().cloned().collect())).await?.map_err(no_worktree)?;
    let mut steps = Vec::new();
    for (path, old) in writable {
        let step = wanted.get(&path).map(|new| TreeChange { path, old, new: new.clone() });
        if let Some(step) = step.filter(|step| !is_unstored(step)) {
            wanted.remove(&step.path);
            steps.extend((step.old != step.new).then_some(step));
        }
    }
    dir.perform(WriteFiles(steps)).await?.map_err(no_worktree)?;
    Ok(wanted.into_keys().collect())
}
