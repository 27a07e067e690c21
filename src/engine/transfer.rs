//! Writes stored versions of files into a workspace.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;

use rustix::fs::OFlags;

use crate::protocol::{Node, TreeChange};
use crate::workspace::{
    FileChange, LINK, SaveError, Store, UNSTORED, Workspace, nofollow, save_all,
};

/// Why nothing was written.
pub enum Obstacle {
    /// This file is no longer as its step found it.
    Stale(String),
    /// In words that start with the file's name.
    Unfit(String),
}

/// All of the steps or none. Returns remarks on modes that could not be set. Blocks.
pub fn write(
    workspace: &Workspace,
    store: &Store,
    steps: &[TreeChange],
) -> Result<Vec<String>, Obstacle> {
    let (bounds, mut changes) = (workspace.bounds(), Vec::new());
    for TreeChange { path: name, old, new } in steps {
        let unfit = |why: &dyn std::fmt::Display| Obstacle::Unfit(format!("{name} {why}"));
        let content = |node: &Option<Node>| match node {
            Some(Node { mode: UNSTORED, .. }) => {
                Err(unfit(&"was too large to store, or unreadable"))
            }
            Some(node) => store
                .get(&node.id)
                .map(Some)
                .map_err(|e| unfit(&format!("is not in the store: {e}"))),
            None => Ok(None),
        };
        let (before, after, mode) =
            (content(old)?, content(new)?, new.as_ref().map(|node| node.mode));
        let path = workspace.resolve_removable(&format!("./{name}"), &bounds);
        changes.push(FileChange {
            path: path.map_err(|_| unfit(&"is protected"))?,
            before,
            after,
            mode,
        });
    }
    save_all(&changes.iter().collect::<Vec<_>>(), &bounds).map_err(|error| match error {
        SaveError::Stale(path) => Obstacle::Stale(workspace.name(path.as_path())),
        SaveError::Io(path, error) => Obstacle::Unfit(format!(
            "{} cannot be written: {error}",
            workspace.name(path.as_path())
        )),
    })?;
    let remark = |(step, change): (&TreeChange, FileChange)| {
        let (old, new) = step.old.as_ref().zip(step.new.as_ref())?;
        let set = || -> io::Result<()> {
            let file = nofollow::open(change.path.as_path(), OFlags::RDONLY)?;
            file.set_permissions(Permissions::from_mode(new.mode))
        };
        let error = (old.mode != new.mode && new.mode != LINK).then(set)?.err()?;
        Some(format!("The mode of {} stays as it is: {error}.", step.path))
    };
    Ok(steps.iter().zip(changes).filter_map(remark).collect())
}
