//! Finds what needs hiding or protecting in the writable folders, ignored files included.
//!
//! It lists everything once, and from then on only what changed, so that the size of a workspace
//! adds nothing to the start of a command. A worktree holds a snapshot of what has been surveyed, so
//! there it starts with nothing, and looks only where writes are reported.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::{FileType, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ignore::Match;
use ignore::gitignore::Gitignore;

use super::allowlist::is_system;
use super::{dependencies, forbidden_to_commands};
use crate::policy::secrets::{self, Suspicion};
use crate::policy::{FileAction, Imported};
use crate::text;
use crate::workspace::nofollow;
use crate::workspace::snapshot::CLOCK_GRAIN;
use crate::workspace::walk::{SKIPPED, entries, is_marked};
use crate::workspace::watch::{WatchId, Watcher};
use crate::workspace::worktree::{Sharing, has_at_most};

const MOST_FOLDERS: usize = 200_000;
const BARE_PARTS: [&str; 4] = ["HEAD", "objects", "refs", "commondir"];
/// Of each folder that is only read, and so is searched once.
const MOST_GLANCED: usize = 50_000;
/// Each hidden file costs every command a mount.
const MOST_SPLIT: usize = 100;
const LARGEST_KEY: u64 = 32_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// One of the user's globs names it, or another agent may not read it.
    Listed,
    /// A secret, unless git tracks it.
    Suspect,
    /// A `.git`, a `.reins`, or the `HEAD` of a bare repository.
    Control,
}

pub struct Survey {
    roots: Vec<PathBuf>,
    globs: Gitignore,
    imported: Imported,
    /// Not to be searched: Reins' own folders.
    excluded: Vec<PathBuf>,
    pub watcher: Option<Watcher>,
    /// Of the worktree that is the first root.
    reports: Option<Arc<Sharing>>,
    folders: BTreeMap<PathBuf, Option<WatchId>>,
    watched: HashMap<WatchId, PathBuf>,
    /// The folders that have no watch, each with the time that it had when it was listed.
    polled: HashMap<PathBuf, Option<SystemTime>>,
    /// Empty files with a secret's name. Filling one does not change its folder's time.
    unfilled: BTreeSet<PathBuf>,
    unlisted: VecDeque<PathBuf>,
    findings: Vec<(PathBuf, Finding)>,
    /// The user's own folders that cannot be searched. A command could unlock one, and read on.
    pub locked: BTreeSet<PathBuf>,
    /// The manifests and links that it has come to since they were last taken.
    pub leads: Vec<PathBuf>,
    /// There is more than it searches.
    pub overflowed: bool,
}

impl Survey {
    pub fn new(globs: Gitignore, imported: Imported, excluded: Vec<PathBuf>) -> Self {
        Self {
            roots: Vec::new(),
            globs,
            imported,
            leads: Vec::new(),
            excluded,
            watcher: Watcher::new(),
            reports: None,
            folders: BTreeMap::new(),
            watched: HashMap::new(),
            polled: HashMap::new(),
            unfilled: BTreeSet::new(),
            unlisted: VecDeque::new(),
            findings: Vec::new(),
            locked: BTreeSet::new(),
            overflowed: false,
        }
    }

    pub fn add_root(&mut self, root: &Path) {
        self.roots.push(root.to_owned());
        self.look_at(root);
    }

    /// Before the first survey of a worktree. `known` are the counterparts of its original's findings.
    pub fn go_by(&mut self, reports: Arc<Sharing>, known: &[PathBuf]) {
        self.unlisted.retain(|folder| self.roots.first() != Some(folder));
        self.reports = Some(reports);
        known.iter().for_each(|path| self.look_at(path));
    }

    /// For a toolchain's folder, whose own keys are for its tests: only what is named like a secret at its top.
    pub fn glance_at(&mut self, folder: &Path) {
        let files = entries(folder).map(|entry| entry.path());
        let named =
            files.filter(|file| secrets::suspicion(file) == Suspicion::Secret && is_suspect(file));
        self.findings.extend(named.map(|file| (file, Finding::Suspect)));
    }

    /// For a folder that commands only read: its files as they are now, the nearest first.
    pub fn glance_through(&mut self, top: &Path) {
        let above_root = self.roots.iter().take(1).flat_map(|root| root.ancestors().skip(1));
        let above_root = above_root.filter(|folder| folder.starts_with(top) && *folder != top);
        let first: Vec<_> = above_root.chain([top]).map(PathBuf::from).collect();
        let (mut folders, mut count) = (VecDeque::from(first.clone()), 0);
        while let Some(folder) = folders.pop_front() {
            for (entry, kind) in
                entries(folder).filter_map(|it| Some((it.path(), it.file_type().ok()?)))
            {
                count += 1;
                if count > MOST_GLANCED {
                    self.overflowed = true;
                    return;
                } else if !kind.is_dir() || self.is_forbidden(&entry, kind) {
                    self.examine(entry, kind);
                } else if [&self.roots, &self.excluded, &first]
                    .iter()
                    .all(|known| !known.contains(&entry))
                    && !is_generated(&entry)
                    && !is_system(&entry)
                {
                    folders.push_back(entry);
                }
            }
        }
    }

    /// What has appeared or been written since the last call.
    pub fn news(&mut self) -> Vec<(PathBuf, Finding)> {
        let mut changed = self.reported_paths();
        changed.extend(self.changed_paths());
        changed.iter().for_each(|path| self.forget(path));
        changed.iter().for_each(|path| self.look_at(path));
        std::mem::take(&mut self.unfilled).iter().for_each(|path| self.look_at(path));
        let stale = self
            .polled
            .iter()
            .filter(|(folder, then)| then.is_none() || modified(folder) != **then);
        self.unlisted.extend(stale.map(|(folder, _)| folder.clone()));
        self.unlisted.extend(std::mem::take(&mut self.locked));
        while let Some(folder) = self.unlisted.pop_front() {
            self.list(&folder);
        }
        self.take_findings()
    }

    pub fn take_findings(&mut self) -> Vec<(PathBuf, Finding)> {
        std::mem::take(&mut self.findings)
    }

    /// A report comes before its write, so the folder around each gets a watch.
    fn reported_paths(&mut self) -> BTreeSet<PathBuf> {
        let Some((reports, root)) = self.reports.clone().zip(self.roots.first().cloned()) else {
            return BTreeSet::new();
        };
        let Some(reported) = reports.take_unsurveyed() else {
            self.reports = None;
            return [root].into();
        };
        let (mut paths, mut passed_over) = (BTreeSet::new(), None::<PathBuf>);
        for path in reported.into_iter().filter(|path| path.starts_with(&root)) {
            let Some(folder) = path.parent() else { continue };
            if passed_over.as_ref().is_some_and(|above| path.starts_with(above)) {
                continue;
            } else if !self.folders.contains_key(folder) {
                let mut way = folder.ancestors().take_while(|above| *above != root);
                passed_over = way.find(|above| is_generated(above)).map(PathBuf::from);
                if passed_over.is_some() {
                    continue;
                }
                self.watch(folder);
            }
            paths.insert(path);
        }
        paths
    }

    /// What the watches have heard of, or all the roots if they missed some of it.
    fn changed_paths(&self) -> BTreeSet<PathBuf> {
        let Some(watcher) = &self.watcher else { return BTreeSet::new() };
        let Some(names) = watcher.changes() else { return self.roots.iter().cloned().collect() };
        names.iter().filter_map(|(id, name)| Some(self.watched.get(id)?.join(name))).collect()
    }

    fn forget(&mut self, path: &Path) {
        let below = self.folders.range(path.to_owned()..).map(|(folder, _)| folder);
        for folder in
            below.take_while(|folder| folder.starts_with(path)).cloned().collect::<Vec<_>>()
        {
            self.polled.remove(&folder);
            if let Some(Some(id)) = self.folders.remove(&folder) {
                self.watched.remove(&id);
            }
        }
    }

    fn look_at(&mut self, path: &Path) {
        if let Ok(found) = path.symlink_metadata() {
            self.examine(path.to_owned(), found.file_type());
        }
    }

    /// The watch comes first, so that nothing arrives unseen between it and the listing.
    fn list(&mut self, folder: &Path) {
        if !self.folders.contains_key(folder) && self.folders.len() >= MOST_FOLDERS {
            self.overflowed = true;
            return;
        }
        self.watch(folder);
        let Ok(entries) = folder.join(".").read_dir() else {
            self.forget(folder);
            let is_ours = |found: Metadata| {
                found.is_dir() && found.uid() == rustix::process::geteuid().as_raw()
            };
            if folder.symlink_metadata().is_ok_and(is_ours) {
                self.locked.insert(folder.to_owned());
            }
            return;
        };
        for entry in entries.flatten() {
            if let Ok(kind) = entry.file_type() {
                self.examine(folder.join(entry.file_name()), kind);
            }
        }
    }

    /// A folder that gets no watch is polled.
    fn watch(&mut self, folder: &Path) {
        let watcher = self.watcher.as_ref().filter(|watcher| self.watched.len() < watcher.capacity);
        let id = watcher.and_then(|watcher| watcher.watch(folder));
        self.folders.insert(folder.to_owned(), id);
        if let Some(id) = id {
            self.watched.insert(id, folder.to_owned());
            self.polled.remove(folder);
        } else {
            let is_settled = |time: &SystemTime| time.elapsed().is_ok_and(|age| age > CLOCK_GRAIN);
            self.polled.insert(folder.to_owned(), modified(folder).filter(is_settled));
        }
    }

    fn examine(&mut self, path: PathBuf, kind: FileType) {
        let name = path.file_name().unwrap_or_default();
        let in_workspace =
            path.strip_prefix(self.globs.path()).ok().filter(|_| !self.globs.is_empty());
        let listing =
            in_workspace.map_or(Match::None, |path| self.globs.matched(path, kind.is_dir()));
        if BARE_PARTS.iter().any(|part| name == *part) && is_bare_repository(&path) {
            self.findings.push((path.with_file_name("HEAD"), Finding::Control));
        }
        if kind.is_symlink() || dependencies::may_name_some(&path) {
            self.leads.push(path.clone());
        }
        let is_listed =
            listing.is_ignore() || !listing.is_whitelist() && self.is_forbidden(&path, kind);
        if name == ".git" || name == ".reins" {
            self.findings.push((path, Finding::Control));
        } else if is_listed && !self.roots.contains(&path) {
            self.findings.push((path, Finding::Listed));
        } else if kind.is_dir() {
            let is_new = !self.folders.contains_key(&path) && !self.excluded.contains(&path);
            if is_new && (self.roots.contains(&path) || !is_generated(&path)) {
                self.unlisted.push_back(path);
            }
        } else if !listing.is_whitelist() && is_suspect(&path) {
            self.findings.push((path, Finding::Suspect));
        } else if !self.polled.is_empty() && secrets::suspicion(&path) == Suspicion::Secret {
            self.unfilled.insert(path);
        }
    }

    /// Git takes the files of a hidden folder for deleted, so those of a small one are judged one by one.
    fn is_forbidden(&self, path: &Path, kind: FileType) -> bool {
        let is_split = || {
            self.imported.has_exceptions(FileAction::Read)
                || has_at_most(path, MOST_SPLIT, u64::MAX)
        };
        forbidden_to_commands(&self.imported, FileAction::Read, path, kind.is_dir())
            && !(kind.is_dir() && is_split())
    }
}

fn is_generated(folder: &Path) -> bool {
    SKIPPED.iter().any(|name| folder.ends_with(name)) || is_marked(folder)
}

/// Whether git would take the folder around `part` for a repository.
fn is_bare_repository(part: &Path) -> bool {
    let has = |name| part.with_file_name(name).exists();
    has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

pub fn is_suspect(path: &Path) -> bool {
    match secrets::suspicion(path) {
        Suspicion::None => false,
        Suspicion::MayHoldKey => nofollow::small_file(path, LARGEST_KEY)
            .is_some_and(|bytes| secrets::holds_private_key(&text::decode_lossy(&bytes))),
        // A build that copies a hidden file makes an empty one, and has to be able to remove it.
        Suspicion::Secret => path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0),
    }
}

fn modified(folder: &Path) -> Option<SystemTime> {
    folder.symlink_metadata().and_then(|folder| folder.modified()).ok()
}
