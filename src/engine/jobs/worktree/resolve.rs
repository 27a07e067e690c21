//! Brings all that has changed in the user's folder into the worktree, so that the agent can resolve
//! the conflicts there, and the checks judge the combination. The user's folder is only read.

use super::merge::still_marked;
use super::sides::{self, Sides, failed, is_same_content, is_writable, on_disk, three_way};
use crate::engine::files::checkout;
use crate::engine::files::merge::Merge;
use crate::protocol::{FollowUp, Problem, SessionOutcome, TreeChange, WorktreeState};
use crate::text;
use crate::workspace::Snapshots;

const REQUEST: &str = "This worktree now has the newer state of my folder, which has changed in the same \
                       places as your work. Resolve the conflict markers so that both changes stay";

/// Blocks.
pub fn run(mut sides: Sides) -> Result<SessionOutcome, Problem> {
    let (work, store) = (sides.work()?, sides.store().clone());
    let theirs = Snapshots::new(sides.folder.clone(), store.clone()).take().map_err(failed)?;
    let mut upstream = store.compare(&work.base, &theirs).map_err(failed)?;
    // The snapshot lacks the files that the folder ignores or hides.
    upstream.retain(|it| it.new.is_some() || !sides.folder.root().join(&it.path).is_file());
    let conflicts = sides.attempt(&work.changes)?.conflicts;
    upstream.retain(|it| conflicts.iter().all(|conflict| conflict.path != it.path));
    upstream.extend(conflicts);

    let (workspace, mut marked) = (sides.workspace(), still_marked(&sides, &work.changes));
    let (bounds, mut steps, mut taken, mut stuck) =
        (workspace.bounds(), Vec::new(), Vec::new(), Vec::new());
    for change in upstream {
        let path = change.path.clone();
        if is_same_content(&change.old, &change.new) || marked.contains(&path) {
            continue;
        }
        let own = TreeChange { new: on_disk(&store, workspace, &bounds, &path)?, ..change.clone() };
        let can_write = !checkout::is_unstored(&change) && is_writable(workspace, &bounds, &path);
        let new = match three_way(&store, &change.new, &own)? {
            _ if own.old == own.new && !can_write => continue,
            _ if own.old == own.new => change.new.clone(),
            Merge::Clean(new) if can_write => new,
            Merge::Conflict(new) if can_write && new != change.new => {
                marked.push(path.clone());
                new
            }
            // Either version would drop the other side's work unseen.
            Merge::Clean(_) | Merge::Conflict(_) => {
                stuck.push(path);
                continue;
            }
        };
        steps.extend((own.new != new).then_some(TreeChange { path, old: own.new, new }));
        taken.push(change);
    }
    let base = store.amend(&work.base, &taken).map_err(failed)?;
    let mut words = sides::write(workspace, &store, &steps)?;
    let tree = &mut sides.tree;
    (tree.base, tree.marked) = (Some(base), marked.clone());
    let added = taken.iter().filter(|it| it.old.is_none());
    for change in
        added.filter(|it| steps.iter().any(|step| step.path == it.path && step.old.is_none()))
    {
        tree.copied.entry(change.path.clone()).or_insert(None);
    }
    if !taken.is_empty() {
        // The earlier merges are part of the new base, and the dependencies may have changed.
        (tree.merges, tree.is_set_up) = (Vec::new(), false);
    }
    tree.save()?;

    words.insert(
        0,
        format!(
            "The worktree took up {} from your folder.",
            text::count(steps.len(), "changed file")
        ),
    );
    if !stuck.is_empty() {
        words.push(format!(
            "No markers can show the conflict in {}. Make it the same in your folder and in {}, then merge again.",
            sides::some(&stuck),
            sides.tree.root().display()
        ));
    }
    let outcome = sides.conclude(WorktreeState::Unmerged, words.join(" "))?;
    let next =
        (!marked.is_empty()).then(|| FollowUp::Prompt(format!("{REQUEST}: {}", marked.join(", "))));
    Ok(SessionOutcome { is_done: stuck.is_empty(), next, ..outcome })
}
