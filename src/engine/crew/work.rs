//! Sorts what changed in a worktree: the member's work, what it must not change, and what a build left.

use std::collections::{BTreeSet, HashSet};

use super::acceptors::{Objection, objection};
use super::roll::Standing;
use crate::diff::merge;
use crate::engine::agent::Agent;
use crate::engine::session::Session;
use crate::engine::site::Site;
use crate::engine::{blocking, transfer};
use crate::plan::{Pattern, is_lock_file};
use crate::protocol::{Footing, Node, Problem, Record, TreeChange};
use crate::workspace::{Bounds, UNSTORED, Workspace, project};

const UNDECLARED: &str =
    "These are not among your files. Delete or restore them, or ask for them with request_files";
const MARKED: &str = "These have conflict markers. Resolve each conflict, and remove the markers";
const UNFIT: &str = "These cannot be merged. Each is protected or secret in the user's folder, is over 16 MB, has a name \
    that is not UTF-8, or puts a file and a folder in each other's place. Delete or restore them";

#[derive(Default)]
pub struct Work {
    pub changes: Vec<TreeChange>,
    pub objections: Vec<Objection>,
    /// Written on purpose, but ignored or secret, so that it cannot be merged.
    pub left_out: Vec<String>,
    by_products: Vec<String>,
}

impl Agent {
    /// `None` if no snapshot can be taken.
    pub(super) async fn changed_since(
        &self,
        footing: &Footing,
    ) -> Result<Option<Vec<TreeChange>>, Problem> {
        let changes = self.changes(Some(footing.base.clone()), self.snapshot().await?).await;
        // A file also leaves the snapshots when it comes to be ignored or secret.
        let is_still_there = |path: &str| {
            self.site
                .workspace
                .root()
                .join(path)
                .symlink_metadata()
                .is_ok_and(|found| !found.is_dir())
        };
        Ok(changes.map(|all| {
            all.into_iter().filter(|it| it.new.is_some() || !is_still_there(&it.path)).collect()
        }))
    }

    pub(super) async fn work_so_far(&self, footing: &Footing) -> Result<Work, Problem> {
        let all = self.changed_since(footing).await?;
        let standing = self.session.standing_of(&self.id);
        let (all, standing) = all.zip(standing).ok_or_else(|| {
            Problem::state(
                "the worktree has no snapshot",
                "Have git ignore what the task builds, and retry it.",
            )
        })?;
        let (session, site, contested) =
            (self.session.clone(), self.site.clone(), footing.contested.clone());
        let work = blocking(move || {
            let mut work = sort(&session, &site, &standing, all);
            work.objections.extend(on_content(&session, &work.changes, &contested));
            work
        })
        .await;
        if !work.by_products.is_empty() {
            self.record(Record::ByProducts { paths: work.by_products.clone() })?;
        }
        Ok(work)
    }
}

/// Blocks.
fn sort(session: &Session, site: &Site, standing: &Standing, mut all: Vec<TreeChange>) -> Work {
    let (mut work, mut strays) = (Work::default(), Vec::new());
    let files = &standing.member.task.files;
    let declared = || files.iter().map(|file| &file.path).chain(&standing.allowed);
    let patterns: Vec<_> = declared().map(|path| Pattern::new(path)).collect();

    // Of the files that no snapshot covers, a new one can land, since it replaces nothing.
    let seen: HashSet<_> = all.iter().map(|change| change.path.clone()).collect();
    let meant: BTreeSet<_> =
        declared().chain(&standing.edited).filter(|path| !seen.contains(*path)).collect();
    let (own, users) = (&site.workspace, &session.site.workspace);
    let (own_bounds, users_bounds) = (own.bounds(), users.bounds());
    for path in meant.into_iter().filter(|path| is_uncovered_file(own, &own_bounds, path)) {
        let content = |workspace: &Workspace, bounds| {
            session.store.take_in(&workspace.root().join(path), bounds).ok().flatten()
        };
        match (content(own, &own_bounds), content(users, &users_bounds)) {
            (Some(new), None) if new.mode != UNSTORED => {
                all.push(TreeChange { path: path.clone(), old: None, new: Some(new) })
            }
            (ours, theirs) if ours != theirs => work.left_out.push(path.clone()),
            _ => {}
        }
    }

    let has_new_manifest = all.iter().any(|change| project::is_manifest(&change.path));
    for change in all {
        let path = &change.path;
        let is_built = !standing.edited.contains(path);
        if patterns.iter().any(|pattern| pattern.covers(path))
            || has_new_manifest && is_lock_file(path)
        {
            work.changes.push(change);
        } else if is_built
            && (standing.by_products.contains(path) || is_lock_file(path) && !files.is_empty())
        {
            // A build wrote it, and will write it again.
        } else if is_built && site.tracker.is_by_product(&change) {
            work.by_products.push(change.path);
        } else if files.is_empty() {
            work.changes.push(change);
        } else {
            strays.push(change.path);
        }
    }
    work.objections.extend(objection(&strays, "undeclared", UNDECLARED));
    work
}

/// It is in the workspace, but ignored or secret.
fn is_uncovered_file(workspace: &Workspace, bounds: &Bounds, path: &str) -> bool {
    workspace.locate(path).is_ok_and(|place| {
        place.starts_with(workspace.root())
            && place.is_file()
            && (!workspace.covers(&place) || bounds.layout.access(&place).is_hidden())
    })
}

/// What could not be written to the user's folder, or must not be. Blocks.
fn on_content(
    session: &Session,
    changes: &[TreeChange],
    contested: &[TreeChange],
) -> Vec<Objection> {
    let (workspace, bounds) = (&session.site.workspace, session.site.workspace.bounds());
    let bytes = |node: &Option<Node>| {
        node.as_ref().and_then(|node| session.store.content(node).ok()?).unwrap_or_default()
    };
    let paths = |is_unfit: &dyn Fn(&TreeChange) -> bool| -> Vec<String> {
        changes.iter().filter(|change| is_unfit(change)).map(|change| change.path.clone()).collect()
    };
    let marked = paths(&|it| {
        merge::adds_markers(
            &bytes(&it.old),
            &bytes(&it.new),
            contested.iter().any(|file| file.path == it.path),
        )
    });
    let unfit = paths(&|it| {
        let is_folder =
            workspace.root().join(&it.path).symlink_metadata().is_ok_and(|found| found.is_dir());
        transfer::is_unstored(it)
            || is_folder
            || it.path.contains(char::REPLACEMENT_CHARACTER)
            || workspace.resolve_removable(&format!("./{}", it.path), &bounds).is_err()
    });
    [
        objection(&marked, "unresolved conflict", MARKED),
        objection(&unfit, "cannot be merged", UNFIT),
    ]
    .into_iter()
    .flatten()
    .collect()
}
