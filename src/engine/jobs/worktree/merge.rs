//! Merges a worktree's work into the user's folder, and takes that back: all files or none. Only
//! files are written, never a conflict, and nothing of git's. Everything here but `note_verdict` blocks.

use super::sides::{self, Attempt, Sides, Work, failed, is_same_content, names};
use crate::config::{PastMerge, SessionWorktree};
use crate::diff::merge::adds_markers;
use crate::engine::blocking::blocking;
use crate::engine::files::checkout;
use crate::engine::gates::{doubtful_verdict, users_checks};
use crate::engine::services::Executor;
use crate::protocol::{
    Node, Problem, SessionOutcome, TreeChange, TurnEnd, WorktreeCommand, WorktreeState,
};
use crate::text;

pub fn run(mut sides: Sides, force: bool) -> Result<SessionOutcome, Problem> {
    let Work { base, changes, left_out } = sides.work()?;
    let marked = still_marked(&sides, &changes);
    if !marked.is_empty() {
        let words =
            format!("Nothing was merged: conflict markers are left in {}.", sides::some(&marked));
        return Ok(SessionOutcome::held(words, Some(WorktreeCommand::Resolve)));
    }
    let Attempt { mut steps, conflicts } = sides.attempt(&changes)?;
    if !conflicts.is_empty() {
        let words = format!(
            "Nothing was merged: your folder has conflicting changes in {}.",
            names(&conflicts)
        );
        return Ok(SessionOutcome::held(words, Some(WorktreeCommand::Resolve)));
    }
    let mut doubts = doubts(&sides);
    doubts.extend(about_reverts(&sides, &changes, &steps));
    if steps.is_empty() {
        steps = sides.lost_since_merge()?;
        doubts.push(format!("Your folder no longer has what was merged into {}.", names(&steps)));
    }
    if !force && !steps.is_empty() && !doubts.is_empty() {
        let words = format!("Nothing was merged yet. {}", doubts.join(" "));
        return Ok(SessionOutcome::held(words, Some(WorktreeCommand::Merge { force: true })));
    }

    let merged = sides.store().amend(&base, &changes).map_err(failed)?;
    let mut words = vec!["There is nothing to merge: your folder has all of the work.".to_owned()];
    if !steps.is_empty() {
        // The steps are saved first and the new base last, so that a crash loses neither undo nor work.
        sides.tree.merges.push(PastMerge { steps: steps.clone(), base });
        sides.tree.save()?;
        let written = sides::write(&sides.folder, sides.store(), &steps);
        if written.is_err() {
            sides.tree.merges.pop();
            sides.tree.save()?;
        }
        words = [report(&sides, &steps), written?].concat();
        // The scan notes the folders that a merged manifest names, so that they need a grant.
        sides.folder.bounds();
    }
    (sides.tree.base, sides.tree.marked) = (Some(merged), Vec::new());
    sides.tree.save()?;
    if !left_out.is_empty() {
        words.truncate(if steps.is_empty() { 0 } else { words.len() });
        words.push(format!(
            "Not merged, since it is too large, secret or protected: {}. Copy it from {} yourself.",
            sides::some(&left_out),
            sides.tree.root().display()
        ));
    }
    let state =
        if left_out.is_empty() { WorktreeState::Merged } else { WorktreeState::PartlyMerged };
    let outcome = match changes.is_empty() && steps.is_empty() {
        true => SessionOutcome::done(words.join(" ")),
        false => sides.conclude(state, words.join(" "))?,
    };
    Ok(SessionOutcome { is_done: left_out.is_empty(), ..outcome })
}

pub fn undo(mut sides: Sides) -> Result<SessionOutcome, Problem> {
    let Some(PastMerge { steps, base }) = sides.tree.merges.pop() else {
        return Err(Problem::state(
            "there is no merge to take back",
            "`git diff` shows what your folder has.",
        ));
    };
    let Attempt { steps, conflicts } = sides.attempt(&checkout::inverses(&steps))?;
    if !conflicts.is_empty() {
        return Err(Problem::state(
            format!("the merged lines of {} have changed since", names(&conflicts)),
            "Nothing was taken back. Revert those edits first, or take the work out by hand.",
        ));
    }
    let remarks = sides::write(&sides.folder, sides.store(), &steps)?;
    sides.tree.base = Some(base);
    sides.tree.save()?;
    let lead = format!(
        "Took the merge of {} back. The work is still in the worktree.",
        text::count(steps.len(), "file")
    );
    sides.conclude(WorktreeState::Unmerged, [vec![lead], remarks].concat().join(" "))
}

/// Notes the files on which the checks have passed, since a later edit by anybody voids that verdict.
pub async fn note_verdict(exec: &Executor, end: &TurnEnd) -> Result<(), Problem> {
    let setup = exec.setup();
    let has_passed = end.status.has_passed_checks();
    let tree = has_passed.then(|| SessionWorktree::around(&setup.home, &setup.workspace)).flatten();
    let Some(mut tree) = tree else { return Ok(()) };
    tree.verified = exec.tracker().snapshot().await?;
    blocking(move || tree.save()).await
}

/// The files that still have the markers which a resolve gave them.
pub fn still_marked(sides: &Sides, changes: &[TreeChange]) -> Vec<String> {
    let bytes = |node: &Option<Node>| {
        node.as_ref().and_then(|node| sides.store().content(node).ok()?).unwrap_or_default()
    };
    let marked = changes.iter().filter(|change| sides.tree.marked.contains(&change.path));
    let marked =
        marked.filter(|change| adds_markers(&bytes(&change.old), &bytes(&change.new), true));
    marked.map(|change| change.path.clone()).collect()
}

/// What the user has to agree to first.
fn doubts(sides @ Sides { services, tree, folder, .. }: &Sides) -> Vec<String> {
    let (verdict, git) =
        (doubtful_verdict(&services.setup, &services.log.main()), folder.git_state());
    let has_checks =
        tree.verified.is_some() || !users_checks(&services.setup, &services.log).is_empty();
    let verdict = verdict.map(|end| end.word() + &end.details()).or_else(|| {
        (has_checks && !sides.is_verified())
            .then(|| "the checks have not passed on the files as they are now".to_owned())
    });
    let moved = git.branch.filter(|_| git.operation.is_none()).zip(tree.origin_branch.as_ref());
    let doubts = [
        verdict.map(|why| format!("The work is not verified: {why}.")),
        git.operation.map(|name| format!("Your folder is in the middle of a {name}.")),
        moved
            .filter(|(now, then)| now != *then)
            .map(|(now, then)| format!("Your folder is on {now}, and the work began on {then}.")),
    ];
    doubts.into_iter().flatten().collect()
}

/// `git stash` or `git clean` in the worktree looks like work that takes earlier changes back.
fn about_reverts(sides: &Sides, changes: &[TreeChange], steps: &[TreeChange]) -> Option<String> {
    let start = sides.tree.start.as_ref()?;
    let reverts = changes.iter().filter(|it| {
        !is_same_content(&it.old, &it.new)
            && sides
                .store()
                .find(start, &it.path)
                .is_ok_and(|first| is_same_content(&first, &it.new))
            && steps.iter().any(|step| step.path == it.path)
    });
    let reverts = Vec::from_iter(reverts.cloned());
    (!reverts.is_empty()).then(|| {
        format!(
            "The worktree is back at its start in {}, so your folder would lose changes.",
            marking_deleted(&reverts)
        )
    })
}

fn marking_deleted(steps: &[TreeChange]) -> String {
    let (deleted, written): (Vec<_>, Vec<_>) = steps.iter().partition(|it| it.new.is_none());
    // Deletions come first, since a long list is cut.
    let deleted = deleted.iter().map(|it| format!("{} (deleted)", it.path));
    sides::some(&Vec::from_iter(deleted.chain(written.iter().map(|it| it.path.clone()))))
}

fn report(sides: &Sides, steps: &[TreeChange]) -> Vec<String> {
    let (count, folder) = (text::count(steps.len(), "file"), sides.folder.root().display());
    let checks = match sides.is_verified() {
        true => "The checks passed in the worktree, and have not run on the merged files.",
        false => "No check has run on the merged files.",
    };
    vec![
        format!("Merged {count} into {folder}, uncommitted: {}.", marking_deleted(steps)),
        checks.to_owned(),
    ]
}
