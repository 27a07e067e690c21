//! Git's index: which files it tracks, and with which content.
//!
//! The index is read directly, because git would run what the repository configures, such as a
//! file-system monitor. Files outside a split or sparse index count as untracked, which only hides
//! more.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::Kind;
use gix_index::entry::{Flags, Stat};
use gix_index::{Entry, State, decode, write};

use crate::protocol::ObjectId;
use crate::workspace::parallel;

/// A damaged index can claim any number of entries.
const MAX_ALLOCATION_BYTES: usize = 1_000_000_000;

pub struct Index(State);

impl Index {
    /// `None` if the index is damaged. Its checksum is not verified.
    pub fn parse(bytes: &[u8], hash: Kind) -> Option<Self> {
        let options = decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(MAX_ALLOCATION_BYTES),
            ..decode::Options::default()
        };
        let written = std::time::SystemTime::UNIX_EPOCH.into();
        State::from_bytes(bytes, written, hash, options).ok().map(|(state, _)| Self(state))
    }

    pub fn empty(hash: Kind) -> Self {
        Self(State::new(hash))
    }

    /// The tracked paths, relative to the top of the repository, in git's order.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.entries().iter().map(|entry| Path::new(OsStr::from_bytes(entry.path(&self.0))))
    }

    /// The paths that are staged as empty.
    pub fn empty_files(&self) -> impl Iterator<Item = &Path> {
        let is_empty = |entry: &&Entry| {
            entry.id.is_empty_blob() && !entry.flags.contains(Flags::INTENT_TO_ADD)
        };
        self.0
            .entries()
            .iter()
            .filter(is_empty)
            .map(|entry| Path::new(OsStr::from_bytes(entry.path(&self.0))))
    }

    /// The content that git holds for this file, or for the first one below this folder.
    pub fn find(&self, path: &Path) -> Option<ObjectId> {
        let (name, entries) = (path.as_os_str().as_bytes(), self.0.entries());
        let first_from = |start: &[u8]| {
            let entry = entries.get(entries.partition_point(|it| **it.path(&self.0) < *start))?;
            Some((entry, entry.path(&self.0)))
        };
        let folder = [name, b"/"].concat();
        let file = first_from(name).filter(|(_, found)| **found == *name);
        let below = || first_from(&folder).filter(|(_, found)| found.starts_with(&folder));
        file.or_else(below).map(|(entry, _)| ObjectId(entry.id.to_string()))
    }

    /// The tracked files that have this content.
    pub fn paths_with(&self, content: &ObjectId) -> impl Iterator<Item = &Path> {
        let id = gix_hash::ObjectId::from_hex(content.0.as_bytes()).ok();
        let entries = self.0.entries().iter().zip(self.paths());
        entries.filter(move |(entry, _)| Some(entry.id) == id).map(|(_, path)| path)
    }

    /// Whether both indexes stage the same content. Git rewrites its index whenever a file's times change.
    pub fn stages_same(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.0.entries(), other.0.entries());
        let is_same = |(a, b): (&Entry, &Entry)| {
            a.path(&self.0) == b.path(&other.0) && staged(a) == staged(b)
        };
        self.is_whole() && ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same)
    }

    /// This index with what `theirs` has changed since `base`, file by file. Where both have
    /// changed a file, `theirs` wins.
    pub fn merged(&self, base: &Self, theirs: &Self) -> Option<Vec<u8>> {
        let sides = [self, base, theirs];
        if !sides.iter().all(|side| side.is_whole()) {
            return None;
        }
        let [ours, base, theirs] = sides.map(Self::by_path);
        let mut merged = State::new(self.0.object_hash());
        for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let [then, now] = [&base, &theirs].map(|side| {
                Vec::from_iter(side.get(path).into_iter().flatten().map(|entry| staged(entry)))
            });
            let chosen = if then == now { &ours } else { &theirs };
            for entry in chosen.get(path).into_iter().flatten() {
                let (stat, id, flags, mode) = (entry.stat, entry.id, entry.flags, entry.mode);
                merged.dangerously_push_entry(stat, id, flags, mode, (*path).into());
            }
        }
        Self(merged).into_bytes()
    }

    /// This index, adapted to a copy of the working tree. `copy_of` returns a file's copy if its
    /// content is unchanged, whose metadata then saves git from reading it. Paths not `within` the
    /// copied folder are marked skip-worktree.
    pub fn for_copy(
        mut self,
        within: &Path,
        copy_of: impl Fn(&Path, &ObjectId) -> Option<PathBuf> + Sync,
    ) -> Option<Vec<u8>> {
        let stat = |entry: &Entry| {
            let path = Path::new(OsStr::from_bytes(entry.path(&self.0)));
            let copy = copy_of(path, &ObjectId(entry.id.to_string()))?;
            Stat::from_fs(&gix_index::fs::Metadata::from_path_no_follow(&copy).ok()?).ok()
        };
        let stats = parallel::map(self.0.entries(), parallel::FILES, |it| Ok(stat(it))).ok()?;
        for (entry, stat) in self.0.entries_mut().iter_mut().zip(stats) {
            entry.stat = stat.unwrap_or(entry.stat);
        }
        for (entry, path) in self.0.entries_mut_with_paths() {
            if !Path::new(OsStr::from_bytes(path)).starts_with(within) {
                entry.flags |= Flags::SKIP_WORKTREE | Flags::EXTENDED;
            }
        }
        Some(self).filter(|it| it.is_whole() && !it.0.entries().is_empty())?.into_bytes()
    }

    fn into_bytes(self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = gix_index::File::from_state(self.0, "");
        // Without its cache of trees, git would store every folder again for the next commit.
        let extensions = write::Extensions::Given {
            tree_cache: true,
            untracked_cache: false,
            end_of_index_entry: true,
        };
        file.write_to(&mut bytes, write::Options { extensions, ..Default::default() })
            .ok()
            .map(|_| bytes)
    }

    fn is_whole(&self) -> bool {
        self.0.link().is_none() && !self.0.is_sparse()
    }

    /// A file in conflict has several entries.
    fn by_path(&self) -> BTreeMap<&[u8], Vec<&Entry>> {
        let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in self.0.entries() {
            files.entry(&**entry.path(&self.0)).or_default().push(entry);
        }
        files
    }
}

/// An entry without the times and sizes that only make git faster.
fn staged(entry: &Entry) -> impl PartialEq + use<> {
    let meaningful =
        Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
    (entry.id, entry.mode, entry.flags & meaningful)
}
