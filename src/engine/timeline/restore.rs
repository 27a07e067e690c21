//! Works out what takes the user's folder to a checkpoint, with their own later edits kept.
//!
//! The whole list is fixed before anything is written, and holds no file that a checkpoint lacks.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ignore::gitignore::GitignoreBuilder;

use crate::engine::merge::{self, Merge};
use crate::engine::review::authorship::{self, Move};
use crate::engine::session::Session;
use crate::engine::transfer;
use crate::policy::Access;
use crate::protocol::{EntryId, Node, ObjectId, TreeChange};
use crate::text;
use crate::workspace::{Bounds, Store, in_real_folder};

/// A file's times lag the clock by up to this.
const CLOCK_LAG: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Restoration {
    pub steps: Vec<TreeChange>,
    /// The user has edited them where the rewind would. They stay as they are.
    pub conflicts: Vec<String>,
    /// Ignored, secret, protected or too large at one end. They stay too.
    uncovered: Vec<String>,
    kept: Vec<String>,
}

impl Restoration {
    /// Unless it is `exact`, the user's edits after the entry `since` are kept. Blocks.
    pub fn plan(
        session: &Session,
        present: &ObjectId,
        target: &ObjectId,
        since: EntryId,
        exact: bool,
    ) -> io::Result<Self> {
        let (store, workspace) = (&session.store, &session.site.workspace);
        let moves = session.state(|state| state.authorship.since(since));
        let snapshot = match moves.first().map(|it| &it.step) {
            Some(Move::To(tree)) => tree.clone(),
            Some(Move::Written(_)) | None => target.clone(),
        };
        let edits =
            if exact { Vec::new() } else { authorship::users_edits(store, moves, present)? };
        let (goal, contested) = with_edits(store, target, edits)?;
        let edited = store.compare(target, &goal)?.into_iter().map(|change| change.path);
        let mut plan = Self {
            kept: edited.filter(|path| !contested.contains(path)).collect(),
            ..Self::default()
        };

        let changes = store.compare(present, &goal)?;
        let checkpoint = Checkpoint {
            store,
            target,
            snapshot,
            time: session.time_of(since),
            restored: changes.iter().filter_map(|it| Some(it.new.clone()?.id)).collect(),
            has_other_rules: changes.iter().any(|change| change.path.ends_with(".gitignore")),
        };
        let bounds = workspace.bounds();
        for change in changes {
            let place = workspace.root().join(&change.path);
            if contested.contains(&change.path) {
                plan.conflicts.push(change.path);
            } else if change.old.is_none() && is_file_at(&place) {
                // It is there, but in no snapshot, so writing over it could not be undone.
                if store.take_in(&place, &bounds)? != change.new {
                    plan.uncovered.push(change.path);
                }
            } else if !can_be_written(&change, &place, &bounds)
                || change.new.is_none() && checkpoint.may_have_missed(&change, &place)?
            {
                plan.uncovered.push(change.path);
            } else {
                plan.steps.push(change);
            }
        }
        Ok(plan)
    }

    pub fn remarks(&self) -> Vec<String> {
        let lists = [
            ("Left as they are, since your own edits conflict", &self.conflicts),
            ("Left as they are, since no checkpoint covers them", &self.uncovered),
            ("Your own edits are kept", &self.kept),
        ];
        let lists = lists.into_iter().filter(|(_, paths)| !paths.is_empty());
        lists.map(|(why, paths)| format!("{why}: {}", text::some_of(paths, 8))).collect()
    }
}

/// Tells a file that is newer than a checkpoint, and has to go, from one that it only did not see.
struct Checkpoint<'a> {
    store: &'a Store,
    target: &'a ObjectId,
    /// The user's folder at its time. For an attempt, that is not the target.
    snapshot: ObjectId,
    time: Option<SystemTime>,
    /// The contents that the rewind writes.
    restored: HashSet<ObjectId>,
    /// A `.gitignore` has changed since.
    has_other_rules: bool,
}

impl Checkpoint<'_> {
    /// It takes both signs. A file's age says nothing once it has been written again, and a
    /// `.gitignore` is only one of the ways to be left out of a snapshot.
    fn may_have_missed(&self, removal: &TreeChange, place: &Path) -> io::Result<bool> {
        // A file that has moved with its folder keeps its age.
        let is_moved = removal.old.as_ref().is_some_and(|node| self.restored.contains(&node.id));
        let is_older = !is_moved && self.time.is_some_and(|time| is_untouched_since(place, time));
        Ok(is_older && self.store.find(&self.snapshot, &removal.path)?.is_none()
            || self.has_other_rules && is_ignored_in(self.store, self.target, &removal.path)?)
    }
}

/// Below a link that is about to go, nothing is there yet.
fn is_file_at(place: &Path) -> bool {
    in_real_folder(place) == place && place.symlink_metadata().is_ok_and(|found| !found.is_dir())
}

fn can_be_written(change: &TreeChange, place: &Path, bounds: &Bounds) -> bool {
    !transfer::is_unstored(change)
        && bounds.layout.access(place) == Access::Write
        && !change.path.contains(char::REPLACEMENT_CHARACTER)
        && change.path.split('/').all(|part| part != ".reins")
}

/// `tree` with each of `edits` made to it, and the files to which they cannot be.
fn with_edits(
    store: &Store,
    tree: &ObjectId,
    edits: Vec<TreeChange>,
) -> io::Result<(ObjectId, BTreeSet<String>)> {
    let (mut files, mut contested) = (BTreeMap::<String, Option<Node>>::new(), BTreeSet::new());
    for edit in edits {
        let so_far =
            files.get(&edit.path).cloned().map_or_else(|| store.find(tree, &edit.path), Ok)?;
        match merge::onto(store, &so_far, &edit)? {
            Merge::Clean(merged) => {
                files.insert(edit.path, merged);
            }
            Merge::Conflict(_) => {
                contested.insert(edit.path);
            }
        }
    }
    let changes: Vec<_> =
        files.into_iter().map(|(path, new)| TreeChange { path, old: None, new }).collect();
    Ok((store.amend(tree, &changes)?, contested))
}

fn is_untouched_since(place: &Path, time: SystemTime) -> bool {
    let changed = place.symlink_metadata().ok().and_then(|found| {
        let age =
            Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec().try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(age + CLOCK_LAG)
    });
    changed.is_some_and(|changed| changed < time)
}

/// Then it may well have been there at that time, unseen.
fn is_ignored_in(store: &Store, tree: &ObjectId, path: &str) -> io::Result<bool> {
    for folder in Path::new(path).ancestors().skip(1) {
        let list = store.find(tree, &folder.join(".gitignore").to_string_lossy())?;
        let Some(bytes) = list.map(|node| store.content(&node)).transpose()?.flatten() else {
            continue;
        };
        let mut rules = GitignoreBuilder::new("");
        for line in text::decode_lossy(&bytes).lines() {
            // Git too passes over a line that is no pattern.
            let _ = rules.add_line(None, line);
        }
        let inside = Path::new(path).strip_prefix(folder).unwrap_or(Path::new(path));
        if rules
            .build()
            .is_ok_and(|rules| rules.matched_path_or_any_parents(inside, false).is_ignore())
        {
            return Ok(true);
        }
    }
    Ok(false)
}
