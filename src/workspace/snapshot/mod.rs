//! Takes snapshots of the workspace. In a large one the kernel says where to look, and elsewhere
//! the files' metadata does. Only what has changed is read and stored.

mod folders;

use std::collections::{BTreeMap, HashMap, HashSet};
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

type Listed = (BTreeMap<PathBuf, Folder>, Vec<(PathBuf, Metadata)>);

pub struct Snapshots {
    workspace: Workspace,
    store: Store,
    folders: Folders,
    /// What an earlier process has read, until the first snapshot has used it.
    known: Option<Known>,
    may_watch: bool,
    watcher: Option<Watcher>,
    /// What says from outside the watched folders which files count.
    rules: (Vec<PathBuf>, Vec<Option<Stamp>>),
    /// Files with a second name, through which they can change unheard.
    linked: HashSet<PathBuf>,
    /// Keeps the store from being pruned, from the first snapshot on.
    reservation: (Option<Home>, Option<fs::File>),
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
        let (folders, known, watcher, rules, linked, reservation, too_large) = Default::default();
        Self {
            workspace,
            store,
            folders,
            known,
            may_watch: true,
            watcher,
            rules,
            linked,
            reservation,
            too_large,
        }
    }

    /// For a worktree, whose files are known from writing them. It gets neither an index nor
    /// watches, since there can be dozens.
    pub fn knowing(self, known: Known) -> Self {
        Self { known: Some(known), may_watch: false, ..self }
    }

    pub fn reserving(self, home: Home) -> Self {
        Self { reservation: (Some(home), None), ..self }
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
        if let Some(home) = self.reservation.0.take() {
            self.reservation.1 = self.store.reserve(&home).ok();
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
        let (bounds, root) = (self.workspace.bounds(), self.workspace.root().to_owned());
        let settled_before = jiff::Timestamp::now().as_second() - CLOCK_GRAIN_SECONDS;
        // All of its files may lie in the first folder that was listed.
        if self.may_watch {
            self.start_watching(self.folders.all.values().map(|folder| folder.files.len()).sum());
        }
        let mut doubts = self.folders.doubts(self.watcher.as_ref());
        let rules = self.outside_rules(&bounds);
        doubts
            .trees
            .extend((std::mem::replace(&mut self.rules, rules) != self.rules).then(PathBuf::new));

        let mut touched = Vec::new();
        for path in
            std::mem::take(&mut doubts.files).into_iter().chain(std::mem::take(&mut self.linked))
        {
            match root.join(&path).symlink_metadata() {
                Ok(found) if found.is_file() || found.is_symlink() => touched.push((path, found)),
                Ok(_) | Err(_) => doubts.folders.extend(path.parent().map(PathBuf::from)),
            }
        }
        let (mut listings, listed) = self.list(doubts, &bounds, settled_before)?;
        let read = |snapshots: &mut Self, path: &Path, found: Metadata| -> io::Result<File> {
            snapshots.linked.extend((found.nlink() > 1).then(|| path.to_owned()));
            let stamp = Stamp::from(found);
            let last = snapshots
                .folders
                .file(path)
                .filter(|file| file.is_settled)
                .map(|it| (&it.stamp, &it.node));
            let node = match last.or(known.get(path).map(|(stamp, node)| (stamp, node))) {
                Some((then, node)) if *then == stamp => {
                    return Ok(File { stamp, node: node.clone(), is_settled: true });
                }
                _ => snapshots.store.put_found(&root.join(path), &stamp, &bounds)?,
            };
            Ok(File { stamp, node, is_settled: stamp.changed.0 < settled_before })
        };
        for (path, found) in listed {
            let file = read(self, &path, found)?;
            let place =
                path.parent().and_then(|folder| listings.get_mut(folder)).zip(path.file_name());
            place.map(|(listing, name)| listing.files.insert(name.to_owned(), file));
        }
        touched
            .retain(|(path, _)| path.parent().is_some_and(|folder| !listings.contains_key(folder)));
        listings.into_iter().for_each(|(path, listing)| self.folders.fill(&path, listing));
        for (path, found) in touched {
            // A listing above it may have shown that it no longer counts.
            if self.folders.file(&path).is_some() {
                let file = read(self, &path, found)?;
                self.folders.replace(&path, file);
            }
        }
        Ok(())
    }

    /// The folders that are in doubt or new, and the files in them. The limits are checked before
    /// anything is copied.
    fn list(
        &mut self,
        mut doubts: Doubts,
        bounds: &Bounds,
        settled_before: i64,
    ) -> io::Result<Listed> {
        let (mut listings, mut files, root) =
            (BTreeMap::<PathBuf, Folder>::new(), Vec::new(), self.workspace.root().to_owned());
        let mut bytes = 0;
        // A new folder shows only in its parent's listing, and is entered in the next pass.
        while !doubts.folders.is_empty() || !doubts.trees.is_empty() {
            let Doubts { folders, trees, .. } = std::mem::take(&mut doubts);
            let is_due = |path: &Path| {
                folders.contains(path) || path.ancestors().any(|top| trees.contains(top))
            };
            for entry in self.workspace.parts(bounds, &folders, &trees) {
                let (Ok(path), Ok(found)) = (entry.path().strip_prefix(&root), entry.metadata())
                else {
                    continue;
                };
                let parent = path.parent().filter(|parent| is_due(parent));
                if found.is_dir() {
                    let place =
                        parent.and_then(|parent| listings.get_mut(parent)).zip(path.file_name());
                    place.map(|(listing, name)| listing.folders.insert(name.to_owned()));
                    if is_due(path) {
                        let is_trusted = self.watch(path, files.len()).is_some_and(|was_watched| {
                            // The walk has read it already, so a new watch may have come too late.
                            was_watched || found.mtime() < settled_before
                        });
                        listings.insert(path.to_owned(), Folder::listing(is_trusted));
                    } else if !self.folders.all.contains_key(path) {
                        doubts.trees.insert(path.to_owned());
                    }
                } else if parent.is_some() && (found.is_file() || found.is_symlink()) {
                    bytes += if found.len() > LARGEST_FILE { 0 } else { found.len() };
                    files.push((path.to_owned(), found));
                }
                if files.len() > MOST_FILES || bytes > MOST_BYTES {
                    let limits = format!("{MOST_FILES} files or {}", text::size(MOST_BYTES));
                    let reason =
                        format!("the workspace holds more than {limits} that git does not ignore");
                    return Err(io::Error::other(self.too_large.insert(reason).clone()));
                }
            }
        }
        Ok((listings, files))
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

    fn outside_rules(&self, bounds: &Bounds) -> (Vec<PathBuf>, Vec<Option<Stamp>>) {
        let (root, top) = (self.workspace.root(), self.workspace.project());
        let hidden = bounds
            .layout
            .entries()
            .filter(|(path, access)| access.is_hidden() && path.starts_with(root));
        let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let lists = above
            .map(|folder| folder.join(".gitignore"))
            .chain([Repository::at(top).folders().1.join("info/exclude")]);
        (
            hidden.map(|(path, _)| path.to_owned()).collect(),
            lists.map(|list| list.metadata().ok().map(Stamp::from)).collect(),
        )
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
        if let Some(Ok(bytes)) = is_news.then(|| serde_json::to_vec(&settled)) {
            let _ = write_atomically(&self.index_path(), &bytes);
        }
    }
}

#[cfg(test)]
mod tests;
