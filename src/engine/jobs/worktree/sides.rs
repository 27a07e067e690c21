//! The two sides of a merge: the work in a session's worktree, and the user's folder as it is on disk.

use std::fmt::Display;
use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;

use crate::config::SessionWorktree;
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::{self, CheckoutError};
use crate::engine::files::line_endings;
use crate::engine::files::merge::{self, Merge};
use crate::engine::jobs::services::Services;
use crate::engine::setup::Origin;
use crate::protocol::{Node, ObjectId, Problem, Record, SessionOutcome, TreeChange, WorktreeState};
use crate::text;
use crate::workspace::{Bounds, Store, Workspace};

const MAX_NAMED: usize = 8;

pub struct Sides {
    pub services: Arc<Services>,
    pub tree: SessionWorktree,
    pub folder: Workspace,
    /// The worktree as it stands. `None` if no snapshot can be taken.
    snapshot: Option<ObjectId>,
}

/// What has changed in the worktree since its base.
pub struct Work {
    pub base: ObjectId,
    pub changes: Vec<TreeChange>,
    /// The changed files that no merge takes: large ones, secrets, and what runs outside the sandbox.
    pub left_out: Vec<String>,
}

/// What it takes to apply changes to the user's folder.
#[derive(Default)]
pub struct Attempt {
    pub steps: Vec<TreeChange>,
    /// The folder's own change to each file that cannot be merged.
    pub conflicts: Vec<TreeChange>,
}

impl Sides {
    pub async fn open(services: &Arc<Services>) -> Result<Self, Problem> {
        let Services { setup, user_dir, log, .. } = &**services;
        let origin = origin(services)?;
        let tree =
            SessionWorktree::around(&setup.home, &setup.workspace).ok_or_else(no_worktree)?;
        user_dir.check_exists()?;
        if !origin.root.is_dir() {
            let message = format!("{} was renamed or deleted", origin.root.display());
            return Err(Problem::state(message, "Move it back, and try again."));
        } else if tree.root() != setup.workspace {
            let message = format!("the worktree was made for {}", tree.root().display());
            return Err(Problem::state(message, "Do this from a session in that folder."));
        }
        let (snapshot, services) =
            (user_dir.snapshot_of(user_dir.dir(), &log.main()).await?, services.clone());
        blocking(move || {
            Ok(Self { folder: self::origin(&services)?.workspace(), services, tree, snapshot })
        })
        .await
    }

    pub fn origin(&self) -> Result<&Origin, Problem> {
        origin(&self.services)
    }

    pub fn store(&self) -> &Store {
        self.services.user_dir.store()
    }

    pub fn workspace(&self) -> &Workspace {
        self.services.user_dir.workspace()
    }

    /// Whether the checks have passed on the worktree as it stands.
    pub fn is_verified(&self) -> bool {
        self.snapshot.is_some() && self.tree.verified == self.snapshot
    }

    /// Blocks.
    pub fn work(&self) -> Result<Work, Problem> {
        let Some((base, now)) = self.tree.base.clone().zip(self.snapshot.as_ref()) else {
            let hint = format!(
                "Commit the work, and run `git merge {}` in your folder.",
                self.tree.branch
            );
            return Err(Problem::state("the worktree has no snapshot", hint));
        };
        let (root, bounds, is_control) =
            (self.workspace().root(), self.folder.bounds(), self.folder.controls());
        let (own_bounds, mut changes, mut left_out) =
            (self.workspace().bounds(), Vec::new(), Vec::new());
        for mut change in self.store().compare(&base, now).map_err(failed)? {
            // A file that git has come to ignore leaves the snapshots, and is not deleted.
            if change.new.is_none() {
                change.new = on_disk(self.store(), self.workspace(), &own_bounds, &change.path)?;
            }
            // `git stash` or `git clean` drops the copy of a local file, which is no wish to drop the user's.
            let is_dropped_copy = self.tree.copied.get(&change.path).is_some_and(|committed| {
                committed.as_ref() == change.new.as_ref().map(|node| &node.id)
            });
            if change.old == change.new || is_dropped_copy {
                continue;
            } else if checkout::is_unstored(&change)
                || is_control(&self.folder.root().join(&change.path))
                || !is_writable(&self.folder, &bounds, &change.path)
            {
                left_out.push(change.path);
            } else {
                changes.push(change);
            }
        }
        let is_later = |at: SystemTime| Timestamp::try_from(at).is_ok_and(|at| at > self.tree.made);
        let secrets = own_bounds.hidden.into_iter().map(|secret| secret.path);
        let changed = secrets.filter(|path| {
            path.starts_with(root)
                && path.metadata().and_then(|it| it.modified()).is_ok_and(is_later)
        });
        left_out.extend(changed.map(|path| self.workspace().name(&path)));
        left_out.sort();
        left_out.dedup();
        Ok(Work { base, changes, left_out })
    }

    /// Merges `changes` in memory, against what is in the user's folder now. Blocks.
    pub fn attempt(&self, changes: &[TreeChange]) -> Result<Attempt, Problem> {
        let (bounds, mut attempt) = (self.folder.bounds(), Attempt::default());
        for change in changes {
            let (path, present) =
                (change.path.clone(), on_disk(self.store(), &self.folder, &bounds, &change.path)?);
            match three_way(self.store(), &present, change)? {
                Merge::Clean(new) if new == present => {}
                Merge::Clean(new) => attempt.steps.push(TreeChange { path, old: present, new }),
                Merge::Conflict(_) => attempt.conflicts.push(TreeChange {
                    path,
                    old: change.old.clone(),
                    new: present,
                }),
            }
        }
        Ok(attempt)
    }

    /// The steps that would bring back merged work which the folder has lost since. Lines that the user
    /// has rewritten are not lost. Blocks.
    pub fn lost_since_merge(&self) -> Result<Vec<TreeChange>, Problem> {
        let Some(now) = &self.tree.base else { return Ok(Vec::new()) };
        let mut changes = Vec::new();
        for merge in &self.tree.merges {
            for TreeChange { path, .. } in &merge.steps {
                let find = |tree| self.store().find(tree, path).map_err(failed);
                changes.push(TreeChange {
                    path: path.clone(),
                    old: find(&merge.base)?,
                    new: find(now)?,
                });
            }
        }
        let mut steps = self.attempt(&changes)?.steps;
        steps.retain(|step| !is_same_content(&step.old, &step.new));
        steps.sort_by(|one, other| one.path.cmp(&other.path));
        steps.dedup_by(|one, other| one.path == other.path);
        Ok(steps)
    }

    /// Journals what has become of the worktree.
    pub fn conclude(&self, state: WorktreeState, words: String) -> Result<SessionOutcome, Problem> {
        self.services.log.main().record(Record::SessionWorktree { state, text: words.clone() })?;
        Ok(SessionOutcome::done(words))
    }
}

fn origin(services: &Services) -> Result<&Origin, Problem> {
    services.setup.origin.as_ref().ok_or_else(no_worktree)
}

fn no_worktree() -> Problem {
    Problem::config(
        "this session has no worktree",
        "Its work is in the folder itself. `--worktree` or /worktree starts a session with one.",
    )
}

/// The file at `path` as it stands. A folder counts as none.
pub fn on_disk(
    store: &Store,
    workspace: &Workspace,
    bounds: &Bounds,
    path: &str,
) -> Result<Option<Node>, Problem> {
    let path = workspace.root().join(path);
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok(None);
    }
    store.put_path(&path, bounds).map_err(failed)
}

/// A path below a file cannot be resolved until that file has made way, so the file stands in for it.
/// [`write`] judges the path itself. A name that is not UTF-8 would be written as another.
pub fn is_writable(workspace: &Workspace, bounds: &Bounds, path: &str) -> bool {
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    let judged = folders.find(|it| workspace.root().join(it).is_file()).unwrap_or(path);
    !path.contains(char::REPLACEMENT_CHARACTER)
        && workspace.resolve_removable(&format!("./{judged}"), bounds).is_ok()
}

/// Like [`merge::onto`]. A checkout's modes and line endings often differ from the user's, which is no edit of theirs.
pub fn three_way(
    store: &Store,
    present: &Option<Node>,
    change: &TreeChange,
) -> Result<Merge, Problem> {
    let change = &line_endings::like(store, present, change).map_err(failed)?;
    if change.new.is_none() && is_same_content(present, &change.old) {
        return Ok(Merge::Clean(None));
    }
    merge::onto(store, present, change).map_err(failed)
}

pub fn is_same_content(one: &Option<Node>, other: &Option<Node>) -> bool {
    one.as_ref().map(|node| &node.id) == other.as_ref().map(|node| &node.id)
}

/// Writes all of `steps` or none. Returns remarks. Blocks.
pub fn write(
    workspace: &Workspace,
    store: &Store,
    steps: &[TreeChange],
) -> Result<Vec<String>, Problem> {
    let remarks = checkout::write(workspace, store, steps).map_err(|error| match error {
        CheckoutError::Stale(path) => failed(format!("{path} changed at that very moment")),
        CheckoutError::Unfit(why) => failed(why),
    })?;
    for step in steps.iter().filter(|step| step.new.is_none()) {
        workspace.remove_empty_folders(&step.path, None, |_| false);
    }
    Ok(remarks)
}

pub fn failed(why: impl Display) -> Problem {
    Problem::state(format!("nothing was written: {why}"), "Fix that, and try again.")
}

pub fn names(changes: &[TreeChange]) -> String {
    some(&Vec::from_iter(changes.iter().map(|change| change.path.clone())))
}

pub fn some(paths: &[String]) -> String {
    text::some_of(paths, MAX_NAMED)
}
