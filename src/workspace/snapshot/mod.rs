//! Takes snapshots of the workspace. In a large one the kernel says where to look, and elsewhere
//! the files' metadata does. Only what has changed is read and stored.

mod folders;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::folders::{Doubts, File, Folder, Folders};
use super::git::Repository;
use super::store::{LINK, Store};
use super::watch::Watcher;
use super::{Bounds, LARGEST_FILE, Workspace};
use crate::config::{Home, write_atomically};
use crate::protocol::{Node, ObjectId};
use crate::text;

/// Fewer are listed in no more time than it takes to end a watch.
const LEAST_WATCHED: usize = 500;
const MOST_FILES: usize = 250_000;
const MOST_BYTES: u64 = 4_000_000_000;
/// A file written this recently can be written again without its times changing.
const CLOCK_GRAIN_SECONDS: i64 = 2;

/// What each file held when it last had this metadata.
pub type Known = HashMap<PathBuf, (Stamp, Node)>;

/// What a walk has found. The files have not been read yet.
#[derive(Default)]
struct Listed {
    folders: BTreeMap<PathBuf, Folder>,
    files: Vec<(PathBuf, Metadata)>,
}

impl Listed {
    /// The listing that `path` belongs in, and its name there.
    fn place_of(&mut self, path: &Path) -> Option<(&mut Folder, OsString)> {
        Some((self.folders.get_mut(path.parent()?)?, path.file_name()?.to_owned()))
    }
}

/// What says from outside the watched folders which files count.
#[derive(Default, PartialEq)]
struct OutsideRules {
    hidden: Vec<PathBuf>,
    ignore_lists: Vec<Option<Stamp>>,
}

/// What holds for the length of one snapshot.
struct Round<'a> {
    known: &'a Known,
    bounds: Bounds,
    /// In seconds. What changed before then cannot change again without its times doing so.
    settled_before: i64,
}

pub struct Snapshots {
    workspace: Workspace,
    store: Store,
    folders: Folders,
    /// What an earlier process has read, until the first snapshot has used it.
    known: Option<Known>,
    may_watch: bool,
    watcher: Option<Watcher>,
    rules: OutsideRules,
    /// Files with a second name, through which they can change unheard.
    linked: HashSet<PathBuf>,
    /// Where the first snapshot is to take the reservation.
    reserve_in: Option<Home>,
    /// Keeps the store from being pruned.
    reservation: Option<fs::File>,
    /// Remembered so that a huge folder is not counted again at every step.
    too_large: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    pub(super) mode: u32,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            mode: if file.is_symlink() { LINK } else { file.mode() },
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Snapshots {
    pub fn new(workspace: Workspace, store: Store) -> Self {
        Self {
            workspace,
            store,
            folders: Folders::default(),
            known: None,
            may_watch: true,
            watcher: None,
            rules: OutsideRules::default(),
            linked: HashSet::new(),
            reserve_in: None,
            reservation: None,
            too_large: None,
        }
    }

    /// For a worktree, whose files are known from writing them. It gets neither an index nor
    /// watches, since there can be dozens.
    pub fn knowing(self, known: Known) -> Self {
        Self { known: Some(known), may_watch: false, ..self }
    }

    pub fn reserving(self, home: Home) -> Self {
        Self { reserve_in: Some(home), ..self }
    }

    /// The last process to close this waits for the kernel.
    pub fn watch_queue(&self) -> Option<BorrowedFd<'_>> {
        self.watcher.as_ref()?.queue()
    }

    /// Either every file is covered or there is no snapshot: a partial one would look like deletions.
    pub fn take(&mut self) -> io::Result<ObjectId> {
        if let Some(reason) = &self.too_large {
            return Err(io::Error::other(reason.clone()));
        }
        if let Some(home) = self.reserve_in.take() {
            self.reservation = self.store.reserve(&home).ok();
        }
        let wants_index = self.known.is_none();
        let known = self.known.replace(Known::new()).unwrap_or_else(|| self.load_index());
        // The events that it has taken are gone, so after a failure nothing is known.
        let tree = self.update(&known).and_then(|()| self.folders.store(&self.store));
        let tree = tree.inspect_err(|_| self.folders = Folders::default())?;
        if wants_index {
            self.save_index(&known);
        }
        Ok(tree)
    }

    fn update(&mut self, known: &Known) -> io::Result<()> {
        let round = Round {
            known,
            bounds: self.workspace.bounds(),
            settled_before: jiff::Timestamp::now().as_second() - CLOCK_GRAIN_SECONDS,
        };
        // All of its files may lie in the first folder that was listed.
        if self.may_watch {
            self.start_watching(self.folders.all.values().map(|folder| folder.files.len()).sum());
        }
        let mut doubts = self.folders.doubts(self.watcher.as_ref());
        let rules = self.outside_rules(&round.bounds);
        if rules != self.rules {
            self.rules = rules;
            doubts.trees.insert(PathBuf::new());
        }
        let mut touched = self.take_touched(&mut doubts);
        let mut listed = self.list(doubts, &round)?;
        for (path, found) in std::mem::take(&mut listed.files) {
            let file = self.read(&path, found, &round)?;
            if let Some((listing, name)) = listed.place_of(&path) {
                listing.files.insert(name, file);
            }
        }
        touched.retain(|(path, _)| {
            path.parent().is_some_and(|folder| !listed.folders.contains_key(folder))
        });
        for (path, listing) in listed.folders {
            self.folders.fill(&path, listing);
        }
        for (path, found) in touched {
            // A listing above it may have shown that it no longer counts.
            if self.folders.file(&path).is_some() {
                let file = self.read(&path, found, &round)?;
                self.folders.replace(&path, file);
            }
        }
        Ok(())
    }

    /// The known files that may have changed. One that is a file no more puts its folder in doubt.
    fn take_touched(&mut self, doubts: &mut Doubts) -> Vec<(PathBuf, Metadata)> {
        let mut touched = Vec::new();
        for path in doubts.files.drain().chain(self.linked.drain()) {
            match self.workspace.root().join(&path).symlink_metadata() {
                Ok(found) if found.is_file() || found.is_symlink() => touched.push((path, found)),
                Ok(_) | Err(_) => doubts.folders.extend(path.parent().map(PathBuf::from)),
            }
        }
        touched
    }

    /// Stores the file, unless its metadata says that it is as it was.
    fn read(&mut self, path: &Path, found: Metadata, round: &Round<'_>) -> io::Result<File> {
        if found.nlink() > 1 {
            self.linked.insert(path.to_owned());
        }
        let stamp = Stamp::from(found);
        let last = match self.folders.file(path) {
            Some(file) if file.is_settled => Some((&file.stamp, &file.node)),
            Some(_) | None => round.known.get(path).map(|(stamp, node)| (stamp, node)),
        };
        if let Some((then, node)) = last
            && *then == stamp
        {
            return Ok(File { stamp, node: node.clone(), is_settled: true });
        }
        let node =
            self.store.put_found(&self.workspace.root().join(path), &stamp, &round.bounds)?;
        Ok(File { stamp, node, is_settled: stamp.changed.0 < round.settled_before })
    }

    /// The folders that are in doubt or new, and the files in them. The limits are checked before
    /// anything is copied.
    fn list(&mut self, mut doubts: Doubts, round: &Round<'_>) -> io::Result<Listed> {
        let root = self.workspace.root().to_owned();
        let mut listed = Listed::default();
        let mut bytes = 0;
        // A new folder shows only in its parent's listing, and is entered in the next pass.
        while !doubts.folders.is_empty() || !doubts.trees.is_empty() {
            let Doubts { folders, trees, .. } = std::mem::take(&mut doubts);
            let is_due = |path: &Path| {
                folders.contains(path) || path.ancestors().any(|top| trees.contains(top))
            };
            for entry in self.workspace.parts(&round.bounds, &folders, &trees) {
                let (Ok(path), Ok(found)) = (entry.path().strip_prefix(&root), entry.metadata())
                else {
                    continue;
                };
                let is_parent_due = path.parent().is_some_and(is_due);
                if found.is_dir() {
                    if is_parent_due && let Some((listing, name)) = listed.place_of(path) {
                        listing.folders.insert(name);
                    }
                    if is_due(path) {
                        let is_trusted =
                            self.watch(path, listed.files.len()).is_some_and(|was_watched| {
                                // The walk has read it already, so a new watch may have come too late.
                                was_watched || found.mtime() < round.settled_before
                            });
                        listed.folders.insert(path.to_owned(), Folder::listing(is_trusted));
                    } else if !self.folders.all.contains_key(path) {
                        doubts.trees.insert(path.to_owned());
                    }
                } else if is_parent_due && (found.is_file() || found.is_symlink()) {
                    bytes += if found.len() > LARGEST_FILE { 0 } else { found.len() };
                    listed.files.push((path.to_owned(), found));
                }
                if listed.files.len() > MOST_FILES || bytes > MOST_BYTES {
                    let limits = format!("{MOST_FILES} files or {}", text::size(MOST_BYTES));
                    let reason =
                        format!("the workspace holds more than {limits} that git does not ignore");
                    return Err(io::Error::other(self.too_large.insert(reason).clone()));
                }
            }
        }
        Ok(listed)
    }

    fn start_watching(&mut self, files: usize) {
        if files >= LEAST_WATCHED && std::mem::take(&mut self.may_watch) {
            self.watcher = Watcher::of_writes();
        }
    }

    fn watch(&mut self, folder: &Path, files_so_far: usize) -> Option<bool> {
        self.start_watching(files_so_far);
        self.folders.watch(self.watcher.as_ref()?, self.workspace.root(), folder)
    }

    fn outside_rules(&self, bounds: &Bounds) -> OutsideRules {
        let (root, top) = (self.workspace.root(), self.workspace.project());
        let hidden = bounds
            .layout
            .entries()
            .filter(|(path, access)| access.is_hidden() && path.starts_with(root));
        let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let lists = above
            .map(|folder| folder.join(".gitignore"))
            .chain([Repository::at(top).common_folder().join("info/exclude")]);
        OutsideRules {
            hidden: hidden.map(|(path, _)| path.to_owned()).collect(),
            ignore_lists: lists.map(|list| list.metadata().ok().map(Stamp::from)).collect(),
        }
    }

    /// The index only spares the next session from reading every file, so it may be lost.
    fn index_path(&self) -> PathBuf {
        let name = Store::id_of(self.workspace.root().as_os_str().as_bytes());
        self.store.root().join("indexes").join(name.0)
    }

    fn load_index(&self) -> Known {
        serde_json::from_slice(&fs::read(self.index_path()).unwrap_or_default()).unwrap_or_default()
    }

    /// Unless `known` is the same.
    fn save_index(&self, known: &Known) {
        let files = self.folders.all.iter().flat_map(|(folder, it)| {
            it.files.iter().map(move |(name, file)| (folder.join(name), file))
        });
        let settled: HashMap<_, _> = files
            .filter(|(path, file)| file.is_settled && path.to_str().is_some())
            .map(|(path, file)| (path, (&file.stamp, &file.node)))
            .collect();
        let is_news = settled
            .iter()
            .any(|(path, (stamp, _))| known.get(path).is_none_or(|(then, _)| then != *stamp));
        if is_news && let Ok(bytes) = serde_json::to_vec(&settled) {
            let _ = write_atomically(&self.index_path(), &bytes);
        }
    }
}

#[cfg(test)]
mod tests;
