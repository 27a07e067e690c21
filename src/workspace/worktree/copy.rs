//! Copies what no snapshot holds into a worktree, and leaves out whatever is hidden.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Worktree, rehoming};
use crate::workspace::Bounds;
use crate::workspace::walk::entries;

/// Sources are dated back by this, so that a write at once changes a file's time on any file system.
const BACKDATING: Duration = Duration::from_secs(3);
const LARGEST_REWRITTEN: u64 = 1_000_000;

/// Every file gets a time in whole seconds, by which a pool tells that it has not been edited.
pub struct Copier<'a> {
    pub tree: &'a Worktree,
    /// The original's.
    pub bounds: &'a Bounds,
    pub date_of_sources: SystemTime,
    /// Build tools go by times, so nothing that was built may look newer than a source.
    latest: SystemTime,
}

impl<'a> Copier<'a> {
    /// No source that the tree gets was placed before `earliest`.
    pub fn new(tree: &'a Worktree, bounds: &'a Bounds, earliest: SystemTime) -> Self {
        let date_of_sources = in_seconds(SystemTime::now().max(earliest) - BACKDATING);
        Self { tree, bounds, date_of_sources, latest: earliest - 2 * BACKDATING }
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        self.bounds.layout.access(path).is_hidden()
    }

    /// Its folders and its regular files.
    pub fn folder(&self, source: &Path, target: &Path) -> io::Result<()> {
        fs::create_dir_all(target)?;
        entries(source).try_for_each(|entry| {
            let (source, target) = (entry.path(), target.join(entry.file_name()));
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => self.folder(&source, &target),
                Ok(_) | Err(_) => self.file(&source, &target).map(drop),
            }
        })
    }

    /// A link that leads into the original by its whole path leads into the tree. Returns whether
    /// it had to be changed for that.
    pub fn link(&self, goal: PathBuf, target: &Path) -> io::Result<bool> {
        let own =
            if self.tree.is_mounted { goal.clone() } else { self.tree.counterpart(goal.clone()) };
        symlink(&own, target).map(|()| own != goal)
    }

    /// Whether the copy of this file gets the tree's path in place of the original's.
    pub fn rehomes(&self, source: &Path) -> bool {
        !self.tree.is_mounted && rehoming::holds_paths(source)
    }

    /// `None` if it is gone or cannot be read. The kernel shares the blocks where it can.
    pub fn file(&self, source: &Path, target: &Path) -> io::Result<Option<File>> {
        let opened = self.bounds.open(source).ok().filter(|_| !self.is_hidden(source));
        let Some(mut original) = opened else { return Ok(None) };
        let found = original.metadata()?;
        if !found.is_file() {
            return Ok(None);
        }
        let mut copy = File::create_new(target)?;
        if found.len() <= LARGEST_REWRITTEN && self.rehomes(source) {
            let mut bytes = Vec::new();
            original.read_to_end(&mut bytes)?;
            let is_program = bytes.contains(&0);
            if is_program {
                copy.write_all(&bytes)?;
            } else {
                copy.write_all(&rehoming::replacer(self.tree).bytes(&bytes))?;
            }
        } else {
            io::copy(&mut original, &mut copy)?;
        }
        copy.set_permissions(found.permissions())?;
        // Python compiles a package again if its time is another.
        let is_installed = source.iter().any(|part| part == "site-packages");
        let time = found.modified()?;
        copy.set_modified(in_seconds(if is_installed { time } else { time.min(self.latest) }))?;
        Ok(Some(copy))
    }
}

fn in_seconds(time: SystemTime) -> SystemTime {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    SystemTime::UNIX_EPOCH + Duration::from_secs(since.as_secs())
}
