//! A template: a new worktree's contents as one tree in the store, made of a snapshot plus its seeds.
//!
//! Turning one worktree into the next then takes only the difference between two trees.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::WorktreeContents;
use super::copy::Copier;
use super::seeds::Seeds;
use crate::protocol::{Node, ObjectId};
use crate::text;
use crate::workspace::Store;
use crate::workspace::batch::Batch;
use crate::workspace::pack::ObjectKind;
use crate::workspace::snapshot::Stamp;
use crate::workspace::walk;
use crate::workspace::watch::{WatchId, Watcher};

/// The mode that marks a seed: a file or link that is copied from the user's folder, with an id
/// from its stamp.
pub const SEED: u32 = 0o1;
/// Bounds all the seeds of a worktree together.
pub const MAX_SEED_BYTES: u64 = 10_000_000_000;
/// A folder with fewer files is listed again for each tree.
const MIN_FILES_TO_WATCH: usize = 2_000;

pub struct Template {
    /// The tree for the top of the project.
    pub tree: ObjectId,
    pub snapshot: ObjectId,
    /// Where each seed comes from, by its path from the top.
    sources: HashMap<PathBuf, PathBuf>,
}

impl Template {
    /// Builds the template. Also returns notes on the seeds that were too large.
    pub fn new(
        copier: &Copier<'_>,
        store: &Store,
        seed_trees: &mut SeedTrees,
        seeds: &Seeds,
        contents: &WorktreeContents<'_>,
    ) -> io::Result<(Self, Vec<String>)> {
        let (worktree, mut remarks) = (copier.tree, Vec::from_iter(seeds.remark()));
        let disk = rustix::fs::statvfs(&worktree.folder)?;
        let mut room = MAX_SEED_BYTES.min(disk.f_bavail.saturating_mul(disk.f_frsize) / 4);
        let (mut grafts, mut sources) = (Vec::new(), HashMap::new());
        for (source, target) in &seeds.entries {
            let Ok(path) = target.strip_prefix(&worktree.top) else { continue };
            let found = source.symlink_metadata().ok().filter(|_| !copier.is_hidden(source));
            let (node, bytes) = match found {
                Some(found) if found.is_dir() => {
                    let SeedTree { tree, bytes } = seed_trees.get(copier, store, source, path)?;
                    (Store::folder(tree), bytes)
                }
                Some(found) if found.is_file() || found.is_symlink() => {
                    let bytes = found.len();
                    (seed(found), bytes)
                }
                Some(_) | None => continue,
            };
            if bytes > room {
                let ([size, left], name) = ([bytes, room].map(text::size), source.display());
                remarks.push(format!("This task has no copy of {name}: it holds {size}, and there is room for {left}."));
                continue;
            }
            room -= bytes;
            sources.insert(path.to_owned(), source.clone());
            grafts.push((path, node));
        }
        let snapshot = contents.snapshot.clone();
        let top = match worktree.inside() {
            inside if inside.as_os_str().is_empty() => snapshot.clone(),
            inside => graft(store, None, vec![(inside, Store::folder(snapshot.clone()))])?,
        };
        Ok((Self { tree: graft(store, Some(top), grafts)?, snapshot, sources }, remarks))
    }

    /// The source in the user's folder of a seed, or of a file inside one.
    pub fn source(&self, path: &Path) -> Option<PathBuf> {
        path.ancestors().find_map(|seed| {
            Some(self.sources.get(seed)?.join(path.strip_prefix(seed).ok()?).components().collect())
        })
    }
}

/// `tree` with these nodes added, wherever it has nothing yet.
fn graft(store: &Store, tree: Option<ObjectId>, nodes: Vec<(&Path, Node)>) -> io::Result<ObjectId> {
    let mut entries: BTreeMap<_, _> =
        tree.map(|id| store.tree(&id)).transpose()?.into_iter().flatten().collect();
    let mut deeper: BTreeMap<&[u8], Vec<_>> = BTreeMap::new();
    for (path, node) in nodes {
        let mut parts = path.iter();
        match (parts.next().map(OsStr::as_bytes), parts.as_path()) {
            (Some(name), rest) if rest.as_os_str().is_empty() => {
                entries.entry(name.to_vec()).or_insert(node);
            }
            (Some(name), rest) => deeper.entry(name).or_default().push((rest, node)),
            (None, _) => {}
        }
    }
    for (name, nodes) in deeper {
        let present = entries.get(name).cloned();
        if present.as_ref().is_none_or(Node::is_folder) {
            let inner = graft(store, present.map(|node| node.id), nodes)?;
            entries.insert(name.to_vec(), Store::folder(inner));
        }
    }
    let named = entries.iter().map(|(name, node)| (OsStr::from_bytes(name), node.clone()));
    store.put_entries(named.collect())
}

fn seed(found: fs::Metadata) -> Node {
    Node { mode: SEED, id: Stamp::from(found).id() }
}

/// Caches the listings of large seed folders until inotify reports a change.
#[derive(Default)]
pub struct SeedTrees {
    watcher: Option<Watcher>,
    known: HashMap<PathBuf, SeedTree>,
    /// The watches on the seeds' parents, which report a seed that is replaced.
    around: HashSet<WatchId>,
    /// The secrets at the time of listing.
    hidden: Vec<PathBuf>,
}

#[derive(Clone)]
struct SeedTree {
    tree: ObjectId,
    bytes: u64,
}

impl SeedTrees {
    /// `path` is the folder's place in a worktree.
    fn get(
        &mut self,
        copier: &Copier<'_>,
        store: &Store,
        source: &Path,
        path: &Path,
    ) -> io::Result<SeedTree> {
        let hidden: Vec<_> = copier.bounds.hidden.iter().map(|it| it.path.clone()).collect();
        let is_beside = |(folder, name): &(WatchId, OsString)| {
            self.around.contains(folder) && !self.known.keys().any(|seed| seed.ends_with(name))
        };
        let is_quiet = |it: &Watcher| it.changes().is_some_and(|all| all.iter().all(is_beside));
        if !self.watcher.as_ref().is_some_and(is_quiet) || self.hidden != hidden {
            (self.known, self.hidden) = (HashMap::new(), hidden);
        }
        if let Some(listed) = self.known.get(source) {
            return Ok(listed.clone());
        }
        let is_cargos = path.ends_with("target");
        let list = |watcher| {
            let batch = Batch::new(store);
            let mut lister = SeedLister { copier, batch, watcher, is_cargos, watches: 0 };
            let listed = lister.folder(source, 0)?;
            lister.batch.finish().map(|()| (listed, lister.watcher.is_some()))
        };
        if super::seeds::has_at_most(source, MIN_FILES_TO_WATCH, u64::MAX) {
            return list(None).map(|(listed, _)| listed);
        }
        self.watcher = self.watcher.take().or_else(Watcher::of_writes);
        let around = self.watcher.as_ref().zip(source.parent()).and_then(|(by, it)| by.watch(it));
        self.around.extend(around);
        let (listed, is_watched) = list(self.watcher.as_ref().filter(|_| around.is_some()))?;
        if is_watched {
            self.known.insert(source.to_owned(), listed.clone());
        }
        Ok(listed)
    }
}

struct SeedLister<'a> {
    copier: &'a Copier<'a>,
    batch: Batch<'a>,
    /// `None` once a folder could not be watched.
    watcher: Option<&'a Watcher>,
    watches: usize,
    is_cargos: bool,
}

impl SeedLister<'_> {
    fn folder(&mut self, folder: &Path, depth: usize) -> io::Result<SeedTree> {
        self.watches += 1;
        // Snapshots and the boundary need watches too.
        let has_room = |watcher: &&Watcher| self.watches < watcher.capacity / 4;
        self.watcher = self.watcher.filter(has_room).filter(|it| it.watch(folder).is_some());
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for entry in walk::entries(folder) {
            let (name, path) = (entry.file_name(), entry.path());
            // Skip Rust's incremental caches: they are over half the size, and serve only code that
            // is rebuilt.
            let is_incremental = self.is_cargos && depth < 3 && name == "incremental";
            match entry.metadata().ok().filter(|_| !self.copier.is_hidden(&path)) {
                Some(found) if found.is_dir() && !is_incremental => {
                    let inner = self.folder(&path, depth + 1)?;
                    bytes += inner.bytes;
                    entries.push((name, Store::folder(inner.tree)));
                }
                Some(found) if found.is_file() || found.is_symlink() => {
                    bytes += found.len();
                    entries.push((name, seed(found)));
                }
                Some(_) | None => {}
            }
        }
        let named = entries.iter().map(|(name, node)| (name.as_os_str(), node.clone()));
        Ok(SeedTree {
            tree: self.batch.put(ObjectKind::Tree, Store::tree_body(named.collect())?)?,
            bytes,
        })
    }
}
