//! Points a launch at its session's own worktree, which is made first if it is not there.

use super::Launch;
use super::trusted_path::trusted_path;
use crate::config::{Environment, SessionWorktree};
use crate::engine::Origin;
use crate::engine::session_worktree::{Checkout, Subject, remove_files};
use crate::policy::Masks;
use crate::protocol::Problem;

/// Calls `open` with the launch in its folder. If that fails, a new worktree is removed again. Blocks.
pub fn open_in<T>(
    mut launch: Launch,
    environment: &Environment,
    open: impl FnOnce(&Launch) -> Result<T, Problem>,
) -> Result<T, Problem> {
    if !launch.wants_worktree {
        let tree = SessionWorktree::around(&launch.home, &launch.workspace);
        if let Some(mut tree) = tree.filter(|tree| !tree.top.exists()) {
            let notes = Checkout::new(&origin(&launch, environment)?)?.restore(&mut tree)?;
            launch.notes.extend(notes);
        }
        return open(&launch);
    }
    let origin = origin(&launch, environment)?;
    let checkout = Checkout::new(&origin)?;
    // The scan has taught the masks the folder's secrets, and a branch's name gets published.
    let prompt = origin.boundary.secret_settings.masks.current().text(&launch.subject);
    let subject = launch.name.as_deref().map_or(Subject::Prompt(&prompt), Subject::Name);
    let (tree, notes) = checkout.create(&subject)?;
    (launch.workspace, launch.notes) = (tree.root(), notes);
    open(&launch).inspect_err(|_| _ = checkout.remove(&tree))
}

/// `launch` is at the top of the tree's repository, which may be gone.
pub fn remove(
    launch: &Launch,
    tree: &SessionWorktree,
    environment: &Environment,
) -> Result<String, Problem> {
    if tree.origin_top.join(".git").exists() {
        return Checkout::new(&origin(launch, environment)?)?.remove(tree);
    }
    remove_files(&launch.home, tree)?;
    Ok(format!(
        "Removed the worktree. If {} was only renamed, run this there: git worktree remove -ff {}",
        tree.origin_top.display(),
        crate::text::shell_word(&tree.top.to_string_lossy())
    ))
}

/// Like [`origin`], and teaches `masks` the folder's secrets. The worktree lacks their files, but
/// their values may be in a log or a build that it has. Blocks.
pub fn origin_with_masks(
    launch: &Launch,
    masks: &Masks,
    environment: &Environment,
) -> Result<Origin, Problem> {
    let mut origin = origin(launch, environment)?;
    origin.boundary.secret_settings.masks = masks.clone();
    origin.workspace().bounds();
    Ok(origin)
}

/// The user's own folder, with the settings that `launch` would have there.
fn origin(launch: &Launch, environment: &Environment) -> Result<Origin, Problem> {
    let root = SessionWorktree::origin_of(&launch.home, &launch.workspace);
    let there = Launch { workspace: root.clone(), ..launch.clone() };
    let config = there.config()?;
    Ok(Origin {
        boundary: there.boundary(&config, environment).0,
        wanted: config.worktree.wanted(),
        path: trusted_path(&launch.home, &root, environment),
        home: there.home,
        root,
    })
}
