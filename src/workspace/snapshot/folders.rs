//! The workspace as the last snapshot found it, and which parts of that may be out of date.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::Stamp;
use crate::protocol::{Node, ObjectId};
use crate::workspace::Store;
use crate::workspace::walk::MARKERS;
use crate::workspace::watch::{WatchId, Watcher};

/// Each is named by its path in the workspace, so a folder comes straight before all that is in it.
#[derive(Default)]
pub struct Folders {
    pub all: BTreeMap<PathBuf, Folder>,
    watched: HashMap<WatchId, PathBuf>,
}

#[derive(Default)]
pub struct Folder {
    pub files: HashMap<OsString, File>,
    pub folders: BTreeSet<OsString>,
    watch: Option<WatchId>,
    /// Its watch would tell of any change to it.
    is_trusted: bool,
    stored: Stored,
}

#[derive(Default, PartialEq)]
enum Stored {
    /// Not as the folder now is.
    #[default]
    Outdated,
    /// An empty folder is stored as nothing.
    Empty,
    As(ObjectId),
}

#[derive(Clone)]
pub struct File {
    pub stamp: Stamp,
    pub node: Node,
    /// Another write would change its stamp.
    pub is_settled: bool,
}

/// What has to be looked at again.
#[derive(Default)]
pub struct Doubts {
    /// Folders whose own entries may differ.
    pub folders: HashSet<PathBuf>,
    /// Those in which anything may, at any depth.
    pub trees: HashSet<PathBuf>,
    /// Known files that were touched.
    pub files: HashSet<PathBuf>,
}

impl Folder {
    pub fn listing(is_trusted: bool) -> Self {
        Self { is_trusted, ..Self::default() }
    }
}

impl Folders {
    pub fn doubts(&mut self, watcher: Option<&Watcher>) -> Doubts {
        let untrusted = self.all.iter().filter(|(_, folder)| !folder.is_trusted);
        let mut doubts = Doubts {
            // An unheard change to its rules, or a folder swapped for another, reaches all below.
            trees: untrusted.map(|(path, _)| path.clone()).collect(),
            ..Doubts::default()
        };
        let events = watcher.map_or(Some(Vec::new()), Watcher::changes);
        if events.is_none() || self.all.is_empty() {
            doubts.trees.insert(PathBuf::new());
        }
        for (id, name) in events.into_iter().flatten() {
            let Some(path) = self.watched.get(&id) else { continue };
            let Some(folder) = self.all.get_mut(path) else { continue };
            if name == ".gitignore"
                || name == ".git"
                || MARKERS.iter().any(|marker| name == *marker)
            {
                doubts.trees.insert(path.clone());
                doubts.folders.extend(path.parent().map(PathBuf::from));
            }
            if let Some(file) = folder.files.get_mut(&name) {
                file.is_settled = false;
                doubts.files.insert(path.join(name));
            } else {
                // Another folder may have taken the place of one that is known.
                if folder.folders.contains(&name) {
                    doubts.trees.insert(path.join(name));
                }
                doubts.folders.insert(path.clone());
            }
        }
        doubts
    }

    pub fn file(&self, path: &Path) -> Option<&File> {
        self.all.get(path.parent()?)?.files.get(path.file_name()?)
    }

    /// Returns whether that folder had this very watch before.
    pub fn watch(&mut self, watcher: &Watcher, root: &Path, path: &Path) -> Option<bool> {
        // The boundary's own watches take as many again.
        let has_room = self.watched.len() < watcher.capacity / 2
            || self.all.get(path).is_some_and(|it| it.watch.is_some());
        if !has_room {
            return None;
        }
        let id = watcher.watch(&root.join(path))?;
        self.watched.insert(id, path.to_owned());
        Some(self.all.entry(path.to_owned()).or_default().watch.replace(id) == Some(id))
    }

    /// Gives a folder what a new listing has found in it.
    pub fn fill(&mut self, path: &Path, listing: Folder) {
        let folder = self.all.entry(path.to_owned()).or_default();
        let is_alike = |(name, file): (&OsString, &File)| {
            folder.files.get(name).is_some_and(|old| old.node == file.node)
        };
        let is_same = folder.folders == listing.folders
            && folder.files.len() == listing.files.len()
            && listing.files.iter().all(is_alike);
        let gone: Vec<_> =
            folder.folders.difference(&listing.folders).map(|name| path.join(name)).collect();
        *folder =
            Folder { watch: folder.watch, stored: std::mem::take(&mut folder.stored), ..listing };
        gone.iter().for_each(|path| self.remove(path));
        if !is_same {
            self.touch(path);
        }
    }

    pub fn replace(&mut self, path: &Path, file: File) {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return };
        if let Some(old) = self.all.get_mut(folder).and_then(|folder| folder.files.get_mut(name))
            && std::mem::replace(old, file).node != old.node
        {
            self.touch(folder);
        }
    }

    fn touch(&mut self, path: &Path) {
        for above in path.ancestors() {
            if let Some(folder) = self.all.get_mut(above) {
                folder.stored = Stored::Outdated;
            }
        }
    }

    fn remove(&mut self, top: &Path) {
        let below = self
            .all
            .range(top.to_owned()..)
            .map(|(path, _)| path)
            .take_while(|path| path.starts_with(top));
        for path in below.cloned().collect::<Vec<_>>() {
            // A folder that has moved keeps its watch, which is another path's by now.
            if let Some(id) = self.all.remove(&path).and_then(|folder| folder.watch)
                && self.watched.get(&id) == Some(&path)
            {
                self.watched.remove(&id);
            }
        }
    }

    /// Writes the folders that have changed, from the deepest up.
    pub fn store(&mut self, store: &Store) -> io::Result<ObjectId> {
        let changed = self.all.iter().rev().filter(|(_, folder)| folder.stored == Stored::Outdated);
        for path in changed.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let Some(folder) = self.all.get(&path) else { continue };
            let inner = |name: &OsString| self.stored_id(&path.join(name)).map(Store::folder);
            let folders =
                folder.folders.iter().filter_map(|name| Some((name.as_os_str(), inner(name)?)));
            let entries: Vec<_> = folder
                .files
                .iter()
                .map(|(name, file)| (name.as_os_str(), file.node.clone()))
                .chain(folders)
                .collect();
            let stored = if entries.is_empty() {
                Stored::Empty
            } else {
                Stored::As(store.put_entries(entries)?)
            };
            self.all.entry(path).or_default().stored = stored;
        }
        self.stored_id(Path::new("")).map_or_else(|| store.put_entries(Vec::new()), Ok)
    }

    fn stored_id(&self, path: &Path) -> Option<ObjectId> {
        match &self.all.get(path)?.stored {
            Stored::As(id) => Some(id.clone()),
            Stored::Outdated | Stored::Empty => None,
        }
    }
}
