//! Sorts what changed in a worktree into the task's work, what it must not change, and what a build
//! left behind. The second is rejected.

use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;

use crate::diff::merge;
use crate::engine::agent::Submission;
use crate::engine::blocking::blocking;
use crate::engine::files::checkout;
use crate::engine::folder::files::{Found, Stat, StoreUncovered};
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Mark, Tracker, UserDir, git};
use crate::engine::state::TaskStatus;
use crate::engine::task::RejectionKind::Flaw;
use crate::engine::task::{Evidence, Gate, Rejection, Ruling};
use crate::plan::{Pattern, is_lock_file};
use crate::protocol::{Node, Problem, Record, TreeChange};
use crate::workspace::{OPAQUE, project};

const UNDECLARED: &str =
    "These are not among your files. Delete or restore them, or ask for them with request_files";
const MARKED: &str = "These have conflict markers. Resolve each conflict, and remove the markers";
const UNFIT: &str = "These cannot be merged. Each is protected or secret in the user's folder, is over 16 MB, has a name \
                     that is not UTF-8, or puts a file and a folder in each other's place. Delete or restore them";
const BACK_TO_BASE: &str = "HEAD no longer descends from refs/reins/base, which holds the user's uncommitted \
                            work, so your files would take that away from them. Check that commit out, and make your change on top of it.";

pub struct Scope(pub Executor);

#[async_trait]
impl Gate for Scope {
    async fn judge(&mut self, _: &Submission, evidence: &mut Evidence) -> Result<Ruling, Halt> {
        let ClassifiedChanges { changes, left_out, mut rejections, .. } =
            classify_changes(self.0.tracker()).await?;
        if !changes.is_empty() && git::has_left_base_commit(&self.0).await {
            rejections.push(Rejection::new(
                Flaw,
                "it has left the user's uncommitted work behind",
                BACK_TO_BASE,
            ));
        }
        (evidence.changes, evidence.left_out) = (Some(changes), left_out);
        Ok(Ruling::pass_unless(rejections))
    }
}

#[derive(Default)]
pub struct ClassifiedChanges {
    pub changes: Vec<TreeChange>,
    /// Files that were written on purpose, but cannot be merged since they are ignored or secret.
    left_out: Vec<String>,
    by_products: Vec<String>,
    rejections: Vec<Rejection>,
}

/// All that differs from the worktree's merge base. `None` if no snapshot can be taken.
pub async fn changed_in_worktree(tracker: &Tracker) -> Result<Option<Vec<TreeChange>>, Problem> {
    let base = tracker.log().session().state(|state| state.tasks.merge_base(tracker.log().id()));
    let Some(mut changes) = tracker.changes_since(base.map(|it| Mark::Snapshot(it.base))).await?
    else {
        return Ok(None);
    };
    // A file also leaves the snapshots when it comes to be ignored or secret. That is no deletion.
    let gone = changes.iter().filter(|it| it.new.is_none()).map(|it| it.path.clone()).collect();
    let mut found = tracker.dir().perform(Stat(gone)).await?.into_iter();
    changes.retain(|it| it.new.is_some() || found.next() != Some(Found::File));
    Ok(Some(changes))
}

pub async fn classify_changes(tracker: &Tracker) -> Result<ClassifiedChanges, Problem> {
    let all = changed_in_worktree(tracker).await?.ok_or_else(|| {
        Problem::state(
            "the worktree has no snapshot",
            "Have git ignore what the task builds, and retry it.",
        )
    })?;
    let (log, tracker) = (tracker.log(), tracker.clone());
    let status = log.task_status();
    let seen: HashSet<_> = all.iter().map(|change| &change.path).collect();
    let intended: BTreeSet<_> = status
        .declared()
        .chain(&status.edited)
        .filter(|path| !seen.contains(path))
        .cloned()
        .collect();
    let uncovered = tracker.dir().perform(StoreUncovered(intended.into_iter().collect())).await?;
    let work = blocking(move || {
        let mut work = classify(&tracker, &status, all, uncovered);
        let contested = status.merge_base.map(|it| it.contested).unwrap_or_default();
        work.rejections.extend(unmergeable(tracker.user_dir(), &work.changes, &contested));
        work
    })
    .await;
    if !work.by_products.is_empty() {
        log.record(Record::ByProducts { paths: work.by_products.clone() })?;
    }
    Ok(work)
}

/// Tells the task's work from its by-products. `uncovered` are the ignored or secret files that it was
/// meant to write, or has written. It reads files, so it blocks.
fn classify(
    tracker: &Tracker,
    status: &TaskStatus,
    mut all: Vec<TreeChange>,
    uncovered: Vec<(String, Option<Node>)>,
) -> ClassifiedChanges {
    let (mut work, mut undeclared, files) =
        (ClassifiedChanges::default(), Vec::new(), &status.spec.task.files);
    let patterns: Vec<_> = status.declared().map(|path| Pattern::new(path)).collect();

    // A new file that no snapshot covers can be merged, since it replaces nothing.
    let users = tracker.user_dir().workspace();
    let is_intended = |path: &String| status.declared().chain(&status.edited).any(|it| it == path);
    let bounds = users.bounds();
    for (path, ours) in uncovered.into_iter().filter(|(path, _)| is_intended(path)) {
        match (ours, tracker.store().put_path(&users.root().join(&path), &bounds).ok().flatten()) {
            (Some(new), None) if new.mode != OPAQUE => {
                all.push(TreeChange { path, old: None, new: Some(new) })
            }
            (ours, theirs) if ours != theirs => work.left_out.push(path),
            _ => {}
        }
    }

    let has_new_manifest = all.iter().any(|change| project::is_manifest(&change.path));
    for change in all {
        let path = &change.path;
        let is_built = !status.edited.contains(path);
        if patterns.iter().any(|pattern| pattern.covers(path))
            || has_new_manifest && is_lock_file(path)
        {
            work.changes.push(change);
        } else if is_built
            && (status.by_products.contains(path) || is_lock_file(path) && !files.is_empty())
        {
            // A build wrote this file, and will write it again.
        } else if is_built && tracker.dir().by_products().contains(&change) {
            work.by_products.push(change.path);
        } else if files.is_empty() {
            work.changes.push(change);
        } else {
            undeclared.push(change.path);
        }
    }
    work.rejections.extend(Rejection::of_paths(Flaw, &undeclared, "undeclared", UNDECLARED));
    work
}

/// Rejects what could not be written to the user's folder, or must not be. Blocks.
fn unmergeable(
    user_dir: &UserDir,
    changes: &[TreeChange],
    contested: &[TreeChange],
) -> Vec<Rejection> {
    let (workspace, bounds) = (user_dir.workspace(), user_dir.workspace().bounds());
    let bytes = |node: &Option<Node>| {
        node.as_ref().and_then(|it| user_dir.store().content(it).ok()?).unwrap_or_default()
    };
    let paths = |matches: &dyn Fn(&TreeChange) -> bool| -> Vec<String> {
        changes.iter().filter(|change| matches(change)).map(|change| change.path.clone()).collect()
    };
    let marked = paths(&|it| {
        let had_conflict = contested.iter().any(|file| file.path == it.path);
        merge::adds_markers(&bytes(&it.old), &bytes(&it.new), had_conflict)
    });
    let unfit = paths(&|it| {
        checkout::is_unstored(it)
            || workspace.root().join(&it.path).symlink_metadata().is_ok_and(|found| found.is_dir())
            || it.path.contains(char::REPLACEMENT_CHARACTER)
            || workspace.resolve_removable(&format!("./{}", it.path), &bounds).is_err()
    });
    let marked = Rejection::of_paths(Flaw, &marked, "unresolved conflict", MARKED);
    marked.into_iter().chain(Rejection::of_paths(Flaw, &unfit, "cannot be merged", UNFIT)).collect()
}
